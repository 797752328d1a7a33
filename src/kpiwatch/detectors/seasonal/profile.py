"""Learns the shape of the week: what each slot of each kind of day adds to the level.

Three nested groups of days are averaged: all days, working days or days off, and each weekday.
A group moves the estimate of the one above it only as far as it differs by more than noise, so
a few days of history give a daily profile, and weeks of it a weekly one. Medians find the
outliers, and means of the rest give the estimate, because a mean can leave each day out in turn.

Arrays are [element, day, slot], on the even scale.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.calendar import HOLIDAY, Calendar
from kpiwatch.panel.statistics import MAD_TO_SIGMA, compiled, mean, median, or_else, ratio

_OUTLIER_SIGMAS = 4.0
_WHOLE_DAY_CAUTION = 0.4
_TREND_DAYS = 7
# An hour is quickly believed to be noisier than the rest, and slowly to be calmer: the second
# mistake is the one that raises false alarms.
_DAYS_TO_PROVE_NOISY = 2.0
_DAYS_TO_PROVE_CALM = 12.0
_UNSEEN_SLOT_NOISE = 3.0


@dataclass(frozen=True, eq=False)
class Profile(Rows):
    shape: Floats  # [element, kind of day, slot]
    noise: Floats  # [element, working day or day off, slot]
    knows_kind: Mask  # [element, kind of day]: has it seen two days of this sort?


@dataclass(frozen=True)
class LearnedProfile:
    profile: Profile
    held_out: Floats  # [element, day, slot]: the shape as learned without that day
    first_level: Floats  # [element]


def learn_profile(history: Floats, calendar: Calendar, least_noise: Floats) -> LearnedProfile:
    kinds = calendar.kind_of_day
    detrended = history - _trend(median(history - median(history, axis=1)[:, None]))[:, :, None]
    centre, rough_noise = _robust_fit(detrended, calendar, least_noise)
    limit = _OUTLIER_SIGMAS * rough_noise[:, calendar.is_day_off[kinds].astype(np.intp)]
    usual = np.where(np.abs(detrended - centre) <= limit, detrended, np.nan)
    shape, held_out = _nested_means(usual, rough_noise[:, 0], kinds, calendar.is_day_off)

    misses = detrended - held_out
    misses[~(np.abs(misses) <= limit)] = np.nan
    noise = _noise_by_hour(misses, calendar, rough_noise)
    noise[:, 1] = np.hypot(noise[:, 1], _weekend_doubt(shape, calendar))
    noise = np.maximum(noise, least_noise[:, None, None])

    # Slots with no history take the shape of the hours around them, and are trusted less.
    filled = _fill_gaps(shape.reshape(-1, shape.shape[2])).reshape(shape.shape)
    noise[np.broadcast_to(np.isnan(shape[:, :1]), noise.shape)] *= _UNSEEN_SLOT_NOISE
    if np.isnan(held_out).any():
        held_out = or_else(held_out, filled[:, kinds])
    profile = Profile(filled, noise, _known_kinds(history, calendar))
    return LearnedProfile(profile, held_out, _first_level(median(history - held_out)))


def _trend(day_level: Floats) -> Floats:
    """A running median of [element, day], which keeps steps sharp and ignores short faults."""
    days = day_level.shape[1]
    width = min(_TREND_DAYS, days)
    windows = np.lib.stride_tricks.sliding_window_view(day_level, width, axis=1)
    return median(windows)[:, np.clip(np.arange(days) - width // 2, 0, days - width)]


def _first_level(day_level: Floats) -> Floats:
    """The first week's level, unless that week is mostly a fault.

    A first day that is in line with the whole history, and not with its own week, gives that away.
    """
    first = np.arange(len(day_level)), np.isnan(day_level).argmin(axis=1)
    first_day, first_week, overall = day_level[first], _trend(day_level)[first], median(day_level)
    starts_as_usual = np.abs(first_day - overall) < 0.3 * np.abs(first_week - overall)
    return np.where(starts_as_usual, (first_day + overall) / 2, first_week)


def _robust_fit(detrended: Floats, calendar: Calendar, least: Floats) -> tuple[Floats, Floats]:
    """Nested medians per day and slot, and the noise around them as [element, sort, slot]."""
    kinds = calendar.kind_of_day
    off = calendar.is_day_off[kinds]
    overall = median(detrended, axis=1)
    by_sort = [_pulled_median(detrended, np.flatnonzero(off == sort), overall) for sort in (0, 1)]
    centre = np.empty_like(detrended)
    for kind in np.unique(kinds):
        days = np.flatnonzero(kinds == kind)
        above = by_sort[int(calendar.is_day_off[kind])]
        centre[:, days] = _pulled_median(detrended, days, above)[:, None]

    misses = np.abs(detrended - np.stack(by_sort, axis=1)[:, off.astype(np.intp)])
    noise = np.fmax(_rough_noise(misses, least_days=2), least[:, None])
    # Days off can vary far more than working days, but a few of them cannot show that they do.
    on_days_off = np.fmax(noise, _rough_noise(misses[:, off], least_days=5))
    return centre, np.stack([noise, on_days_off], axis=1)


def _rough_noise(misses: Floats, least_days: int) -> Floats:
    days = np.count_nonzero(~np.isnan(misses), axis=1)
    # One of the days is its own median, and so misses by nothing.
    by_slot = median(misses, axis=1) * ratio(days, np.where(days >= least_days, days - 1, 0))
    total, count = _sums_within_the_hour(by_slot[:, None])
    return MAD_TO_SIGMA * (total + median(by_slot)[:, None]) / (count + 1)


def _noise_by_hour(misses: Floats, calendar: Calendar, rough_noise: Floats) -> Floats:
    """The root mean square of the misses within an hour of each slot, for both sorts of day."""
    off = calendar.is_day_off[calendar.kind_of_day]
    squares = misses * misses
    sums = [_sums_within_the_hour(squares[:, off == sort]) for sort in (0, 1)]
    total, count = (np.stack(part, axis=1) for part in zip(*sums, strict=True))
    periods_a_day = 2 * (calendar.slots_per_day // 24) + 1

    def pulled_to(wider: Floats, total: Floats, count: Floats) -> Floats:
        days = np.where(total > count * wider, _DAYS_TO_PROVE_NOISY, _DAYS_TO_PROVE_CALM)
        prior = (days * periods_a_day).astype(np.float32)
        return (total + prior * wider) / (count + prior)

    whole_series = or_else(mean(squares, axis=(1, 2))[:, None], rough_noise[:, 0] ** 2)
    by_slot = pulled_to(whole_series, total.sum(axis=1), count.sum(axis=1))
    return np.sqrt(pulled_to(by_slot[:, None], total, count))


def _weekend_doubt(shape: Floats, calendar: Calendar) -> Floats:
    """Where people work on some Saturdays, either day of a weekend can turn out like the other."""
    weekend = shape[:, np.flatnonzero(calendar.is_day_off[:HOLIDAY])]
    apart = or_else(np.ptp(weekend, axis=1), 0)
    return np.minimum(apart, 2 * median(apart)[:, None]) / 2  # a weekly peak is no such case


def _sums_within_the_hour(values: Floats) -> tuple[Floats, Floats]:
    """Sum and count over all days and the slots up to an hour either side, as [element, slot]."""
    slots = values.shape[2]
    reach = slots // 24
    known = ~np.isnan(values)
    sums = np.stack([np.where(known, values, 0).sum(axis=1), known.sum(axis=1)])
    around = np.arange(-reach - 1, slots + reach) % slots
    running = sums[..., around].cumsum(axis=-1)
    total, count = (running[..., 2 * reach + 1 :] - running[..., :slots]).astype(np.float32)
    return total, count


def _known_kinds(history: Floats, calendar: Calendar) -> Mask:
    seen = ~np.isnan(history).all(axis=2)
    sort = calendar.is_day_off.astype(np.intp)
    sort[HOLIDAY] = 2
    return np.stack([seen[:, sort[calendar.kind_of_day] == s].sum(axis=1) >= 2 for s in sort], 1)


@compiled
def _pulled_median(values: Floats, days: np.ndarray, parent: Floats) -> Floats:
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
def _nested_means(
    usual: Floats, noise: Floats, kinds: np.ndarray, is_day_off: Mask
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


@compiled
def _fill_gaps(rows: Floats) -> Floats:
    """Give each NaN the nearest value in its row, which wraps around midnight."""
    filled = rows.copy()
    slots = rows.shape[1]
    for row in range(len(rows)):
        for slot in range(slots):
            distance = 1
            while np.isnan(filled[row, slot]) and distance <= slots // 2:
                later = rows[row, (slot + distance) % slots]
                filled[row, slot] = rows[row, slot - distance] if np.isnan(later) else later
                distance += 1
    return filled
