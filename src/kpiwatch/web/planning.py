"""Maintenance windows, mutes, and the alerts that went out."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field
from sqlalchemy import Connection, delete, insert, select

from kpiwatch.incidents.records import Kind
from kpiwatch.monitor.incidents.planned_work import PlannedWork, check_places
from kpiwatch.monitor.incidents.queries import Moment, NotFoundError, stored
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.store.schema import maintenance, mutes, outbox
from kpiwatch.panel import DAY, instant
from kpiwatch.settings import Strict
from kpiwatch.web.replies import Author, Json, Limit, Number, Watching, as_record, records

router = APIRouter(tags=["maintenance and alerts"])
Name = Annotated[str, Field(min_length=1, max_length=1_000)]
_LONGEST_MUTE_DAYS = 92


class _Somewhere(Strict):
    element: Name | None = None
    site: Name | None = None
    area: Name | None = None
    reason: str | None = Field(default=None, max_length=2_000)


class Window(_Somewhere):
    """On one element, site or area, or else on the whole network. `end` is exclusive."""

    start: Moment
    end: Moment


class Mute(_Somewhere):
    """Of the incidents that meet all of its conditions, or else of all."""

    minutes: float = Field(gt=0, le=_LONGEST_MUTE_DAYS * DAY / 60)
    incident: Name | None = None
    kind: Kind | None = None


@router.get("/maintenance")
def list_windows(monitor: Watching, limit: Limit = 1_000) -> Json:
    """The latest is first. Those of the file under `maintenance` are not listed."""
    query = select(maintenance).order_by(maintenance.c.end.desc(), maintenance.c.id).limit(limit)
    return records(monitor, query)


@router.post("/maintenance", status_code=201)
def add_window(monitor: Watching, window: Window, author: Author = None) -> Json:
    """It may lie in the past."""
    with monitor.database.writing() as connection:
        return Json(_add(monitor, connection, window, author), 201)


@router.put("/maintenance/{number}")
def replace_window(
    monitor: Watching, number: Number, window: Window, author: Author = None
) -> Json:
    """The new one has a new id."""
    with monitor.database.writing() as connection:
        added = _add(monitor, connection, window, author)
        if added["id"] == number:
            raise NotFoundError(number, "there is no such window", "Check the id")
        _work(monitor, connection).remove(number)
        return Json(added)


@router.delete("/maintenance/{number}", status_code=204)
def remove_window(monitor: Watching, number: Number) -> Response:
    with monitor.database.writing() as connection:
        _work(monitor, connection).remove(number)
    return Response(status_code=204)


@router.get("/mutes")
def list_mutes(monitor: Watching) -> Json:
    """Those that have not expired."""
    query = select(mutes).where(mutes.c.until > monitor.workspace.now()).order_by(mutes.c.until)
    return records(monitor, query)


@router.post("/mutes", status_code=201)
def add_mute(monitor: Watching, mute: Mute, author: Author = None) -> Json:
    """What is still open when it expires is alerted then."""
    row = mute.model_dump(exclude={"minutes"})
    row |= {"until": round(monitor.workspace.clock() + 60 * mute.minutes), "author": author}
    check_places(row, monitor.measurements)
    with monitor.database.writing() as connection:
        if mute.incident:
            row["incident"] = stored(connection, mute.incident).merged_into or mute.incident
        added = connection.execute(insert(mutes).returning(mutes), row).one()
    return Json(as_record(added._asdict(), monitor), 201)


@router.delete("/mutes/{number}", status_code=204)
def remove_mute(monitor: Watching, number: Number) -> Response:
    with monitor.database.writing() as connection:
        if not connection.execute(delete(mutes).where(mutes.c.id == number)).rowcount:
            raise NotFoundError(number, "there is no such mute", "Check the id")
    return Response(status_code=204)


@router.get("/alerts")
def list_alerts(monitor: Watching, limit: Limit = 100) -> Json:
    """The outbox of the last 30 days. The latest is first."""
    names = "id", "receiver", "incident", "key", "made_at", "status", "attempts", "problem"
    said = (outbox.c.notice[name].as_string().label(name) for name in ("event", "severity"))
    query = select(*(outbox.c[name] for name in names), *said).order_by(outbox.c.id.desc())
    return records(monitor, query.limit(limit))


def _work(monitor: Monitor, connection: Connection) -> PlannedWork:
    return PlannedWork(connection, monitor.measurements, monitor.scoring.orders, monitor.grid)


def _add(
    monitor: Monitor, connection: Connection, window: Window, author: str | None
) -> dict[str, Any]:
    zone = monitor.workspace.settings.timezone
    times = {"start": instant(window.start, zone), "end": instant(window.end, zone)}
    added = _work(monitor, connection).add(window.model_dump() | times | {"author": author})
    return as_record(added._asdict(), monitor)
