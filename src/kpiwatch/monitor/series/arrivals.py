"""How far the data can be judged: stragglers get a grace time, and a lone row moves no clock."""

from dataclasses import dataclass

import polars as pl

from kpiwatch.monitor.series.measurements import COUNTERS, Measurements
from kpiwatch.monitor.series.parts import Part
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY

_MOST, _SOME = 0.5, 0.1  # of the rows of the fullest period lately
_NEARLY_ALL = 0.9  # of the values of the period before. Ratios come and go with the traffic
_LATELY = 4 * DAY  # further than a believed row can lie ahead
_PERIODS_FOR_FEW = 2
_GRACE_FOR_THE_PAST = 5  # seconds


@dataclass
class _Period:
    rows: int = 0
    values: int = 0
    arrived_at: float = 0


class Arrivals:
    def __init__(self, workspace: Workspace, measurements: Measurements) -> None:
        self._workspace, self._measurements = workspace, measurements
        self._counts: dict[Part, list[tuple[int, int, int]]] = {}

    def ripe_until(self, parts: tuple[Part, ...]) -> int | None:
        """The end of the last period that is complete, or for which there is no more waiting."""
        if not parts:
            return None
        periods, now = self._periods(parts), self._workspace.clock()
        step = self._measurements.step or 0
        grid = self._measurements.grid(min(periods), max(periods) + 2 * step)
        ends = dict(zip(grid.edges.tolist(), grid.edges[1:].tolist(), strict=False))
        grace = 60 * self._workspace.settings.monitor.grace_minutes
        usual, ripe, before = max(each.rows for each in periods.values()), [], None
        for start, period in sorted(periods.items()):
            end, waited = ends[start], now - period.arrived_at
            own_grace = min(grace, _GRACE_FOR_THE_PAST) if now - end > DAY + step else grace
            counts = period.rows >= _SOME * usual and period.rows > (usual > 2)
            if counts:
                ripe.append(int(min(end - grace, start)))
            if (
                (counts and before and _is_as_full(period, before))
                or (period.rows > _MOST * usual and waited >= own_grace)
                or min(waited, now - end) >= _PERIODS_FOR_FEW * step + grace
            ):
                ripe.append(end)
            before = period if counts else before
        return self._measurements.grid(grid.start, max(ripe, default=grid.start)).end

    def _periods(self, parts: tuple[Part, ...]) -> dict[int, _Period]:
        since = _lately_since(max(part.last for part in parts))
        lately = [part for part in parts if part.last >= since]
        self._counts = {part: self._counts.get(part) or self._count(part) for part in lately}
        periods: dict[int, _Period] = {}
        for part, counts in self._counts.items():
            for time, rows, values in counts:
                if time >= since:
                    period = periods.setdefault(time, _Period())
                    period.rows, period.values = period.rows + rows, period.values + values
                    period.arrived_at = part.number / 1e6
        return periods

    def _count(self, part: Part) -> list[tuple[int, int, int]]:
        rows = self._measurements.table.scan(part)
        by_time = rows.filter(pl.col("time") >= _lately_since(part.last)).group_by("time")
        return by_time.agg(pl.len(), values=pl.sum_horizontal(COUNTERS.count())).collect().rows()


def _lately_since(latest: int) -> int:
    return (latest - _LATELY) // DAY * DAY


def _is_as_full(period: _Period, before: _Period) -> bool:
    return period.rows >= before.rows and period.values >= _NEARLY_ALL * before.values
