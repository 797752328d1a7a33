"""What a run tells its users: incidents and chronic problems."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from kpiwatch.detectors.context import Context


class Kind(StrEnum):
    OUTAGE = "outage"
    DEGRADATION = "degradation"
    SILENT = "silent"
    COLLECTION = "collection"
    SHIFT = "shift"
    DEMAND = "demand"


class Severity(StrEnum):
    """Service impact as in ITU-T X.733, worst first."""

    CRITICAL = "critical"
    MAJOR = "major"
    MINOR = "minor"
    WARNING = "warning"


@dataclass(frozen=True)
class KpiEvidence:
    """One KPI's mean per element and period during an incident. `deviation` is in sigmas."""

    kpi: str
    actual: float
    expected: float
    deviation: float
    attempts: float | None = None  # the mean of its denominator


@dataclass(frozen=True)
class Impact:
    """What an incident cost. A figure that the data cannot give is None.

    `service_hours` ranks incidents: 1 is an average element wholly out for an hour. Traffic is in
    the unit of `traffic_kpi`; `traffic_absorbed` is the part of `traffic_lost` that other elements
    of the same sites took over.
    """

    service_hours: float
    traffic_kpi: str | None = None
    traffic_lost: float | None = None
    traffic_absorbed: float | None = None
    excess_failures: float | None = None
    minutes_unavailable: float | None = None


@dataclass(frozen=True)
class KpiScore:
    """One KPI's Z-score and bounds; its value, its concept dimension and that one's prior mean."""

    kpi: str
    z_score: float
    low: float
    high: float
    value: float
    dimension: float
    centroid: float


@dataclass(frozen=True)
class ConceptEvidence:
    """An incident's worst element beside its kind. The KPI that is furthest off comes first."""

    element: str
    concept: int
    members: int
    scores: tuple[KpiScore, ...]


@dataclass(frozen=True)
class Part:
    """A part of the network, such as "site S12, band L800", and how many elements it has."""

    name: str
    elements: int


@dataclass(frozen=True)
class RootCause:
    """Hints only. `began_at` and `moved_first` are empty where all began together.

    `traffic_taken_nearby` is what the nearest other sites gained, in the unit of the impact.
    """

    part: Part
    began_at: tuple[str, ...]
    moved_first: tuple[str, ...]
    moved_most: str | None
    traffic_taken_nearby: float | None


@dataclass(frozen=True)
class Incident:
    """Times are in the network's zone and `end` is exclusive. Tuples run worst first.

    `scope` says where, in words: "site S12", "area North", "3 elements". `score` is the highest
    score of any of its elements. `maintenance` is true if it lies within maintenance windows.
    """

    id: str
    kind: Kind
    severity: Severity
    start: datetime
    end: datetime
    open: bool
    elements: tuple[str, ...]
    kpis: tuple[str, ...]
    summary: str
    scope: str
    score: float
    maintenance: bool
    impact: Impact
    evidence: tuple[KpiEvidence, ...]
    detectors: tuple[str, ...] = ()  # those that saw it
    root_cause: RootCause | None = None
    context: Context | None = None
    concept: ConceptEvidence | None = None


class Problem(StrEnum):
    """Why an element is on the chronic list, worst first."""

    DEAD = "dead"
    REPEAT_OFFENDER = "repeat_offender"
    MISSES_TARGET = "misses_target"
    WORSE_THAN_PEERS = "worse_than_peers"
    CONGESTED = "congested"


@dataclass(frozen=True)
class ChronicProblem:
    """One element that is always bad. `reference` is its peers' median, or the target."""

    element: str
    problem: Problem
    summary: str
    kpi: str | None = None
    value: float | None = None
    reference: float | None = None
    count: int | None = None
    downtime_minutes: float | None = None
