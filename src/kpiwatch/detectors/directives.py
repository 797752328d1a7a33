"""What operators have told the detectors, by time and element."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.panel import Panel, Status, TimeGrid, instant
from kpiwatch.panel.arrays import Indices, Mask, Rows
from kpiwatch.settings import AcceptedBaseline, Verdict

NORMAL, ARTEFACT, FAILURE = 1, 2, 3
CODES = {Verdict.NORMAL: NORMAL, Verdict.ARTEFACT: ARTEFACT, Verdict.FAILURE: FAILURE}
_MOST_LABELLED = 50_000_000  # periods, in one block of elements


@dataclass(frozen=True, eq=False)
class Directives:
    """`not_to_learn` has the columns `element` (null for all), `start` and `end` (instants).

    `labels` has those too, and `verdict` and `confirmed_at`. Of two that are known, the later row
    holds. None means that no labels are being supplied, and an empty table that none has come yet.
    """

    not_to_learn: pl.DataFrame | None = None
    accepted: tuple[AcceptedBaseline, ...] = ()
    labels: pl.DataFrame | None = None

    def learnable(self, panel: Panel) -> Mask:
        """The rows that may be learned from, as [element, time]."""
        present: Mask = panel.status == Status.PRESENT
        if self.not_to_learn is None:
            return present
        return present & ~covered_by(self.not_to_learn, panel.element_names, panel.grid)

    def new_baselines(self, panel: Panel) -> Mask:
        """The periods in which an accepted baseline begins, as [element, kpi, time]."""
        begins = np.zeros((panel.elements.height, len(panel.kpis), panel.grid.periods), np.bool_)
        row_of = (
            {name: row for row, name in enumerate(panel.element_names)} if self.accepted else {}
        )
        for baseline in self.accepted:
            if baseline.element is not None and baseline.element not in row_of:
                continue
            since = instant(baseline.since, panel.grid.timezone)
            if panel.grid.start <= since < panel.grid.end:
                rows = slice(None) if baseline.element is None else row_of[baseline.element]
                columns = [not baseline.kpis or kpi.name in baseline.kpis for kpi in panel.kpis]
                begins[rows, :, panel.grid.periods_before(since + 1) - 1] |= columns
        return begins


NO_DIRECTIVES = Directives()


def covered_by(spans: pl.DataFrame, names: Sequence[str], grid: TimeGrid) -> Mask:
    """The periods that overlap a span of their element, or of no element, as [element, time]."""
    row_of = {name: row for row, name in enumerate(names)}
    spans = spans.filter(pl.col("element").is_null() | pl.col("element").is_in(list(row_of)))
    firsts = np.searchsorted(grid.edges[1:], spans["start"].to_numpy(), side="right")
    stops = np.searchsorted(grid.edges[:-1], spans["end"].to_numpy())
    covered = np.zeros((len(names), grid.periods), np.bool_)
    for element, first, stop in zip(spans["element"], firsts, stops, strict=True):
        covered[row_of.get(element, slice(None)), first:stop] = True
    return covered


@dataclass(frozen=True, eq=False)
class Labelled(Rows):
    """One entry for each label, element and period, in the labels' order."""

    row: Indices
    period: Indices
    code: Indices  # of the verdict
    known: Indices  # the first period that begins with it known

    @classmethod
    def of(cls, labels: pl.DataFrame, names: Sequence[str], grid: TimeGrid) -> Labelled:
        everywhere, nowhere = len(names), -1
        place = {name: row for row, name in enumerate(names)} | {None: everywhere}
        row = np.array([place.get(name, nowhere) for name in labels["element"].to_list()], np.intp)
        first = np.searchsorted(grid.edges[1:], labels["start"].to_numpy(), "right")
        length = np.searchsorted(grid.edges[:-1], labels["end"].to_numpy()) - first
        entries = np.where(row == everywhere, everywhere, row != nowhere) * length.clip(min=0)
        if entries.sum() > _MOST_LABELLED:
            cause = f"cover more than {_MOST_LABELLED:,} periods of a few regions"
            raise InputError("--labels", cause, "Merge the labels that overlap")
        used = np.flatnonzero(entries)
        label = np.repeat(used, entries[used])
        other, later = np.divmod(
            np.arange(len(label)) - (entries.cumsum() - entries)[label], length[label]
        )
        codes, verdicts = np.zeros_like(row), labels["verdict"].gather(used).to_list()
        codes[used] = [CODES[verdict] for verdict in verdicts]
        known = np.searchsorted(grid.edges, labels["confirmed_at"].to_numpy()[label])
        return cls(row[label] % everywhere + other, first[label] + later, codes[label], known)

    def last_of_each(self, *keys: Indices) -> Indices:
        """Of the entries that agree in these keys the last, in order of the keys."""
        order = np.lexsort(keys[::-1])
        differs = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
        return order[np.append(differs, True)[: len(order)]]
