"""Statistics that skip NaN, and give NaN without a warning where there is nothing else."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.ranks import SHORT_ROW, of_long_rows, of_short_rows

MAD_TO_SIGMA = 1.4826  # a Gaussian's deviation over its median absolute deviation


def quantile(values: Floats, level: float, axis: int = -1) -> Floats:
    """Like `np.nanquantile`, which takes the rows one at a time in Python."""
    return quantiles(values, [level], axis)[0]


def quantiles(values: Floats, levels: Sequence[float], axis: int = -1) -> list[Floats]:
    wanted = np.array(levels, np.float64)
    if values.shape[axis] > SHORT_ROW:
        rows = np.moveaxis(values, axis, -1)
        found, shape = of_long_rows(rows, wanted), rows.shape[:-1]
    else:
        folded, shape = _around(values, axis)
        found = of_short_rows(folded, wanted)
    return [each.reshape(shape) for each in found]


def median(values: Floats, axis: int = -1) -> Floats:
    return quantile(values, 0.5, axis)


def mean(values: Floats, axis: int = -1) -> Floats:
    return ratio(*sum_and_count(values, axis))


def sum_and_count(values: Floats, axis: int = -1) -> tuple[NDArray[np.float64], Indices]:
    folded, shape = _around(values, axis)
    total, count = _add_up(folded)
    return total.reshape(shape), count.reshape(shape)


def count_values(values: Floats, axis: int) -> Indices:
    return sum_and_count(values, axis)[1]


def has_values(values: Floats, axis: int) -> Mask:
    return ~np.logical_and.reduce(np.isnan(values), axis)


def ratio(numerator: NDArray[Any] | float, denominator: NDArray[Any]) -> Floats:
    """A zero denominator gives NaN: undefined, never 0 or 100%."""
    defined = np.array(denominator, np.float32)
    np.copyto(defined, np.nan, where=defined == 0)
    return np.divide(numerator, defined, dtype=np.float32)


def or_else(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _around(values: Floats, axis: int) -> tuple[Floats, tuple[int, ...]]:
    """As [before the axis, along it, after it], and the shape without the axis."""
    values = np.require(values, np.float32, ["C", "W"])  # so that each loop is compiled only once
    before, (length, *after) = values.shape[:axis], values.shape[axis:]
    return values.reshape(math.prod(before), length, math.prod(after)), (*before, *after)


@partial(compiled, fastmath={"reassoc"})
def _add_up(values: Floats) -> tuple[NDArray[np.float64], Indices]:
    before, length, after = values.shape
    total, count = np.zeros((before, after)), np.zeros((before, after), np.intp)
    flat = values.reshape(before, length * after)
    # Whichever axis is innermost in memory must be so here, for the loop to vectorise.
    for row in range(before):
        if after == 1:
            own_total, own_count = 0.0, 0
            for place in range(length):
                value = flat[row, place]
                own_total += 0 if np.isnan(value) else value
                own_count += not np.isnan(value)
            total[row, 0], count[row, 0] = own_total, own_count
            continue
        for place in range(length):
            for column in range(after):
                value = values[row, place, column]
                total[row, column] += 0 if np.isnan(value) else value
                count[row, column] += not np.isnan(value)
    return total, count
