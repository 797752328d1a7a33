"""Which column is what, judged from a table's headings and first rows."""

from dataclasses import dataclass

import polars as pl

from kpiwatch.errors import examples
from kpiwatch.ingest import headings, stamps
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.headings import TOPOLOGY, meaning
from kpiwatch.ingest.numerals import numeric_columns
from kpiwatch.ingest.table import NoKpisError, Table, as_text
from kpiwatch.panel import DAY
from kpiwatch.settings import ReadSettings

_NAMING = ("element", "site", "sector", "id", "area", "band")  # the finest first
_NOT_KPIS = {*_NAMING, *TOPOLOGY, "time", "hour", "minute", "start", "end", "bookkeeping"}


@dataclass(frozen=True)
class Layout:
    """The columns of a KPI table.

    `time` is the time column and, if they are apart, those of the hour and the minute. `descriptors`
    tell of the element, the likeliest name first. A long table has a `kpi_name` and one of `values`.
    """

    time: tuple[str, ...]
    descriptors: tuple[str, ...]
    kpi_name: str | None
    values: tuple[str, ...]


def recognise(table: Table, settings: ReadSettings, notes: Notes) -> Layout:
    ignored = [headings.find(name, table.sample.columns) for name in settings.ignore_columns or ()]
    sample = table.sample.drop(name for name in ignored if name)
    if sample.is_empty():
        raise NoKpisError(table.name, "it has no rows", "Export it again")
    numeric = set(numeric_columns(sample))
    dated = _dated_columns(sample, numeric)
    time = _time_columns(table, dated, settings)
    free = [name for name in sample.columns if name not in {*time, *dated}]
    free = [name for name in free if not headings.is_blank(name) or name not in numeric]
    given = given_descriptors(table, settings)
    kpi_name, values = _kpi_columns(table, [n for n in free if n not in given], numeric, settings)
    free = [name for name in free if name not in {kpi_name, *values}]
    keys = [*time, kpi_name] if kpi_name else list(time)
    descriptors = _descriptors(sample, keys, free, numeric, given)
    layout = Layout(time, descriptors, kpi_name, values)
    _report(table, layout, notes)
    return layout


def is_span_table(table: Table) -> bool:
    """Labels and maintenance windows have a start and an end, and measure nothing."""
    columns = table.sample.columns
    if not (headings.having("start", columns) and headings.having("end", columns)):
        return False
    numbers = [name for name in numeric_columns(table.sample) if meaning(name) is None]
    named_so = any(word in table.label.casefold() for word in ("label", "maintenance"))
    return named_so or not any(table.sample[name].count() for name in numbers)


def given_descriptors(table: Table, settings: ReadSettings) -> list[str]:
    """The element and topology columns that the settings name. Not every table has topology."""
    named = [table.column(name, "--element-columns") for name in settings.element_columns or ()]
    for level in TOPOLOGY:
        given = getattr(settings, f"{level}_column")
        if found := given and headings.find(given, table.sample.columns):
            named.append(found)
    return list(dict.fromkeys(named))


def naming_order(columns: list[str]) -> list[str]:
    """The columns whose heading says that they may name an element, the likeliest first."""
    return [name for level in _NAMING for name in headings.having(level, columns)]


def _dated_columns(sample: pl.DataFrame, numeric: set[str]) -> dict[str, pl.DataFrame]:
    """The columns that hold times, with their parsed values. Numbers need a fitting heading."""
    dated = {}
    for column in sample:
        kind = meaning(column.name)
        if column.dtype in (pl.Time, pl.Boolean) or kind in ("element", "site", "sector"):
            continue
        if column.name in numeric and kind not in ("time", "start", "end"):
            continue
        values = column.drop_nulls().unique(maintain_order=True).head(200)
        if values.dtype == pl.String:
            values = values.filter(values.str.contains("[0-9]{2}"))
        if len(values) and 2 * stamps.is_time(parsed := stamps.parse(values)).sum() >= len(values):
            dated[column.name] = parsed
    return dated


def _time_columns(
    table: Table, dated: dict[str, pl.DataFrame], settings: ReadSettings
) -> tuple[str, ...]:
    def preference(name: str) -> tuple[bool, int, bool, bool, str]:
        kind, parsed = meaning(name), dated[name]
        is_utc = "utc" in headings.words(name)
        return kind == "end", -parsed.height, kind is None, is_utc, name

    columns = table.sample.columns
    likely = headings.having("time", columns) + headings.having("start", columns)
    if settings.time_column:
        time = table.column(settings.time_column, "--time-column")
    elif settings.time_format and likely:
        time = likely[0]
    elif dated:
        time = min(dated, key=preference)
    elif likely:
        shown = examples(as_text(table.sample[likely[0]]).drop_nulls().unique(maintain_order=True))
        raise NoKpisError(
            table.name,
            f"column {likely[0]!r} does not hold times in a known form ({shown})",
            "Give their pattern with --time-format, or another column with --time-column",
        )
    else:
        raise NoKpisError(
            table.name,
            f"there is no time column among {examples(columns, 6)}",
            "Name it with --time-column",
        )
    if settings.hour_column:
        return time, table.column(settings.hour_column, "--hour-column")
    if (
        time in dated
        and (dated[time]["day_first"].fill_null(dated[time]["month_first"]) % DAY).sum()
    ):
        return (time,)
    for name in headings.having("hour", columns) + likely:
        clock = table.sample[name].drop_nulls().head(200)
        if name != time and len(clock) and 2 * stamps.time_of_day(clock).count() >= len(clock):
            if meaning(name) == "hour":
                return time, name, *headings.having("minute", columns)[:1]
            if as_text(clock).str.contains(":").any():
                return time, name
    return (time,)


def _kpi_columns(
    table: Table, free: list[str], numeric: set[str], settings: ReadSettings
) -> tuple[str | None, tuple[str, ...]]:
    asked = {headings.find(name, free) for name in settings.kpi_columns or ()} - {None}
    values = [n for n in free if n in asked or (n in numeric and meaning(n) not in _NOT_KPIS)]
    kpi_name, value = _long_columns(table, free, numeric, values, settings)
    if kpi_name and value:
        return kpi_name, (value,)
    if settings.kpi_columns:
        values = [name for name in values if name in asked]
    if not values:
        raise NoKpisError(
            table.name,
            f"there is no column of KPI values among {examples(table.sample.columns, 6)}",
            "Name them with --kpi-columns",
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


def _report(table: Table, layout: Layout, notes: Notes) -> None:
    time = " with ".join(map(repr, layout.time))
    notes.add(f"the time is in {time} (--time-column)", table.name)
    if layout.kpi_name:
        notes.add(
            f"the table is long, with KPI names in {layout.kpi_name!r} (--kpi-name-column) "
            f"and values in {layout.values[0]!r} (--value-column)",
            table.name,
        )
    used = {*layout.time, *layout.descriptors, layout.kpi_name, *layout.values}
    unused = [
        column.name
        for column in table.sample
        if column.name not in used and (column.count() or not headings.is_blank(column.name))
    ]
    if unused:
        notes.add(f"not read as KPIs (--kpi-columns): {examples(unused, 12)}", table.name)
