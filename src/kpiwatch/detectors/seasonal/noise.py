"""How far a series strays from its profile, by hour and by sort of day.

`misses` are [element, day, slot], on the even scale. The sorts are working days and days off.
"""

import numpy as np

from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.calendar import HOLIDAY, Calendar
from kpiwatch.panel.statistics import (
    MAD_TO_SIGMA,
    count_values,
    mean,
    median,
    or_else,
    ratio,
    sum_and_count,
)

# An hour is quickly believed to be noisier than the rest, and slowly to be calmer: the second
# mistake is the one that raises false alarms.
_DAYS_TO_PROVE_NOISY = 2.0
_DAYS_TO_PROVE_CALM = 12.0


def median_noise(misses: Floats, least_days: int) -> Floats:
    days = count_values(misses, axis=1)
    # One of the days is its own median, and so misses by nothing.
    by_slot = median(misses, axis=1) * ratio(days, np.where(days >= least_days, days - 1, 0))
    total, count = _sums_within_the_hour(by_slot[:, None])
    return MAD_TO_SIGMA * (total + median(by_slot)[:, None]) / (count + 1)


def noise_by_hour(misses: Floats, calendar: Calendar, rough: Floats) -> Floats:
    """The root mean square of the misses within an hour of each slot, for both sorts of day."""
    off = calendar.is_day_off[calendar.kind_of_day]
    squares = misses * misses
    sums = [_sums_within_the_hour(squares.compress(off == sort, axis=1)) for sort in (0, 1)]
    total, count = (np.stack(part, axis=1) for part in zip(*sums, strict=True))
    periods_a_day = 2 * (calendar.slots_per_day // 24) + 1

    def pulled_to(wider: Floats, total: Floats, count: Floats) -> Floats:
        days = np.where(total > count * wider, _DAYS_TO_PROVE_NOISY, _DAYS_TO_PROVE_CALM)
        prior = (days * periods_a_day).astype(np.float32)
        return (total + prior * wider) / (count + prior)

    whole_series = or_else(mean(squares.reshape(len(squares), -1))[:, None], rough[:, 0] ** 2)
    by_slot = pulled_to(whole_series, total.sum(axis=1), count.sum(axis=1))
    return np.sqrt(pulled_to(by_slot[:, None], total, count))


def weekend_doubt(shape: Floats, calendar: Calendar) -> Floats:
    """Where people work on some Saturdays, either day of a weekend can turn out like the other."""
    weekend = shape[:, np.flatnonzero(calendar.is_day_off[:HOLIDAY])]
    apart = or_else(np.ptp(weekend, axis=1), 0)
    return np.minimum(apart, 2 * median(apart)[:, None]) / 2  # a weekly peak is no such case


def _sums_within_the_hour(values: Floats) -> tuple[Floats, Floats]:
    """Sum and count over all days and the slots up to an hour either side, as [element, slot]."""
    slots = values.shape[2]
    reach = slots // 24
    sums = np.stack(sum_and_count(values, axis=1))
    around = np.arange(-reach - 1, slots + reach) % slots
    running = np.cumsum(sums[..., around], axis=-1)
    total, count = (running[..., 2 * reach + 1 :] - running[..., :slots]).astype(np.float32)
    return total, count
