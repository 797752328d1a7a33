"""The paper's alarms (sections VI-B and VIII-D): a threshold per series from validation errors.

Errors are [element, kpi, time], with NaN where there is none. Each rule gives, for every series,
the errors that are exceeded with the given probabilities.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import mean, or_else, quantile, ratio
from kpiwatch.settings import GraphAttentionSettings

LEVELS = 5
_PEAKS_ABOVE = 0.98  # the quantile at which a tail begins, as in SPOT
_LEAST_PEAKS = 10


def errors_of(scaled: Floats, forecast: Floats, rebuilt: Floats) -> Floats:
    """e = (e_for + e_rec) / 2"""
    return (np.abs(scaled - forecast) + np.abs(scaled - rebuilt)) / 2


def learn_thresholds(errors: Floats, least_error: float, chosen: GraphAttentionSettings) -> Floats:
    """[element, kpi, level]. Level 1 is the alarm, and each further one is ten times as rare.

    No threshold is under that of a series whose mean error is `least_error`.
    """
    tails = (1 - chosen.quantile) / 10.0 ** np.arange(LEVELS)
    rule = {"gamma": _gamma, "peaks": _peaks}.get(chosen.threshold, _exponential)
    return np.fmax(rule(errors, tails), -least_error * np.log(tails)).astype(np.float32)


def priority_of(errors: Floats, thresholds: Floats) -> NDArray[np.uint8]:
    priority = np.zeros(errors.shape, np.uint8)
    for level in range(LEVELS):
        priority += errors > thresholds[..., level, None]
    return priority


def _exponential(errors: Floats, tails: Floats) -> Floats:
    """tau = -theta ln(1 - p), where theta is the mean."""
    return -mean(errors)[..., None] * np.log(tails)


def _gamma(errors: Floats, tails: Floats) -> Floats:
    fit = Gamma.fitted_to(errors)
    return fit.scale[..., None] * special.gammainccinv(fit.shape[..., None], tails)


def _peaks(errors: Floats, tails: Floats) -> Floats:
    """A generalised Pareto tail, fitted by probability-weighted moments, which suit few peaks.

    A series with too few peaks, or whose tail begins above the alarm, gets an exponential's.
    """
    begins = quantile(errors, _PEAKS_ABOVE)[..., None]
    most = int((1 - _PEAKS_ABOVE) * errors.shape[-1]) + 1
    excess = -np.sort(np.where(errors > begins, begins - errors, np.nan))[..., :most]
    peaks = (~np.isnan(excess)).sum(axis=-1, keepdims=True)
    share_larger = ratio(np.arange(excess.shape[-1]) + 0.35, peaks)
    first, second = mean(excess)[..., None], mean(excess * share_larger)[..., None]
    shape = np.clip(2 - ratio(first, first - 2 * second), -1, 0.9)
    rarity = ratio(peaks, (~np.isnan(errors)).sum(axis=-1, keepdims=True)) / tails
    thresholds = begins + first * (1 - shape) * special.boxcox(rarity, shape)
    usable = (peaks >= _LEAST_PEAKS) & (rarity[..., :1] >= 1)
    return np.where(usable, thresholds, _exponential(errors, tails))


@dataclass(frozen=True)
class Gamma:
    """One distribution per series. With a shape of 1 it is the exponential."""

    shape: Floats
    scale: Floats

    @classmethod
    def fitted_to(cls, errors: Floats) -> "Gamma":
        """By maximum likelihood: Newton's method on ln k - digamma(k) = ln mean - mean ln."""
        errors = _positive(errors)
        average = mean(errors).astype(np.float64)
        gap = np.maximum(or_else(np.log(average) - mean(np.log(errors)), 1), 1e-4)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            slope = 1 / shape - special.polygamma(1, shape)
            shape -= (np.log(shape) - special.digamma(shape) - gap) / slope
        return cls(shape, average / shape)

    def log_likelihood(self, errors: Floats) -> Floats:
        shape, scale = self.shape[..., None], self.scale[..., None]
        units = _positive(errors) / scale
        return np.nansum(
            (shape - 1) * np.log(units) - units - special.gammaln(shape) - np.log(scale), axis=-1
        )


@dataclass(frozen=True)
class Comparison:
    """Gamma against the exponential, per series (section VI-B a). Gains favour Gamma."""

    shape: Floats
    likelihood_ratio_p: Floats
    aic_gain: Floats
    held_out_gain: Floats  # in log-likelihood


def compare_with_gamma(errors: Floats, held_out: Floats) -> Comparison:
    gamma = Gamma.fitted_to(errors)
    exponential = Gamma(np.ones_like(gamma.shape), gamma.shape * gamma.scale)
    gain, later = (
        gamma.log_likelihood(each) - exponential.log_likelihood(each) for each in (errors, held_out)
    )
    return Comparison(gamma.shape, special.chdtrc(1, np.maximum(2 * gain, 0)), 2 * gain - 2, later)


def _positive(errors: Floats) -> Floats:
    return np.maximum(errors, 1e-9)
