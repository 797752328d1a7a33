"""How the monitor is doing: for people, for a supervisor, and for Prometheus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from kpiwatch.incidents.records import Severity
from kpiwatch.monitor import status
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.schema import deliveries
from kpiwatch.pipeline.result import NotJudged
from kpiwatch.report.plain import plain
from kpiwatch.web.replies import Json, Limit, Watching

router, probes = APIRouter(tags=["health"]), APIRouter(tags=["health"])


@router.get("/status")
def get_status(monitor: Watching) -> Json:
    with monitor.database.reading() as connection:
        return Json(status.status(monitor, connection))


@router.get("/not-judged", response_model=list[NotJudged])
def list_not_judged(monitor: Watching, limit: Limit = 1_000) -> Json:
    """No `element` means all of them, and likewise for `kpi`."""
    entries = status.not_judged(monitor)
    return Json(plain(entries[:limit]), headers={"X-Total-Count": str(len(entries))})


@probes.get("/healthz")
async def check_health(monitor: Watching) -> Json:
    """503 while data cannot be stored or judged. It needs no token, and so gives no reasons."""
    failing = [duty.name for duty in monitor.duties if duty.is_vital and duty.problem]
    return Json(
        {"status": "failing" if failing else "ok", "failing": failing}, 503 if failing else 200
    )


@probes.get("/metrics", response_class=Response)
def get_metrics(monitor: Watching) -> Response:
    registry = CollectorRegistry()
    registry.register(_Metrics(monitor))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(eq=False)
class _Metrics(Collector):
    monitor: Monitor

    def collect(self) -> Iterator[Metric]:
        """Those that need no database are given also while that is down."""
        monitor, scoring = self.monitor, self.monitor.scoring
        failing = {duty.name: bool(duty.problem) for duty in monitor.duties}
        yield _by("duty", "duty_failing", "Whether its last attempt failed.", failing)
        yield _one("elements", "That have ever reported.", monitor.measurements.fleet.size)
        yield _one("inbox_files", "Files that have not been taken.", monitor.intake.inbox.files)
        yield _one("step_seconds", "What the last judging took.", scoring.last_step_seconds)
        learned = monitor.grid.end if monitor.grid else None
        yield _one("model_timestamp_seconds", "The end of the model's history.", learned)
        try:
            yield from list(self._stored())
        except DBAPIError:
            return

    def _stored(self) -> Iterator[Metric]:
        with self.monitor.database.reading() as connection:
            position, now = facts.position(connection), status.status(self.monitor, connection)
            rejected = connection.scalar(select(func.count()).where(~deliveries.c.is_accepted))
        yield _one(
            "judged_timestamp_seconds", "The end of the last judged period.", position.watermark
        )
        yield _one("rejected_files", "In the last 30 days.", rejected)
        incidents = {str(each): now["open_incidents"].get(each, 0) for each in Severity}
        yield _by("severity", "open_incidents", "Acknowledged ones too.", incidents)
        waiting = {each["name"]: each["waiting"] for each in now["receivers"]}
        yield _by("receiver", "waiting_alerts", "In the outbox.", waiting)


def _one(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"kpiwatch_{name}", meaning, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"kpiwatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
