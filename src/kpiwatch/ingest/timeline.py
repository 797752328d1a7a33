"""From the stamps of all tables to one grid, and each stamp's period on it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError
from kpiwatch.ingest import headings, limits, stamps
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.spacing import Seconds, best_phase, find_step, parse_period, period_text
from kpiwatch.ingest.strays import Feed
from kpiwatch.panel import DAY, HOUR, TimeGrid, instant
from kpiwatch.settings import Settings


@dataclass(frozen=True)
class Timeline:
    """`periods[table][0]` gives each stamp's period, or -1 where its rows are skipped.

    `periods[table][1]` gives the period of its second coming, which differs only in the repeated
    autumn hour. `zone_is_assumed` says that times without an offset were taken to be UTC.
    """

    grid: TimeGrid
    periods: list[Codes]
    zone_is_assumed: bool


class LoneTimeError(InputError):
    """The input shows no period, though it might together with more."""


def lay_out(
    tables: list[Rows],
    source: str,
    settings: Settings,
    notes: Notes,
    expected_step: int | None,
    feed: Feed | None = None,
) -> tuple[list[Rows], Timeline]:
    """The tables that still have rows once unwanted times are left out, and their timeline."""
    times = _resolve(tables, settings, notes)
    times = _within_bounds(times, source, settings, notes)
    times = _without_strays(times, feed, source, notes) if feed else times
    times = _without_daily_rows(times, notes)
    is_stated = settings.read.period or any(table.layout.period for table in tables)
    if expected_step and not is_stated and _leaves_open(times, expected_step):
        step = expected_step
        notes.add(f"The period is taken to be {period_text(step)}, as in the model (--period)")
    else:
        times, step = _one_period(times, tables, source, settings, notes)
    if feed:
        _check_continues(times, tables, step, expected_step, source, settings)
    _check_no_daily_stretch(times, step, source, settings)
    _check_clock_changes(times, step, source, settings)
    grid, first, second = _snap(times, tables, step, source, settings, notes)
    periods = [np.full((2, table.stamps.height), -1, np.int32) for table in tables]
    placed = times.select("table", "code", "earlier", first=first, second=second)
    for (index,), part in placed.group_by("table"):
        newest_first = part["earlier"][0] > part["earlier"][-1]
        both = part.select("first", "second").to_numpy().T
        periods[index][:, part["code"].to_numpy()] = both[::-1] if newest_first else both
    naive = times["offset"].has_nulls()
    zone = _data_zone(settings)
    notes.settle("period", period_text(step))
    if naive:
        notes.add(f"Times without an offset are read as {zone} (--timezone)")
    elif settings.timezone == "UTC" and times["offset"].abs().sum():
        notes.add("Times have offsets, but days and hours are reckoned in UTC (--timezone)")
    kept = times["table"].unique().sort()
    timeline = Timeline(grid, [periods[index] for index in kept], naive and zone == "UTC")
    return [tables[index] for index in kept], timeline


def _data_zone(settings: Settings) -> str:
    zone = settings.read.data_timezone or settings.timezone
    try:
        ZoneInfo(zone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(
            "--data-timezone", f"{zone!r} is not a time zone", "Give one such as UTC or Asia/Tokyo"
        ) from None
    return zone


def _resolve(tables: list[Rows], settings: Settings, notes: Notes) -> pl.DataFrame:
    """All stamps, with `table`, `code`, `rows`, the `earlier` and `later` instant and `local`."""
    parts = []
    for index, table in enumerate(tables):
        part = table.stamps.with_row_index("code").with_columns(table=index, rows=table.stamp_rows)
        if "utc" in headings.words(table.layout.time[0]):
            part = part.with_columns(pl.col("offset").fill_null(0))
        parts.append(part)
    times = pl.concat(parts, rechunk=True).filter(pl.col("rows") > 0)
    names = [table.name for table in tables]
    wall = stamps.wall_clock(times, names, settings.read, notes, regular=True)
    earlier, later, skipped = stamps.instants(wall, times["offset"], _data_zone(settings))
    aware = pl.Series(earlier * 1000).cast(pl.Datetime("ms", "UTC"))
    local = aware.dt.convert_time_zone(settings.timezone).dt.replace_time_zone(None).dt.epoch("s")
    if _data_zone(settings) == settings.timezone:
        local = wall.zip_with(pl.Series(skipped), local)
    return times.with_columns(wall=wall, earlier=earlier, later=later, skipped=skipped, local=local)


def _written(times: pl.DataFrame, row: int = 0) -> str:
    """A stamp as the input has it, for a message."""
    moment = datetime.fromtimestamp(times["wall"][row], UTC)
    return repr(times["text"][row] or f"{moment:%Y-%m-%d %H:%M:%S}")


def _rows(times: pl.DataFrame) -> str:
    return counted(int(times["rows"].sum()), "row")


def _within_bounds(
    times: pl.DataFrame, source: str, settings: Settings, notes: Notes
) -> pl.DataFrame:
    keep = pl.lit(True)
    if (first := settings.read.keep_from) is not None:
        keep &= pl.col("earlier") >= stamps.parse_time(first, settings.timezone, "--keep-from")
    if (stop := settings.read.keep_until) is not None:
        keep &= pl.col("earlier") < stamps.parse_time(stop, settings.timezone, "--keep-until")
    kept = times.filter(keep)
    if kept.is_empty():
        raise InputError(
            source, "no row lies in the time asked for", "Widen --keep-from/--keep-until"
        )
    if kept.height < times.height:
        notes.add(f"Left out {_rows(times.filter(~keep))} (--keep-from, --keep-until)")
    return kept


def _without_strays(times: pl.DataFrame, feed: Feed, source: str, notes: Notes) -> pl.DataFrame:
    is_stray = feed.strays(times["earlier"].to_numpy(), times["rows"].to_numpy())
    if (strays := times.filter(is_stray)).height:
        cause = f"{_rows(strays)} dated far from all other data, such as {_written(strays)}"
        if is_stray.all():
            raise InputError(source, f"it has only {cause}", "Correct the dates")
        notes.warn(f"Set aside {cause}")
    return times.filter(~is_stray)


def _check_continues(
    times: pl.DataFrame,
    tables: list[Rows],
    step: int,
    expected: int | None,
    source: str,
    settings: Settings,
) -> None:
    """A feed's first period binds all later files, and two times may have a gap between them."""
    is_stated = settings.read.period or any(table.layout.period for table in tables)
    has_clock = times["has_clock"].any()
    if not expected and not is_stated and has_clock and times["earlier"].n_unique() < 3:
        raise LoneTimeError(source, "it has fewer than three times", "State the period")
    own = step if has_clock else DAY
    if own != (expected or step):
        cause = f"it has periods of {period_text(own)}, and not of {period_text(expected or step)}"
        raise InputError(source, cause, "Give each length of period a workspace of its own")


def _without_daily_rows(times: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """A bare date is midnight, unless its table also spells out that midnight."""
    if times["has_clock"].all() or not times["has_clock"].any():
        return times
    daily = ~pl.col("has_clock") & pl.col("has_clock").any().over("table", "wall")
    daily &= (pl.col("wall") % DAY != 0).any().over("table")
    if (dropped := times.filter(daily)).height:
        notes.add(
            f"Skipped {_rows(dropped)} for whole days among finer ones, as {_written(dropped)}"
        )
    return times.filter(~daily)


def _step(times: pl.DataFrame) -> int | None:
    """Periods follow either the local clock or UTC, and the other looks irregular."""
    rows = times["rows"].to_numpy()
    clocks = (
        ["local"] if (times["local"] - times["earlier"]).n_unique() == 1 else ["local", "earlier"]
    )
    steps = [step for clock in clocks if (step := find_step(times[clock].to_numpy(), rows))]
    return max(steps, default=None if times["has_clock"].any() else DAY)


def _leaves_open(times: pl.DataFrame, step: int) -> bool:
    """Whether the times, being those of one period or of two with a gap, could have this step."""
    own = _step(times)
    return own is None or (times["earlier"].n_unique() == 2 and own < DAY and own % step == 0)


def _one_period(
    times: pl.DataFrame, tables: list[Rows], source: str, settings: Settings, notes: Notes
) -> tuple[pl.DataFrame, int]:
    """Hourly and daily exports of the same traffic must never be mixed."""
    by_step: dict[int, list[int]] = {}
    stated = set()
    for (index,), part in times.group_by("table", maintain_order=True):
        telling = part.height > 2 or not part["has_clock"].any()
        layout = tables[index].layout
        if (own := layout.period) and (layout.is_xml or not telling):
            by_step.setdefault(own, []).append(index)
            stated.add((own, layout.is_xml))
        elif len(tables) > 1 and telling and (own := _step(part)):
            by_step.setdefault(own, []).append(index)
    if settings.read.period:
        step = parse_period(settings.read.period)
        others = [*found for own, found in by_step.items() if own != step]
        if step not in by_step:
            return times, step
        for index in others:
            notes.skip(tables[index].name, f"its period is not {period_text(step)}")
        return times.filter(~pl.col("table").is_in(others)), step
    if len(by_step) > 1:
        found = [f"{period_text(s)} in {tables[by_step[s][0]].name}" for s in sorted(by_step)]
        raise InputError(
            source,
            f"the tables have different periods ({', '.join(found)})",
            f"Choose one, as with --period {period_text(min(by_step))}; the rest is then skipped",
        )
    guess = _step(times)
    for own, is_binding in stated:
        if guess is None or guess % own == 0 or is_binding:
            notes.add(f"The period is {period_text(own)}, as the files state (--period)")
            return times, own
    if guess is None:
        raise LoneTimeError(
            source,
            f"all rows have the same time, {_written(times)}",
            "Give an export of several days, or say how long this period is with --period",
        )
    gaps = np.diff(np.unique(times["local"].to_numpy()))
    if len(gaps) > 1 and gaps.min() > 1.5 * DAY:
        raise InputError(
            source,
            f"its times are {gaps.min() // DAY} or more days apart; the longest period is a day",
            "Export daily or finer values, or correct --date-order",
        )
    notes.add(f"The period is {period_text(guess)} (--period)")
    return times, guess


def _check_no_daily_stretch(
    times: pl.DataFrame, step: int, source: str, settings: Settings
) -> None:
    """Exports often give old days whole and recent ones by the hour."""
    if step == DAY or settings.read.period:
        return
    days = times.unique("local").sort("local")
    lone = (days["local"].diff() == DAY) & (days["local"].diff(-1) == -DAY)
    if (daily := days.filter(lone & (days["local"] % DAY == 0))).height > 1:
        raise InputError(
            source,
            f"daily rows, as at {_written(daily)}, are mixed with periods of {period_text(step)}",
            "Leave one kind out with --keep-from or --keep-until",
        )


def _check_clock_changes(times: pl.DataFrame, step: int, source: str, settings: Settings) -> None:
    if step <= HOUR and (impossible := times.filter("skipped")).height:
        raise InputError(
            source,
            f"{_written(impossible)} never happened in {_data_zone(settings)}, where the clocks "
            "went forward then",
            "Name the zone in which the times are written, as in --data-timezone UTC",
        )


def _snap(
    times: pl.DataFrame,
    tables: list[Rows],
    step: int,
    source: str,
    settings: Settings,
    notes: Notes,
) -> tuple[TimeGrid, Seconds, Seconds]:
    """The grid, and the period of each stamp's earlier and later instant."""
    rows, local, utc = (times[name].to_numpy() for name in ("rows", "local", "earlier"))
    local_phase, local_fit = best_phase(local, rows, step)
    utc_phase, utc_fit = best_phase(utc, rows, step, round_at=int(utc[0] - local[0]))
    follows = step > HOUR and (local_fit, local_phase == 0) >= (utc_fit, True)
    phase = local_phase if follows else utc_phase
    seconds = np.stack([local, local] if follows else [utc, times["later"].to_numpy()])
    # A period that the user chose may hold several stamps, and then each stays in its own.
    slack = step // 5 if settings.read.period else step // 2
    index = (seconds - phase + slack) // step
    if (moved := times.filter(index[0] * step + phase != seconds[0]).sort("earlier")).height:
        notes.add(f"Snapped {_rows(moved)} to the start of a period, such as {_written(moved)}")
    index -= _marks_ends(tables, settings, notes)[times["table"].to_numpy()]
    _check_extent(times, index[0], step, source)
    first = int(index.min())
    start = first * step + phase
    if follows:
        start = instant(datetime.fromtimestamp(start, UTC).replace(tzinfo=None), settings.timezone)
    grid = TimeGrid(start, step, int(index.max()) - first + 1, settings.timezone)
    return replace(grid, follows_local_clock=follows), index[0] - first, index[1] - first


def _marks_ends(tables: list[Rows], settings: Settings, notes: Notes) -> NDArray[np.bool_]:
    given = [None if table.layout.is_xml else settings.read.time_marks for table in tables]
    headed = (headings.meaning(table.layout.time[0]) for table in tables)
    marks = [first or second for first, second in zip(given, headed, strict=True)]
    if "end" in marks:
        notes.add("Times are taken to mark the end of their period (--time-marks)")
    return np.array([mark == "end" for mark in marks])


def _check_extent(times: pl.DataFrame, index: Seconds, step: int, source: str) -> None:
    """Refuse a grid that a stray time would make enormous or mostly empty."""
    rows, used = times["rows"].to_numpy(), np.unique(index)
    periods = int(used[-1] - used[0]) + 1
    order = np.argsort(index)
    middle = index[order][np.searchsorted(np.cumsum(rows[order]), rows.sum() / 2)]
    gaps = np.diff(used, append=used[-1])
    before = rows[index <= used[gaps.argmax()]].sum() / rows.sum()
    stray = gaps.max() > max(periods / 2, 30 * DAY / step) and min(before, 1 - before) < 0.05
    empty = periods > limits.SMALL_GRID and len(used) < limits.FILLED_GRID * periods
    if stray or empty or periods > limits.PERIODS:
        furthest = _written(times, int(np.abs(index - middle).argmax()))
        raise InputError(
            source,
            f"reaching {furthest} takes {periods:,} periods of {period_text(step)}, "
            + (f"of which only {len(used):,} have rows" if stray or empty else "which is too many"),
            "Correct such rows, leave them out with --keep-from or --keep-until, "
            "or correct --period",
        )
