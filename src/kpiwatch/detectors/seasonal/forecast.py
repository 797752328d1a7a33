"""A forecast with two sources of noise: the series' own, and the chance in small counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kpiwatch.detectors.seasonal.scale import Scale
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.quantity import Quantity
from kpiwatch.panel.statistics import mean, or_else, ratio

_CHANCE_VARIANCE = 0.8  # a little under the Poisson's 1, to err towards more noise
_LEAST_OWN_VARIANCE = 0.1


@dataclass(frozen=True)
class Forecast:
    """One KPI's forecast, [element, time]. `centre` and `noise` are on the even scale.

    A value is as surprising as the more forgiving of the two sources finds it. For counts,
    2 * sqrt(count + 1/2) has about unit deviation under Poisson noise, whatever the mean.
    """

    quantity: Quantity
    scale: Scale
    centre: Floats
    noise: Floats  # the series' own, without the part that is chance

    def expected(self) -> Floats:
        return self.quantity.as_value(self._expected)

    def residual(self, even: Floats) -> Floats:
        sigmas = (even - self.centre) / self.noise
        if (trials := self.scale.trials(self.quantity)) is not None:
            by_chance = np.abs(
                _root(self.quantity.observed, trials) - _root(self._expected, trials)
            )
            sigmas = np.where(by_chance < np.abs(sigmas), np.copysign(by_chance, sigmas), sigmas)
        return self.quantity.sign * sigmas

    def value_at(self, residual: Floats) -> Floats:
        sigmas = self.quantity.sign * residual
        reach = self.scale.uneven(self.centre + sigmas * self.noise)
        if (trials := self.scale.trials(self.quantity)) is not None:
            root = np.maximum(_root(self._expected, trials) + sigmas, 2**0.5)
            by_chance = (root**2 / 4 - 0.5) / np.where(trials > 0, trials, np.nan)
            reach = np.where(sigmas > 0, np.fmax(reach, by_chance), np.fmin(reach, by_chance))
        return self.quantity.as_value(reach)

    @cached_property
    def _expected(self) -> Floats:
        return self.scale.uneven(self.centre)


def own_share_of_noise(quantity: Quantity, scale: Scale, even: Floats, misses: Floats) -> Floats:
    """How much of each series' noise is not the chance in its counts, which is allowed for apart.

    A rate of one drop per period varies by a factor of three, yet fifteen drops are no accident.
    """
    trials = scale.trials(quantity)
    if trials is None:
        return np.ones(len(even), np.float32)
    in_counts = _root(quantity.observed, trials) - _root(scale.uneven(even - misses), trials)
    by_chance = or_else(ratio(_CHANCE_VARIANCE, mean(in_counts**2)), 0)
    return np.sqrt(np.clip(1 - by_chance, _LEAST_OWN_VARIANCE, 1))


def _root(quantity: Floats, trials: Floats) -> Floats:
    return 2 * np.sqrt(np.maximum(quantity * trials, 0) + 0.5)
