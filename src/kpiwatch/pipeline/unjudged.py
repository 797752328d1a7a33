"""Says what got no verdict, and why. Silence must never pass for health."""

from collections.abc import Iterator

import numpy as np

from kpiwatch.ingest.account import counted
from kpiwatch.pipeline.result import NotJudged
from kpiwatch.pipeline.survey import Survey

_NEW = "it is not in the model; fit again to include it"
_GONE = "it is in the model, but not in the data"


def not_judged(survey: Survey) -> Iterator[NotJudged]:
    plan, account, names = survey.plan, survey.account, survey.findings.topology.names
    in_data = {kpi.name for kpi in plan.source.kpis}
    in_plan = {kpi.name for kpi in plan.kpis}
    for kpi in plan.source.kpis:
        if kpi.name not in in_plan:
            twin = f"it has the same values as {kpi.duplicate_of}, and is counted once"
            yield NotJudged(None, kpi.name, twin if kpi.duplicate_of else _NEW)
    if plan.model is not None:
        new = [] if plan.takes_newcomers else [name for name in names if not plan.model.knows(name)]
        yield from (NotJudged(name, None, _NEW) for name in new)
        gone = sorted(set(plan.model.elements) - set(names))
        yield from (NotJudged(name, None, _GONE) for name in gone)

    needed = plan.judge.detector.needs.history_periods
    too_little = f"it has fewer than {needed} periods in service to learn from"
    if plan.shared is not None:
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
        elif not was_judged.any():
            yield NotJudged(None, kpi.name, too_little)
        else:
            for at in np.flatnonzero(judged_elements & ~was_judged):
                reason = too_little if has_values[at] else "the element does not report it"
                yield NotJudged(names[account.row[at]], kpi.name, reason)
