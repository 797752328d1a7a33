"""Everything that one run of `detect` found."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.detectors.context import Distribution
from kpiwatch.incidents.priority import Timeline
from kpiwatch.incidents.records import ChronicProblem, Incident
from kpiwatch.panel import Kpi, TimeGrid


@dataclass(frozen=True)
class Chart:
    """One KPI of one element around an incident. NaN is a gap; `low` to `high` is the band."""

    element: str
    kpi: str
    times: NDArray[np.int64]  # period starts, in seconds since 1970
    actual: NDArray[np.float32]
    expected: NDArray[np.float32]
    low: NDArray[np.float32]
    high: NDArray[np.float32]
    stand_ins: tuple[tuple[str, NDArray[np.float32]], ...] = ()  # what single neighbours expected

    def since(self, first: int) -> Chart:
        series = "times", "actual", "expected", "low", "high"
        return replace(self, **{name: getattr(self, name)[first:] for name in series})


@dataclass(frozen=True)
class NotJudged:
    """Something that got no verdict. No `element` means all of them, and likewise for `kpi`."""

    element: str | None
    kpi: str | None
    reason: str


@dataclass(frozen=True)
class Cloud:
    """Some periods of the fleet: one KPI's values, and its concept dimension's."""

    kpi: str
    values: NDArray[np.float32]
    dimensions: NDArray[np.float32]


@dataclass(frozen=True)
class Story:
    """One region's labelled failures beside its detections, as start and end instants."""

    whole: Chart
    close_up: Chart
    failures: tuple[tuple[int, int], ...]
    detections: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Prequential:
    """`curves` has `time`, and the measures of all decisions until then."""

    curves: pl.DataFrame
    stories: tuple[Story, ...]


@dataclass(frozen=True)
class Result:
    """The ranked incidents, the chronic list and the scores behind them.

    `grid` covers the judged periods. `groups` holds the summed priority and the alarm count by
    area or host. `charts` is keyed by incident id; on a long list only the top has any.
    """

    incidents: tuple[Incident, ...]
    chronic: tuple[ChronicProblem, ...]
    not_judged: tuple[NotJudged, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)  # what was read, guessed and skipped
    grid: TimeGrid
    elements: pl.DataFrame = field(repr=False)
    kpis: tuple[Kpi, ...] = field(repr=False)
    detectors: tuple[str, ...]
    false_incidents_per_day: float
    groups: Timeline = field(repr=False)
    maintenance: tuple[tuple[int, int], ...] = field(repr=False)  # start and end instants
    charts: dict[str, tuple[Chart, ...]] = field(repr=False)
    scan_scores: Callable[[], pl.LazyFrame] = field(repr=False)
    scan_kpi_scores: Callable[[], pl.LazyFrame] = field(repr=False)
    distributions: tuple[Distribution, ...] = field(default=(), repr=False)
    anomalous_periods: pl.DataFrame | None = field(default=None, repr=False)
    clouds: tuple[Cloud, ...] = field(default=(), repr=False)
    prequential: Prequential | None = field(default=None, repr=False)

    @property
    def priority(self) -> NDArray[np.int64]:
        """Per period, the sum of the levels, from 1 to 5, of all alarms in the network."""
        return np.asarray(self.groups.streams.priority.sum(axis=0, dtype=np.int64))

    @property
    def alarms(self) -> NDArray[np.int64]:
        """Per period, how many KPIs of all elements are out of their usual range."""
        return np.asarray(self.groups.streams.alarms.sum(axis=0, dtype=np.int64))

    @property
    def timeline(self) -> pl.DataFrame:
        """`time`, `group`, `priority` and `alarms`, for every group and judged period."""
        streams = self.groups.streams
        group, time = np.indices(streams.alarms.shape, np.uint32).reshape(2, -1)
        return pl.DataFrame(
            {
                "time": self.grid.times().gather(time),
                "group": self.groups.names.gather(group),
                "priority": streams.priority.ravel(),
                "alarms": streams.alarms.ravel(),
            }
        )

    @property
    def scores(self) -> pl.DataFrame:
        """`time`, `element`, `score` and `incident`, for every element and judged period."""
        return self.scan_scores().collect()

    @property
    def kpi_scores(self) -> pl.DataFrame:
        """The columns of `kpi_scores.parquet`, for every element, KPI and judged period."""
        return self.scan_kpi_scores().collect()
