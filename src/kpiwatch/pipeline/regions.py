"""Per-element data as sums by region, with the number of elements that each sum is of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from kpiwatch.detectors.directives import covered_by
from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import counted
from kpiwatch.ingest.resampling import TOLERATED_SHARE
from kpiwatch.ingest.roll_up import NETWORK
from kpiwatch.panel import Kpi, Panel, PanelSource, Status, TimeGrid, block_size
from kpiwatch.panel.arrays import Indices
from kpiwatch.panel.runs import spans_of
from kpiwatch.panel.statistics import or_else
from kpiwatch.settings import Role

UNSUMMED = "element"
_ADD_UP = (Role.TRAFFIC, Role.LOAD, Role.FAILURE_COUNT, Role.REPORTERS, Role.UNKNOWN)


def choose_region(elements: pl.DataFrame, kpis: Sequence[Kpi], asked: str | None) -> str:
    """A column of `elements`, or NETWORK. By default the area, if there is anything to sum."""
    cannot = [kpi.name for kpi in kpis if kpi.role not in _ADD_UP or kpi.full_scale]
    if asked is None:
        is_summed = any(kpi.role is Role.REPORTERS for kpi in kpis)
        is_demand = all(kpi.measures_demand for kpi in kpis) and not cannot
        areas = elements.get_column("area", default=pl.Series()).drop_nulls()
        return "area" if is_demand and not is_summed and areas.is_duplicated().any() else UNSUMMED
    region = headings.find(asked, [*elements.columns, NETWORK])
    region = region or headings.find(headings.meaning(asked) or "", elements.columns)
    if (
        region is None and asked.casefold() == "region"
    ):  # in the paper's layout it names the element
        region = UNSUMMED
    if region is None:
        cause = f"region is {asked!r}, and the elements have only {examples(elements.columns, 8)}"
        raise InputError(
            "[two_stage]", cause, f"Name one of those or {NETWORK!r}, or give --elements"
        )
    if cannot and region != UNSUMMED:
        cause = f"{examples(cannot)} cannot be summed by {region}"
        raise InputError(
            "[two_stage]", cause, f'Name amounts in kpis, or set region = "{UNSUMMED}"'
        )
    return region


@dataclass(frozen=True, eq=False)
class Regions:
    """A `PanelSource`, by equation 1. An element that is in no region is one by itself."""

    source: PanelSource
    summed: tuple[Kpi, ...]
    by: str

    @property
    def grid(self) -> TimeGrid:
        return self.source.grid

    @cached_property
    def members(self) -> pl.DataFrame:
        """The source's elements, with the name of each one's `region`."""
        region = pl.lit(NETWORK) if self.by == NETWORK else pl.col(self.by).cast(pl.String)
        return self.source.elements.with_columns(region=pl.coalesce(region, "element"))

    @cached_property
    def elements(self) -> pl.DataFrame:
        return self.members["region"].unique().sort().to_frame("element")

    @cached_property
    def kpis(self) -> tuple[Kpi, ...]:
        measures = (kpi.name for kpi in self.summed if kpi.role is not Role.REPORTERS)
        counts = (Kpi(f"reporters of {name}", Role.REPORTERS, counts_for=name) for name in measures)
        return *(replace(kpi, denominator=None) for kpi in self.summed), *counts

    @property
    def note(self) -> str:
        elements = counted(self.source.elements.height, "element")
        return (
            f"{examples(kpi.name for kpi in self.summed)} of {elements} was summed by {self.by}, "
            f"into {counted(self.elements.height, 'region')} (region under [two_stage])."
        )

    def block_rows(self) -> Iterator[Indices]:
        count = self.elements.height
        size = block_size(self.grid.periods * len(self.kpis))
        return (np.arange(first, min(first + size, count)) for first in range(0, count, size))

    def take(self, rows: Indices) -> Panel:
        """A row is suspect if more than a few that it is a sum of are."""
        place = np.full(self.elements.height, -1)
        place[rows] = np.arange(len(rows))
        place, shape = place[self._region], (len(rows), self.grid.periods, len(self.summed))
        sums = np.zeros(shape)
        counts = np.zeros(shape, np.float32)
        suspect = np.zeros(shape[:2], np.float32)
        for block in self.source.block_rows():
            if len(wanted := block[place[block] >= 0]):
                panel = self.source.take(wanted).with_kpis(self.summed)
                for at, values, own in zip(place[wanted], panel.values, panel.status, strict=True):
                    sums[at] += or_else(values, 0)
                    counts[at] += ~np.isnan(values)
                    suspect[at] += own == Status.SUSPECT
        largest = np.finfo(np.float32).max
        is_target = [k.role is not Role.REPORTERS for k in self.summed]
        sums = np.where(counts > 0, sums.clip(-largest, largest), np.nan)
        values = np.concatenate([sums, counts[..., is_target]], axis=2, dtype=np.float32)
        is_suspect = suspect > TOLERATED_SHARE * counts.max(axis=2)
        status = np.where(is_suspect, Status.SUSPECT, Status.PRESENT).astype(np.uint8)
        status[~counts.any(axis=2)] = Status.ABSENT
        values[status == Status.ABSENT] = np.nan
        return Panel(values, status, self.grid, self.elements[rows], self.kpis)

    def whole_windows(self, windows: pl.DataFrame) -> pl.DataFrame:
        """Work on some of its elements is no excuse for a whole region."""
        grid, element, spans = self.grid, pl.col("element"), []
        members = self.members.select("element", "region", size=pl.len().over("region"))
        worked_on = windows.join(members, "element")
        worked_on = worked_on.filter(element.n_unique().over("region") == pl.col("size"))
        for (region,), own in worked_on.group_by("region"):
            covered = np.logical_and.reduce(
                covered_by(own, own["element"].unique().to_list(), grid)
            )
            spans += [(region, *grid.edges[list(span)].tolist()) for span in spans_of(covered)]
        as_they_are = windows.filter(
            element.is_null() | element.is_in(self.elements["element"].implode())
        )
        return pl.concat([as_they_are, pl.DataFrame(spans, windows.schema, orient="row")])

    @property
    def places(self) -> pl.DataFrame:
        """What a maintenance window may name: an element, its site or area, or a region."""
        return pl.concat([self.source.elements, self.elements], how="diagonal")

    @cached_property
    def _region(self) -> Indices:
        return self.members["region"].rank("dense").to_numpy().astype(np.intp) - 1
