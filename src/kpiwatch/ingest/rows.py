"""A table's rows, kept as runs of codes and numbers that are sorted by element.

Elements that are neighbours by name are neighbours in every run. So whatever the order of the
rows, a block of elements can later be put together from one stretch of each run.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.ingest.codebook import add_counts
from kpiwatch.ingest.descriptions import Descriptions
from kpiwatch.ingest.kernels import Codes, sort_rows
from kpiwatch.ingest.layout import Layout
from kpiwatch.ingest.shelf import Shelf, Stored
from kpiwatch.panel.arrays import Mask


@dataclass(frozen=True)
class Run:
    """A batch of rows. Those of description `codes[i]` lie from `starts[i]` to `starts[i + 1]`."""

    keys: Stored  # [row, (description, stamp, first KPI)]; the last is inverted in a suspect row
    values: Stored  # [row, column]
    index: Stored  # [(code, start), description], and last the end
    recoding: tuple[Codes, Codes, Codes] | None = None  # from a shard's own codes to the table's

    def stretches(self) -> tuple[Codes, Codes]:
        """`codes` and `starts`."""
        codes, starts = self.index[:]
        return (self.recoding[0][codes[:-1]] if self.recoding else codes[:-1]), starts

    def keys_of(self, rows: slice) -> tuple[Codes, Codes, Codes, Mask]:
        """The three keys, and which rows are suspect."""
        description, stamp, kpi = np.ascontiguousarray(self.keys[rows].T)
        if (is_suspect := kpi < 0).any():
            kpi = np.where(is_suspect, ~kpi, kpi)
        if self.recoding:
            each = zip(self.recoding, (description, stamp, kpi), strict=True)
            description, stamp, kpi = (codes.take(own) for codes, own in each)
        return description, stamp, kpi, is_suspect


@dataclass
class Rows:
    """All that is kept of one table. `stamp_rows` counts the rows of each of `stamps`."""

    name: str
    layout: Layout
    descriptions: Descriptions
    runs: list[Run] = field(default_factory=list)
    stamps: pl.DataFrame = field(default_factory=pl.DataFrame)
    stamp_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    kpis: list[str | None] = field(default_factory=list)
    percent: set[str] = field(default_factory=set)

    @property
    def count(self) -> int:
        return int(self.stamp_rows.sum())

    @property
    def values(self) -> int:
        return sum(run.values.shape[0] * run.values.shape[1] for run in self.runs)

    @property
    def room(self) -> int:
        """The most rows that one element can have."""
        return int(np.count_nonzero(self.stamp_rows)) * (
            len(self.kpis) if self.layout.kpi_name else 1
        )

    @property
    def is_precise(self) -> bool:
        return any(run.values.dtype == np.float64 for run in self.runs)

    def add(
        self,
        description: Codes,
        stamp: Codes,
        kpi: Codes,
        columns: NDArray[np.floating],
        suspect: Mask | None,
        shelf: Shelf,
    ) -> None:
        """Keep a batch as a run. `columns` is [column, row]."""
        counts = np.bincount(stamp, minlength=max(len(self.stamp_rows), self.stamps.height))
        self.stamp_rows = add_counts(self.stamp_rows, counts)
        counts, order = (
            np.bincount(description, minlength=len(self.descriptions)),
            self.descriptions.order(),
        )
        order = order[counts[order] > 0]
        starts = np.concatenate([[0], np.cumsum(counts[order])])
        next_row = np.zeros(len(counts), np.int64)
        next_row[order] = starts[:-1]
        kpi = kpi if suspect is None else np.where(suspect, ~kpi, kpi)
        keys, values = sort_rows(
            _frozen(description), _frozen(stamp), _frozen(kpi), _frozen(columns), next_row
        )
        index = np.array([np.append(order, 0), starts], np.int32)
        self.runs.append(Run(shelf.put(keys), shelf.put(values), shelf.put(index)))


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Contiguous and read-only whatever its origin, so that Numba compiles one version."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
