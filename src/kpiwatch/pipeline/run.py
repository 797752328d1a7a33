"""The two jobs, `fit` and `detect`, from a plan to their results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from kpiwatch.detectors.context import Discarded
from kpiwatch.incidents.chronic import find_chronic
from kpiwatch.incidents.records import ChronicProblem, Problem
from kpiwatch.incidents.sensitivity import measure_noise
from kpiwatch.incidents.topology import Topology
from kpiwatch.pipeline.attribution import clouds, with_attributions
from kpiwatch.pipeline.charts import draw_charts
from kpiwatch.pipeline.company import explainer_of, with_contexts
from kpiwatch.pipeline.ensemble import noting_refusal
from kpiwatch.pipeline.model import Manifest, Model
from kpiwatch.pipeline.opinions import Lessons, Seen, lessons_of, one_list
from kpiwatch.pipeline.plan import Plan, Witness
from kpiwatch.pipeline.prequential import prequential
from kpiwatch.pipeline.result import Result
from kpiwatch.pipeline.survey import Survey, survey
from kpiwatch.pipeline.tables import scan_kpi_scores, scan_scores
from kpiwatch.pipeline.training import training_notes
from kpiwatch.pipeline.unjudged import gap_notes, kpi_gaps, not_judged
from kpiwatch.progress import Progress
from kpiwatch.settings import Role


def run_fit(plans: Sequence[Plan], progress: Progress) -> Model:
    return model_of(*survey_each(plans, progress))


def model_of(surveys: Sequence[Survey], choice: tuple[str, ...]) -> Model:
    first, *others = map(_fitted, surveys)
    names = tuple(each.manifest.detector for each in others)
    return replace(first, companions=tuple(others)).stating(companions=names, choice=choice)


def survey_each(
    plans: Sequence[Plan], progress: Progress, witness: Witness | None = None
) -> tuple[list[Survey], tuple[str, ...]]:
    """Also the notes on which detectors ran. `witness` sees the first one's blocks."""
    surveys, notes = list[Survey](), list(plans[0].choice)
    for plan in plans:
        with noting_refusal(plan.detector, notes if plan.is_optional else None):
            surveys.append(survey(plan, progress, None if surveys else witness))
    return surveys, tuple(notes)


def _fitted(surveyed: Survey) -> Model:
    plan = surveyed.plan
    noise, occurrences = lessons_of(plan, surveyed.findings)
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
    surveys, choice = survey_each(plans, progress)
    plans, leading = [each.plan for each in surveys], surveys[0]
    plan, findings = leading.plan, leading.findings
    progress("Grouping", 0, 1)
    seen = [Seen(each.plan, each.findings, *_fleet_lessons(each)) for each in surveys]
    incidents, offenders, left_out = one_list(seen)
    for other in surveys[1:]:
        np.fmax(findings.score, other.findings.score, out=findings.score)
    for each in plans:
        incidents = with_attributions(each, with_contexts(each, incidents))
    explainer, periods = next(filter(None, map(explainer_of, plans)), None), plan.judged_periods
    discarded = explainer.discarded(periods) if explainer else Discarded((), ())
    charts = {id_: own for each in plans for id_, own in draw_charts(each, incidents).items()}
    progress("Grouping", 1, 1)
    own_notes = (*each.notes for each in plans)
    # A result may be held for long, so it keeps only the outcomes that are slow to come by.
    lasting = [each if each.shared else replace(each) for each in plans]
    gaps = list(kpi_gaps(leading.findings))
    remarks = *own_notes, *_what_would_help(plan), *training_notes(plans), *left_out
    unjudged = not_judged(leading, discarded) if explainer_of(plan) else not_judged(leading)
    return Result(
        incidents=tuple(placed.incident for placed in incidents),
        chronic=chronic_list(leading, offenders),
        not_judged=(*gaps, *unjudged),
        notes=(*choice, *gap_notes(gaps), *notes, *remarks),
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
        clouds=tuple(*clouds(each) for each in plans),
        prequential=next(filter(None, (prequential(s.plan, s.findings) for s in surveys)), None),
        scan_scores=partial(scan_scores, findings, incidents),
        scan_kpi_scores=lambda: pl.concat(map(scan_kpi_scores, lasting), how="diagonal"),
    )


def _what_would_help(plan: Plan) -> Iterator[str]:
    if not plan.settings.country:
        yield "No day is taken for a public holiday, so one can pass for a fault (--country)."
    if all(kpi.role is Role.UNKNOWN for kpi in plan.kpis):
        yield "No KPI has a known role, so no deviation is above minor ([kpis] in --config)."


def _fleet_lessons(surveyed: Survey) -> Lessons:
    plan, findings = surveyed.plan, surveyed.findings
    if plan.model is not None:
        return plan.model.manifest.noise, plan.model.manifest.occurrences
    if surveyed.history is None or surveyed.history is findings:
        return measure_noise(findings), ()
    return lessons_of(plan, surveyed.history)


def chronic_list(surveyed: Survey, offenders: list[ChronicProblem]) -> tuple[ChronicProblem, ...]:
    """One entry per element: its worst problem."""
    plan, account = surveyed.plan, surveyed.account
    topology = Topology(plan.source.elements[account.row])
    offenders.sort(key=lambda offender: -(offender.downtime_minutes or 0))
    problems = offenders + find_chronic(account.standing, plan.kpis, topology, plan.source.grid)
    worst: dict[str, ChronicProblem] = {}
    for problem in sorted(problems, key=lambda each: list(Problem).index(each.problem)):
        worst.setdefault(problem.element, problem)
    return tuple(worst.values())
