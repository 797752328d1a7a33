"""Which columns of a table say when."""

import polars as pl

from kpiwatch.errors import examples
from kpiwatch.ingest import headings, stamps
from kpiwatch.ingest.headings import meaning
from kpiwatch.ingest.row_marks import stated_period
from kpiwatch.ingest.table import NoKpisError, Table, as_text
from kpiwatch.panel import DAY
from kpiwatch.settings import ReadSettings

_VAGUE = (None, "hour", "period", "bookkeeping")  # headings that leave it to the values
type Dated = dict[str, pl.DataFrame]  # column -> some of its distinct values, parsed


def dated_columns(sample: pl.DataFrame, numeric: set[str]) -> Dated:
    """The columns that hold times. Numbers count as times only under a fitting heading."""
    dated = {}
    for column in sample:
        fitting = meaning(column.name) in ("time", "start", "end")
        if not fitting and (column.name in numeric or meaning(column.name) not in _VAGUE):
            continue
        values = column.drop_nulls().unique(maintain_order=True).head(200)
        if values.dtype == pl.String:
            values = values.filter(values.str.contains("[0-9]{2}"))
        if len(values) and 2 * stamps.is_time(parsed := stamps.parse(values)).sum() >= len(values):
            dated[column.name] = parsed
    return dated


def time_columns(table: Table, dated: Dated, settings: ReadSettings) -> tuple[str, ...]:
    """The time column and, where it has only dates, the columns of the hour and the minute."""
    columns = table.sample.columns
    time = _main_column(table, dated, settings)
    if settings.hour_column:
        hour = table.column(settings.hour_column, "--hour-column")
        return (time,) if hour == time else (time, hour)
    if time in dated and _has_times_of_day(dated[time]):
        return (time,)
    for name in headings.having("hour", columns) + _likely(table):
        clock = as_text(table.sample[name]).drop_nulls().head(200)
        if name == time or clock.is_empty() or 2 * stamps.time_of_day(clock).count() < len(clock):
            continue
        if meaning(name) == "hour":
            return time, name, *headings.having("minute", columns)[:1]
        if clock.str.contains(":").any() or name.casefold() == "time":
            return time, name
    return (time,)


def _has_times_of_day(parsed: pl.DataFrame) -> bool:
    return bool((parsed["day_first"].fill_null(parsed["month_first"]) % DAY).sum())


def _likely(table: Table) -> list[str]:
    columns = table.sample.columns
    return headings.having("time", columns) + headings.having("start", columns)


def _main_column(table: Table, dated: Dated, settings: ReadSettings) -> str:
    def drawbacks(name: str) -> tuple[object, ...]:
        kind, parsed = meaning(name), dated[name]
        when_exported = kind is None and parsed.height == 1
        only_dates = not parsed["has_clock"].any()
        # UTC has no repeated hour and needs no zone, but it would cut local days in two.
        is_worse = ("utc" in headings.words(name)) == has_days
        return (
            kind == "end",
            when_exported,
            only_dates,
            is_worse,
            -parsed.height,
            kind is None,
            name,
        )

    local = [dated[name] for name in dated if meaning(name) and "utc" not in headings.words(name)]
    has_days = any(each.height > 1 for each in local) and not any(map(_has_times_of_day, local))
    has_days, likely = has_days or stated_period(table.sample) == DAY, _likely(table)
    if settings.time_column:
        return table.column(settings.time_column, "--time-column")
    if settings.time_format and likely:
        return likely[0]
    if dated:
        return min(dated, key=drawbacks)
    if likely:
        shown = examples(as_text(table.sample[likely[0]]).drop_nulls().unique(maintain_order=True))
        raise NoKpisError(
            table.name,
            f"column {likely[0]!r} does not hold times in a known form ({shown})",
            "Give their pattern with --time-format, or another column with --time-column",
        )
    raise NoKpisError(
        table.name,
        f"there is no time column among {examples(table.sample.columns, 6)}",
        "Name it with --time-column",
    )
