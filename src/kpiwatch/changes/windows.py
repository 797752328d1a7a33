"""Which periods are before and after, and which of them are alike."""

from dataclasses import dataclass

import numpy as np

from kpiwatch.errors import InputError
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.panel.calendar import HOLIDAY, local_calendar

DAYS_BEFORE, LEAST_DAYS_BEFORE = 28, 3


@dataclass(frozen=True)
class Windows:
    """`periods` are those compared, in order; the other arrays have an entry for each of them.

    Days count from the change, so that each has all hours. Periods with the same `match` are alike.
    """

    periods: Indices
    day: Indices
    match: Indices
    is_after: Mask
    matched_by: str

    @classmethod
    def around(cls, grid: TimeGrid, at: int, until: int, days: int, country: str | None) -> Windows:
        """A period in which the work was going on is on neither side."""
        starts, ends = grid.edges[:-1], grid.edges[1:]
        half = grid.step_seconds // 2  # a local day is not always 24 hours
        before = (ends <= at) & (starts + half >= at - DAYS_BEFORE * DAY)
        after = starts >= until
        known_days = round(before.sum() * grid.step_seconds / DAY, 1)
        if known_days < LEAST_DAYS_BEFORE or not after.any():
            span = " to ".join(
                f"{grid.local_time(e):%Y-%m-%d %H:%M}" for e in (grid.start, grid.end)
            )
            fix = f"Give {LEAST_DAYS_BEFORE} days before the change, and a whole period after it"
            raise InputError("--at", f"the data runs from {span}", fix)
        origin = np.where(after, starts[after][0], ends[before][-1])
        day = (starts + half - origin) // DAY
        after &= day < days
        calendar = local_calendar(grid, country)
        before &= np.isin(calendar.slot, calendar.slot[after])
        is_off = calendar.is_day_off[calendar.kind]
        kind, matched_by = calendar.kind, "time of day and weekday"
        if known_days < 14 or (HOLIDAY in kind[after] and HOLIDAY not in kind[before]):
            kind, matched_by = is_off.astype(np.intp), "time of day, on working days and days off"
        if not np.isin(kind[after], kind[before]).all() or known_days < 7:
            kind, matched_by = np.zeros_like(kind), "time of day"
        periods = np.flatnonzero(before | after)
        keys = day, kind * calendar.slots_per_day + calendar.slot
        day, match = (np.unique(key[periods], return_inverse=True)[1] for key in keys)
        return cls(periods, day, match, after[periods], matched_by)

    @property
    def days_before(self) -> int:
        return int(self.day[self.is_after][0])
