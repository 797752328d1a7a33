from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from kpiwatch.report.series import (
    CHART_POINTS,
    TIMELINE_BINS,
    chart_series,
    group_series,
    timeline_series,
)
from tests.report.results import GRID, chart, result, result_by_area, with_stand_ins


@pytest.mark.parametrize("periods", [1, 336, TIMELINE_BINS + 1, 10_007])
def test_the_timeline_agrees_with_a_plain_loop(periods):
    grid = replace(GRID, periods=periods)
    random = np.random.default_rng(periods)
    starts = random.integers(grid.start // 1800 - 10, grid.end // 1800 + 10, 30) * 1800
    windows = tuple((start, start + 1800 * random.integers(1, 20)) for start in starts)
    made = result(grid=grid, maintenance=windows)

    series = timeline_series(made)

    bins = list(pairwise(series["edges"]))
    assert len(bins) <= TIMELINE_BINS
    assert (bins[0][0], bins[-1][1]) == (grid.start, grid.end)
    for index, (start, end) in enumerate(bins):
        inside = (grid.edges[:-1] >= start) & (grid.edges[:-1] < end)
        assert series["priority"][index] == made.priority[inside].max()
        assert series["alarms"][index] == made.alarms[inside].max()
        assert series["maintenance"][index] == any(a < end and b > start for a, b in windows)
        at_peak = made.groups.streams.priority[:, inside][:, made.priority[inside].argmax()]
        assert series["leaders"][index] == (at_peak.argmax() if at_peak.any() else -1)


@pytest.mark.parametrize(("areas", "width"), [(3, 1), (700, 2)])
def test_each_group_keeps_its_peaks_however_wide_the_bins(areas, width):
    made = result_by_area(areas, replace(GRID, periods=335))
    bins, rows = group_series(made)
    rows = list(rows)
    assert [row["name"] for row in rows] == [f"Area {number}" for number in range(areas)]
    assert bins["edges"] == [*made.grid.edges[:-1][::width], made.grid.end]
    by_group = made.timeline.partition_by("group", as_dict=True)
    for row in rows:
        for stream in ("priority", "alarms"):
            values = by_group[row["name"],][stream].to_list()
            assert row[stream] == [max(values[at : at + width]) for at in range(0, 335, width)]


def test_a_short_chart_keeps_every_period_and_its_gaps():
    whole = chart("A1", "dl_volume", 100, 104)
    series = chart_series(whole)
    assert series["times"] == whole.times.tolist()
    np.testing.assert_allclose(np.array(series["actual"], float), whole.actual, rtol=1e-4)


def test_a_long_chart_keeps_a_lone_spike_and_a_long_gap():
    whole = chart("A1", "dl_volume", 100, 20_000, replace(GRID, periods=20_011))
    whole.actual[7_001] = 5_000
    whole.actual[7_002:7_500] = np.nan
    series = chart_series(whole)
    assert len(series["times"]) <= CHART_POINTS
    spike = series["times"].index(whole.times[7_001])
    assert series["actual"][spike : spike + 2] == [5_000, None]


def test_stand_ins_are_thinned_to_the_same_periods_as_their_chart():
    whole = chart("A1", "dl_volume", 100, 20_000, replace(GRID, periods=20_011))
    whole = with_stand_ins(whole, ["A2", "B1"])
    whole.stand_ins[1][1][500:600] = np.nan
    series = chart_series(whole)
    kept = np.searchsorted(whole.times, series["times"])
    for line, (name, values) in zip(series["stand_ins"], whole.stand_ins, strict=True):
        assert line["element"] == name
        np.testing.assert_allclose(np.array(line["values"], float), values[kept], rtol=1e-4)
