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
from kpiwatch.panel.statistics import MAD_TO_SIGMA, compiled, mean, median, or_else

_OUTLIER_SIGMAS = 4.0
_TREND_DAYS = 7
_NOISE_PRIOR_DAYS = 6.0  # how many days' worth of trust an hour puts in the whole series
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
    trend, first_level = _trend(history)
    detrended = history - trend[:, :, None]
    centre, rough_noise = _robust_fit(detrended, calendar, least_noise)
    limit = _OUTLIER_SIGMAS * rough_noise[:, None]
    usual = np.where(np.abs(detrended - centre) <= limit, detrended, np.nan)
    shape, held_out = _nested_means(usual, rough_noise, kinds, calendar.is_day_off)

    misses = detrended - held_out
    misses[~(np.abs(misses) <= limit)] = np.nan
    noise = _noise_by_hour(misses, calendar, rough_noise)
    noise = np.maximum(noise, least_noise[:, None, None])

    # Slots with no history take the shape of the hours around them, and are trusted less.
    filled = _fill_gaps(shape.reshape(-1, shape.shape[2])).reshape(shape.shape)
    noise[np.broadcast_to(np.isnan(shape[:, :1]), noise.shape)] *= _UNSEEN_SLOT_NOISE
    if np.isnan(held_out).any():
        held_out = or_else(held_out, filled[:, kinds])
    profile = Profile(filled, noise, _known_kinds(history, calendar))
    return LearnedProfile(profile, held_out, first_level)


def _trend(history: Floats) -> tuple[Floats, Floats]:
    """Each day's level as a running median, which keeps steps sharp, and the level to start at."""
    days = history.shape[1]
    day_level = median(history - median(history, axis=1)[:, None])
    width = min(_TREND_DAYS, days)
    windows = np.lib.stride_tricks.sliding_window_view(day_level, width, axis=1)
    trend = median(windows)[:, np.clip(np.arange(days) - width // 2, 0, days - width)]

    # The history starts at its first week's level, unless that week is mostly a fault, which a
    # first day in line with the rest of the history gives away.
    rows = np.arange(len(history))
    first_week = trend[rows, np.isnan(trend).argmin(axis=1)]
    first_day = day_level[rows, np.isnan(day_level).argmin(axis=1)]
    overall = median(trend)
    starts_as_usual = np.abs(first_day - overall) < 0.3 * np.abs(first_week - overall)
    return trend, np.where(starts_as_usual, overall, first_week)


def _robust_fit(detrended: Floats, calendar: Calendar, least: Floats) -> tuple[Floats, Floats]:
    """Nested medians per day and slot, and the noise around them as [element, slot]."""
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
    misses[misses == 0] = np.nan  # a value that is its own median says nothing of the noise
    by_slot = median(misses, axis=1)
    total, count = _sums_within_the_hour(by_slot[:, None])
    noise = MAD_TO_SIGMA * (total + median(by_slot)[:, None]) / (count + 1)
    return centre, np.fmax(noise, least[:, None])


def _noise_by_hour(misses: Floats, calendar: Calendar, rough_noise: Floats) -> Floats:
    """The root mean square of the misses within an hour of each slot, for both sorts of day."""
    off = calendar.is_day_off[calendar.kind_of_day]
    squares = misses * misses
    sums = [_sums_within_the_hour(squares[:, off == sort]) for sort in (0, 1)]
    total, count = (np.stack(part, axis=1) for part in zip(*sums, strict=True))
    prior = np.float32(_NOISE_PRIOR_DAYS * (2 * (calendar.slots_per_day // 24) + 1))
    whole_series = or_else(mean(squares, axis=(1, 2))[:, None], rough_noise**2)
    by_slot = (total.sum(axis=1) + prior * whole_series) / (count.sum(axis=1) + prior)
    return np.sqrt((total + prior * by_slot[:, None]) / (count + prior))  # type: ignore[no-any-return]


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
            target = held_out[element, row] if row < days else shape[element, kind]
            for slot in range(slots):
                own = usual[element, row, slot] if row < days else np.float32(np.nan)
                gone = np.float32(not np.isnan(own))
                own = own if gone else np.float32(0)
                estimate = (total[-1, slot] - own) / (count[-1, slot] - gone)
                if count[-1, slot] == gone:
                    estimate = np.nan
                for group, caution in ((sort, 1.0), (kind, 4.0)):
                    others = count[group, slot] - gone
                    if others > 0:
                        difference = (total[group, slot] - own) / others - estimate
                        chance = caution * noise[element, slot] ** 2 / others
                        if difference**2 > chance:
                            estimate += difference - chance / difference  # the garrote
                target[slot] = estimate
    return shape, held_out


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
