"""Follows each series' level, and holds it still while the series is away from it.

Holding still is what keeps a long fault from becoming the new normal, and its end from being
an anomaly of its own.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kpiwatch.panel import DAY, HOUR, TimeGrid
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.statistics import compiled

ACCEPT_AFTER_SECONDS = 15 * DAY  # a day after a lasting change has been reported as a shift
_LEARN_SIGMAS = 3.0
_LEAVE_SIGMAS = 2.5
_RETURN_SIGMAS = 1.0
_DRIFT_CLIP_SIGMAS = 6.0


@dataclass(frozen=True, eq=False)
class Level(Rows):
    """The carried state, per element."""

    level: Floats
    drift: Floats  # the mean residual of the last few hours, in sigmas
    periods_away: Floats
    periods_learned: Floats  # since the last accepted baseline

    @classmethod
    def starting_at(cls, level: Floats) -> "Level":
        zero = np.zeros_like(level)
        return cls(level, zero, zero, np.full_like(level, np.inf))


class Pace(NamedTuple):
    """The filter's time constants, in periods."""

    level: float
    drift: float
    relearn: float
    accept: float

    @classmethod
    def on(cls, grid: TimeGrid, half_life_days: float) -> "Pace":
        step = grid.step_seconds
        return cls(
            level=max(half_life_days * DAY / step / np.log(2), 6.0),
            drift=max(3 * HOUR / step, 3.0),
            relearn=max(DAY / step, 3.0),
            accept=ACCEPT_AFTER_SECONDS / step,
        )


def follow_level(
    state: Level,
    offsets: Floats,
    noise: Floats,
    learnable: Mask,
    new_baselines: Mask,
    harmful_sign: int,
    pace: Pace,
) -> tuple[Floats, Level]:
    """The level before each period, as [element, time], given the data less its profile.

    A lasting change is accepted unless its sign is `harmful_sign`; that takes an operator.
    """
    after = replace(state, **{name: array.copy() for name, array in state.to_arrays().items()})
    carried = (after.level, after.drift, after.periods_away, after.periods_learned)
    levels = _follow(*carried, offsets, noise, learnable, new_baselines, harmful_sign, pace)
    return levels, after


@compiled
def _follow(
    level: Floats,
    drift: Floats,
    away: Floats,
    learned: Floats,
    offsets: Floats,
    noise: Floats,
    learnable: Mask,
    new_baselines: Mask,
    harmful_sign: int,
    pace: Pace,
) -> Floats:
    levels = np.empty_like(offsets)
    for row in range(offsets.shape[0]):
        for time in range(offsets.shape[1]):
            lasted = away[row] >= pace.accept and drift[row] * harmful_sign <= 0
            if lasted or new_baselines[row, time]:
                drift[row] = away[row] = learned[row] = 0
            away[row] += away[row] > 0
            usable = learnable[row, time] and not np.isnan(offsets[row, time])
            if usable and learned[row] == 0:
                level[row] = offsets[row, time]
            levels[row, time] = level[row]
            if not usable:
                continue
            miss = offsets[row, time] - level[row]
            learned[row] += 1
            if learned[row] <= pace.relearn:
                level[row] += miss / learned[row]
                continue
            sigmas = miss / noise[row, time]
            clipped = min(max(sigmas, -_DRIFT_CLIP_SIGMAS), _DRIFT_CLIP_SIGMAS)
            drift[row] += (clipped - drift[row]) / pace.drift
            if abs(drift[row]) < _RETURN_SIGMAS:
                away[row] = 0
            elif abs(drift[row]) > _LEAVE_SIGMAS:
                away[row] = max(away[row], 1)
            if away[row] == 0 and abs(sigmas) < _LEARN_SIGMAS:
                level[row] += miss / pace.level
    return levels
