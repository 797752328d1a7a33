"""The peer for accuracy: PyOD's KNN, one model for each element."""

import numpy as np
from numpy.typing import NDArray
from pyod.models.knn import KNN

from kpiwatch.evaluation.measures import Alarms, Scores, alarms_from_flags
from kpiwatch.panel import Panel, Status

NAME = "PyOD KNN"
_VALIDATION_SHARE = 0.2
_THRESHOLD_PERCENTILE = 99


def detect_with_knn(panel: Panel, first: int) -> tuple[Scores, Alarms]:
    """Learn from the periods before `first`, and judge the rest. No label is seen."""
    scores = np.full((panel.elements.height, panel.grid.periods - first), np.nan)
    flags = np.zeros(scores.shape, np.bool_)
    for row, (values, status) in enumerate(zip(panel.values, panel.status, strict=True)):
        present = status != Status.ABSENT
        history, later = values[:first][present[:first]], values[first:][present[first:]]
        scores[row, present[first:]], threshold = _score(history, later)
        flags[row] = scores[row] > threshold
    return scores, alarms_from_flags(flags)


def _score(history: NDArray[np.float32], later: NDArray[np.float32]) -> tuple[Scores, float]:
    training, validation = np.split(history, [round(len(history) * (1 - _VALIDATION_SHARE))])
    known = np.ma.masked_invalid(training.astype(np.float64))
    mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)

    def standardise(values: NDArray[np.float32]) -> NDArray[np.float64]:
        """A missing value becomes the mean; a constant KPI keeps its own unit."""
        return np.asarray(np.nan_to_num((values - mean) / np.where(spread > 0, spread, 1)))

    model = KNN().fit(standardise(training))
    usual = model.decision_function(standardise(validation))
    threshold = float(np.percentile(usual, _THRESHOLD_PERCENTILE))
    return model.decision_function(standardise(later)), threshold
