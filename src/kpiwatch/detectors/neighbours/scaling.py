"""Puts load on a logarithmic scale for the network, and its answers back.

A scaler has the form of a detector: its `residual` is the scaled value, and `value_at` undoes it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kpiwatch.detectors.contract import Detector, Evidence, Fit, Needs
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.detectors.seasonal.detector import SeasonalModel
from kpiwatch.detectors.seasonal.level import Level
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats, Rows
from kpiwatch.panel.statistics import mean
from kpiwatch.settings import NeighboursSettings, Settings

_SOFTENING = 0.3  # of a series' mean: added before the logarithm, which would blow up the nights
LARGEST_EXPONENT = 30.0


@dataclass(frozen=True, eq=False)
class Softening(Rows):
    added: Floats  # [element, kpi]


@dataclass(frozen=True, eq=False)
class Usual(Softening):
    seasonal: SeasonalModel


class Logarithm:
    """Section IV-B: log(1 + load). It learns nothing, and carries no state."""

    needs = Needs(skips_off_periods=False)
    model_type = state_type = Softening

    def fit(
        self, history: Panel, directives: Directives = NO_DIRECTIVES
    ) -> Fit[Softening, Softening]:
        one = Softening(np.ones(history.values.shape[::2], np.float32))
        return Fit(one, one, self.score(one, one, history)[0])

    def score(
        self,
        model: Softening,
        state: Softening,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Evidence, Softening]:
        return _log_ratio(chunk, np.zeros_like(chunk.values.swapaxes(1, 2)), model), state


class RatioToUsual:
    """The logarithm of load over what `seasonal` expects. Cells then differ only by what is new."""

    needs, model_type, state_type = Seasonal.needs, Usual, Level

    def __init__(self, settings: Settings) -> None:
        self._seasonal = Seasonal(settings)

    def fit(self, history: Panel, directives: Directives = NO_DIRECTIVES) -> Fit[Usual, Level]:
        fit = self._seasonal.fit(history, directives)
        usual = mean(np.where(directives.learnable(history)[..., None], history.values, np.nan), 1)
        model = Usual(np.where(usual > 0, _SOFTENING * usual, 1), fit.model)
        return Fit(model, fit.state, _log_ratio(history, fit.evidence.expected, model))

    def score(
        self, model: Usual, state: Level, chunk: Panel, directives: Directives = NO_DIRECTIVES
    ) -> tuple[Evidence, Level]:
        evidence, state = self._seasonal.score(model.seasonal, state, chunk, directives)
        return _log_ratio(chunk, evidence.expected, model), state


def create_scaler(chosen: NeighboursSettings, settings: Settings) -> Detector[Any, Any]:
    return RatioToUsual(settings) if chosen.scaling == "seasonal" else Logarithm()


def _log_ratio(panel: Panel, usual: Floats, softening: Softening) -> Evidence:
    added, load = softening.added[..., None], panel.values.swapaxes(1, 2)
    base = np.maximum(usual, 0) + added
    scaled = np.log(np.where(load < 0, np.nan, load) + added) - np.log(base)

    def value_at(scaled: Floats) -> Floats:
        return np.maximum(base * np.exp(np.minimum(scaled, LARGEST_EXPONENT)) - added, 0)

    return Evidence(usual, scaled, value_at)
