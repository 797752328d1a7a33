"""Every counter as it was delivered, and what is known of the elements and the feed."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from kpiwatch.errors import InputError
from kpiwatch.folders import is_present
from kpiwatch.ingest import Dataset, limits
from kpiwatch.ingest.aliases import read_aliases
from kpiwatch.ingest.counters.names import folded
from kpiwatch.ingest.kernels import Values
from kpiwatch.ingest.readings import Delivery, Readings, derive
from kpiwatch.ingest.strays import Feed
from kpiwatch.monitor.series.fleet import Fleet
from kpiwatch.monitor.series.parts import Part
from kpiwatch.monitor.series.table import KEYS, Table, during
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY, Kpi, Panel, TimeGrid
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.resources import map_blocks
from kpiwatch.settings import Settings

COUNTERS = pl.selectors.starts_with("counter:")
_REMEMBERED = ("date_order", "element_columns", "object_class", "kpi_sets", "kpi_columns")
_USUAL_SECONDS = 3 * DAY  # of earlier data, by which a roll-up makes up for missing rows


class Ledger(BaseModel):
    """`settled` are keys of `[read]` that earlier files showed, and a single one may not."""

    grid: TimeGrid  # of no periods; it only says where they begin
    counters: dict[str, int] = {}  # and when each was first seen
    percent: frozenset[str] = frozenset()
    named_by: tuple[str, ...] = ()
    settled: dict[str, Any] = {}


class Measurements:
    """It needs no database, so data is taken in while that is down."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._path = workspace, workspace.store / "ledger.json"
        self.table, self._lock = Table(workspace, "measurements", _by_value), threading.Lock()
        self.aliases = read_aliases(workspace.settings)
        self.fleet, self.ledger = Fleet(workspace, self.aliases), None
        if is_present(self._path):
            self.ledger = Ledger.model_validate_json(self._path.read_bytes())
            if (zone := self.ledger.grid.timezone) != workspace.settings.timezone:
                fix = "Set it back, or move archive/ into the inbox of a new workspace"
                raise InputError("timezone", f"this workspace's data was read in {zone}", fix)

    @property
    def step(self) -> int | None:
        return self.ledger.grid.step_seconds if self.ledger else None

    @property
    def feed(self) -> Feed:
        oldest, now = self.table.oldest, self._workspace.clock()
        if oldest is None:
            return Feed(now)
        return Feed(now, (oldest, max(part.last for part in self.table.parts)), self.fleet.size)

    def elements(self) -> pl.DataFrame:
        return self.fleet.described(self._known.named_by)

    def grid(self, start: int, end: int) -> TimeGrid:
        return self._known.grid.spanning(start, end)

    def add(self, delivery: Delivery) -> None:
        """Only rows that bring something new are stored, so a repeat changes nothing."""
        readings = delivery.readings
        with self._lock:
            spelt = self._enter(delivery)
            readings = replace(readings, grid=self._nearest(readings.grid), counters=spelt)
            self.fleet.enter(readings.elements, readings.grid.start)
            stored = self.readings(readings.grid, readings.elements, spelt)
            grid, news = readings.grid, partial(_news, readings, stored, delivery.twice)
            values = readings.elements.height * grid.periods * len(spelt)
            with self.table.writing(grid.start, grid.end, values) as write:
                for rows in map_blocks(news, readings.block_rows()):
                    write(rows)

    def dataset(self, start: int, end: int, settings: Settings) -> Dataset:
        """The KPIs of the elements that reported in this time, described anew."""

        def reporting(parts: list[Part]) -> pl.DataFrame:
            rows = pl.concat(self.table.scan(part).select(KEYS) for part in parts)
            return rows.filter(during(start, end)).select("element").unique().collect()

        names = self.table.query(start, end, reporting)["element"].replace(self.aliases)
        elements = self.elements().filter(pl.col("element").is_in(names.unique().implode()))
        if elements.is_empty():
            raise InputError("the workspace", "it has no data to learn from", "Deliver some")
        return self._derived(self.grid(start, end), elements, settings, None)

    def chunk(
        self, grid: TimeGrid, settings: Settings, kpis: Sequence[Kpi], elements: pl.DataFrame
    ) -> Panel:
        """Some periods of a model's KPIs. `settings` are the model's."""
        read, step = settings.read, self._known.grid.step_seconds
        lead = _USUAL_SECONDS if read.resample or read.roll_up_to else 0
        lead += 2 * step * bool(read.cumulative)
        data = self._derived(self.grid(grid.start - lead, grid.end), elements, settings, kpis)
        first = data.grid.periods_before(grid.start)
        blocks = [
            data.take(rows).between(first, first + grid.periods) for rows in data.block_rows()
        ]
        return Panel.join(blocks)

    def hinted(self, settings: Settings, *without: str) -> Settings:
        """With what earlier files settled, where the user has not."""
        settled = self.ledger.settled if self.ledger else {}
        hints = {key: value for key, value in settled.items() if key not in without}
        if settings.read.kpi_sets or settings.read.kpi_columns:
            hints = {key: value for key, value in hints.items() if not key.startswith("kpi_")}
        return settings.model_copy(update={"read": settings.read.over(hints)})

    @property
    def _known(self) -> Ledger:
        if self.ledger is None:
            raise InputError("the workspace", "it has no data yet", "Deliver some")
        return self.ledger

    def _derived(
        self, grid: TimeGrid, elements: pl.DataFrame, given: Settings, kpis: Sequence[Kpi] | None
    ) -> Dataset:
        readings = self.readings(grid, elements, tuple(self._known.counters))
        return derive(readings, "the workspace", self.hinted(given), kpis)

    def _enter(self, delivery: Delivery) -> tuple[str, ...]:
        """The delivery's counters, spelt as they first were."""
        readings, found = delivery.readings, delivery.account.settled
        old = self.ledger or Ledger(grid=readings.grid.between(0, 0))
        spelling = {folded(name): name for name in (*readings.counters, *old.counters)}
        spelt = tuple(spelling[folded(name)] for name in readings.counters)
        if len(spelling) > limits.COLUMNS:
            cause = f"it would bring the workspace to over {limits.COLUMNS:,} counters"
            raise InputError(delivery.name, cause, "Choose some with kpi_columns under [read]")
        new = {name: readings.grid.start for name in spelt if name not in old.counters}
        ledger = Ledger(
            grid=old.grid,
            counters=old.counters | new,
            percent=old.percent | set(readings.percent),
            named_by=old.named_by or delivery.named_by,
            settled={key: found[key] for key in _REMEMBERED if key in found} | old.settled,
        )
        if ledger != self.ledger:
            with self._workspace.writing(self._path) as draft:
                draft.write_text(ledger.model_dump_json(), encoding="utf-8")
            self.ledger = ledger
        return spelt

    def _nearest(self, own: TimeGrid) -> TimeGrid:
        """A lone stamp that is a few minutes off makes a grid of its own."""
        step = own.step_seconds
        return replace(self.grid(own.start - step // 2, own.start + 3 * step), periods=own.periods)

    def readings(
        self, grid: TimeGrid, elements: pl.DataFrame, counters: tuple[str, ...]
    ) -> Readings:
        def take(rows: Indices) -> tuple[Values, Mask]:
            names, element = elements["element"].gather(rows), pl.col("element")
            wanted = element.is_between(pl.lit(names[0]), pl.lit(names[-1]))
            if self.aliases:
                wanted |= element.is_in(list(self.aliases))
            found = self.table.read(grid.start, grid.end, wanted)
            if self.aliases and found.height:
                found = _by_value(found.with_columns(element.replace(self.aliases)))
            return _as_arrays(found, names, grid, counters)

        return Readings(grid, elements, counters, self._known.percent, take)


def _as_arrays(
    found: pl.DataFrame, names: pl.Series, grid: TimeGrid, counters: Sequence[str]
) -> tuple[Values, Mask]:
    """A suspect value counts only where there is no other, whichever came later."""
    shape = len(names), grid.periods
    values, is_suspect = np.full((*shape, len(counters)), np.nan), np.zeros(shape, np.bool_)
    row = pl.col("element").cast(pl.Enum(names), strict=False).to_physical()
    if (found := found.with_columns(row).drop_nulls("element")).is_empty():
        return values, is_suspect
    blank = pl.repeat(None, found.height, dtype=pl.Float64, eager=True)
    given = pl.DataFrame(
        [found.get_column(f"counter:{n}", default=blank).alias(n) for n in counters]
    )
    own, doubted = given.to_numpy(order="c"), found["suspect"].to_numpy()
    element, period = (
        found["element"].to_numpy(),
        np.searchsorted(grid.edges, found["time"].to_numpy()),
    )
    values[element[~doubted], period[~doubted]] = own[~doubted]
    at = element[doubted], period[doubted]
    stands_in = np.isnan(values[at]) & ~np.isnan(own[doubted])
    values[at], is_suspect[at] = (
        np.where(stands_in, own[doubted], values[at]),
        stands_in.any(axis=1),
    )
    return values, is_suspect


def _news(
    given: Readings, stored: Readings, twice: Sequence[tuple[int, int]], rows: Indices
) -> pl.DataFrame:
    """Of a time that comes twice in autumn, a second, different row is the second coming."""
    (values, is_suspect), (old, was_suspect) = given.take(rows), stored.take(rows)
    for first, second in twice:
        differs = (np.abs(values[:, first] - old[:, first]) > 0).any(axis=1)
        again = differs & np.isnan(values[:, second]).all(axis=1)
        values[again, second], is_suspect[again, second] = (
            values[again, first],
            is_suspect[again, first],
        )
        values[again, first] = np.nan
    has_value = ~np.isnan(values)
    is_new = (has_value & (values != old)).any(axis=2)
    is_new |= has_value.any(axis=2) & was_suspect & ~is_suspect
    element, period = np.nonzero(is_new)
    own = np.asfortranarray(values[element, period], np.float64).T
    named = zip(given.counters, own, strict=True)
    return pl.DataFrame(
        [
            given.elements["element"].gather(rows[element]),
            pl.Series("time", given.grid.edges[period]),
            pl.Series("suspect", is_suspect[element, period]),
            *(pl.Series(f"counter:{name}", each, nan_to_null=True) for name, each in named),
        ]
    )


def _by_value(rows: pl.DataFrame) -> pl.DataFrame:
    """Files hold different counters of one row. Suspect values are kept apart from the others."""
    keys = [*KEYS, "suspect"]
    is_repeated = rows.select(keys).is_duplicated()
    if not is_repeated.any():
        return rows
    merged = rows.filter(is_repeated).group_by(keys).agg(COUNTERS.drop_nulls().last())
    return pl.concat([rows.filter(~is_repeated), merged], how="diagonal")
