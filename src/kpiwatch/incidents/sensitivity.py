"""Turns "this many false incidents a day" into thresholds, without labels.

The spells in which held-out scores become notable are counted over the whole fleet, and their
tail is taken to be exponential. A larger fleet has more of them, so its thresholds rise and its
false incidents do not.

The slope of the peaks' tail is read from the low peaks of brief spells, as the rest holds the
real faults. The slope for lasting spells is fixed: noise does not stay for hours, so a network
with more of those than this allows has real events, and they should be listed.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.stretches import NOTABLE_SCORE
from kpiwatch.incidents.symptoms import POOLED, Symptom, symptoms_by_side, tells_quality
from kpiwatch.panel import DAY, HOUR
from kpiwatch.panel.arrays import Floats

_LEAST_PER_DAY = 1.0  # a calm history is no promise of a calm future
_DOWN_THRESHOLD = 6.0
_PLAINLY_REAL = 10.0  # a spell this strong says nothing about noise
_BRIEF_SECONDS = 2 * HOUR
_LOW_PEAKS = 0.4
_USUAL_SLOPE = 0.5
_HEAVIEST_SLOPE = 1.5  # a tail heavier than this is made of real events
_PRIOR_PEAKS = 10


@dataclass(frozen=True)
class Tail:
    """So many spells a day are notable, and exceed that mark by `slope` on average."""

    per_day: float
    slope: float

    def threshold(self, false_per_day: float) -> float:
        reach = self.slope * np.log(self.per_day / false_per_day)
        least = _USUAL_SLOPE * np.log(_LEAST_PER_DAY / false_per_day)
        return NOTABLE_SCORE + float(max(reach, least, 0))


@dataclass(frozen=True)
class FleetNoise:
    """A pair of tails for each pooled symptom."""

    peaks: tuple[Tail, ...]
    lasting: tuple[Tail, ...]
    rows_per_day: float
    symptoms: int  # those that the KPIs can show, which share the false incidents equally

    def thresholds(self, false_incidents_per_day: float) -> Floats:
        """What opens an incident, as [peak or lasting, symptom]."""
        share = false_incidents_per_day / self.symptoms
        silence = np.log10(self.rows_per_day / share)  # its score is a probability already
        return np.array(
            [
                [_DOWN_THRESHOLD, max(silence, 1), *(tail.threshold(share) for tail in tails)]
                for tails in (self.peaks, self.lasting)
            ],
            np.float32,
        )


def measure_noise(history: Findings) -> FleetNoise:
    stretches, grid = history.stretches(), history.grid
    days = grid.periods * grid.step_seconds / DAY
    peaks, lasting = [], []
    for symptom in POOLED:
        showing = stretches.take(stretches.show(symptom) & ~stretches.show(Symptom.DOWN))
        first = showing.bursts()
        strength = showing.strength(first)[:, :, symptom]
        periods = np.add.reduceat(showing.stop - showing.start, first)
        brief = _excesses(strength[periods <= max(2, grid.periods_in(_BRIEF_SECONDS)), 0])
        peaks.append(Tail((len(brief) + 1) / days, min(_slope(brief), _heaviest(symptom, history))))
        lasting.append(Tail((len(_excesses(strength[:, 1])) + 1) / days, _USUAL_SLOPE))
    possible = set(POOLED).intersection(symptoms_by_side(history.kpis).flat)
    rows_per_day = len(history.score) * DAY / grid.step_seconds
    return FleetNoise(tuple(peaks), tuple(lasting), rows_per_day, 1 + len(possible))


def _excesses(strength: Floats) -> Floats:
    return strength[(strength >= NOTABLE_SCORE) & (strength < _PLAINLY_REAL)] - NOTABLE_SCORE


def _slope(excesses: Floats) -> float:
    """From a low quantile, and close to the usual slope where there are few peaks to go by."""
    seen = np.quantile(excesses, _LOW_PEAKS) / -np.log1p(-_LOW_PEAKS) if len(excesses) else 0
    return float(np.average([seen, _USUAL_SLOPE], weights=[len(excesses), _PRIOR_PEAKS]))


def _heaviest(symptom: Symptom, history: Findings) -> float:
    """Where unknown KPIs are all there is, their brief peaks are the faults, and a few elements
    cannot flood anyone with those.
    """
    if symptom is not Symptom.UNEXPLAINED or tells_quality(history.kpis):
        return _HEAVIEST_SLOPE
    return float(np.interp(np.log10(len(history.score)), [1, 3], [_USUAL_SLOPE, _HEAVIEST_SLOPE]))
