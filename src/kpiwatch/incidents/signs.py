"""Which symptoms each element shows in each period, and how strongly."""

from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.contract import Decisions
from kpiwatch.incidents.habits import UNAVAILABLE_SHARE, Presence, unavailable_share
from kpiwatch.incidents.symptoms import (
    HARMLESS,
    Symptom,
    columns_with,
    demand_columns,
    symptoms_by_side,
    tells_quality,
    traffic_columns,
)
from kpiwatch.incidents.weighing import Weighed
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.statistics import mean, or_else, ratio
from kpiwatch.settings import Role

DECIDING_SCORE = 5.0  # where a classifier takes a failure to be as likely as not
_ODDS_PER_DOUBLING = 4.0
_SHOWS_SIGMAS = 2.5
_LINGERS_SIGMAS = 1.5  # enough while the score is still high
_LINGERS_SCORE = 3.5
_ASIDE_WEIGHT = 0.75
_NOTHING = 0.001  # of the expected traffic
_TRICKLE = 0.02  # of the traffic that the users still present would make
_DOWN_SIGMAS = 2.5
_DOWN_WEIGHT = 1.5  # nothing at all says more than its distance from the expected value


@dataclass(frozen=True)
class Signs:
    """Arrays are [element, symptom, time].

    `size` is the evidence of the period alone, and `score` that of the periods up to it.
    """

    shows: Mask
    size: Floats
    score: Floats
    may_be_asleep: Mask  # [element, time]: down, in the way that this element sleeps
    is_sudden: Mask
    lingering: Floats  # a longer memory, which ranks periods and opens no incident

    def overall(self, judged: Mask) -> Floats:
        """One score per [element, time]. An absent row has none."""
        worst = np.delete(self.score, Symptom.SILENT, axis=1).max(axis=1)
        return np.where(judged, np.maximum(worst, self.lingering), np.nan)


def read_signs(
    panel: Panel, expected: Floats, sigmas: Floats, presence: Presence, pooled: Weighed
) -> Signs:
    """`sigmas` are the calibrated residuals that nothing excuses."""
    down = _down(panel, expected, sigmas)
    plain = np.stack([down, presence.silence], axis=1)
    shows = (pooled.size >= _SHOWS_SIGMAS) | (
        (pooled.size >= _LINGERS_SIGMAS) & (pooled.score >= _LINGERS_SCORE)
    )
    score = np.concatenate([plain, pooled.score], axis=1, dtype=np.float32)
    size = np.concatenate([plain, pooled.size], axis=1, dtype=np.float32)
    # More traffic is rarely worth a look, and nor is an unknown counter while the known ones hold.
    asides = [Symptom.SURGE, Symptom.UNEXPLAINED] if tells_quality(panel.kpis) else [Symptom.SURGE]
    for evidence in (size, score):
        evidence[:, asides] *= _ASIDE_WEIGHT
    shows = np.concatenate([plain > 0, shows], axis=1)
    asleep = (down > 0) & presence.sleeps_on_demand
    return Signs(shows, size, score, asleep, pooled.is_sudden, pooled.lingering)


def decided_signs(
    panel: Panel, expected: Floats, sigmas: Floats, presence: Presence, decisions: Decisions
) -> Signs:
    """A classifier's failures, in place of the pooled evidence. The worst KPI names the symptom."""
    own = sigmas[:, decisions.columns]
    counts = (decisions.verdict > 0) & (own != 0)  # zero is what sleep excuses
    odds = np.where(counts, decisions.log_odds, -np.inf)
    worst = odds.argmax(axis=1)
    odds, rose = (np.take_along_axis(a, worst[:, None], axis=1)[:, 0] for a in (odds, own > 0))
    sides = symptoms_by_side(panel.kpis)[decisions.columns]
    sides[np.isin(sides, (HARMLESS, Symptom.SURGE))] = Symptom.QUALITY  # labels can teach it that
    is_symptom = sides[worst, rose.astype(np.intp)][:, None] == np.arange(len(Symptom))[:, None]
    is_symptom[:, Symptom.DOWN] = (_down(panel, expected, sigmas) > 0) & (odds > 0)
    strength = DECIDING_SCORE * np.logaddexp2(0, odds / _ODDS_PER_DOUBLING)
    score = np.where(is_symptom, strength[:, None], 0).astype(np.float32)
    shows = is_symptom & (odds > 0)[:, None]
    score[:, Symptom.SILENT], shows[:, Symptom.SILENT] = presence.silence, presence.silence > 0
    asleep = shows[:, Symptom.DOWN] & presence.sleeps_on_demand
    size, never = shows * np.float32(DECIDING_SCORE), np.zeros_like(asleep)
    return Signs(shows, size, score, asleep, never, never.astype(np.float32))


def _down(panel: Panel, expected: Floats, sigmas: Floats) -> Floats:
    """The evidence that an element is out of service, and 0 where it is not."""
    evidence = np.zeros(panel.status.shape, np.float32)
    for column in columns_with(panel.kpis, Role.AVAILABILITY):
        evidence = np.fmax(evidence, np.abs(sigmas[:, column]))
    evidence[unavailable_share(panel) <= UNAVAILABLE_SHARE] = 0

    if traffic := traffic_columns(panel.kpis):
        deficit = np.fmax.reduce(-sigmas[:, traffic], axis=1)
        element, time = np.nonzero(deficit >= 1)
        left = ratio(panel.values[element, time], expected[element, :, time])
        load = [column for column in demand_columns(panel.kpis) if column not in traffic]
        users_left = np.minimum(or_else(mean(left[:, load]), 1), 1)
        # An office on a holiday keeps a trickle too, but its users leave with the traffic.
        gone = np.fmax.reduce(np.abs(left[:, traffic]), axis=1) <= np.maximum(
            _NOTHING, _TRICKLE * users_left
        )
        at = element[gone], time[gone]
        clearest = np.fmax.reduce(-sigmas[at[0], :, at[1]][:, traffic + load], axis=1)
        evidence[at] = np.maximum(evidence[at], clearest)
    return np.where(evidence >= _DOWN_SIGMAS, _DOWN_WEIGHT * evidence, 0)
