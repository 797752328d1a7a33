"""Turns a group of episodes into an incident: its kind, severity, evidence and sentence."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.causes import Causes
from kpiwatch.incidents.collection import Cause, CollectionFault
from kpiwatch.incidents.culprits import worst_kpis
from kpiwatch.incidents.episodes import Episode
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.group import Group
from kpiwatch.incidents.habits import RETIRE_AFTER_SECONDS
from kpiwatch.incidents.impact import ImpactMeter
from kpiwatch.incidents.records import Impact, Incident, Kind, KpiEvidence, Severity
from kpiwatch.incidents.sentences import (
    collection_sentence,
    incident_sentence,
    other_opening,
    outage_opening,
)
from kpiwatch.incidents.severity import Harm, grade
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.symptoms import Symptom, columns_with, tells_quality
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.panel.runs import count_covering
from kpiwatch.settings import Role

SHIFT_AFTER_SECONDS = 14 * DAY
_ELEMENTS_IN_A_SUM = 20  # at the least: an hour of a region is graded as so many of one element


@dataclass(frozen=True)
class Placed:
    """An incident and the periods in which each of its elements is affected, worst first."""

    incident: Incident
    symptom: Symptom
    harmed_share: float
    element: Indices
    start: Indices
    stop: Indices
    explains_loss: bool = False  # it shows that counters were lost, and not traffic
    is_routine: bool = False  # it is listed only until it ends, as it keeps happening


def open_lull(kind: Kind, periods: int, grid: TimeGrid) -> int:
    """A long, faint deviation dips into the noise for so many periods without being over."""
    is_plain = kind in (Kind.OUTAGE, Kind.SILENT)
    return 0 if is_plain else min(periods // 20, grid.periods_per_day // 2)


class Describer:
    def __init__(self, findings: Findings, stretches: Stretches, episodes: list[Episode]) -> None:
        self._findings, self._stretches = findings, stretches
        self._grid, self._topology = findings.grid, findings.topology
        self._meter = ImpactMeter(findings, stretches, episodes)
        self._causes = Causes(findings, stretches)
        self._kpis = {kpi.name: kpi for kpi in findings.kpis}
        self._tells_quality = tells_quality(findings.kpis)
        self._weight = _ELEMENTS_IN_A_SUM if columns_with(findings.kpis, Role.REPORTERS) else 1

    def incident(self, group: Group, maintenance: bool) -> Placed:
        kind, symptom = group.signature
        seconds = self._seconds(group.start, group.stop)
        sums = self._stretches.sums.take(self._showing(group.rows, symptom))
        evidence = worst_kpis(sums, symptom, self._findings.kpis)
        impact, share = self._meter.measure(group), self._meter.harmed_share(group.episodes)
        if kind is Kind.DEMAND:
            impact = Impact(service_hours=0.0)
        score = float(self._stretches.score[group.rows].max())
        harm = Harm(impact.service_hours * self._weight, share, score)
        severity = grade(kind, symptom, harm, self._tells_quality)
        longest = max(episode.stop - episode.start for episode in group.episodes)
        lasting = longest * self._grid.step_seconds >= SHIFT_AFTER_SECONDS
        if lasting and kind in (Kind.DEGRADATION, Kind.DEMAND):
            kind = Kind.SHIFT
        is_open = group.stop + open_lull(kind, group.periods, self._grid) >= self._grid.periods
        if kind is Kind.SILENT and self._had_rows(group):
            kind, evidence = Kind.COLLECTION, ()
            severity = Severity.MINOR if severity is Severity.MAJOR else severity
        retired = kind is Kind.SILENT and longest >= self._grid.periods_in(RETIRE_AFTER_SECONDS)
        remark = "taken as removed, and retired until it reports again" if retired else ""
        if symptom is Symptom.UNEXPLAINED and self._tells_quality and kind is not Kind.DEMAND:
            remark = "no KPI of known meaning is affected"

        worst_first = self._worst_first(group)
        scope = self._topology.describe(worst_first)
        names = tuple(self._topology.names[row] for row in worst_first)
        if kind is Kind.OUTAGE:
            opening = outage_opening(scope, seconds, self._seconds_down(group))
        else:
            opening = other_opening(scope, seconds, kind)
        quoted = self._quoted(group, evidence, impact)
        incident = Incident(
            id=self._id(group.start, min(names), symptom.name),
            kind=kind,
            severity=severity,
            start=self._grid.local_time(self._grid.edges[group.start]),
            end=self._grid.local_time(self._grid.edges[group.stop]),
            open=is_open and not retired,
            elements=names,
            kpis=tuple(each.kpi for each in evidence),
            summary=incident_sentence(opening, kind, quoted, self._kpis, impact, remark),
            scope=scope,
            score=score,
            maintenance=maintenance,
            impact=impact,
            evidence=evidence,
            root_cause=self._causes.of(group, evidence, impact),
        )
        rank = {row: place for place, row in enumerate(worst_first)}
        episodes = sorted(group.episodes, key=lambda episode: rank[episode.element])
        element, start, stop = np.array([(e.element, e.start, e.stop) for e in episodes]).T
        return Placed(incident, symptom, share, element, start, stop)

    def collection(self, fault: CollectionFault, element: Indices, maintenance: bool) -> Placed:
        scope = self._topology.describe(element.tolist())
        names = tuple(self._topology.names[row] for row in element)
        subject = min(names) if fault.elements else fault.kpi or ""
        incident = Incident(
            id=self._id(fault.start, subject, fault.cause.name),
            kind=Kind.COLLECTION,
            severity=Severity.MINOR if fault.cause is Cause.NO_ROWS else Severity.WARNING,
            start=self._grid.local_time(self._grid.edges[fault.start]),
            end=self._grid.local_time(self._grid.edges[fault.stop]),
            open=fault.stop == self._grid.periods,
            elements=names,
            kpis=(fault.kpi,) if fault.kpi else tuple(each.kpi for each in fault.evidence),
            summary=collection_sentence(fault, scope, self._seconds(fault.start, fault.stop)),
            scope=scope,
            score=0.0,
            maintenance=maintenance,
            impact=Impact(service_hours=0.0),
            evidence=fault.evidence,
        )
        start, stop = np.full_like(element, fault.start), np.full_like(element, fault.stop)
        explains_loss = fault.cause is Cause.LOST_COUNTERS
        return Placed(incident, Symptom.SILENT, 0.0, element, start, stop, explains_loss)

    def _quoted(
        self, group: Group, evidence: Sequence[KpiEvidence], impact: Impact
    ) -> Sequence[KpiEvidence]:
        """The worst KPI, and another that decides the rank where no stated cost would show it."""
        has_cost = impact.traffic_lost or impact.minutes_unavailable
        if len(evidence) < 2 or has_cost or group.signature[0] is Kind.DEMAND:
            return evidence[:1]
        harm = self._meter.harm_by_kpi(group.episodes)
        worst, costliest = evidence[0], max(evidence, key=lambda each: harm[each.kpi])
        return [worst, costliest] if harm[costliest.kpi] > 2 * harm[worst.kpi] else [worst]

    def _showing(self, rows: list[int], symptom: Symptom) -> Indices:
        """Means are taken over these alone, or emptied and filled elements would cancel out."""
        return np.array(rows)[self._stretches.symptoms[rows] & symptom.bit != 0]

    def _had_rows(self, group: Group) -> bool:
        """Suspect rows that dip count as silence, but unlike missing ones they were judged."""
        silent = self._stretches.take(self._showing(group.rows, Symptom.SILENT))
        return bool(2 * silent.sums.judged.max(axis=1).sum() > (silent.stop - silent.start).sum())

    def _seconds_down(self, group: Group) -> int:
        """For how long any of its elements was down or blank."""
        out = (Symptom.DOWN, Symptom.SILENT)
        rows = np.concatenate([self._showing(group.rows, each) for each in out])
        start, stop = self._stretches.start[rows], self._stretches.stop[rows]
        down = count_covering(start - group.start, stop - group.start, group.periods)
        return int(np.count_nonzero(down)) * self._grid.step_seconds

    def _worst_first(self, group: Group) -> list[int]:
        harm: dict[int, float] = defaultdict(float)
        for episode in group.episodes:
            if episode.is_demand:
                harm[episode.element] += float(self._stretches.score[episode.rows].sum())
            else:
                harm[episode.element] += self._meter.harmed_periods([episode])
        return sorted(harm, key=lambda element: (-harm[element], element))

    def _seconds(self, start: int, stop: int) -> int:
        if self._grid.step_seconds >= DAY:  # a day is a day, even with 23 hours
            return (stop - start) * self._grid.step_seconds
        return int(self._grid.edges[stop] - self._grid.edges[start])

    def _id(self, start: int, *identity: str) -> str:
        """The same incident gets the same id in every run that sees it."""
        instant = self._grid.edges[start]
        digest = hashlib.blake2s(repr((int(instant), identity)).encode(), digest_size=4).hexdigest()
        return f"{self._grid.local_time(instant):%Y%m%d-%H%M}-{digest}"
