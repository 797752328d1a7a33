"""A KPI as it is judged: a ratio as the share that failed, and anything else as it is.

As shares that failed, 99.9% and 99% lie a factor of ten apart, which is how engineers see them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.kpi import Kpi
from kpiwatch.panel.panel import Panel
from kpiwatch.panel.statistics import ratio
from kpiwatch.settings import Direction, Role


@dataclass(frozen=True)
class Quantity:
    """One KPI of a panel, [element, time]. Its value is `offset + slope * observed`."""

    kpi: Kpi
    observed: Floats
    attempts: Floats | None = None  # or the count that stands in for them
    offset: Floats | float = 0.0
    slope: Floats | float = 1.0

    @property
    def sign(self) -> int:
        return sign_of(self.kpi)

    def as_value(self, quantity: Floats) -> Floats:
        return self.offset + self.slope * (
            np.clip(quantity, 0, 1) if self.kpi.is_share else quantity
        )


def sign_of(kpi: Kpi) -> int:
    """1 if the quantity rises with the KPI's value, and -1 if it falls."""
    return -1 if kpi.is_share and kpi.bad_direction is Direction.LOW else 1


def quantity_of(panel: Panel, column: int) -> Quantity:
    return quantity_at(panel, panel.kpis[column], slice(None), column, attempt_columns(panel.kpis))


def attempt_columns(kpis: Sequence[Kpi]) -> Indices:
    """Of each KPI's denominator, or -1."""
    place = {kpi.name: column for column, kpi in enumerate(kpis)}
    return np.array([place.get(kpi.denominator or "", -1) for kpi in kpis])


def quantity_at(
    panel: Panel, kpi: Kpi, elements: Indices | slice, columns: Indices | int, denominators: Indices
) -> Quantity:
    """With a row for each pair of element and column. `kpi` stands for them all."""
    series = panel.values.swapaxes(1, 2)
    values = np.ascontiguousarray(series[elements, columns])
    if not kpi.is_share:
        return Quantity(kpi, values)
    attempts = None
    if np.all(denominators[columns] >= 0):
        attempts = np.ascontiguousarray(series[elements, denominators[columns]])
    whole: Floats | float = kpi.full_scale or np.nan
    if kpi.role is Role.SUCCESS_COUNT and attempts is not None:
        whole = attempts
    offset, slope = (whole, -whole) if kpi.bad_direction is Direction.LOW else (0.0, whole)
    failed = np.clip(ratio(values - offset, np.asarray(slope)), 0, 1)
    if attempts is not None:
        failed[attempts <= 0] = np.nan  # an idle element's 100% says nothing
    return Quantity(kpi, failed, attempts, offset, slope)
