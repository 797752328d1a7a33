"""The period of a set of times, allowing for gaps and for stamps that are a little off."""

import re

import numpy as np
from numpy.typing import NDArray

from kpiwatch.errors import InputError
from kpiwatch.panel import DAY, HOUR

type Seconds = NDArray[np.int64]
MINUTE = 60
_USUAL = [minutes * MINUTE for minutes in range(1, 1441) if 1440 % minutes == 0]
_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": 1}
_MOST = 0.8  # of the rows must lie on the grid


def find_step(seconds: Seconds, rows: Seconds) -> int | None:
    """The longest period on whose grid most rows lie, or None if there is only one time."""
    seconds, position = np.unique(seconds, return_inverse=True)
    rows = np.bincount(position, rows).astype(np.int64)
    span = seconds[-1] - seconds[0]
    if span < MINUTE // 2:
        return None
    gaps, counts = np.unique(np.diff(seconds), return_counts=True)
    commonest = int(gaps[counts.argmax()])
    regular = MINUTE <= commonest <= DAY and counts.max() > max(2, len(seconds) // 2)
    # A crowd of rows at one time fits any period, so no time weighs more than a typical one.
    rows = np.minimum(rows, np.sort(rows)[-min(3, len(rows))])
    for step in sorted({*_USUAL, commonest if regular else MINUTE}, reverse=True):
        longest = span if span in _USUAL else span + tolerance(step)  # 15 minutes are never 16
        if step <= longest and best_phase(seconds, rows, step)[1] >= _MOST:
            return step
    return MINUTE


def tolerance(step: int) -> int:
    return min(step // 10, 5 * MINUTE)


def best_phase(seconds: Seconds, rows: Seconds, step: int, round_at: int = 0) -> tuple[int, float]:
    """Where in the cycle periods start, and the share of rows that are near such a start.

    Stamps a few seconds after the hour mean the hour, so `round_at` is preferred if it fits.
    """
    within = seconds % step
    fits = []
    for phase in (round_at % step, int(np.bincount(within, rows).argmax())):
        distance = np.abs((within - phase + step // 2) % step - step // 2)
        fits.append((phase, float(rows[distance <= tolerance(step)].sum() / rows.sum())))
    return fits[0] if fits[0][1] >= min(fits[1][1], 0.95) else fits[1]


def parse_period(text: str, option: str = "--period") -> int:
    match = re.fullmatch(r"(\d{1,6}) ?(d|h|m|s)(?:ay|our|r|in|inute|ec|econd)?s?", text.lower())
    seconds = int(match[1]) * _UNITS.get(match[2], MINUTE) if match else 0
    if not MINUTE <= seconds <= DAY:
        raise InputError(
            option, f"{text!r} is not from a minute to a day", "Give one such as 15min, 1h, 1d"
        )
    return seconds


def period_text(seconds: int) -> str:
    """As `--period` takes it."""
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)
