"""The regular time grid that every panel lies on."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

DAY = 86_400
HOUR = 3_600


@dataclass(frozen=True)
class TimeGrid:
    """Consecutive periods. All instants are whole seconds since 1970, in UTC.

    With `follows_local_clock`, periods start at the same local times every day, so that a daily
    period has 23 or 25 hours when the clocks change.
    """

    start: int
    step_seconds: int
    periods: int
    timezone: str = "UTC"
    follows_local_clock: bool = False

    @cached_property
    def edges(self) -> NDArray[np.int64]:
        """The start of every period, and then the end of the last."""
        offsets = np.arange(self.periods + 1, dtype=np.int64) * self.step_seconds
        if not self.follows_local_clock:
            return self.start + offsets
        first = self.local_time(self.start).replace(tzinfo=None)
        on_the_wall = (np.datetime64(first, "s") + offsets).tolist()
        return np.array([instant(moment, self.timezone) for moment in on_the_wall], np.int64)

    @property
    def end(self) -> int:
        """The watermark: everything before this instant has been seen."""
        return int(self.edges[-1])

    @property
    def first_period(self) -> int:
        """Its number, counted from 1970. It is the same on whatever grid the period lies."""
        if self.follows_local_clock:
            wall = self.local_time(self.start).replace(tzinfo=None) - datetime(1970, 1, 1)
            return wall // timedelta(seconds=self.step_seconds)
        return self.start // self.step_seconds

    @property
    def periods_per_day(self) -> int:
        return -(-DAY // self.step_seconds)

    @cached_property
    def wall_clock(self) -> NDArray[np.int64]:
        """Each period's start as the local clock shows it, in seconds since 1970."""
        local = self.times().dt.convert_time_zone(self.timezone).dt.replace_time_zone(None)
        return local.dt.epoch("s").to_numpy()

    def times(self) -> pl.Series:
        """The periods' starts, in UTC."""
        return pl.Series("time", self.edges[:-1] * 1_000_000).cast(pl.Datetime("us", "UTC"))

    def local_time(self, seconds: int) -> datetime:
        return datetime.fromtimestamp(int(seconds), ZoneInfo(self.timezone))

    def periods_before(self, seconds: int) -> int:
        """How many periods start before this instant."""
        return int(np.searchsorted(self.edges[:-1], seconds))

    def periods_in(self, seconds: float) -> int:
        """A duration as a number of periods, at least one."""
        return max(1, round(seconds / self.step_seconds))

    def between(self, first: int, stop: int) -> TimeGrid:
        return replace(self, start=int(self.edges[first]), periods=stop - first)

    def begun_earlier(self, periods: int) -> TimeGrid:
        """The same grid, with this many more periods before it."""
        lead = timedelta(seconds=periods * self.step_seconds)
        start = self.start - int(lead.total_seconds())
        if self.follows_local_clock:
            start = instant(self.local_time(self.start) - lead, self.timezone)
        return replace(self, start=start, periods=periods + self.periods)

    def spanning(self, start: int, end: int) -> TimeGrid:
        """The whole periods between two instants, on this grid continued either way."""
        before = self.begun_earlier((self.start - start) // self.step_seconds + 2)
        wide = replace(before, periods=max(end - start, 0) // self.step_seconds + 5)
        first = wide.periods_before(start)
        return wide.between(first, max(first, wide.periods_before(end + 1) - 1))


def instant(moment: datetime | date, timezone: str) -> int:
    """Seconds since 1970. A date, or a time without an offset, is read in the given zone."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
    return int(moment.timestamp())
