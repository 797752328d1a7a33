"""Finds the times when the measurement failed rather than the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from kpiwatch.incidents.runs import spans_of
from kpiwatch.incidents.tally import Tally
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.statistics import ratio

_EVERYWHERE = 0.8  # of the fleet
_LEAST_FLEET = 3
_UNITS = [10.0**power for power in range(1, 13)] + [60.0, 3600.0]
_UNITS += [bits * base**power for bits in (1, 8) for base in (1e3, 1024.0) for power in range(4)]
_UNITS += [base**power / 8 for base in (1e3, 1024.0) for power in (1, 2, 3)]
_UNIT_TOLERANCE = 0.12


class Cause(Enum):
    NO_ROWS = auto()
    UNFINISHED_PERIOD = auto()
    NEW_UNIT = auto()


@dataclass(frozen=True)
class CollectionFault:
    """Periods count from the start of the run. A new unit has a `kpi` and a `factor`."""

    cause: Cause
    start: int
    stop: int
    kpi: str | None = None
    factor: float = 1.0


def find_gaps(tally: Tally) -> list[CollectionFault]:
    """The spans in which nearly every element's rows are missing."""
    everywhere = (tally.missing >= 2) & (tally.missing >= _EVERYWHERE * tally.due)
    return [CollectionFault(Cause.NO_ROWS, *span) for span in spans_of(everywhere)]


def find_unfinished_period(tally: Tally) -> list[CollectionFault]:
    """The last period, if nearly every element is suddenly short of traffic in it."""
    periods = len(tally.due)
    if periods < 2 or tally.demand_judged[-1] < _LEAST_FLEET:
        return []
    before, last = ratio(tally.demand_low[-2:], tally.demand_judged[-2:])
    sudden = last >= _EVERYWHERE and not before >= 0.6
    return [CollectionFault(Cause.UNFINISHED_PERIOD, periods - 1, periods)] if sudden else []


def find_new_units(tally: Tally, kpis: Sequence[Kpi], grid: TimeGrid) -> list[CollectionFault]:
    """KPIs that change everywhere, for good and by the factor between two units.

    When most KPIs move together it is the network that changed, whatever the factor.
    """
    off = (tally.far_off >= _EVERYWHERE * tally.judged) & (tally.judged >= _LEAST_FLEET)
    mostly_off = (tally.far_off >= 0.5 * tally.judged) & (tally.judged > 0)
    faults = []
    for column, kpi in enumerate(kpis):
        for start, _ in spans_of(off[:, column]):
            day = slice(start, start + max(grid.periods_per_day, 3))
            since = slice(start, start + max(14 * grid.periods_per_day, 3))
            lasts = mostly_off[since, column].sum() >= max(
                3, 0.9 * np.count_nonzero(tally.judged[since, column])
            )
            factor = _unit_factor(
                tally.log_factor[day, column].sum() / tally.far_off[day, column].sum()
            )
            alone = len(kpis) == 1 or mostly_off[day].mean() <= 0.5
            if lasts and alone and factor:
                faults.append(CollectionFault(Cause.NEW_UNIT, start, len(off), kpi.name, factor))
                break
    return faults


def _unit_factor(log_factor: float) -> float | None:
    unit = min(_UNITS, key=lambda unit: abs(np.log(unit) - abs(log_factor)))
    if unit == 1 or abs(np.log(unit) - abs(log_factor)) > _UNIT_TOLERANCE:
        return None
    return unit if log_factor > 0 else 1 / unit
