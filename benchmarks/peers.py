"""The peers for accuracy. Each learns from the first 80% of the history, and sees no label.

Its threshold, for each element, is the 99th percentile of its scores on the other 20%.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.pca import PCA
from river.anomaly import HalfSpaceTrees
from scipy.signal import lfilter
from statsforecast.mstl import mstl

from kpiwatch.detectors import create_detector
from kpiwatch.evaluation.measures import Alarms, Scores, alarms_from_flags
from kpiwatch.panel import Panel, Status
from kpiwatch.panel.statistics import mean
from kpiwatch.settings import Settings

# From [time, kpi], standardised, and the rows to train on and in a day, to a score for each row.
Scorer = Callable[[np.ndarray, int, int], Scores]
_TRAINING_SHARE = 0.8
_THRESHOLD_PERCENTILE = 99


def detect_with(peer: str, panel: Panel, first: int) -> tuple[Scores, Alarms]:
    """Learn from the periods before `first`, and judge the rest."""
    stop = round(first * _TRAINING_SHARE)
    scores = PEERS[peer](panel, first, stop)
    scores[panel.status == Status.ABSENT] = np.nan
    threshold = np.nanpercentile(scores[:, stop:first], _THRESHOLD_PERCENTILE, axis=1)
    return scores[:, first:], alarms_from_flags(scores[:, first:] > threshold[:, None])


def _by_element(scorer: Scorer, panel: Panel, _first: int, stop: int) -> Scores:
    """A missing value becomes the mean, and a constant KPI keeps its own unit."""
    scores = []
    for values in panel.values:
        known = np.ma.masked_invalid(values[:stop].astype(np.float64))
        centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        standard = np.nan_to_num((values - centre) / np.where(spread > 0, spread, 1))
        scores.append(scorer(standard, stop, panel.grid.periods_per_day))
    return np.array(scores)


def _pyod(model: Callable, values: np.ndarray, stop: int, _day: int) -> Scores:
    later = model().fit(values[:stop]).decision_function(values[stop:])
    return np.concatenate([np.zeros(stop), later])


def _pca(values: np.ndarray, stop: int, day: int) -> Scores:
    """It divides by each component's variance, so those without any are left out."""
    varying = values[:, values[:stop].std(axis=0) > 0]
    return _pyod(partial(PCA, n_components=0.999, svd_solver="full"), varying, stop, day)


def _half_space_trees(values: np.ndarray, stop: int, _day: int) -> Scores:
    """It goes on learning, as it is meant to."""
    least, span = values[:stop].min(axis=0), np.ptp(values[:stop], axis=0)
    model, scores = HalfSpaceTrees(seed=0), []
    for row in ((values - least) / np.where(span > 0, span, 1)).tolist():
        scores.append(model.score_one(sample := dict(enumerate(row))))
        model.learn_one(sample)
    return np.array(scores)


def _mstl(values: np.ndarray, stop: int, day: int) -> Scores:
    """The last week of the seasons is repeated, around a level that follows the last day."""
    seasons = [day, 7 * day] if stop > 14 * day else [day]
    jumps = dict.fromkeys(("trend_jump", "low_pass_jump"), max(1, day // 10))
    residuals = np.zeros_like(values)
    for column in np.flatnonzero(values[:stop].std(axis=0)):
        parts = mstl(values[:stop, column], seasons, stl_kwargs=jumps)
        season = parts.filter(like="seasonal").sum(axis=1).to_numpy()
        ahead = np.resize(season[-seasons[-1] :], len(values) - stop)
        rest = values[:, column] - np.concatenate([season, ahead])
        own = rest - lfilter([0, 1 / day], [1, 1 / day - 1], rest)
        residuals[:, column] = own / own[:stop].std()
    return np.linalg.norm(residuals, axis=1)


def _mtad_gat(panel: Panel, first: int, _stop: int) -> Scores:
    """The `mtad-gat` preset's network. Its score is the paper's: the mean error of the KPIs."""
    detector, history = (
        create_detector("graph-attention", Settings(preset="mtad-gat")),
        panel.between(0, first),
    )
    detector = detector.using(detector.train(history))
    fit = detector.fit(history)
    return mean(detector.answer(fit.model, fit.state, panel)[0].errors, axis=1)


PEERS = {
    "PyOD KNN": partial(_by_element, partial(_pyod, KNN)),
    "PyOD PCA": partial(_by_element, _pca),
    "PyOD isolation forest": partial(_by_element, partial(_pyod, partial(IForest, random_state=0))),
    "River half-space trees": partial(_by_element, _half_space_trees),
    "MSTL residuals": partial(_by_element, _mstl),
    "MTAD-GAT": _mtad_gat,
}
