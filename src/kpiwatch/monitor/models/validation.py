"""Whether a new model does no worse than the one in use, on days that neither has learned from.

It needs no labels. Outside the known incidents, the new model must find the data about as likely,
judge about as much of it, and not list many more faults.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kpiwatch.detectors.directives import covered_by
from kpiwatch.incidents.maintenance import NO_WINDOWS
from kpiwatch.incidents.records import Severity
from kpiwatch.monitor.chunks import chunks
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.panel import Panel
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.pipeline.live import Watch
from kpiwatch.pipeline.orders import Orders
from kpiwatch.pipeline.plan import Outcome
from kpiwatch.settings import Settings

type Rival = tuple[Watch, Settings]
_DEGREES = 4  # of Student's t
_MOST_PER_VALUE = 3.0  # so that no single series decides
_TOLERANCE = 0.01  # about a band that is 1% wider for nothing
_LEAST_COVERAGE = 0.98
_MORE_FAULTS, _SPARE_FAULTS = 1.5, 2


@dataclass(frozen=True)
class Verdict:
    takes_over: bool
    note: str


@dataclass
class _Trial:
    """One model on its way through the held-out periods."""

    watch: Watch
    settings: Settings
    judged: int = 0

    def losses(self, chunk: Panel, orders: Orders, known: pl.DataFrame) -> dict[str, Floats]:
        """By KPI, the negative log likelihood of each value outside the known incidents."""
        blocks: list[tuple[Indices, Floats]] = []

        def measure(rows: Indices, outcome: Outcome) -> None:
            _, low, high = outcome.curves()
            sigmas, width = outcome.judged.sigmas, np.where(high > low, high - low, np.nan)
            loss = np.log(width) + (_DEGREES + 1) / 2 * np.log1p(sigmas**2 / _DEGREES)
            is_known = covered_by(known, outcome.panel.element_names, chunk.grid)
            blocks.append((rows, np.where(is_known[:, None], np.nan, loss)))

        self.watch, (plan, *_) = self.watch.advanced(chunk, self.settings, orders, measure)
        shape = len(plan.kpis), plan.source.elements.height, chunk.grid.periods
        losses = np.full(shape, np.nan, np.float32)
        for rows, loss in blocks:
            losses[:, rows] = loss.swapaxes(0, 1)
        self.judged += int(np.isfinite(losses).sum())
        by_kpi = {kpi.name: own for kpi, own in zip(plan.kpis, losses, strict=True)}
        for unit in (each for each in self.watch.conversions if each.kpi in by_kpi):
            by_kpi[unit.kpi] += np.log(unit.factor)  # its band is in the old unit
        return by_kpi

    def faults(self, since: int, elements: pl.DataFrame, orders: Orders) -> int:
        incidents = (
            each.incident for each in self.watch.listed(elements, self.settings, orders)[0]
        )
        grave = (each for each in incidents if each.severity is not Severity.WARNING)
        return sum(each.start.timestamp() >= since for each in grave)


def validate(
    incumbent: Rival, challenger: Rival, measurements: Measurements, orders: Orders, until: int
) -> Verdict:
    old, new, since = _Trial(*incumbent), _Trial(*challenger), incumbent[0].grid.end
    known, orders = orders.unlearned, replace(orders, unlearned=NO_WINDOWS)
    excess, pairs = 0.0, 0
    both = (chunks(measurements, *each, until, since) for each in (incumbent, challenger))
    for own, theirs in zip(*both, strict=True):
        before, after = old.losses(own, orders, known), new.losses(theirs, orders, known)
        for kpi in (k for k in before if k in after and before[k].shape == after[k].shape):
            worse = (after[kpi] - before[kpi]).clip(-_MOST_PER_VALUE, _MOST_PER_VALUE)
            excess += float(np.nansum(worse, dtype=np.float64))
            pairs += int(np.isfinite(worse).sum())
    excess /= max(pairs, 1)
    had, has = (each.faults(since, measurements.elements(), orders) for each in (old, new))
    takes_over = (
        excess <= _TOLERANCE
        and new.judged >= _LEAST_COVERAGE * old.judged
        and has <= _MORE_FAULTS * had + _SPARE_FAULTS
    )
    return Verdict(
        takes_over,
        f"On held-out periods its loss differs by {excess:+.3f} a value. It judged {new.judged:,} "
        f"values and listed {has:,} faults, against {old.judged:,} and {had:,}.",
    )
