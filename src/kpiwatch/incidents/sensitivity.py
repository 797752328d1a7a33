"""Turns "this many false incidents a day" into a threshold per symptom, without labels.

The peaks of held-out scores are counted over the whole fleet, and their tail is taken to be
exponential. Its slope comes from the lower peaks alone: the high ones are the real faults.
A larger fleet has more peaks, so its thresholds rise and its false incidents do not.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.stretches import GAP_PERIODS, NOTABLE_SCORE, Stretches
from kpiwatch.incidents.symptoms import POOLED, Symptom
from kpiwatch.panel import DAY
from kpiwatch.panel.arrays import Floats

_LEAST_THRESHOLD = 4.5
_DOWN_THRESHOLD = 6.0
_PLAINLY_REAL = 10.0  # a peak this high says nothing about noise
_LOW_PEAKS = 0.4
_PRIOR_PEAKS = 10
_PRIOR_SLOPE = 0.5


@dataclass(frozen=True)
class NoiseTail:
    """Per pooled symptom: the fleet's notable peaks a day, and their mean excess."""

    peaks_per_day: tuple[float, ...]
    mean_excess: tuple[float, ...]
    rows_per_day: float

    def thresholds(self, false_incidents_per_day: float) -> Floats:
        """The score that opens an incident, by symptom."""
        budget = false_incidents_per_day / (len(POOLED) + 1)
        excess = np.array(self.mean_excess) * np.log(np.array(self.peaks_per_day) / budget)
        silence = np.log10(self.rows_per_day / budget)  # its score is a probability already
        pooled = np.maximum(NOTABLE_SCORE + excess, _LEAST_THRESHOLD)
        return np.array([_DOWN_THRESHOLD, silence, *pooled], np.float32)


def fit_noise_tail(history: Findings) -> NoiseTail:
    stretches, elements, grid = history.stretches(), len(history.score), history.grid
    days = grid.periods * grid.step_seconds / DAY
    rates, means = [], []
    for symptom in POOLED:
        peaks = _peaks(stretches, symptom)
        excess = peaks[(peaks >= NOTABLE_SCORE) & (peaks < _PLAINLY_REAL)] - NOTABLE_SCORE
        seen = np.quantile(excess, _LOW_PEAKS) / -np.log1p(-_LOW_PEAKS) if len(excess) else 0
        weight = len(excess) / (len(excess) + _PRIOR_PEAKS)
        means.append(float(weight * seen + (1 - weight) * _PRIOR_SLOPE))
        rates.append((len(excess) + 1) / days)
    return NoiseTail(tuple(rates), tuple(means), elements * DAY / grid.step_seconds)


def _peaks(stretches: Stretches, symptom: Symptom) -> Floats:
    """One peak per burst, so that a long fault counts once."""
    rows = np.flatnonzero(stretches.show(symptom))
    if len(rows) == 0:
        return np.zeros(0, np.float32)
    apart = stretches.start[rows[1:]] - stretches.stop[rows[:-1]] > GAP_PERIODS
    begins = np.flatnonzero(np.r_[True, apart | (np.diff(stretches.element[rows]) != 0)])
    return np.maximum.reduceat(stretches.score[rows, symptom], begins)
