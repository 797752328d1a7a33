"""Merges the groups that begin and end together more closely than chance would have it.

Chance is reckoned from how many groups that part of the network has anyway, so three cells that
fail together are one incident among fifty cells, and need not be among 100,000.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from kpiwatch.incidents.group import Group
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Indices

LONG_SECONDS = 5 * DAY
_ONSET_SECONDS = 1800
_SLACK = 0.25  # of a group's length, by which its members' ends may differ
_CHANCE_GROUPS = 0.2  # expected per run and level
_WIDESPREAD = 0.2  # of the part's elements


@dataclass(frozen=True)
class Part:
    """A site, an area or the network, and what it takes to make one incident of it."""

    elements: int
    least_groups: int
    rivals: int = 1  # the parts of its kind, each with its own chance of a coincidence
    is_connected: bool = True  # if not, only ending together as well ties groups to each other


def merge_by_onset(groups: list[Group], part: Part, grid: TimeGrid) -> list[Group]:
    return _Merger(groups, part, grid).merged() if len(groups) > 1 else groups


class _Merger:
    def __init__(self, groups: list[Group], part: Part, grid: TimeGrid) -> None:
        self._part, self._periods, self._day = part, grid.periods, grid.periods_per_day
        self._groups = sorted(groups, key=lambda group: group.start)
        spans = [(group.start, group.stop, group.signature[1]) for group in self._groups]
        self._start, self._stop, self._symptom = np.array(spans).T
        self._free = np.ones(len(groups), np.bool_)
        self._reach = max(2 if grid.step_seconds < DAY else 0, _ONSET_SECONDS // grid.step_seconds)
        if (self._stop - self._start).min() > grid.periods_in(LONG_SECONDS):
            self._reach = grid.periods_in(DAY / 2)  # a faint, lasting change has no sharp onset

    def merged(self) -> list[Group]:
        """The most crowded onset goes first."""
        onsets, first = np.unique(self._start, return_index=True)
        last = np.searchsorted(self._start, onsets + self._reach, side="right")
        merged = []
        for window in np.argsort(first - last, kind="stable"):
            while len(members := self._members(np.arange(first[window], last[window]))):
                self._free[members] = False
                merged.append(Group.merge(self._groups[member] for member in members))
        return merged + [self._groups[row] for row in np.flatnonzero(self._free)]

    def _members(self, window: Indices) -> Indices:
        """Those in the window that also end with the bulk of it. One that outlasts it is left."""
        window = window[self._free[window]]
        if len(window) < 2:
            return window[:0]
        start, stops = int(self._start[window[0]]), self._stop[window]
        bulk, slack = self._commonest_stop(start, np.sort(stops))
        earliest = start if self._part.is_connected else bulk - slack
        members = window[(stops >= earliest) & (stops <= bulk + slack)]
        episodes = sum(len(self._groups[member].episodes) for member in members)
        if not self._is_enough(len(members), episodes, start):
            return window[:0]
        if episodes < max(_WIDESPREAD * self._part.elements, 0 if self._part.is_connected else 5):
            return members
        # A widespread fault takes in its latecomers, but nothing graver or much briefer.
        late = self._free & (self._start >= start - self._reach) & (self._start < bulk)
        late &= (self._stop <= bulk + slack) & (self._symptom >= self._symptom[members].min())
        late &= 10 * (self._stop - self._start) >= bulk - start
        return np.union1d(members, np.flatnonzero(late))

    def _commonest_stop(self, start: int, stops: Indices) -> tuple[int, float]:
        """The stop that most others lie close to, the latest of equals, and how close that is."""
        slack = np.maximum(self._reach if self._part.is_connected else 1, _SLACK * (stops - start))
        close = np.searchsorted(stops, stops + slack, "right") - stops.searchsorted(stops - slack)
        best = len(stops) - 1 - close[::-1].argmax()
        return int(stops[best]), float(slack[best])

    def _is_enough(self, groups: int, episodes: int, start: int) -> bool:
        least = self._part.least_groups
        two_whole_sites = self._part.is_connected and groups > 1 and episodes > least
        if groups < least and not two_whole_sites:
            return False
        # Faults keep hours and seasons, so the same hours of nearby days set the rate too.
        nearby = start + self._day * np.array([-3, -2, -1, 1, 2, 3])
        firsts, stops = self._start.searchsorted([nearby, nearby + self._reach + 1])
        others = len(self._groups) - groups
        rate = max(others * (self._reach + 1) / self._periods, np.median(stops - firsts))
        joined = pdtrc(groups - 2, rate)  # each of the others had its chance to be joined so
        return least == 2 or others * self._part.rivals * joined <= _CHANCE_GROUPS
