"""What was expected of each element and how it scored, kept so that it can be shown."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.monitor.series.alarms import Alarms, alarms_of
from kpiwatch.monitor.series.sheets import Sheets
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import TimeGrid
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.plan import Outcome, Witness

CURVES = ("actual", "expected", "low", "high", "sigmas")


class Judgements:
    """The band, as distances from the expected, and the sigmas keep half of their 32 bits."""

    def __init__(self, workspace: Workspace) -> None:
        blank = np.full(len(CURVES), np.nan, np.float32)
        self._values = Sheets(workspace, "values", blank[:2])
        self._bands = Sheets(workspace, "bands", _halved(blank[2:]))
        self._scores = Sheets(workspace, "scores", blank[:1])
        self.alarms = Alarms(workspace)

    @contextmanager
    def witness(self, since: int) -> Iterator[Witness]:
        """Keeps what it is shown of the periods from this instant on."""
        alarms: dict[bytes, pl.DataFrame] = {}  # by block, as a replay shows each again

        def keep(rows: Indices, outcome: Outcome) -> None:
            if outcome.panel.grid.end > since:
                self._keep_curves(outcome, outcome.panel.grid.periods_before(since))
                alarms[rows.tobytes()] = alarms_of(outcome, since)

        yield keep
        self.alarms.keep(list(alarms.values()))

    def keep_scores(self, watch: Watch, since: int) -> None:
        first, names = watch.grid.periods_before(since), watch.findings[0].topology.names
        detectors = [member.manifest.detector for member in watch.model.members]
        scores = np.stack([own.score[:, first:, None] for own in watch.findings], axis=3)
        self._scores.write(names, watch.grid.edges[first:-1], detectors, scores)

    def curves(self, names: Sequence[str], kpis: Sequence[str], grid: TimeGrid) -> Floats:
        """[element, curve, kpi, time], and NaN where nothing was kept."""
        values, bands = (e.read(names, grid.edges[:-1], kpis) for e in (self._values, self._bands))
        curves = np.concatenate([values, (bands.astype(np.uint32) << 16).view(np.float32)], axis=2)
        curves[:, :, 2:4] += curves[:, :, 1:2]
        return curves.transpose(0, 2, 3, 1)

    def scores(self, names: Sequence[str], grid: TimeGrid) -> dict[str, Floats]:
        """By detector, as [element, time]."""
        detectors = self._scores.columns(grid.start, grid.end)
        found = self._scores.read(names, grid.edges[:-1], detectors)
        return {detector: found[:, :, 0, at] for at, detector in enumerate(detectors)}

    @property
    def oldest_curve(self) -> int | None:
        return self._values.oldest

    def tidy(self, oldest: int, watermark: int) -> None:
        for sheets in (self._values, self._bands, self._scores):
            sheets.drop_before(oldest)
            sheets.compact(watermark)
        self.alarms.drop_before(oldest)
        self.alarms.compact(lambda _: True, watermark)

    def _keep_curves(self, outcome: Outcome, first: int) -> None:
        panel, (expected, low, high) = outcome.panel, outcome.curves()
        labels = panel.element_names, panel.grid.edges[first:-1], [k.name for k in panel.kpis]

        def layered(*curves: Floats) -> Floats:
            each = [own.swapaxes(1, 2)[:, first:] for own in curves]
            return np.stack(each, axis=2, dtype=np.float32)

        self._values.write(*labels, layered(panel.values.swapaxes(1, 2), expected))
        with np.errstate(invalid="ignore"):  # an infinite band is none
            bands = layered(low - expected, high - expected, outcome.judged.sigmas)
        self._bands.write(*labels, _halved(bands))


def _halved(values: Floats) -> NDArray[np.uint16]:
    """As bfloat16, rounded towards zero, so that a band never passes a KPI's bounds."""
    return (values.view(np.uint32) >> 16).astype(np.uint16)
