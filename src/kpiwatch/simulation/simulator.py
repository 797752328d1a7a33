"""A planned network, whose KPIs are drawn a block of cells at a time."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from kpiwatch.incidents.records import Kind
from kpiwatch.panel import Panel, Status
from kpiwatch.simulation.conditions import apply_events, usual_conditions
from kpiwatch.simulation.counters import KPIS, Counters
from kpiwatch.simulation.demand import rhythms, wanted_users
from kpiwatch.simulation.events import Event, plan_events
from kpiwatch.simulation.network import build_network
from kpiwatch.simulation.scenario import Scenario

_POINTS_AT_ONCE = 4_000_000  # noise is drawn by block, so this decides what a seed gives
_LABEL_COLUMNS = ("element", "kpi", "start", "end", "kind", "event", "cause", "size")


class Simulation:
    """`cells` and `events` are the truth; `elements` and the KPIs are what an operator sees.

    >>> Simulation(Scenario(cells=12, days=7)).panel().values.shape
    (12, 168, 13)
    """

    kpis = KPIS

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.cells = build_network(scenario)
        self.elements = self.cells.to_frame()
        self.events = plan_events(scenario, self.cells)
        self._rhythm = rhythms(scenario)

    @property
    def faults(self) -> tuple[Event, ...]:
        return tuple(event for event in self.events if event.cause.kind is not Kind.DEMAND)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """One row per fault and element. `end` is exclusive; no `kpi` means many or all of them."""
        grid, faults = self.scenario.grid, self.faults
        local = pl.Datetime("us", grid.timezone)
        counts = [len(fault.cells) for fault in faults]
        rows = np.concatenate([np.empty(0, np.intp), *(fault.cells for fault in faults)])
        each = pl.DataFrame(
            [
                (
                    fault.cause.kpi,
                    grid.local_time(grid.edges[fault.first]),
                    grid.local_time(grid.edges[fault.stop]),
                    fault.cause.kind.value,
                    f"E{number}",
                    fault.cause.name,
                    fault.size,
                )
                for number, fault in enumerate(faults, 1)
            ],
            {name: local if name in ("start", "end") else pl.String for name in _LABEL_COLUMNS[1:]},
            orient="row",
        )
        repeated = each[np.repeat(np.arange(len(faults)), counts)]
        return repeated.insert_column(0, self.elements["element"].gather(rows))

    def blocks(self) -> Iterator[Panel]:
        """All cells in order. A block holds whole areas, since users never leave theirs."""
        area = self.cells.area
        size = max(1, _POINTS_AT_ONCE // (self.scenario.grid.periods * len(KPIS)))
        first = 0
        while first < len(area):
            stop = int(np.searchsorted(area, area[min(first + size, len(area)) - 1], "right"))
            yield self._draw(slice(first, stop))
            first = stop

    def panel(self) -> Panel:
        """All blocks as one, for a network that fits in memory."""
        return Panel.join(list(self.blocks()))

    def _draw(self, rows: slice) -> Panel:
        scenario, cells = self.scenario, self.cells[rows]
        for_demand, for_habits, for_counters = scenario.random("block", rows.start).spawn(3)
        per_hour = scenario.periods_per_hour
        wanted = wanted_users(cells, self._rhythm, per_hour, for_demand)
        conditions = usual_conditions(scenario, cells, for_habits)
        here = (e for e in self.events if e.cells[0] < rows.stop and e.cells[-1] >= rows.start)
        apply_events(conditions, here, rows)
        measured = Counters(cells, conditions, per_hour, for_counters).measure(wanted)
        values = np.stack([measured.pop(kpi.name) for kpi in KPIS], axis=2, dtype=np.float32)
        absent = conditions["reporting"] == 0
        values[absent] = np.nan
        status = np.where(absent, Status.ABSENT, Status.PRESENT).astype(np.uint8)
        return Panel(values, status, scenario.grid, self.elements[rows], KPIS)
