"""What the predictor learns from (section IV-A): the fleet's history, split by region."""

import math
from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.neighbours.graph import Graph
from kpiwatch.detectors.neighbours.records import Sighting
from kpiwatch.errors import InputError
from kpiwatch.panel import DAY, PanelSource, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.panel.statistics import or_else
from kpiwatch.settings import NeighboursSettings

LEAST_ELEMENTS = 4
_LEAST_KNOWN = 0.5  # of a target's values


@dataclass(frozen=True)
class Lessons:
    """The regions hold rows of the fleet. Their neighbours may lie in any of them."""

    fleet: Sighting
    graph: Graph
    windows: Indices
    training: Indices
    validation: Indices
    test: Indices

    @classmethod
    def of(
        cls, fleet: Sighting, graph: Graph, grid: TimeGrid, chosen: NeighboursSettings
    ) -> Lessons:
        """Regions are strips from west to east. Elements without a position go by their order."""
        lead, periods = chosen.window, grid.periods
        if chosen.training_days:
            periods = min(periods, max(lead, grid.periods_in(int(chosen.training_days * DAY))))
        known = fleet.trusted[..., lead : lead + periods].mean(axis=(1, 2))
        order = np.argsort(or_else(graph.positions[:, 1], -np.inf), kind="stable")
        order = order[known[order] >= _LEAST_KNOWN * np.median(known)]
        test, validation = (
            math.ceil(share * len(order)) for share in (chosen.test_share, chosen.validation_share)
        )
        training = max(1, len(order) - test - validation)
        windows = lead + np.arange(chosen.context, periods - chosen.horizon + 1)
        return cls(fleet, graph, windows, *np.split(order, [training, training + validation]))


def check_history(history: PanelSource, chosen: NeighboursSettings) -> None:
    check_fleet(history.elements.height)
    if history.grid.periods < (least := chosen.window):
        cause = f"has {history.grid.periods:,} periods to learn from, and needs {least:,}"
        raise InputError("neighbours", cause, "Give a longer history, or a shorter context")


def check_fleet(elements: int) -> None:
    if elements < LEAST_ELEMENTS:
        cause = f"compares elements with each other: it needs {LEAST_ELEMENTS}, and has {elements}"
        raise InputError("neighbours", cause, "Give more of the network, or another --detector")
