"""What operators have told the detectors, by time and element."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kpiwatch.panel import Panel, Status, instant
from kpiwatch.panel.arrays import Mask
from kpiwatch.settings import AcceptedBaseline


@dataclass(frozen=True, eq=False)
class Directives:
    """`not_to_learn` has the columns `element` (null for all), `start` and `end` (instants)."""

    not_to_learn: pl.DataFrame | None = None
    accepted: tuple[AcceptedBaseline, ...] = ()

    def learnable(self, panel: Panel) -> Mask:
        """The rows that may be learned from, as [element, time]."""
        present: Mask = panel.status == Status.PRESENT
        if self.not_to_learn is None:
            return present
        return present & ~covered_by(self.not_to_learn, panel)

    def new_baselines(self, panel: Panel) -> Mask:
        """The periods in which an accepted baseline begins, as [element, kpi, time]."""
        begins = np.zeros((panel.elements.height, len(panel.kpis), panel.grid.periods), np.bool_)
        for baseline in self.accepted:
            since = instant(baseline.since, panel.grid.timezone)
            if panel.grid.start <= since < panel.grid.end:
                rows = [baseline.element in (None, name) for name in panel.element_names]
                columns = [not baseline.kpis or kpi.name in baseline.kpis for kpi in panel.kpis]
                begins[:, :, panel.grid.periods_before(since + 1) - 1] |= np.outer(rows, columns)
        return begins


NO_DIRECTIVES = Directives()


def covered_by(spans: pl.DataFrame, panel: Panel) -> Mask:
    """The periods that overlap a span of their element, or of no element, as [element, time]."""
    row_of = {name: row for row, name in enumerate(panel.element_names)}
    spans = spans.filter(pl.col("element").is_null() | pl.col("element").is_in(list(row_of)))
    firsts = np.searchsorted(panel.grid.edges[1:], spans["start"].to_numpy(), side="right")
    stops = np.searchsorted(panel.grid.edges[:-1], spans["end"].to_numpy())
    covered = np.zeros(panel.status.shape, np.bool_)
    for element, first, stop in zip(spans["element"], firsts, stops, strict=True):
        covered[row_of.get(element, slice(None)), first:stop] = True
    return covered
