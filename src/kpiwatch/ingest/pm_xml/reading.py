"""Many XML files as a few tables of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl
lazy from joblib import Parallel, delayed  # slow to import

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import limits, objects
from kpiwatch.ingest.account import Notes, first_and_more
from kpiwatch.ingest.archives import DamagedError, File
from kpiwatch.ingest.counters.choice import Wanted
from kpiwatch.ingest.descriptions import Descriptions
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.layout import Layout
from kpiwatch.ingest.pm_xml.harvest import Group, Harvest, harvest, passages_in
from kpiwatch.ingest.pm_xml.passage import Census, Selection, Stamp
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.spacing import parse_period, period_text
from kpiwatch.ingest.table import NoKpisError
from kpiwatch.progress import Progress
from kpiwatch.resources import resources
from kpiwatch.settings import Settings

_COLUMNS = ("object", "site")
_SURVEYED_VALUES = 200_000  # of each of three files
_TASK_BYTES = 16 << 20
_LARGE_BYTES = 128 << 20  # such a file's values are not sent between processes
_PARALLEL_BYTES = 96 << 20  # less is read before the processes have started


@dataclass
class Measurements:
    """`census` counts also what was not selected."""

    tables: list[Rows] = field(default_factory=list)
    census: Census = field(default_factory=Census)
    refused: list[InputError] = field(default_factory=list)


def read_xml(
    files: list[File], settings: Settings, notes: Notes, progress: Progress
) -> Measurements:
    """A few files suggest what to select. Where the rest prove that wrong, all are read again."""
    selection = _selection(_survey(files), settings)
    keeper = _read(files, selection, progress)
    taken = set(filter(selection.takes, keeper.census.values))
    if taken != objects.choose_classes(keeper.census.values, settings.read.object_class):
        keeper = _read(files, _selection(keeper.census, settings), progress)
    return Measurements(keeper.tables(settings, notes), keeper.census, keeper.refused)


def _survey(files: list[File]) -> Census:
    census = Census()
    for at in {0, len(files) // 2, len(files) - 1}:
        own = Census()
        try:
            for _ in passages_in(files[at], Selection(frozenset()), own):
                if own.values.total() > _SURVEYED_VALUES:
                    break
        except DamagedError, NoKpisError:
            continue  # it is reported when its turn comes
        census.add(own)
    return census


def _selection(census: Census, settings: Settings) -> Selection:
    asked = settings.read.object_class
    classes = objects.choose_classes(census.values, asked)
    wanted = Wanted.by(settings) or Wanted.among(census.counters_of(classes), settings)
    if not asked and all(map(objects.is_cell, classes)):
        return Selection(None, wanted)
    return Selection(frozenset(kind.casefold() for kind in asked or classes), wanted)


def _read(files: list[File], selection: Selection, progress: Progress) -> _Keeper:
    keeper = _Keeper()
    for each in _harvests(files, selection):
        keeper.keep(each)
        progress("Reading", len(keeper.flaws) + len(keeper.refused), len(files))
    return keeper


def _harvests(files: list[File], selection: Selection) -> Iterator[Harvest]:
    """In the files' order. lxml holds the interpreter's lock, so threads would not help."""
    if cluster := resources().cluster:
        tasks = list(_tasks(files))
        outcomes = cluster.map(partial(harvest, selection=selection), tasks)
        for task, each in zip(tasks, outcomes, strict=True):
            is_doubtful = any(isinstance(refusal, DamagedError) for refusal in each.refused)
            yield harvest(task, selection) if is_doubtful else each  # a worker may not see a file
        return
    for is_large, some in groupby(files, lambda file: file.likely_size > _LARGE_BYTES):
        tasks = list(_tasks(list(some)))
        processes = min(resources().threads, len(tasks))
        if is_large or len(tasks) * _TASK_BYTES < _PARALLEL_BYTES or processes == 1:
            yield from (harvest(task, selection, limits.XML_MEMORY_BYTES) for task in tasks)
            continue
        parallel = Parallel(processes, return_as="generator", batch_size=1)
        yield from parallel(delayed(harvest)(task, selection) for task in tasks)


def _tasks(files: list[File]) -> Iterator[list[File]]:
    starts = np.cumsum([0, *(file.likely_size for file in files)]) // _TASK_BYTES
    for _, numbered in groupby(enumerate(files), lambda each: starts[each[0]]):
        yield [file for _, file in numbered]


@dataclass
class _Table:
    """The rows of one length of period, whose stamps all mark its start or all its end."""

    rows: Rows
    stamps: dict[Stamp, int] = field(default_factory=dict)
    first_kpi: dict[tuple[str, ...], int] = field(default_factory=dict)

    def add(self, group: Group, description: Codes, stamps: list[Stamp], shelf: Shelf) -> None:
        _, stamp, suspect = group.keys[:]
        used, stamp = np.unique(stamp, return_inverse=True)
        codes = [self.stamps.setdefault(stamps[at], len(self.stamps)) for at in used]
        if group.counters not in self.first_kpi:
            self.first_kpi[group.counters] = len(self.rows.kpis)
            self.rows.kpis += group.counters
        kpi = np.full(len(stamp), self.first_kpi[group.counters], np.int32)
        keys = description, np.array(codes, np.int32)[stamp], kpi
        self.rows.add(*keys, group.values[:], suspect.astype(bool), shelf)

    def finished(self, name: str, lists: set[str]) -> Rows:
        schema = {"day_first": pl.Int64, "offset": pl.Int64}
        stamps = pl.DataFrame([each[2:] for each in self.stamps], schema, orient="row")
        self.rows.stamps = stamps.select(
            pl.lit(None, pl.String).alias("text"),
            "day_first",
            month_first="day_first",
            offset="offset",
            has_clock=True,
        )
        self.rows.name = name
        self.rows.kpis = [None if kpi in lists else kpi for kpi in self.rows.kpis]
        return self.rows


class _Keeper:
    def __init__(self) -> None:
        self.census, self.refused = Census(), list[InputError]()
        self.flaws: dict[str, dict[str, int]] = {}  # of each file that was read
        self._shelf = Shelf(limits.XML_MEMORY_BYTES)
        self._descriptions = Descriptions("XML", _COLUMNS, objects_in=_COLUMNS[0])
        self._tables: dict[tuple[int, str], _Table] = {}
        self._lists: set[str] = set()
        self._unreadable: dict[str, str] = {}

    def keep(self, harvest: Harvest) -> None:
        self.census.add(harvest.census)
        self.refused += harvest.refused
        self.flaws |= harvest.read
        if not harvest.groups:
            return
        names = pl.DataFrame(
            list(harvest.objects), dict.fromkeys(_COLUMNS, pl.String), orient="row"
        )
        codes, stamps = self._descriptions.codebook.encode(names), list(harvest.stamps)
        for group in harvest.groups:
            own, stamp, _ = group.keys[:]
            self._table(stamps[stamp[0]]).add(group, codes[own], stamps, self._shelf)
            self._lists |= group.lists
            self._unreadable = group.unreadable | self._unreadable

    def _table(self, stamp: Stamp) -> _Table:
        if stamp[:2] not in self._tables:
            layout = Layout((stamp.marks,), _COLUMNS, None, (), period=stamp.seconds, is_xml=True)
            self._tables[stamp[:2]] = _Table(Rows("", layout, self._descriptions))
        return self._tables[stamp[:2]]

    def tables(self, settings: Settings, notes: Notes) -> list[Rows]:
        for name, flaws in self.flaws.items():
            for flaw in flaws:
                notes.warn(flaw, name)
        if not self._tables:
            return []
        name = self._descriptions.source = first_and_more(list(self.flaws))
        notes.add("the layout is that of performance files in XML", name)
        notes.record("layouts", [{"tables": list(self.flaws), "format": "XML"}])
        if self._lists:
            notes.add(
                f"Left out histograms, which are not one number: {examples(sorted(self._lists))}"
            )
        if texts := {n: text for n, text in self._unreadable.items() if n not in self._lists}:
            notes.add(f"Treated text as missing: {examples(texts.values())} in {examples(texts)}")
        seconds = self._period(settings, notes)
        chosen = (table for key, table in self._tables.items() if key[0] == seconds)
        return [table.finished(name, self._lists) for table in chosen]

    def _period(self, settings: Settings, notes: Notes) -> int:
        """A node's daily job counts the same traffic as its quarter-hourly one."""
        values: dict[int, int] = {}
        for (seconds, _), table in sorted(self._tables.items()):
            values[seconds] = values.get(seconds, 0) + table.rows.values
        asked = parse_period(settings.read.period) if settings.read.period else 0
        chosen = asked if asked in values else max(values, key=values.__getitem__)
        if not asked and 2 * values[chosen] <= sum(values.values()):
            cause = (
                f"it has periods of {', '.join(map(period_text, values))}, and none has most values"
            )
            fix = f"Choose one, as with --period {period_text(chosen)}; the rest is then skipped"
            raise InputError(self._descriptions.source, cause, fix)
        for other in (seconds for seconds in values if seconds != chosen):
            (notes.add if asked else notes.warn)(
                f"Left out {values[other]:,} values in periods of {period_text(other)}, "
                f"and read those of {period_text(chosen)} (--period)"
            )
        return chosen
