"""Quantiles of many rows at once, skipping NaN.

A short row is too little for a vector unit, so many are sorted side by side, by a fixed list of
exchanges: Batcher's merge exchange (Knuth, vol. 3, algorithm 5.2.2M).
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.compiling import compiled, inlined

SHORT_ROW = 64
_SIDE_BY_SIDE = 128


def of_short_rows(values: Floats, levels: NDArray[np.float64]) -> Floats:
    """Along the middle axis of [before, along, after], as [level, before * after]."""
    before, length, after = values.shape
    found = np.empty((len(levels), before * after), np.float32)
    _sort_side_by_side(values, _exchanges(length), levels, found)
    return found


def of_long_rows(values: Floats, levels: NDArray[np.float64]) -> Floats:
    """Along the last axis, as [level, row]."""
    rows = np.array(values, np.float32, order="C").reshape(-1, values.shape[-1])
    rows.sort()  # NaN sorts last
    found = np.empty((len(levels), len(rows)), np.float32)
    _of_sorted_rows(rows, levels, found)
    return found


@cache
def _exchanges(length: int) -> Indices:
    pairs = list[tuple[int, int]]()
    strides = [1 << bit for bit in reversed(range((length - 1).bit_length()))]
    for stride in strides:
        merges = [(wider - stride, stride) for wider in strides if wider > stride]
        for gap, side in [(stride, 0), *merges]:
            pairs += [(low, low + gap) for low in range(length - gap) if low & stride == side]
    return np.array(pairs, np.intp).reshape(-1, 2)


@compiled
def _sort_side_by_side(
    values: Floats, exchanges: Indices, levels: NDArray[np.float64], found: Floats
) -> None:
    before, length, after = values.shape
    flat, work = values.reshape(-1), np.empty((length, _SIDE_BY_SIDE), np.float32)
    start, count = np.empty(_SIDE_BY_SIDE, np.uint64), np.empty(_SIDE_BY_SIDE, np.int32)
    for first in range(0, before * after, _SIDE_BY_SIDE):
        rows = min(_SIDE_BY_SIDE, before * after - first)
        for row in range(rows):
            outer, inner = divmod(first + row, after)
            start[row], count[row] = outer * length * after + inner, length
        for place in range(length):
            for row in range(rows):
                work[place, row] = flat[start[row] + np.uint64(place * after)]
            for row in range(rows):
                count[row] -= np.isnan(work[place, row])
                work[place, row] = np.fmin(work[place, row], np.float32(np.inf))
        for pair in range(len(exchanges)):
            low, high = np.uint64(exchanges[pair, 0]), np.uint64(exchanges[pair, 1])
            for row in range(rows):
                one, other = work[low, row], work[high, row]
                # A condition would compile to masked stores, which AMD's processors are slow at.
                work[low, row], work[high, row] = np.fmin(one, other), np.fmax(one, other)
        for level in range(len(levels)):
            for row in range(rows):
                found[level, first + row] = _interpolate(work[:, row], count[row], levels[level])


@compiled
def _of_sorted_rows(rows: Floats, levels: NDArray[np.float64], found: Floats) -> None:
    for row in range(len(rows)):
        count = rows.shape[1]
        while count > 0 and np.isnan(rows[row, count - 1]):
            count -= 1
        for level in range(len(levels)):
            found[level, row] = _interpolate(rows[row], count, levels[level])


@inlined
def _interpolate(ordered: Floats, count: int, level: float) -> float:
    if count == 0:
        return np.nan
    position = level * (count - 1)
    below = int(position)
    gap = ordered[min(below + 1, count - 1)] - ordered[below]
    return ordered[below] + (position - below) * gap
