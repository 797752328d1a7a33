"""Every element's KPIs on one scale for the whole fleet, from -1 to 1 over what training saw."""

from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.seasonal.scale import learn_scale
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.quantity import Quantity, quantity_of
from kpiwatch.panel.statistics import has_values, or_else, quantile, quantiles, ratio

_FURTHEST = 1e6  # beyond it squares would overflow
_STRAY = 0.001  # of the values, which the default leaves outside the range


@dataclass(frozen=True, eq=False)
class Levels(Rows):
    """[kpi]. A level rises with its KPI.

    As published the scale is linear, and has no `knee`. By default it is `seasonal`'s even scale.
    """

    knee: Floats
    middle: Floats
    half_range: Floats

    @classmethod
    def learn(cls, history: Panel, learnable: Mask, is_even: bool) -> Levels:
        knees = np.full(len(history.kpis), np.nan, np.float32)
        for column in range(len(knees) * is_even):
            quantity = quantity_of(history, column)
            own = learn_scale(quantity, learnable).knee[has_values(quantity.observed, axis=1)]
            knees[column] = or_else(quantile(own, 0.1), 1)
        even = cls(knees, np.zeros_like(knees), np.ones_like(knees))._unscaled(history)[learnable]
        stray = _STRAY * is_even
        lowest, highest = (
            or_else(each, 0) / 2 for each in quantiles(even, (stray, 1 - stray), axis=0)
        )
        is_constant = highest - lowest <= 1e-6 * np.abs(lowest)
        return cls(knees, highest + lowest, np.where(is_constant, 1, highest - lowest))

    def of(self, panel: Panel, values: Floats | None = None) -> Floats:
        """Of the panel's own values, or of others for the same attempts: [element, time, kpi]."""
        with np.errstate(over="ignore"):
            levels = (self._unscaled(panel, values) - self.middle) / self.half_range
        return levels.clip(-_FURTHEST, _FURTHEST)

    def values_at(self, levels: Floats, panel: Panel) -> Floats:
        """The inverse, given the panel's attempts."""
        values = levels * self.half_range + self.middle
        for column, quantity in self._quantities(panel):
            amount = np.sinh(quantity.sign * values[..., column].clip(-30, 30)) * self.knee[column]
            values[..., column] = quantity.as_value(amount)
        return values

    def _unscaled(self, panel: Panel, others: Floats | None = None) -> Floats:
        values = (panel.values if others is None else others).copy()
        for column, quantity in self._quantities(panel):
            amount = quantity.observed
            if others is not None:
                amount = ratio(others[..., column] - quantity.offset, np.asarray(quantity.slope))
            with np.errstate(over="ignore"):
                values[..., column] = quantity.sign * np.arcsinh(amount / self.knee[column]).clip(
                    -90, 90
                )
        return values

    def _quantities(self, panel: Panel) -> list[tuple[int, Quantity]]:
        return [(k, quantity_of(panel, k)) for k in np.flatnonzero(~np.isnan(self.knee)).tolist()]
