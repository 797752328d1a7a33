"""Rows that their own source does not trust. A dip in one is no fault of the KPI."""

from dataclasses import replace

import numpy as np

from kpiwatch.incidents.habits import Presence
from kpiwatch.incidents.symptoms import HARMLESS, Symptom, symptoms_by_side
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats
from kpiwatch.settings import Role

_DIPS_SIGMAS = 3.0
_WEIGHT = 1.5  # that the source doubts the row is evidence too


def discount_suspects(
    panel: Panel, residual: Floats, sigma: Floats, presence: Presence
) -> tuple[Floats, Presence]:
    """A dip counts as a missing row would. Only availability is still believed, for an outage."""
    if not presence.suspect.any():
        return residual, presence
    element, time = np.nonzero(presence.suspect)
    own = residual[element, :, time]
    is_bad = ~np.isin(symptoms_by_side(panel.kpis), (HARMLESS, Symptom.SURGE))
    is_believed = np.array([kpi.role is Role.AVAILABILITY for kpi in panel.kpis])
    counts = np.where(own > 0, is_bad[:, 1], is_bad[:, 0]) & ~is_believed
    dip = np.fmax.reduce(counts * np.abs(own) / sigma[element], axis=1)
    residual, silence = residual.copy(), presence.silence.copy()
    residual[element, :, time] = own * is_believed
    silence[element, time] = np.where(dip >= _DIPS_SIGMAS, _WEIGHT * dip, 0)
    return residual, replace(presence, silence=silence)
