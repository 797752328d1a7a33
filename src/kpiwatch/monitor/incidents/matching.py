"""Which stored incident each listed one is, however it has grown, shrunk, merged or split."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kpiwatch.incidents.records import Kind
from kpiwatch.monitor.incidents.entries import Span

_PLAINLY_SAME = 0.5  # of what either covers, both do
_MOSTLY_WITHIN = 0.5


@dataclass(frozen=True)
class Footprint:
    kind: str
    spans: Sequence[Span]
    is_listed: bool = True
    was_alerted: bool = False

    @property
    def family(self) -> str:
        """One fault can be a silence, a degradation and an outage in turn."""
        return self.kind if self.kind in (Kind.DEMAND, Kind.COLLECTION) else "fault"


@dataclass(frozen=True)
class Matches:
    """By places in the two lists. `within` is for the stored ones that are no listed one."""

    stored_of: dict[int, int]
    within: dict[int, int]


def match(stored: Sequence[Footprint], listed: Sequence[Footprint], step: int) -> Matches:
    """`stored` is in the order in which they were found. Spans that only touch overlap too."""
    shared = _overlaps(stored, listed, step)
    old_size, new_size = ([_size(each, step) for each in own] for own in (stored, listed))

    def claim(pair: tuple[int, int]) -> tuple[object, ...]:
        old, new = pair
        likeness = shared[pair] / (old_size[old] + new_size[new] - shared[pair])
        is_same, is_kin = likeness >= _PLAINLY_SAME, stored[old].family == listed[new].family
        known = stored[old]
        return is_kin, is_same, known.is_listed, known.was_alerted, likeness, -old, -new

    stored_of, taken, within = dict[int, int](), set[int](), dict[int, int]()
    pairs = sorted(shared, key=claim, reverse=True)
    for old, new in pairs:
        is_kin, is_same, *_ = claim((old, new))
        if new not in stored_of and old not in taken and (is_kin or is_same):
            stored_of[new] = old
            taken.add(old)
    for old, new in pairs:
        if old not in taken and shared[old, new] >= _MOSTLY_WITHIN * old_size[old]:
            within.setdefault(old, new)
    return Matches(stored_of, within)


def _overlaps(
    stored: Sequence[Footprint], listed: Sequence[Footprint], step: int
) -> Counter[tuple[int, int]]:
    by_element: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    for old, footprint in enumerate(stored):
        for element, start, end in footprint.spans:
            by_element[element].append((old, start, end))
    shared: Counter[tuple[int, int]] = Counter()
    for new, footprint in enumerate(listed):
        for element, start, end in footprint.spans:
            for old, first, last in by_element.get(element, ()):
                if (seconds := min(end, last) + step - max(start, first)) > 0:
                    shared[old, new] += seconds
    return shared


def _size(footprint: Footprint, step: int) -> int:
    return sum(end + step - start for _, start, end in footprint.spans)
