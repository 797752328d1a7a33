"""Labels for a detector that learns from them: laid on its regions, and timed."""

from dataclasses import replace

import polars as pl

from kpiwatch.detectors.two_stage import TwoStage
from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import LabelTables, with_verdicts
from kpiwatch.ingest.account import counted
from kpiwatch.panel import DAY
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.regions import Regions

_PLACES = ("element", "site", "area")


def supervised(plan: Plan, tables: LabelTables | None) -> Plan:
    """What is confirmed by the end of the warm-up is known from the start (section V-C)."""
    detector = plan.judge.detector
    if tables is None:
        return plan
    if not isinstance(detector, TwoStage):
        cause = f"{plan.detector} does not learn from labels"
        raise InputError("--labels", cause, "Add --detector two-stage, or use `kpiwatch evaluate`")
    given = with_verdicts(tables.spans, round(detector.chosen.label_delay_days * DAY))
    if "kpi" in given:  # those of a KPI that is not judged say nothing of the one that is
        others = {kpi.name for kpi in plan.data.kpis} - {kpi.name for kpi in plan.kpis}
        given = given.filter(~pl.col("kpi").is_in(list(others)).fill_null(False))
    labels, unplaced = _on_regions(given, plan)
    if given.height and not labels.height:
        regions = examples(plan.source.elements["element"])
        cause = f"names {examples(unplaced)}, and the data has {regions}"
        raise InputError(tables.name, cause, "Name the regions as the data does")
    start, confirmed = plan.source.grid.start, pl.col("confirmed_at")
    if plan.model is None:
        warm = plan.learn_until if plan.keeps_model else plan.judge_from + warm_up(plan)
        is_known = (confirmed <= plan.source.grid.edges[warm]) & (confirmed > start)
        labels = labels.with_columns(
            pl.when(is_known).then(start).otherwise(confirmed).alias("confirmed_at")
        )
    notes = [*tables.notes, _account(labels, plan, detector.chosen.horizon_days)]
    if {"verdict", "kind"}.isdisjoint(tables.spans.columns):
        notes.append("The labels have no column `verdict`, so all of them are taken for failures.")
    if unplaced:
        notes.append(f"Labels of {examples(unplaced)} were left out: the data has no such name.")
    judge = replace(plan.judge, directives=replace(plan.judge.directives, labels=labels))
    return replace(plan, judge=judge, notes=(*plan.notes, *notes))


def warm_up(plan: Plan) -> int:
    """How many of the judged periods were not judged from earlier data."""
    detector = plan.judge.detector
    return detector.warm_up(plan.grid) if isinstance(detector, TwoStage) and plan.looks_back else 0


def _on_regions(labels: pl.DataFrame, plan: Plan) -> tuple[pl.DataFrame, list[str]]:
    """A label may name a region, or an element, site or area of one. Also the names that do not."""
    members = plan.source.elements.with_columns(region="element")
    if isinstance(plan.source, Regions):
        members = plan.source.members
    names = [
        members.select("region", level=pl.lit(level), name=column)
        for level in _PLACES
        for column in (level, "region")
        if column in members.columns
    ]
    given = [level for level in _PLACES if level in labels.columns]
    level = pl.coalesce(pl.when(pl.col(each).is_not_null()).then(pl.lit(each)) for each in given)
    labels = labels.with_columns(name=pl.coalesce(given), level=level).join(
        pl.concat(names).unique(), ["level", "name"], "left", maintain_order="left"
    )
    is_unknown = pl.col("name").is_not_null() & pl.col("region").is_null()
    placed = labels.filter(~is_unknown).select(
        "start", "end", "verdict", "confirmed_at", element="region"
    )
    return placed, labels.filter(is_unknown)["name"].unique(maintain_order=True).to_list()


def _account(labels: pl.DataFrame, plan: Plan, horizon_days: float) -> str:
    grid, confirmed = plan.source.grid, pl.col("confirmed_at")
    inside = labels.filter(
        pl.col("start") < grid.end, pl.col("end") > grid.start - horizon_days * DAY
    )
    account = f"The data spans {inside.height:,} of {counted(labels.height, 'label')}."
    if late := inside.filter(confirmed - pl.col("end") > horizon_days * DAY).height:
        account += (
            f" {late:,} came over {horizon_days:g} days late, and taught nothing (horizon_days)."
        )
    return account
