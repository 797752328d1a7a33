"""What a run learns from and what it judges, checked before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from kpiwatch.detectors import DEFAULT_DETECTOR, Directives, create_detector
from kpiwatch.errors import InputError, examples
from kpiwatch.incidents.collection import CollectionFault
from kpiwatch.incidents.habits import HabitState
from kpiwatch.incidents.maintenance import NO_WINDOWS, windows_by_element
from kpiwatch.incidents.pooling import PoolState
from kpiwatch.incidents.sentences import duration
from kpiwatch.ingest import read_spans
from kpiwatch.ingest.account import counted
from kpiwatch.panel import Kpi, Panel, PanelSource, TimeGrid
from kpiwatch.panel.arrays import Indices
from kpiwatch.pipeline.judge import Judge, Judgement, Knowledge
from kpiwatch.pipeline.model import Model
from kpiwatch.settings import Settings


@dataclass(frozen=True)
class Outcome:
    """One block after its run. `history` is None where a saved model took the place of it."""

    panel: Panel
    history: Judgement | None
    judged: Judgement
    known: Knowledge


@dataclass(frozen=True, eq=False)
class Plan:
    """Periods before `learn_until` are learned from, and those from `judge_from` on are judged.

    Looking back, these two spans are the same. With a saved model, nothing is learned.
    """

    source: PanelSource
    settings: Settings
    detector: str
    judge: Judge
    kpis: tuple[Kpi, ...]
    windows: pl.DataFrame
    learn_until: int
    judge_from: int
    model: Model | None = None
    keeps_model: bool = False
    new_units: tuple[CollectionFault, ...] = ()

    @property
    def history_grid(self) -> TimeGrid:
        return self.source.grid.between(0, self.learn_until)

    @property
    def grid(self) -> TimeGrid:
        """The judged periods."""
        return self.source.grid.between(
            self.judge_from, self.learn_until if self.looks_back else self.source.grid.periods
        )

    @property
    def looks_back(self) -> bool:
        return self.judge_from < self.learn_until

    def block_rows(self) -> list[Indices]:
        blocks = list(self.source.block_rows())
        if self.model is not None:
            known = self.source.elements["element"].is_in(self.model.elements).to_numpy()
            blocks = [rows[known[rows]] for rows in blocks]
        return [rows for rows in blocks if len(rows)]

    def run(self, rows: Indices) -> Outcome:
        panel = self._in_one_unit(self.source.take(rows).with_kpis(self.kpis))
        history = None
        if self.model is None:
            history, known = self.judge.learn(panel.between(0, self.learn_until))
            if self.looks_back:
                return Outcome(panel, history, history, known)
        else:
            known = self._caught_up(self.model, panel)
        judged, known = self.judge.judge(known, panel.between(self.judge_from, panel.grid.periods))
        return Outcome(panel, history, judged, known)

    def _caught_up(self, model: Model, panel: Panel) -> Knowledge:
        """The saved state, carried through any data that comes before the judged periods."""
        known = model.knowledge_of(panel.element_names)
        end = model.manifest.history.end
        if self.grid.start < end:  # judged over again, so what had just happened does not apply
            elements, _, kpis = panel.values.shape
            return replace(
                known,
                habit_state=HabitState.new(elements),
                pool_state=PoolState.new(elements, kpis),
                streaks=0 * known.streaks,
            )
        first = panel.grid.periods_before(end)
        if first == self.judge_from:
            return known
        return self.judge.judge(known, panel.between(first, self.judge_from))[1]

    def _in_one_unit(self, panel: Panel) -> Panel:
        """A run keeps a KPI's old unit. A model takes the new one, which later data will have."""
        names = [kpi.name for kpi in self.kpis]
        for change in self.new_units:
            panel = replace(panel, values=panel.values.copy())
            series = panel.values[:, :, names.index(change.kpi or "")]
            if self.keeps_model:
                series[:, : change.start] *= change.factor
            else:
                series[:, self.judge_from + change.start :] /= change.factor
        return panel


def plan_detection(
    source: PanelSource, name: str, settings: Settings, since: int | None, model: Model | None
) -> Plan:
    grid = source.grid
    first = 0 if since is None else grid.periods_before(since)
    if first == grid.periods:
        cause = f"has nothing from --since on: its last period starts at {_local(grid, -2)}"
        raise InputError(name, cause, "Give an earlier time")
    if model is None:
        learn_until = grid.periods if since is None else first
        return _learning_plan(source, name, settings, learn_until, first, "--since")
    _check_model_fits(model, source, name, settings)
    targets = {kpi.name: kpi.target for kpi in source.kpis if kpi.target is not None}
    kpis = [replace(kpi, target=targets.get(kpi.name, kpi.target)) for kpi in model.manifest.kpis]
    return _plan(source, settings, model.manifest.detector, kpis, 0, first, model)


def plan_fit(source: PanelSource, name: str, settings: Settings, until: int | None) -> Plan:
    stop = source.grid.periods if until is None else source.grid.periods_before(until)
    return replace(_learning_plan(source, name, settings, stop, 0, "--until"), keeps_model=True)


def _learning_plan(
    source: PanelSource, name: str, settings: Settings, stop: int, judge_from: int, option: str
) -> Plan:
    kpis = [kpi for kpi in source.kpis if kpi.duplicate_of is None]
    twins = {kpi.name: kpi.duplicate_of for kpi in source.kpis if kpi.duplicate_of}
    kpis = [
        replace(kpi, denominator=twins.get(kpi.denominator or "", kpi.denominator)) for kpi in kpis
    ]
    detector = (settings.detectors or (DEFAULT_DETECTOR,))[0]
    plan = _plan(source, settings, detector, kpis, stop, judge_from, None)
    needs, step = plan.judge.detector.needs, source.grid.step_seconds
    least = max(needs.history_periods, source.grid.periods_in(needs.history_seconds))
    if stop < least:
        cut_short = stop < source.grid.periods
        cause = (
            f"has {counted(stop, 'period')} ({duration(stop * step)}) to learn from"
            f"{f' before {option}' if cut_short else ''}, and {detector} needs "
            f"{least:,} ({duration(least * step)})"
        )
        fix = f"Give a later {option}" if cut_short else "Give a longer export, or a --model"
        raise InputError(name, cause, fix)
    return plan


def _plan(
    source: PanelSource,
    settings: Settings,
    detector: str,
    kpis: Sequence[Kpi],
    learn_until: int,
    judge_from: int,
    model: Model | None,
) -> Plan:
    _check_accepted(source, settings)
    windows = NO_WINDOWS
    if settings.maintenance:
        spans = read_spans(settings.maintenance, settings)
        windows = windows_by_element(spans, source.elements, settings.maintenance)
    directives = Directives(windows if windows.height else None, settings.accept)
    judge = Judge(create_detector(detector, settings), directives, settings.country)
    return Plan(
        source, settings, detector, judge, tuple(kpis), windows, learn_until, judge_from, model
    )


def _check_accepted(source: PanelSource, settings: Settings) -> None:
    named = {kpi for baseline in settings.accept for kpi in baseline.kpis}
    if unknown := sorted(named - {kpi.name for kpi in source.kpis}):
        cause = f"names a KPI that the data lacks: {examples(unknown)}"
        raise InputError("[[accept]]", cause, "Use the names that `kpiwatch inspect` shows")


def _check_model_fits(model: Model, source: PanelSource, name: str, settings: Settings) -> None:
    manifest, refit = model.manifest, "Fit a model on this network's data"
    step, model_step = source.grid.step_seconds, manifest.history.step_seconds
    if step != model_step:
        cause = f"has periods of {duration(step)}, and the model's are {duration(model_step)}"
        raise InputError(name, cause, refit)
    if settings.timezone != manifest.history.timezone:
        cause = f"is read in {settings.timezone}, and the model is in {manifest.history.timezone}"
        raise InputError(name, cause, "Leave out --timezone, or fit the model again")
    if not any(map(model.knows, source.elements["element"])):
        cause = f"has none of the model's elements, such as {examples(model.elements)}"
        raise InputError(name, cause, refit)
    if not {kpi.name for kpi in source.kpis} & {kpi.name for kpi in manifest.kpis}:
        cause = f"has none of the model's KPIs, such as {examples(k.name for k in manifest.kpis)}"
        raise InputError(name, cause, refit)


def _local(grid: TimeGrid, edge: int) -> str:
    return f"{grid.local_time(grid.edges[edge]):%Y-%m-%d %H:%M}"
