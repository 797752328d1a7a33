"""A read in two halves, for data that comes a file at a time.

No single file need hold what a KPI is made of: the previous reading of a cumulative counter, the
other counters of a formula, the rest of an hour or of a site. So the first half gives counters as
they were written, to be stored, and the second makes KPIs of any stretch of them.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.ingest import columns, topology
from kpiwatch.ingest.account import Account, Notes
from kpiwatch.ingest.aliases import read_aliases
from kpiwatch.ingest.assembly import Assembly, Block, Blocks, make_block
from kpiwatch.ingest.cell_tables import overlaid
from kpiwatch.ingest.counters.choice import Wanted, with_choice
from kpiwatch.ingest.counters.cumulative import find_cumulative
from kpiwatch.ingest.counters.names import folded
from kpiwatch.ingest.counters.recipe import Recipe, write_recipe
from kpiwatch.ingest.dataset import Dataset
from kpiwatch.ingest.gathering import gather
from kpiwatch.ingest.identity import identify
from kpiwatch.ingest.kernels import Values
from kpiwatch.ingest.layout import is_span_table
from kpiwatch.ingest.reader import check_size, chosen_tables, coarsened, judge_rows
from kpiwatch.ingest.roles import describe_kpis
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.sources import Data, Sources, name_of
from kpiwatch.ingest.strays import Feed
from kpiwatch.ingest.timeline import lay_out
from kpiwatch.panel import Kpi, Status, TimeGrid, block_size, sample_size
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.progress import no_progress
from kpiwatch.resources import map_blocks
from kpiwatch.settings import Settings


@dataclass(frozen=True)
class Readings:
    """`take` gives some elements' counters as [element, time, counter], and the suspect rows."""

    grid: TimeGrid
    elements: pl.DataFrame  # sorted by name
    counters: tuple[str, ...]
    percent: Collection[str]  # the folded names of those that were written like `98%`
    take: Callable[[Indices], tuple[Values, Mask]]

    @property
    def block_size(self) -> int:
        return block_size(self.grid.periods * len(self.counters))

    def block_rows(self) -> list[Indices]:
        count, size = self.elements.height, self.block_size
        return np.split(np.arange(count), range(size, count, size))


@dataclass(frozen=True)
class Delivery:
    """`twice` pairs the periods that a time without an offset may mean when the clocks go back."""

    name: str
    readings: Readings
    account: Account
    named_by: tuple[str, ...] = ()
    twice: tuple[tuple[int, int], ...] = ()
    elements_tables: tuple[str, ...] = ()


def read_counters(data: Data, settings: Settings, step: int | None, feed: Feed) -> Delivery:
    """`step` is the period of the data so far, in seconds."""
    name, notes, options = name_of(data), Notes(), settings.read
    aliases = read_aliases(settings)
    found = gather(data, settings, notes, no_progress, is_precise=True)
    classes, tables = chosen_tables(found, name, settings, notes)
    tables, timeline = lay_out(tables, name, settings, notes, step, feed)
    elements = identify(classes.families(tables), aliases, options, notes)
    given = elements.table, elements.named_by, found.elements_tables
    described, _ = overlaid(*given, aliases, options, notes)
    seen = columns.unite(tables, found.census.counters_of(classes.chosen))
    wanted = Wanted.by(with_choice(seen, settings, notes))
    counters = [each for each in columns.unite(tables) if wanted is None or each in wanted]
    if not counters:
        raise InputError(name, "it has none of the counters that are read", "Check kpi_columns")
    recipe = Recipe({each: each for each in counters}, {})
    check_size(name, tables, described.height, timeline.grid.periods, recipe)
    positions = columns.positions(tables, counters)
    assembly = Assembly(tables, timeline, elements, positions, recipe, options.duplicates)
    blocks = assembly.run(recipe, False, Shelf(), keeps_precision=True)
    judge_rows(blocks, described["element"], tables, timeline, recipe, name, settings, notes)

    def take(rows: Indices) -> tuple[Values, Mask]:
        values, status = blocks.take(rows)
        return values, status == Status.SUSPECT

    pairs = np.concatenate(timeline.periods, axis=1)
    return Delivery(
        name,
        Readings(timeline.grid, described, tuple(counters), columns.in_percent(tables), take),
        notes.account(sum(table.count for table in tables)),
        elements.named_by,
        tuple({(min(pair), max(pair)) for pair in pairs[:, pairs[0] != pairs[1]].T.tolist()}),
        tuple(found.elements_tables),
    )


def lists_elements(file: Data, settings: Settings) -> bool:
    """Whether a file that holds no KPIs says where elements are."""
    with suppress(InputError):
        tables = Sources(settings.read, Notes()).tables(file)
        return any(topology.is_elements_table(each) and not is_span_table(each) for each in tables)
    return False


def derive(
    readings: Readings, name: str, settings: Settings, known: Sequence[Kpi] | None = None
) -> Dataset:
    """`known` are a model's KPIs. With them, nothing is guessed from so few values."""
    notes, options, grid = Notes(), settings.read, readings.grid
    chosen = with_choice(readings.counters, settings, notes)
    may_lack = {folded(kpi.name) for kpi in known or ()}
    recipe = write_recipe(readings.counters, name, chosen, may_lack, notes)
    used = [readings.counters.index(each) for each in recipe.counters]

    def counters(rows: Indices) -> tuple[Values, Mask]:
        values, is_suspect = readings.take(rows)
        return values.take(used, axis=2), is_suspect

    if options.cumulative is None:
        size = sample_size(grid.periods * len(readings.counters))
        sample, _ = counters(np.arange(readings.elements.height)[:size])
        recipe = replace(recipe, cumulative=tuple(find_cumulative(recipe.counters, sample)))
    shelf, with_terms = Shelf(), bool(options.resample or options.roll_up_to)

    def make(rows: Indices) -> Block:
        repeats = np.zeros((len(rows), grid.periods), np.uint8)
        return make_block((*counters(rows), repeats), recipe, grid, with_terms, shelf)

    places = np.arange(readings.elements.height, dtype=np.int32)
    blocks = Blocks(list(map_blocks(make, readings.block_rows())), places, readings.block_size)
    summaries = columns.summarise(recipe.kpis, readings.percent, blocks.blocks)
    if known is None:
        kpis = describe_kpis(summaries, recipe.described, grid.step_seconds)
    else:
        by_name = {kpi.name: kpi for kpi in known}
        kpis = tuple(by_name.get(each, Kpi(each)) for each in recipe.kpis)
    account = notes.account(0)
    dataset = Dataset(name, grid, readings.elements, kpis, account, recipe, settings, {}, blocks)
    return coarsened(dataset, summaries, known or ())
