"""The steps from residuals to incidents, against slow, obvious versions."""

import math

import numpy as np
import polars as pl
import pytest

from kpiwatch import InputError
from kpiwatch.incidents.calibration import calibrate
from kpiwatch.incidents.maintenance import Maintenance, windows_by_element
from kpiwatch.incidents.pooling import PoolState, SeriesCalibration, pool, pool_kpis
from kpiwatch.incidents.sensitivity import Tail
from kpiwatch.incidents.sentences import duration, number
from kpiwatch.incidents.symptoms import HARMLESS, POOLED, Symptom
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.runs import find_runs, paint, run_lengths


@pytest.mark.parametrize("seed", range(5))
def test_runs(seed):
    mask = np.random.default_rng(seed).random((4, 30)) < 0.6
    np.testing.assert_array_equal(paint(find_runs(mask), mask.shape), mask)
    carried = np.array([0, 3, np.inf, 1], np.float32)
    for row, lengths in enumerate(run_lengths(mask, carried)):
        length = carried[row]
        for time in range(30):
            length = length + 1 if mask[row, time] else 0
            assert lengths[time] == length


def test_pooling_over_kpis():
    rng = np.random.default_rng(0)
    residual, recent = (4 * rng.standard_t(3, (2, 1, 3, 50))).astype(np.float32)
    residual[0, 0, [0, 20, 49]] = recent[0, 1, [0, 20, 49]] = np.nan
    series = SeriesCalibration(*rng.uniform(0.3, 1, (3, 1, 3)).astype(np.float32))
    sides = np.array([[Symptom.LOSS, Symptom.SURGE]] * 2 + [[HARMLESS, Symptom.QUALITY]])

    def evidence(sigmas):
        return sigmas**2 / math.sqrt(1 + (sigmas / 7) ** 2) if sigmas > 0 else 0

    expected = np.zeros((2, len(POOLED), 50))
    for kpi, side, time in np.ndindex(3, 2, 50):
        if sides[kpi, side] != HARMLESS:
            now, before = (each[0, kpi, time] * (-1, 1)[side] for each in (residual, recent))
            size = now / series.size_unit[0, kpi]
            jump = (now - series.persistence[0, kpi] * max(before, 0)) / series.jump_unit[0, kpi]
            both = evidence(size), evidence(size if math.isnan(before) else jump)
            expected[:, POOLED.index(sides[kpi, side]), time] += both
    pooled = pool_kpis(series, residual, recent, sides)
    np.testing.assert_allclose(pooled[0, :2], np.sqrt(expected), rtol=1e-4, atol=1e-5)


def scores_of(residual):
    residual = residual.astype(np.float32)
    elements, kpis, periods = residual.shape
    sides = np.full((kpis, 2), Symptom.UNEXPLAINED)
    calibration = calibrate(residual, np.ones((elements, periods), bool), sides, 24)
    return pool(calibration, PoolState.new(elements, kpis), residual, sides, 3600)[0].score[:, -1]


NOISES = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "understated": lambda rng, shape: 2 * rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
    "all alike": lambda rng, shape: rng.normal(size=shape)[:, :1].repeat(shape[1], 1),
    "daily spikes": lambda rng, shape: 60 * (rng.random(shape) < 0.08),
    "constant": lambda rng, shape: np.zeros(shape),
}


@pytest.mark.parametrize("kpis", [1, 40])
@pytest.mark.parametrize("noise", NOISES)
def test_any_noise_is_rarely_notable(noise, kpis):
    scores = scores_of(NOISES[noise](np.random.default_rng(0), (20, kpis, 672)))
    assert np.isfinite(scores).all()
    assert (scores > 5.5).mean() < 0.003


def test_a_fault_that_fills_most_of_the_history_does_not_set_the_scale():
    residual = np.random.default_rng(0).normal(size=(1, 5, 672))
    residual[0, :2, 200:] += 12
    assert np.median(scores_of(residual)[0, 200:]) > 8


def test_a_threshold_lets_through_the_asked_share_of_an_exponential_tail():
    peaks = 3.5 + np.random.default_rng(0).exponential(0.8, 100_000)
    let_through = (peaks > Tail(per_day=100, slope=0.8).threshold(0.5)).sum() / 1000
    assert let_through == pytest.approx(0.5, rel=0.15)


def test_maintenance_windows_may_name_a_site_or_nothing_and_may_adjoin():
    elements = pl.DataFrame({"element": ["a", "b", "c"], "site": ["S", "S", "T"]})
    spans = pl.DataFrame(
        {"element": [None, None], "site": ["S", None], "start": [90, 180], "end": [180, 230]},
        schema_overrides={"element": pl.String},
    )
    maintenance = Maintenance(windows_by_element(spans, elements, "plan"), TimeGrid(0, 60, 10))
    assert maintenance.covers([("a", 1, 4), ("b", 2, 3), ("c", 3, 4)])
    assert not any(maintenance.covers([span]) for span in [("c", 2, 4), ("a", 0, 2), ("a", 3, 5)])
    with pytest.raises(InputError, match="--elements"):
        windows_by_element(spans, elements.drop("site"), "plan")
    with pytest.raises(InputError, match="names nothing that is in the data"):
        windows_by_element(spans[:1], elements[2:], "plan")


def test_numbers_read_as_an_engineer_would_write_them():
    assert [number(value) for value in (0.01234, 12.34, 4321.2, 1.26e10)] == [
        "0.0123",
        "12.3",
        "4,321",
        "12.6G",
    ]
    assert number(0.9995, Kpi("rate", full_scale=1)) == "99.95%"
    assert [duration(seconds) for seconds in (60, 3600, 5400, 86400, 216000)] == [
        "1 minute",
        "1 hour",
        "90 minutes",
        "1 day",
        "2.5 days",
    ]
