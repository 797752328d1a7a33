"""Finds the times when the measurement failed rather than the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from kpiwatch.incidents.records import KpiEvidence
from kpiwatch.incidents.symptoms import demand_columns
from kpiwatch.incidents.tally import Tally
from kpiwatch.ingest.roll_up import NETWORK
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.runs import spans_of
from kpiwatch.panel.statistics import mean, ratio

_EVERYWHERE = 0.8  # of the fleet
_MOST = 0.7
_LEAST_FLEET = 3
_POWERS_OF_TEN = [10.0**power for power in range(1, 13)]
_DECIMAL = [*_POWERS_OF_TEN, 8.0, 125.0, 8e3, 125e3, 8e6, 8e9, 60.0, 3600.0]
_BINARY = [bits * 1024.0**power for bits in (1 / 8, 1, 8) for power in (1, 2, 3)]
_HUGE = 500  # no fault leaves every element with the same tiny share
_UNIT_TOLERANCE = 0.25  # expected values are a little off too


class Cause(Enum):
    NO_ROWS = auto()
    UNFINISHED_PERIOD = auto()
    NEW_UNIT = auto()
    LOST_COUNTERS = auto()


@dataclass(frozen=True)
class CollectionFault:
    """Periods count from the start of the run.

    A new unit has a `kpi` and a `factor`, and lost counters have `elements` and `evidence`.
    """

    cause: Cause
    start: int
    stop: int
    kpi: str | None = None
    factor: float = 1.0
    elements: tuple[int, ...] = ()
    evidence: tuple[KpiEvidence, ...] = ()


def find_gaps(tally: Tally, names: Sequence[str]) -> list[CollectionFault]:
    """The spans in which nearly every element's rows are missing. One alone may be broken."""
    least = 1 if len(names) == 1 and names[0] == NETWORK else 2
    everywhere = (tally.missing >= least) & (tally.missing >= _EVERYWHERE * tally.due)
    return [CollectionFault(Cause.NO_ROWS, *span) for span in spans_of(everywhere)]


def find_unfinished_period(tally: Tally, kpis: Sequence[Kpi]) -> list[CollectionFault]:
    """The last period, if nearly every element is suddenly short of some measure of demand."""
    periods = len(tally.due)
    if periods < 2:
        return []
    judged = tally.judged[-1]
    before, last = ratio(tally.sigmas[-2:], tally.judged[-2:])
    is_short = np.fmin(before, 0) - last >= 0.8 + ratio(3, np.sqrt(judged))
    is_short &= (judged >= _LEAST_FLEET) & (tally.below[-1] >= _EVERYWHERE * judged)
    unfinished = is_short[demand_columns(kpis)].any()
    return [CollectionFault(Cause.UNFINISHED_PERIOD, periods - 1, periods)] if unfinished else []


def find_new_units(tally: Tally, kpis: Sequence[Kpi], grid: TimeGrid) -> list[CollectionFault]:
    """KPIs that change everywhere, for good and by the factor between two units."""
    far_off = ratio(tally.far_off, tally.comparable)
    changed = (far_off >= _MOST) & (tally.comparable >= _LEAST_FLEET)
    day = max(grid.periods_per_day, 3)
    faults = []
    for column, kpi in enumerate(kpis):
        for start, _ in spans_of(changed[:, column]):
            factor = _unit_factor(_change_at(tally, column, start, day))
            if factor and _is_no_fault(
                factor, far_off[start : start + 14 * day], column, kpis, day
            ):
                faults.append(
                    CollectionFault(Cause.NEW_UNIT, start, grid.periods, kpi.name, factor)
                )
                break
    return faults


def _is_no_fault(
    factor: float, far_off: Floats, column: int, kpis: Sequence[Kpi], day: int
) -> bool:
    """A fault can cut traffic to a tenth too, so such a factor must last and stand alone."""
    periods = np.count_nonzero(far_off[:, column] >= 0.5)
    if periods < max(3, 0.9 * np.isfinite(far_off[:, column]).sum()):
        return False
    if kpis[column].is_share:
        return factor in (100, 0.01)
    if not 1 / _HUGE < factor < _HUGE:
        return True
    held = mean(far_off[:day], axis=0) < 0.5
    demand = demand_columns(kpis)
    witnesses = held[demand] if column in demand else held
    return bool(periods >= day and witnesses.any() and held.mean() >= 0.5)


def _change_at(tally: Tally, column: int, start: int, day: int) -> float:
    """By what factor the fleet's total, over the expected, changed from one day to the next."""
    spans = (slice(max(0, start - day), start), slice(start, start + day))
    actual, expected = (
        np.array([a[span, column].sum() for span in spans]) for a in (tally.actual, tally.expected)
    )
    before, after = ratio(actual, expected)
    return float(after / before if before > 0 else after)


def _unit_factor(change: float) -> float | None:
    def miss(unit: float) -> float:
        return abs(np.log(unit) - abs(np.log(change))) + 0.04 * (unit in _BINARY)  # the rarer kind

    if not 0 < change < np.inf:
        return None
    unit = min(_DECIMAL + _BINARY, key=miss)
    if miss(unit) > _UNIT_TOLERANCE:
        return None
    return unit if change > 1 else 1 / unit
