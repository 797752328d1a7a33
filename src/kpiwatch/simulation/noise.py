"""Noise as real KPIs have it: it persists, and its extremes are far from Gaussian."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

type Floats = NDArray[np.float32]

_TAIL_WEIGHT = 0.12  # Tukey's h: tails that fall off like those of Student's t with 8 degrees
_LARGEST_SHOCK = 10.0


def persistent_noise(
    random: np.random.Generator, shape: tuple[int, int], memory_in_periods: float
) -> Floats:
    """[series, time] of variance about 1, whose correlation falls by e in the time given."""
    normal = random.standard_normal(shape, np.float32)
    shocks = normal * np.exp(_TAIL_WEIGHT / 2 * normal * normal)
    shocks *= (1 - 2 * _TAIL_WEIGHT) ** 0.75
    np.clip(shocks, -_LARGEST_SHOCK, _LARGEST_SHOCK, out=shocks)
    kept = float(np.exp(-1 / memory_in_periods))
    shocks[:, 1:] *= (1 - kept**2) ** 0.5  # the first keeps its full variance: no warm-up
    noise: Floats = lfilter(np.ones(1, np.float32), np.array([1, -kept], np.float32), shocks)
    return noise
