"""The console's page, and the routes that exist for its views. They may change with any release."""

import secrets
from pathlib import Path
from string import Template
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from kpiwatch.detectors import create_detector
from kpiwatch.detectors.contract import Attributing
from kpiwatch.errors import InputError, examples
from kpiwatch.incidents.topology import Topology
from kpiwatch.monitor import status
from kpiwatch.monitor.incidents import queries
from kpiwatch.monitor.incidents.queries import Filter, Moment, NotFoundError
from kpiwatch.monitor.incidents.rows import spans_of
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.store.schema import incidents, spans
from kpiwatch.panel import instant
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.result import Cloud
from kpiwatch.report.page_content import not_judged_table
from kpiwatch.report.plain import plain
from kpiwatch.settings import Settings
from kpiwatch.web.replies import Json, NotReadyError, Watching
from kpiwatch.web.views import series, surroundings
from kpiwatch.web.views.timeline import timeline

FRONTEND = Path(__file__).with_name("frontend")
page, router = APIRouter(include_in_schema=False), APIRouter(prefix="/console", tags=["console"])
_POLICY = (
    "default-src 'none'; script-src 'self' 'nonce-{}'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_LISTED, _OF_AN_ELEMENT = 200, 50
_MOST_VALUES = 5_000_000  # behind one answer


@page.get("/")
def show_console() -> HTMLResponse:
    nonce, template = secrets.token_hex(16), (FRONTEND / "console.html").read_text(encoding="utf-8")
    policy = {"Content-Security-Policy": _POLICY.format(nonce)}
    return HTMLResponse(Template(template).substitute(nonce=nonce), headers=policy)


@router.get("/timeline")
def get_timeline(monitor: Watching, since: Moment) -> Json:
    return Json(timeline(monitor, _watch(monitor), instant(since, _zone(monitor))))


@router.get("/incidents")
def list_incidents_in_brief(monitor: Watching, wanted: Annotated[Filter, Query()]) -> Json:
    wanted = wanted.model_copy(update={"limit": min(wanted.limit, _LISTED)})
    with monitor.database.reading() as connection:
        return Json(queries.in_brief(connection, wanted, _zone(monitor)))


@router.get("/incidents/{incident}")
def get_pictures(monitor: Watching, incident: str) -> Json:
    watch = _watch(monitor)
    with monitor.database.reading() as connection:
        record = queries.stored(connection, incident).record
        worst = spans.c.element.in_(record["elements"][: series.HEAT_ELEMENTS])
        covered = spans_of(connection, (incidents.c.id == incident) & worst)[incident]
    return Json(
        {
            "heat": series.heat(monitor, watch, record, covered) if covered else None,
            "map": surroundings.footprint(watch.findings[0].topology, record["elements"]),
            "clouds": _clouds(watch, record),
        }
    )


@router.get("/series")
def get_series(
    monitor: Watching,
    element: Annotated[list[str], Query(min_length=1, max_length=12)],
    kpi: Annotated[list[str], Query(min_length=1, max_length=40)],
    since: Moment,
    until: Moment | None = None,
    last_week: bool = False,
) -> Json:
    """With `last_week`, also the first element's scores."""
    watch, zone, names = _watch(monitor), _zone(monitor), list(dict.fromkeys(element))
    start = max(instant(since, zone), monitor.scoring.judgements.oldest_curve or watch.grid.start)
    grid = watch.grid.spanning(start, min(instant(until, zone) if until else 2**62, watch.grid.end))
    if grid.periods * len(names) * len(kpi) > _MOST_VALUES:
        raise InputError("since", f"that is over {_MOST_VALUES:,} values", "Ask for less time")
    charts = series.charts(monitor, watch, names, kpi, grid, last_week)
    return Json(
        {"charts": charts, "scores": series.scores(monitor, names[0], grid) if last_week else None}
    )


@router.get("/element")
def get_element(monitor: Watching, name: str) -> Json:
    judged = _watch(monitor).findings[0].topology
    topology = judged if name in judged.rows else Topology(monitor.measurements.elements())
    if name not in topology.rows:
        raise NotFoundError(examples([name]), "there is no such element", "Check the name")
    row, wanted = (
        topology.rows[name],
        Filter(element=name, sort="newest", limit=_OF_AN_ELEMENT),
    )
    with monitor.database.reading() as connection:
        past = queries.in_brief(connection, wanted, _zone(monitor))
        is_own = incidents.c.id.in_([e["id"] for e in past["rows"]]) & (spans.c.element == name)
        covered = [span[1:] for own in spans_of(connection, is_own).values() for span in own]
        chronic = [each["summary"] for each in status.chronic(monitor, connection, name)]
    unjudged = status.not_judged(monitor, name)
    described = topology.elements.row(row, named=True) | {"element": None}
    return Json(
        {
            "name": name,
            "attributes": {key: own for key, own in described.items() if own is not None},
            "remarks": chronic
            + [f"{e.kpi or name} is not judged: {e.reason}." for e in unjudged][:5],
            "incidents": past,
            "spans": covered,
            "others": surroundings.company(topology, row),
            "map": surroundings.footprint(topology, [name]),
        }
    )


@router.get("/elements")
def find_elements(monitor: Watching, search: Annotated[str, Query(max_length=200)] = "") -> Json:
    """The names that hold this text, the shortest first."""
    watch, names = monitor.scoring.watch, pl.Series(dtype=pl.String)
    if watch:
        judged = watch.findings[0].topology.elements["element"]
        names = pl.concat([judged, monitor.measurements.elements()["element"]]).unique()
    found = names.filter(
        names.str.to_lowercase().str.contains(search.strip().lower(), literal=True)
    )
    return Json(sorted(found, key=lambda name: (len(name), name))[:20])


@router.get("/not-judged")
def get_not_judged(monitor: Watching) -> Json:
    return Json(not_judged_table(status.not_judged(monitor)))


def _watch(monitor: Monitor) -> Watch:
    if (watch := monitor.scoring.shown) is None:
        raise NotReadyError("the monitor", "it is loading its model", "Wait a moment")
    return watch


def _zone(monitor: Monitor) -> str:
    return monitor.workspace.settings.timezone


def _clouds(watch: Watch, record: dict[str, Any]) -> list[dict[str, Any]]:
    """For the pictures of `concept-vae`."""
    named = {score["kpi"] for score in record["concept"]["scores"]} if record["concept"] else set()
    for member in watch.model.members if named else ():
        detector = create_detector(member.manifest.detector, Settings(), member.shared)
        if isinstance(detector, Attributing):
            each = zip(member.manifest.kpis, detector.cloud().T, strict=True)
            return [plain(Cloud(kpi.name, *own), 4) for kpi, own in each if kpi.name in named]
    return []
