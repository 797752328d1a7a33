"""Statistics that skip NaN, and give NaN without a warning where there is nothing else."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel.arrays import Floats, Mask

MAD_TO_SIGMA = 1.4826  # a Gaussian's deviation over its median absolute deviation


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a loop once per installation, and let threads run it side by side."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, jit(function))


def compiled_in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """For a loop that neither allocates nor returns arrays, and so need not count references."""
    return compiled(function, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For what a loop runs at every step. It may return arrays only to one that is in place."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **options)(function))


def quantile(values: Floats, level: float, axis: int = -1) -> Floats:
    """Like `np.nanquantile`, which is some fifty times slower over many short rows."""
    return quantiles(values, [level], axis)[0]


def quantiles(values: Floats, levels: Sequence[float], axis: int = -1) -> list[Floats]:
    ordered = _sorted_rows(values, axis)
    *shape, length = ordered.shape
    rows = ordered.reshape(math.prod(shape), length)
    return [_interpolate(rows, level).reshape(shape) for level in levels]


def median(values: Floats, axis: int = -1) -> Floats:
    return quantile(values, 0.5, axis)


def mean(values: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis))


def has_values(values: Floats, axis: int) -> Mask:
    return np.logical_or.reduce(~np.isnan(values), axis)


def ratio(numerator: NDArray[Any] | float, denominator: NDArray[Any]) -> Floats:
    """A zero denominator gives NaN: undefined, never 0 or 100%."""
    defined = np.where(denominator != 0, denominator, np.nan).astype(np.float32, copy=False)
    return np.divide(numerator, defined, dtype=np.float32)


def or_else(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _sorted_rows(values: Floats, axis: int) -> Floats:
    rows = np.array(np.moveaxis(values, axis, -1), np.float32, order="C")
    rows.sort()  # NaN sorts last
    return rows


@compiled
def _interpolate(ordered: Floats, level: float) -> Floats:
    result = np.full(len(ordered), np.nan, np.float32)
    for row in range(len(ordered)):
        count = ordered.shape[1]
        while count > 0 and np.isnan(ordered[row, count - 1]):
            count -= 1
        if count > 0:
            position = level * (count - 1)
            below = int(position)
            gap = ordered[row, min(below + 1, count - 1)] - ordered[row, below]
            result[row] = ordered[row, below] + (position - below) * gap
    return result
