"""From a run's findings to its ranked list of incidents."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kpiwatch.incidents.collection import (
    Cause,
    CollectionFault,
    find_gaps,
    find_unfinished_period,
)
from kpiwatch.incidents.demand import find_movements
from kpiwatch.incidents.describing import Describer, Placed
from kpiwatch.incidents.episodes import find_episodes
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.grouping import group_episodes
from kpiwatch.incidents.maintenance import Maintenance
from kpiwatch.incidents.records import Kind, Severity
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.calendar import Calendar

_BEYOND_A_GAP = 3  # periods by which a silence must outlast a collection gap to be its own
_NOISE_PERIODS = 2  # for which an element may have been a little short anyway
_NO_SHORTFALL = Symptom.DOWN.bit | Symptom.SILENT.bit | Symptom.QUALITY.bit


def list_incidents(
    findings: Findings,
    thresholds: Floats,
    calendar: Calendar,
    windows: pl.DataFrame,
    new_units: Sequence[CollectionFault] = (),
    knows_demand: bool = False,
) -> list[Placed]:
    """Every incident, the most important first."""
    grid, topology = findings.grid, findings.topology
    faults = [
        *find_gaps(findings.tally, topology.names),
        *find_unfinished_period(findings.tally, findings.kpis),
        *new_units,
        *findings.lost_counters(),
    ]
    everything = findings.stretches()
    stretches = _not_due_to(faults, everything, grid.periods)
    movements = None
    if not knows_demand:
        movements = find_movements(stretches, topology, findings.kpis, grid, calendar)
    episodes = find_episodes(stretches, thresholds, movements, grid, findings.kpis)

    describer, maintenance = Describer(findings, stretches, episodes), Maintenance(windows, grid)
    listed = []
    for group in group_episodes(episodes, topology, grid):
        spans = ((topology.names[each.element], each.start, each.stop) for each in group.episodes)
        listed.append(describer.incident(group, maintenance.covers(spans)))
    for fault in faults:
        rows = _affected_by(fault, findings, everything)
        spans = ((topology.names[row], fault.start, fault.stop) for row in rows)
        listed.append(describer.collection(fault, rows, maintenance.covers(spans)))
    return sorted(listed, key=importance)


def importance(placed: Placed) -> tuple[object, ...]:
    """By impact. Notices, planned work and warnings come after whatever calls for action."""
    incident = placed.incident
    return (
        incident.kind is Kind.DEMAND,
        incident.maintenance,
        incident.severity is Severity.WARNING,
        -incident.impact.service_hours,
        -len(incident.elements),
        -incident.score,
        incident.id,
    )


def _not_due_to(faults: Sequence[CollectionFault], stretches: Stretches, periods: int) -> Stretches:
    in_a_gap, blamed = np.zeros(periods, np.bool_), np.zeros(len(stretches), np.bool_)
    for fault in faults:
        in_a_gap[fault.start : fault.stop] |= fault.cause is Cause.NO_ROWS
        if fault.cause is Cause.UNFINISHED_PERIOD:
            last = stretches.start >= fault.start - _NOISE_PERIODS
            blamed |= last & (stretches.symptoms & _NO_SHORTFALL == 0)
    so_far = np.concatenate([[0], in_a_gap.cumsum()])
    inside = so_far[stretches.stop] - so_far[stretches.start]
    outside = stretches.stop - stretches.start - inside
    blamed |= stretches.show(Symptom.SILENT) & (inside > 0) & (outside < _BEYOND_A_GAP)
    return stretches.take(~blamed) if blamed.any() else stretches


def _affected_by(fault: CollectionFault, findings: Findings, stretches: Stretches) -> Indices:
    if fault.elements:
        return np.array(fault.elements)
    if fault.cause is Cause.NO_ROWS:
        during = (stretches.start < fault.stop) & (stretches.stop > fault.start)
        return np.unique(stretches.element[during & stretches.show(Symptom.SILENT)])
    return np.flatnonzero(~np.isnan(findings.score[:, fault.start]))
