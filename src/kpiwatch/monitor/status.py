"""How the monitor itself is doing."""

from importlib.metadata import version
from typing import Any

from sqlalchemy import Connection, func, select

from kpiwatch.incidents.records import Problem, Severity
from kpiwatch.monitor.incidents import feed
from kpiwatch.monitor.incidents.queries import local
from kpiwatch.monitor.models.schedule import drift
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.schema import incidents, outbox
from kpiwatch.pipeline.result import NotJudged
from kpiwatch.pipeline.unjudged import kpi_gaps
from kpiwatch.report.plain import plain
from kpiwatch.settings import in_terms_of_config

_VERSION = version("kpiwatch")
_NEW = "it came after the model was made, and will be in the next one that has two days of it"


def status(monitor: Monitor, connection: Connection) -> dict[str, Any]:
    """`revision` changes whenever anything else may have."""
    workspace, scoring, position = monitor.workspace, monitor.scoring, facts.position(connection)
    zone, now, watermark = workspace.settings.timezone, workspace.now(), position.watermark
    step = monitor.grid.step_seconds if monitor.grid else monitor.measurements.step
    is_open, arrived = incidents.c.is_open, facts.fact(connection, "arrivals") or {}
    counts = (
        select(incidents.c.severity, func.count()).where(is_open).group_by(incidents.c.severity)
    )
    stop = select(incidents.c.id).where(is_open, incidents.c.element_count == 0)
    told = {
        "version": _VERSION,
        "timezone": zone,
        "waiting_for": monitor.succession.waits_for,
        "judged_until": local(watermark, zone),
        "is_backfill": bool(
            watermark and step and not feed.is_current(workspace, watermark, step, now)
        ),
        "has_stopped": connection.scalar(stop) is not None,
        "step_seconds": step,
        "last_step_seconds": scoring.last_step_seconds,
        "elements": monitor.measurements.fleet.size,
        "open_incidents": dict.fromkeys(Severity, 0) | dict(connection.execute(counts).all()),
        "false_incidents_per_day": scoring.orders.sensitivity(connection),
        "last_arrival": local(max(arrived.values(), default=None), zone),
        "sources": {name: local(time, zone) for name, time in arrived.items()},
        "inbox": str(workspace.inbox),
        "files_in_inbox": monitor.intake.inbox.files,
        "model": _model(monitor, connection),
        "receivers": _receivers(monitor, connection),
        "problems": problems(monitor),
    }
    revision = hash((repr(told), monitor.database.writes, now // 60))
    return told | {"now": local(now, zone), "revision": f"{revision:x}"}


def _model(monitor: Monitor, connection: Connection) -> dict[str, Any] | None:
    kept, watch, wish = monitor.scoring.kept, monitor.scoring.shown, facts.wish(connection)
    if kept is None or watch is None:
        return None
    manifest = kept.model.manifest
    return {
        "id": kept.number,
        "detectors": [each.manifest.detector for each in kept.model.members],
        "kpis": [vars(kpi) for kpi in manifest.kpis],
        "learned_until": local(manifest.history.end, manifest.history.timezone),
        "notes": list(map(in_terms_of_config, manifest.choice)),
        "drift": drift(watch.findings[0]),
        "next": wish and wish.reason,
    }


def problems(monitor: Monitor) -> dict[str, str]:
    found = {duty.name: duty.problem for duty in monitor.duties}
    found |= {f"queries of {each.remote.address}": each.problem for each in monitor.prometheus}
    found["elements"] = monitor.measurements.fleet.problem
    found["maintenance"] = monitor.scoring.orders.problem
    return {name: problem for name, problem in found.items() if problem}


def chronic(
    monitor: Monitor, connection: Connection, only: str | None = None
) -> list[dict[str, Any]]:
    """One entry for each element. All but the repeat offenders are of the model's history."""
    kept, offenders = monitor.scoring.kept, facts.fact(connection, "offenders") or []
    offenders.sort(key=lambda each: -each["downtime_minutes"])
    worst: dict[str, dict[str, Any]] = {}
    every = [each for each in offenders if only in (None, each["element"])]
    every += plain([e for e in (kept.notes.chronic if kept else ()) if only in (None, e.element)])
    for problem in sorted(every, key=lambda each: list(Problem).index(each["problem"])):
        worst.setdefault(problem["element"], problem)
    return list(worst.values())


def not_judged(monitor: Monitor, only: str | None = None) -> list[NotJudged]:
    kept, watch, ledger = monitor.scoring.kept, monitor.scoring.shown, monitor.measurements.ledger
    if kept is None or watch is None or ledger is None:
        return []
    names, learned_until = watch.findings[0].topology.names, watch.learned_until
    every = [
        *(
            NotJudged(None, name, _NEW)
            for name, seen in ledger.counters.items()
            if seen >= learned_until and name not in {k.name for k in watch.kpis}
        ),
        *(NotJudged(name, None, _NEW) for name in watch.model.strangers([only] if only else names)),
        *(() if only else kpi_gaps(watch.findings[0])),
        *kept.notes.not_judged,
    ]
    return [each for each in every if each.element == only] if only else every


def _receivers(monitor: Monitor, connection: Connection) -> list[dict[str, Any]]:
    def described(name: str, address: str) -> dict[str, Any]:
        is_own = outbox.c.receiver == name
        counts = select(outbox.c.status, func.count()).where(is_own).group_by(outbox.c.status)
        by_status = dict(connection.execute(counts).all())
        stuck = select(outbox.c.problem).where(is_own, outbox.c.status == "waiting")
        problem = connection.scalar(stuck.where(outbox.c.problem.is_not(None)).limit(1))
        counted = {each: by_status.get(each, 0) for each in ("waiting", "delivered", "dropped")}
        return {"name": name, "address": address, **counted, "problem": problem}

    return [described(e.receiver.name, e.receiver.remote.address) for e in monitor.couriers]
