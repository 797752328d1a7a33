"""What the detector keeps of each element, and of the fleet."""

from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.carried import LastWindow
from kpiwatch.detectors.concept_vae.levels import Levels
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.statistics import mean, or_else, ratio


@dataclass(frozen=True, eq=False)
class Acquaintance(Rows):
    """An element's mean levels. Those of a newly built one are summed until it has enough rows."""

    rows_wanted: Floats
    total: Floats  # [element, kpi], as is the next
    count: Floats

    @classmethod
    def of(cls, levels: Floats, least: int, of_newcomers: int) -> Acquaintance:
        """`levels` is a history, [element, time, kpi], NaN where it may not be learned from."""
        count = np.count_nonzero(~np.isnan(levels), axis=1).astype(np.float32)
        rows = np.count_nonzero(~np.isnan(levels).all(axis=2), axis=1)
        wanted = np.where(rows >= least, 0, of_newcomers - rows).astype(np.float32)
        return cls(wanted, or_else(mean(levels, axis=1), 0) * count, count)

    @property
    def means(self) -> Floats:
        return ratio(self.total, self.count * (self.rows_wanted <= 0)[:, None])

    def after(self, levels: Floats) -> tuple[Acquaintance, Mask]:
        """Also, as [element, time], from when on each is known."""
        is_known, new = np.ones(levels.shape[:2], np.bool_), np.flatnonzero(self.rows_wanted > 0)
        has_row, after = ~np.isnan(levels[new]).all(axis=2), self.take(np.arange(len(levels)))
        is_known[new] = has_row.cumsum(axis=1) - has_row >= self.rows_wanted[new, None]
        taken = np.where(is_known[new, :, None], np.nan, levels[new])
        after.rows_wanted[new] -= (has_row & ~is_known[new]).sum(axis=1)
        after.total[new] += np.nansum(taken, axis=1)
        after.count[new] += np.count_nonzero(~np.isnan(taken), axis=1)
        return after, is_known


@dataclass(frozen=True, eq=False)
class Carried(LastWindow):
    acquaintance: Acquaintance


@dataclass(frozen=True, eq=False)
class Kinds(Rows):
    """[concept, kpi]. The signal is what a Z-score is of."""

    centroid: Floats
    members: Floats  # [concept]: among the elements that training saw
    wander: Floats  # the deviation of an element's levels from its own mean
    miss: Floats  # and from what `seasonal` expects
    signal_mean: Floats
    signal_deviation: Floats


@dataclass(frozen=True, eq=False)
class Fleet(Rows):
    """All that is learned for the fleet, beside the network's weights."""

    levels: Levels
    kinds: Kinds
    bounds: Floats  # [low or high, kpi]: of the Z-score
    cloud: Floats  # [point, value or concept dimension, kpi]: a sample of the training data
