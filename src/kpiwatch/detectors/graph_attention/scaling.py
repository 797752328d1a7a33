"""Puts every element's KPIs on one scale for the network, and its answers back on theirs.

A scaler has the form of a detector: its `residual` is the scaled value, and `value_at` undoes it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kpiwatch.detectors.contract import Detector, Evidence, Fit, Needs
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.settings import GraphAttentionSettings, Settings


@dataclass(frozen=True)
class Scale:
    is_in_sigmas: bool
    largest_input: float
    least_noise: float  # or a constant KPI would have a threshold of zero


SCALES = {
    # The network sees three sigmas at most, so it cannot explain a fault by its earlier periods.
    "seasonal": Scale(is_in_sigmas=True, largest_input=3.0, least_noise=0.8),
    # This limit only keeps a counter's overflow from overflowing the arithmetic.
    "min-max": Scale(is_in_sigmas=False, largest_input=1_000.0, least_noise=0.005),
}


@dataclass(frozen=True, eq=False)
class Ranges(Rows):
    """[element, kpi]. NaN where the series has too little history."""

    lowest: Floats
    span: Floats


class MinMax:
    """Section V d: each series' range in the training split becomes 0 to 1. It carries no state."""

    needs = Needs(history_periods=7, skips_off_periods=False)
    model_type = state_type = Ranges

    def __init__(self, validation_share: float) -> None:
        self._validation_share = validation_share

    def fit(self, history: Panel, directives: Directives = NO_DIRECTIVES) -> Fit[Ranges, Ranges]:
        values = np.where(directives.learnable(history)[..., None], history.values, np.nan)
        known, least = ~np.isnan(values), self.needs.history_periods
        split = training_periods(history.grid.periods, self._validation_share)
        # A series that began too late for the training split is scaled by what it has.
        has_enough = known[:, :split].sum(axis=1, keepdims=True) >= least
        values[:, split:] = np.where(has_enough, np.nan, values[:, split:])
        lowest = np.where(known.sum(axis=1) >= least, np.fmin.reduce(values, axis=1), np.nan)
        span = np.fmax.reduce(values, axis=1) - lowest
        span[span <= 1e-6 * np.abs(lowest)] = 1  # the zero-range guard
        ranges = Ranges(lowest, span)
        return Fit(ranges, ranges, self.score(ranges, ranges, history)[0])

    def score(
        self, model: Ranges, state: Ranges, chunk: Panel, directives: Directives = NO_DIRECTIVES
    ) -> tuple[Evidence, Ranges]:
        lowest, span = model.lowest[..., None], model.span[..., None]
        reach = 1e9 * span.astype(np.float64)  # beyond it, squares would overflow
        scaled = (np.clip(chunk.values.swapaxes(1, 2) - lowest, -reach, reach) / span).astype("f4")
        expected = np.broadcast_to(lowest, scaled.shape)
        return Evidence(expected, scaled, lambda scaled: lowest + scaled * span), state


def create_scaler(chosen: GraphAttentionSettings, settings: Settings) -> Detector[Any, Any]:
    return Seasonal(settings) if chosen.scaling == "seasonal" else MinMax(chosen.validation_share)


def training_periods(periods: int, validation_share: float) -> int:
    """Splits are in time order: the validation split is the end of the history."""
    return periods - int(validation_share * periods)


def network_inputs(scaled: Floats, shown: Mask, chosen: GraphAttentionSettings) -> Floats:
    """From [element, kpi, time] to [element, time, kpi]. Rows that are not `shown` are missing."""
    limit = SCALES[chosen.scaling].largest_input
    inputs = np.ascontiguousarray(scaled.swapaxes(1, 2).clip(-limit, limit))
    inputs[~shown] = np.nan
    return inputs
