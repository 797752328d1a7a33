"""The two jobs, `fit` and `detect`, from a plan to their results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from kpiwatch.detectors.context import Discarded
from kpiwatch.incidents.chronic import find_chronic
from kpiwatch.incidents.collection import CollectionFault
from kpiwatch.incidents.describing import Placed
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.fusion import Opinion, fuse
from kpiwatch.incidents.listing import list_incidents
from kpiwatch.incidents.records import ChronicProblem, Problem
from kpiwatch.incidents.repeats import WITHIN_SECONDS, Occurrence, fold_repeats, occurrences_in
from kpiwatch.incidents.sensitivity import FleetNoise, measure_noise
from kpiwatch.incidents.signs import DECIDING_SCORE
from kpiwatch.incidents.symptoms import Symptom
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.pipeline.attribution import clouds, with_attributions
from kpiwatch.pipeline.charts import draw_charts
from kpiwatch.pipeline.company import explainer_of, with_contexts
from kpiwatch.pipeline.ensemble import noting_refusal
from kpiwatch.pipeline.model import Manifest, Model
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.prequential import prequential
from kpiwatch.pipeline.result import Result
from kpiwatch.pipeline.survey import Survey, survey
from kpiwatch.pipeline.tables import scan_kpi_scores, scan_scores
from kpiwatch.pipeline.training import training_notes
from kpiwatch.pipeline.unjudged import not_judged
from kpiwatch.progress import Progress


def run_fit(plans: Sequence[Plan], progress: Progress) -> Model:
    surveys, choice = _surveys(plans, progress)
    first, *others = map(_fitted, surveys)
    names = tuple(each.manifest.detector for each in others)
    return replace(first, companions=tuple(others)).stating(companions=names, choice=choice)


def _surveys(plans: Sequence[Plan], progress: Progress) -> tuple[list[Survey], tuple[str, ...]]:
    """Also the notes on which detectors ran."""
    surveys, notes = [], list(plans[0].choice)
    for plan in plans:
        with noting_refusal(plan.detector, notes if plan.is_optional else None):
            surveys.append(survey(plan, progress))
    return surveys, tuple(notes)


def _fitted(surveyed: Survey) -> Model:
    plan = surveyed.plan
    noise, occurrences = _lessons(plan, surveyed.findings)
    names = surveyed.findings.topology.names
    manifest = Manifest(
        detector=plan.detector,
        country=plan.settings.country,
        seasonal=plan.settings.seasonal,
        two_stage=plan.settings.two_stage if plan.judge.detector.needs.decides else None,
        history=plan.history_grid,
        kpis=plan.kpis,
        noise=noise,
        occurrences=tuple(occurrences),
        blocks=tuple(tuple(names[row] for row in rows) for rows in plan.block_rows()),
        shared=dict(plan.shared.description) if plan.shared else None,
    )
    return Model(manifest, tuple(surveyed.knowledge), plan.shared)


def run_detection(plans: Sequence[Plan], notes: Sequence[str], progress: Progress) -> Result:
    """The first detector's are the timeline, the chronic list and the account of the unjudged."""
    surveys, choice = _surveys(plans, progress)
    plans, leading = [each.plan for each in surveys], surveys[0]
    plan, findings = leading.plan, leading.findings
    progress("Grouping", 0, 1)
    opinions, pasts = zip(*map(_opinion, surveys), strict=True)
    (incidents, left_out), offenders = fuse(opinions), list[ChronicProblem]()
    # A region that keeps failing stays listed.
    if all(each.judge.detector.needs.level == "element" for each in plans):
        incidents, offenders = fold_repeats(incidents, pasts[0], findings.topology.names, plan.grid)
    for other in surveys[1:]:
        np.fmax(findings.score, other.findings.score, out=findings.score)
    for each in plans:
        incidents = with_attributions(each, with_contexts(each, incidents))
    explainer, periods = next(filter(None, map(explainer_of, plans)), None), plan.judged_periods
    discarded = explainer.discarded(periods) if explainer else Discarded((), ())
    charts = {id_: own for each in plans for id_, own in draw_charts(each, incidents).items()}
    progress("Grouping", 1, 1)
    own_notes = (note for each in plans for note in each.notes)
    return Result(
        incidents=tuple(placed.incident for placed in incidents),
        chronic=_chronic_list(leading, offenders),
        not_judged=tuple(
            not_judged(leading, discarded if explainer_of(plan) else Discarded((), ()))
        ),
        notes=(*choice, *notes, *own_notes, *training_notes(plans), *left_out),
        grid=plan.grid,
        elements=plan.source.elements,
        kpis=plan.kpis,
        detectors=tuple(each.detector for each in plans),
        false_incidents_per_day=plan.settings.false_incidents_per_day,
        groups=findings.timeline,
        maintenance=tuple(sorted(set(plan.windows.select("start", "end").rows()))),
        charts=charts,
        distributions=discarded.distributions,
        anomalous_periods=explainer.anomalous_periods(periods) if explainer else None,
        clouds=tuple(cloud for each in plans for cloud in clouds(each)),
        prequential=next(filter(None, (prequential(s.plan, s.findings) for s in surveys)), None),
        scan_scores=partial(scan_scores, findings, incidents),
        scan_kpi_scores=lambda: pl.concat(map(scan_kpi_scores, plans), how="diagonal"),
    )


def _opinion(surveyed: Survey) -> tuple[Opinion, Sequence[Occurrence]]:
    """Also what had recurred before the judged periods."""
    plan, findings = surveyed.plan, surveyed.findings
    past: Sequence[Occurrence] = ()
    if plan.model is not None:
        noise, past = plan.model.manifest.noise, plan.model.manifest.occurrences
    elif surveyed.history is None or surveyed.history is findings:
        noise = measure_noise(findings)
    else:
        noise, past = _lessons(plan, surveyed.history)
    listed = _incidents(plan, findings, noise, plan.new_units)
    kpis, knows_demand = {kpi.name for kpi in plan.kpis}, plan.judge.detector.needs.knows_demand
    return Opinion(plan.detector, listed, findings.score, kpis, knows_demand), past


def _lessons(plan: Plan, history: Findings) -> tuple[FleetNoise, list[Occurrence]]:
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


def _chronic_list(surveyed: Survey, offenders: list[ChronicProblem]) -> tuple[ChronicProblem, ...]:
    """One entry per element: its worst problem."""
    plan, account = surveyed.plan, surveyed.account
    topology = Topology(plan.source.elements[account.row])
    offenders.sort(key=lambda offender: -(offender.downtime_minutes or 0))
    problems = offenders + find_chronic(account.standing, plan.kpis, topology, plan.source.grid)
    worst: dict[str, ChronicProblem] = {}
    for problem in sorted(problems, key=lambda each: list(Problem).index(each.problem)):
        worst.setdefault(problem.element, problem)
    return tuple(worst.values())
