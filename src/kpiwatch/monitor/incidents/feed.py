"""A feed that stops is an incident. No period shows it, so the wall clock has to."""

from statistics import median
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from kpiwatch.incidents.records import Impact, Incident, Kind, Severity
from kpiwatch.incidents.sentences import duration
from kpiwatch.monitor.incidents.rows import change, columns_of, note
from kpiwatch.monitor.store.facts import Position
from kpiwatch.monitor.store.schema import incidents
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import HOUR, TimeGrid
from kpiwatch.report.plain import plain

_PERIODS = 2
_TIMES_THE_USUAL_WAIT = 1.5


def is_current(workspace: Workspace, watermark: int, step: int, now: int) -> bool:
    """Anything older is backfill."""
    return now - watermark <= workspace.settings.monitor.page_within_hours * HOUR + _PERIODS * step


def patience(workspace: Workspace, position: Position, step: int) -> float:
    """In seconds. Some feeds bring many periods at a time."""
    chosen = workspace.settings.monitor
    if chosen.feed_timeout_minutes:
        return 60 * chosen.feed_timeout_minutes
    usual = _TIMES_THE_USUAL_WAIT * median(position.waits or [0])
    return max(_PERIODS * step, usual) + 60 * chosen.grace_minutes


def stopped(
    connection: Connection, workspace: Workspace, position: Position, grid: TimeGrid
) -> None:
    """`grid` ends at the watermark. The incident has no elements."""
    now, start, step = workspace.now(), grid.end, grid.step_seconds
    end = start + max(1, (now - position.advanced_at) // step) * step
    incident = Incident(
        id=f"{grid.local_time(start):%Y%m%d-%H%M}-feed-{position.advanced_at:x}",
        kind=Kind.COLLECTION,
        severity=Severity.MAJOR,
        start=grid.local_time(start),
        end=grid.local_time(end),
        open=True,
        elements=(),
        kpis=(),
        summary=f"The feed stopped: no new period could be judged for {duration(end - start)}.",
        scope="the feed",
        score=0.0,
        maintenance=False,
        impact=Impact(service_hours=0.0),
        evidence=(),
    )
    row = columns_of(plain(incident), start, end)
    if (known := _open(connection)) is None:
        alert = Severity.MAJOR if is_current(workspace, start, step, position.advanced_at) else None
        row |= {"alert": alert, "was_alerted": bool(alert), "found_at": now, "standing": "listed"}
        connection.execute(insert(incidents), row | {"id": incident.id})
    elif known.end != end:
        change(connection, known.id, **row | {"record": row["record"] | {"id": known.id}})


def resumed(connection: Connection, workspace: Workspace) -> None:
    """If the periods that it missed stay empty, their incident tells of both."""
    if known := _open(connection):
        is_gap = (incidents.c.kind == Kind.COLLECTION) & (incidents.c.start == known.start)
        gaps = select(incidents.c.id).where(is_gap, incidents.c.standing == "listed")
        heir = connection.scalar(gaps.where(incidents.c.element_count > 0))
        merged = {"standing": "merged", "merged_into": heir} if heir else {}
        record = known.record | {"open": False}
        change(connection, known.id, is_open=False, alert=None, record=record, **merged)
        note(connection, known.id, workspace.now(), "cleared", "Data is arriving again.")


def _open(connection: Connection) -> Row[Any] | None:
    query = select(incidents).where(incidents.c.is_open, incidents.c.element_count == 0)
    return connection.execute(query).first()
