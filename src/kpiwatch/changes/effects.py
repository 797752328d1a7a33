"""How far one KPI moved in each element, beyond what the others did, and how sure that is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from kpiwatch.changes.days import Days
from kpiwatch.panel import Kpi
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.panel.statistics import MAD_TO_SIGMA, mean, median, or_else, ratio
from kpiwatch.settings import Role

_LEAST_FLEET = 8  # to say how much an element wanders when nothing is done to it
_BORROWED_DAYS = 4
_MOST_DEGREES = 12  # of freedom, as real days have heavy tails however many there are
_LEAST_NOISE = 0.005
_MATERIAL = 0.04  # of an amount, or of the failures
_MATERIAL_SHARE = 0.0005  # of the attempts
_CLEARLY_MOVED = 4.0


@dataclass(frozen=True)
class Effects:
    """One entry for each element, in the unit of `Days`. `expected` is without the change."""

    before: Floats
    after: Floats
    expected: Floats
    score: Floats  # signed, in standard errors
    chance: Floats  # of such a score with no effect
    is_material: Mask


class Series:
    """One KPI's days, as [element, day]. `offs` is their distance from the usual.

    It is logarithmic where the KPI allows, so that large and small elements move alike.
    """

    def __init__(self, days: Days, column: int, kpi: Kpi, days_before: int) -> None:
        self._kpi, self._first_after = kpi, days_before
        self._actual, self._usual = (each[:, column] for each in days.means())
        self._weight = days.weight[:, column]
        self._is_linear = kpi.role is Role.RADIO_QUALITY or bool((self._actual < 0).any())
        one_event = ratio(1, mean(np.where(self._weight > 0, self._weight, np.nan)))
        knee = 0.02 * mean(self._usual)
        if kpi.is_share:
            knee = np.fmax(knee, np.fmin(one_event, 1e-3))
        elif kpi.role is Role.FAILURE_COUNT:
            knee = np.fmax(knee, one_event)
        self._knee = np.where(knee > 0, knee, one_event)[:, None]
        self.offs = self._level(self._actual) - self._level(self._usual)

    def _level(self, values: Floats) -> Floats:
        return values if self._is_linear else np.log(values.clip(0) + self._knee)

    def beside(self, controls: Mask, are_known: bool) -> Effects:
        """If it is not known which were touched, those that clearly moved are no controls."""
        effects = self.net_of(self._common(controls), controls)
        calm = controls & ~(np.abs(effects.score) > _CLEARLY_MOVED)
        if are_known or 2 * calm.sum() < controls.sum():
            return effects
        return self.net_of(self._common(calm), calm)

    def _common(self, controls: Mask) -> Floats:
        return or_else(median(self.offs[controls], axis=0), 0) if controls.any() else np.zeros(1)

    def net_of(self, common: Floats, controls: Mask) -> Effects:
        after = np.s_[:, self._first_after :]
        common = np.broadcast_to(common, self.offs.shape)
        net = self.offs - common
        sides = net[:, : self._first_after], net[after]
        shift, score, degrees = _difference(*sides, self._weight[after], controls, self._is_linear)
        moved = (self._level(self._usual) + common)[after] - mean(common[:, : self._first_after])[
            :, None
        ]
        expected = moved if self._is_linear else (np.exp(moved) - self._knee).clip(0)
        means = self._usual[after], self._actual[after], expected
        before, now, wanted = (_weighted(each, self._weight[after]) for each in means)
        is_material = (self._is_linear | (np.abs(shift) >= _MATERIAL)) & (
            shift * (now - wanted) > 0
        )
        if self._kpi.is_share:
            is_material &= np.abs(now - wanted) >= _MATERIAL_SHARE
        return Effects(before, now, wanted, score, 2 * stdtr(degrees, -np.abs(score)), is_material)


def _weighted(values: Floats, weight: Floats) -> Floats:
    known = ~np.isnan(values)
    return ratio(np.where(known, values * weight, 0).sum(axis=1), (weight * known).sum(axis=1))


def _difference(
    before: Floats, after: Floats, weight: Floats, controls: Mask, is_linear: bool
) -> tuple[Floats, Floats, Floats]:
    """The shift, its score and the degrees of freedom: a t-test of days that allows for drift."""
    shift = _weighted(after, weight) - mean(before)
    days_before, days_after = ((~np.isnan(side)).sum(axis=1) for side in (before, after))
    squares = sum(np.nansum((side - mean(side)[:, None]) ** 2, axis=1) for side in (before, after))
    degrees = (days_before + days_after - 2).clip(0).astype(np.float32)
    variance, is_fleet = ratio(squares, degrees), controls.sum() >= _LEAST_FLEET
    if is_fleet:  # a few calm days are no proof of a calm element
        borrowed = _BORROWED_DAYS * or_else(median(variance[controls]), 0)
        variance = np.fmax(variance, (squares + borrowed) / (degrees + _BORROWED_DAYS))
        degrees = degrees + _BORROWED_DAYS
    least = 1e-12 if is_linear else _LEAST_NOISE**2
    error = np.sqrt(np.maximum(variance, least) * (ratio(1, days_before) + ratio(1, days_after)))
    score = np.where(days_before > 1, shift / error, np.nan)
    # Levels wander from week to week, which days do not show and the untouched elements do.
    wander = MAD_TO_SIGMA * median(np.abs(score[controls])) if is_fleet else 1.5
    return shift, score / np.fmax(wander, 1), degrees.clip(1, _MOST_DEGREES)
