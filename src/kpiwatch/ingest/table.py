"""One table of any format, and how its header is told from the titles above it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, limits

HEADER_ROWS = 60  # the header is looked for among this many rows
LEAST_TIMES_ACROSS = 3  # two may be a start and an end
_DATE = re.compile(r"\s*\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3})[-/. ]\d{2,4}(?!\w)|\s*\d{4}-\d\d-\d\dT")
_COUNTED_TIME = re.compile(r"\s*\d{8}")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+%?\s*")
type Numbers = Mapping[str, type[pl.DataType]]
type Batches = Callable[[Numbers], Iterator[pl.DataFrame]]


class NoKpisError(InputError):
    """Not a table of KPIs at all: skipped when it merely lies beside the data."""


@dataclass(frozen=True)
class Table:
    """A header and rows, read on demand.

    `batches(numbers)` yields all rows. It may give the columns in `numbers` those types
    where that is faster; any column can come as text. `label` is the file's stem or the sheet's
    name, and `title` is the text above the header. `shards()` are the same rows, in parts that
    other machines can read. There are none if the table is small, or not in a file. `pivot` says
    what its columns were, if it has been turned.
    """

    name: str
    label: str
    sample: pl.DataFrame
    batches: Batches
    separator: str | None = None
    title: str = ""
    shards: Callable[[], Sequence[Batches]] = tuple
    pivot: str | None = None

    def whole(self) -> pl.DataFrame:
        return pl.concat([self.sample.clear(), *self.batches({})])

    def column(self, name: str, option: str) -> str:
        """The column that an option names."""
        found = headings.find(name, self.sample.columns)
        if found is None:
            raise NoKpisError(
                self.name,
                f"there is no column {name!r}",
                f"Give {option} one of {examples(self.sample.columns, 12)}",
            )
        return found


def check_width(name: str, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(
            name,
            f"it has {columns:,} columns or KPIs, and the limit is {limits.COLUMNS:,}",
            "Export fewer KPIs, with one row per element and period",
        )


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The position of the header: the fullest row of names, above all one with a known name."""
    filled = [[cell for cell in row if cell.strip()] for row in rows[:HEADER_ROWS]]
    widest = max(map(len, filled), default=0)
    scores, dates, ids = {}, {}, None
    for position, cells in enumerate(filled):
        if 2 * len(cells) < widest or not cells:
            continue
        if any(map(is_date, cells)):
            dates[position] = cells
            continue
        texts = list(filterfalse(_NUMBER.fullmatch, cells))
        known = any(map(headings.meaning, texts[: limits.COLUMNS]))
        if known or len(texts) == len(cells):
            scores[position] = (known, len(cells))
        elif not dates and all(cell.strip().isdecimal() for cell in cells[1:-1]):
            ids = position  # if times follow, and no names are found
    if len(dates) == 1 and min(dates) < min(scores, default=len(filled)):  # times across
        ((position, cells),) = dates.items()
        if sum(map(is_date, cells)) >= LEAST_TIMES_ACROSS:
            return position
    best = max(scores, key=scores.__getitem__, default=None)
    return ids if best is None and dates else best


def is_date(cell: str) -> bool:
    return _DATE.match(cell) is not None


def is_cut_short(row: Sequence[str], previous: Sequence[str]) -> bool:
    """Whether a row has fewer fields than the one before it, and a time, which a footer lacks."""
    pairs = zip(row, previous, strict=False)
    timed = any(all(_DATE.match(cell) or _COUNTED_TIME.match(cell) for cell in p) for p in pairs)
    return timed and len(row) < len(previous)


def no_header(name: str) -> NoKpisError:
    return NoKpisError(
        name, "there is no row of column names", "Put one, such as time,cell,traffic, on top"
    )


def as_text(column: pl.Series) -> pl.Series:
    """Ids as their owner writes them: without padding, 11 and not 11.0, and null if blank."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype != pl.String:
        return column.cast(pl.String)
    text = column.str.normalize("NFC").str.replace_all("\u00a0", " ").str.strip_chars()
    text = text.str.strip_chars_end("\0 ")  # the padding of fixed-width fields
    text = text.set(text == "", None)
    # Not one by one: beside 12.1, the name 12.0 is a site and its sector.
    return text.str.strip_suffix(".0") if text.str.contains(r"^[0-9]+\.0$").all() else text
