"""From each detector's findings to one list of incidents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kpiwatch.incidents.collection import CollectionFault
from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.fusion import Opinion, fuse
from kpiwatch.incidents.listing import list_incidents
from kpiwatch.incidents.records import ChronicProblem, Severity
from kpiwatch.incidents.repeats import WITHIN_SECONDS, Occurrence, fold_repeats, occurrences_in
from kpiwatch.incidents.sensitivity import FleetNoise, measure_noise
from kpiwatch.incidents.signs import DECIDING_SCORE
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.pipeline.plan import Plan
from kpiwatch.settings import Role

type Lessons = tuple[FleetNoise, Sequence[Occurrence]]


@dataclass(frozen=True)
class Seen:
    """One detector's findings. `past` is what had recurred before them."""

    plan: Plan
    findings: Findings
    noise: FleetNoise
    past: Sequence[Occurrence]

    def opinion(self) -> Opinion:
        plan, findings = self.plan, self.findings
        listed = _incidents(plan, findings, self.noise, plan.new_units)
        kpis, needs = {kpi.name for kpi in plan.kpis}, plan.judge.detector.needs
        return Opinion(plan.detector, listed, findings.score, kpis, needs.knows_demand)


def one_list(seen: Sequence[Seen]) -> tuple[list[Placed], list[ChronicProblem], list[str]]:
    """The incidents, the repeat offenders, and notes on what was left out."""
    incidents, left_out = fuse([each.opinion() for each in seen])
    if all(kpi.role is Role.UNKNOWN for kpi in seen[0].plan.kpis):
        incidents = [_at_most_minor(each) for each in incidents]
    if any(each.plan.judge.detector.needs.level != "element" for each in seen):
        return incidents, [], left_out  # a region that keeps failing stays listed
    findings = seen[0].findings
    return *fold_repeats(incidents, seen[0].past, findings.topology.names, findings.grid), left_out


def _at_most_minor(placed: Placed) -> Placed:
    """A later detector takes a lone unknown KPI for load, and must not grade by that guess."""
    incident = placed.incident
    if placed.symptom is Symptom.LOSS and incident.severity is Severity.MAJOR:
        return replace(placed, incident=replace(incident, severity=Severity.MINOR))
    return placed


def lessons_of(plan: Plan, history: Findings) -> Lessons:
    """What the history teaches about the whole fleet: its noise, and what has lately recurred."""
    noise, names, grid = measure_noise(history), history.topology.names, history.grid
    return noise, [
        occurrence
        for placed in _incidents(plan, history, noise)
        for occurrence in occurrences_in(placed, names, grid)
        if occurrence.start >= grid.end - WITHIN_SECONDS
    ]


def _incidents(
    plan: Plan, findings: Findings, noise: FleetNoise, new_units: Sequence[CollectionFault] = ()
) -> list[Placed]:
    thresholds = noise.thresholds(plan.settings.false_incidents_per_day)
    if plan.judge.detector.needs.decides:
        thresholds[:, np.arange(len(Symptom)) != Symptom.SILENT] = DECIDING_SCORE
    calendar = local_calendar(findings.grid, plan.settings.country)
    knows_demand = plan.judge.detector.needs.knows_demand
    return list_incidents(findings, thresholds, calendar, plan.windows, new_units, knows_demand)
