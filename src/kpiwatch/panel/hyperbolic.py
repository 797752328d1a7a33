"""sinh and its inverse, to within a few roundings of float32.

Without AVX-512, NumPy takes these one value at a time, and over ten times as long as exp and log.
Near zero those two would cancel out, so a short series stands in.
"""

import numpy as np

from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import compiled

_NEAR_ZERO = 0.25
_HUGE = 1e9  # beside its square, 1 is lost; and further on the square would overflow


def sinh(values: Floats) -> Floats:
    """From -80 to 80."""
    flat = np.require(values, np.float32, ["C", "W"]).ravel()
    return _sinh(flat, np.exp(flat)).reshape(values.shape)


def arcsinh(values: Floats) -> Floats:
    flat = np.require(values, np.float32, ["C", "W"]).ravel()
    return _arcsinh(flat, np.log(_exp_of_arcsinh(flat))).reshape(values.shape)


@compiled
def _sinh(values: Floats, exps: Floats) -> Floats:
    found, f = np.empty_like(values), np.float32
    for at in range(len(values)):
        x, grown = values[at], exps[at]
        square = x * x
        near = x + x * square * (f(1 / 6) + square * (f(1 / 120) + square * f(1 / 5040)))
        found[at] = near if abs(x) < f(_NEAR_ZERO) else (grown - f(1) / grown) * f(0.5)
    return found


@compiled
def _exp_of_arcsinh(values: Floats) -> Floats:
    found = np.empty_like(values)
    for at in range(len(values)):
        size = abs(values[at])
        root = np.sqrt(size * size + np.float32(1))
        found[at] = size + (root if size < np.float32(_HUGE) else size)
    return found


@compiled
def _arcsinh(values: Floats, sizes: Floats) -> Floats:
    found, f = np.empty_like(values), np.float32
    for at in range(len(values)):
        x, far = values[at], np.copysign(sizes[at], values[at])
        square = x * x
        rest = f(3 / 40) + square * (f(-5 / 112) + square * f(35 / 1152))
        near = x + x * square * (f(-1 / 6) + square * rest)
        found[at] = near if abs(x) < f(_NEAR_ZERO) else far
    return found
