"""The context of section V, as numbers: the calendar, and what is known of each element."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from kpiwatch.errors import InputError, examples
from kpiwatch.panel import DAY, HOUR, Panel, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices, Mask, Rows
from kpiwatch.panel.calendar import HOLIDAY, local_calendar
from kpiwatch.panel.statistics import or_else

CALENDAR_SIZES = (HOLIDAY + 1, 2, 24, 60)
UNSEEN = 0  # the code of any category that training did not meet
_NULL = 1


def calendar_codes(grid: TimeGrid, country: str | None) -> Indices:
    """[time, category]: the kind of day, whether it is a day off, the hour and the minute."""
    calendar, second = local_calendar(grid, country), grid.wall_clock % DAY
    day_off = calendar.is_day_off[calendar.kind]
    return np.stack([calendar.kind, day_off, second // HOUR, second % HOUR // 60], axis=1)


@dataclass(frozen=True, eq=False)
class Static(Rows):
    categories: Indices  # [element, category]
    reals: Floats  # [element, attribute]


class Codebook(BaseModel):
    """Made once, from the elements trained on: ordinal codes, and one min-max scale for all."""

    categories: dict[str, list[str]]
    numbers: list[str]
    lowest: list[float]
    span: list[float]

    @classmethod
    def of(cls, elements: pl.DataFrame, moments: Floats) -> Self:
        numbers = [name for name, kind in elements.schema.items() if kind.is_numeric()]
        categories = {
            name: _text(elements, name).drop_nulls().unique().sort().to_list()
            for name in elements.columns
            if name not in numbers
        }
        reals = _reals(elements, numbers, moments)
        lowest = or_else(np.fmin.reduce(reals), 0)
        span = np.fmax.reduce(reals) - lowest
        span = np.where(span > 0, span, 1)
        return cls(
            categories=categories, numbers=numbers, lowest=lowest.tolist(), span=span.tolist()
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(2 + len(values) for values in self.categories.values())

    def check_columns(self, elements: pl.DataFrame) -> None:
        if missing := [n for n in (*self.categories, *self.numbers) if n not in elements.columns]:
            cause = f"knows its elements by {examples(missing)}, which the data lacks"
            raise InputError("--model", cause, "Give the --elements that it was fitted with")

    def encode(self, elements: pl.DataFrame, moments: Floats) -> Static:
        """An attribute that is unknown is 0, and one beyond the fleet's range is at its edge."""
        codes = []
        for name, values in self.categories.items():
            text = _text(elements, name)
            place = text.cast(pl.Enum(values), strict=False).to_physical().cast(pl.Int64)
            codes.append(np.where(text.is_null(), _NULL, (place + 2).fill_null(UNSEEN)))
        scaled = (_reals(elements, self.numbers, moments) - self.lowest) / self.span
        return Static(np.stack(codes, axis=1), or_else(scaled, 0).clip(0, 1).astype(np.float32))


def kpi_moments(history: Panel, learnable: Mask) -> Floats:
    """Each element's mean of every KPI and then its deviations, as in Table I."""
    known = learnable[..., None] & ~np.isnan(history.values)
    count = np.where(known.any(axis=1), known.sum(axis=1), np.nan)
    mean = history.values.sum(axis=1, dtype=np.float64, where=known) / count
    squares = np.square(history.values - mean[:, None]).sum(axis=1, where=known)
    return np.hstack([mean, np.sqrt(squares / count)])


def _text(elements: pl.DataFrame, name: str) -> pl.Series:
    return elements.get_column(name, default=pl.Series([None] * elements.height)).cast(pl.String)


def _reals(elements: pl.DataFrame, numbers: list[str], moments: Floats) -> Floats:
    columns = [_text(elements, name).cast(pl.Float64, strict=False).to_numpy() for name in numbers]
    reals = np.column_stack([*columns, moments])
    return np.where(np.isfinite(reals), reals, np.nan)
