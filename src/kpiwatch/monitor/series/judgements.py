"""What was expected of each element and how it scored, kept so that it can be shown."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.incidents.priority import Streams
from kpiwatch.monitor.series.table import KEYS, Table
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.plan import Outcome, Witness

CURVES = ("actual", "expected", "low", "high", "sigmas")
# The bits of each that are kept. The rest are noise, which would not compress.
_BITS = np.array([0xFFFF_FFFF, 0xFFFF_FF00, 0xFFFF_FF00, 0xFFFF_FF00, 0xFFFF_0000], np.uint32)
_CURVE_ROWS = 1_024  # in a row group
_EVERYONE = ""  # no element has this name


class Judgements:
    """The curves of a row are one array, in a column that is named by its KPIs.

    With a column for each, a file's footer would take longer to read than an element's rows.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._curves = Table(workspace, "curves", row_group=_CURVE_ROWS)
        self._scores = Table(workspace, "scores", row_group=8 * _CURVE_ROWS)
        self._alarms = Table(workspace, "alarms", _last_judging_wins, row_group=1 << 20)
        self.tables = self._curves, self._scores, self._alarms

    @contextmanager
    def witness(self, since: int) -> Iterator[Witness]:
        """Keeps what it is shown of the periods from this instant on."""
        alarms: dict[bytes, pl.DataFrame] = {}  # by block, as a replay shows each again
        with self._curves.writing() as write:

            def keep(rows: Indices, outcome: Outcome) -> None:
                if outcome.panel.grid.end > since:
                    write(_curves_of(outcome, since))
                    alarms[rows.tobytes()] = _alarms_of(outcome, since)

            yield keep
        if alarms:
            with self._alarms.writing() as write:
                write(pl.concat(alarms.values()).unique(KEYS))

    def keep_scores(self, watch: Watch, since: int) -> None:
        grid, names = watch.grid, watch.findings[0].topology.elements["element"]
        each = zip(watch.model.members, watch.findings, strict=True)
        scores = {f"score:{member.manifest.detector}": own.score for member, own in each}
        for start in range(max(since, grid.start) // DAY * DAY, grid.end, DAY):
            until = grid.between(0, grid.periods_before(start + DAY))
            with self._scores.writing() as write:
                write(_rows(names, until, max(start, since), scores))

    def curves(self, names: Sequence[str], kpis: Sequence[str], grid: TimeGrid) -> Floats:
        """[element, curve, kpi, time], and NaN where nothing was kept."""
        curves = np.full((len(names), len(CURVES), len(kpis), grid.periods), np.nan, np.float32)
        found = _read(self._curves, names, grid)
        for column in found.drop(KEYS).columns:
            own, place = found.filter(found[column].is_not_null()), json.loads(column)
            known = [at for at, kpi in enumerate(kpis) if kpi in place]
            values = own[column].to_numpy().reshape(own.height, len(CURVES), len(place))
            at = (
                own["element"].to_numpy()[:, None],
                slice(None),
                known,
                own["time"].to_numpy()[:, None],
            )
            curves[at] = values[:, :, [place.index(kpis[k]) for k in known]].swapaxes(1, 2)
        return curves

    def scores(self, names: Sequence[str], grid: TimeGrid) -> dict[str, Floats]:
        """By detector, as [element, time]."""
        found, scores = _read(self._scores, names, grid), {}
        for column in found.drop(KEYS):
            own = np.full((len(names), grid.periods), np.nan, np.float32)
            own[found["element"].to_numpy(), found["time"].to_numpy()] = column.to_numpy()
            scores[column.name.removeprefix("score:")] = own
        return scores

    def alarms(self, grid: TimeGrid) -> pl.DataFrame:
        """`element`, `time`, `priority` and `alarms`, of the few rows that have any."""
        return self._alarms.read(grid.start, grid.end).filter(pl.col("element") != _EVERYONE)

    @property
    def oldest(self) -> int | None:
        return min((part.first for part in self._alarms.parts), default=None)


def _curves_of(outcome: Outcome, since: int) -> pl.DataFrame:
    panel, sigmas = outcome.panel, outcome.judged.sigmas
    curves = np.stack([panel.values.swapaxes(1, 2), *outcome.curves, sigmas]).transpose(1, 3, 0, 2)
    curves = np.ascontiguousarray(curves, np.float32)
    curves.view(np.uint32)[...] &= _BITS[:, None]
    column = json.dumps([kpi.name for kpi in panel.kpis])
    rows = {column: curves.reshape(*curves.shape[:2], -1)}
    return _rows(panel.elements["element"], panel.grid, since, rows)


def _alarms_of(outcome: Outcome, since: int) -> pl.DataFrame:
    """With a row for `_EVERYONE` in each period, which says that it was judged."""
    panel, streams = outcome.panel, vars(Streams.of_elements(outcome.judged.levels()))
    names = pl.Series([_EVERYONE]).append(panel.elements["element"])
    padded = {name: np.pad(own, ((1, 0), (0, 0))) for name, own in streams.items()}
    rows = _rows(names, panel.grid, since, padded)
    return rows.filter((pl.col("alarms") > 0) | (pl.col("element") == _EVERYONE))


def _last_judging_wins(rows: pl.DataFrame) -> pl.DataFrame:
    """An alarm that a later judging does not repeat is gone."""
    judging = (pl.col("element") == _EVERYONE).cum_sum().over("time")
    return (
        rows.with_columns(judging=judging)
        .filter(pl.col("judging") == pl.max("judging").over("time"))
        .drop("judging")
    )


def _rows(
    names: pl.Series, grid: TimeGrid, since: int, columns: dict[str, NDArray[Any]]
) -> pl.DataFrame:
    """The columns are [element, time, ...]."""
    during = slice(grid.periods_before(since), grid.periods)
    times = grid.edges[during]
    element = names.gather(np.repeat(np.arange(len(names)), len(times))).alias("element")
    own = (pl.Series(name, a[:, during].reshape(-1, *a.shape[2:])) for name, a in columns.items())
    return pl.DataFrame([element, pl.Series("time", np.tile(times, len(names))), *own])


def _read(table: Table, names: Sequence[str], grid: TimeGrid) -> pl.DataFrame:
    """With places in `names` and in the grid for keys. Rows of another grid are left out."""
    found = table.read(grid.start, grid.end, pl.col("element").is_in(list(names)))
    starts = pl.Series(grid.edges[:-1])
    found = found.filter(pl.col("time").is_in(starts.implode()))
    row = pl.col("element").cast(pl.Enum(names)).to_physical()
    return found.with_columns(row, time=starts.search_sorted(found["time"]))
