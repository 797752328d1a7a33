"""The comparison of a whole data set, as tables with verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from scipy.stats import false_discovery_control  # the slowest of all imports

from kpiwatch.changes.days import Days
from kpiwatch.changes.effects import Effects, Series
from kpiwatch.changes.touched import touched
from kpiwatch.changes.windows import Windows
from kpiwatch.ingest import Dataset
from kpiwatch.ingest.account import counted
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.resources import map_blocks
from kpiwatch.settings import Direction, Role, Settings

FALSE_DISCOVERIES = 0.05  # the share of verdicts that may be chance
_LEAST_UNNAMED = 3  # elements, for the median to be of the untouched
UNCHANGED, UNKNOWN = "unchanged", "too little data"


@dataclass(frozen=True)
class Comparison:
    """`elements` has a row for each element and KPI, the clearest changes first.

    `groups` has the same for the changed elements together, and for the others.
    """

    elements: pl.DataFrame
    groups: pl.DataFrame
    before: tuple[datetime, datetime]
    after: tuple[datetime, datetime]
    notes: tuple[str, ...]

    @property
    def changes(self) -> pl.DataFrame:
        return self.elements.filter(~pl.col("verdict").is_in([UNCHANGED, UNKNOWN]))

    def to_dict(self) -> dict[str, Any]:
        spans = {"before": self.before, "after": self.after}
        return {
            **{
                name: {"start": a.isoformat(), "end": b.isoformat()}
                for name, (a, b) in spans.items()
            },
            "groups": self.groups.to_dicts(),
            "elements": self.elements.to_dicts(),
            "notes": list(self.notes),
        }


def compare(
    dataset: Dataset,
    span: tuple[int, int],
    changed: Sequence[str | Path],
    days_after: int,
    settings: Settings,
) -> Comparison:
    """`span` is when the work began and ended."""
    grid, names = dataset.grid, dataset.elements["element"]
    windows = Windows.around(grid, *span, days_after, settings.country)
    is_touched = touched(dataset, changed, settings)
    controls = ~is_touched & (bool(changed) or len(names) >= _LEAST_UNNAMED)
    blocks = map_blocks(lambda rows: Days.of(dataset.take(rows), windows), dataset.block_rows())
    days = Days.join(list(blocks))
    members = {"changed": is_touched, "untouched" if changed else "all": ~is_touched}
    members = {name: own for name, own in members.items() if own.any()}
    sums = Days.join([days.together(np.flatnonzero(own)) for own in members.values()])

    by_element, by_group = [], []
    for column, kpi in enumerate(dataset.kpis):
        if kpi.duplicate_of or kpi.role is Role.REPORTERS:
            continue
        effects = Series(days, column, kpi, windows.days_before).beside(controls, bool(changed))
        by_element.append(_table(names, kpi, effects).with_columns(changed=is_touched))
        groups = Series(sums, column, kpi, windows.days_before)
        common = np.zeros_like(groups.offs)
        common[:-1] = groups.offs[-1]
        effects = groups.net_of(common, np.zeros(len(members), np.bool_))
        by_group.append(_table(pl.Series("group", list(members)), kpi, effects))

    elements = _with_verdicts(pl.concat(by_element), "changed")
    matching = f"Periods are matched by {windows.matched_by}."
    return Comparison(
        elements if changed else elements.drop("changed"),
        _with_verdicts(pl.concat(by_group), "group").sort("group", maintain_order=True),
        _span(grid, windows.periods[~windows.is_after]),
        _span(grid, windows.periods[windows.is_after]),
        (*dataset.account.notes, matching, _netting(controls, bool(changed))),
    )


def _span(grid: TimeGrid, periods: Indices) -> tuple[datetime, datetime]:
    return grid.local_time(grid.edges[periods[0]]), grid.local_time(grid.edges[periods[-1] + 1])


def _netting(controls: Mask, are_known: bool) -> str:
    if not controls.any():
        return (
            "No untouched elements can be told, so whatever else happened counts as the change's."
        )
    if are_known:
        return (
            f"Changes are net of the median of {counted(int(controls.sum()), 'untouched element')}."
        )
    return "Changes are net of the median element, so most are taken to be untouched (--changed)."


def _table(names: pl.Series, kpi: Kpi, effects: Effects) -> pl.DataFrame:
    """In the KPI's own unit. A count of successes is given as a percentage of its attempts."""
    before, after, expected, score = effects.before, effects.after, effects.expected, effects.score
    if kpi.is_share:
        whole, is_inverted = kpi.full_scale or 100, kpi.bad_direction is Direction.LOW
        shares = (before, after, expected.clip(0, 1))
        before, after, expected = (whole * (1 - each if is_inverted else each) for each in shares)
        score = -score if is_inverted else score
    words = {Direction.LOW: ("worse", "better"), Direction.HIGH: ("better", "worse")}
    fell, rose = (kpi.role is not Role.LOAD and words.get(kpi.bad_direction)) or ("lower", "higher")
    figures = {"before": before, "after": after, "expected": expected, "score": score}
    net = pl.col("after") - pl.col("expected")
    return (
        pl.DataFrame(figures | {"chance": effects.chance})
        .cast(pl.Float64)
        .select(
            names,
            kpi=pl.lit(kpi.name),
            verdict=pl.when(pl.col("score") > 0).then(pl.lit(rose)).otherwise(pl.lit(fell)),
            before="before",
            after="after",
            expected="expected",
            net_change=net,
            net_percent=100 * net / pl.col("expected").abs(),
            score="score",
            chance="chance",
            is_material=effects.is_material,
        )
    )


def _with_verdicts(table: pl.DataFrame, family: str) -> pl.DataFrame:
    """By Benjamini and Hochberg, among the changed elements and among the others."""

    numbers = pl.selectors.float()
    table = table.with_columns(pl.when(numbers.is_finite()).then(numbers.round_sig_figs(6)))
    parts = [
        part.with_columns(chance=false_discovery_control(part["chance"].fill_null(1)))
        for part in table.partition_by(family)
    ]
    is_found = (pl.col("chance") <= FALSE_DISCOVERIES) & pl.col("is_material")
    verdict = (
        pl.when(pl.col("score").is_null()).then(pl.lit(UNKNOWN)).when(is_found).then("verdict")
    )
    table = pl.concat(parts).with_columns(verdict=verdict.otherwise(pl.lit(UNCHANGED)))
    order = is_found, pl.col("score").abs().fill_null(-1)
    return table.sort(order, descending=True, maintain_order=True).drop("chance", "is_material")
