"""The scale on which a quantity's noise is even.

A quantity x is taken to asinh(x / knee), which is linear below the knee and logarithmic above
it. So noise may grow with the value, and zero is still an ordinary value.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.hyperbolic import arcsinh, sinh
from kpiwatch.panel.quantity import Quantity
from kpiwatch.panel.statistics import mean, or_else, quantile, ratio
from kpiwatch.settings import Role

_TYPICAL = 0.4  # the quantile of a series' sizes
_SHARE_KNEE = 0.005
_COUNT_KNEE = 4.0
_LEAST_ATTEMPTS = 0.1  # for each count that stands in: handovers are fewer than connections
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
    attempts_per_count: Floats  # where a related count stands in for a share's attempts

    def even(self, quantity: Floats) -> Floats:
        return arcsinh(quantity / self.knee[:, None])

    def uneven(self, even: Floats) -> Floats:
        lowest = np.where(self.is_signed, np.float32(-30), np.float32(0))[:, None]
        return sinh(np.minimum(np.maximum(even, lowest), 30)) * self.knee[:, None]

    def trials(self, quantity: Quantity) -> Floats | None:
        """What turns the quantity into a number of events. NaN where nothing was counted."""
        if (count := quantity.attempts) is not None and not quantity.kpi.denominator_is_exact:
            # An element with a user or two is close to idle, whatever its history suggests.
            return count * np.minimum(
                np.maximum((count / 3) ** 2, 1), self.attempts_per_count[:, None]
            )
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
        return Scale(
            _SHARE_KNEE * ones,
            least * ones,
            nothing,
            nothing,
            _attempts_per_count(quantity, history),
        )
    is_signed = np.logical_or.reduce(history < 0, axis=1)
    is_count = ~is_signed & ~(np.abs(history - np.rint(history)) > 0).any(axis=1)
    is_count &= role not in (Role.RADIO_QUALITY, Role.THROUGHPUT) and not quantity.kpi.full_scale
    sizes = np.where(history != 0, np.abs(history), np.nan)
    # The start has a say of its own, or a later jump in size would put it below the knee.
    early = 3 * quantile(sizes[:, : sizes.shape[1] // 5], _TYPICAL)
    typical = or_else(np.fmin(quantile(sizes, _TYPICAL), early), 1.0)
    knee = typical * np.where(is_signed, _KNEE[Role.RADIO_QUALITY], _KNEE.get(role, _AMOUNT_KNEE))
    knee = np.where(is_count, np.maximum(knee, _COUNT_KNEE), knee).astype(np.float32)
    least_noise = _LEAST_NOISE.get(role, _LEAST_AMOUNT_NOISE) * typical / np.hypot(typical, knee)
    return Scale(knee, least_noise, is_count, is_signed, np.ones_like(knee))


def _attempts_per_count(quantity: Quantity, share: Floats) -> Floats:
    """A share out of n attempts has a variance of share / n, so its jitter gives n away."""
    if quantity.attempts is None or quantity.kpi.denominator_is_exact:
        return np.ones(len(share), np.float32)
    jitter = np.diff(share) ** 2 / 2 * quantity.attempts[:, 1:]
    jitter = np.minimum(jitter, quantile(jitter, 0.98)[:, None])  # faults are no jitter
    return np.maximum(or_else(ratio(mean(share), mean(jitter)), np.inf), _LEAST_ATTEMPTS)
