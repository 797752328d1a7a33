"""For a detector that judges by other elements: the pass that sights them, and its explanations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kpiwatch.detectors.context import Contextual, Explainer, Pattern
from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.sentences import duration
from kpiwatch.panel.arrays import Indices, Rows
from kpiwatch.pipeline.plan import Plan
from kpiwatch.progress import Progress
from kpiwatch.resources import map_shards

_REMARKS = {
    Pattern.UNEXPECTED_VARIATION: "No other cell is seen to account for it.",
    Pattern.EXTREME_SHIFT: "It is an extreme shift.",
    Pattern.HANDED_TO_SIBLING: "Its traffic went to another cell of its sector.",
    Pattern.TAKEN_FROM_SIBLING: "It took that traffic from another cell of its sector.",
}


def accompanied(plan: Plan, progress: Progress) -> Plan:
    detector, grid = plan.judge.detector, plan.source.grid
    if not isinstance(detector, Contextual):
        return plan
    if plan.looks_back:
        grid = plan.history_grid

    def sight(rows: Indices) -> Rows:
        outcome = plan.run(rows)
        spans = [(each.panel, each.evidence) for each in outcome.spans]
        model, directives = outcome.known.model, plan.judge.directives
        return detector.sight(model, outcome.saved_state, spans, grid, directives)

    blocks = plan.block_rows()
    sightings = list(map_shards(sight, blocks))
    fleet = sightings[0].join(sightings)
    del sightings
    among = detector.among(fleet, plan.source.elements[np.concatenate(blocks)], grid, progress)
    return replace(plan, judge=replace(plan.judge, detector=among))


def explainer_of(plan: Plan) -> Explainer | None:
    detector = plan.judge.detector
    return detector.explainer() if isinstance(detector, Contextual) else None


def with_contexts(plan: Plan, incidents: Sequence[Placed]) -> list[Placed]:
    explainer = explainer_of(plan)
    return [
        _with_context(placed, plan, explainer)
        if explainer
        and placed.incident.kind not in (Kind.COLLECTION, Kind.SILENT)
        and plan.detector in placed.incident.detectors
        else placed
        for placed in incidents
    ]


def _with_context(placed: Placed, plan: Plan, explainer: Explainer) -> Placed:
    """Of the worst element. An incident that ends where judging ends is not known to be over."""
    incident, judged = placed.incident, [each.name for each in plan.kpis]
    kpi = next((name for name in incident.kpis if name in judged), judged[0])
    start, stop = (plan.judge_from + int(edge[0]) for edge in (placed.start, placed.stop))
    context = explainer.context(incident.elements[0], kpi, start, stop)
    sentences = [incident.summary]
    if context.pattern in _REMARKS and len(incident.elements) == 1:
        sentences.append(_REMARKS[context.pattern])
    if unjudged := context.unjudged_periods * (incident.detectors[0] == plan.detector):
        lasted = duration(unjudged * plan.grid.step_seconds)
        sentences.append(f"It may have gone on: the next {lasted} could not be judged.")
    is_open = incident.open or placed.stop[0] + unjudged >= plan.grid.periods
    explained = replace(incident, context=context, summary=" ".join(sentences), open=bool(is_open))
    return replace(placed, incident=explained)
