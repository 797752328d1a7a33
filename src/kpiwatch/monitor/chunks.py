"""Stored measurements, in the pieces in which a watch takes them."""

from collections.abc import Iterator

import numpy as np

from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.panel import DAY, Panel, TimeGrid
from kpiwatch.pipeline.live import Watch
from kpiwatch.settings import Settings

_MOST_POINTS = 16_000_000  # of a chunk: 64 MB, and enough blocks to share among cores
_LEAST_PERIODS_BACK = 3


def rescore_seconds(settings: Settings, grid: TimeGrid) -> int:
    return max(int(settings.monitor.rescore_days * DAY), _LEAST_PERIODS_BACK * grid.step_seconds)


def begins_a_day(grid: TimeGrid) -> bool:
    """Whether the period after the grid does. Checkpoints are made there."""
    return (grid.first_period + grid.periods) % grid.periods_per_day == 0


def chunks(
    measurements: Measurements, watch: Watch, settings: Settings, until: int, daily_from: int
) -> Iterator[Panel]:
    """From the end of the watch. After `daily_from`, none goes past the end of a day."""
    grid = watch.grid.spanning(watch.grid.end, until)
    day, per_period = grid.periods_per_day, measurements.fleet.size * len(watch.kpis)
    longest = max(1, _MOST_POINTS // per_period)
    days = np.arange(-grid.first_period % day, grid.periods, day)
    first = 0
    for stop in [*days[grid.edges[days] >= daily_from].tolist(), grid.periods]:
        while first < stop:
            own = grid.between(first, min(first + longest, stop))
            yield measurements.chunk(own, settings, watch.kpis, measurements.elements())
            first += own.periods
