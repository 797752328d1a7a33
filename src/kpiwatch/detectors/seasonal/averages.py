"""Averages over nested groups of days: all days, working days or days off, and each weekday.

A group moves the estimate of the one above it only as far as it differs by more than noise, so
a few days of history give a daily profile, and weeks of it a weekly one. Values are
[element, day, slot].
"""

import numpy as np

from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.calendar import HOLIDAY
from kpiwatch.panel.statistics import compiled

_WHOLE_DAY_CAUTION = 0.4


@compiled
def pulled_median(values: Floats, days: Indices, parent: Floats) -> Floats:
    """The median over `days` with the parent group's median voting too, and breaking ties."""
    result = parent.copy()
    ordered = np.empty(len(days), np.float32)
    for element in range(values.shape[0]):
        for slot in range(values.shape[2]):
            pivot = parent[element, slot]
            count = below = 0
            for day in days:
                value = values[element, day, slot]
                ordered[count] = value
                count += not np.isnan(value)
                below += value < pivot
            if count < 2:
                continue
            low, high = count // 2 - 1, (count + 1) // 2
            if below <= low:
                result[element, slot] = _nth_smallest(ordered, count, low)
            elif below > high:
                result[element, slot] = _nth_smallest(ordered, count, high)
    return result


@compiled
def _nth_smallest(values: Floats, count: int, rank: int) -> float:
    """Counting has no branches to mispredict, so it beats sorting on rows as short as these."""
    best = np.float32(-np.inf)
    for candidate in range(count):
        smaller = 0
        for other in range(count):
            smaller += values[other] < values[candidate]
        best = max(best, values[candidate] if smaller <= rank else best)
    return best  # type: ignore[return-value]


@compiled
def nested_means(
    usual: Floats, noise: Floats, kinds: Indices, is_day_off: Mask
) -> tuple[Floats, Floats]:
    """The shape per kind of day, and per day with that day left out."""
    elements, days, slots = usual.shape
    shape = np.empty((elements, HOLIDAY + 1, slots), np.float32)
    held_out = np.empty_like(usual)
    nothing = np.full(slots, np.nan, np.float32)
    for element in range(elements):
        # Rows: each kind of day, then working days, days off and all days.
        total = np.zeros((HOLIDAY + 4, slots), np.float32)
        count = np.zeros((HOLIDAY + 4, slots), np.float32)
        for day in range(days):
            kind = kinds[day]
            for group in (kind, HOLIDAY + 1 + is_day_off[kind], HOLIDAY + 3):
                for slot in range(slots):
                    known = not np.isnan(usual[element, day, slot])
                    total[group, slot] += usual[element, day, slot] if known else np.float32(0)
                    count[group, slot] += known
        for row in range(days + HOLIDAY + 1):
            kind = kinds[row] if row < days else row - days
            sort = HOLIDAY + 1 + is_day_off[kind]
            estimate = held_out[element, row] if row < days else shape[element, kind]
            own = usual[element, row] if row < days else nothing
            estimate[:] = 0
            _move_towards(estimate, total[-1], count[-1], own, noise[element], 0.0)
            _move_towards(estimate, total[sort], count[sort], own, noise[element], 1.0)
            _move_towards(estimate, total[kind], count[kind], own, noise[element], 4.0)
            for slot in range(slots):
                if count[-1, slot] == (not np.isnan(own[slot])):
                    estimate[slot] = np.nan
    return shape, held_out


@compiled
def _move_towards(
    estimate: Floats, total: Floats, count: Floats, own: Floats, noise: Floats, caution: float
) -> None:
    """Move towards a group's mean without `own`, as far as it differs by more than chance.

    This is the non-negative garrote. A slot may differ on its own, as a weekly peak does, or
    the whole day may, as a Sunday does, which takes less evidence from each slot.
    """
    signal = chance = np.float32(0)
    for moving in (False, True):
        whole_day = _WHOLE_DAY_CAUTION * chance / signal if signal > 0 else 1.0
        for slot in range(len(estimate)):
            is_own = not np.isnan(own[slot])
            others = count[slot] - is_own
            if others == 0:
                continue
            difference = (total[slot] - (own[slot] if is_own else 0)) / others - estimate[slot]
            by_chance = caution * noise[slot] ** 2 / others
            if not moving:
                signal += difference**2
                chance += by_chance
            elif difference != 0:
                estimate[slot] += difference * (1 - min(by_chance / difference**2, whole_day, 1))
