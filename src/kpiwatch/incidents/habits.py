"""When an element is usually off: asleep to save energy, or not in the habit of reporting.

Being off is judged against the element's own history, never by the clock alone. Being idle (no
traffic), unavailable and absent are three separate habits: a cell that naps while reporting as
available has no excuse for being unavailable.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.symptoms import columns_with, traffic_columns
from kpiwatch.panel import DAY, HOUR, Panel, Status
from kpiwatch.panel.arrays import Floats, Indices, Mask, Rows
from kpiwatch.panel.calendar import Calendar
from kpiwatch.panel.quantity import quantity_of
from kpiwatch.panel.runs import Runs, find_runs, paint, run_lengths
from kpiwatch.panel.statistics import mean, or_else, quantile
from kpiwatch.settings import Role

UNAVAILABLE_SHARE = 0.05  # of a period; less is a restart or rounding
RETIRE_AFTER_SECONDS = 7 * DAY
_IDLE_SHARE = 0.001  # of the element's busy-hour traffic
_QUIET_SHARE = 0.7  # of the element's mean traffic
_LONGEST_NIGHT = 20 * HOUR
_LONGEST_WEEKEND = 66 * HOUR
_NAPS_PER_DAY = 0.4  # any fewer, and it is a cell that drops out every few days
_RELIABLE_GAP_RATE = 0.05


@dataclass(frozen=True, eq=False)
class Habit(Rows):
    usual: Mask  # [element, working day or day off, slot]
    longest: Floats  # [element]: the periods after which a run is no longer the habit


@dataclass(frozen=True, eq=False)
class Habits(Rows):
    idle: Habit
    unavailable: Habit
    absent: Habit
    idle_below: Floats  # [element, kpi that carries traffic]
    gap_starts: Floats  # [element]: the chance that a row is followed by none
    gap_goes_on: Floats  # [element]: the chance that a missing row is followed by another


@dataclass(frozen=True, eq=False)
class HabitState(Rows):
    """For how many periods each element has been off, and absent. Infinite before its first row."""

    off_for: Floats
    absent_for: Floats

    @classmethod
    def new(cls, elements: int) -> HabitState:
        return cls(np.zeros(elements, np.float32), np.full(elements, np.inf, np.float32))


@dataclass(frozen=True)
class Presence:
    """Each element and period, seen in the light of the element's habits."""

    off: Mask  # idle or unavailable, for whatever reason
    asleep: Mask  # off, as is its habit
    may_idle: Mask  # it may have slept through part of the period
    may_be_unavailable: Mask
    sleeps_on_demand: Mask  # it is available, and is known to sleep when it has no users
    suspect: Mask  # its source says that the row cannot be trusted
    due: Mask  # a row can be counted on
    silence: Floats  # how unlikely its rows' absence has become, as -log10; 0 if excused


def learn_habits(history: Panel, calendar: Calendar) -> Habits:
    traffic = history.values[:, :, traffic_columns(history.kpis)]
    daily_peak = np.fmax.reduce(calendar.by_day(traffic.transpose(0, 2, 1)), axis=-1)
    busy = quantile(np.where(daily_peak > 0, daily_peak, np.nan), 0.25)
    idle_below = np.float32(_IDLE_SHARE) * or_else(busy, 0)
    idle, unavailable = _idle(history, idle_below), unavailable_share(history) > UNAVAILABLE_SHARE
    reported = history.status != Status.ABSENT
    in_service = np.maximum.accumulate(reported, axis=1)
    in_service &= np.maximum.accumulate(reported[:, ::-1], axis=1)[:, ::-1]
    absent = in_service & ~reported

    relative = mean(traffic / busy[:, None])
    by_slot = mean(calendar.by_day(or_else(relative, np.where(absent, 0, np.nan))), axis=1)
    quiet = by_slot < _QUIET_SHARE * mean(by_slot)[:, None]
    step = history.grid.step_seconds
    gap_starts, gap_goes_on = _gap_chances(find_runs(absent), reported)
    return Habits(
        idle=_learn(idle & ~unavailable, reported, quiet, calendar, step, naps=True),
        unavailable=_learn(unavailable, reported, quiet, calendar, step),
        absent=_learn(absent, in_service, np.zeros_like(quiet), calendar, step),
        idle_below=idle_below,
        gap_starts=gap_starts,
        gap_goes_on=gap_goes_on,
    )


def observe(
    habits: Habits, state: HabitState, chunk: Panel, calendar: Calendar
) -> tuple[Presence, HabitState]:
    unavailable = unavailable_share(chunk) > UNAVAILABLE_SHARE
    off = unavailable | _idle(chunk, habits.idle_below)
    absent = chunk.status == Status.ABSENT
    off_for, absent_for = run_lengths(off, state.off_for), run_lengths(absent, state.absent_for)
    sort = calendar.is_day_off[calendar.kind].astype(np.intp)

    def excused(habit: Habit, lasted: Floats) -> Mask:
        return habit.usual[:, sort, calendar.slot] & (lasted <= habit.longest[:, None])

    may_be_unavailable = excused(habits.unavailable, off_for)
    may_be_absent = excused(habits.absent, absent_for)
    # Rows that go missing at set hours are sleep; rows that go missing at any hour are not.
    sleeps_unseen = may_be_absent & (habits.absent.usual.mean(axis=(1, 2)) < 0.6)[:, None]
    may_idle = may_be_unavailable | sleeps_unseen | excused(habits.idle, off_for)
    retired = absent_for > chunk.grid.periods_in(RETIRE_AFTER_SECONDS)
    expected = ~may_be_absent & ~retired
    first, each_further = -np.log10(habits.gap_starts), -np.log10(habits.gap_goes_on)
    silence = first[:, None] + np.where(expected, absent_for - 1, 0) * each_further[:, None]
    reliable = (habits.gap_starts < _RELIABLE_GAP_RATE)[:, None]
    presence = Presence(
        off=off,
        asleep=off & np.where(unavailable, may_be_unavailable, may_idle),
        may_idle=may_idle,
        may_be_unavailable=may_be_unavailable,
        sleeps_on_demand=np.logical_or.reduce(habits.idle.usual, axis=(1, 2))[:, None]
        & ~unavailable,
        suspect=chunk.status == Status.SUSPECT,
        due=expected & reliable,
        silence=np.where(absent & expected & (reliable | (silence > 3)), silence, 0),
    )
    if chunk.grid.periods:
        state = HabitState(off_for[:, -1].copy(), absent_for[:, -1].copy())
    return presence, state


def unavailable_share(panel: Panel) -> Floats:
    """The share of each [element, time] that was lost, by the worst availability KPI; else 0."""
    share = np.zeros(panel.status.shape, np.float32)
    for column in columns_with(panel.kpis, Role.AVAILABILITY):
        if panel.kpis[column].is_share:
            share = np.fmax(share, quantity_of(panel, column).observed)
    return share


def _idle(panel: Panel, idle_below: Floats) -> Mask:
    carries, reports = np.zeros((2, *panel.status.shape), np.bool_)
    for column, limit in zip(traffic_columns(panel.kpis), idle_below.T, strict=True):
        carries |= np.abs(panel.values[:, :, column]) > limit[:, None]
        reports |= ~np.isnan(panel.values[:, :, column])
    return reports & ~carries


def _learn(
    off: Mask, known: Mask, quiet: Mask, calendar: Calendar, step: int, naps: bool = False
) -> Habit:
    """Most elements are never off, so only the others are studied."""
    habit = Habit(
        np.zeros((len(off), 2, calendar.slots_per_day), np.bool_), np.zeros(len(off), np.float32)
    )
    rows = np.flatnonzero(np.bincount(find_runs(off).row, minlength=len(off)) >= 2)
    if len(rows):
        diary = _Diary(find_runs(off[rows]), known[rows], calendar, step)
        habit.usual[rows] = diary.usual_slots(quiet[rows])
        if naps:
            habit.usual[rows[diary.naps_at_any_hour(quiet[rows])]] = True
        habit.longest[rows] = 2 * diary.long_run() + DAY / step
    return habit


class _Diary:
    """Some elements' runs of being off. Each has one at least."""

    def __init__(self, runs: Runs, known: Mask, calendar: Calendar, step: int) -> None:
        self._runs, self._shape, self._calendar = runs, known.shape, calendar
        self._seconds = (runs.stop - runs.start) * step
        self._known = calendar.by_day(known.astype(np.float32)) > 0  # [element, day, slot]
        self._nights = self._days_off_for_at_most(_LONGEST_NIGHT)

    def usual_slots(self, quiet: Mask) -> Mask:
        """Within an hour of a slot that is off on most days, or on a few if it is a quiet one."""
        times = _within_the_hour(self._nights).sum(axis=1)
        every_day = self._on_most_days(self._nights, self._known)
        every_day |= quiet & (times >= max(3, 0.1 * self._calendar.days))
        day_off = self._calendar.is_day_off[self._calendar.kind_of_day]
        weekends = self._days_off_for_at_most(_LONGEST_WEEKEND)[:, day_off]
        on_days_off = self._on_most_days(weekends, self._known[:, day_off], least=3)
        return _within_the_hour(np.stack([every_day, every_day | on_days_off], axis=1))

    def naps_at_any_hour(self, quiet: Mask) -> Mask:
        """Whether it is often off outside any fixed hours, and not only in its quiet ones."""
        regular = self._on_most_days(self._nights, self._known)
        is_nap = ~self._reaches(regular) & (self._seconds <= _LONGEST_NIGHT)
        naps, when_busy = (
            np.bincount(self._runs.row, each) for each in (is_nap, is_nap & self._reaches(~quiet))
        )
        enough = np.maximum(3, _NAPS_PER_DAY * self._known.any(axis=2).sum(axis=1))
        return (naps >= enough) & (when_busy >= enough / 2)

    def long_run(self) -> Indices:
        """Of the lengths of each element's runs, the lower 0.9 quantile."""
        row, lengths = self._runs.row, self._runs.stop - self._runs.start
        counts = np.bincount(row)
        rank = counts.cumsum() - counts + (0.9 * (counts - 1)).astype(np.intp)
        return lengths[np.lexsort((lengths, row))[rank]]

    def _reaches(self, slots: Mask) -> Mask:
        row, start, stop = self._runs
        so_far = np.pad(slots[:, self._calendar.slot], ((0, 0), (1, 0))).cumsum(axis=1)
        return so_far[row, stop] > so_far[row, start]

    def _days_off_for_at_most(self, seconds: int) -> Mask:
        short = Runs(*(each[self._seconds <= seconds] for each in self._runs))
        return self._calendar.by_day(paint(short, self._shape).astype(np.float32)) > 0

    @staticmethod
    def _on_most_days(off: Mask, known: Mask, least: int = 2) -> Mask:
        return off.sum(axis=1) >= np.maximum(least, 0.5 * known.sum(axis=1))


def _within_the_hour(slots: Mask) -> Mask:
    reach = slots.shape[-1] // 24
    return np.any([np.roll(slots, shift, axis=-1) for shift in range(-reach, reach + 1)], axis=0)


def _gap_chances(gaps: Runs, reported: Mask) -> tuple[Floats, Floats]:
    """A two-state Markov chain, fitted without the longest two gaps.

    One may be the fault, and one the whole network's.
    """
    elements, lengths = len(reported), gaps.stop - gaps.start
    count, continued = (
        np.maximum(np.bincount(gaps.row, lengths > least, minlength=elements) - 2, 0)
        for least in (0, 1)
    )
    starts = (count + 1) / (reported.sum(axis=1) + 2)
    goes_on = (continued + 0.2) / (count + 10)
    return starts.astype(np.float32), goes_on.astype(np.float32)
