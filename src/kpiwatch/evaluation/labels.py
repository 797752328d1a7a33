"""Labelled spans, laid on a run's elements and periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.evaluation.measures import Mask
from kpiwatch.evaluation.scores import ScoreTable
from kpiwatch.ingest import Data, headings, read_labels, with_verdicts
from kpiwatch.panel import TimeGrid
from kpiwatch.panel.runs import Runs, paint
from kpiwatch.settings import Settings, Verdict


@dataclass(frozen=True)
class Labels:
    """The labels that apply to a run, and how many do not.

    `spans` has the columns of the file, `kpi` (null for every KPI), `row` (null for every
    element), `first` and `stop`.
    """

    spans: pl.DataFrame
    periods: int
    of_other_elements: int
    of_other_times: int

    def of_kind(self, kind: str) -> Labels:
        return replace(self, spans=self.spans.filter(pl.col("kind") == kind))

    @property
    def kpis(self) -> list[str]:
        """The KPIs that the labels name, as they spell them."""
        return self.spans["kpi"].drop_nulls().unique(maintain_order=True).to_list()

    def positions_among(self, kpis: Sequence[str]) -> dict[str, int]:
        """Where each KPI that the labels name stands among these, if it does."""
        found = {name: name if name in kpis else headings.find(name, kpis) for name in self.kpis}
        return {name: kpis.index(kpi) for name, kpi in found.items() if kpi}

    def truth(self, rows: range) -> Mask:
        """[element, time]: whether a label overlaps the period, for these consecutive elements."""
        return self._paint(self.spans.with_columns(column=0), rows, width=1)[:, 0]

    def truth_by_kpi(self, rows: range, kpis: Sequence[str]) -> Mask:
        """[element, kpi, time]. Labels of other KPIs are left out."""
        kpi = pl.col("kpi")
        column = kpi.replace_strict(self.positions_among(kpis), default=None, return_dtype=pl.Int64)
        own = self.spans.with_columns(column=column).drop_nulls("column")
        on_all = replace(self, spans=self.spans.filter(kpi.is_null())).truth(rows)
        return on_all[:, None] | self._paint(own, rows, len(kpis))

    def _paint(self, spans: pl.DataFrame, rows: range, width: int) -> Mask:
        def layer(chosen: pl.Expr, row: pl.Expr, height: int) -> Mask:
            runs = spans.filter(chosen).select(row * width + pl.col("column"), "first", "stop")
            covering = paint(Runs(*runs.to_numpy().T), (height * width, self.periods))
            return (covering > 0).reshape(height, width, self.periods)

        row = pl.col("row")
        own = layer(row.is_between(rows.start, rows.stop - 1), row - rows.start, len(rows))
        return own | layer(row.is_null(), row.fill_null(0), height=1)


def label_array(
    labels: Data,
    settings: Settings,
    grid: TimeGrid,
    element_names: Sequence[str],
    kpi_names: Sequence[str],
) -> Mask:
    """[element, kpi, time], from label files of either layout. A label with no KPI marks all."""
    tables, kpis = read_labels(labels, settings), list(kpi_names)
    matched = _match(tables.spans, pl.Series(element_names), grid.edges, tables.name)
    if matched.kpis and not matched.positions_among(kpis):
        cause = f"none of its KPIs ({examples(matched.kpis)}) is among {examples(kpis)}"
        raise InputError(tables.name, cause, "Name the KPIs as the data does")
    return matched.truth_by_kpi(range(len(element_names)), kpis)


def match_labels(spans: pl.DataFrame, table: ScoreTable, source: object = "labels") -> Labels:
    """Keep the spans, as `read_spans` gives them, that touch the run. Having none is an error."""
    return _match(spans, table.elements, table.edges, source)


def periods_touched(spans: pl.DataFrame, edges: NDArray[np.int64]) -> pl.DataFrame:
    """The spans that overlap a period, with the `first` such period and the `stop` after them."""
    return spans.with_columns(
        first=np.searchsorted(edges[1:], spans["start"].to_numpy(), "right"),
        stop=np.searchsorted(edges[:-1], spans["end"].to_numpy(), "left"),
    ).filter(pl.col("first") < pl.col("stop"))


def _match(
    spans: pl.DataFrame, elements: pl.Series, edges: NDArray[np.int64], source: object
) -> Labels:
    if spans.is_empty():
        raise InputError(source, "has no labels", "Give at least one event, or one value of 1")
    if "kpi" not in spans:
        spans = spans.with_columns(kpi=pl.lit(None, pl.String))
    spans = _standing(spans, elements)
    _refuse_places(spans, source)
    rows = pl.DataFrame({"element": elements, "row": np.arange(len(elements))})
    known = spans.join(rows, "element", how="left").filter(
        pl.col("row").is_not_null() | pl.col("element").is_null()
    )
    if known.is_empty():
        named = examples(spans["element"].unique(maintain_order=True))
        cause = f"none of its elements ({named}) is in the run, which has {examples(elements)}"
        raise InputError(source, cause, "Name the elements as the data does")
    inside = periods_touched(known, edges)
    if inside.is_empty():
        start, end = (datetime.fromtimestamp(int(edge), UTC) for edge in edges[[0, -1]])
        cause = f"no label falls in the judged span, {start.isoformat()} to {end.isoformat()}"
        raise InputError(source, cause, "Check the labels' dates, --timezone and --since")
    periods = len(edges) - 1
    return Labels(inside, periods, spans.height - known.height, known.height - inside.height)


def _standing(spans: pl.DataFrame, elements: pl.Series) -> pl.DataFrame:
    """Less those that were corrected, or say that nothing happened. A region may be an element."""
    if "area" in spans:
        region = pl.when(pl.col("area").is_in(elements.implode())).then("area")
        spans = spans.with_columns(pl.col("element").fill_null(region))
    if "verdict" not in spans:
        return spans
    same_span = [
        name for name in ("element", "kpi", "site", "area", "start", "end") if name in spans
    ]
    last = with_verdicts(spans).unique(same_span, keep="last", maintain_order=True)
    return last.filter(pl.col("verdict") != Verdict.NORMAL.value)


def _refuse_places(spans: pl.DataFrame, source: object) -> None:
    """Scores carry no topology, and a label for one site must not pass for one on all elements."""
    for place in ("site", "area"):
        if place in spans and (spans["element"].is_null() & spans[place].is_not_null()).any():
            cause = f"a label gives its {place} but no element"
            raise InputError(source, cause, "Give one row for each element affected")
