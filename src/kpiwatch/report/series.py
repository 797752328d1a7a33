"""Long series cut down to what a screen can show, without losing their extremes."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kpiwatch.incidents.priority import Timeline
from kpiwatch.panel import TimeGrid
from kpiwatch.pipeline.result import Chart, Prequential
from kpiwatch.report.plain import plain

TIMELINE_BINS = 3_000
GROUP_POINTS = 200_000  # bins, of all groups together
LEAST_GROUP_BINS = 150
CHART_POINTS = 1_000
CHART_DIGITS = 5  # enough to tell 99.995% from 99.999%
MOST_SPANS = 2_000
NO_GROUP = -1


class Streamed(Protocol):
    """A run's result, or what a monitor has kept."""

    @property
    def grid(self) -> TimeGrid: ...

    @property
    def groups(self) -> Timeline: ...

    @property
    def maintenance(self) -> tuple[tuple[int, int], ...]: ...


def timeline_series(result: Streamed, most_bins: int = TIMELINE_BINS) -> dict[str, Any]:
    """The network's peaks in each bin. `leaders` is the group that adds most to each of them."""
    priority, alarms = (own.sum(axis=0) for own in vars(result.groups.streams).values())
    width = _bin_width(result.grid.periods, most_bins)
    peaks = _highest_in_each_bin(priority, width)
    leaders = result.groups.streams.priority[:, peaks].argmax(axis=0)
    return {
        **_bins(result, width),
        **_peaks(priority, alarms, width),
        "leaders": np.where(priority[peaks] > 0, leaders, NO_GROUP).tolist(),
    }


def group_series(
    result: Streamed, points: int = GROUP_POINTS
) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """Bins that widen as the groups grow many, and each group's peaks in them, highest first."""
    names, streams = result.groups.names, result.groups.streams
    most_bins = min(TIMELINE_BINS, max(LEAST_GROUP_BINS, points // len(names)))
    width = _bin_width(result.grid.periods, most_bins)
    highest_first = np.argsort(-streams.priority.max(axis=1), kind="stable").tolist()
    peaks, named = _peaks(streams.priority, streams.alarms, width), names.to_list()
    return _bins(result, width), (
        {"id": n, "name": named[n], **{key: own[n] for key, own in peaks.items()}}
        for n in highest_first
    )


def chart_series(
    chart: Chart, points: int = CHART_POINTS, last_week: NDArray[Any] | None = None
) -> dict[str, Any]:
    """Of each bin's periods, the one that lies furthest from what was expected."""
    width = _bin_width(len(chart.times), points)
    unexplained = np.where(np.isnan(chart.actual), -2, -1)  # any value is better than a gap
    kept = _highest_in_each_bin(np.fmax(np.abs(chart.actual - chart.expected), unexplained), width)
    stand_ins = [
        {"element": name, "values": plain(values[kept], CHART_DIGITS)}
        for name, values in chart.stand_ins
    ]
    return {
        "element": chart.element,
        "kpi": chart.kpi,
        "periods_per_point": width,
        "times": chart.times[kept].tolist(),
        "actual": plain(chart.actual[kept], CHART_DIGITS),
        "expected": plain(chart.expected[kept], CHART_DIGITS),
        "low": plain(chart.low[kept], CHART_DIGITS),
        "high": plain(chart.high[kept], CHART_DIGITS),
        "stand_ins": stand_ins,
    } | ({} if last_week is None else {"last_week": plain(last_week[kept], CHART_DIGITS)})


def learning_series(prequential: Prequential) -> dict[str, Any]:
    curves = prequential.curves
    stories = [
        {
            "whole": chart_series(story.whole),
            "close_up": chart_series(story.close_up),
            "failures": story.failures[:MOST_SPANS],
            "detections": story.detections[:MOST_SPANS],
        }
        for story in prequential.stories
    ]
    measures = {
        column.name: plain(column.to_list(), CHART_DIGITS) for column in curves.drop("time")
    }
    return {"times": curves["time"].dt.epoch("s").to_list(), "curves": measures, "stories": stories}


def _bins(result: Streamed, width: int) -> dict[str, Any]:
    edges = np.append(result.grid.edges[:-1:width], result.grid.end)
    return {
        "periods_per_bin": width,
        "edges": edges.tolist(),
        "maintenance": _touched_bins(edges, result.maintenance).astype(int).tolist(),
    }


def _peaks(priority: NDArray[Any], alarms: NDArray[Any], width: int) -> dict[str, list[Any]]:
    firsts = np.arange(0, priority.shape[-1], width)
    return {
        "priority": np.maximum.reduceat(priority, firsts, axis=-1).tolist(),
        "alarms": np.maximum.reduceat(alarms, firsts, axis=-1).tolist(),
    }


def _highest_in_each_bin(values: NDArray[Any], width: int) -> NDArray[np.intp]:
    count = len(values)
    padded = np.append(values, np.full(-count % width, -np.inf))
    return np.asarray(np.arange(0, count, width) + padded.reshape(-1, width).argmax(axis=1))


def _bin_width(count: int, most_bins: int) -> int:
    return max(1, -(-count // most_bins))


def _touched_bins(
    edges: NDArray[np.int64], windows: tuple[tuple[int, int], ...]
) -> NDArray[np.bool_]:
    starts, ends = np.sort(np.array(windows, np.int64).reshape(-1, 2), axis=0).T
    begun = np.searchsorted(starts, edges[1:], side="left")
    over = np.searchsorted(ends, edges[:-1], side="right")
    return begun > over
