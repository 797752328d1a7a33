"""Plants faults in real data, by the KPIs' roles, and keeps the counters consistent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kpiwatch.incidents.records import Kind
from kpiwatch.incidents.symptoms import columns_with, main_traffic_column, traffic_columns
from kpiwatch.panel import HOUR, Panel, Status
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.panel.statistics import mean, or_else
from kpiwatch.settings import Role

_AREA_ELEMENTS = 6
_FOLLOWS_TRAFFIC = 0.3  # an unknown counter's correlation with it, within an element
_COUNTS = (Role.TRAFFIC, Role.LOAD, Role.SUCCESS_COUNT, Role.FAILURE_COUNT)
_KINDS = {"outage": Kind.OUTAGE, "sleeping cell": Kind.OUTAGE, "lost reporter": Kind.SILENT}


@dataclass(frozen=True)
class Grade:
    """A sort of fault and its size. `left` is the share of traffic, or successes, that remains."""

    sort: str
    hours: int
    left: float = 0.0

    def __str__(self) -> str:
        return f"{self.sort}{f' to {self.left:.0%}' * bool(self.left)}, {self.hours} h"

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.sort, Kind.DEGRADATION)

    @property
    def halves_for_six_hours(self) -> bool:
        loses = self.sort in ("outage", "sleeping cell", "partial loss", "area fault")
        return loses and self.left <= 0.5 and self.hours >= 6


GRADES = (
    *(Grade(sort, hours) for sort in ("outage", "sleeping cell") for hours in (1, 6)),
    *(Grade("partial loss", hours, left) for left in (0.2, 0.5, 0.7) for hours in (3, 6, 12)),
    Grade("area fault", 6, 0.5),
    Grade("volume alone", 6, 0.2),
    Grade("volume alone", 6, 0.5),
    Grade("slow drift", 72, 0.4),
    Grade("failure burst", 2, 0.8),
    Grade("failure burst", 2, 0.98),
    Grade("lost reporter", 6),
)


@dataclass(frozen=True)
class Fault:
    grade: Grade
    rows: Indices
    periods: slice


@dataclass(frozen=True)
class Planter:
    panel: Panel

    def can_plant(self, grade: Grade) -> bool:
        needs = {"failure burst": Role.SUCCESS_COUNT, "sleeping cell": Role.LOAD}
        needs["volume alone"] = Role.LOAD
        if grade.sort in needs and len(traffic_columns(self.panel.kpis)) == len(self.panel.kpis):
            return False
        return grade.sort not in needs or bool(columns_with(self.panel.kpis, needs[grade.sort]))

    def draw(self, grades: Sequence[Grade], first: int, rng: np.random.Generator) -> list[Fault]:
        """On the busier half of the elements, once each, while they carry their mean or more.

        No two begin within three periods, as they would rightly be taken for one.
        """
        busy = np.argsort(-self._usual)[: len(self._usual) // 2]
        is_free = np.isin(np.arange(len(self._usual)), busy)
        may_begin, faults = np.arange(self.panel.grid.periods) >= first, []
        for grade in filter(self.can_plant, grades):
            length = self.panel.grid.periods_in(grade.hours * HOUR)
            during = mean(np.lib.stride_tricks.sliding_window_view(self._traffic, length, axis=1))
            fits = (during >= self._usual[:, None]) & may_begin[: during.shape[1]]
            row, start = rng.choice(np.argwhere(fits & is_free[:, None]))
            rows = self._around(row, is_free) if grade.sort == "area fault" else np.array([row])
            is_free[rows], may_begin[max(0, start - 3) : start + 4] = False, False
            faults.append(Fault(grade, rows, slice(start, start + length)))
        return faults

    def plant(self, faults: Sequence[Fault]) -> Panel:
        values, status = self.panel.values.copy(), self.panel.status.copy()
        for fault in faults:
            at = np.s_[fault.rows, fault.periods]
            values[at] = self._changed(values[at], fault.grade)
            status[at] *= fault.grade.sort != "lost reporter"
        values[status == Status.ABSENT] = np.nan
        return replace(self.panel, values=values, status=status)

    def _changed(self, values: np.ndarray, grade: Grade) -> np.ndarray:
        """Rounding keeps the order of counts, so successes never exceed their attempts."""
        kpis, left = self.panel.kpis, np.full((values.shape[1], 1), grade.left)
        columns = {
            "sleeping cell": traffic_columns(kpis),
            "volume alone": traffic_columns(kpis),
            "failure burst": columns_with(kpis, Role.SUCCESS_COUNT),
        }.get(grade.sort, np.flatnonzero(self._follows_traffic))
        if grade.sort == "slow drift":
            left = np.linspace(1, grade.left, len(left))[:, None]
        own = values[..., columns]
        values[..., columns] = np.where(self._is_whole[columns], np.rint(own * left), own * left)
        if grade.sort == "outage":
            values[..., columns_with(kpis, Role.AVAILABILITY)] = 0
        return values

    def _around(self, row: int, is_free: Mask) -> Indices:
        """The nearest, or without coordinates those next by name."""
        elements, distance = self.panel.elements, np.abs(np.arange(len(is_free)) - row)
        if "latitude" in elements.columns:
            places = elements.select("latitude", "longitude").to_numpy()
            distance = np.linalg.norm(places - places[row], axis=1)
        return np.sort(np.argsort(np.where(is_free, distance, np.inf))[:_AREA_ELEMENTS])

    @cached_property
    def _traffic(self) -> np.ndarray:
        return self.panel.values[:, :, main_traffic_column(self.panel.kpis)]

    @cached_property
    def _usual(self) -> np.ndarray:
        return or_else(mean(self._traffic), 0)

    @cached_property
    def _is_whole(self) -> Mask:
        return ~(self.panel.values % 1 > 0).any(axis=(0, 1))

    @cached_property
    def _follows_traffic(self) -> Mask:
        series = self.panel.values.transpose(2, 0, 1).astype(float)
        series -= mean(series)[..., None]
        series /= np.sqrt(mean(series**2))[..., None] + 1e-30
        correlation = mean(mean(series * series[main_traffic_column(self.panel.kpis)]))
        roles = np.array([kpi.role for kpi in self.panel.kpis])
        return np.isin(roles, _COUNTS) | (roles == Role.UNKNOWN) & (correlation > _FOLLOWS_TRAFFIC)
