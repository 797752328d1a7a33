"""Cuts the predictor's samples out of the fleet's series."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from kpiwatch.detectors.neighbours.graph import NOBODY, Graph
from kpiwatch.detectors.neighbours.network import Samples
from kpiwatch.detectors.neighbours.records import Sighting
from kpiwatch.panel import TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.compiling import compiled
from kpiwatch.settings import NeighboursSettings

_LEAST_KNOWN = 0.5  # of a context window, as in section IV-A
_LARGEST_CONTEXT = 4.0  # in the fleet's deviations from the usual, so that one crowd cannot rule it


@dataclass(frozen=True)
class Tile:
    """Some targets, with every cell that their samples hold."""

    rows: Indices
    graph: Graph

    @cached_property
    def cells(self) -> tuple[Indices, Indices]:
        """Their rows in the fleet; and as places among those, each target and its neighbours."""
        own, others = self.rows[:, None], self.graph.neighbours[self.rows]
        wanted = np.hstack([own, np.where(others == NOBODY, own, others)])
        is_wanted = np.zeros(len(self.graph.neighbours), np.bool_)
        is_wanted[wanted] = True
        cells = np.flatnonzero(is_wanted)
        place = np.empty(len(is_wanted), np.intp)
        place[cells] = np.arange(len(cells))
        return cells, place[wanted]


@dataclass(frozen=True)
class Cutter:
    """A window is named by the first period that it predicts. Series are standardised."""

    fleet: Sighting
    graph: Graph
    chosen: NeighboursSettings
    centre: tuple[float, ...]  # by KPI, as is the next
    spread: tuple[float, ...]
    device: torch.device

    @property
    def lead(self) -> int:
        return self.chosen.window

    def windows_over(self, grid: TimeGrid) -> Indices:
        """They begin at fixed times, so that it does not matter where a run or a chunk does."""
        periods = np.arange(1 - self.chosen.horizon, grid.periods)
        return self.lead + periods[(grid.first_period + periods) % self.chosen.stride == 0]

    def tiles(self, size: int, rows: Indices | None = None) -> Iterator[Tile]:
        order = self.graph.order
        order = order if rows is None else order[np.isin(order, rows)]
        return (Tile(order[at : at + size], self.graph) for at in range(0, len(order), size))

    def cut(self, tile: Tile, kpi: int, windows: Indices) -> tuple[Samples, Mask]:
        """Also, as [window, target], which have enough context and a neighbour with enough."""
        (cells, places), length = tile.cells, self.chosen.context
        shape = (len(windows), len(cells), self.lead)
        series, known = np.empty(shape, np.float32), np.empty(shape, np.bool_)
        is_log = self.chosen.scaling == "log"
        arrays = self.fleet.scaled, self.fleet.trusted, kpi, cells, windows - length
        _fill(*arrays, self.centre[kpi], self.spread[kpi], is_log, series, known)
        if not is_log:
            series[..., :length].clip(-_LARGEST_CONTEXT, _LARGEST_CONTEXT, series[..., :length])
        has_context = np.count_nonzero(known[..., :length], axis=2) >= _LEAST_KNOWN * length
        listed = self.graph.neighbours[tile.rows] != NOBODY
        is_alive = np.ptp(series[..., :length], axis=2) > 0 if is_log else True
        usable = (has_context & is_alive)[:, places[:, 1:]] & listed
        if not is_log:  # after a long gap none has a context, and all can be held to their usual
            usable |= listed & ~usable.any(axis=2, keepdims=True)
        features, kilometres = self.fleet.identity.features[cells], self.graph.kilometres[tile.rows]
        parts = series, known, features, places[:, 0], places[:, 1:], kilometres, usable
        samples = Samples(*(torch.from_numpy(each).to(self.device) for each in parts))
        # A ratio to the usual means something even to a target that has long been off.
        return samples, (has_context[:, places[:, 0]] | (not is_log)) & usable.any(axis=2)


@compiled
def _fill(
    scaled: Floats,
    trusted: Mask,
    kpi: int,
    cells: Indices,
    firsts: Indices,
    centre: float,
    spread: float,
    repeats_last: bool,
    series: Floats,
    known: Mask,
) -> None:
    """A gap gets the last value, as in the paper, or else zero. One at the start gets the first."""
    length, periods = series.shape[2], scaled.shape[2]
    middle, per_spread = np.float32(centre), np.float32(1 / spread)
    for window, cell in np.ndindex(series.shape[:2]):
        first, values, is_known = firsts[window], series[window, cell], known[window, cell]
        there = min(length, periods - first)
        given, sound = scaled[cells[cell], kpi, first:], trusted[cells[cell], kpi, first:]
        values[there:], is_known[there:] = 0, False
        gaps = 0
        for at in range(there):
            is_known[at] = sound[at]
            values[at] = (given[at] - middle) * per_spread if sound[at] else np.float32(0)
            gaps += not sound[at]
        if repeats_last and gaps:
            last = values[np.argmax(is_known)]
            for at in range(there):
                last = values[at] = values[at] if is_known[at] else last
