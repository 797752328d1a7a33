"""The one pass over the input, which sorts it into tables of KPIs and tables of elements."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import archives, headings, layout, limits, topology
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.archives import DamagedError, File
from kpiwatch.ingest.bundles import Bundle, Bundles
from kpiwatch.ingest.counters.choice import Wanted
from kpiwatch.ingest.descriptions import Descriptions, columns_for
from kpiwatch.ingest.pivots import unpivoted
from kpiwatch.ingest.pm_xml.passage import Census
from kpiwatch.ingest.pm_xml.reading import read_xml
from kpiwatch.ingest.row_reader import RowReader
from kpiwatch.ingest.row_shards import Begun
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.sources import Data, Sources, name_of
from kpiwatch.ingest.table import NoKpisError, Table
from kpiwatch.progress import Progress
from kpiwatch.resources import resources
from kpiwatch.settings import Settings


@dataclass
class Gathered:
    """`census` is what the XML files hold."""

    kpi_tables: list[Rows] = field(default_factory=list)
    elements_tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    census: Census = field(default_factory=Census)


def gather(
    data: Data, settings: Settings, notes: Notes, progress: Progress, is_precise: bool
) -> Gathered:
    try:
        return _Gatherer(settings, notes, is_precise).gather(data, name_of(data), progress)
    finally:
        archives.close_archives()


class _Gatherer:
    def __init__(self, settings: Settings, notes: Notes, is_precise: bool) -> None:
        self._settings, self._notes, self._found = settings, notes, Gathered()
        self._is_precise = is_precise
        self._wanted, self._shelf = Wanted.by(settings), Shelf()
        self._families: dict[tuple[str | None, ...], Descriptions] = {}
        self._names: set[str] = set()  # of all columns, and of long tables' KPIs
        self._xml: list[File] = []
        self._companions: list[InputError] = []  # why the tables beside the data are no data
        self._begun: deque[Begun] = deque()
        self._bundles = Bundles(self._take_bundle)
        self._sources = Sources(settings.read, notes, self._xml)
        if not settings.read.element_from_file and settings.read.duplicates != "separate":
            self._sources.holds = self._bundles.holds

    def gather(self, data: Data, name: str, progress: Progress) -> Gathered:
        xml, sources, companions = self._xml, self._sources, self._companions
        for table in sources.tables(data):
            self._bundles.flush()
            self._take(table)
        self._bundles.flush()
        self._finish()
        if xml:
            measurements = read_xml(xml, self._settings, self._notes, progress)
            self._found.kpi_tables += measurements.tables
            self._found.census = measurements.census
            self._names.update(measurements.census.counters_of(set(measurements.census.values)))
            for refusal in measurements.refused:  # an empty file is usual, even among named ones
                sources.put_aside(refusal)
        if not self._found.kpi_tables and not self._found.census.values:
            damaged_first = sorted(sources.skipped, key=lambda e: not isinstance(e, DamagedError))
            raise next(iter(damaged_first + companions), None) or InputError(
                name, "it holds no table", "Give CSV, TSV, XML, Parquet or workbook files"
            )
        self._report_unknown_names()
        return self._found

    def _take(self, table: Table) -> None:
        """On a cluster, the next tables are begun while the workers read this one."""
        with self._passing_over(table):
            self._begun.append(Begun(self._reader_of(table)))
        cluster = resources().cluster
        self._finish(cluster.capacity if cluster and self._begun and self._begun[-1].shards else 0)

    def _finish(self, shards_left: int = 0) -> None:
        while self._begun and sum(len(each.shards) or 1 for each in self._begun) > shards_left:
            begun = self._begun.popleft()
            with self._passing_over(table := begun.reader.table):
                begun.complete()
                self._keep(table, _rows_of(begun.reader, self._notes))

    @contextmanager
    def _passing_over(self, table: Table) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self._sources.skip(error)
        except NoKpisError as error:
            if layout.is_span_table(table):
                self._notes.skip(table.name, error.cause)
                self._companions.append(error)
            elif topology.is_elements_table(table):
                self._found.elements_tables[table.name] = table.whole()
                self._companions.append(error)
            else:
                self._sources.skip(error)

    def _take_bundle(self, bundle: Bundle) -> None:
        """A file that is bad, or that corrects another, is narrowed down and read alone."""
        options, notes = self._settings.read, Notes()
        self._finish()
        if len(bundle.files) == 1:
            self._take(bundle.table(options, self._notes))
            return
        with suppress(InputError):
            table = bundle.table(options, notes)
            reader = self._reader_of(table)
            reader.read(table.batches)
            rows = _rows_of(reader, notes)
            if not notes.has_warnings and bundle.is_one_series(rows, options):
                self._notes.adopt(notes, [file.name for file in bundle.files])
                self._keep(table, rows)
                return
        for half in bundle.halves():
            self._take_bundle(half)

    def _keep(self, table: Table, rows: Rows) -> None:
        self._names.update(table.sample.columns, filter(None, rows.kpis))
        self._found.kpi_tables.append(rows)
        self._bundles.learn(table, rows.layout)

    def _reader_of(self, table: Table) -> RowReader:
        options = self._settings.read
        if layout.is_span_table(table) and not options.time_column:
            raise NoKpisError(table.name, "it lists spans of time, not KPIs", "Give the KPI export")
        if topology.is_named_as_elements_table(table):
            raise NoKpisError(table.name, "it lists elements, not KPIs", "Give the KPI export")
        table = unpivoted(table, options)
        columns = layout.recognise(table, options, self._wanted)
        if "label" in table.label.casefold() and layout.holds_marks(table, columns):
            raise NoKpisError(table.name, "it holds labels, not KPIs", "Give the KPI export")
        described_by = columns_for(columns.descriptors, options)
        key = (columns.objects and "objects", *(name.casefold() for name in described_by))
        if key not in self._families:
            self._families[key] = Descriptions(table.name, described_by, columns.objects)
        rows = Rows(table.name, columns, self._families[key])
        is_precise = self._is_precise or len(columns.values) > limits.COUNTERS_UNCHOSEN
        return RowReader(table, rows, self._shelf, options, is_precise)

    def _report_unknown_names(self) -> None:
        options, names = self._settings.read, [*self._names, *self._settings.kpis]
        ignored = (name for name in options.ignore_columns or () if "*" not in name)
        if unknown := [name for name in ignored if not headings.find(name, names)]:
            self._notes.add(f"There is no {examples(unknown)} to leave out (--ignore-columns)")
        if options.suspect_column and not headings.find(options.suspect_column, names):
            cause = f"no table has a column {options.suspect_column!r}"
            raise InputError("--suspect-column", cause, "Correct it")


def _rows_of(reader: RowReader, notes: Notes) -> Rows:
    if not (rows := reader.finished(notes)).count:
        raise NoKpisError(rows.name, "it has no rows", "Export it again")
    layout.report(reader.table, rows.layout, notes)
    return rows
