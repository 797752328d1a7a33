"""The one pass over the input, which sorts it into tables of KPIs and tables of elements."""

from dataclasses import dataclass, field

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import archives, headings, layout, limits, topology
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.archives import DamagedError, File
from kpiwatch.ingest.counters.choice import Wanted
from kpiwatch.ingest.descriptions import Descriptions, columns_for
from kpiwatch.ingest.pm_xml.passage import Census
from kpiwatch.ingest.pm_xml.reading import read_xml
from kpiwatch.ingest.rows import RowReader, Rows
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.sources import Data, Sources
from kpiwatch.ingest.table import NoKpisError, Table
from kpiwatch.progress import Progress
from kpiwatch.settings import Settings


@dataclass
class Gathered:
    """`census` is what the XML files hold."""

    kpi_tables: list[Rows] = field(default_factory=list)
    elements_tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    census: Census = field(default_factory=Census)


def gather(data: Data, name: str, settings: Settings, notes: Notes, progress: Progress) -> Gathered:
    try:
        return _Gatherer(settings, notes).gather(data, name, progress)
    finally:
        archives.close_archives()


class _Gatherer:
    def __init__(self, settings: Settings, notes: Notes) -> None:
        self._settings, self._notes, self._found = settings, notes, Gathered()
        self._wanted, self._shelf = Wanted.by(settings), Shelf()
        self._families: dict[tuple[str | None, ...], Descriptions] = {}
        self._names: set[str] = set()  # of all columns, and of long tables' KPIs

    def gather(self, data: Data, name: str, progress: Progress) -> Gathered:
        xml: list[File] = []
        sources, companions = Sources(self._settings.read, self._notes, xml), []
        for table in sources.tables(data):
            try:
                self._read(table)
            except DamagedError as error:
                sources.skip(error)
            except NoKpisError as error:
                if layout.is_span_table(table):
                    self._notes.skip(table.name, error.cause)
                    companions.append(error)
                elif topology.is_elements_table(table):
                    self._found.elements_tables[table.name] = table.whole()
                    companions.append(error)
                else:
                    sources.skip(error)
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

    def _read(self, table: Table) -> None:
        options = self._settings.read
        if layout.is_span_table(table) and not options.time_column:
            raise NoKpisError(table.name, "it lists spans of time, not KPIs", "Give the KPI export")
        if topology.is_named_as_elements_table(table):
            raise NoKpisError(table.name, "it lists elements, not KPIs", "Give the KPI export")
        columns = layout.recognise(table, options, self._wanted)
        if "label" in table.label.casefold() and layout.holds_marks(table, columns):
            raise NoKpisError(table.name, "it holds labels, not KPIs", "Give the KPI export")
        described_by = columns_for(columns.descriptors, options)
        key = (columns.objects and "objects", *(name.casefold() for name in described_by))
        if key not in self._families:
            self._families[key] = Descriptions(table.name, described_by, columns.objects)
        rows = Rows(table.name, columns, self._families[key])
        is_precise = self._settings.computes or len(columns.values) > limits.COUNTERS_UNCHOSEN
        RowReader(table, rows, self._shelf, options, is_precise).read(self._notes)
        if not rows.count:
            raise NoKpisError(table.name, "it has no rows", "Export it again")
        layout.report(table, columns, self._notes)
        self._names.update(table.sample.columns, filter(None, rows.kpis))
        self._found.kpi_tables.append(rows)

    def _report_unknown_names(self) -> None:
        options, names = self._settings.read, [*self._names, *self._settings.kpis]
        ignored = (name for name in options.ignore_columns or () if "*" not in name)
        if unknown := [name for name in ignored if not headings.find(name, names)]:
            self._notes.add(f"There is no {examples(unknown)} to leave out (--ignore-columns)")
        if options.suspect_column and not headings.find(options.suspect_column, names):
            cause = f"no table has a column {options.suspect_column!r}"
            raise InputError("--suspect-column", cause, "Correct it")
