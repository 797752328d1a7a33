"""Times as people and programs write them.

A stamp is one distinct way in which a time is written. Parsing leaves two questions open that
only the whole input can answer: whether 01/02 is in January, and which of the two 02:00s of an
autumn night is meant. A parsed stamp has these columns:

- `text`: as written;
- `day_first`, `month_first`: the clock reading in seconds since 1970 under each date order, or
  null where that order gives no date;
- `offset`: seconds ahead of UTC, or null if not stated;
- `has_clock`: false for a date alone.
"""

from collections.abc import Sequence
from datetime import date, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.table import as_text
from kpiwatch.panel import DAY, HOUR, instant
from kpiwatch.settings import ReadSettings

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PLAIN = "^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}$"
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<a>\d{1,4}|[a-z]{3,9})[-/. 年]+(?<b>\d{1,2}|[a-z]{3,9})[-/., 月]+(?<c>\d{1,4})[日.]?"
    r"(?:[t ,_]+(?<hour>\d{1,2})(?:[:.h](?<minute>\d\d?)(?:[:.](?<second>\d\d?(?:[.,]\d+)?))?)?"
    r" *(?:(?<half>[ap])\.?m\.?)?"
    r" *(?<utc>z|utc|gmt)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?(?::00)?)?)?$"
).replace(r"\d", "[0-9]")
# 20240131, 2024013123 and so on. As seconds since 1970, ten such digits would lie after 2033.
_COMPACT = r"^(20[0-9]{2})([01][0-9])([0-3][0-9])(?:[t_ ]?([0-9]{2})([0-9]{2})?([0-9]{2})?)?(z?)$"
_SPREADSHEET_1970 = 25_569  # days
_YEARS = (1900, 2999)


def parse(time: pl.Series, hour: pl.Series | None = None, form: str | None = None) -> pl.DataFrame:
    """Parse each value of a time column, and add the time of day from `hour`, if given."""
    if form and not time.dtype.is_temporal():
        text = as_text(time)
        stamps = _from_typed(_with_format(text, form)).with_columns(text=text)
    elif time.dtype in (pl.Datetime, pl.Date):
        stamps = _from_typed(time)
        if (far := ~time.dt.year().is_between(_YEARS[0], _YEARS[1] - 1)).any():
            stamps = stamps.with_columns(text=pl.when(far).then(time.dt.to_string()))
    else:
        stamps = _from_text(as_text(time))
    first, last = (instant(date(year, 1, 1), "UTC") for year in _YEARS)
    both = pl.col("day_first", "month_first")
    stamps = stamps.with_columns(pl.when(both.is_between(first, last)).then(both))
    if hour is None:
        return stamps
    return stamps.with_columns(
        pl.when(both % DAY == 0).then(both + pl.lit(time_of_day(hour))).otherwise(both),
        text=pl.concat_str("text", pl.lit(as_text(hour)), separator=" ", ignore_nulls=True),
        has_clock=True,
    )


def is_time(stamps: pl.DataFrame) -> pl.Series:
    return stamps["day_first"].is_not_null() | stamps["month_first"].is_not_null()


def time_of_day(hour: pl.Series) -> pl.Series:
    """Seconds since midnight, from `7`, `07:15`, `0715`, `7 PM` or `07:00-08:00`."""
    # Spreadsheets put a time of day on their day zero.
    clock = as_text(hour).str.replace(r"^1899-12-3[01] ", "").str.replace(r" *[-~].*", "")
    clock = clock.str.replace("^([0-9]{2})([0-9]{2})$", "${1}:${2}")
    return _from_text("1970-01-01 " + clock)["day_first"]


def _with_format(text: pl.Series, form: str) -> pl.Series:
    try:
        return text.str.to_datetime(form, strict=False, time_unit="ms")
    except pl.exceptions.PolarsError, ValueError:
        raise InputError(
            "--time-format", f"{form!r} is not a pattern", "Give one such as '%d.%m.%Y %H:%M'"
        ) from None


def _from_typed(time: pl.Series) -> pl.DataFrame:
    seconds = (time.dt.epoch("ms") + 500) // 1000
    aware = getattr(time.dtype, "time_zone", None) is not None
    return pl.DataFrame({"day_first": seconds, "month_first": seconds}).select(
        pl.lit(None, pl.String).alias("text"),
        pl.all(),
        offset=pl.lit(0 if aware else None, pl.Int64),
        has_clock=time.dtype != pl.Date,
    )


def _from_text(text: pl.Series) -> pl.DataFrame:
    if text.str.contains(_PLAIN).all():  # the common case, at a tenth of the cost
        plain = text.str.replace("T", " ").str.to_datetime("%F %T", strict=False, time_unit="ms")
        return _from_typed(plain).with_columns(text=text)
    spelt = text.str.to_lowercase().str.replace_all(r"\s+", " ")
    spelt = spelt.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}${7}")
    spelt = spelt.str.replace(r"[ :]+(z?)$", "${1}")
    fields = spelt.str.extract_groups(_STAMP).struct.unnest()
    fields = fields.with_columns(text=text, number=spelt.str.replace(",", ".", literal=True))
    fields = fields.with_columns(pl.col("number").cast(pl.Float64, strict=False))
    number = pl.col("number")
    is_serial, is_epoch = number.is_between(20_000, 80_000), number.is_between(1e8, 1e19)
    units = 1000.0 ** ((number.log10() - 8) // 3)  # seconds, milliseconds, and so on
    serial = pl.when(is_serial).then((number - _SPREADSHEET_1970) * DAY)
    counted = serial.when(is_epoch).then(number / units).round().cast(pl.Int64, strict=False)
    offset = _whole("hours") * HOUR + _whole("minutes").fill_null(0) * 60
    return fields.select(
        "text",
        day_first=pl.coalesce(_date(day_first=True) + _clock(), counted),
        month_first=pl.coalesce(_date(day_first=False) + _clock(), counted),
        offset=pl.coalesce(
            pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset),
            pl.when(pl.col("utc").is_not_null() | is_epoch).then(0),
        ),
        has_clock=pl.col("hour").is_not_null() | number.is_not_null(),
    )


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _date(*, day_first: bool) -> pl.Expr:
    a, b, c = _whole("a"), _whole("b"), _whole("c")
    numbers = {name: number for number, name in enumerate(_MONTHS, 1)}
    named_a, named_b = (
        pl.col(name).str.head(3).replace_strict(numbers, default=None) for name in "ab"
    )
    year_first = pl.col("a").str.contains("^[0-9]{4}$")
    swapped = ~year_first & (named_a.is_not_null() | (named_b.is_null() & (not day_first)))
    year = pl.when(year_first).then(a).when(c < 69).then(c + 2000).when(c < 100).then(c + 1900)
    month = pl.when(swapped).then(pl.coalesce(named_a, a)).otherwise(pl.coalesce(named_b, b))
    day = pl.when(year_first).then(c).when(swapped).then(b).otherwise(a)
    written = pl.format("{}-{}-{}", year.otherwise(c), month, day)
    return written.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * DAY


def _clock() -> pl.Expr:
    hour, minute = _whole("hour").fill_null(0), _whole("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = hour * HOUR + minute * 60 + second.round().cast(pl.Int64)
    return pl.when((seconds <= DAY) & (minute < 60) & (second < 61)).then(seconds)


def wall_clock(
    stamps: pl.DataFrame,
    tables: Sequence[str],
    settings: ReadSettings,
    notes: Notes,
    *,
    regular: bool,
) -> pl.Series:
    """Settle the date order. In `regular` data, the order that keeps the days together wins.

    The column `table` says which of `tables` a stamp is from.
    """
    day_first, month_first = stamps["day_first"], stamps["month_first"]
    differ = stamps.filter(day_first.ne_missing(month_first))
    if differ.is_empty():
        return day_first
    readings = {"day-first": day_first, "month-first": month_first}
    allowed = [settings.date_order] if settings.date_order else list(readings)
    orders = [order for order in allowed if not readings[order].has_nulls()]
    if not orders:
        misfits = pl.concat(stamps.filter(readings[order].is_null())[0] for order in allowed)
        raise InputError(
            " and ".join(dict.fromkeys(tables[index] for index in misfits["table"])),
            f"the dates are not all {' or all '.join(allowed)} ({examples(misfits['text'])})",
            "Write them alike, or correct --date-order",
        )
    if len(orders) == 2 and regular:
        spans = {order: np.ptp(readings[order].to_numpy() // DAY) + 1 for order in orders}
        orders = [order for order in orders if spans[order] < 3 * min(spans.values())]
    if len(orders) == 2 and regular:
        certain = day_first.filter(day_first == month_first)
        orders = [o for o in orders if _completes(certain, differ[o.replace("-", "_")])] or orders
    if len(orders) == 2:
        raise InputError(
            tables[differ["table"][0]],
            f"{differ['text'][0]!r} may be day-first or month-first",
            "Give --date-order day-first or --date-order month-first",
        )
    notes.settle("date_order", orders[0])
    notes.add(f"Dates are read {orders[0]} (--date-order)")
    return readings[orders[0]]


def _completes(certain: pl.Series, doubtful: pl.Series) -> bool:
    """Whether these are just the days that the others lack, as when one daily file was re-saved."""
    days = np.concatenate([np.unique(each.to_numpy() // DAY) for each in (certain, doubtful)])
    return bool(len(certain) and (np.diff(np.sort(days)) == 1).all())


def instants(
    wall: pl.Series, offset: pl.Series, timezone: str
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]:
    """The earlier and the later instant that each reading can mean, and whether the clock skips it.

    The two differ only in the repeated autumn hour. A skipped reading is taken as if the clock
    had not yet been put forward.
    """

    def local(seconds: pl.Series, which: str) -> pl.Series:
        naive = (seconds * 1000).cast(pl.Datetime("ms"))
        aware = naive.dt.replace_time_zone(timezone, ambiguous=which, non_existent="null")  # type: ignore[arg-type]
        return (seconds - offset).fill_null(aware.dt.epoch("s"))

    earlier, later = local(wall, "earliest"), local(wall, "latest")
    skipped = earlier.is_null().to_numpy()
    if skipped.any():
        unshifted = local(wall - 2 * DAY, "earliest") + 2 * DAY
        earlier, later = earlier.fill_null(unshifted), later.fill_null(unshifted)
    return earlier.to_numpy(), later.to_numpy(), skipped


def parse_time(moment: str | datetime | date, timezone: str, option: str = "time") -> int:
    """One time that a user typed, as seconds since 1970. Without an offset, it is in `timezone`."""
    if isinstance(moment, date):
        return instant(moment, timezone)
    stamp = parse(pl.Series([str(moment)]))
    readings = set(stamp.select("day_first", "month_first").row(0)) - {None}
    if len(readings) != 1:
        cause = "may be day-first or month-first" if readings else "is not a time"
        fix = "Write it as 2024-01-31 or '2024-01-31 18:00'"
        raise InputError(option, f"{examples([moment])} {cause}", fix)
    return int(instants(pl.Series(list(readings)), stamp["offset"], timezone)[0][0])
