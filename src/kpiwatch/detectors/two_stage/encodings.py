"""Section IV: each period's time, as the inputs of Stage I."""

import numpy as np

from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.calendar import HOLIDAY, local_calendar
from kpiwatch.settings import TwoStageSettings

BIAS = 0  # its column. The trend has none, as each series standardises its own.
ON_HOLIDAY, ON_DAY_OFF, ON_WORKING_DAY = 16, 17, 18  # the default alone has the last two
_QUARTER_HOURS = 96
_MONTH_BASES = 7
_WIDTH = 0.75  # sigma of equation 3, over the distance between centres
_HOURLY_DRIFT = 0.001
_NEGLIGIBLE = 1e-6
_THURSDAY = 3  # 1970-01-01


def one_hot(phase: Floats, bases: int) -> Floats:
    """Section IV-B. A phase is the share of the cycle that has gone by."""
    return (np.floor(phase * bases + 1e-9)[:, None] == np.arange(bases)).astype(np.float64)


def trigonometric(phase: Floats, bases: int) -> Floats:
    """Section IV-C. More than two bases add harmonics, small enough for descent to be stable."""
    harmonic, is_cosine = np.divmod(np.arange(bases), 2)
    return np.sin(2 * np.pi * phase[:, None] * (harmonic + 1) + is_cosine * np.pi / 2) / (
        harmonic + 1
    )


def periodic_spline(phase: Floats, bases: int) -> Floats:
    """Section IV-D: cubic B-splines on even knots."""
    distance = _cyclic_distance(phase, bases)
    return ((2 - distance).clip(min=0) ** 3 - 4 * (1 - distance).clip(min=0) ** 3) / 6


def cyclic_rbf(phase: Floats, bases: int) -> Floats:
    """Equation 3."""
    basis = np.exp(-(_cyclic_distance(phase, bases) ** 2) / (2 * _WIDTH**2))
    return np.where(basis > _NEGLIGIBLE, basis, 0)


def _cyclic_distance(phase: Floats, bases: int) -> Floats:
    """Equation 2, in distances between centres."""
    apart = np.abs(phase[:, None] * bases - np.arange(bases))
    return np.minimum(apart, bases - apart)


ENCODINGS = {
    "one-hot": (one_hot, _QUARTER_HOURS),
    "trigonometric": (trigonometric, 2),
    "spline": (periodic_spline, 16),
    "rbf": (cyclic_rbf, 12),
}


def time_features(grid: TimeGrid, country: str | None, chosen: TwoStageSettings) -> Floats:
    """[time, feature]."""
    calendar = local_calendar(grid, country)
    encode, usual_bases = ENCODINGS[chosen.encoding]
    phase = np.arange(calendar.slots_per_day) * grid.step_seconds / DAY
    dates = (grid.wall_clock[:1] // DAY + np.arange(calendar.days)).astype("datetime64[D]")
    month = dates.astype("datetime64[M]")
    day_of_month = (dates - month).astype(np.intp)
    next_month = month + np.timedelta64(1, "M")
    month_length = (next_month.astype(dates.dtype) - month).astype(np.intp)
    day_off = calendar.is_day_off[calendar.kind_of_day]
    by_day = np.column_stack(
        [
            np.ones(calendar.days),
            one_hot((dates.astype(np.intp) + _THURSDAY) % 7 / 7, 7),
            cyclic_rbf(day_of_month / month_length, _MONTH_BASES),
            day_of_month == 0,
            calendar.kind_of_day == HOLIDAY,
            *[day_off, ~day_off] * chosen.self_calibrating,
        ]
    )
    parts = [by_day.astype(np.float32)[calendar.day]]
    parts.append(encode(phase, _bases(chosen)).astype(np.float32)[calendar.slot])
    if chosen.self_calibrating:  # a day off has a shape of its own, and not only a level
        shape = encode(phase, usual_bases).astype(np.float32)[calendar.slot]
        parts.append(shape * calendar.is_day_off[calendar.kind, None])
    return np.hstack(parts)


def prior_variances(chosen: TwoStageSettings) -> Floats:
    """How far each weight may lie from zero, over the variance of the noise. For the default.

    The hours learn first, or a history that begins on a day off would credit that with them.
    """
    by_day = [
        1.0,
        *[0.08] * 7,
        *[0.02] * _MONTH_BASES,
        0.5,
        2.0,
        *[5.0, 5.0] * chosen.self_calibrating,
    ]
    on_days_off = [0.3] * ENCODINGS[chosen.encoding][1] * chosen.self_calibrating
    return np.array([*by_day, *[20.0] * _bases(chosen), *on_days_off], np.float32)


def drifts(grid: TimeGrid, chosen: TwoStageSettings) -> Floats:
    """Weekdays and days of the month are taken to stay as they are."""
    return (prior_variances(chosen) > 0.1) * np.float32(
        _HOURLY_DRIFT / max(grid.periods_per_day / 24, 1)
    )


def _bases(chosen: TwoStageSettings) -> int:
    usual = ENCODINGS[chosen.encoding][1]
    is_doubled = chosen.self_calibrating and chosen.encoding != "one-hot"
    return chosen.bases or usual * (1 + is_doubled)
