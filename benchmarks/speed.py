"""Points fitted and scored in a second on one core: `seasonal` against statsforecast's MSTL."""

from collections.abc import Iterator

import numba
import numpy as np
from numpy.typing import NDArray
from statsforecast.models import MSTL
from threadpoolctl import threadpool_limits

from benchmarks.study import Figure, Options, best_seconds
from kpiwatch.detectors import create_detector
from kpiwatch.panel import Panel
from kpiwatch.settings import Settings
from kpiwatch.simulation import Scenario, Simulation

CELLS, DAYS = 400, 28  # about one block
HISTORY = 21 * 24
PEER_SERIES = 39  # MSTL fits series one by one, so a sample gives its rate


def run(options: Options) -> Iterator[Figure]:
    panel = Simulation(Scenario(options.cells or CELLS, DAYS)).panel()
    history, later = panel.between(0, HISTORY), panel.between(HISTORY, panel.grid.periods)
    sample = _sample_without_gaps(panel)
    detector = create_detector("seasonal", Settings())

    def seasonal() -> None:
        fit = detector.fit(history)
        detector.score(fit.model, fit.state, later)

    numba.set_num_threads(1)
    with threadpool_limits(1):
        ours, theirs = best_seconds(seasonal, lambda: [_mstl_residuals(y) for y in sample])
    name = f"points a second, {panel.values[:, 0].size:,} simulated series of {DAYS} days"
    peer = f"statsforecast MSTL, on {len(sample)} of them"
    yield Figure(name, panel.values.size / ours, sample.size / theirs, peer)


def _sample_without_gaps(panel: Panel) -> NDArray[np.float64]:
    """MSTL takes no missing values. They are interpolated here, off its clock."""
    series = panel.values.transpose(0, 2, 1).reshape(-1, panel.grid.periods)
    usable = series[np.isfinite(series).mean(axis=1) > 0.5]
    chosen = np.random.default_rng(0).permutation(usable)[:PEER_SERIES]
    time = np.arange(panel.grid.periods)
    return np.stack([np.interp(time, time[~np.isnan(y)], y[~np.isnan(y)]) for y in chosen])


def _mstl_residuals(series: NDArray[np.float64]) -> NDArray[np.float64]:
    """One fit and one forecast, without intervals: the least work that gives a residual."""
    forecast = MSTL(season_length=[24, 168]).forecast(series[:HISTORY], len(series) - HISTORY)
    residuals: NDArray[np.float64] = series[HISTORY:] - forecast["mean"]
    return residuals
