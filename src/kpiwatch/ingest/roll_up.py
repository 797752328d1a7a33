"""Rolls cells up to sectors, sites or areas, with ratios as ratios of sums."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import counted
from kpiwatch.ingest.assembly import Blocks, Part, as_single
from kpiwatch.ingest.dataset import Dataset
from kpiwatch.ingest.resampling import TOLERATED_SHARE
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.panel import Kpi, Panel, Status, block_size
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.statistics import mean, or_else
from kpiwatch.settings import Role, RollUp

NETWORK = "network"
_AMOUNTS = (Role.TRAFFIC, Role.LOAD, Role.SUCCESS_COUNT, Role.FAILURE_COUNT, Role.REPORTERS)
_COMBINE = {"sum": np.add, "mean": np.add, "max": np.fmax, "min": np.fmin}


def rolled_up(dataset: Dataset, level: str, rules: Mapping[str, RollUp]) -> Dataset:
    """`rules` are those over time. An element that is in no group is one by itself."""
    level, names = _group_names(dataset.elements, level)
    groups = _described(dataset.elements.with_columns(element=names))
    group = names.rank("dense").to_numpy().astype(np.intp) - 1
    across = [_rule(kpi, rules[kpi.name]) for kpi in dataset.kpis]
    members, shelf, parts = np.argsort(group, kind="stable"), Shelf(), []
    size = block_size(4 * dataset.grid.periods * len(dataset.kpis))  # sums are of 64 bits, in pairs
    for first in range(0, groups.height, size):
        totals = _Totals(dataset, across, min(size, groups.height - first))
        rows = members[slice(*np.searchsorted(group[members], [first, first + size]))]
        for some in np.split(rows, range(size, len(rows), size)):
            totals.add(some, group[some] - first)
        values, status = totals.result()
        parts.append(Part(shelf.put(values), shelf.put(status), None))
    summed = [kpi.name for kpi, rule in zip(dataset.kpis, across, strict=True) if rule == "sum"]
    note = f"Rolled {counted(len(names), 'element')} up to {groups.height:,} by {level}"
    note += f", with the sum of {examples(summed)}" if summed else ""
    account = replace(dataset.account, notes=(*dataset.account.notes, f"{note} (--roll-up-to)."))
    blocks = Blocks(parts, np.arange(groups.height, dtype=np.int32), size)
    return replace(dataset, elements=groups, account=account, _blocks=blocks)


def _group_names(elements: pl.DataFrame, asked: str) -> tuple[str, pl.Series]:
    levels = [*elements.select(pl.selectors.string()).columns[1:], NETWORK]
    level = headings.find(asked, levels) or headings.find(headings.meaning(asked) or "", levels)
    if level is None:
        cause = f"the elements have no {asked!r}, but only {examples(levels, 8)}"
        raise InputError("--roll-up-to", cause, "Name one of those, or give --elements")
    name = pl.lit(NETWORK) if level == NETWORK else pl.col(level)
    if level == "sector" and "site" in elements.columns:  # every site has a sector 1
        is_own = name.str.contains(pl.col("site"), literal=True).fill_null(True)
        name = pl.when(is_own).then(name).otherwise(pl.concat_str("site", name, separator="/"))
    return level, elements.with_columns(element=pl.coalesce(name, "element"))["element"]


def _described(members: pl.DataFrame) -> pl.DataFrame:
    """What all members have in common, and their middle."""

    def shared(name: str) -> pl.Expr:
        if name in headings.COORDINATES:
            return pl.col(name).mean()
        return pl.when(pl.col(name).drop_nulls().n_unique() == 1).then(pl.col(name).max())

    groups = members.group_by("element").agg(map(shared, members.columns[1:])).sort("element")
    return groups[[column.name for column in groups if column.count()]]


def _rule(kpi: Kpi, over_time: RollUp) -> RollUp:
    """Users are averaged over time, and add up over cells."""
    if kpi.full_scale:
        return "mean"
    return "sum" if kpi.role in _AMOUNTS else over_time


class _Totals:
    """Of some groups, over the members seen so far."""

    def __init__(self, dataset: Dataset, rules: list[RollUp], groups: int) -> None:
        self._dataset, self._rules = dataset, rules
        shape = groups, dataset.grid.periods
        starts = [0 if rule in ("sum", "mean") else np.nan for rule in rules]
        self._values = np.tile(np.array(starts, float), (*shape, 1))
        self._weights = np.zeros_like(self._values)
        self._due, self._doubtful = np.zeros((2, *shape))
        self._terms: NDArray[np.float64] | None = None

    def add(self, rows: Indices, group: Indices) -> None:
        """`group` is in order."""
        panel = self._dataset.take(rows)
        own, firsts = np.unique(group, return_index=True)

        def summed(array: NDArray[np.generic]) -> NDArray[np.float64]:
            return np.add.reduceat(array, firsts, dtype=np.float64)

        for column, rule in enumerate(self._rules):
            values, at = panel.values[:, :, column].astype(float), np.s_[own, :, column]
            weights = _weights(panel, column) if rule == "mean" else ~np.isnan(values)
            if rule in ("sum", "mean"):
                values = or_else(values, 0) * weights
            combine = _COMBINE[rule]
            self._values[at] = combine(self._values[at], combine.reduceat(values, firsts))
            self._weights[at] += summed(weights)
        lacking = _lacking(panel, [rule == "sum" for rule in self._rules])
        self._due[own] += summed(lacking | (panel.status != Status.ABSENT))
        self._doubtful[own] += summed(lacking | (panel.status == Status.SUSPECT))
        if (terms := self._dataset.terms(rows)) is not None:
            if self._terms is None:
                self._terms = np.zeros((*self._due.shape, terms.shape[2]))
            self._terms[own] += summed(or_else(terms, 0))

    def result(self) -> tuple[Floats, NDArray[np.uint8]]:
        """A sum that lacks members is incomplete, or it would pass for a loss of traffic."""
        weights = np.where(self._weights > 0, self._weights, np.nan)
        is_mean = np.array([rule == "mean" for rule in self._rules])
        values = self._values / np.where(is_mean, weights, np.sign(weights))
        if self._terms is not None:
            for column, ratio in self._dataset.recipe.from_terms(self._terms).items():
                if is_mean[column]:
                    values[:, :, column] = or_else(ratio, values[:, :, column])
        single = as_single(values)
        status = np.where(
            self._doubtful > TOLERATED_SHARE * self._due, Status.SUSPECT, Status.PRESENT
        )
        return single, np.where(np.isnan(single).all(axis=2), Status.ABSENT, status).astype(
            np.uint8
        )


def _weights(panel: Panel, column: int) -> NDArray[np.float64]:
    """A ratio weighs as its attempts. Without any, it still counts where no other does."""
    known, names = ~np.isnan(panel.values[:, :, column]), [kpi.name for kpi in panel.kpis]
    if (denominator := panel.kpis[column].denominator) not in names:
        return known.astype(float)
    return known * np.fmax(panel.values[:, :, names.index(denominator)].astype(float), 1e-12)


def _lacking(panel: Panel, is_summed: list[bool]) -> Mask:
    """Where an element in service lacks a row or an amount that it usually has at that time."""
    calendar, reported = local_calendar(panel.grid), panel.status != Status.ABSENT
    in_service = np.maximum.accumulate(reported, axis=1)
    in_service &= np.maximum.accumulate(reported[:, ::-1], axis=1)[:, ::-1]
    known = np.dstack([reported, ~np.isnan(panel.values[:, :, is_summed])]).swapaxes(1, 2)
    share = mean(calendar.by_day(np.where(in_service[:, None], known, np.float32(np.nan))), axis=2)
    return in_service & (~known & (share >= 0.5)[..., calendar.slot]).any(axis=1)
