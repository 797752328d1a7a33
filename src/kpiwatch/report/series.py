"""Long series cut down to what a screen can show, without losing their extremes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.pipeline.result import Chart, Result
from kpiwatch.report.plain import plain

TIMELINE_BINS = 3_000
CHART_POINTS = 1_000
CHART_DIGITS = 5  # enough to tell 99.995% from 99.999%


def timeline_series(result: Result) -> dict[str, Any]:
    """The peak priority and alarm count between each pair of `edges`."""
    grid = result.grid
    width = _bin_width(grid.periods, TIMELINE_BINS)
    firsts = np.arange(0, grid.periods, width)
    edges = np.append(grid.edges[firsts], grid.end)
    return {
        "periods_per_bin": width,
        "edges": edges.tolist(),
        "priority": np.maximum.reduceat(result.priority, firsts).tolist(),
        "alarms": np.maximum.reduceat(result.alarms, firsts).tolist(),
        "maintenance": _touched_bins(edges, result.maintenance).astype(int).tolist(),
    }


def chart_series(chart: Chart) -> dict[str, Any]:
    """Of each bin's periods, the one that lies furthest from what was expected."""
    count = len(chart.times)
    width = _bin_width(count, CHART_POINTS)
    preference = np.full(count + -count % width, -np.inf)
    unexplained = np.where(np.isnan(chart.actual), -2, -1)  # any value is better than a gap
    preference[:count] = np.fmax(np.abs(chart.actual - chart.expected), unexplained)
    kept = np.arange(0, count, width) + preference.reshape(-1, width).argmax(axis=1)
    return {
        "element": chart.element,
        "kpi": chart.kpi,
        "periods_per_point": width,
        "times": chart.times[kept].tolist(),
        "actual": plain(chart.actual[kept], CHART_DIGITS),
        "expected": plain(chart.expected[kept], CHART_DIGITS),
        "low": plain(chart.low[kept], CHART_DIGITS),
        "high": plain(chart.high[kept], CHART_DIGITS),
    }


def _bin_width(count: int, most_bins: int) -> int:
    return max(1, -(-count // most_bins))


def _touched_bins(
    edges: NDArray[np.int64], windows: tuple[tuple[int, int], ...]
) -> NDArray[np.bool_]:
    starts, ends = np.sort(np.array(windows, np.int64).reshape(-1, 2), axis=0).T
    begun = np.searchsorted(starts, edges[1:], side="left")
    over = np.searchsorted(ends, edges[:-1], side="right")
    return begun > over
