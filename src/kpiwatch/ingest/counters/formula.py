"""A formula as a tree, and its arithmetic. A missing counter or a zero divisor gives NaN."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Numbers = NDArray[np.float64]
PERIOD = " period"  # its length in seconds. No counter's tidied name begins with a space


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple[Formula, ...]


type Formula = float | str | Operation  # text is the name of a counter

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda above, below: np.divide(above, np.where(below == 0, np.nan, below)),
    "min": np.minimum,
    "max": np.maximum,
    "first": lambda one, other: np.where(np.isnan(one), other, one),
}
FUNCTIONS = tuple(name for name in _OPERATORS if name.isalpha())


def evaluate(formula: Formula, value_of: Callable[[str], Any]) -> Numbers:
    def value(part: Formula) -> Any:
        if isinstance(part, Operation):
            return reduce(_OPERATORS[part.operator], map(value, part.operands))
        return value_of(part) if isinstance(part, str) else np.float64(part)

    with np.errstate(all="ignore"):
        return value(formula)


def parts_of(formula: Formula) -> Iterator[Formula]:
    """Itself and everything within it, from left to right."""
    pending = [formula]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Operation):
            pending += reversed(part.operands)


def counters_in(formula: Formula) -> list[str]:
    names = (part for part in parts_of(formula) if isinstance(part, str) and part != PERIOD)
    return list(dict.fromkeys(names))


def substituted(formula: Formula, meaning: Callable[[str], Formula]) -> Formula:
    if isinstance(formula, Operation):
        operands = tuple(substituted(each, meaning) for each in formula.operands)
        return Operation(formula.operator, operands)
    return meaning(formula) if isinstance(formula, str) and formula != PERIOD else formula


@dataclass(frozen=True)
class Ratio:
    """A formula that rolls up as a ratio of sums.

    `terms` are its numerators and denominators, which can be summed. `outline` is the rest of it,
    with each term's position for a counter's name.
    """

    outline: Formula
    terms: tuple[Formula, ...]

    @classmethod
    def of(cls, formula: Formula) -> Ratio | None:
        """None unless doubling every term would leave it the same."""
        terms: dict[Formula, str] = {}

        def outline(part: Formula) -> Formula:
            if isinstance(part, Operation) and any(map(_divides, parts_of(part))):
                return Operation(part.operator, tuple(map(outline, part.operands)))
            return terms.setdefault(part, str(len(terms))) if _varies(part) else part

        rest = outline(formula)
        return cls(rest, tuple(terms)) if terms and _degree(rest) == 0 else None

    @property
    def denominator(self) -> Formula | None:
        """The first, since a product of success ratios begins with all who tried."""
        divisions = [part for part in parts_of(self.outline) if _divides(part)]
        below = [part.operands[1] for part in divisions if isinstance(part, Operation)]
        terms = [self.terms[at] for at in sorted(int(n) for n in below if isinstance(n, str))]
        return next((term for term in terms if counters_in(term)), None)

    def value(self, terms: Numbers) -> Numbers:
        """`terms` is [..., term]."""
        return evaluate(self.outline, lambda position: terms[..., int(position)])


def _varies(formula: Formula) -> bool:
    return any(isinstance(part, str) for part in parts_of(formula))


def _divides(part: Formula) -> bool:
    return isinstance(part, Operation) and part.operator == "/" and _varies(part.operands[1])


def _degree(formula: Formula) -> float:
    """NaN where unlike things are added."""
    if not isinstance(formula, Operation):
        return float(isinstance(formula, str))
    first, *others = map(_degree, formula.operands)
    if formula.operator in ("*", "/"):
        return first + others[0] if formula.operator == "*" else first - others[0]
    return first if all(each == first for each in others) else np.nan
