"""A KPI as it is judged: a ratio as the share that failed, and anything else as it is.

As shares that failed, 99.9% and 99% lie a factor of ten apart, which is how engineers see them.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.panel.arrays import Floats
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
    kpi = panel.kpis[column]
    values = np.ascontiguousarray(panel.values[:, :, column])
    return as_quantity(kpi, values, _attempts(panel, kpi) if kpi.is_share else None)


def as_quantity(kpi: Kpi, values: Floats, attempts: Floats | None) -> Quantity:
    if not kpi.is_share:
        return Quantity(kpi, values)
    whole: Floats | float = kpi.full_scale or np.nan
    if kpi.role is Role.SUCCESS_COUNT and attempts is not None:
        whole = attempts
    offset, slope = (whole, -whole) if kpi.bad_direction is Direction.LOW else (0.0, whole)
    failed = np.clip(ratio(values - offset, np.asarray(slope)), 0, 1)
    if attempts is not None:
        failed[attempts <= 0] = np.nan  # an idle element's 100% says nothing
    return Quantity(kpi, failed, attempts, offset, slope)


def _attempts(panel: Panel, kpi: Kpi) -> Floats | None:
    names = [other.name for other in panel.kpis]
    if kpi.denominator not in names:
        return None
    return np.ascontiguousarray(panel.values[:, :, names.index(kpi.denominator)])
