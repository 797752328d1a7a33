"""The scale on which a quantity's noise is even.

A quantity x is taken to asinh(x / knee), which is linear below the knee and logarithmic above
it. So noise may grow with the value, and zero is still an ordinary value.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.quantity import Quantity
from kpiwatch.panel.statistics import or_else, quantile
from kpiwatch.settings import Role

_SHARE_KNEE = 0.005
_COUNT_KNEE = 4.0
# Knees of amounts, over their typical size. At 100 the scale is a straight line.
_KNEE = {Role.UNKNOWN: 1.0, Role.RADIO_QUALITY: 100.0}
_AMOUNT_KNEE = 0.1

# The least noise assumed, so that a change too small to matter is never many sigmas.
_LEAST_NOISE = {Role.UNKNOWN: 0.005, Role.RADIO_QUALITY: 0.01, Role.THROUGHPUT: 0.08}
_LEAST_AMOUNT_NOISE = 0.04  # these are shares of the typical size
_LEAST_SHARE_NOISE = 0.1  # on the even scale: 0.05 percentage points near perfection
_LEAST_AVAILABILITY_NOISE = 0.4


@dataclass(frozen=True, eq=False)
class Scale(Rows):
    """How each element's quantity is made even."""

    knee: Floats
    least_noise: Floats  # on the even scale
    is_count: Mask
    is_signed: Mask

    def even(self, quantity: Floats) -> Floats:
        return np.arcsinh(quantity / self.knee[:, None])

    def uneven(self, even: Floats) -> Floats:
        lowest = np.where(self.is_signed, np.float32(-30), np.float32(0))[:, None]
        return np.sinh(np.clip(even, lowest, 30)) * self.knee[:, None]

    def trials(self, quantity: Quantity) -> Floats | None:
        """What turns the quantity into a number of events. NaN where nothing was counted."""
        if quantity.kpi.is_share or not self.is_count.any():
            return quantity.attempts
        fractional = np.abs(quantity.observed - np.rint(quantity.observed)) > 0
        return np.where(self.is_count[:, None] & ~fractional, np.float32(1), np.float32(np.nan))


def learn_scale(quantity: Quantity, learnable: Mask) -> Scale:
    history = np.where(learnable, quantity.observed, np.nan)
    role, nothing = quantity.kpi.role, np.zeros(len(history), np.bool_)
    if quantity.kpi.is_share:
        least = _LEAST_AVAILABILITY_NOISE if role is Role.AVAILABILITY else _LEAST_SHARE_NOISE
        ones = np.ones(len(history), np.float32)
        return Scale(_SHARE_KNEE * ones, least * ones, nothing, nothing)
    is_signed = np.logical_or.reduce(history < 0, axis=1)
    is_count = ~is_signed & ~(np.abs(history - np.rint(history)) > 0).any(axis=1)
    is_count &= role not in (Role.RADIO_QUALITY, Role.THROUGHPUT) and not quantity.kpi.full_scale
    typical = or_else(quantile(np.where(history != 0, np.abs(history), np.nan), 0.4), 1.0)
    knee = typical * np.where(is_signed, _KNEE[Role.RADIO_QUALITY], _KNEE.get(role, _AMOUNT_KNEE))
    knee = np.where(is_count, np.maximum(knee, _COUNT_KNEE), knee).astype(np.float32)
    least_noise = _LEAST_NOISE.get(role, _LEAST_AMOUNT_NOISE) * typical / np.hypot(typical, knee)
    return Scale(knee, least_noise, is_count, is_signed)
