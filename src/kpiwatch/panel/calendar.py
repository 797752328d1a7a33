"""Where each period falls in the local day and week, and which days are holidays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
lazy import holidays  # slow to import, and most runs name no country

from kpiwatch.panel.grid import DAY, TimeGrid

HOLIDAY = 7  # the kinds of day are Monday (0) to Sunday (6), and this
_THURSDAY = 3  # 1970-01-01


@dataclass(frozen=True)
class Calendar:
    """A grid in local terms. A slot is a period's place within its day."""

    day: NDArray[np.intp]  # [time], counted from the grid's first day
    slot: NDArray[np.intp]  # [time]
    slots_per_day: int
    kind_of_day: NDArray[np.intp]  # [day]
    is_day_off: NDArray[np.bool_]  # [kind of day]

    @property
    def days(self) -> int:
        return len(self.kind_of_day)

    @property
    def kind(self) -> NDArray[np.intp]:
        """The kind of day of each period."""
        return self.kind_of_day[self.day]

    def by_day(self, series: NDArray[np.float32]) -> NDArray[np.float32]:
        """Fold [..., time] into [..., day, slot]. Of a repeated autumn hour, the second stays."""
        folded = np.full((*series.shape[:-1], self.days * self.slots_per_day), np.nan, np.float32)
        for periods, places in self._stretches():
            folded[..., places] = series[..., periods]
        return folded.reshape(*series.shape[:-1], self.days, self.slots_per_day)

    def by_period(self, folded: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of `by_day`."""
        flat = folded.reshape(*folded.shape[:-2], self.days * self.slots_per_day)
        return np.concatenate([flat[..., places] for _, places in self._stretches()], axis=-1)

    def _stretches(self) -> Iterator[tuple[slice, slice]]:
        """Periods, and their places among the days' slots. Slices copy much faster than indices."""
        place = self.day * self.slots_per_day + self.slot
        breaks = [0, *(np.flatnonzero(np.diff(place) != 1) + 1), len(place)]
        for first, stop in pairwise(breaks):
            start = place[first] if len(place) else 0
            yield slice(first, stop), slice(start, start + stop - first)

    def look_up(self, by_kind: NDArray[np.float32]) -> NDArray[np.float32]:
        """Unfold [..., kind of day, slot] into [..., time]."""
        return self.by_period(by_kind.take(self.kind_of_day, axis=-2))

    def each_day(self, by_sort: NDArray[np.float32]) -> NDArray[np.float32]:
        """Unfold [element, working day or day off, slot] into [element, day, slot]."""
        return by_sort.take(self.is_day_off[self.kind_of_day], axis=1)


@lru_cache(maxsize=8)  # every block of a run asks for the same one
def local_calendar(grid: TimeGrid, country: str | None = None) -> Calendar:
    """Without a country there are no holidays, and the weekend is Saturday and Sunday."""
    date, second = np.divmod(grid.wall_clock, DAY)
    dates = np.arange(date.min(), date.max() + 1) if grid.periods else date
    kind_of_day = (dates + _THURSDAY) % 7
    weekend = {5, 6}
    if country:
        public = holidays.country_holidays(country)
        kind_of_day[[day in public for day in dates.astype("datetime64[D]").tolist()]] = HOLIDAY
        weekend = set(public.weekend)
    return Calendar(
        day=date - dates[:1],
        slot=second // grid.step_seconds,
        slots_per_day=grid.periods_per_day,
        kind_of_day=kind_of_day,
        is_day_off=np.isin(np.arange(HOLIDAY + 1), [*weekend, HOLIDAY]),
    )
