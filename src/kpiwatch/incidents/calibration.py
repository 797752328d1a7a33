"""Learns, without labels, how large an element's residuals get on an ordinary day.

Tails are read from each day's extremes and then from the middle of those days, so spikes that
come most days set the scale, while a fault, which fills a few days, does not. Days on which a
series was off throughout are left out, however many there are.
"""

import numpy as np

from kpiwatch.incidents.pooling import Calibration, SeriesCalibration, pool_kpis, recent_residuals
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.compiling import compiled
from kpiwatch.panel.statistics import median, or_else, quantile

_LEAST_WINDOW = 7  # periods; with daily data, weeks stand in for days
_CLIP_SIGMAS = 4.0
_OFF_SIGMAS = 2.6  # a day whose mean clipped residual is larger was off throughout
_DAILY_SPIKE_SIGMAS = 5.0  # what a spike that comes every day is worth
_LEAST_JUMP_UNIT = 0.15
_LEAST_POOLED_UNIT = 0.8  # about what Gaussian residuals give; calm history earns no more


def calibrate(
    residual: Floats, ordinary: Mask, sides: Indices, periods_per_day: int
) -> Calibration:
    """`residual` is held out, [element, kpi, time]; only `ordinary` [element, time] rows count."""
    calm, daily_peak = _calm_days(residual, ordinary, _window(residual, periods_per_day))
    recent, _ = recent_residuals(calm, np.full(calm.shape[:2], np.nan, np.float32))
    spread, persistence, jump_spread = _moments(calm, recent)
    size_unit = np.fmax(np.fmax(spread, 1), median(daily_peak) / _DAILY_SPIKE_SIGMAS)
    jump_unit = size_unit * np.fmax(or_else(jump_spread, 1) / np.fmax(spread, 1), _LEAST_JUMP_UNIT)
    series = SeriesCalibration(size_unit, persistence, jump_unit)

    pooled = pool_kpis(series, calm, recent, sides)
    pooled[np.broadcast_to(~ordinary[:, None, None], pooled.shape)] = np.nan
    return Calibration(series, *usual_and_unit(pooled, periods_per_day))


def calm_periods(residual: Floats, ordinary: Mask, periods_per_day: int) -> Mask:
    calm, _ = _calm_days(
        np.ascontiguousarray(residual), ordinary, _window(residual, periods_per_day)
    )
    return ~np.isnan(calm)


def usual_and_unit(pooled: Floats, periods_per_day: int) -> tuple[Floats, Floats]:
    """The median of [..., time], and one sigma of its upper tail."""
    window = _window(pooled, periods_per_day)
    days = pooled.shape[-1] // window
    by_day = pooled[..., pooled.shape[-1] - days * window :]
    by_day = by_day.reshape(*pooled.shape[:-1], days, window)
    usual = or_else(median(pooled), 0)
    two_sigmas = quantile(quantile(by_day, 0.97), float(np.clip(1 - 1.5 / days, 0.5, 0.7)))
    return usual, np.fmax((two_sigmas - usual) / 2, _LEAST_POOLED_UNIT)


def _window(series: Floats, periods_per_day: int) -> int:
    return min(max(periods_per_day, _LEAST_WINDOW), max(1, series.shape[-1]))


@compiled
def _calm_days(residual: Floats, ordinary: Mask, window: int) -> tuple[Floats, Floats]:
    """The residuals less the days that were off throughout, and each other day's largest."""
    elements, kpis, periods = residual.shape
    days = -(-periods // window)
    calm = np.full_like(residual, np.nan)
    peak = np.full((elements, kpis, days), np.nan, np.float32)
    for element in range(elements):
        for kpi in range(kpis):
            for day in range(days):
                first, stop = day * window, min(periods, (day + 1) * window)
                count, total, largest = 0, 0.0, 0.0
                for time in range(first, stop):
                    value = residual[element, kpi, time]
                    if ordinary[element, time] and not np.isnan(value):
                        calm[element, kpi, time] = value
                        count += 1
                        total += min(abs(value), _CLIP_SIGMAS)
                        largest = max(largest, abs(value))
                if total < _OFF_SIGMAS * count:
                    peak[element, kpi, day] = largest
                else:
                    calm[element, kpi, first:stop] = np.nan
    return calm, peak


@compiled
def _moments(calm: Floats, recent: Floats) -> tuple[Floats, Floats, Floats]:
    """Each series' spread, its regression on the recent past, and the spread left after that."""
    spread, persistence, left = np.zeros((3, calm.shape[0], calm.shape[1]), np.float32)
    for element in range(calm.shape[0]):
        for kpi in range(calm.shape[1]):
            count = square = product = square_before = 0.0
            for time in range(calm.shape[2]):
                now, before = calm[element, kpi, time], recent[element, kpi, time]
                if abs(now) < 2 * _CLIP_SIGMAS and abs(before) < 2 * _CLIP_SIGMAS:
                    now = min(max(now, -_CLIP_SIGMAS), _CLIP_SIGMAS)
                    before = min(max(before, -_CLIP_SIGMAS), _CLIP_SIGMAS)
                    count += 1
                    square += now * now
                    product += now * before
                    square_before += before * before
            slope = min(max(product / (square_before + 10), 0), 1)
            unexplained = square - 2 * slope * product + slope**2 * square_before
            spread[element, kpi] = np.sqrt(square / count)
            persistence[element, kpi] = slope
            # A series that never varied has not shown that its changes come slowly.
            left[element, kpi] = np.sqrt((unexplained + 1) / (square + 1) * max(square / count, 1))
    return spread, persistence, left
