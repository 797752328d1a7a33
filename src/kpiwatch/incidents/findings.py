"""What is kept of a run once its blocks and chunks have been judged and let go."""

from dataclasses import dataclass, field

import numpy as np

from kpiwatch.incidents.artefacts import Artefacts
from kpiwatch.incidents.collection import CollectionFault
from kpiwatch.incidents.priority import Streams, Timeline
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.tally import Tally
from kpiwatch.incidents.topology import UNKNOWN, Topology
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices


@dataclass(frozen=True)
class Piece:
    """The findings on some elements over some periods. Arrays are [element, time]."""

    rows: Indices
    first_period: int
    score: Floats
    extra_traffic: Floats  # actual less expected
    stretches: Stretches
    tally: Tally
    streams: Streams
    artefacts: Artefacts


@dataclass(eq=False)
class Findings:
    """Collects pieces, in any order and however the run was cut up."""

    topology: Topology
    grid: TimeGrid
    kpis: tuple[Kpi, ...]
    score: Floats = field(init=False)  # [element, time]
    site_extra_traffic: Floats = field(init=False)  # [site, time]
    tally: Tally = field(init=False)
    timeline: Timeline = field(init=False)
    _stretches: list[Stretches] = field(init=False, default_factory=list)
    _artefacts: list[Artefacts] = field(init=False, default_factory=list)
    _is_joined_up: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        periods = self.grid.periods
        self.score = np.full((len(self.topology.names), periods), np.nan, np.float32)
        self.site_extra_traffic = np.zeros((self.topology.sites, periods), np.float32)
        self.tally = Tally.zero(periods, len(self.kpis))
        self.timeline = Timeline.zero(self.topology.elements, periods)

    def add(self, piece: Piece) -> None:
        periods = slice(piece.first_period, piece.first_period + piece.score.shape[1])
        self.score[piece.rows, periods] = piece.score
        for site, extra in zip(self.topology.site[piece.rows], piece.extra_traffic, strict=True):
            if site != UNKNOWN:
                self.site_extra_traffic[site, periods] += extra
        for name, counts in piece.tally.to_arrays().items():
            getattr(self.tally, name)[periods] += counts
        self.timeline.add(piece.rows, periods, piece.streams)
        self.take_up(piece.stretches, piece.artefacts)

    def lost_counters(self) -> list[CollectionFault]:
        return Artefacts.join(self._artefacts).faults(self.kpis)

    def stretches(self) -> Stretches:
        return self.loose_ends()[0].notable()

    def loose_ends(self) -> tuple[Stretches, Artefacts]:
        """The stretches include those that are not notable, but that later periods may make so."""
        if not self._is_joined_up:
            self._stretches = [Stretches.join(self._stretches)]  # which lets the pieces go
            self._stretches = [self._stretches[0].joined_up()]
            self._is_joined_up = True
        return self._stretches[0], Artefacts.join(self._artefacts)

    def take_up(self, stretches: Stretches, artefacts: Artefacts) -> None:
        self._stretches.append(stretches)
        self._is_joined_up = False
        self._artefacts.append(artefacts)
