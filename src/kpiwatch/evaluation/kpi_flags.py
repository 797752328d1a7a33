"""The flags in a run's table of KPI scores. Only the flagged rows are held, at eight bytes each."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError
from kpiwatch.evaluation.measures import Mask
from kpiwatch.evaluation.scores import ROWS_AT_A_TIME, ScoreTable


@dataclass(frozen=True)
class KpiFlags:
    """`positions` are the flags' places in a flat [detector, element, kpi, time], in order."""

    detectors: list[str]
    kpis: list[str]
    elements: int
    periods: int
    positions: NDArray[np.int64]

    def of(self, detector: str, rows: range) -> Mask:
        """[element, kpi, time], for these consecutive elements."""
        flags = np.zeros((len(rows), len(self.kpis), self.periods), np.bool_)
        origin = (self.detectors.index(detector) * self.elements + rows.start) * flags[0].size
        first, stop = np.searchsorted(self.positions, [origin, origin + flags.size])
        flags.flat[self.positions[first:stop] - origin] = True
        return flags


def read_kpi_flags(table: pl.LazyFrame, run: ScoreTable, source: object) -> KpiFlags:
    """Stream a table of `detector`, `element`, `kpi`, `time` and `flagged`, in any order."""
    fix = "Run `kpiwatch detect --kpi-scores` again"
    names = table.select(pl.col("detector", "kpi").cast(pl.String)).drop_nulls()
    pairs = names.unique(maintain_order=True).collect(engine="streaming")
    if pairs.is_empty():
        raise InputError(source, "has no rows", fix)
    detectors, kpis = (column.unique(maintain_order=True) for column in pairs)
    axes = [detectors, run.elements, kpis, pl.Series(run.edges[:-1])]
    shape = [len(axis) for axis in axes]
    flagged = table.filter(pl.col("flagged")).select(
        pl.col("detector", "element", "kpi").cast(pl.String), pl.col("time").dt.epoch("s")
    )
    found = [np.zeros(0, np.int64)]
    for rows in flagged.collect_batches(chunk_size=ROWS_AT_A_TIME):
        places = [
            column.replace_strict(axis, np.arange(len(axis)), default=None, return_dtype=pl.Int64)
            for column, axis in zip(rows, axes, strict=True)
        ]
        if any(place.has_nulls() for place in places):
            raise InputError(source, "flags elements or times that the run's scores lack", fix)
        found.append(np.ravel_multi_index([place.to_numpy() for place in places], shape))
    positions = np.concatenate(found)
    positions.sort()
    return KpiFlags(detectors.to_list(), kpis.to_list(), shape[1], shape[3], positions)
