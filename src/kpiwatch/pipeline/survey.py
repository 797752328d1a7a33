"""One pass over every block, keeping only what the fleet-wide steps need."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kpiwatch.incidents.chronic import Standing, measure_standing
from kpiwatch.incidents.collection import find_new_units
from kpiwatch.incidents.findings import Findings, Piece
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel import Status
from kpiwatch.panel.arrays import Indices, Mask, Rows
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.statistics import has_values
from kpiwatch.pipeline.company import accompanied
from kpiwatch.pipeline.judge import Knowledge
from kpiwatch.pipeline.plan import Plan, Witness
from kpiwatch.pipeline.training import trained
from kpiwatch.progress import Progress
from kpiwatch.resources import map_shards


@dataclass(frozen=True, eq=False)
class Account(Rows):
    """Per element: what there was to judge, and how it usually does."""

    row: Indices
    history_periods: NDArray[np.intp]  # with a row
    has_values: Mask  # [element, kpi], in the judged periods
    was_judged: Mask
    rows_passed_over: NDArray[np.intp]  # sound ones with no verdict on any KPI
    sleeps_at_any_hour: Mask
    standing: Standing


@dataclass(frozen=True)
class Survey:
    plan: Plan
    findings: Findings
    history: Findings | None  # `findings` itself when looking back
    account: Account
    knowledge: list[Knowledge]  # by block, if the plan keeps a model


def survey(plan: Plan, progress: Progress, witness: Witness | None = None) -> Survey:
    """A KPI that changed its unit is converted, and the data replayed."""
    first = _survey(plan, progress, witness)
    if new_units := find_new_units(first.findings.tally, plan.kpis, plan.grid):
        del first
        return _survey(replace(plan, new_units=tuple(new_units)), progress, witness)
    return first


def _survey(plan: Plan, progress: Progress, witness: Witness | None) -> Survey:
    plan = accompanied(trained(plan, progress), progress)
    topology = Topology(plan.source.elements)
    findings = Findings(topology, plan.grid, plan.kpis)
    history = findings if plan.looks_back else None
    if plan.model is None and not plan.looks_back:
        history = Findings(topology, plan.history_grid, plan.kpis)

    def study(rows: Indices) -> tuple[Piece, Piece | None, Account, Knowledge | None]:
        outcome = plan.run(rows)
        if witness:
            witness(rows, outcome)
        judged, past = outcome.judged, outcome.history
        calendar = local_calendar(plan.source.grid, plan.settings.country)
        awake = np.ones(outcome.panel.status.shape, np.bool_)
        if past:
            awake[:, : plan.learn_until] = ~past.presence.may_idle
        awake[:, plan.judge_from :][:, : plan.grid.periods] = ~judged.presence.may_idle
        piece, is_sound = judged.piece(rows), judged.panel.status == Status.PRESENT
        account = Account(
            row=rows,
            history_periods=np.count_nonzero((past or judged).panel.status, axis=1),
            has_values=has_values(judged.panel.values, axis=1),
            was_judged=has_values(judged.sigmas, axis=2),
            rows_passed_over=np.count_nonzero(is_sound & np.isnan(piece.score), axis=1),
            sleeps_at_any_hour=outcome.known.habits.idle.usual.all(axis=(1, 2)),
            standing=measure_standing(outcome.panel, awake, calendar),
        )
        before = past.piece(rows) if past and past is not judged else None
        return piece, before, account, outcome.known if plan.keeps_model else None

    blocks = plan.block_rows()
    accounts, knowledge = [], []
    done, total = 0, sum(map(len, blocks))
    stage = "Learning" if plan.keeps_model else "Judging"
    progress(stage, done, total)
    for piece, before, account, known in map_shards(study, blocks):
        findings.add(piece)
        if history and before:
            history.add(before)
        accounts.append(account)
        if known:
            knowledge.append(known)
        done += len(piece.rows)
        progress(stage, done, total)
    return Survey(plan, findings, history, Account.join(accounts), knowledge)
