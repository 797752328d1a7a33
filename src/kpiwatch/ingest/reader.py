"""The steps of a read, in order."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import columns, duplicates, limits
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.aliases import read_aliases
from kpiwatch.ingest.assembly import Assembly, Block, Blocks
from kpiwatch.ingest.cell_tables import with_topology
from kpiwatch.ingest.counters.choice import with_choice
from kpiwatch.ingest.counters.cumulative import find_cumulative
from kpiwatch.ingest.counters.names import folded
from kpiwatch.ingest.counters.recipe import Recipe, write_recipe
from kpiwatch.ingest.dataset import Dataset
from kpiwatch.ingest.families import Classes
from kpiwatch.ingest.gathering import Gathered, gather
from kpiwatch.ingest.identity import identify
from kpiwatch.ingest.resampling import resampled, rule_of
from kpiwatch.ingest.roles import ColumnSummary, describe_kpis
from kpiwatch.ingest.roll_up import rolled_up
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.sources import Data, is_named_as_correction, name_of
from kpiwatch.ingest.table import check_width
from kpiwatch.ingest.timeline import Timeline, lay_out
from kpiwatch.panel import Kpi
from kpiwatch.progress import Progress, no_progress
from kpiwatch.settings import Settings


def read(
    data: Data,
    settings: Settings,
    expected_step: int | None = None,
    expected_kpis: Sequence[Kpi] = (),
    progress: Progress = no_progress,
) -> Dataset:
    """Read files, folders, globs or frames as one data set.

    `expected_step` is the period, in seconds, of data that has too few times to show its own.
    `expected_kpis` are a model's, whose rules for resampling hold whatever these values suggest.
    """
    name, notes, options = name_of(data), Notes(), settings.read
    aliases = read_aliases(settings)
    found = gather(data, settings, notes, progress, settings.computes)
    classes, tables = chosen_tables(found, name, settings, notes)
    tables, timeline = lay_out(tables, name, settings, notes, expected_step)
    elements = identify(classes.families(tables), aliases, options, notes)
    described = with_topology(elements, found.elements_tables, aliases, settings, notes)
    recipe = _recipe(found, tables, classes, name, settings, expected_kpis, notes)
    check_size(name, tables, described.height, timeline.grid.periods, recipe)

    positions = columns.positions(tables, recipe.counters)
    assembly = Assembly(tables, timeline, elements, positions, recipe, options.duplicates)
    if options.cumulative is None:
        cumulative = tuple(find_cumulative(recipe.counters, assembly.first_counters()))
        if cumulative and not all(table.is_precise for table in tables):
            stated = settings.reading(cumulative=cumulative)
            return read(data, stated, expected_step, expected_kpis, progress)
        recipe = replace(recipe, cumulative=cumulative)
    if recipe.cumulative:
        notes.add(f"Took the rise in each period of {examples(recipe.cumulative)} (--cumulative)")
    room = limits.XML_MEMORY_BYTES if tables[-1].layout.is_xml else None
    blocks = assembly.run(recipe, bool(options.resample or options.roll_up_to), Shelf(room))
    judge_rows(blocks, described["element"], tables, timeline, recipe, name, settings, notes)

    summaries = columns.summarise(recipe.kpis, columns.in_percent(tables), blocks.blocks)
    kpis = describe_kpis(summaries, recipe.described, timeline.grid.step_seconds)
    account = notes.account(sum(table.count for table in tables))
    dataset = Dataset(
        name, timeline.grid, described, kpis, account, recipe, settings, aliases, blocks
    )
    return coarsened(dataset, summaries, expected_kpis)


def chosen_tables(
    found: Gathered, name: str, settings: Settings, notes: Notes
) -> tuple[Classes, list[Rows]]:
    classes = Classes(found.kpi_tables, found.census.values)
    tables = classes.choose(name, settings.read, notes)
    if not tables:  # XML, of which the options select nothing
        _recipe(found, tables, classes, name, settings, (), notes)
        raise InputError(name, "none of its values could be read", "Check the files")
    return classes, tables


def coarsened(
    dataset: Dataset, summaries: Sequence[ColumnSummary], expected: Sequence[Kpi]
) -> Dataset:
    """Resampled and rolled up, where its settings ask for that."""
    options, described = dataset.settings.read, dataset.recipe.described
    if not options.resample and not options.roll_up_to:
        return dataset
    rules = {kpi.name: rule_of(kpi, own) for kpi, own in zip(dataset.kpis, summaries, strict=True)}
    rules |= {name: given.roll_up for name, given in described.items() if given.roll_up}
    rules |= {kpi.name: kpi.roll_up for kpi in expected if kpi.roll_up}
    dataset = resampled(dataset, options.resample, rules) if options.resample else dataset
    return rolled_up(dataset, options.roll_up_to, rules) if options.roll_up_to else dataset


def _recipe(
    found: Gathered,
    tables: list[Rows],
    classes: Classes,
    name: str,
    settings: Settings,
    expected: Sequence[Kpi],
    notes: Notes,
) -> Recipe:
    """The choice is made among all counters that there are, also those that were left unread."""
    counters = columns.unite(tables)
    seen = columns.unite(tables, found.census.counters_of(classes.chosen))
    may_lack = {folded(kpi.name) for kpi in expected}  # a model carries on without some KPIs
    return write_recipe(counters, name, with_choice(seen, settings, notes), may_lack, notes)


def check_size(name: str, tables: list[Rows], elements: int, periods: int, recipe: Recipe) -> None:
    kpis = max(len(recipe.counters), len(recipe.kpis))
    check_width(name, kpis)
    shape = f"{counted(elements, 'element')} x {periods:,} periods x {counted(kpis, 'KPI')}"
    if periods * kpis > limits.POINTS_PER_ELEMENT:
        raise InputError(
            name,
            f"{shape} is over the limit of {limits.POINTS_PER_ELEMENT:,} values for one element",
            "Choose fewer KPIs with --kpi-columns, or less time with --keep-from",
        )
    points, values = elements * periods * kpis, sum(table.values for table in tables)
    if points > limits.SMALL_PANEL and values < limits.FILLED_PANEL * points:
        raise InputError(
            name,
            f"its {values:,} values would fill under {limits.FILLED_PANEL:.0%} of {shape}",
            "Check --element-columns and --period, or read unlike tables in separate runs",
        )


def judge_rows(
    blocks: Blocks[Block],
    names: pl.Series,
    tables: list[Rows],
    timeline: Timeline,
    recipe: Recipe,
    source: str,
    settings: Settings,
    notes: Notes,
) -> None:
    """Whether the rows, as they fell into place, show that something was misread."""
    options, grid = settings.read, timeline.grid
    tally = duplicates.Tally.joined([block.tally for block in blocks.blocks], blocks.place)
    if not tally.element_rows.any():
        cause = f"there is no number in {examples(recipe.kpis)}"
        raise InputError(source, cause, "Check the export and its columns")
    duplicates.judge_repeats(tally, names, timeline, source, options.duplicates, notes)
    are_meant = any(each.layout.is_xml or is_named_as_correction(each.name) for each in tables)
    duplicates.judge_corrections(
        tally, names, grid, source, are_meant or bool(options.duplicates), notes
    )
    is_stated = bool(options.period) or tables[-1].layout.is_xml
    duplicates.judge_strides(tally, names, grid.step_seconds, source, is_stated, notes)
    if suspect := sum(block.suspect_rows for block in blocks.blocks):
        notes.add(f"Suspect or incomplete, and not learned from: {counted(suspect, 'row')}")
