"""Learns the shape of the week: what each slot of each kind of day adds to the level.

Medians find the outliers, and means of the rest give the estimate, because a mean can leave each
day out in turn. Arrays are [element, day, slot], on the even scale. Days are picked with `take` and
`compress`, which keep that order in memory; indexing would put the days outermost.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.seasonal.averages import nested_means, pulled_median
from kpiwatch.detectors.seasonal.noise import median_noise, noise_by_hour, weekend_doubt
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.calendar import HOLIDAY, Calendar
from kpiwatch.panel.statistics import has_values, median, or_else

_OUTLIER_SIGMAS = 4.0
_TREND_DAYS = 7
_UNSEEN_SLOT_NOISE = 3.0


@dataclass(frozen=True, eq=False)
class Profile(Rows):
    shape: Floats  # [element, kind of day, slot]
    noise: Floats  # [element, working day or day off, slot]
    knows_kind: Mask  # [element, kind of day]: has it seen two days of this sort?


@dataclass(frozen=True, eq=False)
class LearnedProfile(Rows):
    profile: Profile
    held_out: Floats  # [element, day, slot]: the shape as learned without that day
    misses: Floats  # the same shape: the history less that and its level, without the outliers
    first_level: Floats  # [element]


def learn_profile(history: Floats, calendar: Calendar, least_noise: Floats) -> LearnedProfile:
    kinds = calendar.kind_of_day
    detrended = history - _trend_of_the_level(history, calendar)[:, :, None]
    centre, rough_noise = _robust_fit(detrended, calendar, least_noise)
    limit = calendar.each_day(_OUTLIER_SIGMAS * rough_noise)
    usual = detrended.copy()
    _blank_beyond(limit, detrended - centre, usual)
    shape, held_out = nested_means(usual, rough_noise[:, 0], kinds, calendar.is_day_off)

    misses = detrended - held_out
    _blank_beyond(limit, misses, misses)
    noise = noise_by_hour(misses, calendar, rough_noise)
    noise[:, 1] = np.hypot(noise[:, 1], weekend_doubt(shape, calendar))
    noise = np.maximum(noise, least_noise[:, None, None])

    # Slots with no history take the shape of the hours around them, and are trusted less.
    filled = _fill_gaps(shape)
    noise[np.broadcast_to(np.isnan(shape[:, :1]), noise.shape)] *= _UNSEEN_SLOT_NOISE
    if np.isnan(held_out).any():
        held_out = or_else(held_out, filled.take(kinds, axis=1))
    profile = Profile(filled, noise, _known_kinds(history, calendar))
    return LearnedProfile(profile, held_out, misses, _first_level(median(history - held_out)))


def _blank_beyond(limit: Floats, distance: Floats, values: Floats) -> None:
    np.copyto(values, np.nan, where=~(np.abs(distance) <= limit))


def _trend_of_the_level(history: Floats, calendar: Calendar) -> Floats:
    """Days off are evened out first, or a long weekend would pass for a change of level."""
    day_level = median(history - median(history, axis=1)[:, None])
    off = calendar.is_day_off[calendar.kind_of_day]
    day_level[:, off] -= or_else(median((day_level - _trend(day_level))[:, off]), 0)[:, None]
    return _trend(day_level)


def _trend(day_level: Floats) -> Floats:
    """A running median of [element, day], which keeps steps sharp and ignores short faults."""
    days = day_level.shape[1]
    width = min(_TREND_DAYS, days)
    windows = np.lib.stride_tricks.sliding_window_view(day_level, width, axis=1)
    return median(windows).take(np.arange(days) - width // 2, axis=1, mode="clip")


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
    by_sort = [pulled_median(detrended, np.flatnonzero(off == sort), overall) for sort in (0, 1)]
    centre = np.empty_like(detrended)
    for kind in np.unique(kinds):
        days = np.flatnonzero(kinds == kind)
        above = by_sort[int(calendar.is_day_off[kind])]
        centre[:, days] = pulled_median(detrended, days, above)[:, None]

    misses = np.abs(detrended - calendar.each_day(np.stack(by_sort, axis=1)))
    noise = np.fmax(median_noise(misses, least_days=2), least[:, None])
    # Days off can vary far more than working days, but a few of them cannot show that they do.
    on_days_off = np.fmax(noise, median_noise(misses.compress(off, axis=1), least_days=5))
    return centre, np.stack([noise, on_days_off], axis=1)


def _known_kinds(history: Floats, calendar: Calendar) -> Mask:
    seen = has_values(history, axis=2)
    sort = calendar.is_day_off.astype(np.intp)
    sort[HOLIDAY] = 2
    return np.stack([seen[:, sort[calendar.kind_of_day] == s].sum(axis=1) >= 2 for s in sort], 1)


def _fill_gaps(shape: Floats) -> Floats:
    """Give each NaN the nearest value in its day, which wraps around midnight."""
    slots, filled = shape.shape[-1], shape.copy()
    gappy = np.isnan(shape).any(axis=-1)
    rows, place = np.tile(shape[gappy], 3), np.arange(3 * slots)
    before = np.maximum.accumulate(np.where(np.isnan(rows), 0, place), axis=1)
    after = np.minimum.accumulate(np.where(np.isnan(rows), place[-1], place)[:, ::-1], axis=1)
    nearest = np.where(place - before < after[:, ::-1] - place, before, after[:, ::-1])
    filled[gappy] = np.take_along_axis(rows, nearest[:, slots : 2 * slots], axis=1)
    return filled
