"""Reads a formula's text into a tree. Nothing in it is ever run as code."""

import re
from collections.abc import Callable

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, limits
from kpiwatch.ingest.counters.formula import FUNCTIONS, PERIOD, Formula, Operation

_TOKEN = re.compile(
    r""""[^"]*"|'[^']*'|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\w[\w.]*|\S"""
)
_HOW = f"Use numbers, names in quotes, + - * /, brackets, period, {', '.join(FUNCTIONS)}"


def parse_formula(text: str, source: str) -> Formula:
    return _Parser(text, source).whole()


def too_long(source: str) -> InputError:
    cause = f"the formula has more than {limits.FORMULA_PARTS} parts"
    return InputError(source, cause, "Compute the KPI before the export")


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self._source, self._depth = source, 0
        self._tokens = _TOKEN.findall(text)[::-1]
        if len(self._tokens) > limits.FORMULA_PARTS:
            raise too_long(source)

    def whole(self) -> Formula:
        formula = self._sum()
        if self._tokens:
            raise self._expected("an operator")
        return formula

    def _sum(self) -> Formula:
        self._depth += 1
        if self._depth > limits.FORMULA_DEPTH:
            cause = f"its brackets are more than {limits.FORMULA_DEPTH} deep"
            raise InputError(self._source, cause, "Simplify it")
        formula = self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._signed))
        self._depth -= 1
        return formula

    def _chain(self, operators: tuple[str, str], operand: Callable[[], Formula]) -> Formula:
        formula = operand()
        while operator := self._take(*operators):
            formula = Operation(operator, (formula, operand()))
        return formula

    def _signed(self) -> Formula:
        if self._take("+", "-") == "-":
            return Operation("*", (-1.0, self._operand()))
        return self._operand()

    def _operand(self) -> Formula:
        if self._take("("):
            return self._closed(self._sum())
        if self._take("period"):
            return PERIOD
        if function := self._take(*FUNCTIONS):
            if not self._take("("):
                raise self._expected(f"'(' after {function}")
            operands = [self._sum()]
            while self._take(","):
                operands.append(self._sum())
            return self._closed(Operation(function, tuple(operands)))
        token = self._tokens[-1] if self._tokens else ""
        if token.startswith(('"', "'")) and token[1:-1].strip():
            return headings.tidy(self._tokens.pop()[1:-1])
        if re.match(r"\.?[0-9]", token):
            return float(self._tokens.pop())
        raise self._expected("a number or a counter's name in quotes")

    def _closed(self, formula: Formula) -> Formula:
        if not self._take(")"):
            raise self._expected("')'")
        return formula

    def _take(self, *wanted: str) -> str | None:
        if self._tokens and self._tokens[-1].lower() in wanted:
            return self._tokens.pop().lower()
        return None

    def _expected(self, what: str) -> InputError:
        found = f"has {examples(self._tokens[-1:])}" if self._tokens else "ends"
        return InputError(self._source, f"the formula {found} where it needs {what}", _HOW)
