"""Tells users who moved from traffic that was lost.

One cell that loses traffic is broken until shown otherwise. The users moved only if the calendar
says so, or if many elements empty for hours while their quality holds, and either others fill or
the emptying is scattered over the network in a way that no single fault would be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.symptoms import Symptom, columns_with, tells_quality
from kpiwatch.incidents.topology import UNKNOWN, Topology
from kpiwatch.panel import DAY, HOUR, Kpi, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.calendar import HOLIDAY, Calendar
from kpiwatch.panel.runs import Runs, paint
from kpiwatch.panel.statistics import mean
from kpiwatch.settings import Role

_EMPTYING = 0.07  # of the elements
_FILLING = 0.03
_SCATTERED = (0.2, 0.7)
_FEW_SITES = 15
_LEAST_SECONDS = 4 * HOUR
_ONSET_SECONDS, _LEAST_ONSETS = 2 * HOUR, 3
_USERS_STAYED = 0.75  # of the expected
_FAULT = Symptom.DOWN.bit | Symptom.QUALITY.bit


@dataclass(frozen=True)
class Movements:
    """When the users moved, as [area, time]. The last row is for elements of no known area."""

    moved: Mask
    spreading: Mask  # more and more elements empty about then
    area: Indices
    traffic: list[int]  # KPI columns
    load: list[int]

    def periods_within(self, stretches: Stretches) -> Indices:
        """How many of each stretch's periods lie in such times."""
        so_far = np.pad(self.moved, ((0, 0), (1, 0))).cumsum(axis=1)
        area = self.area[stretches.element]
        return so_far[area, stretches.stop] - so_far[area, stretches.start]

    def users_left(self, left: Floats) -> bool:
        """Given the share of the expected that there was, by KPI."""
        traffic, load = float(mean(left[self.traffic])), float(mean(left[self.load]))
        return not (load > _USERS_STAYED and traffic < 0.5 * min(load, 1))

    def is_spreading(self, element: int, period: int) -> bool:
        return bool(self.spreading[self.area[element], period])


def find_movements(
    stretches: Stretches,
    topology: Topology,
    kpis: Sequence[Kpi],
    grid: TimeGrid,
    calendar: Calendar,
) -> Movements:
    areas = int(topology.area.max(initial=UNKNOWN)) + 2
    members = np.bincount(topology.area % areas, minlength=areas)[:, None]

    def count(symptom: Symptom, codes: Indices, parts: int) -> Indices:
        rows = stretches.show(symptom) & (stretches.symptoms & _FAULT == 0)
        part = codes[stretches.element[rows]] % parts
        return paint(Runs(part, stretches.start[rows], stretches.stop[rows]), (parts, grid.periods))

    emptying, filling = (
        count(each, topology.area, areas) for each in (Symptom.LOSS, Symptom.SURGE)
    )
    more_than_a_site = max(3, int(np.median(topology.site_sizes)) + 2) if topology.sites else 3

    # In a small fleet fewer are enough, if they lie on three sites.
    least: Indices | int = more_than_a_site
    if 0 < topology.sites <= _FEW_SITES:
        sites = count(Symptom.LOSS, topology.site, topology.sites + 1).astype(np.bool_).sum(axis=0)
        least = np.where(sites >= 3, 3, more_than_a_site)

    def exchange(emptying: Indices, filling: Indices, members: Indices) -> Mask:
        many = _lasting(emptying >= np.maximum(least, _EMPTYING * members), grid)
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
    traffic, load = columns_with(kpis, Role.TRAFFIC), columns_with(kpis, Role.LOAD)
    spreading = _spreading(emptying, members, grid) | _spreading(all_emptying, fleet, grid)
    return Movements(moved, spreading, topology.area, traffic, load)


def _spreading(emptying: Indices, members: Indices, grid: TimeGrid) -> Mask:
    reach = max(1, grid.periods_in(_ONSET_SECONDS))
    padded = np.pad(emptying, ((0, 0), (reach + 1, reach)), "edge")
    growth = padded[:, 2 * reach + 1 :] - padded[:, : grid.periods]
    grows = growth >= np.maximum(_LEAST_ONSETS, _FILLING * members)
    grew = np.pad(grows, ((0, 0), (reach, 0)))[:, : grid.periods]  # a loss takes time to show
    return grows | grew


def _lasting(mask: Mask, grid: TimeGrid, seconds: int = _LEAST_SECONDS) -> Mask:
    """Where it is true, and has been for this long within the day around."""
    return mask & (_count_within(mask, grid.periods_per_day // 2) >= grid.periods_in(seconds))


def _around(mask: Mask, grid: TimeGrid) -> Mask:
    """Offices are empty at night anyway, so a day's evidence speaks for the hours around it."""
    return _count_within(mask, DAY // 3 // grid.step_seconds) > 0


def _count_within(mask: Mask, reach: int) -> Indices:
    running = np.pad(mask, ((0, 0), (reach + 1, reach))).cumsum(axis=1)
    return running[:, 2 * reach + 1 :] - running[:, : mask.shape[1]]
