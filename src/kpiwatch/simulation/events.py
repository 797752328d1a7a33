"""What happens to the network and when: the catalogue of causes, and the plan drawn from it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kpiwatch.incidents.records import Kind
from kpiwatch.panel import DAY, HOUR
from kpiwatch.simulation.network import Cells, Habit
from kpiwatch.simulation.scenario import Scenario

SIZES = ("mild", "moderate", "severe")
_CELL_DAYS_PER_FAULT = 400
_CELL_DAYS_PER_CROWD = 4_000
_DAYS_A_SHIFT_LASTS = 14.5  # at the least: it takes 14 stable days to be called one
_TRIES = 50

# Each lever is an array of `Conditions`, which an event multiplies by its strength.
Lever = Literal[
    "on_air",
    "awake",
    "serving",
    "reporting",
    "demand",
    "access_failures",
    "bearer_failures",
    "drops",
    "handover_failures",
    "interference",
    "backhaul",
]
Scope = Literal["cell", "site", "neighbourhood", "area", "network"]


@dataclass(frozen=True)
class Cause:
    """One sort of event. It has a strength for each of `SIZES`, or a single one.

    `weight` is how often it occurs relative to the others. `kpi` is where it shows most, if in one.
    A fault that only users reveal starts by day, so that every label marks something visible.
    """

    name: str
    kind: Kind
    scope: Scope
    lever: Lever
    strengths: tuple[float, ...]
    hours: tuple[float, float]
    weight: float
    kpi: str | None = None
    starts_between: tuple[int, int] = (8, 19)


def _degradation(
    name: str, scope: Scope, lever: Lever, strengths: tuple[float, ...], kpi: str
) -> Cause:
    return Cause(name, Kind.DEGRADATION, scope, lever, strengths, (3, 24), 7, kpi)


_ANY_HOUR = (0, 24)
# The widest come first, while there is room for them.
FAULTS = (
    Cause("collection_gap", Kind.COLLECTION, "network", "reporting", (0,), (2, 5), 0),
    Cause("area_outage", Kind.OUTAGE, "area", "on_air", (0,), (1, 4), 0.3, None, _ANY_HOUR),
    Cause("antenna_moved", Kind.SHIFT, "cell", "demand", (0.6, 0.45, 0.3), (0, 0), 2, "users_mean"),
    Cause("site_outage", Kind.OUTAGE, "site", "on_air", (0,), (1, 8), 8, None, _ANY_HOUR),
    Cause("site_restarts", Kind.OUTAGE, "site", "on_air", (0.8, 0.6, 0.4), (1, 2), 4),
    Cause("cell_outage", Kind.OUTAGE, "cell", "on_air", (0,), (1, 24), 18, None, _ANY_HOUR),
    Cause("sleeping_cell", Kind.OUTAGE, "cell", "serving", (0,), (3, 36), 9, "volume_dl_mb"),
    Cause("no_reports", Kind.SILENT, "cell", "reporting", (0,), (4, 24), 9),
    _degradation(
        "access_failures", "cell", "access_failures", (15, 50, 150), "rrc_setup_successes"
    ),
    _degradation("bearer_failures", "site", "bearer_failures", (15, 50, 150), "erab_success_rate"),
    _degradation("dropped_bearers", "cell", "drops", (8, 20, 60), "erab_drops"),
    _degradation(
        "bad_handovers", "cell", "handover_failures", (6, 15, 40), "handover_success_rate"
    ),
    _degradation("interference", "cell", "interference", (4, 12, 60), "interference_ul_dbm"),
    _degradation("slow_backhaul", "site", "backhaul", (0.55, 0.3, 0.1), "throughput_dl_mbps"),
    _degradation("feeder_fault", "cell", "demand", (0.45, 0.25, 0.1), "users_mean"),
)
CROWD = Cause("crowd", Kind.DEMAND, "neighbourhood", "demand", (2, 3, 4), (3, 5), 0, None, (14, 20))


@dataclass(frozen=True)
class Event:
    """One occurrence, on these rows of the network, from period `first` to just before `stop`."""

    cause: Cause
    cells: NDArray[np.intp]
    first: int
    stop: int
    grade: int

    @property
    def strength(self) -> float:
        return self.cause.strengths[self.grade]

    @property
    def size(self) -> str | None:
        return SIZES[self.grade] if len(self.cause.strengths) > 1 else None


def plan_events(scenario: Scenario, cells: Cells) -> tuple[Event, ...]:
    """Crowds, one fault of every cause that fits, and more in proportion to the network's size."""
    random = scenario.random("events")
    cell_days = scenario.cells * scenario.days
    causes = [CROWD] * max(1, cell_days // _CELL_DAYS_PER_CROWD)
    if scenario.faults:
        weights = np.array([cause.weight for cause in FAULTS])
        more = max(0, cell_days // _CELL_DAYS_PER_FAULT - len(FAULTS))
        drawn = random.choice(len(FAULTS), more, p=weights / weights.sum())
        causes = [*FAULTS, *causes, *(FAULTS[index] for index in drawn)]
    planner = _Planner(scenario, cells, random)
    events = [event for cause in causes if (event := planner.place(cause)) is not None]
    return tuple(sorted(events, key=lambda event: event.first))


class _Planner:
    """Finds each event a place and time at which no other would blur its label."""

    def __init__(self, scenario: Scenario, cells: Cells, random: np.random.Generator) -> None:
        self._scenario, self._grid = scenario, scenario.grid
        self._cells, self._random = cells, random
        self._ordinary = np.flatnonzero(cells.habit == Habit.ORDINARY)
        self._booked: dict[int, list[Event]] = defaultdict(list)  # by site

    def place(self, cause: Cause) -> Event | None:
        for _ in range(_TRIES):
            span, rows = self._draw_span(cause), self._draw_cells(cause.scope)
            if span is None or (cause.scope == "area" and self._cells.area[-1] == 0):
                continue
            event = Event(cause, rows, *span, int(self._random.integers(len(cause.strengths))))
            sites = np.unique(self._cells.site[rows]).tolist()
            if not any(self._clash(event, other) for site in sites for other in self._booked[site]):
                for site in sites:
                    self._booked[site].append(event)
                return event
        return None

    def _clash(self, event: Event, other: Event) -> bool:
        """A shift lasts for weeks, so wider events may pass over it once it has begun."""
        if other.cause.kind is Kind.SHIFT and event.cause.scope != "cell":
            event, other = other, event
        stop = event.stop
        if event.cause.kind is Kind.SHIFT and other.cause.scope != "cell":
            stop = event.first + 1
        margin = self._grid.periods_in(6 * HOUR)
        return event.first < other.stop + margin and other.first < stop + margin

    def _draw_span(self, cause: Cause) -> tuple[int, int] | None:
        grid = self._grid
        if cause.kind is Kind.SHIFT:
            earliest = grid.periods // 4
            latest = grid.periods - grid.periods_in(_DAYS_A_SHIFT_LASTS * DAY)
            first = self._draw_start(cause, earliest, latest)
            return None if first is None else (first, grid.periods)
        length = grid.periods_in(HOUR * np.exp(self._random.uniform(*np.log(cause.hours))))
        earliest = min(grid.periods_per_day, grid.periods // 4)
        first = self._draw_start(cause, earliest, grid.periods - length - 1)
        return None if first is None else (first, first + length)

    def _draw_start(self, cause: Cause, earliest: int, latest: int) -> int | None:
        hour = self._scenario.local_hour[earliest : max(latest, 0)]
        allowed = np.flatnonzero(
            (hour > cause.starts_between[0]) & (hour < cause.starts_between[1])
        )
        return earliest + int(self._random.choice(allowed)) if len(allowed) else None

    def _draw_cells(self, scope: Scope) -> NDArray[np.intp]:
        cells = self._cells
        cell = int(self._random.choice(self._ordinary))
        if scope == "cell":
            return np.array([cell])
        if scope == "network":
            return np.arange(len(cells))
        rows = np.arange(*np.searchsorted(cells.area, [cells.area[cell], cells.area[cell] + 1]))
        if scope != "area":
            sites = [cells.site[cell], *(cells.neighbours[cell] if scope != "site" else ())]
            rows = rows[np.isin(cells.site[rows], sites)]
        return np.extract(cells.habit[rows] != Habit.DEAD, rows)
