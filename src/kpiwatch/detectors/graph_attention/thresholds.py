"""The paper's alarms (sections VI-B and VIII-D): a threshold per series from validation errors.

Errors are [element, kpi, time], with NaN where there is none. Each rule gives, for every series,
the errors that are exceeded with the given probabilities.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kpiwatch.detectors.graph_attention.gamma import Gamma
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import mean, ratio
from kpiwatch.settings import GraphAttentionSettings

LEVELS = 5
_ONE_PEAK_IN = 50  # as in SPOT; more of a short series, up to a quarter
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
    """Only for the series that it fits significantly better."""
    fit = Gamma.fitted_to(errors)
    thresholds = fit.scale[..., None] * special.gammainccinv(fit.shape[..., None], tails)
    better = fit.beats_exponential(errors)[..., None]
    return np.where(better, thresholds, _exponential(errors, tails))


def _peaks(errors: Floats, tails: Floats) -> Floats:
    """A generalised Pareto tail, fitted by probability-weighted moments, which suit few peaks.

    A series with too few peaks, or whose tail begins above the alarm, gets an exponential's.
    """
    count = (~np.isnan(errors)).sum(axis=-1, keepdims=True)
    peaks = np.minimum(np.maximum(count // _ONE_PEAK_IN, 2 * _LEAST_PEAKS), count // 4)
    largest = -np.sort(-errors)[..., : peaks.max() + 1]
    begins = np.take_along_axis(largest, peaks, axis=-1)
    excess = np.where(np.arange(largest.shape[-1]) < peaks, largest - begins, np.nan)
    share_larger = ratio(np.arange(excess.shape[-1]) + 0.35, peaks)
    first, second = mean(excess)[..., None], mean(excess * share_larger)[..., None]
    shape = np.clip(2 - ratio(first, first - 2 * second), -1, 0.9)
    rarity = ratio(peaks, count) / tails
    thresholds = begins + first * (1 - shape) * special.boxcox(rarity, shape)
    usable = (peaks >= _LEAST_PEAKS) & (rarity[..., :1] >= 1) & (first > 0)
    return np.where(usable, thresholds, _exponential(errors, tails))
