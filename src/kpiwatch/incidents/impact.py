"""What an incident cost, in the data's own units and in one unit that ranks them all.

That unit is the service hour: an element with the fleet's mean traffic, wholly out for an hour.
Each stretch counts with the share of its service that was harmed, times the traffic that its
element should have carried.
"""

import numpy as np

from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.grouping import Group
from kpiwatch.incidents.records import Impact
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.symptoms import (
    Symptom,
    columns_with,
    main_traffic_column,
    traffic_columns,
)
from kpiwatch.incidents.topology import UNKNOWN
from kpiwatch.panel import HOUR, Kpi
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import or_else, ratio
from kpiwatch.settings import Direction, Role

_SLOW_SERVICE = 0.5  # half the throughput harms a quarter of the service
_SILENCE = 0.25  # a silent element may well be working
_PER_SIGMA = 0.003  # where a KPI's unit says nothing of harm, its distance has to
_ABSORBED = 0.75  # traffic that a sibling took was served, if less well


class ImpactMeter:
    def __init__(self, findings: Findings, stretches: Stretches) -> None:
        self._findings, self._stretches = findings, stretches
        kpis, sums = findings.kpis, stretches.sums
        self._traffic = main_traffic_column(kpis)
        self._periods = (stretches.stop - stretches.start).astype(np.float32)
        self._weighted_periods, self._lost = self._periods, np.zeros_like(self._periods)
        losing = stretches.show(Symptom.LOSS) | stretches.show(Symptom.DOWN)
        if (main := self._traffic) is not None:
            usual = sums.expected[:, main] + sums.missed[:, main]
            fleet_mean = ratio(findings.tally.expected.sum(0), findings.tally.judged.sum(0))[main]
            self._weighted_periods = np.where(usual > 0, usual / (fleet_mean or 1), self._periods)
            self._lost = losing * np.maximum(sums.expected[:, main] - sums.actual[:, main], 0)

        self._unavailable = np.zeros_like(self._periods)
        harm = _PER_SIGMA * np.minimum(stretches.size[:, Symptom.QUALITY :].max(axis=1), 20)
        for column, kpi in enumerate(kpis):
            share = np.clip(or_else(self._harmed_share(column, kpi), 0), 0, 1)
            if column in traffic_columns(kpis):
                share *= losing
            if kpi.role is Role.AVAILABILITY:
                self._unavailable = np.maximum(self._unavailable, share * sums.judged[:, column])
            harm = np.maximum(harm, share)
        self._harm = np.where(stretches.show(Symptom.SILENT), _SILENCE, harm)

    def harmed_periods(self, rows: list[int]) -> float:
        return float(self._harm[rows] @ self._weighted_periods[rows])

    def harmed_share(self, rows: list[int]) -> float:
        """How much of the elements' service was harmed, on average over these stretches."""
        return self.harmed_periods(rows) / float(self._weighted_periods[rows].sum())

    def measure(self, group: Group) -> Impact:
        rows, kpis = group.rows, self._findings.kpis
        step = self._findings.grid.step_seconds
        lost = float(self._lost[rows].sum(dtype=np.float64))
        absorbed = self._absorbed(group) if lost else 0.0
        hours = self.harmed_periods(rows) * step / HOUR
        failures = float(self._stretches.sums.failures[rows].sum(axis=0).max())
        has_failures = failures >= 1 and self._stretches.show_any(rows, Symptom.QUALITY)
        minutes = float(self._unavailable[rows].sum()) * step / 60
        return Impact(
            service_hours=hours * (1 - _ABSORBED * absorbed / lost if lost else 1),
            traffic_kpi=None if self._traffic is None else kpis[self._traffic].name,
            traffic_lost=None if self._traffic is None else lost,
            traffic_absorbed=absorbed if lost and self._findings.topology.sites else None,
            excess_failures=failures if has_failures else None,
            minutes_unavailable=minutes if columns_with(kpis, Role.AVAILABILITY) else None,
        )

    def _harmed_share(self, column: int, kpi: Kpi) -> Floats:
        sums, names = self._stretches.sums, [each.name for each in self._findings.kpis]
        worse = sums.expected[:, column] - sums.actual[:, column]
        if kpi.bad_direction is Direction.HIGH:
            worse = -worse
        if kpi.is_share and kpi.full_scale:
            return ratio(worse, kpi.full_scale * sums.judged[:, column])
        if column in traffic_columns(self._findings.kpis):
            return ratio(worse, sums.expected[:, column])
        if kpi.role is Role.THROUGHPUT:
            slow = sums.sigmas[:, column] < -2 * sums.judged[:, column]
            return _SLOW_SERVICE * slow * ratio(worse, sums.expected[:, column])
        if kpi.denominator in names and kpi.denominator_is_exact:
            return ratio(worse, sums.actual[:, names.index(kpi.denominator)])
        return np.zeros_like(worse)

    def _absorbed(self, group: Group) -> float:
        """Per site: what the elements lost, less what the site as a whole is short of."""
        sites, rows = self._findings.topology.site, np.array(group.rows)
        site = sites[self._stretches.element[rows]]
        codes, of_row = np.unique(site, return_inverse=True)
        lost, known = np.bincount(of_row, self._lost[rows]), codes != UNKNOWN
        extra = self._findings.site_extra_traffic[codes[known], group.start : group.stop].sum(
            axis=1
        )
        members = np.unique(sites[group.elements], return_counts=True)[1][known]
        has_siblings = members < self._findings.topology.site_sizes[codes[known]]
        return float((has_siblings * np.clip(lost[known] + extra, 0, lost[known])).sum())
