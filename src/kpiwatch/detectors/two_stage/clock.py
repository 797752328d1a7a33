"""What all regions share in each period, as compiled code takes it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpiwatch.detectors.two_stage.encodings import ON_HOLIDAY, drifts, time_features
from kpiwatch.detectors.two_stage.learner import Inputs
from kpiwatch.panel import DAY, HOUR, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.compiling import inlined
from kpiwatch.settings import TwoStageSettings


class Clock(NamedTuple):
    """Most features are zero, so only the others are listed."""

    values: Floats
    places: NDArray[np.uint16]
    first: Indices  # [time + 1]: where each period's begin among those
    hours: NDArray[np.uint8]
    ends_hour: Mask
    is_day_off: Mask
    is_holiday: Mask
    drifts: Floats  # [feature]: what each weight's variance grows by


class Now(NamedTuple):
    features: Inputs
    hour: int
    ends_hour: bool
    is_day_off: bool
    is_holiday: bool


@lru_cache(maxsize=4)  # every block of a run asks for the same ones
def clock_of(
    grid: TimeGrid, country: str | None, chosen: TwoStageSettings, direction: int
) -> Clock:
    """With a `direction` of -1 it runs backwards."""
    features = time_features(grid, country, chosen)[::direction]
    calendar = local_calendar(grid, country)
    time, places = np.nonzero(features)
    second = (grid.wall_clock % DAY)[::direction]
    return Clock(
        features[time, places],
        places.astype(np.uint16),
        np.searchsorted(time, np.arange(grid.periods + 1)),
        (second // HOUR).astype(np.uint8),
        (second + direction * grid.step_seconds) // HOUR != second // HOUR,
        calendar.is_day_off[calendar.kind[::direction]],
        features[:, ON_HOLIDAY] > 0,
        drifts(grid, chosen),
    )


@inlined
def read(clock: Clock, time: int) -> Now:
    first, stop = clock.first[time], clock.first[time + 1]
    features = Inputs(clock.values[first:stop], clock.places[first:stop])
    facts = clock.ends_hour[time], clock.is_day_off[time], clock.is_holiday[time]
    return Now(features, clock.hours[time], *facts)
