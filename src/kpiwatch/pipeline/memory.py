"""Refuses at the start a run whose fleet-wide part would not fit the memory that it was given."""

import math
from collections.abc import Sequence

from kpiwatch.detectors import Trainable
from kpiwatch.errors import InputError
from kpiwatch.panel import HOUR
from kpiwatch.pipeline.plan import Plan
from kpiwatch.resources import resources

# As measured on simulated networks.
_PER_ROW = 20  # of an element and a period: its score, and its share of what shows a symptom
_PER_VALUE_TRAINED_ON, _MOST_TRAINED_ON = 8, 1 << 30
_PER_VALUE_OF_NEIGHBOURS = 25
_PER_HOURLY_SERIES = 1_000  # in a model
_PYTORCH = 500 << 20


def check_memory(plans: Sequence[Plan]) -> None:
    has_network = any(isinstance(plan.judge.detector, Trainable) for plan in plans)
    needed = sum(map(_fleet_wide_bytes, plans)) + _PYTORCH * has_network
    if plans[0].settings.memory and needed > resources().fleet_bytes:
        least = math.ceil(10 * resources().enough_for(needed) / 2**30) / 10
        detectors = " and ".join(plan.detector for plan in plans)
        cause = f"{plans[0].source.elements.height:,} elements need more, with {detectors}"
        other = "--detector seasonal" if has_network else "fewer days at a time"
        raise InputError("--memory", cause, f"Give {least:g}GiB, or {other}")


def _fleet_wide_bytes(plan: Plan) -> float:
    grid, detector, elements = plan.source.grid, plan.judge.detector, plan.source.elements.height
    rows, series = elements * grid.periods, elements * len(plan.kpis)
    needed = _PER_ROW * rows
    if isinstance(detector, Trainable):
        needed += min(_PER_VALUE_TRAINED_ON * series * grid.periods, _MOST_TRAINED_ON)
    if detector.needs.neighbours:
        needed += _PER_VALUE_OF_NEIGHBOURS * series * grid.periods
    if plan.keeps_model or plan.model:
        needed += _PER_HOURLY_SERIES * series * max(HOUR // grid.step_seconds, 1)
    return needed
