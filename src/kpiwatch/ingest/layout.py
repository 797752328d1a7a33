"""Which column is what, judged from a table's headings and first rows."""

from dataclasses import dataclass
from itertools import takewhile

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, objects
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.counters.choice import Wanted, role_by_name
from kpiwatch.ingest.headings import TOPOLOGY, meaning
from kpiwatch.ingest.numerals import not_numbers, numeric_columns
from kpiwatch.ingest.row_marks import SuspectColumn, stated_period, suspect_columns
from kpiwatch.ingest.table import NoKpisError, Table, as_text
from kpiwatch.ingest.time_columns import dated_columns, time_columns
from kpiwatch.settings import ReadSettings, Role

_NAMING = ("element", "site", "sector", "id", "area", "band")  # the finest first
_NOT_KPIS = {*_NAMING, *TOPOLOGY, "time", "hour", "minute", "start", "end", "bookkeeping"}
_NOT_KPIS |= {"period", "completeness", "reliability", "suspect"}


@dataclass(frozen=True)
class Layout:
    """The columns of a KPI table.

    `time` is the time column and, if they are apart, those of the hour and the minute.
    `descriptors` tell of the element, the likeliest name first. A long table has a `kpi_name`,
    and only one of `values`. `objects` is the descriptor that names managed objects, and `period`
    is the length that the table states for its periods.
    """

    time: tuple[str, ...]
    descriptors: tuple[str, ...]
    kpi_name: str | None
    values: tuple[str, ...]
    objects: str | None = None
    suspect: tuple[SuspectColumn, ...] = ()
    period: int | None = None
    is_xml: bool = False


def recognise(table: Table, settings: ReadSettings, wanted: Wanted | None) -> Layout:
    ignored = [headings.find(name, table.sample.columns) for name in settings.ignore_columns or ()]
    sample = table.sample.drop(name for name in ignored if name)
    if sample.is_empty():
        raise NoKpisError(table.name, "it has no rows", "Export it again")
    numeric = set(numeric_columns(sample))
    dated = dated_columns(sample, numeric)
    time = time_columns(table, dated, settings)
    free = [name for name in sample.columns if name not in {*time, *dated}]
    free = [name for name in free if not headings.is_blank(name) or name not in numeric]
    flag = settings.suspect_column and headings.find(settings.suspect_column, free)
    suspect = suspect_columns(sample, flag)
    free = [name for name in free if name not in {column.name for column in suspect}]
    given = _given_descriptors(table, settings)
    if time[0] in given:
        raise InputError(
            table.name,
            f"column {time[0]!r} holds the time, so it cannot describe an element",
            "Name another column, or give the right --time-column",
        )
    ids = [name for name in _unlabelled_ids(sample, free, numeric) if name not in (wanted or ())]
    offered = [name for name in free if name not in {*given, *ids}]
    kpi_name, values = _kpi_columns(table, offered, numeric, settings, wanted)
    free = [name for name in free if name not in {kpi_name, *values}]
    keys = [*time, kpi_name] if kpi_name else list(time)
    descriptors = _descriptors(sample, keys, free, numeric - set(ids), given)
    if not wanted:
        _check_no_units(table, [name for name in free if name not in {*descriptors, *numeric}])
    named_in = _object_column(sample, descriptors, numeric, settings)
    return Layout(time, descriptors, kpi_name, values, named_in, suspect, stated_period(sample))


def _unlabelled_ids(sample: pl.DataFrame, free: list[str], numeric: set[str]) -> list[str]:
    """Whatever the language, ids are whole numbers that lie among the names and never change."""
    texts = [name for name in free if name not in numeric]
    names = [name for name in texts if meaning(name) in (None, *_NAMING)]
    before = takewhile(lambda name: name != names[-1], free) if names else ()
    unknown = [
        n for n in before if n in numeric and not meaning(n) and role_by_name(n) is Role.UNKNOWN
    ]
    elements = sample.n_unique(names) if unknown else 0
    return [
        name
        for name in unknown
        if 2 * elements <= sample.height and sample.n_unique([*names, name]) == elements
        if sample[name].count() and as_text(sample[name]).str.contains("^[0-9]+$").all()
    ]


def _object_column(
    sample: pl.DataFrame, descriptors: tuple[str, ...], numeric: set[str], settings: ReadSettings
) -> str | None:
    """None if a column has the element's plain name, or the user chose how to name it."""
    if settings.element_columns is not None or settings.element_from_file:
        return None
    if settings.duplicates == "separate":
        return None
    texts = [name for name in descriptors if name not in numeric]
    found = [n for n in texts if n != "element" and objects.holds_objects(as_text(sample[n]))]
    plain = [name for name in headings.having("element", texts) if name not in found]
    return found[0] if found and not plain else None


def is_span_table(table: Table) -> bool:
    """Labels, maintenance windows and incidents have a start and an end, and measure nothing."""
    columns = table.sample.columns
    if not (headings.having("start", columns) and headings.having("end", columns)):
        return False
    numbers = [name for name in numeric_columns(table.sample) if meaning(name) is None]
    named_so = any(word in table.label.casefold() for word in ("label", "maintenance"))
    lists_incidents = all(headings.find(name, columns) for name in ("severity", "summary"))
    return named_so or lists_incidents or not any(table.sample[name].count() for name in numbers)


def holds_marks(table: Table, layout: Layout) -> bool:
    """Whether most values in the first rows are 0 or 1, as in a wide table of labels."""
    cells = pl.concat([as_text(table.sample[name]) for name in layout.values]).drop_nulls()
    return 2 * cells.str.contains("^[01]([.,]0*)?$").sum() >= len(cells)


def topology_columns(settings: ReadSettings) -> dict[str, str]:
    """The column that the settings name for each level of the topology, where they name one."""
    return {level: name for level in TOPOLOGY if (name := getattr(settings, f"{level}_column"))}


def _given_descriptors(table: Table, settings: ReadSettings) -> list[str]:
    """The element and topology columns that the settings name. Not every table has topology."""
    named = [table.column(name, "--element-columns") for name in settings.element_columns or ()]
    for given in topology_columns(settings).values():
        if found := headings.find(given, table.sample.columns):
            named.append(found)
    return list(dict.fromkeys(named))


def naming_order(columns: list[str]) -> list[str]:
    """The columns whose heading says that they may name an element, the likeliest first."""
    return [*headings.having(level, columns) for level in _NAMING]


def _kpi_columns(
    table: Table, free: list[str], numeric: set[str], settings: ReadSettings, wanted: Wanted | None
) -> tuple[str | None, tuple[str, ...]]:
    asked = {headings.find(name, free) for name in settings.kpi_columns or ()} - {None}
    placed = headings.having("longitude", table.sample.columns)
    not_kpis = _NOT_KPIS if placed else _NOT_KPIS - {"latitude"}  # alone, `lat` is a latency
    values = [n for n in free if n in asked or (n in numeric and meaning(n) not in not_kpis)]
    kpi_name, value = _long_columns(table, free, numeric, values, settings)
    if kpi_name and value:
        return kpi_name, (value,)
    if wanted:
        values = [name for name in values if name in wanted]
    if not values:
        named = f" named {examples(settings.kpi_columns)}" if settings.kpi_columns else ""
        named += f" for {examples(settings.kpi_sets)}" if settings.kpi_sets else ""
        raise NoKpisError(
            table.name,
            f"there is no column of KPI values{named} among {examples(table.sample.columns, 6)}",
            "Check the counters' names against --kpi-sets"
            if settings.kpi_sets
            else "Name them with --kpi-columns, once for each",
        )
    return None, tuple(values)


def _long_columns(
    table: Table, free: list[str], numeric: set[str], values: list[str], settings: ReadSettings
) -> tuple[str | None, str | None]:
    if settings.value_column:
        values = [table.column(settings.value_column, "--value-column")]
    named = headings.having("value", values)
    value = named[0] if named else values[0] if len(values) == 1 else None
    if settings.kpi_name_column:
        if value is None:
            raise NoKpisError(
                table.name, "it is unclear which column holds the values", "Give --value-column"
            )
        return table.column(settings.kpi_name_column, "--kpi-name-column"), value
    names = [
        name
        for name in headings.having("kpi", free)
        if name != value and (name not in numeric or "id" in headings.words(name))
    ]
    return (names[0], value) if names else (None, None)


def _descriptors(
    sample: pl.DataFrame, keys: list[str], free: list[str], numeric: set[str], given: list[str]
) -> tuple[str, ...]:
    """Known topology, and other text that tells rows apart or stays the same for an element.

    That leaves out row numbers and remarks, which would make an element of every row.
    """
    known = [n for n in naming_order(free) if meaning(n) != "id"]
    coordinates = [name for name in free if meaning(name) in headings.COORDINATES]
    others = [n for n in free if meaning(n) == "id" or (n not in numeric and not meaning(n))]
    others += [n for n in free if meaning(n) in ("kind", "kpi") and n not in numeric]
    sample = sample.filter(pl.col(keys[0]).is_not_null())
    chosen = [name for name in known if sample[name].count()]
    others = [name for name in others if sample[name].count()]

    def groups(*columns: str) -> int:
        return sample.n_unique(list(dict.fromkeys(columns))) if columns else 1

    for name in sorted(others, key=lambda n: (groups(n) == sample.height, not meaning(n), n)):
        numbers_rows = groups(name) == sample.height and groups(*keys, *chosen) > 1 and chosen
        tells_apart = groups(*keys, *chosen, name) > groups(*keys, *chosen) and not numbers_rows
        if tells_apart or groups(*chosen, name) == groups(*chosen):
            chosen.append(name)
    # An id or unknown text is a finer name than an area or a band is.
    chosen.sort(key=lambda name: meaning(name) in ("area", "band"))
    return tuple(dict.fromkeys([*chosen, *given, *coordinates]))


def _check_no_units(table: Table, unused: list[str]) -> None:
    """A column of `12 MB` is surely meant as a KPI, and must not go missing as mere text."""
    for name in unused:
        text = as_text(table.sample[name]).drop_nulls()
        amounts = text.filter(text.str.contains(r"^[-+]?[0-9][0-9., ]*[\p{L}/\u00b0]{1,8}$"))
        if not meaning(name) and 2 * len(amounts) > len(text):
            raise not_numbers(table.name, name, amounts[0])


def report(table: Table, layout: Layout, notes: Notes) -> None:
    if table.pivot:
        notes.add(table.pivot, table.name)
    notes.settle("time_column", layout.time[0] if len(layout.time) < 3 else None)
    notes.settle("hour_column", layout.time[1] if len(layout.time) == 2 else None)
    notes.settle("kpi_name_column", layout.kpi_name)
    notes.settle("value_column", layout.kpi_name and layout.values[0])
    marks = [column.name for column in layout.suspect]
    if marks:
        notes.add(f"suspect rows are told by {examples(marks)} (--suspect-column)", table.name)
    time = " with ".join(map(repr, layout.time))
    notes.add(f"the time is in {time} (--time-column)", table.name)
    if layout.kpi_name:
        notes.add(
            f"the table is long, with KPI names in {layout.kpi_name!r} (--kpi-name-column) "
            f"and values in {layout.values[0]!r} (--value-column)",
            table.name,
        )
    used = {*layout.time, *layout.descriptors, layout.kpi_name, *layout.values, *marks}
    unused = [
        column.name
        for column in table.sample
        if column.name not in used and (column.count() or not headings.is_blank(column.name))
    ]
    if unused:
        notes.add(f"not read as KPIs (--kpi-columns): {examples(unused, 12)}", table.name)
    columns = {
        "format": "long" if layout.kpi_name else "wide",
        "time": list(layout.time),
        "descriptors": list(layout.descriptors),
        "values": list(layout.values),
        "suspect": marks,
        "unused": unused,
    }
    notes.record("layouts", [{"tables": [table.name], **columns}])
