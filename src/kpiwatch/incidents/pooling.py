"""Pools calibrated residuals over KPIs and time into one score per symptom.

Each residual gives two pieces of evidence: its size, and its jump, which is the part that the
last few periods did not foretell. Demand wanders, so a slow swell says less than a sudden step.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.symptoms import HARMLESS, POOLED, Symptom
from kpiwatch.panel import HOUR
from kpiwatch.panel.arrays import Floats, Indices, Rows
from kpiwatch.panel.compiling import compiled

_FIRST_POOLED = int(POOLED[0])
_SYMPTOMS = len(POOLED)
_KNEE = 7.0  # sigmas beyond which one KPI adds less and less, as under a heavy tail
_SIZE_WEIGHT = 0.25
_POOLING_GAIN = 1.25
_ALONE_WEIGHT = 0.85
_MOST_ALONE = 14.0
_MEMORY_PERIODS = 2.0
_LINGER = 4.0  # the score may exceed the evidence of its own period by this factor at most


@dataclass(frozen=True, eq=False)
class SeriesCalibration(Rows):
    """How each series' residuals behave, [element, kpi]."""

    size_unit: Floats
    persistence: Floats  # the share of the recent residual that carries over
    jump_unit: Floats


@dataclass(frozen=True, eq=False)
class Calibration(Rows):
    series: SeriesCalibration
    usual: Floats  # [element, measure, symptom]: the median of the pooled evidence
    unit: Floats  # the same shape: one sigma of its upper tail


@dataclass(frozen=True, eq=False)
class PoolState(Rows):
    recent: Floats  # [element, kpi]: the mean residual of the last few periods
    energy: Floats  # [element, symptom]

    @classmethod
    def new(cls, elements: int, kpis: int) -> PoolState:
        recent = np.full((elements, kpis), np.nan, np.float32)
        return cls(recent, np.ones((elements, _SYMPTOMS), np.float32))


@dataclass(frozen=True)
class Pooled:
    """In sigmas of the element's own pooled evidence, [element, symptom, time]."""

    size: Floats  # of this period alone
    score: Floats


def pool(
    calibration: Calibration, state: PoolState, residual: Floats, sides: Indices, step_seconds: int
) -> tuple[Pooled, PoolState]:
    recent, recent_after = recent_residuals(residual, state.recent)
    raw = pool_kpis(calibration.series, residual, recent, sides)
    standard = raw - calibration.usual[..., None]
    standard /= calibration.unit[..., None]
    together, jump, alone = standard.swapaxes(0, 1)
    # Many KPIs a little off together are weak evidence, and show in no chart. One that is far off
    # alone is strong evidence, even where the others usually swing with it.
    size = np.maximum(
        np.minimum(together, _POOLING_GAIN * raw[:, 2]), _ALONE_WEIGHT * alone.clip(max=_MOST_ALONE)
    )
    # A burst of failures is a fault however short, so quality never waits for more than two.
    periods = np.full(_SYMPTOMS, periods_to_pool(step_seconds))
    periods[POOLED.index(Symptom.QUALITY)] = min(periods[0], 2)
    score, energy = _pool_periods(size, jump, state.energy, periods)
    return Pooled(size, score), PoolState(recent_after, energy)


def periods_to_pool(step_seconds: int) -> float:
    """Short periods are noisier, so more are pooled: 1.6 of an hour, 4.5 of five minutes."""
    return max(1.0, 1.6 * float((HOUR / step_seconds) ** 0.42))


def pool_kpis(
    series: SeriesCalibration, residual: Floats, recent: Floats, sides: Indices
) -> Floats:
    """[element, measure, symptom, time]: the roots of summed sizes and jumps; the worst size."""
    units = (series.size_unit, series.persistence, series.jump_unit)
    total = _sum_evidence(residual, recent, *units, sides)
    np.sqrt(total[:, :2], out=total[:, :2])
    return total


@compiled
def recent_residuals(residual: Floats, carried: Floats) -> tuple[Floats, Floats]:
    """The mean of the residuals just before each period, which a gap wipes out."""
    recent, memory = np.empty_like(residual), carried.copy()
    gain = np.float32(1 / _MEMORY_PERIODS)
    for element in range(residual.shape[0]):
        for time in range(residual.shape[2]):
            for kpi in range(residual.shape[1]):
                now, before = residual[element, kpi, time], memory[element, kpi]
                recent[element, kpi, time] = before
                memory[element, kpi] = now if np.isnan(before) else before + gain * (now - before)
    return recent, memory


@compiled
def _sum_evidence(
    residual: Floats,
    recent: Floats,
    size_unit: Floats,
    persistence: Floats,
    jump_unit: Floats,
    sides: Indices,
) -> Floats:
    elements, kpis, periods = residual.shape
    total = np.zeros((elements, 3, _SYMPTOMS, periods), np.float32)
    zero = np.float32(0)
    for element, kpi, side in np.ndindex(elements, kpis, 2):
        if sides[kpi, side] == HARMLESS:
            continue
        sign, symptom = np.float32(2 * side - 1), sides[kpi, side] - _FIRST_POOLED
        now, before = residual[element, kpi], recent[element, kpi]
        per_size = np.float32(1) / size_unit[element, kpi]
        per_jump, carry = np.float32(1) / jump_unit[element, kpi], persistence[element, kpi]
        # One loop per output, because the compiler vectorises those.
        sizes, jumps = total[element, 0, symptom], total[element, 1, symptom]
        worst = total[element, 2, symptom]
        for time in range(periods):
            sizes[time] += _evidence(sign * now[time] * per_size)
        for time in range(periods):
            size = sign * now[time] * per_size
            worst[time] = size if size > worst[time] else worst[time]
        for time in range(periods):
            # Coming back from the other side is recovery, and no jump.
            foretold = carry * sign * before[time] if sign * before[time] > 0 else zero
            per_sigma = per_size if np.isnan(before[time]) else per_jump
            jumps[time] += _evidence((sign * now[time] - foretold) * per_sigma)
    return total


@compiled
def _evidence(sigmas: float) -> float:
    """The square of a positive residual, growing only linearly beyond the knee."""
    square = sigmas * sigmas if sigmas > 0 else np.float32(0)
    return square / np.sqrt(np.float32(1) + square * np.float32(1 / _KNEE**2))


@compiled
def _pool_periods(
    size: Floats, jump: Floats, carried: Floats, periods: Floats
) -> tuple[Floats, Floats]:
    """A running root mean square, cut short as soon as the element is back to normal."""
    score, energy = np.empty(size.shape, np.float32), carried.copy()
    for element in range(size.shape[0]):
        for symptom in range(size.shape[1]):
            for time in range(size.shape[2]):
                now = size[element, symptom, time]
                both = _SIZE_WEIGHT * now + (1 - _SIZE_WEIGHT) * jump[element, symptom, time]
                held = energy[element, symptom]
                held += (max(both + 1, 0) ** 2 - held) / periods[symptom]
                energy[element, symptom] = min(held, (_LINGER * (max(now, 0) + 1)) ** 2)
                score[element, symptom, time] = np.sqrt(energy[element, symptom]) - 1
    return score, energy
