"""Fleet-wide sums per period. They add up over blocks of elements and append over chunks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpiwatch.detectors import Evidence
from kpiwatch.incidents.excuses import demand_residual
from kpiwatch.incidents.habits import Presence
from kpiwatch.incidents.symptoms import HARMLESS, symptoms_by_side
from kpiwatch.panel import Panel, Status
from kpiwatch.panel.arrays import Floats, Rows
from kpiwatch.panel.statistics import compiled

# The five priority levels of the C-MTAD-GAT paper (section VIII-D) bin the upper tail of each
# KPI's held-out residuals. The paper gives no edges; these are in calibrated sigmas.
PRIORITY_SIGMAS = (4.0, 5.0, 6.5, 9.0, 13.0)
Totals = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Tally(Rows):
    """The first axis is time. Counts are of elements."""

    due: Totals  # a row could be counted on
    missing: Totals  # and did not come
    demand_judged: Totals
    demand_low: Totals  # more than a sigma below the expected
    priority: Totals
    alarms: Totals
    judged: Totals  # [time, kpi], as are the rest
    expected: Totals
    far_off: Totals  # to either side, harmful or not
    log_factor: Totals  # log(actual / expected) of those that are far off and not zero

    @classmethod
    def zero(cls, periods: int, kpis: int) -> "Tally":
        return cls(*np.zeros((6, periods)), *np.zeros((4, periods, kpis)))


def tally(panel: Panel, evidence: Evidence, sigmas: Floats, presence: Presence) -> Tally:
    demand = demand_residual(panel.kpis, sigmas)
    harmful = symptoms_by_side(panel.kpis) != HARMLESS
    priority, alarms, judged, expected, far_off, log_factor = _sum_over_elements(
        panel.values, evidence.expected, evidence.residual, sigmas, harmful
    )
    return Tally(
        due=presence.due.sum(axis=0, dtype=np.float64),
        missing=(presence.due & (panel.status == Status.ABSENT)).sum(axis=0, dtype=np.float64),
        demand_judged=(~np.isnan(demand) & ~presence.may_idle).sum(axis=0, dtype=np.float64),
        demand_low=(demand < -1).sum(axis=0, dtype=np.float64),
        priority=priority.sum(axis=0),
        alarms=alarms.sum(axis=0),
        judged=judged.T,
        expected=expected.T,
        far_off=far_off.T,
        log_factor=log_factor.T,
    )


@compiled
def _sum_over_elements(
    values: Floats, expected: Floats, residual: Floats, sigmas: Floats, harmful: NDArray[np.bool_]
) -> Totals:
    totals = np.zeros((6, residual.shape[1], residual.shape[2]))
    priority, alarms, judged, expected_sum, far_off, log_factor = totals
    for element in range(residual.shape[0]):
        for kpi in range(residual.shape[1]):
            for time in range(residual.shape[2]):
                at = element, kpi, time
                if np.isnan(residual[at]):
                    continue
                judged[kpi, time] += 1
                expected_sum[kpi, time] += expected[at]
                if abs(residual[at]) < PRIORITY_SIGMAS[0]:
                    continue
                factor = values[element, time, kpi] / expected[at]
                if 0 < factor < np.inf:
                    far_off[kpi, time] += 1
                    log_factor[kpi, time] += np.log(factor)
                if harmful[kpi, int(sigmas[at] > 0)]:
                    alarms[kpi, time] += abs(sigmas[at]) >= PRIORITY_SIGMAS[0]
                    for edge in PRIORITY_SIGMAS:
                        priority[kpi, time] += abs(sigmas[at]) >= edge
    return totals
