"""What operators have said while a network was being watched, laid over a plan."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from kpiwatch.detectors import Directives
from kpiwatch.errors import InputError
from kpiwatch.incidents.maintenance import NO_WINDOWS, windows_by_element
from kpiwatch.ingest import LabelTables
from kpiwatch.pipeline.plan import Plan
from kpiwatch.pipeline.regions import Regions
from kpiwatch.pipeline.supervision import supervised
from kpiwatch.settings import AcceptedBaseline


@dataclass(frozen=True, eq=False)
class Orders:
    """The tables are as `read_spans` gives them. `unlearned` names elements alone."""

    maintenance: pl.DataFrame = field(default_factory=NO_WINDOWS.clone)
    unlearned: pl.DataFrame = field(default_factory=NO_WINDOWS.clone)
    labels: pl.DataFrame | None = None
    accepted: tuple[AcceptedBaseline, ...] = ()

    def over(self, plan: Plan) -> Plan:
        if isinstance(source := plan.source, Regions):
            windows = source.whole_windows(windows_of(self.maintenance, source.places))
        else:
            windows = windows_of(self.maintenance, source.elements)
        unlearned = pl.concat([windows, self.unlearned])
        directives = Directives(unlearned if unlearned.height else None, self.accepted)
        plan = replace(plan, windows=windows, judge=replace(plan.judge, directives=directives))
        if self.labels is not None and plan.judge.detector.needs.decides:
            with suppress(InputError):
                return supervised(plan, LabelTables("feedback", self.labels, None, ()))
        return plan


def windows_of(spans: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """One on a place that has left the network is no error."""
    windows = [NO_WINDOWS]
    levels = [pl.col(name).is_null() for name in ("element", "site", "area") if name in spans]
    for _, own in spans.group_by(levels):
        with suppress(InputError):
            windows.append(windows_by_element(own, places, "maintenance"))
    return pl.concat(windows)
