"""Evidence that an element's traffic was suddenly halved, though no period shows it plainly.

Demand wanders, and each of its measures is noisy, but they wander and jitter together. Generalised
least squares gives the one combination of their logarithms in which a common loss stands out most.
Page's CUSUM then sums the log odds that this fell by half in one step and has stayed there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kpiwatch.incidents.symptoms import demand_columns
from kpiwatch.panel import Kpi
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.statistics import MAD_TO_SIGMA, mean, median, or_else, ratio
from kpiwatch.settings import Role

_DEPTH, _LEAST_DEPTH = float(np.log(0.5)), float(np.log(0.75))
_KNEE = 0.02  # of the mean, so that zero has a logarithm
_SHRINKAGE = 0.05
_LEAST_NOISE = 0.04
_DEGREES = 4.0  # of Student's t
_LEAK = 0.5  # each period must add this much to the log odds
_MOST_PER_PERIOD, _MOST = 4.0, 12.0
_SUDDEN_ODDS, _SUDDEN_PERIODS = 4.0, 2
_ODDS, _RECENT, _AGE, _SUDDEN = range(4)  # the last axis of the state


class Demand(NamedTuple):
    """Of the KPIs that measure it, as [element, kpi, time]. An excused `residual` is NaN."""

    actual: Floats
    expected: Floats
    residual: Floats
    hit: Mask  # [sort of loss, kpi]


@dataclass(frozen=True, eq=False)
class PlungeScale(Rows):
    knee: Floats  # [element, kpi]
    sigma: Floats  # the logarithm that one of the detector's sigmas usually stands for
    weights: Floats  # [element, sort of loss, kpi]
    persistence: Floats  # [element, sort of loss]
    noise: Floats


def sorts_of_loss(kpis: Sequence[Kpi]) -> Mask:
    """All demand is lost alike, or the users stay and their traffic is lost."""
    is_traffic = np.array([kpis[k].role is Role.TRAFFIC for k in demand_columns(kpis)], np.bool_)
    everything = np.ones_like(is_traffic)
    return np.array(
        [everything, is_traffic] if 0 < is_traffic.sum() < len(is_traffic) else [everything]
    )


def new_plunge_state(elements: int, kpis: Sequence[Kpi]) -> Floats:
    return np.zeros((elements, len(sorts_of_loss(kpis)), 4), np.float32)


def learn_plunges(demand: Demand, ordinary: Mask) -> PlungeScale:
    demand = demand._replace(residual=np.where(ordinary[:, None], demand.residual, np.nan))
    knee = mean(np.float32(_KNEE) * demand.expected)
    knee[~(knee > 0)] = np.nan
    logs = _logs(demand, knee)
    sigma = ratio(
        mean(np.abs(logs).clip(max=1)),
        mean(np.abs(np.where(np.isnan(logs), np.nan, demand.residual)).clip(max=6)),
    )
    doubt = _doubt(logs, demand.residual, sigma)
    steps = np.diff(logs) / doubt[:, None, 1:]
    reach = np.fmax(3 * MAD_TO_SIGMA * median(np.abs(steps)), _LEAST_NOISE)[..., None]
    is_known = (
        2 * np.count_nonzero(~np.isnan(steps), axis=2) > (~np.isnan(doubt)).sum(axis=1)[:, None]
    )
    steps = or_else(np.clip(steps, -reach, reach), 0) * is_known[..., None]
    covariance = (steps @ steps.swapaxes(1, 2)).astype(np.float64) / max(1, steps.shape[2])
    own = np.eye(len(knee.T))
    covariance += own * (_SHRINKAGE * covariance + 0.1 * _LEAST_NOISE**2)
    hit = demand.hit.T * is_known[..., None]
    weights = np.linalg.solve(covariance, hit.astype(float))
    weights = ratio(weights, (weights * hit).sum(axis=1, keepdims=True)).swapaxes(1, 2)
    persistence, innovations = _innovations(_combined(logs, weights), doubt)
    noise = np.maximum(MAD_TO_SIGMA * median(np.abs(innovations)), _LEAST_NOISE)
    return PlungeScale(knee, sigma, np.ascontiguousarray(weights), persistence, noise)


def weigh_plunges(
    scale: PlungeScale, carried: Floats, demand: Demand
) -> tuple[Floats, Mask, Floats]:
    """The log odds of a loss, whether they were high at once, and the state to carry.

    The first two are [element, time], and 0 where the period itself does not show a loss.
    """
    logs, state = _logs(demand, scale.knee), carried.copy()
    noise = scale.noise[..., None] * _doubt(logs, demand.residual, scale.sigma)[:, None]
    is_deep = np.stack([mean(logs[:, hit], axis=1) < _LEAST_DEPTH for hit in demand.hit], axis=1)
    return *_cusum(_combined(logs, scale.weights), noise, is_deep, scale.persistence, state), state


def _logs(demand: Demand, knee: Floats) -> Floats:
    actual, expected = (
        np.maximum(each, 0) + knee[..., None] for each in (demand.actual, demand.expected)
    )
    return np.where(np.isnan(demand.residual), np.nan, np.log(actual) - np.log(expected))


@compiled
def _doubt(logs: Floats, residual: Floats, sigma: Floats) -> Floats:
    """How much less sure than usual the detector is: at night, or on a first weekend."""
    sums = np.zeros((2, len(logs), logs.shape[2]), np.float32)
    for element, kpi, time in np.ndindex(logs.shape):
        usual = abs(residual[element, kpi, time]) * sigma[element, kpi]
        if not np.isnan(usual + logs[element, kpi, time]):
            sums[0, element, time] += abs(logs[element, kpi, time]) + np.float32(1e-4)
            sums[1, element, time] += usual + np.float32(1e-4)
    return np.maximum(sums[0] / sums[1], np.float32(0.6))


@compiled
def _combined(logs: Floats, weights: Floats) -> Floats:
    combined = np.zeros((*weights.shape[:2], logs.shape[2]), np.float32)
    for element, sort, kpi in np.ndindex(weights.shape):
        if weights[element, sort, kpi] != 0:
            combined[element, sort] += weights[element, sort, kpi] * logs[element, kpi]
    return combined


@compiled
def _innovations(misses: Floats, doubt: Floats) -> tuple[Floats, Floats]:
    """The share of the recent miss that carries over, and what that leaves unforeseen."""
    persistence, left = np.zeros(misses.shape[:2], np.float32), np.empty_like(misses)
    for element, sort in np.ndindex(persistence.shape):
        own, before = misses[element, sort], np.zeros(misses.shape[2], np.float32)
        product, square = 0.0, 1e-9
        for time in range(1, len(own)):
            before[time] = 0 if np.isnan(own[time - 1]) else (before[time - 1] + own[time - 1]) / 2
            now, then = (min(max(own[time], -0.5), 0.5), min(max(before[time], -0.5), 0.5))
            if not np.isnan(own[time] + doubt[element, time]):
                product += now * then / doubt[element, time] ** 2
                square += then * then / doubt[element, time] ** 2
        persistence[element, sort] = min(max(product / square, 0), 0.9)
        left[element, sort] = (own - persistence[element, sort] * before) / doubt[element]
    return persistence, left


@compiled
def _cusum(
    misses: Floats, noise: Floats, is_deep: Mask, persistence: Floats, state: Floats
) -> tuple[Floats, Mask]:
    shape = len(misses), misses.shape[2]
    highest, is_sudden = np.zeros(shape, np.float32), np.zeros(shape, np.bool_)
    for element, sort in np.ndindex(persistence.shape):
        own, carry = state[element, sort], persistence[element, sort]
        for time in range(misses.shape[2]):
            at = element, sort, time
            if np.isnan(misses[at] + noise[at]):
                own[:] = 0
                continue
            news, was_usual = misses[at] - carry * own[_RECENT], own[_RECENT] > _DEPTH
            own[_RECENT] = (own[_RECENT] + misses[at]) / 2
            if own[_ODDS] == 0 and not is_deep[at]:
                continue
            begins = _log_odds(news, _DEPTH, noise[at]) * was_usual
            unforeseen = _DEPTH * (1 - carry * (1 - 0.5 ** own[_AGE]))
            goes_on = own[_ODDS] + _log_odds(news, unforeseen, noise[at]) - _LEAK
            if own[_ODDS] == 0 or begins > goes_on:
                goes_on, own[_AGE], own[_SUDDEN] = begins, 0, 0
            own[_ODDS], own[_AGE] = min(max(goes_on, 0), _MOST), own[_AGE] + 1
            if own[_ODDS] >= _SUDDEN_ODDS and own[_AGE] <= _SUDDEN_PERIODS:
                own[_SUDDEN] = 1
            if is_deep[at] and own[_ODDS] > 0:
                highest[element, time] = max(highest[element, time], own[_ODDS])
                is_sudden[element, time] |= own[_SUDDEN] > 0
    return highest, is_sudden


@compiled
def _log_odds(news: float, loss: float, noise: float) -> float:
    spread = _DEGREES * float(noise) ** 2
    odds = (_DEGREES + 1) / 2 * np.log((spread + news**2) / (spread + (news - loss) ** 2))
    return min(float(odds), _MOST_PER_PERIOD)
