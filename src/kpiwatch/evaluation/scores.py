"""A run's scores as arrays, at eight bytes a row."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError

MOST_SCORES = 400_000_000
ROWS_AT_A_TIME = 1_000_000
_POINTS_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class ScoreTable:
    """`edges` holds each period's start, and then the last one's end, in seconds since 1970."""

    elements: pl.Series
    edges: NDArray[np.int64]
    scores: NDArray[np.float32]  # [element, time]; NaN where there is none
    incidents: NDArray[np.int32]  # [element, time]; 0 for none, or n for `incident_ids[n - 1]`
    incident_ids: pl.Series

    def chunks(self, kpis: int = 1) -> list[range]:
        """Groups of consecutive elements, small enough to work on with this many KPIs."""
        elements, periods = self.scores.shape
        size = max(1, _POINTS_AT_A_TIME // (periods * kpis))
        return [range(first, min(first + size, elements)) for first in range(0, elements, size)]


def read_scores(table: pl.LazyFrame, source: object = "scores") -> ScoreTable:
    """Stream a table of `time`, `element`, `score` and `incident`, whose rows are in any order."""
    table = table.select(
        pl.col("time").dt.epoch("s"),
        pl.col("score").cast(pl.Float32),
        pl.col("element", "incident").cast(pl.String),
    )
    elements, times, ids = (_distinct(table, name) for name in ("element", "time", "incident"))
    shape = (len(elements), len(times))
    if not 0 < shape[0] * shape[1] <= MOST_SCORES:
        cause = f"has {shape[0]:,} elements and {shape[1]:,} periods"
        raise InputError(source, cause, f"Evaluate a run with 1 to {MOST_SCORES:,} scores")
    scores, incidents = np.full(shape, np.nan, np.float32), np.zeros(shape, np.int32)
    starts = times.to_numpy()
    numbered = table.drop_nulls(["time", "element"]).with_columns(
        pl.col("element").cast(pl.Enum(elements)).to_physical(),
        (pl.col("incident").cast(pl.Enum(ids)).to_physical().cast(pl.Int32) + 1).fill_null(0),
    )
    for rows in numbered.collect_batches(chunk_size=ROWS_AT_A_TIME):
        at = rows["element"].to_numpy(), np.searchsorted(starts, rows["time"].to_numpy())
        scores[at], incidents[at] = rows["score"].to_numpy(), rows["incident"].to_numpy()
    last_length = starts[-1] - starts[-2] if len(starts) > 1 else 1
    edges = np.append(starts, starts[-1] + last_length)
    return ScoreTable(elements, edges, scores, incidents, ids)


def _distinct(table: pl.LazyFrame, column: str) -> pl.Series:
    found = table.select(column).drop_nulls().unique().collect(engine="streaming")
    return found.to_series().sort()
