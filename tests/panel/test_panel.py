import warnings
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from kpiwatch.panel import DAY, HOUR, Kpi, TimeGrid, instant
from kpiwatch.panel.calendar import HOLIDAY, local_calendar
from kpiwatch.panel.statistics import mean, quantile, quantiles
from kpiwatch.panel.streaming import scan_blocks
from tests.network import Network

OSLO = "Europe/Oslo"


@pytest.mark.parametrize(("first", "hours"), [(date(2026, 3, 28), 23), (date(2026, 10, 24), 25)])
def test_daily_periods_follow_local_days(first, hours):
    grid = TimeGrid(instant(first, OSLO), DAY, 3, OSLO, follows_local_clock=True)
    assert (np.diff(grid.edges) / HOUR).tolist() == [24, hours, 24]
    assert grid.between(1, 3).edges.tolist() == grid.edges[1:].tolist()


@pytest.mark.parametrize("first", [datetime(2026, 3, 27, 5), datetime(2026, 10, 23, 22)])
def test_the_calendar_agrees_with_the_local_clock(first):
    grid = TimeGrid(instant(first, OSLO), 1800, 200, OSLO)
    calendar, local = local_calendar(grid), [grid.local_time(edge) for edge in grid.edges[:-1]]
    assert calendar.slot.tolist() == [2 * time.hour + time.minute // 30 for time in local]
    assert calendar.kind.tolist() == [time.weekday() for time in local]
    slots = calendar.slot.astype(np.float32)
    np.testing.assert_array_equal(calendar.by_period(calendar.by_day(slots)), slots)


def test_a_country_has_its_own_holidays_and_weekend():
    grid = TimeGrid(instant(date(2026, 9, 21), "UTC"), DAY, 7)
    calendar = local_calendar(grid, "SA")
    assert calendar.kind.tolist() == [0, 1, HOLIDAY, 3, 4, 5, 6]
    assert np.flatnonzero(calendar.is_day_off).tolist() == [4, 5, HOLIDAY]


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("level", [0, 0.25, 0.5, 0.97, 1])
def test_statistics_agree_with_numpy(axis, level):
    rng = np.random.default_rng(axis)
    values = rng.normal(size=(3, 8, 30)).astype(np.float32)
    values[rng.random(values.shape) < 0.5] = np.nan
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanquantile(values, level, axis), np.nanmean(values, axis)
    np.testing.assert_allclose(quantile(values, level, axis), expected[0], atol=1e-6)
    np.testing.assert_allclose(mean(values, axis), expected[1], atol=1e-6)


@pytest.mark.parametrize("length", range(1, 70))
def test_quantiles_of_rows_of_every_length(length):
    rng = np.random.default_rng(length)
    values = rng.integers(-20, 20, (50, length, 3)).astype(np.float32)
    values[rng.random(values.shape) < rng.random((50, 1, 1)) ** 4] = np.nan
    levels = np.linspace(0, 1, length + 1).tolist()
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanquantile(values, levels, axis=1)
    np.testing.assert_allclose(quantiles(values, levels, axis=1), expected, atol=1e-4)


def test_kpis_are_matched_by_name():
    panel = Network(2, 1).panel()
    other = panel.with_kpis([panel.kpis[3], Kpi("new"), panel.kpis[0]])
    np.testing.assert_array_equal(other.values[..., [0, 2]], panel.values[..., [3, 0]])
    assert np.isnan(other.values[..., 1]).all()


def test_a_table_made_in_blocks_answers_queries_as_a_whole_one_does():
    table = pl.DataFrame({"a": range(10), "b": range(10, 20)})
    lazy = scan_blocks(lambda: table.iter_slices(3), table.schema)
    for query in (
        lambda frame: frame.head(5).filter(pl.col("a") > 2),
        lambda frame: frame.filter(pl.col("a") > 2).head(5).select("b"),
    ):
        assert query(lazy).collect().equals(query(table))
