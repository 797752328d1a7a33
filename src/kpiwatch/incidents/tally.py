"""Fleet-wide sums per period. They add up over blocks of elements and append over chunks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpiwatch.detectors import Evidence
from kpiwatch.incidents.habits import Presence
from kpiwatch.panel import Panel, Status
from kpiwatch.panel.arrays import Floats, Rows
from kpiwatch.panel.compiling import compiled

_FAR_OFF = 3.0
type Totals = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Tally(Rows):
    """The first axis is time. Counts are of elements."""

    due: Totals  # a row could be counted on
    missing: Totals  # and did not come
    judged: Totals  # [time, kpi], as are the rest
    actual: Totals
    expected: Totals
    below: Totals  # their expected value
    sigmas: Totals  # each clipped at four
    comparable: Totals  # both the actual and the expected value are positive
    far_off: Totals  # by a factor of three, either way

    @classmethod
    def zero(cls, periods: int, kpis: int) -> Tally:
        return cls(*np.zeros((2, periods)), *np.zeros((7, periods, kpis)))


def tally(panel: Panel, evidence: Evidence, sigmas: Floats, presence: Presence) -> Tally:
    by_kpi = _sum_over_elements(panel.values, evidence.usual, sigmas)
    missing = presence.due & (panel.status == Status.ABSENT)
    by_period = (presence.due, missing)
    return Tally(*(a.sum(axis=0, dtype=np.float64) for a in by_period), *(a.T for a in by_kpi))


@compiled
def _sum_over_elements(values: Floats, expected: Floats, sigmas: Floats) -> Totals:
    totals = np.zeros((7, sigmas.shape[1], sigmas.shape[2]))
    judged, actual_sum, expected_sum, below, sigma_sum, comparable, far_off = totals
    for element, kpi in np.ndindex(sigmas.shape[:2]):
        for time in range(sigmas.shape[2]):
            off, wanted = sigmas[element, kpi, time], expected[element, kpi, time]
            if np.isnan(off):
                continue
            at, actual = (kpi, time), values[element, time, kpi]
            judged[at] += 1
            actual_sum[at] += actual
            expected_sum[at] += wanted
            below[at] += actual < wanted
            sigma_sum[at] += min(max(off, -4), 4)
            if actual > 0 and wanted > 0:
                comparable[at] += 1
                if actual > _FAR_OFF * wanted or wanted > _FAR_OFF * actual:
                    far_off[at] += 1
    return totals
