"""What an export says of its own rows: how long their period is, and whether to trust them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from kpiwatch.ingest import headings
from kpiwatch.ingest.spacing import MINUTE
from kpiwatch.ingest.table import as_text
from kpiwatch.panel import DAY, HOUR
from kpiwatch.panel.arrays import Mask

_RELIABLE = ["reliable", "可信", "可靠", "fiable", "confiable", "confiável", "zuverlässig"]
_UNRELIABLE = ["unreliable", "not reliable", "不可信", "不可靠", "no fiable", "non fiable"]
_SAYS_YES, _SAYS_NO = ["true", "1", "yes", "y", "t"], ["false", "0", "no", "n", "f"]
_SAYS_NOTHING = ["nil", "null", "none", "n/a", "-"]
_COMPLETE = 0.9999
_UNITS = {"s": 1, "秒": 1, "m": MINUTE, "分": MINUTE, "h": HOUR, "小": HOUR, "d": DAY, "天": DAY}


@dataclass(frozen=True)
class SuspectColumn:
    """A row is sound if its mark is one of `sound`, or else if it is a share of `full_scale`."""

    name: str
    sound: tuple[str, ...] = ()
    full_scale: float | None = None

    def marks(self, batch: pl.DataFrame) -> Mask:
        text = _folded(batch[self.name])
        if self.full_scale is None:
            is_suspect = ~text.is_in([*self.sound, *_SAYS_NOTHING])
        else:
            whole = np.where(text.str.ends_with("%").fill_null(False), 100, self.full_scale)
            is_suspect = _number(text) < pl.Series(whole * _COMPLETE)
        return is_suspect.fill_null(False).to_numpy()


def suspect_columns(sample: pl.DataFrame, given: str | None) -> tuple[SuspectColumn, ...]:
    found = []
    for column in sample:
        kind = headings.meaning(column.name)
        if column.name == given and kind not in ("completeness", "reliability"):
            kind = "suspect"
        if kind is None and column.dtype == pl.String and _is_verdict(column):
            kind = "reliability"
        if kind == "suspect":
            found.append(SuspectColumn(column.name, (*_SAYS_NO, *_RELIABLE)))
        elif kind == "completeness":
            is_fraction = not (_number(_folded(column)) > 1).any() and column.count()
            found.append(SuspectColumn(column.name, full_scale=1 if is_fraction else 100))
        elif kind == "reliability" and (marks := _sound_marks(_folded(column).drop_nulls())):
            found.append(SuspectColumn(column.name, marks))
    return tuple(found)


def _folded(column: pl.Series) -> pl.Series:
    return as_text(column).str.to_lowercase()


def _number(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(" %").str.replace(",", ".").cast(pl.Float64, strict=False)


def _is_verdict(column: pl.Series) -> bool:
    first = column[0] or column[-1] or ""
    return first.strip().lower() in (*_RELIABLE, *_UNRELIABLE)


def _sound_marks(marks: pl.Series) -> tuple[str, ...]:
    """In a language that is not known, most rows are taken to be the reliable ones."""
    if marks.is_empty() or marks.is_in([*_RELIABLE, *_UNRELIABLE]).any():
        return (*_RELIABLE,)
    if marks.n_unique() > 3 or (_number(marks) > 1).any():
        return ()  # a KPI, and no mark
    return (*_SAYS_YES,) if marks.is_in(["true", "yes"]).any() else (marks.mode().max(),)  # type: ignore[return-value]


def stated_period(sample: pl.DataFrame) -> int | None:
    """In seconds. Vendors write a bare number in minutes, except where that divides no day."""
    for name in headings.having("period", sample.columns):
        stated = _folded(sample[name]).filter(as_text(sample[name]).str.contains("[0-9]")).unique()
        written = (
            re.fullmatch(r"(?:pt?)?([0-9]{1,5}) ?(\D*)", stated[0]) if len(stated) == 1 else None
        )
        if not written or not (count := int(written[1])):
            continue
        unit = _UNITS.get(written[2][:1])
        if not unit and name.casefold() != "period":  # alone, it may number the periods
            unit = 1 if "sec" in name.casefold() or DAY % (count * MINUTE) else MINUTE
        if unit and MINUTE <= count * unit <= DAY:
            return count * unit
    return None
