"""The episodes that make up one incident."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from kpiwatch.incidents.episodes import Episode
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.incidents.topology import UNKNOWN
from kpiwatch.panel.arrays import Indices


@dataclass(frozen=True, eq=False)
class Group:
    episodes: list[Episode]
    start: int
    stop: int

    @classmethod
    def of(cls, episodes: Iterable[Episode]) -> Group:
        members = list(episodes)
        return cls(members, min(e.start for e in members), max(e.stop for e in members))

    @classmethod
    def merge(cls, groups: Iterable[Group]) -> Group:
        return cls.of(*group.episodes for group in groups)

    @property
    def periods(self) -> int:
        return self.stop - self.start

    @property
    def elements(self) -> list[int]:
        return sorted({episode.element for episode in self.episodes})

    @property
    def rows(self) -> list[int]:
        return [*episode.rows for episode in self.episodes]

    @cached_property
    def signature(self) -> tuple[Kind, Symptom]:
        """The kind and symptom of most of its episodes. An outage counts double."""
        votes: Counter[tuple[Kind, Symptom]] = Counter()
        for episode in self.episodes:
            is_outage = episode.kind is Kind.OUTAGE
            votes[episode.kind, Symptom.DOWN if is_outage else episode.symptom] += 1 + is_outage
        return min(votes, key=lambda signature: (-votes[signature], signature[1]))

    def part(self, codes: Indices) -> int:
        """The site or area that holds all of it, if one does."""
        first, *others = {int(codes[episode.element]) for episode in self.episodes}
        return UNKNOWN if others else first
