"""Hints at a root cause: what the elements share, where and with what it began, who took over."""

from functools import cached_property

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.group import Group
from kpiwatch.incidents.impact import clear_gain
from kpiwatch.incidents.records import Impact, KpiEvidence, Part, RootCause
from kpiwatch.incidents.stretches import Stretches
from kpiwatch.incidents.symptoms import main_traffic_column
from kpiwatch.incidents.topology import UNKNOWN, is_one_part
from kpiwatch.panel.arrays import Floats

_NEARBY_SITES = 6
_MOST_NAMED = 10


class Causes:
    def __init__(self, findings: Findings, stretches: Stretches) -> None:
        self._findings, self._stretches, self._topology = findings, stretches, findings.topology
        self._column = {kpi.name: column for column, kpi in enumerate(findings.kpis)}

    def of(self, group: Group, evidence: tuple[KpiEvidence, ...], impact: Impact) -> RootCause:
        first = sorted({each.element for each in group.episodes if each.start == group.start})
        began_at = first[:_MOST_NAMED] if 2 * len(first) <= len(group.elements) else []
        onsets = self._stretches.first_off[group.rows].min(axis=0)
        onset = {each.kpi: onsets[self._column[each.kpi]] for each in evidence}
        leaders = [name for name, period in onset.items() if period == min(onset.values())]
        return RootCause(
            part=self._smallest_part(group.elements),
            began_at=tuple(self._topology.names[row] for row in began_at),
            moved_first=tuple(leaders) if len(leaders) < len(onset) else (),
            moved_most=max(evidence, key=lambda each: abs(each.deviation)).kpi
            if evidence
            else None,
            traffic_taken_nearby=self._taken_nearby(group, impact),
        )

    def _smallest_part(self, rows: list[int]) -> Part:
        """Those that share all that these have in common: a band within a site, say."""
        elements = self._topology.elements
        if len(rows) == 1:
            return Part(f"element {self._topology.names[rows[0]]}", 1)
        members, words = np.ones(elements.height, np.bool_), []
        shared = {n: c == c[rows[0]] for n, c in self._levels.items() if is_one_part(c[rows])}
        for name, is_member in sorted(shared.items(), key=lambda level: level[1].sum()):
            if (members & is_member).sum() < members.sum():
                members &= is_member
                words.append(f"{name} {elements[name][rows[0]]}")
        return Part(", ".join(words) or "the network", int(members.sum()))

    @cached_property
    def _levels(self) -> dict[str, np.ndarray]:
        """Every column of text: controllers and hosts too."""
        names = self._topology.elements.select(pl.selectors.string()).columns[1:]
        return {name: self._topology.codes(name) for name in names}

    def _taken_nearby(self, group: Group, impact: Impact) -> float | None:
        kpis, own = self._findings.kpis, np.unique(self._topology.site[group.elements])
        main, (placed, points, tree) = main_traffic_column(kpis), self._sites
        own = own[own != UNKNOWN]
        own = own[~np.isnan(points[own, 0])]
        if (
            main is None
            or impact.traffic_kpi != kpis[main].name
            or not impact.traffic_lost
            or not len(own)
        ):
            return None
        nearest = tree.query(points[own], range(1, min(len(placed), _NEARBY_SITES + 1) + 1))[1]
        extra = self._findings.site_extra_traffic[sorted({*placed[nearest].flat} - {*own})]
        if not len(extra) or np.isnan(extra).any():
            return None
        gain = clear_gain(extra.sum(axis=0, keepdims=True), 0, group, self._findings.grid)
        return min(float(gain[0]), impact.traffic_lost - (impact.traffic_absorbed or 0))

    @cached_property
    def _sites(self) -> tuple[np.ndarray, Floats, KDTree]:
        site, points = self._topology.site, np.full((self._topology.sites, 3), np.nan)
        known = (site != UNKNOWN) & ~np.isnan(self._topology.points[:, 0])
        points[site[known]] = self._topology.points[known]
        placed = np.unique(site[known])
        return placed, points, KDTree(points[placed])
