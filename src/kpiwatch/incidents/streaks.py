"""Gives more weight to a deep loss that has gone on for long, though no period shows it plainly.

In a noisy cell, four fifths of the traffic can go and still be under two sigmas in every hour.
A day of such hours is no accident. A cumulative sum (Page's CUSUM) tells when it has been enough.
"""

import numpy as np

from kpiwatch.incidents.symptoms import columns_with
from kpiwatch.panel import HOUR, Panel
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.compiling import compiled
from kpiwatch.settings import Role

_DEEP = 0.5  # of the expected traffic
_ENOUGH_HOURS = 9.0  # more deep hours than others
# Neighbours allow for users who merely left, so less time will do. In a crowd they may expect
# twice too much, but then with a wide deviation, so each hour must be further off.
_BESIDE_NEIGHBOURS = (4.0, 2.5)  # hours, and sigmas
_RESERVE_HOURS = 4.0  # so that a few better hours do not end a streak
_WEIGHT = 3.0
_PLAIN_SIGMAS = 6.0  # what is this far off needs no help


def weigh_streaks(
    panel: Panel, expected: Floats, residual: Floats, carried: Floats, knows_demand: bool
) -> tuple[Floats, Floats]:
    """The weighted residuals, [element, kpi, time], and the sums to carry, [element, kpi]."""
    weighted, sums = residual.copy(), carried.copy()
    hours = min(1.0, panel.grid.step_seconds / HOUR)
    enough, least_sigmas = _BESIDE_NEIGHBOURS if knows_demand else (_ENOUGH_HOURS, 1)
    roles = (Role.TRAFFIC, Role.LOAD) if knows_demand else (Role.TRAFFIC,)
    for column in columns_with(panel.kpis, *roles):
        is_deep = panel.values[:, :, column] < _DEEP * expected[:, column]
        is_deep &= residual[:, column] < -least_sigmas
        _weigh(weighted[:, column], is_deep, sums[:, column], hours, enough)
    return weighted, sums


@compiled
def _weigh(residual: Floats, is_deep: Mask, sums: Floats, hours: float, enough: float) -> None:
    for element, time in np.ndindex(residual.shape):
        below = -float(residual[element, time])
        if np.isnan(below) or below == 0:  # not judged, or excused
            continue
        step = hours if is_deep[element, time] else -hours
        sums[element] = min(max(float(sums[element]) + step, 0), enough + _RESERVE_HOURS)
        if sums[element] >= enough and step > 0 and below < _PLAIN_SIGMAS:
            residual[element, time] = -min(_WEIGHT * below, _PLAIN_SIGMAS)
