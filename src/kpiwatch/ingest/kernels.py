"""The loops that touch every value."""

import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel.compiling import compiled

type Codes = NDArray[np.int32]
type Values = NDArray[np.floating]
# How a value came again: the same, with another from a later file, or from the same one.
IDENTICAL, REPLACED, CONFLICTING = 1, 2, 3


@compiled
def sort_rows(
    element: Codes, stamp: Codes, kpi: Codes, columns: Values, next_row: NDArray[np.int64]
) -> tuple[Codes, Values]:
    """A stable counting sort. `columns` is [column, row]; elements start at their `next_row`."""
    keys = np.empty((len(element), 3), np.int32)
    values = np.empty((len(element), len(columns)), columns.dtype)
    for row in range(len(element)):
        target = next_row[element[row]]
        next_row[element[row]] += 1
        keys[target, 0], keys[target, 1], keys[target, 2] = element[row], stamp[row], kpi[row]
        for column in range(len(columns)):
            values[target, column] = columns[column, row]
    return keys, values


@compiled
def place_rows(
    block: Values,
    element: Codes,
    period: Codes,
    first_kpi: Codes,
    kpis: Codes,
    values: Values,
    repeats: NDArray[np.uint8],
    origins: Codes,
    origin: int,
) -> None:
    """Write rows into the block; a later value replaces an earlier one, but a blank does not.

    A row's value number `column` belongs to the KPI `kpis[first_kpi[row] + column]`, which covers
    wide and long tables alike. A negative index leaves the row or value out. `origins` says which
    file each of the block's values is from, and is empty if there is only one.
    """
    for row in range(len(values)):
        at, when = element[row], period[row]
        if at < 0 or when < 0:
            continue
        for column in range(values.shape[1]):
            kpi, value = kpis[first_kpi[row] + column], values[row, column]
            if kpi < 0 or not np.isfinite(value):
                continue
            earlier = block[at, when, kpi]
            if not np.isnan(earlier):
                is_later = len(origins) > 0 and origins[at, when, kpi] != origin
                how = IDENTICAL if earlier == value else REPLACED if is_later else CONFLICTING
                repeats[at, when] = max(repeats[at, when], how)
            block[at, when, kpi] = value
            if len(origins):
                origins[at, when, kpi] = origin


@compiled
def add_rows(
    totals: NDArray[np.float64],
    element: Codes,
    period: Codes,
    first_kpi: Codes,
    kpis: Codes,
    values: Values,
    repeats: NDArray[np.uint8],
    table: int,
) -> None:
    """As `place_rows`, but into a sum, a count and the table that they come from.

    A later table starts afresh, so that overlapping exports are not counted twice.
    """
    for row in range(len(values)):
        at, when = element[row], period[row]
        if at < 0 or when < 0:
            continue
        for column in range(values.shape[1]):
            kpi, value = kpis[first_kpi[row] + column], values[row, column]
            if kpi < 0 or not np.isfinite(value):
                continue
            total = totals[at, when, kpi]
            if total[1]:
                repeats[at, when] = CONFLICTING
            if total[2] != table:
                total[0], total[1], total[2] = 0, 0, table
            total[0] += value
            total[1] += 1


@compiled
def survey(
    block: NDArray[np.float32],
) -> tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.uint64]]:
    """Which rows have a value; each KPI's minimum, maximum, sum, count and fractions; its hash."""
    elements, periods, kpis = block.shape
    present = np.zeros((elements, periods), np.uint8)
    low, high = np.full(kpis, np.inf, np.float32), np.full(kpis, -np.inf, np.float32)
    total, count, fractions = np.zeros(kpis), np.zeros(kpis, np.int32), np.zeros(kpis, np.int32)
    digest, bits = np.zeros(kpis, np.uint64), block.view(np.uint32)
    for at in range(elements):
        for when in range(periods):
            filled = False
            for kpi in range(kpis):  # without branches; every comparison with NaN is false
                value = block[at, when, kpi]
                known = value == value
                filled |= known
                low[kpi] = value if value < low[kpi] else low[kpi]
                high[kpi] = value if value > high[kpi] else high[kpi]
                total[kpi] += value if known else 0
                count[kpi] += known
                fractions[kpi] += value > np.floor(value)
                digest[kpi] = digest[kpi] * np.uint64(0x9E3779B97F4A7C15) + bits[at, when, kpi]
            present[at, when] = filled
    statistics = np.empty((5, kpis))
    for kpi in range(kpis):
        statistics[0, kpi], statistics[1, kpi], statistics[2, kpi] = low[kpi], high[kpi], total[kpi]
        statistics[3, kpi], statistics[4, kpi] = count[kpi], fractions[kpi]
    return present, statistics, digest
