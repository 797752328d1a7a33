"""Each series by day, beside what it was at the matching hours before the change."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kpiwatch.changes.windows import Windows
from kpiwatch.panel import Panel, Status
from kpiwatch.panel.arrays import Floats, Indices, Rows
from kpiwatch.panel.quantity import quantity_of
from kpiwatch.panel.statistics import or_else, ratio


@dataclass(frozen=True, eq=False)
class Days(Rows):
    """Weighted sums, as [element, kpi, day]. A ratio is the share that failed of its attempts."""

    actual: Floats
    usual: Floats
    weight: Floats

    @classmethod
    def of(cls, panel: Panel, windows: Windows) -> Days:
        """A day before the change is held to the others, or it would seem calmer than one after."""
        is_sound = panel.status[:, windows.periods] == Status.PRESENT
        by_match, by_day, sums = _summing(windows.match), _summing(windows.day), []
        for column in range(len(panel.kpis)):
            quantity = quantity_of(panel, column)
            values = quantity.observed[:, windows.periods].astype(float)
            attempts = 1 if quantity.attempts is None else quantity.attempts[:, windows.periods]
            weight = np.fmax(or_else(attempts * (is_sound & ~np.isnan(values)), 0), 0)
            weighted, is_before = weight * or_else(values, 0), ~windows.is_after
            total, among = (
                (own @ by_match)[:, windows.match] - own
                for own in (weighted * is_before, weight.astype(float) * is_before)
            )
            is_matched = among > 1e-9
            usual = weight * total / np.where(is_matched, among, 1)
            sums.append([(each * is_matched) @ by_day for each in (weighted, usual, weight)])
        largest = np.finfo(np.float32).max
        return cls(*np.array(sums).clip(-largest, largest).astype(np.float32).transpose(1, 2, 0, 3))

    def together(self, rows: Indices) -> Days:
        sums = {name: a[rows].sum(axis=0, keepdims=True) for name, a in self.to_arrays().items()}
        return Days(**sums)

    def means(self) -> tuple[Floats, Floats]:
        return ratio(self.actual, self.weight), ratio(self.usual, self.weight)


def _summing(group: Indices) -> csr_array:
    return csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
