"""The one data type: values by element, time and KPI."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.panel.grid import TimeGrid
from kpiwatch.panel.kpi import Kpi
from kpiwatch.resources import resources

_SAMPLE_POINTS = 4_000_000


def block_size(points: int) -> int:
    """How many elements of so many points go in a block. Some detectors take 16 at a time."""
    return _fitting(points, resources().block_points)


def sample_size(points: int) -> int:
    """From how many of them a guess is made, which must be the same on any machine."""
    return _fitting(points, _SAMPLE_POINTS)


def _fitting(points: int, room: int) -> int:
    size = max(1, room // max(1, points))
    return size - size % 16 or size


class Status(IntEnum):
    """The state of one element's row in one period."""

    ABSENT = 0  # no row, or a row without any value
    PRESENT = 1
    SUSPECT = 2  # shown and judged, but never learned from


class PanelSource(Protocol):
    """A panel that may be larger than memory, and is read a few elements at a time.

    `elements` has one row per element: the unique text column `element`, then whatever is known
    of `site`, `sector`, `area`, `band` (text), `latitude`, `longitude` (numbers) and others.
    Both methods may be called from several threads, and any number of times.
    """

    @property
    def grid(self) -> TimeGrid: ...

    @property
    def elements(self) -> pl.DataFrame: ...

    @property
    def kpis(self) -> tuple[Kpi, ...]: ...

    def block_rows(self) -> Iterator[NDArray[np.intp]]:
        """Split the rows of `elements` into groups that fit in memory and are cheap to take."""

    def take(self, rows: NDArray[np.intp]) -> Panel:
        """The panel of these rows of `elements`, in the order given."""


@dataclass(frozen=True, eq=False)
class Panel:
    """A `PanelSource` held in memory. NaN is "no value"; infinities never occur."""

    values: NDArray[np.float32]  # [element, time, kpi]
    status: NDArray[np.uint8]  # [element, time]
    grid: TimeGrid
    elements: pl.DataFrame
    kpis: tuple[Kpi, ...]

    def __post_init__(self) -> None:
        shape = (self.elements.height, self.grid.periods, len(self.kpis))
        if self.values.shape != shape or self.status.shape != shape[:2]:
            raise ValueError(f"arrays {self.values.shape}, {self.status.shape} are not {shape}")
        if self.values.dtype != np.float32 or self.status.dtype != np.uint8:
            raise TypeError("a panel holds float32 values and uint8 status")

    @classmethod
    def join(cls, blocks: Sequence[Panel]) -> Panel:
        """Blocks of elements, one after the other."""
        return replace(
            blocks[0],
            values=np.concatenate([block.values for block in blocks]),
            status=np.concatenate([block.status for block in blocks]),
            elements=pl.concat([block.elements for block in blocks]),
        )

    @property
    def element_names(self) -> list[str]:
        return self.elements["element"].to_list()

    def block_rows(self) -> Iterator[NDArray[np.intp]]:
        count, periods, kpis = self.values.shape
        size = block_size(periods * kpis)
        return (np.arange(first, min(first + size, count)) for first in range(0, count, size))

    def take(self, rows: NDArray[np.intp]) -> Panel:
        return replace(
            self, values=self.values[rows], status=self.status[rows], elements=self.elements[rows]
        )

    def between(self, first: int, stop: int) -> Panel:
        """The periods from `first` up to, and not including, `stop`."""
        return replace(
            self,
            values=np.ascontiguousarray(self.values[:, first:stop]),
            status=np.ascontiguousarray(self.status[:, first:stop]),
            grid=self.grid.between(first, stop),
        )

    def with_kpis(self, kpis: Sequence[Kpi]) -> Panel:
        """These KPIs, matched by name, in this order; one that the panel lacks has no values."""
        position = {kpi.name: index for index, kpi in enumerate(self.kpis)}
        columns = np.array([position.get(kpi.name, -1) for kpi in kpis], np.intp)
        if np.array_equal(columns, np.arange(len(self.kpis))):
            return replace(self, kpis=tuple(kpis))
        values = self.values.take(columns, axis=2)
        values[:, :, columns < 0] = np.nan
        return replace(self, values=values, kpis=tuple(kpis))

    def to_frame(self) -> pl.DataFrame:
        """The rows that are not absent, as `time`, `element` and one column per KPI."""
        element, period = np.nonzero(self.status != Status.ABSENT)
        rows = self.values[element, period]
        columns = [
            pl.Series(kpi.name, rows[:, index], nan_to_null=True)
            for index, kpi in enumerate(self.kpis)
        ]
        keys = [self.grid.times().gather(period), self.elements["element"].gather(element)]
        return pl.DataFrame(keys + columns)
