"""Counters that only grow, and start again from nothing when their element restarts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kpiwatch.ingest.counters.choice import role_by_name
from kpiwatch.ingest.counters.formula import Numbers
from kpiwatch.ingest.kpi_names import KpiName
from kpiwatch.panel.compiling import compiled
from kpiwatch.settings import Role

_LEAST_RISES = 24
_RISES_PER_RESTART = 10
_LEAST_VARIETY = 0.2  # of the rises, beside their mean: a ramp or a row number is no counter
_MAY_BE = (Role.TRAFFIC, Role.LOAD, Role.SUCCESS_COUNT, Role.FAILURE_COUNT, Role.UNKNOWN)


def rises(readings: Numbers) -> Numbers:
    """Of [element, time]. What was counted before a restart, or during a gap, is not known."""
    rise = np.diff(readings, axis=1, prepend=np.nan)
    return np.where(rise >= 0, rise, np.nan)


def find_cumulative(names: Sequence[str], values: NDArray[np.floating]) -> list[str]:
    """`values` is [element, time, counter], of some of the elements."""
    found = []
    for name, (steps, up, down, restarts, varied) in zip(names, _movements(values), strict=True):
        grows = up >= max(_LEAST_RISES, _RISES_PER_RESTART * down) and 2 * restarts >= down
        if grows and 2 * varied > up and role_by_name(name) in _MAY_BE:
            ideas = KpiName.parse(name)
            is_level = ideas.counts_users or ideas.says("used")  # these can grow for months
            if not is_level and (2 * up >= steps or role_by_name(name) is not Role.UNKNOWN):
                found.append(name)
    return found


@compiled
def _movements(values: NDArray[np.floating]) -> NDArray[np.int64]:
    """Each counter's steps, rises, falls, falls by over half, and rises in uneven series."""
    counts = np.zeros((values.shape[2], 5), np.int64)
    for element, column in np.ndindex(len(values), values.shape[2]):
        series, up, total, squares, steady = values[element, :, column], 0, 0.0, 0.0, 0
        for time in range(1, len(series)):
            rise = float(series[time]) - float(series[time - 1])
            counts[column, 0] += not np.isnan(rise)
            counts[column, 2] += rise < 0
            counts[column, 3] += rise < 0 and 2 * series[time] < series[time - 1]
            if rise >= 0:
                up, steady = up + (rise > 0), steady + 1
                total, squares = total + rise, squares + rise * rise
        counts[column, 1] += up
        counts[column, 4] += up * (squares * steady > (1 + _LEAST_VARIETY**2) * total * total)
    return counts
