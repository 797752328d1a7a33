"""The inputs of Stage II, and the rule that it starts from."""

import numpy as np

from kpiwatch.detectors.lanes import Lanes, spread, where
from kpiwatch.detectors.two_stage.baseline import Forecast
from kpiwatch.detectors.two_stage.records import FIRST, MEAN, VARIANCE, Series
from kpiwatch.detectors.two_stage.reporters import RollCall
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import inlined
from kpiwatch.settings import Direction

# The inputs that follow the bias. The default's are square roots, so that no extreme rules the sum.
_RESIDUAL, _COUNTS = 1, 2
_SIGMAS_BELOW, _SIGMAS_ABOVE, _DEPTH, _LATELY, _EXPLAINED, _MISSING = range(1, 7)

_FIRST_EXCESS = 0.15  # until it is known what a region's missing reporters take with them
_MOST_EXCESS = 3.0  # times the usual
_SHORTFALLS_KEPT = 50
_UNSURE_SHARE = 0.15  # a missing reporter's part of the traffic varies by this much
_SLOW_WEIGHT = 0.5  # demand wanders, so sigmas from the regression alone count for less
_OF_REPORTERS = 6.0  # as large as the sigmas get, so that labels move their weights as fast
_LARGEST_SIGMAS = 36.0
_LATELY_GAIN = 0.6
_VISIBLE = 1.7  # about three sigmas


def starting_rule(bad_direction: Direction, counts: int, self_calibrating: bool) -> Floats:
    """A failure is a change for the worse of some five sigmas that reporters do not explain.

    By default a deep one needs fewer sigmas, and so does one that goes on.
    """
    if not self_calibrating:
        of_residual = 1 if bad_direction is Direction.HIGH else -1
        return np.array([-5, of_residual, *[3] * counts], np.float32)
    below, above = (6 * (bad_direction is not side) for side in (Direction.HIGH, Direction.LOW))
    return np.array([-18, below, above, 6, 2, 0, *[0] * counts], np.float32)


@inlined
def as_published(
    series: Series, sigmas: Lanes, counts: Lanes, learns: Lanes, inputs: Lanes
) -> None:
    """The signed residual over recent errors, and each count by its running mean and variance."""
    series.running.standardised += learns
    inputs[_RESIDUAL], share = sigmas, learns / max(series.running.standardised, 1)
    for kind in range(len(counts)):
        own, has_count = series.counts[kind], counts[kind] == counts[kind]
        # The mean is measured from the first count, or float32 would lose its small steps.
        own[FIRST] = where(learns & has_count & ~own[FIRST], counts[kind], own[FIRST])
        step = where(has_count, counts[kind] - own[FIRST] - own[MEAN], 0)
        own[MEAN] += step * share
        own[VARIANCE] += (step * step * (1 - share) - own[VARIANCE]) * share
        standard = step * (1 - share) / np.sqrt(own[VARIANCE])
        inputs[_COUNTS + kind] = where(own[VARIANCE] > 0, standard, 0)


@inlined
def unexplained(
    series: Series,
    forecast: Forecast,
    error: Lanes,
    roll: RollCall,
    missing: Lanes,
    learns: Lanes,
    inputs: Lanes,
) -> None:
    """The default's inputs: what is left of the residual once missing reporters are allowed for."""
    own, side, most_missing = series.running, where(error < 0, -1, 1), spread(0)
    for kind in range(len(missing)):
        inputs[_MISSING + kind] = _OF_REPORTERS * np.sqrt(missing[kind])
        most_missing = max(most_missing, missing[kind])
    # The end of a surge is no drop, nor the end of a lull a rise.
    moved = side * max(abs(error) - max(-side * forecast.lag - 2 * own.base_miss, 0), 0)
    explained = _explained(series, roll, min(moved, 0), most_missing, learns)
    unsure = _UNSURE_SHARE**2 * explained * explained
    sigmas = (moved - explained) / np.sqrt(forecast.sigma * forecast.sigma + unsure)
    # The lags follow a loss that comes on slowly, and the regression does not.
    slow, wander = error + forecast.lag - explained, max(own.base_miss, forecast.sigma)
    slow_sigmas = _SLOW_WEIGHT * slow / np.sqrt(wander * wander + unsure)
    rest = where(abs(slow_sigmas) > abs(sigmas), slow, moved - explained)
    evidence = np.sqrt(min(max(abs(sigmas), abs(slow_sigmas)), _LARGEST_SIGMAS))
    side = where(rest < 0, -1, 1)
    inputs[_SIGMAS_BELOW], inputs[_SIGMAS_ABOVE] = evidence * (rest < 0), evidence * (rest > 0)
    inputs[_DEPTH] = np.sqrt(min(abs(rest), 1))
    inputs[_EXPLAINED] = _OF_REPORTERS * np.sqrt(min(-explained, 1))
    inputs[_LATELY] = max(own.lately * side, 0)
    own.lately += (min(evidence, 3) * side - own.lately + 1e-12) * _LATELY_GAIN * learns


@inlined
def shows_anything(inputs: Lanes) -> Lanes:
    off = max(inputs[_SIGMAS_BELOW], inputs[_SIGMAS_ABOVE])
    return max(off, inputs[_EXPLAINED]) > _VISIBLE


@inlined
def _explained(series: Series, roll: RollCall, drop: Lanes, missing: Lanes, learns: Lanes) -> Lanes:
    """It is settled when the reporters go, so a failure that begins while they are away shows.

    They are not all alike, so each region learns how much more than their share they take.
    """
    own = series.running
    explained = max(own.explained, drop) * roll.is_short
    if any(roll.is_new):
        trust, by_number = own.shortfalls / (own.shortfalls + 2), np.log(1 - missing)
        usual_excess = np.sqrt(trust * own.square_excess + (1 - trust) * _FIRST_EXCESS**2)
        most = by_number - _MOST_EXCESS * usual_excess
        explained, learns = where(roll.is_new, max(drop, most), explained), learns & roll.is_new
        own.explained = where(learns, explained, own.explained)
        own.shortfalls = min(own.shortfalls + learns, _SHORTFALLS_KEPT)
        excess = max(by_number - explained, 0)
        own.square_excess += learns * (excess * excess - own.square_excess) / max(own.shortfalls, 1)
    return explained
