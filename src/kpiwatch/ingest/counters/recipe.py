"""Which KPIs are made of which counters, and the making of a block of them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, limits
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.counters import sets
from kpiwatch.ingest.counters.choice import role_by_name
from kpiwatch.ingest.counters.cumulative import rises
from kpiwatch.ingest.counters.formula import (
    PERIOD,
    Formula,
    Numbers,
    Operation,
    Ratio,
    counters_in,
    evaluate,
    parts_of,
    substituted,
)
from kpiwatch.ingest.counters.names import Names, folded
from kpiwatch.ingest.counters.syntax import parse_formula, too_long
from kpiwatch.panel import TimeGrid
from kpiwatch.settings import KpiSettings, Role, Settings

_RATIO_OF = {Role.SUCCESS_COUNT: Role.SUCCESS_RATIO, Role.FAILURE_COUNT: Role.FAILURE_RATIO}


@dataclass(frozen=True)
class Recipe:
    """A counter that is judged as it is has its own name for a formula.

    `described` is what the config and the formulas say of each KPI.
    """

    kpis: dict[str, Formula]
    described: dict[str, KpiSettings]
    cumulative: tuple[str, ...] = ()

    @cached_property
    def counters(self) -> list[str]:
        return list(dict.fromkeys(*counters_in(each) for each in self.kpis.values()))

    @cached_property
    def ratios(self) -> dict[int, Ratio]:
        """By the KPI's column."""
        found = enumerate(map(Ratio.of, self.kpis.values()))
        return {column: ratio for column, ratio in found if ratio}

    @property
    def is_plain(self) -> bool:
        return not self.cumulative and list(self.kpis.values()) == self.counters

    def make(
        self, counters: NDArray[np.floating], grid: TimeGrid, with_terms: bool
    ) -> tuple[NDArray[np.floating], Numbers | None]:
        """The KPIs, and for a later roll-up the terms of all ratios, as [element, time, ...]."""
        if self.is_plain:
            return counters, None
        series = dict(zip(self.counters, np.moveaxis(counters, 2, 0).astype(float), strict=True))
        series |= {name: rises(series[name]) for name in self.cumulative}
        series[PERIOD] = np.where(np.isnan(counters).all(axis=2), np.nan, np.diff(grid.edges))

        def stacked(formulas: Sequence[Formula]) -> Numbers:
            return np.stack([evaluate(each, series.__getitem__) for each in formulas], axis=2)

        kpis = stacked(list(self.kpis.values()))
        if not with_terms or not self.ratios:
            return kpis, None
        terms = [stacked(ratio.terms) for ratio in self.ratios.values()]
        for own in terms:  # a numerator without its denominator would bias the sums
            own[~np.isfinite(own).all(axis=2)] = np.nan
        return kpis, np.concatenate(terms, axis=2)

    def from_terms(self, sums: Numbers) -> dict[int, Numbers]:
        """Each ratio's values, by its column."""
        stops = np.cumsum([len(ratio.terms) for ratio in self.ratios.values()])
        each = zip(self.ratios.items(), np.split(sums, stops[:-1], axis=2), strict=True)
        return {column: ratio.value(terms) for (column, ratio), terms in each}


def write_recipe(
    counters: Sequence[str],
    source: str,
    settings: Settings,
    may_lack: Collection[str],
    notes: Notes,
) -> Recipe:
    names, read = Names(counters), settings.read
    formulas = _Formulas(names, settings, source).all()
    as_they_are = _asked_for(names, formulas, source, settings, may_lack)
    if not read.kpi_columns and not read.kpi_sets:
        as_they_are = _not_replaced(counters, formulas)
    replaced = set(map(folded, formulas))
    kpis = {name: name for name in as_they_are if folded(name) not in replaced} | formulas
    left_out = {*Names(kpis).matching(each) for each in read.ignore_columns or ()}
    kpis = {name: formula for name, formula in kpis.items() if name not in left_out}
    if not kpis:
        raise InputError(source, "it names no KPI", "Check --kpi-name-column and --ignore-columns")
    described = dict(settings.kpis)
    for name in [name for name in formulas if name in kpis]:
        _describe_ratio(name, kpis, described)
    if formulas:
        notes.add(f"Computed {counted(len(formulas), 'KPI')} by formula: {examples(formulas, 6)}")
    used = Names(Recipe(kpis, described).counters)
    cumulative = dict.fromkeys(*used.matching(each) for each in read.cumulative or ())
    if unknown := [n for n in read.cumulative or () if n != "none" and not used.matching(n)]:
        notes.add(f"There is no counter {examples(unknown)} (--cumulative)")
    return Recipe(kpis, described, tuple(cumulative))


class _Formulas:
    """The sets' formulas and the user's, in terms of the data's own counters alone."""

    def __init__(self, names: Names, settings: Settings, source: str) -> None:
        self._names, chosen = names, settings.read.kpi_sets or ()
        self._given = sets.formulas_of(chosen, names)
        if chosen and not self._given:
            cause = f"has none of the counters of {examples(chosen)}, but {examples(names.all)}"
            raise InputError(source, cause, "Correct --kpi-sets, or write formulas of your own")
        for name, kpi in settings.kpis.items():
            if kpi.formula is not None:
                self._given[name] = parse_formula(kpi.formula, f"kpis.{name}")
        self._others = Names(self._given)
        self._done: dict[str, Formula] = {}

    def all(self) -> dict[str, Formula]:
        for name in self._given:
            if name in ("time", "element") or not name or name != headings.literal(name):
                raise InputError(f"kpis.{name}", "a KPI cannot have that name", "Choose another")
        return {name: self._resolved((name,)) for name in self._given}

    def _resolved(self, path: tuple[str, ...]) -> Formula:
        name, source = path[-1], f"kpis.{path[-1]}"
        if name in path[:-1] or len(path) > limits.FORMULA_DEPTH:
            cause = f"the formulas refer to each other without end ({examples(path, 5)})"
            raise InputError(source, cause, "Write one of them in counters alone")
        if name not in self._done:
            # Sizes are checked from the inside out, or trees could grow too deep to walk.
            meanings = {each: self._meaning(each, path) for each in counters_in(self._given[name])}
            formula = substituted(self._given[name], meanings.__getitem__)
            if any(True for _ in islice(parts_of(formula), limits.FORMULA_PARTS, None)):
                raise too_long(source)
            if not counters_in(formula):
                raise InputError(source, "the formula names no counter", "Put one in, in quotes")
            self._done[name] = formula
        return self._done[name]

    def _meaning(self, name: str, path: tuple[str, ...]) -> Formula:
        """A formula hides a counter of the same name from all others."""
        others = [each for each in self._others.matching(name) if each != path[-1]]
        if others and folded(others[0]) == folded(name):
            return self._resolved((*path, others[0]))
        found = self._names.matching(name)
        if len(found) == 1:
            return found[0]
        nearest = examples(found or get_close_matches(name, self._names.all) or self._names.all)
        cause = (
            f"{'several counters fit' if found else 'the data has no counter'} {examples([name])}"
        )
        raise InputError(f"kpis.{path[-1]}", cause, f"Name one that it has, such as {nearest}")


def _asked_for(
    names: Names,
    formulas: Mapping[str, Formula],
    source: str,
    settings: Settings,
    may_lack: Collection[str],
) -> list[str]:
    patterns, made = settings.read.kpi_columns or (), Names(formulas)
    needed = (each for each in patterns if folded(each) not in may_lack)
    if missing := [each for each in needed if not names.matching(each) + made.matching(each)]:
        raise InputError(source, f"there is no KPI {examples(missing)}", "Correct --kpi-columns")
    asked = {*names.matching(each) for each in patterns}
    return [name for name in names.all if name in asked]


def _not_replaced(counters: Sequence[str], formulas: Mapping[str, Formula]) -> list[str]:
    """A counter and a KPI made of it would be one piece of evidence counted twice.

    But a ratio says nothing of how much traffic or load there was.
    """
    replaced = {
        name
        for formula in formulas.values()
        for name in counters_in(formula)
        if not Ratio.of(formula) or role_by_name(name) not in (Role.TRAFFIC, Role.LOAD)
    }
    return [name for name in counters if name not in replaced]


def _describe_ratio(name: str, kpis: dict[str, Formula], described: dict[str, KpiSettings]) -> None:
    """Give a success or failure ratio its scale and its attempts, which become a KPI too."""
    given, ratio = described.get(name, KpiSettings()), Ratio.of(kpis[name])
    if ratio is None:
        return
    role, found = given.role or role_by_name(name), dict[str, object]()
    is_simple = ratio.outline == Operation("/", ("0", "1"))
    if role in _RATIO_OF and not given.role:
        found["role"] = role = _RATIO_OF[role]
    elif role is Role.UNKNOWN and is_simple and not given.role:
        above = {role_by_name(each) for each in counters_in(ratio.terms[0])}
        if len(above) == 1 and above <= _RATIO_OF.keys() and ratio.denominator:
            found["role"] = role = _RATIO_OF[above.pop()]
    if role in _RATIO_OF.values() and (below := ratio.denominator):
        factors = {abs(part) for part in parts_of(kpis[name]) if isinstance(part, float)}
        if not given.full_scale and factors <= {0, 1, 100}:
            found["full_scale"] = 100.0 if 100 in factors else 1.0
        if not given.denominator:
            found["denominator"] = _attempts(name, below, kpis, described)
    described[name] = given.model_copy(update=found | {"roll_up": given.roll_up or "mean"})


def _attempts(
    ratio: str, below: Formula, kpis: dict[str, Formula], described: dict[str, KpiSettings]
) -> str:
    name = next((name for name, formula in kpis.items() if formula == below), None)
    if name is None:
        name = below if isinstance(below, str) else re.sub(r"\W+$", "", ratio) + " attempts"
        name = headings.distinct([*kpis, name])[-1]
        kpis[name] = below
    given = described.get(name, KpiSettings())
    if not given.role and (name != below or role_by_name(name) is Role.UNKNOWN):
        given = given.model_copy(update={"role": Role.LOAD})
    described[name] = given.model_copy(update={"roll_up": given.roll_up or "sum"})
    return name
