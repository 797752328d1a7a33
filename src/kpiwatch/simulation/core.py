"""A packet core as its monitoring sees it: traffic by region, and how many counters it is from.

The scenario's `cells` are its regions. Each has a few legacy elements, which report one counter
each, and a few virtualised ones, which report one for each of their machines.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kpiwatch.incidents.records import Kind
from kpiwatch.panel import DAY, HOUR, Kpi, Panel, Status
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.calendar import HOLIDAY, local_calendar
from kpiwatch.settings import Direction, Role, Verdict
from kpiwatch.simulation.noise import persistent_noise
from kpiwatch.simulation.scenario import Scenario

KPIS = (
    Kpi("bytesDL", Role.TRAFFIC, Direction.LOW),
    Kpi("noElements", Role.REPORTERS),
    Kpi("noAPNs", Role.REPORTERS),
)
_YEAR = 365 * DAY
_GAPS_PER_YEAR = 12


@dataclass(frozen=True)
class Cause:
    name: str
    per_year: float  # in each region
    hours: tuple[float, float]
    is_failure: bool = False


CAUSES = (
    Cause("transmission_fault", 7, (0.5, 6), is_failure=True),
    Cause("service_platform_fault", 3, (0.5, 4), is_failure=True),
    Cause("element_crash", 4, (0.5, 4), is_failure=True),
    Cause("counter_overflow", 40, (0.25, 3)),
    Cause("unnoticed_overflow", 6, (0.25, 0.25)),
    Cause("partial_capture", 35, (0.25, 4)),
    Cause("lost_element", 20, (0.25, 8)),
    Cause("lost_corporate_statistics", 12, (0.25, 8)),
)


@dataclass(frozen=True)
class Event:
    """`left` is the share of the traffic that is counted while it lasts."""

    cause: Cause
    first: int
    stop: int
    left: float
    counters_lost: int
    apns_lost: int
    confirmed_after: int  # seconds from its end


@dataclass(frozen=True)
class Gateways:
    """The elements of one region. The last serves the corporate APNs, with little traffic."""

    share: Floats
    counters: Indices
    apns: Indices

    @classmethod
    def draw(cls, random: np.random.Generator) -> Gateways:
        legacy, virtual = random.integers(3, 7), random.integers(2, 4)
        size = np.concatenate([random.uniform(1, 2, legacy), random.uniform(2, 4, virtual), [0.4]])
        counters = np.concatenate([np.ones(legacy, np.intp), random.integers(20, 45, virtual), [1]])
        apns = np.append(random.integers(0, 3, legacy + virtual), random.integers(200, 400))
        return cls(size / size.sum(), counters, apns)

    def hit_by(self, cause: Cause, random: np.random.Generator) -> tuple[float, int, int]:
        """The share of the traffic that is left, and the counters and APNs that are lost."""
        public = np.arange(len(self.share) - 1)
        legacy, virtual = public[self.counters[public] == 1], public[self.counters[public] > 1]
        one = random.choice({"partial_capture": virtual}.get(cause.name, public))
        match cause.name:
            case "transmission_fault":
                left = random.choice(np.array([random.uniform(0.1, 0.85), 0]), p=[0.85, 0.15])
                return left, 0, 0
            case "service_platform_fault":
                return random.uniform(0.7, 0.9), 0, 0
            case "element_crash":  # its users flood the others with requests to attach
                left = (1 - self.share[one]) * random.uniform(0.1, 0.8)
                return left, self.counters[one], self.apns[one]
            case "unnoticed_overflow":  # the counter wrapped, and was still taken for sound
                return 1 - self.share[random.choice(legacy)] * random.uniform(0.3, 1), 0, 0
            case "partial_capture":
                machines = random.integers(1, self.counters[one])
                return 1 - self.share[one] * machines / self.counters[one], machines, 0
        one = {"counter_overflow": random.choice(legacy), "lost_element": one}.get(cause.name, -1)
        return 1 - self.share[one], self.counters[one], self.apns[one]


class CoreSimulation:
    """`events` are the truth, by region.

    >>> CoreSimulation(Scenario(cells=2, days=7, step_minutes=15)).panel().values.shape
    (2, 672, 3)
    """

    kpis = KPIS

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, regions = scenario, range(scenario.cells)
        width = len(str(scenario.cells))
        self.elements = pl.DataFrame({"element": [f"R{n + 1:0{width}}" for n in regions]})
        self._gateways = [Gateways.draw(scenario.random("gateways", n)) for n in regions]
        self.events = [self._plan(region) if scenario.faults else [] for region in regions]

    @cached_property
    def labels(self) -> pl.DataFrame:
        """One row per event, with the verdict of an investigation and the time when it ended."""
        grid, rows = self.scenario.grid, []
        for name, events in zip(self.elements["element"], self.events, strict=True):
            for event in events:
                start, end = grid.edges[[event.first, event.stop]]
                times = map(grid.local_time, (start, end, end + event.confirmed_after))
                verdict, kind = Verdict.ARTEFACT, Kind.COLLECTION
                if event.cause.is_failure:
                    verdict, kind = Verdict.FAILURE, Kind.DEGRADATION if event.left else Kind.OUTAGE
                rows.append((name, *times, verdict.value, kind.value, event.cause.name))
        schema: dict[str, pl.DataType] = {"element": pl.String()}
        schema |= dict.fromkeys(("start", "end", "confirmed_at"), pl.Datetime("us", grid.timezone))
        schema |= dict.fromkeys(("verdict", "kind", "cause"), pl.String())
        return pl.DataFrame(rows, schema, orient="row")

    def blocks(self) -> Iterator[Panel]:
        for region in range(self.scenario.cells):
            yield self._draw(region)

    def panel(self) -> Panel:
        return Panel.join(list(self.blocks()))

    def _plan(self, region: int) -> list[Event]:
        """Events of one region do not overlap, and counters overflow in the busy evening."""
        grid, random = self.scenario.grid, self.scenario.random("core events", region)
        evening = np.flatnonzero(np.abs(self.scenario.local_hour - 20) < 2)
        taken, events = np.zeros(grid.periods, np.bool_), []
        for cause in CAUSES:
            for _ in range(random.poisson(cause.per_year * (grid.end - grid.start) / _YEAR)):
                first = int(random.choice(evening if "overflow" in cause.name else grid.periods))
                hours = np.exp(random.uniform(*np.log(cause.hours)))
                stop = min(first + grid.periods_in(hours * HOUR), grid.periods)
                effect = self._gateways[region].hit_by(cause, random)
                if not taken[max(first - 1, 0) : stop + 1].any():
                    taken[first:stop] = True
                    delay = int(random.uniform(0.5, 5) * 24) * HOUR
                    events.append(Event(cause, first, stop, *effect, delay))
        return sorted(events, key=lambda event: event.first)

    def _draw(self, region: int) -> Panel:
        grid, random = self.scenario.grid, self.scenario.random("core", region)
        gateways = self._gateways[region]
        traffic, busy = self._demand(random)
        idle_apns = random.poisson(0.01 * gateways.apns[-1] * (1.2 - busy))
        counts = np.full(grid.periods, gateways.counters.sum()), gateways.apns.sum() - idle_apns
        values = np.stack([traffic, *counts], axis=1)
        for event in self.events[region]:
            during = values[event.first : event.stop]
            during[:, 0] *= event.left
            during[:, 1:] = np.maximum(during[:, 1:] - (event.counters_lost, event.apns_lost), 1)
        status = np.full(grid.periods, Status.PRESENT, np.uint8)
        gaps = random.poisson(
            self.scenario.faults * _GAPS_PER_YEAR * (grid.end - grid.start) / _YEAR
        )
        for first in random.integers(1, grid.periods, gaps):
            status[first : first + random.geometric(0.5)] = Status.ABSENT
        values[status == Status.ABSENT] = np.nan
        rows = values[None].round().astype(np.float32), status[None]
        return Panel(*rows, grid, self.elements[region : region + 1], KPIS)

    def _demand(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Bytes in each period, and the rhythm of the day alone."""
        scenario, grid, hour = self.scenario, self.scenario.grid, self.scenario.local_hour
        calendar = local_calendar(grid, scenario.country)
        day_off = calendar.is_day_off[calendar.kind]

        def bump(centre: Floats | float, hours: float) -> Floats:
            return np.exp(-(((hour - centre + 12) % 24 - 12) ** 2) / (2 * hours**2))

        late = random.normal(0, 0.4) + 0.7 * day_off
        rhythm = 0.15 + bump(20 + late / 2, 2.2) * random.uniform(0.6, 0.8)
        rhythm += bump(13 + late, 3.3) * (random.uniform(0.4, 0.55) + 0.08 * day_off)
        rhythm += bump(8, 1) * 0.12 * ~day_off + bump(0.6, 0.6) * random.uniform(0, 0.15)  # tariffs
        dates = (grid.wall_clock // DAY).astype("datetime64[D]")
        day_of_month = (dates - dates.astype("datetime64[M]")).astype(np.intp)
        # Bundles are renewed on the first, and run out over the month.
        billing = 0.08 * (day_of_month == 0) + random.uniform(0.05, 0.15) * np.exp(
            -day_of_month / 9
        )
        growth = random.uniform(0.15, 0.45) * (grid.edges[:-1] - grid.start) / _YEAR
        holiday = random.normal(0, 0.15) * (calendar.kind == HOLIDAY) * bump(14, 4)
        per_hour, shape = scenario.periods_per_hour, (1, grid.periods)
        noise = sum(
            size * persistent_noise(random, shape, hours * per_hour)[0]
            for size, hours in ((0.025, 48), (0.03, 1.5), (0.012, 0.05))
        )
        size = 10 ** random.uniform(12.5, 13.5) / per_hour
        return size * rhythm * np.exp(billing + growth + holiday + noise), rhythm.clip(max=1)
