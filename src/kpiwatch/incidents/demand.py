"""Tells users who moved from traffic that was lost.

One cell that loses traffic is broken until shown otherwise. The users moved only if the calendar
says so, or if many elements empty for hours while their quality holds, and either others fill or
the emptying is scattered over the network in a way that no single fault would be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.runs import Runs, paint
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.symptoms import Symptom, tells_quality
from kpiwatch.incidents.topology import UNKNOWN, Topology
from kpiwatch.panel import DAY, HOUR, Kpi, TimeGrid
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.panel.calendar import HOLIDAY, Calendar

_EMPTYING = 0.07  # of the elements
_FILLING = 0.03
_SCATTERED = (0.2, 0.7)
_LEAST_SECONDS = 4 * HOUR
_FAULT = Symptom.DOWN.bit | Symptom.QUALITY.bit


@dataclass(frozen=True)
class Movements:
    """When the users moved, as [area, time]. The last row is for elements of no known area."""

    moved: Mask
    area: Indices

    def explain(self, element: int, start: Indices, stop: Indices) -> bool:
        """Whether most of these stretches of an element lie in such times."""
        moved = self.moved[self.area[element]]
        inside = sum(int(moved[first:end].sum()) for first, end in zip(start, stop, strict=True))
        return inside >= 0.6 * int((stop - start).sum())


def find_movements(
    stretches: Stretches,
    topology: Topology,
    kpis: Sequence[Kpi],
    grid: TimeGrid,
    calendar: Calendar,
) -> Movements:
    areas = int(topology.area.max(initial=UNKNOWN)) + 2
    members = np.bincount(topology.area % areas, minlength=areas)[:, None]

    def count(symptom: Symptom) -> Indices:
        rows = stretches.show(symptom) & (stretches.symptoms & _FAULT == 0)
        area = topology.area[stretches.element[rows]] % areas
        runs = Runs(area, stretches.start[rows], stretches.stop[rows])
        return paint(runs, (areas, grid.periods))

    emptying, filling = count(Symptom.LOSS), count(Symptom.SURGE)
    more_than_a_site = max(3, int(np.median(topology.site_sizes)) + 2) if topology.sites else 3

    def exchange(emptying: Indices, filling: Indices, members: Indices) -> Mask:
        many = _lasting(emptying >= np.maximum(more_than_a_site, _EMPTYING * members), grid)
        some = _lasting(filling >= np.maximum(2, _FILLING * members), grid)
        return _around(many, grid) & _around(some, grid)

    fleet = members.sum(keepdims=True)
    all_emptying = emptying.sum(axis=0, keepdims=True)
    everywhere = exchange(all_emptying, filling.sum(axis=0, keepdims=True), fleet)
    if tells_quality(kpis):
        scattered = all_emptying >= np.maximum(2 * more_than_a_site, _SCATTERED[0] * fleet)
        scattered &= emptying[:-1].max(axis=0, initial=0) <= 0.7 * all_emptying
        nearly_all = _around(all_emptying > _SCATTERED[1] * fleet, grid)
        everywhere |= _around(_lasting(scattered, grid, 2 * _LEAST_SECONDS), grid) & ~nearly_all
    moved = exchange(emptying, filling, members) | everywhere | (calendar.kind == HOLIDAY)
    return Movements(moved, topology.area)


def _lasting(mask: Mask, grid: TimeGrid, seconds: int = _LEAST_SECONDS) -> Mask:
    """Where it is true, and has been for this long within the day around."""
    return mask & (_count_within(mask, grid.periods_per_day // 2) >= grid.periods_in(seconds))


def _around(mask: Mask, grid: TimeGrid) -> Mask:
    """Offices are empty at night anyway, so a day's evidence speaks for the hours around it."""
    return _count_within(mask, DAY // 3 // grid.step_seconds) > 0


def _count_within(mask: Mask, reach: int) -> Indices:
    running = np.pad(mask, ((0, 0), (reach + 1, reach))).cumsum(axis=1)
    return running[:, 2 * reach + 1 :] - running[:, : mask.shape[1]]
