"""The words in which users describe their KPIs and periods."""

from enum import StrEnum
from typing import Literal


class Role(StrEnum):
    """What a KPI measures, which decides how it is judged."""

    TRAFFIC = "traffic"  # what the element carried: bytes, erlangs, calls
    LOAD = "load"  # what was asked of it: users, attempts, resources in use
    SUCCESS_RATIO = "success_ratio"
    SUCCESS_COUNT = "success_count"  # judged as a share of its denominator
    FAILURE_RATIO = "failure_ratio"
    FAILURE_COUNT = "failure_count"
    AVAILABILITY = "availability"
    THROUGHPUT = "throughput"
    RADIO_QUALITY = "radio_quality"
    REPORTERS = "reporters"  # how many elements or APNs a sum is of; never judged itself
    UNKNOWN = "unknown"


class Direction(StrEnum):
    """The way in which a KPI moves when things go wrong."""

    LOW = "low"
    HIGH = "high"
    BOTH = "both"


class Verdict(StrEnum):
    """What a period turned out to be."""

    NORMAL = "normal"
    ARTEFACT = "artefact"  # the measurement failed, and not the service
    FAILURE = "failure"


RollUp = Literal["sum", "mean", "max", "min"]
