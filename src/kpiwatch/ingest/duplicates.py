"""Several rows for one element and period: a slip to report, or a sign of a misread?"""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.identity import ROUNDED
from kpiwatch.ingest.kernels import CONFLICTING, IDENTICAL, REPLACED
from kpiwatch.ingest.spacing import period_text
from kpiwatch.ingest.timeline import Timeline
from kpiwatch.panel import DAY, TimeGrid

type Counts = NDArray[np.int64]
_SYSTEMATIC_SHARE, _SYSTEMATIC_COUNT = 0.2, 3  # of one element's periods
_REPLACED_SHARE = 0.9  # a later file that differs in more may be of something else
_OUTCOMES = {"mean": "took the mean", "sum": "took the sum"}


@dataclass(frozen=True)
class Tally:
    """Periods with values, with conflicting rows and with corrections, per element and per period.

    `stride` is above 1 for an element that regularly reports less often than the grid's period.
    """

    element_rows: Counts
    element_conflicts: Counts
    element_replaced: Counts
    stride: Counts
    period_rows: Counts
    period_conflicts: Counts
    identical: Counts

    @classmethod
    def of(cls, present: NDArray[np.uint8], repeats: NDArray[np.uint8]) -> Tally:
        rows, conflicts = np.count_nonzero(present, axis=1), repeats == CONFLICTING
        stride = np.ones(len(present), np.int64)
        for element in np.flatnonzero((rows > 5) & ~(present[:, 1:] & present[:, :-1]).any(axis=1)):
            gaps = np.diff(np.flatnonzero(present[element]))
            stride[element] = gaps.min() if np.mean(gaps == gaps.min()) > 0.8 else 1
        by_period = np.count_nonzero(present, axis=0), np.count_nonzero(conflicts, axis=0)
        identical = np.array([np.count_nonzero(repeats == IDENTICAL)])
        own, replaced = (np.count_nonzero(a, axis=1) for a in (conflicts, repeats == REPLACED))
        return cls(rows, own, replaced, stride, *by_period, identical)

    @classmethod
    def joined(cls, parts: list[Tally], place: NDArray[np.int32]) -> Tally:
        """One tally of all blocks, with its elements in the order of their names."""
        columns = [[getattr(part, field.name) for part in parts] for field in fields(cls)]
        by_element = [np.concatenate(column)[place] for column in columns[:4]]
        return cls(*by_element, *(np.sum(column, axis=0) for column in columns[4:]))


def judge_repeats(
    tally: Tally, names: pl.Series, timeline: Timeline, source: str, rule: str | None, notes: Notes
) -> None:
    if identical := int(tally.identical.sum()):
        notes.add(f"Merged identical duplicate rows in {counted(identical, 'period')}")
    conflicts = int(tally.element_conflicts.sum())
    if not conflicts:
        return
    affected = names.filter(tally.element_conflicts > 0)
    _check_rounded_ids(affected, source)
    if rule is None:
        _check_autumn_hour(tally, timeline, source)
        least = _SYSTEMATIC_SHARE * tally.element_rows
        _check_systematic(tally.element_conflicts, least, names, timeline.grid, source)
        _check_daily_totals(tally, timeline.grid, source)
    first = timeline.grid.local_time(timeline.grid.edges[tally.period_conflicts.nonzero()[0][0]])
    notes.add(
        f"Found {'several' if rule in _OUTCOMES else 'conflicting duplicate'} rows in "
        f"{counted(conflicts, 'period')} of {examples(affected)}, first at {first:%Y-%m-%d %H:%M}, "
        f"and {_OUTCOMES.get(rule or '', 'kept the last')} (--duplicates)"
    )


def judge_corrections(
    tally: Tally, names: pl.Series, grid: TimeGrid, source: str, are_meant: bool, notes: Notes
) -> None:
    if not (replaced := int(tally.element_replaced.sum())):
        return
    affected = names.filter(tally.element_replaced > 0)
    _check_rounded_ids(affected, source)
    if not are_meant:
        least = _REPLACED_SHARE * tally.element_rows
        _check_systematic(tally.element_replaced, least, names, grid, source)
    notes.add(
        f"A later file replaced values in {counted(replaced, 'period')} of {examples(affected)}"
    )


def judge_strides(
    tally: Tally, names: pl.Series, step: int, source: str, chosen: bool, notes: Notes
) -> None:
    """Hourly and daily elements in one table, or elements that each keep their own minute."""
    slow = tally.stride > 1
    if not slow.any():
        return
    own = period_text(int(np.median(tally.stride[slow])) * step)
    cause = (
        f"rows come only every {own} for {counted(int(slow.sum()), 'element')} "
        f"({examples(names.filter(slow))}), though the period is {period_text(step)}"
    )
    if slow.mean() > 0.5 and not chosen:
        raise InputError(source, cause, "Say which period is meant with --period")
    notes.add(cause, source)


def _check_rounded_ids(affected: pl.Series, source: str) -> None:
    if len(rounded := affected.filter(affected.str.contains(ROUNDED))):
        raise InputError(
            source,
            f"a spreadsheet has rounded long ids until they collide ({examples(rounded)})",
            "Export again with the ids as text, or name another column with --element-columns",
        )


def _check_autumn_hour(tally: Tally, timeline: Timeline, source: str) -> None:
    """Clocks go back in the night to a Sunday: in spring months south of the equator."""
    periods = np.flatnonzero(tally.period_conflicts)
    if not timeline.zone_is_assumed or timeline.grid.step_seconds > 3600:
        return
    times = timeline.grid.times().gather(periods)
    night = times.dt.offset_by("1h")
    likely = (night.dt.weekday() == 7) & (night.dt.hour() < 5)
    likely &= night.dt.month().is_in([3, 4, 9, 10, 11])
    hours = times.dt.truncate("1h").unique()
    widespread = 2 * tally.period_conflicts[periods].sum() > tally.period_rows[periods].sum()
    whole_hour = len(periods) * timeline.grid.step_seconds > 1800 * len(hours)
    if likely.all() and widespread and whole_hour and hours.dt.year().is_unique().all():
        raise InputError(
            source,
            f"the hour from {times[0]:%Y-%m-%d %H:%M} comes twice, as when the clocks go back",
            "Name the network's zone, as in --timezone Europe/Oslo, or give --duplicates last",
        )


def _check_systematic(
    repeats: Counts, least: NDArray[np.floating], names: pl.Series, grid: TimeGrid, source: str
) -> None:
    systematic = names.filter(repeats >= np.maximum(least, _SYSTEMATIC_COUNT))
    if len(systematic):
        option = "--element-columns" + (", --element-from-file" if len(names) == 1 else "")
        option += " or --hour-column" if grid.step_seconds == DAY else " or --period"
        raise InputError(
            source,
            f"many periods have several rows with different values, "
            f"for {counted(len(systematic), 'element')} ({examples(systematic)})",
            f"Name what tells the rows apart with {option}; if nothing does, "
            "give --duplicates mean, sum, last or separate",
        )


def _check_daily_totals(tally: Tally, grid: TimeGrid, source: str) -> None:
    midnight = grid.wall_clock % DAY == 0
    conflicts = tally.period_conflicts[midnight]
    typical = 2 * conflicts > tally.period_rows[midnight]
    only_then = conflicts.sum() > 0.8 * tally.period_conflicts.sum()
    if grid.step_seconds < DAY and only_then and typical.sum() > 1:
        raise InputError(
            source,
            f"on {typical.sum()} days there is a second, different row at midnight, so daily "
            f"totals seem to be mixed with periods of {period_text(grid.step_seconds)}",
            "Remove the daily rows or, if the later rows are corrections, give --duplicates last",
        )
