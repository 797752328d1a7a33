"""Precision, recall and F1 of flags against labels, as in section VII of the C-MTAD-GAT paper.

All arrays are [element, kpi, time].
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpiwatch.evaluation.affiliation import Reals, affiliation
from kpiwatch.evaluation.events import Events, overlapping
from kpiwatch.evaluation.measures import Mask

MEASURES = ("pointwise", "overlap", "affiliation")

# [measure, (precision, recall), (part, whole), stream]. The streams are each KPI and then their
# union. Tallies add up over groups of elements.
type Tally = NDArray[np.float64]


@dataclass(frozen=True)
class PrecisionRecall:
    """A share of nothing is 0."""

    precision: float
    recall: float

    @property
    def f1(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0

    def to_dict(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1}


type Comparison = dict[str, dict[str, PrecisionRecall]]  # by measure, and then by aggregation


def compare_flags(flags: Mask, labels: Mask) -> Comparison:
    """Give `result[measure][aggregation]`, for "macro", "micro" and "union" of each measure."""
    if flags.ndim != 3 or flags.shape != labels.shape:
        raise ValueError(f"{flags.shape} and {labels.shape} are not one [element, kpi, time]")
    if flags.dtype != np.bool_ or labels.dtype != np.bool_:
        raise TypeError(f"flags and labels must be bool, not {flags.dtype} and {labels.dtype}")
    return aggregate(tally(flags, labels))


def random_flags(labels: Mask, seed: int = 0) -> Mask:
    """The baseline: flag each period with the chance that its KPI is labelled in a period."""
    return draw_flags(labels.mean(axis=(0, 2)), labels.shape, np.random.default_rng(seed))


def draw_flags(prevalence: Reals, shape: tuple[int, ...], generator: np.random.Generator) -> Mask:
    return generator.random(shape, np.float32) < prevalence[:, None]


def tally(flags: Mask, labels: Mask) -> Tally:
    union = [np.logical_or.reduce(mask, axis=1, keepdims=True) for mask in (flags, labels)]
    return np.concatenate([_tally_kpis(flags, labels), _tally_kpis(*union)], axis=-1)


def _tally_kpis(flags: Mask, labels: Mask) -> Tally:
    elements, kpis, periods = labels.shape
    flagged, true = (Events.of(mask.reshape(elements * kpis, periods)) for mask in (flags, labels))

    def by_kpi(events: Events, weights: Reals | Mask | None = None) -> NDArray[np.number]:
        return np.bincount(events.series % kpis, weights, kpis)

    hits, raised, labelled = (mask.sum(axis=(0, 2)) for mask in (flags & labels, flags, labels))
    matched = by_kpi(flagged, overlapping(flagged, true.start, true.stop)[1] > 0)
    missed = by_kpi(true, overlapping(true, flagged.start, flagged.stop)[1] == 0)
    precision, recall = affiliation(flagged, true, periods)
    zones_flagged = by_kpi(true, ~np.isnan(precision))
    shares = {
        "pointwise": [(hits, raised), (hits, labelled)],
        "overlap": [(matched, by_kpi(flagged)), (matched, matched + missed)],
        "affiliation": [
            (by_kpi(true, np.nan_to_num(precision)), zones_flagged),
            (by_kpi(true, recall), by_kpi(true)),
        ],
    }
    return np.array([shares[measure] for measure in MEASURES], np.float64)


def aggregate(total: Tally) -> Comparison:
    comparison = {}
    for measure, counts in zip(MEASURES, total, strict=True):
        shares = _divide(counts[:, 0], counts[:, 1])
        wholes = counts[:, 1, :-1]
        # Weighting each share by its own whole pools the counts. Affiliation has no counts to
        # pool, so its KPIs are weighted by their true events.
        micro = wholes[1] if measure == "affiliation" else wholes
        comparison[measure] = {
            "macro": _mean(shares[:, :-1], weights=np.sign(wholes[1])),
            "micro": _mean(shares[:, :-1], weights=micro),
            "union": PrecisionRecall(*shares[:, -1].tolist()),
        }
    return comparison


def _mean(shares: Reals, weights: Reals) -> PrecisionRecall:
    return PrecisionRecall(*_divide((shares * weights).sum(axis=-1), weights.sum(axis=-1)).tolist())


def _divide(part: Reals, whole: Reals) -> Reals:
    return part / np.where(whole, whole, 1)
