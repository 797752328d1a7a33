"""Puts on each incident the Z-scores of its worst element, where the detector gives any."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kpiwatch.detectors.contract import Attributing
from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.records import ConceptEvidence, Incident, Kind, KpiScore
from kpiwatch.incidents.sentences import number
from kpiwatch.panel.statistics import mean
from kpiwatch.pipeline.judge import Judgement
from kpiwatch.pipeline.plan import Outcome, Plan
from kpiwatch.pipeline.result import Cloud

_MOST_KPIS = 12


def with_attributions(plan: Plan, incidents: Sequence[Placed]) -> list[Placed]:
    if not isinstance(plan.judge.detector, Attributing):
        return list(incidents)
    wanted = [
        each for each in incidents if each.incident.kind not in (Kind.COLLECTION, Kind.SILENT)
    ]

    def explain(outcome: Outcome, places: list[tuple[int, int]]) -> list[Placed]:
        return [_explained(wanted[place], outcome.judged, at) for at, place in places]

    explained = plan.revisit([int(each.element[0]) for each in wanted], explain)
    by_id = {each.incident.id: each for each in explained}
    return [by_id.get(each.incident.id, each) for each in incidents]


def clouds(plan: Plan) -> tuple[Cloud, ...]:
    detector = plan.judge.detector
    points = detector.cloud().T if isinstance(detector, Attributing) else ()
    return tuple(Cloud(kpi.name, *own) for kpi, own in zip(plan.kpis, points, strict=False))


def _explained(placed: Placed, judged: Judgement, at: int) -> Placed:
    """Means over the element's periods in the incident. The largest Z-score leads."""
    told, during = judged.evidence.attribution, slice(placed.start[0], placed.stop[0])
    if told is None:
        return placed
    z_scores, dimensions = (mean(each[at, :, during]) for each in (told.z_scores, told.dimensions))
    values, (low, high) = mean(judged.panel.values[at, during], axis=0), told.bounds
    figures = np.column_stack([z_scores, low, high, values, dimensions, told.centroid[at]]).tolist()
    order = np.argsort(-np.abs(z_scores), kind="stable")[
        : min(_MOST_KPIS, np.isfinite(z_scores).sum())
    ]
    scores = tuple(KpiScore(judged.panel.kpis[k].name, *figures[k]) for k in order)
    if not scores:
        return placed
    incident, first = placed.incident, scores[0]
    concept = ConceptEvidence(
        incident.elements[0], int(told.concept[at]), int(told.members[at]), scores
    )
    incident = replace(_led_by(first.kpi, incident), concept=concept)
    if not first.low <= first.z_score <= first.high:
        side = "high" if first.z_score > 0 else "low"
        remark = f"For its kind, {first.kpi} is too {side} (Z-score {number(first.z_score)})."
        incident = replace(incident, summary=f"{incident.summary} {remark}")
    return replace(placed, incident=incident)


def _led_by(kpi: str, incident: Incident) -> Incident:
    """One element speaks only for itself, and an outage is about service whatever else moved."""
    if len(incident.elements) > 1 or incident.kind is not Kind.DEGRADATION:
        return incident
    evidence = tuple(sorted(incident.evidence, key=lambda each: each.kpi != kpi))
    return replace(incident, evidence=evidence, kpis=tuple(each.kpi for each in evidence))
