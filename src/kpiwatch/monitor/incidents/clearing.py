"""When an incident counts as over."""

from typing import Any

from sqlalchemy import Row

from kpiwatch.incidents.describing import SHIFT_AFTER_SECONDS, open_lull
from kpiwatch.incidents.habits import RETIRE_AFTER_SECONDS
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.sentences import duration
from kpiwatch.incidents.stretches import GAP_PERIODS
from kpiwatch.panel import DAY, TimeGrid

_LULL_SHARE, _LONGEST_LULL = 0.25, DAY // 2
_IN_RANGE = "It clears once its KPIs have been back in their usual range for {}."
_CLEARS = dict.fromkeys((Kind.DEGRADATION, Kind.SHIFT, Kind.DEMAND), _IN_RANGE) | {
    Kind.OUTAGE: "It clears with the first period in which all of its elements are in service.",
    Kind.SILENT: "It clears with the first period in which its elements report.",
    Kind.COLLECTION: "It clears once the data is whole again, or a new unit has been learned.",
}
_OTHERWISE = {
    Kind.DEGRADATION: f" After {duration(SHIFT_AFTER_SECONDS)} it becomes a shift.",
    Kind.SHIFT: " A harmful level stays open until it is accepted.",
    Kind.SILENT: f" After {duration(RETIRE_AFTER_SECONDS)} they are taken as removed.",
}
_UNLISTED = {
    "merged": "It is part of another incident.",
    "withdrawn": "Later data explained it, or it became chronic. These are its last figures.",
}


def clears_at(kind: str, start: int, end: int, grid: TimeGrid, periods: int) -> int:
    """How far the data must be calm for its alert to end. A degradation can hide for a night."""
    may_hide = kind in (Kind.DEGRADATION, Kind.SHIFT)
    lull = int(min(_LULL_SHARE * (end - start), _LONGEST_LULL)) * may_hide
    return end + max(periods * grid.step_seconds, lull)


def is_accepted(since: int | None, end: int, grid: TimeGrid) -> bool:
    """One that goes on although its level was accepted is open again."""
    return since is not None and end <= since + GAP_PERIODS * grid.step_seconds


def rule(row: Row[Any], grid: TimeGrid, periods: int, is_sent: bool) -> str | None:
    """How a stored incident will clear, and its alert if that `is_sent`. None if it is over."""
    step = grid.step_seconds
    calm = clears_at(row.kind, row.start, row.end, grid, periods) - row.end
    if row.standing != "listed":
        return _UNLISTED[row.standing]
    if not row.is_open:
        accepted = "Its level was accepted. " * bool(row.accepted_since)
        alert = f"Its alert ends after {duration(calm)} of calm data." * is_sent
        return (accepted + alert).strip() or None
    if not row.element_count:
        return "It clears when a new period has been judged."
    wait = duration((1 + open_lull(Kind(row.kind), (row.end - row.start) // step, grid)) * step)
    alert = f" Its alert ends after {duration(calm)} of that." * is_sent
    return _CLEARS[row.kind].format(wait) + alert + _OTHERWISE.get(row.kind, "")
