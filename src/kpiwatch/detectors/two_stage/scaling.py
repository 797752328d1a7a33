"""Each judged KPI on the scale that the stages work on, and their answers back in its own terms.

As published, that is the KPI in a unit of its own size. By default it is `seasonal`'s even scale.
"""

from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.contract import Evidence
from kpiwatch.detectors.seasonal.scale import learn_scale
from kpiwatch.panel import Kpi, Panel
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.quantity import Quantity, quantity_of
from kpiwatch.panel.statistics import median
from kpiwatch.settings import Direction, Role

_FIRST_KNEE = 0.1  # of its first value, for a series that had no history
_SUMS_ARE_CALMER = 0.25  # than the cells that `seasonal`'s least noise is made for
_LEAST_LINEAR_NOISE = 1e-3
_MOST = np.finfo(np.float32).max
_LARGEST = 1e12  # times the unit


def bad_direction(kpi: Kpi) -> Direction:
    """On this scale, where a share is the share that failed."""
    is_turned = kpi.is_share and kpi.bad_direction is Direction.LOW
    return Direction.HIGH if is_turned else kpi.bad_direction


def learn_units(history: Panel, learnable: Mask, is_even: bool) -> tuple[Floats, Floats]:
    """The unit, NaN where there is nothing to go by, and the least noise: [region, kpi]."""
    units, least_noise = [], []
    for quantity in _quantities(history):
        size = median(np.where(learnable, np.abs(quantity.observed), np.nan))
        unit, least = size, np.full_like(size, _LEAST_LINEAR_NOISE)
        if is_even:
            scale = learn_scale(quantity, learnable)
            calmer = _SUMS_ARE_CALMER if quantity.kpi.measures_demand else 1
            unit, least = scale.knee, scale.least_noise * np.float32(calmer)
        units.append(np.where((size >= 0) if is_even else (size > 0), unit, np.nan))
        least_noise.append(least)
    return np.stack(units, axis=1), np.stack(least_noise, axis=1)


@dataclass(frozen=True)
class Scaled:
    """`judged` and `counts` are columns of the panel. The arrays have only those judged."""

    judged: list[int]
    counts: list[int]
    quantities: list[Quantity]
    unit: Floats  # [region, kpi, 1]
    values: Floats  # [region, kpi, time]
    is_even: bool

    @classmethod
    def of(cls, panel: Panel, learnable: Mask, unit: Floats, is_even: bool) -> Scaled:
        """A series that has no `unit` yet is given one, in place."""
        quantities = _quantities(panel)
        for region, kpi in zip(*np.isnan(unit).nonzero(), strict=True):
            sizes = np.abs(quantities[kpi].observed[region, learnable[region]])
            if len(sizes := sizes[sizes > 0]):
                unit[region, kpi] = sizes[0] * (_FIRST_KNEE if is_even else 1)
        units = np.nan_to_num(unit, nan=1)[..., None]
        values = np.stack([quantity.observed for quantity in quantities], axis=1)
        with np.errstate(over="ignore"):
            values /= units
        values.clip(-_LARGEST, _LARGEST, out=values)
        if is_even:
            np.arcsinh(values, out=values)
        counts = [k for k, kpi in enumerate(panel.kpis) if kpi.role is Role.REPORTERS]
        judged = [k for k in range(len(panel.kpis)) if k not in counts]
        return cls(judged, counts, quantities, units, values, is_even)

    def counts_for(self, kpi: Kpi, panel: Panel) -> Floats:
        """[region, count, time]. Those of another KPI's reporters have no values."""
        counts = panel.values.swapaxes(1, 2)[:, _columns(self.counts)]
        are_own = np.array([panel.kpis[k].counts_for in (None, kpi.name) for k in self.counts])
        return counts if are_own.all() else np.where(are_own[:, None], counts, np.nan)

    def evidence(self, centre: Floats, sigma: Floats, usual_counts: Floats) -> Evidence:
        """Counts of reporters are not judged, but what is usual for them is told."""
        sign = np.array([[quantity.sign] for quantity in self.quantities], np.float32)

        def value_at(residual: Floats) -> Floats:
            values = self._unscaled(centre + sign * sigma * residual[:, self.judged])
            return self._of_all_kpis(values, np.nan)

        residual = self.values - centre
        residual /= sigma
        residual *= sign
        expected = self._of_all_kpis(self._unscaled(centre), usual_counts)
        return Evidence(expected, self._of_all_kpis(residual, np.nan), value_at)

    def _of_all_kpis(self, of_judged: Floats, of_counts: Floats | float) -> Floats:
        regions, kpis, periods = of_judged.shape
        of_all = np.empty((regions, kpis + len(self.counts), periods), np.float32)
        of_all[:, _columns(self.judged)], of_all[:, _columns(self.counts)] = of_judged, of_counts
        return of_all

    def _unscaled(self, scaled: Floats) -> Floats:
        with np.errstate(over="ignore"):
            amounts = (np.sinh(scaled) if self.is_even else scaled) * self.unit
        for amount, quantity in zip(amounts.swapaxes(0, 1), self.quantities, strict=True):
            amount.clip(0 if quantity.kpi.measures_demand else -_MOST, _MOST, out=amount)
            if quantity.kpi.is_share:
                amount[...] = quantity.as_value(amount)
        return amounts


def _columns(columns: list[int]) -> slice | list[int]:
    """They mostly follow each other, and a slice is far quicker."""
    are_adjacent = columns and columns[-1] - columns[0] == len(columns) - 1
    return slice(columns[0], columns[-1] + 1) if are_adjacent else columns


def _quantities(panel: Panel) -> list[Quantity]:
    judged = (k for k, kpi in enumerate(panel.kpis) if kpi.role is not Role.REPORTERS)
    return [quantity_of(panel, column) for column in judged]
