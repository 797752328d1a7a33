"""Groups episodes over the topology: by site, then by area, then across the network.

Episodes are grouped when they begin and end together more closely than chance would have it.
Chance is reckoned from how many episodes that part of the network has anyway, so three cells
that fail together are one incident among fifty cells, and need not be among 100,000.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from kpiwatch.incidents.episodes import Episode
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.incidents.topology import UNKNOWN, Topology
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Indices

_ONSET_SECONDS = 1800
_CHANCE_GROUPS = 0.2  # expected per run and level
_WIDESPREAD = 0.2  # of a part's elements: whatever else begins there meanwhile is the same fault
_LONG = 5 * DAY
_LONGEST_HOLIDAY = 10 * DAY
_SLACK = 0.25  # of a group's length


@dataclass
class Group:
    """The episodes of one incident."""

    episodes: list[Episode]
    start: int
    stop: int

    @classmethod
    def of(cls, episodes: Iterable[Episode]) -> "Group":
        members = list(episodes)
        return cls(members, min(e.start for e in members), max(e.stop for e in members))

    @classmethod
    def merge(cls, groups: Iterable["Group"]) -> "Group":
        return cls.of(episode for group in groups for episode in group.episodes)

    @property
    def elements(self) -> list[int]:
        return sorted({episode.element for episode in self.episodes})

    @property
    def rows(self) -> list[int]:
        return [row for episode in self.episodes for row in episode.rows]

    @property
    def signature(self) -> tuple[Kind, Symptom]:
        """Its kind and its gravest symptom."""
        gravest = min(self.episodes, key=lambda each: (each.kind is not Kind.OUTAGE, each.symptom))
        return gravest.kind, Symptom.DOWN if gravest.kind is Kind.OUTAGE else gravest.symptom

    def part(self, codes: Indices) -> int:
        """The site or area that holds all of it, if one does."""
        first, *others = {int(codes[episode.element]) for episode in self.episodes}
        return UNKNOWN if others else first


def group_episodes(episodes: list[Episode], topology: Topology, grid: TimeGrid) -> list[Group]:

    def is_long(group: Group) -> bool:
        return group.stop - group.start > grid.periods_in(_LONG)

    faults = [Group.of([episode]) for episode in episodes if not episode.is_demand]
    for codes, least in ((topology.site, 2), (topology.area, 3)):
        sizes = np.bincount(codes + 1)[1:]
        parts = _split(faults, lambda group, codes=codes: group.part(codes))  # type: ignore[misc]
        faults = parts.pop(UNKNOWN, [])
        for code, groups in parts.items():
            faults += _Onsets(groups, grid, least, sizes[code], rivals=len(sizes)).merged()
    faults = [
        merged
        for alike in _split(faults, lambda group: (group.signature, is_long(group))).values()
        for merged in _Onsets(alike, grid, 3, len(topology.names), strict=True).merged()
    ]
    notices = _without_spill([e for e in episodes if e.is_demand], faults, topology)
    return faults + _group_demand(notices, topology, grid)


def _group_demand(episodes: list[Episode], topology: Topology, grid: TimeGrid) -> list[Group]:
    """A holiday is one notice for the network, and a crowd one for the areas that it fills."""
    lasting, moved, local = [], [], []
    for episode in episodes:
        if episode.stop - episode.start > grid.periods_in(_LONGEST_HOLIDAY):
            lasting.append(Group.of([episode]))
        else:
            (moved if episode.users_moved else local).append(Group.of([episode]))
    by_area = _split(local, lambda group: group.part(topology.area))
    crowds = [crowd for groups in by_area.values() for crowd in _chain(groups, gap=0)]
    fleet = len(topology.names)
    return [
        *_chain(moved, gap=grid.periods_in(DAY)),
        *_Onsets(crowds, grid, 2, fleet).merged(),
        *_Onsets(lasting, grid, 2, fleet).merged(),
    ]


def _without_spill(
    notices: list[Episode], faults: list[Group], topology: Topology
) -> list[Episode]:
    """Neighbours that take over a broken element's users are no news of their own."""
    place = np.where(topology.area != UNKNOWN, topology.area, -2 - topology.site)
    broken: dict[int, list[Group]] = defaultdict(list)
    for group in faults:
        if not any(episode.sheds_users for episode in group.episodes):
            continue
        for code in {int(place[element]) for element in group.elements} - {UNKNOWN}:
            broken[code].append(group)

    def is_spill(notice: Episode) -> bool:
        return notice.symptom is Symptom.SURGE and any(
            fault.start - 1 <= notice.start and notice.stop <= fault.stop + 1
            for fault in broken.get(int(place[notice.element]), ())
        )

    return [notice for notice in notices if not is_spill(notice)]


class _Onsets:
    """Merges the groups of one part of the network that begin together, most crowded onset first.

    `rivals` is the number of such parts, each of which has its own chance of a coincidence.
    `strict` asks that groups end together too, as nothing else connects them.
    """

    def __init__(
        self,
        groups: list[Group],
        grid: TimeGrid,
        least: int,
        elements: int,
        rivals: int = 1,
        strict: bool = False,
    ) -> None:
        self._groups = sorted(groups, key=lambda group: group.start)
        self._start = np.array([group.start for group in self._groups], np.intp)
        self._stop = np.array([group.stop for group in self._groups], np.intp)
        self._free = np.ones(len(groups), np.bool_)
        self._reach = max(2 if grid.step_seconds < DAY else 0, _ONSET_SECONDS // grid.step_seconds)
        if len(groups) and (self._stop - self._start).min() > grid.periods_in(_LONG):
            self._reach = grid.periods_in(DAY / 2)  # a faint, lasting change has no sharp onset
        self._periods, self._least, self._elements = grid.periods, least, elements
        self._rivals, self._strict = rivals, strict

    def merged(self) -> list[Group]:
        onsets, first = np.unique(self._start, return_index=True)
        last = np.searchsorted(self._start, onsets + self._reach, side="right")
        merged = []
        for window in np.argsort(first - last, kind="stable"):
            if last[window] - first[window] < 2:
                break
            while len(members := self._members(np.arange(first[window], last[window]))):
                self._free[members] = False
                merged.append(Group.merge(self._groups[member] for member in members))
        return merged + [self._groups[row] for row in np.flatnonzero(self._free)]

    def _members(self, window: Indices) -> Indices:
        """Those in the window that also end with the bulk of it; one that outlasts it is left."""
        window = window[self._free[window]]
        if len(window) < 2:
            return window[:0]
        start = int(self._start[window[0]])
        stops = np.sort(self._stop[window])
        slack = np.maximum(1 if self._strict else self._reach, _SLACK * (stops - start))
        agreeing = np.searchsorted(stops, stops + slack, "right") - np.searchsorted(
            stops, stops - slack
        )
        bulk = len(stops) - 1 - int(agreeing[::-1].argmax())
        latest = stops[bulk] + slack[bulk]
        earliest = stops[bulk] - slack[bulk] if self._strict else start
        members = window[(self._stop[window] >= earliest) & (self._stop[window] <= latest)]
        size = sum(len(self._groups[member].episodes) for member in members)
        whole_sites = not self._strict and len(members) > 1 and size > self._least
        if not (len(members) >= self._least or whole_sites) or self._is_chance(members):
            return window[:0]
        if size < max(_WIDESPREAD * self._elements, 5 * self._strict):
            return members
        during = (self._start >= start - self._reach) & (self._start < stops[bulk])
        return np.flatnonzero(self._free & during & (self._stop <= latest))

    def _is_chance(self, members: Indices) -> bool:
        others = int(self._free.sum()) - len(members)
        in_a_window = others * (self._reach + 1) / self._periods
        # Each of the others had the chance to be joined by this many.
        coincidences = others * self._rivals * pdtrc(len(members) - 2, in_a_window)
        return self._least > 2 and bool(coincidences > _CHANCE_GROUPS)


def _chain(groups: list[Group], gap: int) -> list[Group]:
    """Merge the groups that overlap, or lie no more than `gap` periods apart."""
    chains: list[list[Group]] = []
    reached = -gap - 1
    for group in sorted(groups, key=lambda group: group.start):
        if group.start > reached + gap:
            chains.append([])
        chains[-1].append(group)
        reached = max(reached, group.stop)
    return [Group.merge(chain) for chain in chains]


def _split(
    groups: Iterable[Group], key: Callable[[Group], Hashable]
) -> dict[Hashable, list[Group]]:
    parts: dict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return parts
