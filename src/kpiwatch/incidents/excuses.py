"""Takes out of the residuals what sleep and demand account for."""

from collections.abc import Sequence

import numpy as np

from kpiwatch.detectors import Evidence
from kpiwatch.incidents.habits import Presence
from kpiwatch.incidents.symptoms import demand_columns
from kpiwatch.panel import Kpi, Panel
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import mean, or_else, ratio
from kpiwatch.settings import Direction, Role

_FOLLOWS_DEMAND_UP_TO = 1.5  # times as many sigmas as demand itself moved


def unexcused_residuals(panel: Panel, evidence: Evidence, presence: Presence) -> Floats:
    """The residuals that still call for an explanation, as [element, kpi, time]."""
    residual = evidence.residual.copy()
    demand = demand_residual(panel.kpis, residual)
    growth = _growth_of_demand(panel, evidence.expected)
    for column, kpi in enumerate(panel.kpis):
        own = residual[:, column]
        of_unknown_meaning = kpi.role is Role.UNKNOWN and kpi.bad_direction is Direction.BOTH
        if of_unknown_meaning:
            allowance = _FOLLOWS_DEMAND_UP_TO * or_else(demand, 0)
            own -= np.clip(own, np.minimum(allowance, 0), np.maximum(allowance, 0))
        if of_unknown_meaning or kpi.measures_demand:
            own[presence.may_idle] *= 0
        elif kpi.role is Role.AVAILABILITY:
            own[presence.may_be_unavailable] *= 0
        elif kpi.role is Role.FAILURE_COUNT:
            own *= _share_beyond(growth, panel.values[:, :, column], evidence.expected[:, column])
        own[presence.asleep] *= 0
    return residual


def demand_residual(kpis: Sequence[Kpi], residual: Floats) -> Floats:
    """How far traffic and load are off together, as [element, time]."""
    return mean(residual[:, demand_columns(kpis)], axis=1)


def _growth_of_demand(panel: Panel, expected: Floats) -> Floats:
    growth = np.ones(panel.status.shape, np.float32)
    for column in demand_columns(panel.kpis):
        growth = np.fmax(growth, ratio(panel.values[:, :, column], expected[:, column]))
    return growth


def _share_beyond(growth: Floats, failures: Floats, expected: Floats) -> Floats:
    """Five times the users fail five times as often: how much of an excess is more than that."""
    in_step = np.sqrt(np.maximum(expected * growth, 0))
    actual, usual = np.sqrt(np.maximum(failures, 0)), np.sqrt(np.maximum(expected, 0))
    return np.clip(or_else(ratio(actual - in_step, actual - usual), 1), 0, 1)
