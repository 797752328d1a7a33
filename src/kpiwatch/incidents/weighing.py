"""Puts the several sorts of evidence on one scale, as one score for each symptom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors import Evidence
from kpiwatch.incidents import plunges, unrest
from kpiwatch.incidents.calibration import calibrate, calm_periods
from kpiwatch.incidents.habits import Presence
from kpiwatch.incidents.pooling import Calibration, PoolState, pool
from kpiwatch.incidents.streaks import weigh_streaks
from kpiwatch.incidents.symptoms import (
    POOLED,
    Symptom,
    demand_columns,
    symptoms_by_side,
    tells_quality,
)
from kpiwatch.panel import Kpi, Panel
from kpiwatch.panel.arrays import Floats, Indices, Mask, Rows
from kpiwatch.panel.statistics import or_else, ratio

_LOSS, _UNEXPLAINED = POOLED.index(Symptom.LOSS), POOLED.index(Symptom.UNEXPLAINED)
_PLUNGING_SIZE = 2.5  # just enough to show


@dataclass(frozen=True, eq=False)
class Scales(Rows):
    """What is learned of how each element's residuals behave."""

    pooled: Calibration
    unrest: unrest.UnrestScale
    plunges: plunges.PlungeScale


@dataclass(frozen=True, eq=False)
class Momentum(Rows):
    """The evidence that has built up by the end of a chunk."""

    pooled: PoolState
    streaks: Floats  # [element, kpi]
    unrest: unrest.UnrestState
    plunges: Floats

    @classmethod
    def new(cls, elements: int, kpis: Sequence[Kpi]) -> Momentum:
        return cls(
            PoolState.new(elements, len(kpis)),
            np.zeros((elements, len(kpis)), np.float32),
            unrest.UnrestState.new(elements, len(_unknown_columns(kpis))),
            plunges.new_plunge_state(elements, kpis),
        )


@dataclass(frozen=True)
class Weighed:
    """`size` and `score` are [element, pooled symptom, time], and the others [element, time]."""

    size: Floats
    score: Floats
    is_sudden: Mask  # a loss that began in one step
    lingering: Floats


def learn_scales(
    panel: Panel, evidence: Evidence, residual: Floats, presence: Presence, ordinary: Mask
) -> Scales:
    """`residual` is held out and unexcused. Only `ordinary` rows count."""
    day, unknown = panel.grid.periods_per_day, _unknown_columns(panel.kpis)
    calm = calm_periods(residual[:, unknown], ordinary, day)
    return Scales(
        calibrate(residual, ordinary, symptoms_by_side(panel.kpis), day),
        unrest.learn_unrest(_unknown(panel, evidence, residual), calm, panel.grid),
        plunges.learn_plunges(_demand(panel, evidence, residual, presence), ordinary),
    )


def weigh(
    scales: Scales,
    carried: Momentum,
    panel: Panel,
    evidence: Evidence,
    residual: Floats,
    presence: Presence,
    knows_demand: bool,
) -> tuple[Weighed, Momentum]:
    sides, grid = symptoms_by_side(panel.kpis), panel.grid
    weighted, streaks = weigh_streaks(
        panel, evidence.expected, residual, carried.streaks, knows_demand
    )
    pooled, pool_state = pool(scales.pooled, carried.pooled, weighted, sides, grid.step_seconds)
    size, score = pooled.size, pooled.score

    demand = _demand(panel, evidence, residual, presence)
    odds, is_sudden, plunge_state = plunges.weigh_plunges(scales.plunges, carried.plunges, demand)
    is_plunging = odds > 0
    size[:, _LOSS][is_plunging] = size[:, _LOSS][is_plunging].clip(_PLUNGING_SIZE)
    score[:, _LOSS][is_plunging] = np.maximum(score[:, _LOSS], odds)[is_plunging]

    lingering, unrest_state = np.full(odds.shape, -np.inf, np.float32), carried.unrest
    if unknown := len(_unknown_columns(panel.kpis)):
        series = _unknown(panel, evidence, residual)
        found, unrest_state = unrest.weigh_unrest(scales.unrest, unrest_state, series, grid)
        # Among many such KPIs, one or another is always at some new level.
        for own, other in ((size, found.size), (score, found.score)):
            own[:, _UNEXPLAINED] = np.maximum(own[:, _UNEXPLAINED] / unknown**0.5, other)
        lingering = found.lingering
    momentum = Momentum(pool_state, streaks, unrest_state, plunge_state)
    return Weighed(size, score, is_sudden, lingering), momentum


def _unknown_columns(kpis: Sequence[Kpi]) -> Indices:
    """None where other KPIs tell of quality, beside which a spike in these is no news."""
    is_unknown = symptoms_by_side(kpis)[:, 0] == Symptom.UNEXPLAINED
    return np.flatnonzero(is_unknown & (not tells_quality(kpis)))


def _of(columns: Indices | list[int], panel: Panel, *arrays: Floats) -> list[Floats]:
    actual = np.ascontiguousarray(panel.values.swapaxes(1, 2)[:, columns])  # `take` would copy all
    return [actual, *(each.take(columns, axis=1) for each in arrays)]


def _unknown(panel: Panel, evidence: Evidence, residual: Floats) -> unrest.Series:
    given = evidence.expected, residual, evidence.residual
    actual, expected, own, whole = _of(_unknown_columns(panel.kpis), panel, *given)
    return unrest.Series(actual, expected, own, or_else(ratio(own, whole), 1))


def _demand(
    panel: Panel, evidence: Evidence, residual: Floats, presence: Presence
) -> plunges.Demand:
    actual, expected, own = _of(
        np.array(demand_columns(panel.kpis), np.intp), panel, evidence.expected, residual
    )
    own.swapaxes(1, 2)[presence.may_idle | presence.off | presence.suspect] = np.nan
    return plunges.Demand(actual, expected, own, plunges.sorts_of_loss(panel.kpis))
