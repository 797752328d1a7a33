"""A panel as the network is shown it, and as it is to rebuild it.

As published both are the fleet-wide levels. By default it rebuilds how far each KPI is from what is
usual for its element, and is shown that beside the level.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kpiwatch.detectors.concept_vae.records import Fleet
from kpiwatch.detectors.contract import Evidence
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.statistics import has_values, or_else

SIGMA = 0.125  # of the range from 0 to 1, by default
_SHOWN_SIGMAS = 2.0  # it cannot rebuild a fault that it is not shown
_CALMEST = 0.75  # of the misses of its kind
_SHOWN_LEVELS = 3.0


@dataclass(frozen=True)
class View:
    """Arrays are [element, time, kpi]."""

    levels: Floats
    shown: Floats  # the levels, with the usual in place of what is missing or not to be learned
    inputs: Floats  # [element, time, input]; NaN where there is no row
    targets: Floats  # NaN where it cannot be judged
    values_at: Callable[[Floats], Floats]  # the inverse of the targets

    @classmethod
    def as_published(
        cls, panel: Panel, fleet: Fleet, levels: Floats, means: Floats, trusted: Mask
    ) -> View:
        """`means` is [element, time, kpi], and NaN while an element is not known."""
        targets = np.where(np.isnan(means), np.nan, (levels + 1) / 2)
        shown = _shown(levels, means, trusted)

        def values_at(targets: Floats) -> Floats:
            return fleet.levels.values_at(2 * targets - 1, panel)

        return cls(levels, shown, _where_rows((shown + 1) / 2, targets), targets, values_at)

    @classmethod
    def beside_usual(
        cls,
        panel: Panel,
        fleet: Fleet,
        levels: Floats,
        means: Floats,
        trusted: Mask,
        usual: Evidence,
        concept: Indices,
    ) -> View:
        """A series is not believed to be far calmer than its kind, however calm it has been.

        One that `seasonal` does not know is held to its mean, and wanders as its kind does.
        """
        kinds, expected = fleet.kinds.take(concept[:, None]), usual.expected.swapaxes(1, 2)
        is_new, own_sigmas = np.isnan(expected), usual.residual.swapaxes(1, 2)
        centre = np.where(is_new, means, fleet.levels.of(panel, expected))
        unit = np.where(is_new, kinds.wander, _CALMEST * kinds.miss)
        sigmas = np.abs(levels - centre) / unit
        sigmas = np.where(is_new, (levels - centre) / unit, own_sigmas.clip(-sigmas, sigmas))
        targets = np.where(np.isnan(means), np.nan, 0.5 + SIGMA * sigmas.clip(-1e6, 1e6))
        shown = _shown(levels, means, trusted)
        off = np.where(trusted[..., None], or_else(sigmas, 0), 0).clip(
            -_SHOWN_SIGMAS, _SHOWN_SIGMAS
        )

        def values_at(targets: Floats) -> Floats:
            sigmas = (targets - 0.5) / SIGMA
            own = usual.value_at(sigmas.swapaxes(1, 2)).swapaxes(1, 2)
            of_kind = fleet.levels.values_at(centre + sigmas * unit, panel)
            return np.where(sigmas > 0, np.fmax(own, of_kind), np.fmin(own, of_kind))

        return cls(levels, shown, _where_rows(np.dstack([shown, off]), targets), targets, values_at)


def _shown(levels: Floats, means: Floats, trusted: Mask) -> Floats:
    usual = or_else(means, 0)
    return np.where(trusted[..., None], or_else(levels, usual), usual).clip(
        -_SHOWN_LEVELS, _SHOWN_LEVELS
    )


def _where_rows(inputs: Floats, targets: Floats) -> Floats:
    inputs[~has_values(targets, axis=2)] = np.nan
    return inputs
