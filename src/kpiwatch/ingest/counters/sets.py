"""The ready-made formulas, for the counters that the data has."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from kpiwatch.ingest.counters.formula import Formula, Operation, counters_in
from kpiwatch.ingest.counters.names import Names
from kpiwatch.ingest.counters.syntax import parse_formula

_TELLING_COUNTERS = 3  # fewer are no sign of a vendor


@cache
def ready_made() -> dict[str, dict[str, list[Formula]]]:
    sets = tomllib.loads(files(__package__).joinpath("sets.toml").read_text("utf-8"))
    return {
        name: {
            kpi: [parse_formula(text, name) for text in ([ways] if isinstance(ways, str) else ways)]
            for kpi, ways in kpis.items()
        }
        for name, kpis in sets.items()
    }


def counters_of(sets: Sequence[str]) -> list[str]:
    formulas = (*ways for name in sets for ways in ready_made()[name].values())
    return list(dict.fromkeys(*counters_in(each) for each in formulas))


def sets_that_fit(names: Names) -> list[str]:
    """The one with the most of its counters here, and those that add some of their own."""
    found = {name: {c for c in counters_of([name]) if names.matching(c)} for name in ready_made()}
    chosen, covered = [], set[str]()
    for name in sorted(found, key=lambda name: -len(found[name])):
        if len(found[name] - covered) >= _TELLING_COUNTERS and formulas_of([name], names):
            chosen.append(name)
            covered |= found[name]
    return chosen


def formulas_of(sets: Sequence[str], names: Names) -> dict[str, Formula]:
    """Where several sets have a KPI, an element gets it from the first whose counters it has."""
    possible: dict[str, list[Formula]] = {}
    for name in sets:
        for kpi, ways in ready_made()[name].items():
            usable = [way for way in ways if all(map(names.matching, counters_in(way)))]
            if usable:
                possible.setdefault(kpi, []).append(usable[0])
    return {kpi: _merged(ways) for kpi, ways in possible.items()}


def _merged(ways: Sequence[Formula]) -> Formula:
    """Numerators and denominators are merged apart, so that the result is one ratio."""
    distinct = tuple(dict.fromkeys(ways))
    if len(distinct) == 1:
        return distinct[0]
    if not any(map(_is_ratio, distinct)):
        return Operation("first", distinct)
    # What is no ratio counts as one with a weight of 1, wherever it has a value.
    sides = [
        way.operands if isinstance(way, Operation) and _is_ratio(way) else (way, _one_where(way))
        for way in distinct
    ]
    return Operation("/", tuple(_merged(side) for side in zip(*sides, strict=True)))


def _is_ratio(way: Formula) -> bool:
    return (
        isinstance(way, Operation)
        and way.operator == "/"
        and not isinstance(way.operands[1], float)
    )


def _one_where(way: Formula) -> Formula:
    return Operation("+", (Operation("*", (0.0, way)), 1.0))
