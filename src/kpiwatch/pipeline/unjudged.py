"""Says what got no verdict, and why. Silence must never pass for health."""

from collections.abc import Iterator, Sequence

import numpy as np

from kpiwatch.detectors.context import Discarded
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.sentences import duration
from kpiwatch.incidents.symptoms import main_traffic_column
from kpiwatch.ingest.account import counted
from kpiwatch.panel.runs import spans_of
from kpiwatch.pipeline.result import NotJudged
from kpiwatch.pipeline.supervision import warm_up
from kpiwatch.pipeline.survey import Survey
from kpiwatch.settings import Role

_NEW = "it is not in the model; fit again to include it"
_NOT_CHOSEN = {
    "neighbours": "this detector judges only load, and only the KPIs named under [neighbours]",
    "two-stage": "this detector judges one measure of traffic, or the KPIs named under [two_stage]",
}
_NOTHING = Discarded((), ())
_NAPS = "the element is idle at any hour by habit, so only over a day without traffic is a fault"
_LEAST_GAP_PERIODS = 3
_GONE = "it is in the model, but not in the data"


def not_judged(survey: Survey, discarded: Discarded = _NOTHING) -> Iterator[NotJudged]:
    plan, names = survey.plan, survey.findings.topology.names
    in_data = {kpi.name for kpi in plan.data.kpis}
    in_plan = {kpi.name for kpi in plan.kpis}
    for kpi in plan.data.kpis:
        if kpi.name not in in_plan:
            twin = f"it has the same values as {kpi.duplicate_of}, and is counted once"
            other = _NOT_CHOSEN.get(plan.detector, _NEW)
            yield NotJudged(None, kpi.name, twin if kpi.duplicate_of else other)
    if plan.model is not None:
        new = [] if plan.takes_newcomers else [name for name in names if not plan.model.knows(name)]
        yield from (NotJudged(name, None, _NEW) for name in new)
        gone = sorted(set(plan.model.elements) - set(names))
        yield from (NotJudged(name, None, _GONE) for name in gone)

    if (skipped := warm_up(plan)) and not plan.settings.two_stage.self_calibrating:
        lasted = duration(skipped * plan.grid.step_seconds)
        yield NotJudged(None, None, f"the first {lasted} that are learned from are the warm-up")
    yield from (NotJudged(*entry) for entry in discarded.entries)
    if plan.shared is not None and not discarded.entries:
        yield from _passed_over(survey)
    yield from _nappers(survey)
    explained = {element for element, _, _ in discarded.entries}
    for entry in _never_judged(survey, in_data):
        if entry.element not in explained:
            yield entry


def kpi_gaps(findings: Findings) -> Iterator[NotJudged]:
    """KPIs that no element had for a day or more while others came, as when an export changes."""
    is_judged, grid = findings.tally.judged > 0, findings.grid
    has_others, least = is_judged.any(axis=1), max(grid.periods_per_day, _LEAST_GAP_PERIODS)
    is_lacking = ~is_judged & has_others[:, None]
    for column in np.flatnonzero(is_judged.any(axis=0) & (is_lacking.sum(axis=0) >= least)):
        spans = spans_of(~is_judged[:, column])
        if gaps := [
            (start, stop) for start, stop in spans if has_others[start:stop].sum() >= least
        ]:
            start, end = (f"{grid.local_time(grid.edges[at]):%Y-%m-%d %H:%M}" for at in gaps[-1])
            when = f"since {start}" if gaps[-1][1] == grid.periods else f"from {start} to {end}"
            more = f", and {counted(len(gaps) - 1, 'time')} before" if len(gaps) > 1 else ""
            yield NotJudged(None, findings.kpis[column].name, f"it has no values {when}{more}")


def gap_notes(gaps: Sequence[NotJudged]) -> list[str]:
    """One, however many KPIs went missing."""
    more = f" The report names {counted(len(gaps) - 1, 'more KPI')} with gaps." * (len(gaps) > 1)
    return [f"{first.kpi}: {first.reason}.{more}" for first in gaps[:1]]


def _nappers(survey: Survey) -> Iterator[NotJudged]:
    account, names, kpis = survey.account, survey.findings.topology.names, survey.plan.kpis
    if (column := main_traffic_column(kpis)) is not None:
        for row in account.row[account.sleeps_at_any_hour]:
            yield NotJudged(names[row], kpis[column].name, _NAPS)


def _passed_over(survey: Survey) -> Iterator[NotJudged]:
    """The rows that a network had too little to go on for, of elements that it judged otherwise."""
    account = survey.account
    if count := int(account.rows_passed_over[account.was_judged.any(axis=1)].sum()):
        share = count / (count + np.count_nonzero(~np.isnan(survey.findings.score)))
        why = "the network needs the periods before each, which the start or a gap lacks"
        yield NotJudged(None, None, f"{counted(count, 'row')} ({share:.1%}) got no verdict: {why}")


def _never_judged(survey: Survey, in_data: set[str]) -> Iterator[NotJudged]:
    plan, account, names = survey.plan, survey.account, survey.findings.topology.names
    needed = plan.judge.detector.needs.history_periods
    too_little = f"it has fewer than {needed} periods in service, and not suspect, to learn from"
    if plan.judge.detector.needs.decides:
        too_little = "it is still in its warm-up"
    elif plan.detector == "concept-vae":
        too_little += ", or is newly built and has not had a week"
    elif plan.shared is not None:
        too_little += ", or too few in a row to fill the network's window"
    judged_elements = account.was_judged.any(axis=1)
    for at in np.flatnonzero(~judged_elements):
        had = "" if plan.model else f" ({counted(account.history_periods[at], 'row')} of history)"
        reason = too_little + had if account.has_values[at].any() else "it has no values"
        yield NotJudged(names[account.row[at]], None, reason)
    for column, kpi in enumerate(plan.kpis):
        has_values, was_judged = account.has_values[:, column], account.was_judged[:, column]
        if not has_values.any():
            yield NotJudged(None, kpi.name, "it has no values" if kpi.name in in_data else _GONE)
        elif kpi.role is Role.REPORTERS:
            continue
        elif not was_judged.any():
            yield NotJudged(None, kpi.name, too_little)
        else:
            for at in np.flatnonzero(judged_elements & ~was_judged):
                reason = too_little if has_values[at] else "the element does not report it"
                yield NotJudged(names[account.row[at]], kpi.name, reason)
