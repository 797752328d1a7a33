"""Files that list spans of time: labels and maintenance windows."""

from typing import Any

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, stamps
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.descriptions import TOTAL
from kpiwatch.ingest.sources import Data, Sources, name_of
from kpiwatch.ingest.table import Table, as_text
from kpiwatch.ingest.verdicts import known_verdicts
from kpiwatch.settings import ReadSettings, Settings

_OPTIONAL = ("kpi", "site", "area", "kind", "verdict")


def read_spans(data: Data, settings: Settings) -> pl.DataFrame:
    """`element`, `start`, `end` (seconds since 1970, exclusive), and the file's optional columns.

    Those are `kpi`, `site`, `area`, `kind`, `verdict` and `confirmed_at`.
    A blank or missing `element` is null.
    """
    tables = list(Sources(side_options(settings), Notes()).tables(data))
    spans = list(filter(has_spans, tables))
    if not spans:
        among = f" among {examples(tables[0].sample.columns, 6)}" if tables else ""
        raise InputError(
            name_of(data),
            f"there are no columns `start` and `end`{among}",
            "Give a table with the columns element,start,end",
        )
    return pl.concat([spans_of(table, settings) for table in spans], how="diagonal")


def side_options(settings: Settings) -> ReadSettings:
    """The separator and the time's pattern describe the export, and these files have their own."""
    return ReadSettings(encoding=settings.read.encoding, date_order=settings.read.date_order)


def has_spans(table: Table) -> bool:
    return bool(_column(table, "start") and _column(table, "end"))


def _column(table: Table, meaning: str) -> str | None:
    return next(iter(headings.having(meaning, table.sample.columns)), None)


def spans_of(table: Table, settings: Settings) -> pl.DataFrame:
    names = {
        meaning: _column(table, meaning) for meaning in ("start", "end", "confirmed_at", *_OPTIONAL)
    }
    names["element"] = _element_column(table)
    whole = table.whole()
    spans = pl.DataFrame({key: whole[name] for key, name in names.items() if name})
    spans = spans.filter(~_is_filler(spans))
    start, end = (_parse(table.name, spans[key]) for key in ("start", "end"))
    confirmed = spans.get_column("confirmed_at", default=pl.Series("confirmed_at", dtype=pl.String))
    is_confirmed = as_text(confirmed).is_not_null()
    both = pl.concat([start, end, _parse(table.name, confirmed.filter(is_confirmed))])
    options = side_options(settings)
    wall = stamps.wall_clock(
        both.with_columns(table=0), [table.name], options, Notes(), regular=False
    )
    earlier, later, _ = stamps.instants(wall, both["offset"], settings.timezone)
    ends = slice(spans.height, 2 * spans.height)
    first, stop = earlier[: spans.height], earlier[ends]
    # A span that seems to end before it starts may end in the repeated autumn hour.
    stop = stop + (stop <= first) * (later[ends] - stop)
    if (backwards := spans.filter(stop <= first)).height:
        raise InputError(
            table.name,
            f"the span from {backwards['start'][0]} to {backwards['end'][0]} is empty",
            "Give each span an end after its start; the end itself is not part of the span",
        )
    element = as_text(spans["element"]) if names["element"] else pl.Series([None] * spans.height)
    columns: dict[str, Any] = {"element": element.cast(pl.String), "start": first, "end": stop}
    columns |= {key: as_text(spans[key]) for key in _OPTIONAL if names[key]}
    for key in {"kind", "verdict"} & columns.keys():
        columns[key] = columns[key].str.normalize("NFKC").str.to_lowercase()
    if names["verdict"]:
        columns["verdict"] = known_verdicts(columns["verdict"], table.name)
    if names["confirmed_at"]:
        blank = pl.repeat(None, spans.height, dtype=pl.Int64, eager=True)
        columns["confirmed_at"] = blank.scatter(is_confirmed.arg_true(), later[ends.stop :])
    return pl.DataFrame(columns)


def _element_column(table: Table) -> str | None:
    """Without one, each span covers the whole network: so never overlook it silently."""
    if found := _column(table, "element"):
        return found
    unknown = [n for n in table.sample.columns if headings.meaning(n) in (None, "id", "sector")]
    unknown = [n for n in unknown if not (headings.is_remark(n) or headings.is_blank(n))]
    if unknown and not (_column(table, "site") or _column(table, "area")):
        raise InputError(
            table.name,
            f"it has no column `element`, `site` or `area`, but has {examples(unknown)}",
            "Rename the column that says where, or add a blank `element` for the whole network",
        )
    return None


def _is_filler(spans: pl.DataFrame) -> pl.Series:
    """Empty rows, a row of totals and the like: no digit where the times belong, and no name."""
    text = pl.DataFrame([as_text(column).fill_null("") for column in spans])
    untimed = ~pl.any_horizontal(pl.col("start", "end").str.contains("[0-9]"))
    nameless = pl.all_horizontal(pl.all().str.contains(rf"(?i)^({TOTAL}\b.*|[^\w]*)$"))
    return text.select(untimed & nameless).to_series()


def _parse(source: str, column: pl.Series) -> pl.DataFrame:
    parsed = stamps.parse(column)
    if len(wrong := parsed["text"].filter(~stamps.is_time(parsed)).fill_null("")):
        raise InputError(
            source,
            f"{examples(wrong)} in column `{column.name}` is not a time",
            "Give every span a start and an end such as 2024-01-31 18:00",
        )
    return parsed
