"""The network's forecasts and reconstructions, and how far the data is from them (section VI-B)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kpiwatch.detectors.contract import Evidence
from kpiwatch.detectors.graph_attention.records import ElementModel
from kpiwatch.detectors.graph_attention.scaling import SCALES, training_periods
from kpiwatch.detectors.graph_attention.thresholds import errors_of, learn_thresholds, priority_of
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.statistics import mean, or_else, quantile
from kpiwatch.settings import GraphAttentionSettings

_LEAST_VALIDATION_PERIODS = 24  # a series with fewer is calibrated on its whole history
_INNER_SHARE = 0.95  # of misses; the others may be faults, and count as no larger than these
_CLIPPED_RMS = 0.955  # of a standard Gaussian that is clipped so


@dataclass(frozen=True)
class Answers:
    """Arrays are [element, kpi, time], on the scaler's scale."""

    scaled: Evidence
    forecast: Floats
    rebuilt: Floats
    informed: Mask  # whether the network had seen enough to answer
    chosen: GraphAttentionSettings

    def calibration(self, learnable: Mask, least_periods: int) -> tuple[Floats, Floats]:
        """Each series' noise and thresholds, from the validation split: it was not trained on.

        The noise is NaN for a series that the network has answered for too seldom to be trusted.
        """
        usable = self.informed & learnable[:, None]
        usable[usable.sum(axis=2) < least_periods] = False
        split = training_periods(usable.shape[2], self.chosen.validation_share)
        usable[usable[..., split:].sum(axis=2) >= _LEAST_VALIDATION_PERIODS, :split] = False
        misses = np.where(usable, np.abs(self.scaled.residual - self._centre), np.nan)
        inner = np.minimum(misses, quantile(misses, _INNER_SHARE)[..., None])
        scale = SCALES[self.chosen.scaling]
        # Sigmas know a long fault from noise, which the validation split alone cannot.
        least, most = scale.least_noise, 1 if scale.is_in_sigmas else None
        noise = (np.sqrt(mean(inner**2)) / _CLIPPED_RMS).clip(least, most)
        errors = np.where(usable, self.errors, np.nan)
        return noise, learn_thresholds(errors, least, self.chosen)

    def evidence(self, model: ElementModel) -> Evidence:
        """Where the network is not informed, a scaler that has a verdict of its own gives it."""
        scaled, usual_noise = self.scaled, model.noise[..., None]
        scale = SCALES[self.chosen.scaling]
        alone = np.float32(0 if scale.is_in_sigmas else np.nan)
        informed = self.informed & ~np.isnan(usual_noise)
        centre, noise = np.where(informed, self._centre, alone), np.where(informed, usual_noise, 1)
        residual = (scaled.residual - centre) / noise
        priority = None
        if self.chosen.threshold != "calibrated":
            errors = np.where(informed, self.errors, np.abs(residual) * or_else(usual_noise, 1))
            priority = priority_of(errors, model.thresholds)

        def value_at(residual: Floats) -> Floats:
            return scaled.value_at(centre + residual * noise)

        # The network leans towards a fault that it sees, which would hide much of what is lost.
        is_far_off = scale.is_in_sigmas & (np.abs(scaled.residual) > scale.largest_input)
        return Evidence(
            scaled.value_at(np.where(is_far_off, 0, centre)), residual, value_at, priority
        )

    @cached_property
    def _centre(self) -> Floats:
        return (self.forecast + self.rebuilt) / 2

    @cached_property
    def errors(self) -> Floats:
        return errors_of(self.scaled.residual, self.forecast, self.rebuilt)


def is_informed(inputs: Floats, window: int) -> Mask:
    """For each period after the first window, as [element, kpi, time].

    The network must have the value, the one before it, and half of the window's rows. Otherwise
    its answer would show the gap, and every gap would end in an alarm.
    """
    known = ~np.isnan(inputs)
    rows_so_far = known.any(axis=2).cumsum(axis=1)
    has_half = 2 * (rows_so_far[:, window:] - rows_so_far[:, :-window]) >= window
    informed = known[:, window:] & known[:, window - 1 : -1] & has_half[..., None]
    return np.ascontiguousarray(informed.swapaxes(1, 2))
