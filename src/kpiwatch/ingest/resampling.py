"""Rolls a data set up to longer periods, each KPI by its own rule."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest.account import counted
from kpiwatch.ingest.assembly import Blocks, Part, as_single
from kpiwatch.ingest.counters.formula import Numbers
from kpiwatch.ingest.counters.recipe import Recipe
from kpiwatch.ingest.dataset import Dataset
from kpiwatch.ingest.kpi_names import KpiName
from kpiwatch.ingest.roles import ColumnSummary
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.spacing import parse_period, period_text
from kpiwatch.panel import DAY, HOUR, Kpi, Panel, Status, TimeGrid, instant
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.statistics import mean, or_else
from kpiwatch.settings import Role, RollUp

TOLERATED_SHARE = 0.05  # of the rows in a roll-up may be suspect before it is so itself
_LEAST_REPORTED = 0.5  # of a longer period
_HIGHEST = {"max", "maximum", "peak"}
_HAVE_NO_MINUTES = (Role.LOAD, Role.THROUGHPUT, Role.RADIO_QUALITY)
_PROFILE_DAYS = 3  # fewer cannot show what is usual at a time of day
_GAUGES = {"avg", "average", "mean", "erl", "erlang", "erlangs", "bps", "kbps", "mbps", "gbps"}
_EVENTS = {"rel", "release", "releases", "setups", "ho", "registrations", "attaches"}


def resampled(dataset: Dataset, period: str, rules: Mapping[str, RollUp]) -> Dataset:
    old, step = dataset.grid, parse_period(period, "--resample")
    if step == old.step_seconds:
        return dataset
    grid, kpis = _longer_grid(old, step, dataset.name), []
    for kpi in dataset.kpis:
        rule, whole = rules[kpi.name], kpi.full_scale
        whole = whole * step / old.step_seconds if whole and rule == "sum" else whole
        kpis.append(replace(kpi, roll_up=rule, full_scale=whole))
    shelf, parts, sizes, lacking = Shelf(), [], [], 0
    for rows in dataset.block_rows():
        panel = replace(dataset.take(rows), kpis=tuple(kpis))
        values, status, terms, gaps = _rolled_up(panel, dataset.terms(rows), dataset.recipe, grid)
        kept = None if terms is None else shelf.put(terms)
        parts.append(Part(shelf.put(values), shelf.put(status), kept))
        sizes.append(len(rows))
        lacking += gaps
    notes = (*dataset.account.notes, *_notes(old, grid, kpis, lacking))
    blocks = Blocks(parts, np.arange(sum(sizes), dtype=np.int32), sizes[0])
    account = replace(dataset.account, notes=notes)
    return replace(dataset, grid=grid, kpis=tuple(kpis), account=account, _blocks=blocks)


def rule_of(kpi: Kpi, values: ColumnSummary) -> RollUp:
    """Events and amounts add up. What is measured at an instant is averaged."""
    name = KpiName.parse(kpi.name)
    if kpi.role is Role.AVAILABILITY:
        return "mean" if kpi.full_scale in (1, 100, None) else "sum"  # downtime, in seconds
    if kpi.role in (Role.FAILURE_COUNT, Role.SUCCESS_COUNT):
        return "sum"
    if name.subject & _HIGHEST:
        return "max"
    if "minimum" in name.subject or ("min" in name.subject and kpi.role in _HAVE_NO_MINUTES):
        return "min"
    if kpi.full_scale or name.subject & _GAUGES or name.says("delay"):
        return "mean"
    adds_up = {
        Role.TRAFFIC: True,
        Role.LOAD: name.says("attempt", "success") or name.subject & _EVENTS,
        Role.UNKNOWN: values.whole_numbers and (values.minimum == 0 or name.says("duration")),
    }
    return "sum" if adds_up.get(kpi.role) else "mean"


def _longer_grid(old: TimeGrid, step: int, source: str) -> TimeGrid:
    """Its periods begin at round local times. One that the data only partly spans is left out."""
    if step % old.step_seconds or DAY % step:
        cause = f"periods of {period_text(old.step_seconds)} do not add up to {period_text(step)}"
        raise InputError("--resample", cause, "Give a multiple of the period that divides a day")
    midnight = instant(old.local_time(old.start).date(), old.timezone)
    grid = TimeGrid(midnight, step, (old.end - midnight) // step + 2, old.timezone, step > HOUR)
    slack = old.step_seconds - 1
    first, stop = grid.periods_before(old.start - slack), grid.periods_before(old.end + 1) - 1
    if stop <= first:
        cause = f"does not span one whole period of {period_text(step)}"
        raise InputError(source, cause, "Give more data, or a shorter --resample")
    return grid.between(first, stop)


def _rolled_up(
    panel: Panel, terms: Numbers | None, recipe: Recipe, grid: TimeGrid
) -> tuple[Floats, NDArray[np.uint8], Numbers | None, int]:
    """Values, status and the ratios' terms; and how many rows were missing in what remains."""
    bounds = np.searchsorted(panel.grid.edges[:-1], grid.edges)
    panel, lengths = panel.between(bounds[0], bounds[-1]), np.diff(bounds)
    firsts = (bounds[:-1] - bounds[0]).clip(max=panel.grid.periods - 1)
    nominal = lengths if grid.step_seconds == DAY else grid.step_seconds // panel.grid.step_seconds
    spans, present = _Spans(panel, firsts, lengths, nominal), panel.status != Status.ABSENT
    with np.errstate(invalid="ignore", divide="ignore"):
        rolled = np.stack([spans.of(column) for column in range(len(panel.kpis))], axis=2)
    is_kept = spans.mostly(present)
    if terms is not None:
        terms = spans.sum(or_else(terms[:, bounds[0] : bounds[-1]], 0)).astype(float)
        terms *= is_kept[..., None]
        for column, ratio in recipe.from_terms(terms).items():
            if panel.kpis[column].roll_up == "mean":
                rolled[:, :, column] = or_else(ratio, rolled[:, :, column])
    rolled[~is_kept] = np.nan
    lacking = int(spans.sum((spans.due(present) > 0.5) & ~present)[is_kept].sum())
    is_suspect = spans.sum(panel.status == Status.SUSPECT) > TOLERATED_SHARE * spans.sum(present)
    status = np.where(is_suspect, Status.SUSPECT, Status.PRESENT) * is_kept
    return as_single(rolled), status.astype(np.uint8), terms, lacking


@dataclass(frozen=True)
class _Spans:
    """The short periods of each long one. Gaps are made up for, or they would pass for losses."""

    panel: Panel
    firsts: Indices
    lengths: Indices  # 0 for one that the clocks skip
    nominal: Indices | int  # an hour more or less is little of a day, and half of two hours

    def sum(self, array: NDArray[Any]) -> Floats:
        return np.add.reduceat(array, self.firsts, axis=1, dtype=np.float64)

    def usual(self, values: Floats) -> Floats:
        """Each series' mean at each period's time of day."""
        calendar = local_calendar(self.panel.grid)
        never = mean(np.abs(values))[:, None] if calendar.days < _PROFILE_DAYS else 0
        return or_else(or_else(mean(calendar.by_day(np.abs(values)), axis=1), never), 0)[
            :, calendar.slot
        ]

    def due(self, known: Mask) -> Floats:
        """1 at the times of day at which a series ever has a value."""
        return self.usual(np.where(known, np.float32(1), np.nan))

    def mostly(self, known: Mask) -> Mask:
        count = self.sum(known) * (self.lengths > 0)
        return (count >= _LEAST_REPORTED * self.sum(self.due(known))) & (count > 0)

    def of(self, column: int) -> Floats:
        """A ratio is weighted by its attempts, which makes it the ratio of the sums."""
        kpis, kpi = self.panel.kpis, self.panel.kpis[column]
        values = self.panel.values[:, :, column].astype(np.float64)
        known, filled = ~np.isnan(values), or_else(values, 0)
        basis = self.panel.values[
            :, :, [each.name for each in kpis].index(kpi.denominator or kpi.name)
        ]
        if kpi.roll_up == "sum":
            usual = np.ones_like(basis) if kpi.role is Role.AVAILABILITY else self.usual(basis)
            total = self.sum(filled) * _whole_over_part(self.sum(usual), self.sum(usual * known))
            total *= self.nominal / self.lengths
            are_counts = (filled == np.rint(filled)).all(axis=1, keepdims=True)
            return np.where(self.mostly(known), np.where(are_counts, np.rint(total), total), np.nan)

        def reduced(array: Floats) -> Floats:
            if kpi.roll_up == "mean":
                return self.sum(or_else(array, 0)) / self.sum(~np.isnan(array))
            return (np.fmax if kpi.roll_up == "max" else np.fmin).reduceat(
                array, self.firsts, axis=1
            )

        if kpi.denominator and kpi.roll_up == "mean":
            weights = known * or_else(basis, 0)
            return or_else(self.sum(filled * weights) / self.sum(weights), reduced(values))
        if not kpi.measures_demand:
            return reduced(values)
        whole, part = (
            reduced(np.where(each, self.usual(basis), np.nan)) for each in (self.due(known), known)
        )
        return reduced(values) * _whole_over_part(whole, part)


def _whole_over_part(whole: Floats, part: Floats) -> Floats:
    return np.where(part > 0, whole / part, 1)


def _notes(old: TimeGrid, grid: TimeGrid, kpis: list[Kpi], lacking: int) -> list[str]:
    by_rule = defaultdict(list)
    for kpi in kpis:
        by_rule[kpi.roll_up].append(kpi.name)
    how = "; ".join(f"the {rule} of {examples(names)}" for rule, names in by_rule.items())
    notes = [f"Rolled up to {period_text(grid.step_seconds)}: {how} (roll_up under [kpis])."]
    if outside := np.count_nonzero((old.edges[:-1] < grid.start) | (old.edges[:-1] >= grid.end)):
        notes.append(
            f"{outside:,} of the first and last periods fill no whole one, and are left out."
        )
    if lacking:
        notes.append(
            f"Made up for {counted(lacking, 'missing row')}, by what is usual at those times."
        )
    return notes
