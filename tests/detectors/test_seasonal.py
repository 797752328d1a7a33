"""The seasonal detector's parts against slow, obvious versions, and what its model can hold."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from kpiwatch.detectors import create_detector
from kpiwatch.detectors.seasonal import averages
from kpiwatch.incidents.chronic import measure_standing
from kpiwatch.panel import Kpi, Panel, TimeGrid, instant
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.settings import Direction, Role, Settings
from tests.network import Network

TRAFFIC = Kpi("volume", Role.TRAFFIC, Direction.LOW)


def fit(series, step=3600, kpi=TRAFFIC, start=date(2026, 3, 2), **settings):
    """The held-out evidence on one series that starts on a Monday."""
    values = np.array(series, np.float32).reshape(1, -1, 1)
    grid = TimeGrid(instant(start, "UTC"), step, values.shape[1])
    status = np.ones(values.shape[:2], np.uint8)
    panel = Panel(values, status, grid, pl.DataFrame({"element": ["a"]}), (kpi,))
    evidence = create_detector("seasonal", Settings(**settings)).fit(panel).evidence
    return evidence.expected[0, 0], evidence.residual[0, 0]


def noisy(pattern, noise=0.08, seed=0):
    return pattern * np.exp(noise * np.random.default_rng(seed).normal(size=np.shape(pattern)))


def with_gaps(rng, shape):
    return np.where(rng.random(shape) < 0.3, np.nan, rng.normal(size=shape)).astype(np.float32)


@pytest.mark.parametrize("days", [*range(1, 10), 400])
def test_pulled_median_is_the_median_with_two_votes_for_the_parent(days):
    rng = np.random.default_rng(days)
    values, parent = with_gaps(rng, (3, days, 40)).round(1), np.zeros((3, 40), np.float32)
    pulled = averages.pulled_median(values, np.arange(days), parent)
    for element, slot in np.ndindex(parent.shape):
        own = [value for value in values[element, :, slot] if not np.isnan(value)]
        assert pulled[element, slot] == np.median(own + [0] * (1 + len(own) % 2))


def test_a_held_out_day_gets_the_shape_learned_without_it():
    rng = np.random.default_rng(1)
    usual, noise = with_gaps(rng, (2, 23, 6)), np.full((2, 6), 0.7, np.float32)
    kinds, is_day_off = np.arange(23) % 7, np.arange(8) >= 5
    _, held_out = averages.nested_means(usual, noise, kinds, is_day_off)
    for day, kind in enumerate(kinds):
        without = usual.copy()
        without[:, day] = np.nan
        shape, _ = averages.nested_means(without, noise, kinds, is_day_off)
        np.testing.assert_allclose(held_out[:, day], shape[:, kind], atol=1e-4)


@pytest.mark.parametrize("step", [60, 900, 3600, 6 * 3600, 86400])
def test_any_period_learns_its_week(step):
    day = np.arange(0, 42 * 86400, step) / 86400
    pattern = (100 + 60 * np.sin(2 * np.pi * day)) * np.where(day % 7 >= 5, 0.4, 1)
    expected, residual = fit(noisy(pattern), step)
    assert np.abs(expected / pattern - 1).mean() < 0.05
    assert np.abs(residual).max() < 5


def test_a_weekly_peak_is_expected_and_missed():
    pattern = np.full((5, 7, 24), 100.0)
    pattern[:4, 2, 20] = 500
    expected, residual = (array.reshape(pattern.shape) for array in fit(noisy(pattern)))
    assert expected[:, 2, 20] == pytest.approx(500, rel=0.15)
    assert expected[:, 3, 20] == pytest.approx(100, rel=0.15)
    assert residual[4, 2, 20] < -10


def test_hours_without_history_take_the_nearest_that_has_some():
    day = np.array([np.nan, np.nan, 10, 20, 30, 40, *[np.nan] * 18])
    assert fit(np.tile(day, 7))[0][:24] == pytest.approx([10] * 3 + [20, 30] + [40] * 11 + [10] * 8)


def test_more_history_predicts_better():
    pattern = np.tile(100 + 60 * np.sin(np.arange(24) / 24 * 2 * np.pi), 28)
    errors = [np.std(fit(noisy(pattern[:n]))[0] / pattern[:n]) for n in (3 * 24, 7 * 24, 28 * 24)]
    assert errors == sorted(errors, reverse=True)


def test_the_level_follows_growth():
    pattern = 100 * 1.005 ** np.arange(0, 120, 1 / 24)
    expected, residual = fit(noisy(pattern))
    assert expected[-24:].mean() == pytest.approx(pattern[-24:].mean(), rel=0.05)
    assert np.abs(residual).max() < 5


def test_noise_depends_on_the_hour():
    noise = np.tile(np.where(np.arange(24) < 6, 0.4, 0.08), 56)
    _, residual = fit(noisy(np.full(len(noise), 100.0), noise))
    by_hour = residual.reshape(-1, 24).std(axis=0)
    assert by_hour[2] < 1.3
    assert by_hour[14] > 0.5


@pytest.mark.parametrize("rate", [0.02, 0.5, 3, 40])
def test_poisson_counts_of_any_size_raise_nothing(rate):
    counts = np.random.default_rng(0).poisson(rate, 28 * 24)
    _, residual = fit(counts, kpi=Kpi("rejects", Role.FAILURE_COUNT, Direction.HIGH))
    assert np.abs(residual).max() < 4


def test_a_holiday_is_expected_to_be_a_day_off():
    pattern = np.where(np.arange(42) % 7 >= 5, 30.0, 100.0).repeat(24)
    pattern.reshape(42, 24)[[31, 32, 35]] = 30  # Easter
    good_friday = 32 * 24 + 12
    assert fit(noisy(pattern), country="NO")[0][good_friday] == pytest.approx(30, rel=0.15)
    assert fit(noisy(pattern))[0][good_friday] == pytest.approx(100, rel=0.15)


def test_signed_values_are_judged_on_a_straight_scale():
    values = np.random.default_rng(0).normal(-0.2, 1, 28 * 24)
    values[[300, 400]] = 11.8, -12.2
    assert fit(values, kpi=Kpi("standardised"))[1][[300, 400]] == pytest.approx([12, -12], rel=0.2)


@pytest.mark.parametrize("kpis_at_once", [2, 100])
def test_kpis_are_judged_together_as_they_are_one_by_one(monkeypatch, kpis_at_once):
    each = [Network(cells=3, days=16, seed=seed).panel() for seed in range(3)]
    kpis = tuple(
        replace(kpi, name=f"{kpi.name}{n}", denominator=kpi.denominator and f"{kpi.denominator}{n}")
        for n in range(3)
        for kpi in each[0].kpis
    )
    panel = replace(each[0], values=np.concatenate([own.values for own in each], axis=2), kpis=kpis)
    panel.values[np.random.default_rng(0).random(panel.values.shape) < 0.2] = np.nan
    panel.values[1, :, 0] = np.nan

    def judged(together):
        for module in ("panel.stacks", "detectors.seasonal.detector"):
            monkeypatch.setattr(f"kpiwatch.{module}.POINTS_AT_ONCE", together * panel.status.size)
        detector = create_detector("seasonal", Settings())
        done = detector.fit(panel.between(0, 360))
        later, state = detector.score(done.model, done.state, panel.between(360, 384))
        standing = measure_standing(panel, panel.status > 0, local_calendar(panel.grid))
        arrays = done.evidence.residual, later.residual, later.value_at(later.residual + 1)
        return *(own.to_arrays() for own in (done.model, state, standing)), *arrays

    np.testing.assert_equal(judged(kpis_at_once), judged(0))
