"""Numbers as people write them: `98%`, `1 234,5`, `NIL`."""

import re
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest.account import Notes, counted

_MISSING = r"(?i)^(|nil|null|none|nan|n/?a|n\.a\.|[-\u2013\u2014?.]+|/0|div/?0|#.*|\\n|-?\u221e)$"
_GROUPING = r"[\s'\u2019]"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal and the thousands mark
_MOST_TEXT = 0.2  # of a column may be text with digits in it, before that is taken for a misread
_SURELY_POINT = r"^-?[0-9]+\.([0-9]{1,2}|[0-9]{4,})$"
_EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _pattern(decimal: str) -> str:
    mark, thousands = _MARKS[decimal]
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}({thousands}[0-9]{{2,3}})*{thousands}[0-9]{{3}}"
    return rf"^[-+]?({whole})({mark}[0-9]*)?([eE][-+]?[0-9]+)?$"


def _bare(text: pl.Expr) -> pl.Expr:
    """Without a percent sign or spaces between digits, and with the minus of `(5)` in front."""
    plain = text.str.normalize("NFKC").str.replace("\u2212", "-").str.strip_chars(' \t\r%"')
    plain = plain.str.replace(r"^(?:\(([0-9][^()]*)\)|([0-9].*)-)$", "-${1}${2}")
    return plain.str.replace_all(rf"{_GROUPING}([0-9]{{3}})", "${1}")


def _number(bare: pl.Expr, decimal: str) -> pl.Expr:
    digits = bare.str.replace_all(_MARKS[decimal][1], "").str.replace(",", ".", literal=True)
    plain = pl.when(bare.str.contains(_pattern(decimal))).then(digits)
    return plain.cast(pl.Float64, strict=False)


def is_missing(bare: pl.Expr) -> pl.Expr:
    return bare.str.contains(_MISSING) | bare.str.contains(r"(?i)^[-+]?inf(inity)?$")


def _cells(frame: pl.DataFrame) -> pl.DataFrame:
    """The cells of text columns in one column, so that a wide table costs no more than a long."""
    cells = frame.unpivot(variable_name="\0column", value_name="\0text").drop_nulls()
    cells.columns = ["column", "text"]
    return cells.cast({"text": pl.String})


def numeric_columns(sample: pl.DataFrame) -> list[str]:
    """The columns that hold mostly numbers, or nothing."""
    texts = sample.select(pl.selectors.string())
    cells = _cells(texts).filter(pl.col("text").cast(pl.Float64, strict=False).is_null())
    cells = cells.group_by("column", "text").len().with_columns(bare=_bare(pl.col("text")))
    bare, count = pl.col("bare"), pl.col("len")
    is_number = bare.str.contains(r"^[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?$")
    counts = cells.group_by("column").agg(
        missing=count.filter(is_missing(bare)).sum(),
        words=count.filter(~is_missing(bare) & ~is_number).sum(),
    )
    text = {
        name for name, missing, words in counts.rows() if 2 * words > texts[name].count() - missing
    }
    return [
        name
        for name, dtype in sample.schema.items()
        if dtype.is_numeric() or (dtype == pl.String and name not in text)
    ]


def not_numbers(source: str, column: str, example: str) -> InputError:
    return InputError(
        source,
        f"column {column!r} has values such as {examples([example])}, which are not plain numbers",
        "Move any unit to the heading, or leave the column out with --ignore-columns",
    )


@dataclass
class Numerals:
    """Reads the numbers of one table, and learns its decimal mark from the first that shows it."""

    source: str
    decimal: str | None
    separator: str | None = None
    percent: set[str] = field(default_factory=set)
    unreadable: Counter[str] = field(default_factory=Counter)
    has_read_text: bool = False
    _examples: dict[str, str] = field(default_factory=dict)

    def learn(self, frame: pl.DataFrame) -> None:
        text = frame.select(pl.selectors.string())
        if self.decimal or not text.width:
            return
        cells = _cells(text)
        has_commas = cells["text"].str.contains(",", literal=True).any()
        if not has_commas and cells["text"].str.contains(_SURELY_POINT).any():
            self.decimal = "point"
        elif has_commas or cells["text"].str.contains(".", literal=True).any():
            self._weigh(cells.with_columns(bare=_bare(pl.col("text"))))

    def _weigh(self, cells: pl.DataFrame) -> None:
        cells = cells.filter(pl.col("bare").str.contains("[0-9]"))
        bare = cells["bare"]
        point, comma = (bare.str.contains(_pattern(mark)) for mark in ("point", "comma"))
        if (point ^ comma).any():
            more_commas = (comma & ~point).sum() > (point & ~comma).sum()
            self.decimal = "comma" if more_commas else "point"
            return
        either = bare.str.contains(_EITHER)
        doubtful = bare.filter(either & bare.str.contains(","))
        if doubtful.is_empty() and self.separator == ";":
            # Where semicolons are used, 1.234 beside 987 is as likely to be a count.
            mixed = pl.col("either") & ~pl.col("either").all().over("column")
            doubtful = cells.with_columns(either=either).filter(mixed)["bare"]
        if len(doubtful):
            raise InputError(
                self.source,
                f"the mark in {doubtful[0]!r} may stand for decimals or for thousands",
                "Say which mark is the decimal one: --decimal point or --decimal comma",
            )

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The same columns as numbers; what is not a number becomes null, and is counted."""
        self.learn(frame)
        return pl.DataFrame(
            [self._read_text(column) if column.dtype == pl.String else column for column in frame]
        )

    def _read_text(self, column: pl.Series) -> pl.Series:
        plain, self.has_read_text = column, True
        if column.str.contains("%", literal=True).any():
            self.percent.add(column.name)
            plain = column.str.strip_suffix("%")
        if self.decimal == "comma":  # a point is for the slow path to judge
            plain = plain.str.replace_many([",", "."], [".", "_"])
        numbers = plain.cast(pl.Float64, strict=False)
        failed = (numbers.is_null() & column.is_not_null()).arg_true()
        if failed.is_empty():
            return numbers
        bare = pl.col("bare")
        cells = pl.DataFrame({"text": column.gather(failed)})
        cells = cells.with_columns(bare=_bare(pl.col("text"))).with_columns(
            number=_number(bare, self.decimal or "point"), missing=is_missing(bare)
        )
        self._count(column.name, cells.filter(pl.col("number").is_null() & ~pl.col("missing")))
        return numbers.scatter(failed, cells["number"])

    def _count(self, column: str, unreadable: pl.DataFrame) -> None:
        if unreadable.is_empty():
            return
        other = "point" if self.decimal == "comma" else "comma"
        foreign = unreadable.filter(_number(pl.col("bare"), other).is_not_null())
        if foreign.height:
            raise InputError(
                self.source,
                f"{foreign['text'][0]!r} in column {column!r} has a decimal {other}, "
                f"but the file is read with a decimal {self.decimal}",
                "Write all numbers alike, or correct --decimal",
            )
        self.unreadable[column] += unreadable.height
        self._examples.setdefault(column, unreadable["text"][0])

    def adopt(self, other: Numerals) -> None:
        """What was found in a later part of the same table."""
        self.percent |= other.percent
        self.unreadable.update(other.unreadable)
        self._examples |= other._examples | self._examples

    def report(self, rows: int, notes: Notes) -> None:
        for column, count in self.unreadable.items():
            if count > max(3, _MOST_TEXT * rows) and re.search("[0-9]", self._examples[column]):
                raise not_numbers(self.source, column, self._examples[column])
        if self.decimal == "comma":
            notes.add("numbers have a decimal comma (--decimal)", self.source)
        if self.unreadable:
            notes.add(
                f"treated {counted(self.unreadable.total(), 'cell')} of text as missing: "
                f"{examples(self._examples.values())} in {examples(self._examples)}",
                self.source,
            )
