"""Records as the plain values that strict JSON can hold."""

import math
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT32_DIGITS = 7  # KPIs are float32, so further digits are noise


def plain(value: Any, digits: int = FLOAT32_DIGITS) -> Any:
    """Records become dictionaries, times ISO 8601, and NaN and the infinities None."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "f":
        return _all_rounded(value, digits)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return _rounded(value, digits)
    if isinstance(value, tuple | list):
        return [item if type(item) is str else plain(item, digits) for item in value]
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if is_dataclass(value):
        return {name: plain(item, digits) for name, item in vars(value).items()}
    return value


def _rounded(value: float, digits: int) -> float | None:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def _all_rounded(values: NDArray[Any], digits: int) -> list[float | None]:
    """As `_rounded`, at the speed that a page of charts needs."""
    is_finite = np.isfinite(values)
    exact = np.where(is_finite, values, 0).astype(np.float64)
    shift = digits - 1 - np.floor(np.log10(np.abs(exact) + (exact == 0))).clip(-290)
    up, down = 10 ** shift.clip(0), 10 ** -shift.clip(max=0)  # a power below 1 is not exact
    rounded = (np.rint(exact * up / down) * down / up).astype(object)
    rounded[~is_finite] = None
    return rounded.tolist()
