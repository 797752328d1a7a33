"""From data and settings to a plan, which is checked before any work is done."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kpiwatch.detectors import (
    DEFAULT_DETECTOR,
    Directives,
    create_detector,
    detectors_asked_for,
)
from kpiwatch.detectors.contract import Selective
from kpiwatch.detectors.two_stage.presets import OF_USE, stated_settings
from kpiwatch.errors import InputError, InputWarning, examples
from kpiwatch.incidents.maintenance import NO_WINDOWS, windows_by_element
from kpiwatch.incidents.sentences import duration
from kpiwatch.ingest import read_spans
from kpiwatch.ingest.account import counted
from kpiwatch.ingest.spacing import period_text
from kpiwatch.panel import Kpi, PanelSource, TimeGrid, sample_size
from kpiwatch.pipeline.judge import Judge
from kpiwatch.pipeline.model import Model
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.regions import UNSUMMED, Regions, choose_region
from kpiwatch.settings import Role, Settings

_REFIT = "Fit a model on this network's data"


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
        plan = replace(_new_plan(source, settings), learn_until=learn_until, judge_from=first)
        return _with_enough_history(plan, name, "--since")
    plan = replace(_plan_like(model, source, name, settings), judge_from=first, model=model)
    plan = replace(plan, has_since=since is not None)
    if not plan.block_rows():
        cause = f"has none of the model's elements, such as {examples(model.elements)}"
        raise InputError(name, cause, _REFIT)
    return plan


def plan_fit(
    source: PanelSource,
    name: str,
    settings: Settings,
    until: int | None,
    base: Model | None = None,
    only: Sequence[str] = (),
) -> Plan:
    """With a `base`, its network is fine-tuned: for all elements, or `only` for these."""
    stop = source.grid.periods if until is None else source.grid.periods_before(until)
    if base is None and only:
        raise InputError("--only", "chooses the elements to fine-tune a model on", "Add --model")
    if unknown := sorted(set(only) - set(source.elements["element"])):
        fix = "Use the names that `kpiwatch inspect` shows"
        raise InputError("--only", f"the data has no element {examples(unknown)}", fix)
    plan = (
        _plan_like(base, source, name, settings, to_fine_tune=True)
        if base
        else _new_plan(source, settings)
    )
    plan = replace(plan, learn_until=stop, keeps_model=True, fine_tunes_only=tuple(only))
    return _with_enough_history(plan, name, "--until")


def _plan_like(
    model: Model, source: PanelSource, name: str, settings: Settings, to_fine_tune: bool = False
) -> Plan:
    _check_model_fits(model, source, name, settings)
    targets = {kpi.name: kpi.target for kpi in source.kpis if kpi.target is not None}
    kpis = [replace(kpi, target=targets.get(kpi.name, kpi.target)) for kpi in model.manifest.kpis]
    if saved := model.manifest.two_stage:
        revised = saved.revised(stated_settings(settings), OF_USE)
        settings = settings.model_copy(update={"two_stage": revised})
        kpis = [kpi for kpi in kpis if kpi.counts_for is None]
    return _plan(source, settings, model.manifest.detector, kpis, model, to_fine_tune)


def _new_plan(source: PanelSource, settings: Settings) -> Plan:
    kpis = [kpi for kpi in source.kpis if kpi.duplicate_of is None]
    twins = {kpi.name: kpi.duplicate_of for kpi in source.kpis if kpi.duplicate_of}
    kpis = [
        replace(kpi, denominator=twins.get(kpi.denominator or "", kpi.denominator)) for kpi in kpis
    ]
    (detector,) = detectors_asked_for(settings) or [DEFAULT_DETECTOR]
    return _plan(source, settings, detector, kpis)


def _with_enough_history(plan: Plan, name: str, option: str) -> Plan:
    stop, least, step = plan.learn_until, plan.least_history, plan.source.grid.step_seconds
    if stop < least:
        cut_short = stop < plan.source.grid.periods
        cause = (
            f"has {counted(stop, 'period')} ({duration(stop * step)}) to learn from"
            f"{f' before {option}' if cut_short else ''}, and {plan.detector} needs "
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
    model: Model | None = None,
    to_fine_tune: bool = False,
) -> Plan:
    shared, regions = model.shared if model else None, None
    created = create_detector(detector, settings, shared, to_fine_tune)
    if isinstance(created, Selective) and model is None:
        some = np.arange(source.elements.height)[
            : sample_size(source.grid.periods * len(source.kpis))
        ]
        kpis = created.choose_kpis(source.take(some).with_kpis(kpis))
    if created.needs.level == "region":
        chosen = stated_settings(settings)
        region = choose_region(source.elements, kpis, chosen.region)
        chosen = chosen.model_copy(update={"region": region})
        settings = settings.model_copy(update={"two_stage": chosen})
        regions = None if region == UNSUMMED else Regions(source, tuple(kpis), region)
    _check_accepted(source, regions, settings)
    windows = _windows(source, regions, settings)
    directives = Directives(windows if windows.height else None, settings.accept)
    judge = Judge(created, directives, settings.country)
    plan = Plan(source, settings, detector, judge, tuple(kpis), windows, shared=shared)
    return (
        replace(plan, source=regions, kpis=regions.kpis, notes=(regions.note,)) if regions else plan
    )


def _windows(source: PanelSource, regions: Regions | None, settings: Settings) -> pl.DataFrame:
    if not settings.maintenance:
        return NO_WINDOWS
    spans = read_spans(settings.maintenance, settings)
    places = regions.places if regions else source.elements
    windows = windows_by_element(spans, places, settings.maintenance)
    return regions.whole_windows(windows) if regions else windows


def _check_accepted(source: PanelSource, regions: Regions | None, settings: Settings) -> None:
    named = {*baseline.kpis for baseline in settings.accept}
    if unknown := sorted(named - {kpi.name for kpi in source.kpis}):
        cause = f"names a KPI that the data lacks: {examples(unknown)}"
        raise InputError("[[accept]]", cause, "Use the names that `kpiwatch inspect` shows")
    places = (each.elements["element"] for each in (source, regions) if each and settings.accept)
    if absent := {each.element for each in settings.accept if each.element}.difference(*places):
        said = f"[[accept]] names an element that the data lacks: {examples(sorted(absent))}."
        warnings.warn(said, InputWarning, stacklevel=2)  # it may have been removed since
    if regions and settings.accept:
        summed = set(source.elements["element"]) - set(regions.elements["element"])
        if parts := [each.element for each in settings.accept if each.element in summed]:
            raise InputError(
                "[[accept]]", f"{examples(parts)} is judged only in a sum", "Name its region"
            )


def _check_model_fits(model: Model, source: PanelSource, name: str, settings: Settings) -> None:
    manifest = model.manifest
    step, model_step = source.grid.step_seconds, manifest.history.step_seconds
    if step != model_step:
        cause = f"has periods of {duration(step)}, and the model's are {duration(model_step)}"
        fix = f"Give --resample {period_text(model_step)}" if model_step % step == 0 else _REFIT
        raise InputError(name, cause, fix)
    rules = {kpi.name: kpi.roll_up for kpi in manifest.kpis if kpi.roll_up}
    if unlike := [
        k.name for k in source.kpis if k.roll_up and k.roll_up != rules.get(k.name, k.roll_up)
    ]:
        cause = f"has {examples(unlike)} rolled up by another rule than the model's"
        raise InputError(
            name, cause, "Give `detect` the data itself, and not what `read` made of it"
        )
    if settings.timezone != manifest.history.timezone:
        cause = f"is read in {settings.timezone}, and the model is in {manifest.history.timezone}"
        raise InputError(name, cause, "Leave out --timezone, or fit the model again")
    judged = [kpi.name for kpi in manifest.kpis if kpi.role is not Role.REPORTERS]
    if {kpi.name for kpi in source.kpis}.isdisjoint(judged):
        cause = f"has none of the model's KPIs, such as {examples(judged)}"
        raise InputError(name, cause, _REFIT)


def _local(grid: TimeGrid, edge: int) -> str:
    return f"{grid.local_time(grid.edges[edge]):%Y-%m-%d %H:%M}"
