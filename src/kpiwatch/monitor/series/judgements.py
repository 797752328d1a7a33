"""What was expected of each element and how it scored, kept so that it can be shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.monitor.series.table import Table
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.plan import Outcome, Witness

CURVES = ("actual", "expected", "low", "high")


class Judgements:
    """Columns are named `expected:KPI`, `score:DETECTOR` and so on."""

    def __init__(self, workspace: Workspace) -> None:
        self.curves = Table(workspace, "curves")
        self.scores = Table(workspace, "scores")
        self.timeline = Table(workspace, "timeline")  # its elements are areas, sites or hosts
        self.tables = self.curves, self.scores, self.timeline

    @contextmanager
    def witness(self, since: int) -> Iterator[Witness]:
        """Keeps the curves of the blocks that it is shown, from this instant on."""
        with self.curves.writing() as write:

            def keep(_: Indices, outcome: Outcome) -> None:
                panel = outcome.panel
                if panel.grid.end > since:
                    curves = zip(
                        CURVES, (panel.values.swapaxes(1, 2), *outcome.curves), strict=True
                    )
                    columns = {
                        f"{name}:{kpi.name}": curve[:, column]
                        for name, curve in curves
                        for column, kpi in enumerate(panel.kpis)
                    }
                    write(_rows(panel.elements["element"], panel.grid, since, columns))

            yield keep

    def keep(self, watch: Watch, since: int) -> None:
        grid, lead = watch.grid, watch.findings[0]
        names, groups = lead.topology.elements["element"], lead.timeline.names.fill_null("")
        each = zip(watch.model.members, watch.findings, strict=True)
        scores = {f"score:{member.manifest.detector}": own.score for member, own in each}
        for start in range(max(since, grid.start) // DAY * DAY, grid.end, DAY):
            until = grid.between(0, grid.periods_before(start + DAY))
            with self.scores.writing() as write:
                write(_rows(names, until, max(start, since), scores))
        with self.timeline.writing() as write:
            write(_rows(groups, grid, since, vars(lead.timeline.streams)))


def _rows(
    names: pl.Series, grid: TimeGrid, since: int, columns: dict[str, NDArray[Any]]
) -> pl.DataFrame:
    """The columns are [element, time]."""
    during = slice(grid.periods_before(since), grid.periods)
    times = grid.edges[during]
    element = names.gather(np.repeat(np.arange(len(names)), len(times))).alias("element")
    own = (pl.Series(name, each[:, during].ravel()) for name, each in columns.items())
    return pl.DataFrame([element, pl.Series("time", np.tile(times, len(names))), *own])
