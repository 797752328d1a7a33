"""KPIs that are judged alike, one below the other, so that one call to NumPy serves them all.

A block of a thousand KPIs holds few elements, and KPI by KPI the time would go on the calls.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.panel.arrays import Indices
from kpiwatch.panel.panel import Panel
from kpiwatch.panel.quantity import Quantity, attempt_columns, quantity_at

POINTS_AT_ONCE = 200_000  # with fewer, the time goes on calling NumPy
_LEAST_PERIODS = 200  # what is known of a series is about this large, however short the chunk


@dataclass(frozen=True)
class Stack:
    """The quantity has a row for each element and KPI. Its `kpi` stands for them all."""

    quantity: Quantity
    elements: Indices | slice  # of each row. One KPI alone needs no copy
    columns: Indices | int

    @property
    def index(self) -> tuple[Indices | slice, Indices | int]:
        """Of its rows in an array of [element, kpi, ...]."""
        return self.elements, self.columns


def stacks_of(panel: Panel, columns: Iterable[int]) -> Iterator[Stack]:
    attempts, count = attempt_columns(panel.kpis), len(panel.values)
    alike: dict[object, list[int]] = defaultdict(list)
    for column in columns:
        kpi, has_attempts = panel.kpis[column], attempts[column] >= 0
        sort = kpi.role, kpi.bad_direction, kpi.is_share, kpi.full_scale, kpi.denominator_is_exact
        alike[*sort, has_attempts].append(column)
    points = max(1, count * max(panel.grid.periods, _LEAST_PERIODS))
    together = max(1, POINTS_AT_ONCE // points)
    for own in (*batched(each, together, strict=False) for each in alike.values()):
        elements, at = _index(count, own)
        yield Stack(quantity_at(panel, panel.kpis[own[0]], elements, at, attempts), elements, at)


def unstack(stacks: Sequence[Stack], panel: Panel, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """[element, kpi, ...], of an array for each of the stacks of all the panel's KPIs."""
    shape = len(panel.values), len(panel.kpis), *arrays[0].shape[1:]
    whole = np.empty(shape, np.result_type(*{each.dtype for each in arrays}))
    for stack, own in zip(stacks, arrays, strict=True):
        whole[stack.index] = own
    return whole


def _index(elements: int, columns: Sequence[int]) -> tuple[Indices | slice, Indices | int]:
    if len(columns) == 1:
        return slice(None), columns[0]
    return np.arange(elements).repeat(len(columns)), np.tile(columns, elements)
