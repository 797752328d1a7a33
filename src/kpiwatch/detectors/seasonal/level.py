"""Follows each series' level, and holds it still while the series is away from it.

Holding still is what keeps a long fault from becoming the new normal, and its end from being
an anomaly of its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kpiwatch.panel import DAY, HOUR, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask, Rows
from kpiwatch.panel.compiling import compiled

ACCEPT_AFTER_SECONDS = 15 * DAY  # a day after a lasting change has been reported as a shift
_LEARN_SIGMAS = 3.0
_LEAVE_SIGMAS = 2.5
_LEAVE_TOGETHER_SIGMAS = 2.0
_RETURN_SIGMAS = 1.0
_WIDE_GAP = 0.5  # a factor of 1.6, which matters however noisy the series is
_DRIFT_CLIP_SIGMAS = 6.0


@dataclass(frozen=True, eq=False)
class Level(Rows):
    """The carried state, [element, kpi]."""

    level: Floats
    drift: Floats  # the mean residual of the last few hours, in sigmas
    gap: Floats  # the mean miss of the last half day, on the even scale
    periods_away: Floats
    periods_learned: Floats  # since the last accepted baseline

    @classmethod
    def starting_at(cls, level: Floats) -> Level:
        zero = np.zeros_like(level)
        return cls(level, zero, zero, zero, np.full_like(level, np.inf))


class Pace(NamedTuple):
    """The filter's gains per period, and its durations in periods."""

    level_gain: float
    drift_gain: float
    relearn: float
    accept: float

    @classmethod
    def on(cls, grid: TimeGrid, half_life_days: float) -> Pace:
        step = grid.step_seconds
        return cls(
            level_gain=1 / max(half_life_days * DAY / step / np.log(2), 6.0),
            drift_gain=1 / max(3 * HOUR / step, 3.0),
            relearn=max(DAY / step, 3.0),
            accept=ACCEPT_AFTER_SECONDS / step,
        )


class Series(NamedTuple):
    """What the filter runs over. The first four arrays are [element, kpi, time]."""

    offsets: Floats  # the data less its profile
    noise: Floats
    learnable: Mask
    new_baselines: Mask
    harmful_sign: Indices  # [kpi]: only an operator accepts a lasting change in this direction
    measures_demand: Mask  # [kpi]
    usual_noise: Floats  # [element, kpi]: noisier periods than this teach less


def follow_level(state: Level, series: Series, pace: Pace) -> tuple[Floats, Level]:
    """The level before each period, as [element, kpi, time], and the state after the last."""
    after = Level(**{name: array.copy() for name, array in state.to_arrays().items()})
    carried = (after.level, after.drift, after.gap, after.periods_away, after.periods_learned)
    return _follow(*carried, series, pace), after


@compiled
def _follow(
    level: Floats,
    drift: Floats,
    gap: Floats,
    away: Floats,
    learned: Floats,
    series: Series,
    pace: Pace,
) -> Floats:
    offsets, noise, learnable, new_baselines, harmful_sign, measures_demand, usual_noise = series
    levels, far_together = np.empty_like(offsets), _LEAVE_TOGETHER_SIGMAS * measures_demand.sum()
    for element in range(offsets.shape[0]):
        for time in range(offsets.shape[2]):
            # A noisy measure of demand would learn a loss that the steadier ones can see.
            together = 0.0
            for kpi in range(offsets.shape[1]):
                together += measures_demand[kpi] * drift[element, kpi]
            demand_is_away = abs(together) > far_together

            for kpi in range(offsets.shape[1]):
                own, now = (element, kpi), (element, kpi, time)
                lasted = away[own] >= pace.accept and drift[own] * harmful_sign[kpi] <= 0
                if lasted or new_baselines[now]:
                    drift[own] = gap[own] = away[own] = learned[own] = 0
                away[own] += away[own] > 0
                usable = learnable[now] and not np.isnan(offsets[now])
                if usable and learned[own] == 0:
                    level[own] = offsets[now]
                levels[now] = level[own]
                if not usable:
                    continue
                miss = offsets[now] - level[own]
                learned[own] += 1
                if learned[own] <= pace.relearn:
                    level[own] += miss / learned[own]
                    continue
                sigmas = miss / noise[now]
                clipped = min(max(sigmas, -_DRIFT_CLIP_SIGMAS), _DRIFT_CLIP_SIGMAS)
                drift[own] += (clipped - drift[own]) * pace.drift_gain
                wide = max(_WIDE_GAP, 0.8 * usual_noise[own])
                gap[own] += (min(max(miss, -3 * wide), 3 * wide) - gap[own]) * pace.drift_gain / 4
                is_off = abs(drift[own]) > _LEAVE_SIGMAS or abs(gap[own]) > wide
                if is_off or (demand_is_away and measures_demand[kpi]):
                    away[own] = max(away[own], 1)
                elif abs(drift[own]) < _RETURN_SIGMAS:
                    away[own] = 0
                if away[own] == 0 and abs(sigmas) < _LEARN_SIGMAS:
                    level[own] += (
                        miss * pace.level_gain * min(1, usual_noise[own] / noise[now]) ** 2
                    )
    return levels
