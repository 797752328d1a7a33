"""The online model of both stages: linear, or linear plus one hidden layer (section V-D).

Weights are lanes, one for each region.
`slope` is that of the loss by the output. A hidden unit's last weight is its weight in the output.
"""

from typing import Any, NamedTuple

import numpy as np

from kpiwatch.detectors.lanes import Lanes, spread
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import inlined

_FIRST_DECAY, _SECOND_DECAY, _EPSILON = 0.9, 0.999, 1e-8
_TINY = 1e-30  # Adam's moments must not decay to subnormal numbers, which are slow


class Inputs(NamedTuple):
    values: Any  # lanes, or numbers that all regions share
    places: Any  # of their weights. Inputs that are zero may be left out.


def new_units(units: int, inputs: int) -> Floats:
    """[unit, weights or one of Adam's moments, input]. They add nothing until they have learned."""
    layer = np.zeros((units, 3, inputs + 1), np.float32)
    layer[:, 0, :-1] = np.random.default_rng(0).normal(0, 0.5, (units, inputs))
    return layer


@inlined
def linear(weights: Lanes, inputs: Inputs) -> Lanes:
    """The sums take turns, so that an addition need not wait for the one before."""
    first = second = spread(0)
    for at in range(len(inputs.places)):
        first, second = second, first + weights[inputs.places[at]] * inputs.values[at]
    return first + second


@inlined
def hidden(layer: Lanes, inputs: Inputs) -> Lanes:
    output = spread(0)
    for unit in range(len(layer)):
        output += layer[unit, 0, -1] * max(linear(layer[unit, 0], inputs), 0)
    return output


@inlined
def descend(weights: Lanes, inputs: Inputs, step: Lanes) -> None:
    """Stochastic gradient descent. `step` is the slope times the rate."""
    for at in range(len(inputs.places)):
        weights[inputs.places[at]] -= step * inputs.values[at]


@inlined
def doubt(variances: Lanes, inputs: Inputs) -> Lanes:
    """The variance of the linear part's output, were its weights independent."""
    first = second = spread(0)
    for at in range(len(inputs.places)):
        given = inputs.values[at]
        first, second = second, first + variances[inputs.places[at]] * (given * given)
    return first + second


@inlined
def filter_step(
    weights: Lanes, variances: Lanes, drifts: Floats, inputs: Inputs, error: Lanes, share: Lanes
) -> None:
    """A Kalman filter with a diagonal covariance: what has seldom been seen is learned fast.

    `share` is one over the variance of the error, and 0 where nothing is to be learned.
    """
    learns, step = share > 0, share * error
    for at in range(len(inputs.places)):
        place, given = inputs.places[at], inputs.values[at]
        pull = variances[place] * given
        variances[place] += drifts[place] * given * given * learns - pull * pull * share
        weights[place] += pull * step


@inlined
def adam_step(layer: Lanes, inputs: Inputs, slope: Lanes, rate: float, steps: Lanes) -> None:
    """A weight without a slope keeps its moments. `steps` counts this one."""
    for unit in range(len(layer)):
        # In place of Adam's correction of its first steps, the moments begin as plain means.
        share = 1 / max(steps, 1)
        gains = max(share, 1 - _FIRST_DECAY), max(share, 1 - _SECOND_DECAY)
        own, active = layer[unit], linear(layer[unit, 0], inputs)
        learns, inner = (active > 0) & slope, slope * own[0, -1]
        if any(learns):
            for at in range(len(inputs.places)):
                _adam(own, inputs.places[at], inner * inputs.values[at], learns, gains, rate)
            _adam(own, -1, slope * active, learns, gains, rate)


@inlined
def _adam(unit: Lanes, at: int, slope: Lanes, learns: Lanes, gains: Any, rate: float) -> None:
    unit[1, at] += learns * (gains[0] * (slope - unit[1, at]) + _TINY)
    unit[2, at] += learns * (gains[1] * (slope * slope - unit[2, at]) + _TINY)
    unit[0, at] -= learns * rate * unit[1, at] / (np.sqrt(unit[2, at]) + _EPSILON)
