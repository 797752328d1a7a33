"""Labelled spans, laid on a run's elements and periods."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.evaluation.measures import Mask
from kpiwatch.evaluation.scores import ScoreTable


@dataclass(frozen=True)
class Labels:
    """The labels that apply to a run, and how many do not.

    `spans` has the columns of the file, and `row` (null for every element), `first` and `stop`.
    """

    spans: pl.DataFrame
    periods: int
    of_other_elements: int
    of_other_times: int

    def of_kind(self, kind: str) -> "Labels":
        return replace(self, spans=self.spans.filter(pl.col("kind") == kind))

    def truth(self, rows: range) -> Mask:
        """[element, time]: whether a label overlaps the period, for these consecutive elements."""
        own = self.spans.filter(pl.col("row").is_between(rows.start, rows.stop, closed="left"))
        everyones = self.spans.filter(pl.col("row").is_null())
        on_all = self._paint(everyones, pl.col("row").fill_null(0), height=1)
        return on_all | self._paint(own, pl.col("row") - rows.start, height=len(rows))

    def _paint(self, spans: pl.DataFrame, row: pl.Expr, height: int) -> Mask:
        rows, first, stop = spans.select(row, "first", "stop").to_numpy().T
        opened = np.zeros((height, self.periods + 1), np.int32)
        np.add.at(opened, (rows, first), 1)
        np.add.at(opened, (rows, stop), -1)
        covered: Mask = opened[:, :-1].cumsum(axis=1) > 0
        return covered


def match_labels(spans: pl.DataFrame, table: ScoreTable, source: object = "labels") -> Labels:
    """Keep the spans, as `read_spans` gives them, that touch the run. Having none is an error."""
    if spans.is_empty():
        raise InputError(source, "has no labels", "Give rows of element, start and end")
    _refuse_places(spans, source)
    rows = pl.DataFrame({"element": table.elements, "row": np.arange(len(table.elements))})
    known = spans.join(rows, "element", how="left").filter(
        pl.col("row").is_not_null() | pl.col("element").is_null()
    )
    if known.is_empty():
        named = examples(spans["element"].unique(maintain_order=True))
        cause = (
            f"none of its elements ({named}) is in the run, which has {examples(table.elements)}"
        )
        raise InputError(source, cause, "Name the elements as the data does")
    inside = known.with_columns(
        first=np.searchsorted(table.edges[1:], known["start"].to_numpy(), "right"),
        stop=np.searchsorted(table.edges[:-1], known["end"].to_numpy(), "left"),
    ).filter(pl.col("first") < pl.col("stop"))
    if inside.is_empty():
        start, end = (datetime.fromtimestamp(int(edge), UTC) for edge in table.edges[[0, -1]])
        cause = f"no label falls in the judged span, {start.isoformat()} to {end.isoformat()}"
        raise InputError(source, cause, "Check the labels' dates, --timezone and --since")
    periods = len(table.edges) - 1
    return Labels(inside, periods, spans.height - known.height, known.height - inside.height)


def _refuse_places(spans: pl.DataFrame, source: object) -> None:
    """Scores carry no topology, and a label for one site must not pass for one on all elements."""
    for place in ("site", "area"):
        if place in spans and (spans["element"].is_null() & spans[place].is_not_null()).any():
            cause = f"a label gives its {place} but no element"
            raise InputError(source, cause, "Give one row for each element affected")
