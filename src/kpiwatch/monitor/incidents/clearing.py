"""When an incident counts as over."""

from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.stretches import GAP_PERIODS
from kpiwatch.panel import DAY, TimeGrid

_LULL_SHARE, _LONGEST_LULL = 0.25, DAY // 2


def clears_at(kind: str, start: int, end: int, grid: TimeGrid, periods: int) -> int:
    """How far the data must be calm for its alert to end. A degradation can hide for a night."""
    may_hide = kind in (Kind.DEGRADATION, Kind.SHIFT)
    lull = int(min(_LULL_SHARE * (end - start), _LONGEST_LULL)) * may_hide
    return end + max(periods * grid.step_seconds, lull)


def is_accepted(since: int | None, end: int, grid: TimeGrid) -> bool:
    """One that goes on although its level was accepted is open again."""
    return since is not None and end <= since + GAP_PERIODS * grid.step_seconds
