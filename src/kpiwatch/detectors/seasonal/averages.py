"""Averages over nested groups of days: all days, working days or days off, and each weekday.

A group moves the estimate of the one above it only as far as it differs by more than noise, so
a few days of history give a daily profile, and weeks of it a weekly one. Values are
[element, day, slot].
"""

import numpy as np

from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.calendar import HOLIDAY
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.statistics import count_values, median, ratio

_WEEKDAY_CAUTION = 4.0  # times the variance that chance alone gives a weekday's mean
_WHOLE_DAY_CAUTION = 0.4


def pulled_median(values: Floats, days: Indices, parent: Floats) -> Floats:
    """The median over `days` with the parent group's median voting too, and breaking ties."""
    votes = np.empty((len(values), len(days) + 2, values.shape[2]), np.float32)
    votes[:, 2:], votes[:, :2] = values.take(days, axis=1), np.nan
    is_odd = count_values(votes, axis=1) % 2 == 1
    votes[:, 0], votes[:, 1] = parent, np.where(is_odd, parent, np.nan)
    return median(votes, axis=1)


def nested_means(
    usual: Floats, noise: Floats, kinds: Indices, is_day_off: Mask
) -> tuple[Floats, Floats]:
    """The shape per kind of day, and per day with that day left out."""
    elements, days, slots = usual.shape
    # The shapes are worked out as further days, which have no values of their own to leave out.
    kinds = np.concatenate([kinds, np.arange(HOLIDAY + 1)])
    own, is_own = np.zeros((2, len(kinds), slots, elements), np.float32)
    own[:days] = usual.transpose(1, 2, 0)  # long rows of elements are what vectorises
    is_own[:days] = ~np.isnan(own[:days])
    np.copyto(own, 0, where=np.isnan(own))
    estimate = ratio(own.sum(axis=0) - own, is_own.sum(axis=0) - is_own)
    variance = np.ascontiguousarray(noise.T) ** 2
    for group, caution in ((is_day_off[kinds].astype(np.intp), 1.0), (kinds, _WEEKDAY_CAUTION)):
        _move_towards(estimate, own, is_own, group, caution * variance)
    estimate = estimate.transpose(2, 0, 1)
    return estimate[:, days:].copy(), estimate[:, :days].copy()


@compiled
def _move_towards(
    estimate: Floats, own: Floats, is_own: Floats, group: Indices, variance: Floats
) -> None:
    """Move each day towards the mean of the rest of its group, as far as that is no chance.

    This is the non-negative garrote. A slot may differ on its own, as a weekly peak does, or
    the whole day may, as a Sunday does, which takes less evidence from each slot.
    """
    days, slots, elements = own.shape
    zero, one = np.float32(0), np.float32(1)
    total, count = np.zeros((2, HOLIDAY + 1, slots, elements), np.float32)
    for day, slot in np.ndindex(days, slots):
        for element in range(elements):
            total[group[day], slot, element] += own[day, slot, element]
            count[group[day], slot, element] += is_own[day, slot, element]

    difference, chance = np.empty((slots, elements), np.float32), np.empty_like(variance)
    for day in range(days):
        day_signal, day_chance = np.zeros(elements, np.float32), np.zeros(elements, np.float32)
        for slot in range(slots):
            sums, counts, before = total[group[day], slot], count[group[day], slot], estimate[day]
            for element in range(elements):
                at = slot, element
                others = counts[element] - is_own[day, slot, element]
                weight = one / others if others > 0 else zero
                gap = (sums[element] - own[day, slot, element]) * weight - before[at]
                difference[at], chance[at] = gap if others > 0 else zero, variance[at] * weight
            for element in range(elements):
                day_signal[element] += difference[slot, element] ** 2
                day_chance[element] += chance[slot, element]
        doubt_of_day = np.fmin(np.float32(_WHOLE_DAY_CAUTION) * day_chance / day_signal, one)
        for slot in range(slots):
            for element in range(elements):
                gap = difference[slot, element]
                doubt = chance[slot, element] / (gap * gap)
                doubt = doubt if doubt < doubt_of_day[element] else doubt_of_day[element]
                estimate[day, slot, element] += gap * (one - doubt)
