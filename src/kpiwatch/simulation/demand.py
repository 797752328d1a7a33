"""How many users want service from each cell: the calendar's rhythm, and noise."""

from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray
lazy import holidays  # slow to import, and most runs name no country

from kpiwatch.panel import DAY
from kpiwatch.simulation.network import LAND_USES, Cells
from kpiwatch.simulation.noise import Floats, persistent_noise
from kpiwatch.simulation.scenario import Scenario

# Peaks of the day, as (hour, width in hours, height): on working days, and on days off.
_PEAKS = {
    "residential": (
        ((7.5, 1.2, 0.3), (13, 3.5, 0.4), (21, 2.4, 0.85)),
        ((12.5, 3.2, 0.7), (21, 2.8, 0.85)),
    ),
    "office": (((10.3, 1.8, 0.8), (15, 2.2, 0.8)), ((13.5, 3.5, 0.14),)),
    "shopping": (((12.5, 2, 0.55), (17.5, 2.3, 0.7)), ((15, 3.2, 0.95),)),
    "transport": (((8, 0.9, 0.85), (12.5, 3, 0.3), (17.3, 1.3, 0.75)), ((14.5, 4, 0.4),)),
}
_AT_NIGHT = 0.08
_BY_WEEKDAY = np.array([0.97, 0.99, 1.0, 1.01, 1.05, 1.04, 0.93])
_GROWTH_PER_DAY = 0.0006
_FIXED_HOLIDAYS = ((1, 1), (5, 1), (12, 25))  # where no country is named
_EPOCH = date(1970, 1, 1)  # a Thursday


def rhythms(scenario: Scenario) -> Floats:
    """[land use, time]: the share of its busy-hour users that each land use has."""
    day = scenario.grid.wall_clock // DAY
    weekday = (day + _EPOCH.weekday()) % 7
    day_off = (weekday >= 5) | np.isin(day, _holidays(scenario))
    hour = scenario.local_hour
    shapes = [
        np.where(day_off, _daily_shape(hour, off), _daily_shape(hour, working))
        for working, off in (_PEAKS[use] for use in LAND_USES)
    ]
    level = _BY_WEEKDAY[weekday] * (1 + _GROWTH_PER_DAY) ** (day - day[0])
    rhythm: Floats = (np.stack(shapes) * level).astype(np.float32)
    return rhythm


def _daily_shape(
    hour: Floats, peaks: tuple[tuple[float, float, float], ...]
) -> NDArray[np.float64]:
    centre, width, height = np.array(peaks).T
    apart = (hour[:, None] - centre + 12) % 24 - 12
    shape: NDArray[np.float64] = _AT_NIGHT + np.exp(-0.5 * (apart / width) ** 2) @ height
    return shape


def _holidays(scenario: Scenario) -> list[int]:
    """As days since 1970."""
    days = [scenario.start + timedelta(offset) for offset in range(scenario.days)]
    if scenario.country is None:
        return [(day - _EPOCH).days for day in days if (day.month, day.day) in _FIXED_HOLIDAYS]
    calendar = holidays.country_holidays(scenario.country.upper())
    return [(day - _EPOCH).days for day in days if day in calendar]


def wanted_users(
    cells: Cells, rhythm: Floats, per_hour: int, random: np.random.Generator
) -> Floats:
    """[cell, time]. Cells of a site, and of an area, share part of their noise."""

    def shared_by(group: NDArray[np.intp], memory_in_hours: float) -> Floats:
        shape = (int(group[-1] - group[0]) + 1, rhythm.shape[1])
        row: NDArray[np.intp] = group - group[0]
        return persistent_noise(random, shape, memory_in_hours * per_hour)[row]

    usual = cells.busy_hour_users[:, None] * (cells.land_use @ rhythm)
    spread = np.sqrt(0.06**2 + 0.03 / np.maximum(usual, 0.3))  # a few users vary more than many
    noise = spread * shared_by(np.arange(len(cells)), 1.2)
    noise += 0.06 * shared_by(cells.site, 3) + 0.04 * shared_by(cells.sector, 72)
    noise += 0.03 * shared_by(cells.area, 12)
    users: Floats = usual * np.exp(noise)
    return users
