"""Groups episodes over the topology: by site, then by area, then across the network."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import numpy as np

from kpiwatch.incidents.episodes import Episode
from kpiwatch.incidents.group import Group
from kpiwatch.incidents.onsets import LONG_SECONDS, Part, merge_by_onset
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.incidents.topology import UNKNOWN, Topology
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.runs import count_covering, spans_of

_STORM = 0.15  # of the fleet at once, and of each member's length
_LONGEST_HOLIDAY = 10 * DAY


def group_episodes(episodes: list[Episode], topology: Topology, grid: TimeGrid) -> list[Group]:
    faults = [Group.of([episode]) for episode in episodes if not episode.is_demand]
    faults = _across_the_network(_by_site_and_area(faults, topology, grid), topology, grid)
    notices = _without_spill([each for each in episodes if each.is_demand], faults, topology)
    return faults + _group_demand([Group.of([notice]) for notice in notices], topology, grid)


def _by_site_and_area(groups: list[Group], topology: Topology, grid: TimeGrid) -> list[Group]:
    for codes, least in ((topology.site, 2), (topology.area, 3)):
        sizes = np.bincount(codes[codes != UNKNOWN])
        parts = _split(groups, partial(Group.part, codes=codes))
        groups = parts.pop(UNKNOWN, [])
        for code, own in parts.items():
            groups += merge_by_onset(own, Part(sizes[code], least, rivals=len(sizes)), grid)
    return groups


def _across_the_network(groups: list[Group], topology: Topology, grid: TimeGrid) -> list[Group]:
    """With no topology between them, only groups with the same symptom can be one."""
    network, long = Part(len(topology.names), 3, is_connected=False), grid.periods_in(LONG_SECONDS)
    merged = []
    for (kind, _), alike in _split(groups, lambda group: group.signature).items():
        by_length = _split(alike, lambda group: group.periods > long).values()
        joined = [*merge_by_onset(own, network, grid) for own in by_length]
        merged += _storms(joined, topology, grid) if kind is Kind.DEGRADATION else joined
    return merged


def _storms(groups: list[Group], topology: Topology, grid: TimeGrid) -> list[Group]:
    """While much of the network suffers alike, it is one incident, however ragged its edges."""
    start, stop = np.array([(e.start, e.stop) for group in groups for e in group.episodes]).T
    suffering = count_covering(start, stop, grid.periods)
    for first, end in spans_of(suffering >= max(5, _STORM * len(topology.names))):
        within = dict.fromkeys(
            group
            for group in groups
            if min(group.stop, end) - max(group.start, first) >= _STORM * group.periods
            and (group.stop < grid.periods or end == grid.periods)
        )
        areas = {topology.area[element] for group in within for element in group.elements}
        if len(areas) > 2 or areas == {UNKNOWN}:
            groups = [Group.merge(within), *(group for group in groups if group not in within)]
    return groups


def _group_demand(notices: list[Group], topology: Topology, grid: TimeGrid) -> list[Group]:
    """A holiday is one notice for the network, and a crowd one for the areas that it fills."""
    is_lasting = _split(notices, lambda group: group.periods > grid.periods_in(_LONGEST_HOLIDAY))
    users_moved = _split(is_lasting[False], lambda group: group.episodes[0].users_moved)
    by_area = _split(users_moved[False], partial(Group.part, codes=topology.area))
    crowds = [*_chain(groups, gap=0) for groups in by_area.values()]
    network = Part(len(topology.names), 2)
    return [
        *_chain(users_moved[True], gap=grid.periods_in(DAY)),
        *merge_by_onset(crowds, network, grid),
        *merge_by_onset(is_lasting[True], network, grid),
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


def _split[Key: Hashable](
    groups: Iterable[Group], key: Callable[[Group], Key]
) -> dict[Key, list[Group]]:
    parts: dict[Key, list[Group]] = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return parts
