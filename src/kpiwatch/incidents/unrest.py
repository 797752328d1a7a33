"""Evidence from KPIs of unknown meaning, on their own linear scale and at two time scales.

Such KPIs spike, idle and drift, and a robust scale makes too much of each. So a miss is held
against the plain variance of past misses, and a sudden move counts more than a slow swell.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kpiwatch.incidents.calibration import usual_and_unit
from kpiwatch.incidents.pooling import periods_to_pool
from kpiwatch.panel import HOUR, TimeGrid
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.statistics import mean

_MISS_WEIGHT = 0.27  # and the rest is the jump's
_KNEE = 30.0
_SWING_SHARE = 0.3  # a KPI that swings widely through the day is allowed wider misses
_LEAST_NOISE = 0.001  # of the largest value
_MOST_PER_SIGMA = (3.0, 6.0)  # what a miss and a jump are worth beside the detector's residual
_JITTER_SECONDS = 6 * HOUR
_RESTLESS_SECONDS = 36 * HOUR  # then a KPI that jitters more than it did is judged by that
_LINGER_SECONDS = 1800
_LINGER_WEIGHT = 1.5
_GAIN = 0.65


class Series(NamedTuple):
    """[element, kpi, time]. `share` is how much of the detector's residual is not excused."""

    actual: Floats
    expected: Floats
    residual: Floats
    share: Floats


@dataclass(frozen=True, eq=False)
class UnrestScale(Rows):
    deviation: Floats  # [element, miss or jump, kpi]
    usual: Floats  # [element, miss or jump], of the sums over KPIs
    unit: Floats


@dataclass(frozen=True, eq=False)
class UnrestState(Rows):
    recent: Floats  # [element, kpi, (value, miss, residual)]
    jitter: Floats  # [element, kpi]: the jumps' variance of late, over that in the history
    restless_for: Floats  # in periods
    means: Floats  # [element, quick or lingering]

    @classmethod
    def new(cls, elements: int, kpis: int) -> UnrestState:
        zeros = np.zeros((elements, kpis), np.float32)
        recent = np.full((elements, kpis, 3), np.nan, np.float32)
        return cls(recent, zeros + 1, zeros, np.zeros((elements, 2), np.float32))


@dataclass(frozen=True)
class Unrest:
    """[element, time], in sigmas. `lingering` ranks a long event above a spike of its height."""

    size: Floats
    score: Floats
    lingering: Floats


def learn_unrest(series: Series, calm: Mask, grid: TimeGrid) -> UnrestScale:
    """`calm` is [element, kpi, time]."""
    state = UnrestState.new(*calm.shape[:2])
    moves = _moves(series, state.recent)
    actual = np.where(calm, series.actual, np.nan).astype(np.float64)
    top = np.fmax.reduce(np.abs(actual), axis=2, initial=0)
    top = np.where(top > 0, top, 1)[..., None]  # all is relative to it, so that squares fit
    swing = mean((actual / top - mean(actual / top)[..., None]) ** 2)
    noise = mean(np.where(calm[:, None], moves[:, :2] / top[:, None], np.nan) ** 2)
    noise, swing = (np.fmax(each, _LEAST_NOISE**2) for each in (noise, swing))
    noise[:, 0] = noise[:, 0] ** (1 - _SWING_SHARE) * swing**_SWING_SHARE
    deviation = (np.sqrt(noise) * top[:, None, :, 0]).astype(np.float32)
    sums = _sums(moves, deviation, state, grid)
    sums[np.broadcast_to(~calm.any(axis=1, keepdims=True), sums.shape)] = np.nan
    return UnrestScale(deviation, *usual_and_unit(sums, grid.periods_per_day))


def weigh_unrest(
    scale: UnrestScale, carried: UnrestState, series: Series, grid: TimeGrid
) -> tuple[Unrest, UnrestState]:
    state = UnrestState.join([carried])
    sums = _sums(_moves(series, state.recent), scale.deviation, state, grid)
    misses, jumps = ((sums - scale.usual[..., None]) / scale.unit[..., None]).swapaxes(0, 1)
    size = np.maximum(_MISS_WEIGHT * misses + (1 - _MISS_WEIGHT) * jumps, -2)
    quick = min(periods_to_pool(grid.step_seconds), 3.0)
    lingering = max(quick, _LINGER_SECONDS / grid.step_seconds)
    means = _running_means(size, state.means, np.array([quick, lingering]))
    means *= np.float32(_GAIN * quick)  # so that the score is a sum of the last few periods
    weight = _LINGER_WEIGHT if lingering > quick else 1
    return Unrest(size, means[:, 0], weight * means[:, 1]), state


def _sums(moves: Floats, deviation: Floats, state: UnrestState, grid: TimeGrid) -> Floats:
    paces = grid.periods_in(_JITTER_SECONDS), grid.periods_in(_RESTLESS_SECONDS)
    gain, wait = 1 / max(paces[0], 12), max(paces[1], 36)
    return np.sqrt(_sum_squares(moves, deviation, state.jitter, state.restless_for, gain, wait))


@compiled
def _moves(series: Series, recent: Floats) -> Floats:
    """[element, (miss, jump, bound of each), kpi, time]. It brings `recent` up to date."""
    elements, kpis, periods = series.actual.shape
    moves = np.full((elements, 4, kpis, periods), np.nan, np.float32)
    for element, kpi in np.ndindex(elements, kpis):
        own = recent[element, kpi]
        for time in range(periods):
            at = element, kpi, time
            value, off = series.actual[at], abs(series.residual[at])
            miss = value - series.expected[at]
            if np.isnan(miss) or np.isnan(off):
                own[:] = np.nan
                continue
            if np.isnan(own[0]):
                own[0], own[1], own[2] = value, miss, off
            # Neither a peak that comes every day nor a slightly misplaced profile is a jump.
            step, surprise = value - own[0], miss - own[1]
            jump = min(abs(step), abs(surprise)) if (step > 0) == (surprise > 0) else 0
            if abs(miss) < abs(own[1]) / 2:  # nor is coming back
                jump = 0
            moves[element, 0, kpi, time] = miss * series.share[at]
            moves[element, 1, kpi, time] = jump * series.share[at]
            moves[element, 2, kpi, time] = _MOST_PER_SIGMA[0] * off
            moves[element, 3, kpi, time] = _MOST_PER_SIGMA[1] * max(off, own[2])
            own[0], own[1], own[2] = own[0] + step / 2, own[1] + surprise / 2, off
    return moves


@compiled
def _sum_squares(
    moves: Floats, deviation: Floats, jitter: Floats, restless_for: Floats, gain: float, wait: int
) -> Floats:
    elements, _, kpis, periods = moves.shape
    sums = np.zeros((elements, 2, periods), np.float32)
    for element, kpi in np.ndindex(elements, kpis):
        own = element, kpi
        for time in range(periods):
            if np.isnan(moves[element, 0, kpi, time]):
                continue
            growth = max(float(jitter[own]), 1.0)
            for measure in range(2):
                square = (
                    float(moves[element, measure, kpi, time]) / deviation[element, measure, kpi]
                ) ** 2
                counted = square / growth if restless_for[own] > wait else square
                counted = min(counted, float(moves[element, 2 + measure, kpi, time]) ** 2)
                sums[element, measure, time] += counted / np.sqrt(1 + counted / _KNEE**2)
            jitter[own] += (min(square, 100 * growth) - jitter[own]) * gain
            restless_for[own] = restless_for[own] + 1 if jitter[own] > 2 else 0
    return sums


@compiled
def _running_means(size: Floats, carried: Floats, periods: Floats) -> Floats:
    means = np.empty((len(size), len(periods), size.shape[1]), np.float32)
    for element, pace in np.ndindex(carried.shape):
        for time in range(size.shape[1]):
            carried[element, pace] += (size[element, time] - carried[element, pace]) / periods[pace]
            means[element, pace, time] = carried[element, pace]
    return means
