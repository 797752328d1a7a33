"""Findings carried over to another span of time, and to a fleet whose elements or KPIs changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.incidents.artefacts import Artefacts
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.stretches import GAP_PERIODS, Stretches, Sums, no_stretches
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel import Kpi, TimeGrid
from kpiwatch.panel.arrays import Indices


def blank_findings(topology: Topology, grid: TimeGrid, kpis: tuple[Kpi, ...]) -> Findings:
    """Of periods that were not judged."""
    findings, nothing = Findings(topology, grid, kpis), np.zeros(0, np.intp)
    figures = np.zeros((0, 3, len(kpis)), np.float32)
    findings.take_up(no_stretches(len(kpis)), Artefacts(nothing, nothing, figures))
    return findings


def reframed(
    old: Findings, elements: pl.DataFrame, grid: TimeGrid, kpis: tuple[Kpi, ...]
) -> Findings:
    """A copy, matched by name. `grid` neither begins nor ends before the old one."""
    topology = old.topology if old.topology.elements.equals(elements) else Topology(elements)
    new, cut = Findings(topology, grid, kpis), grid.first_period - old.grid.first_period
    kept = max(old.grid.periods - cut, 0)
    row = _places(old.topology.names, topology.names)
    site = _places(_sites(old.topology), _sites(topology))
    group = _places(old.timeline.names.to_list(), new.timeline.names.to_list())
    _copy_rows(old.score[:, cut:], new.score[:, :kept], row)
    _copy_rows(old.site_extra_traffic[:, cut:], new.site_extra_traffic[:, :kept], site)
    for name, stream in vars(old.timeline.streams).items():
        _copy_rows(stream[:, cut:], getattr(new.timeline.streams, name)[:, :kept], group)

    column = _places([kpi.name for kpi in kpis], [kpi.name for kpi in old.kpis])

    def by_new_kpis(array: NDArray[Any], blank: float = 0) -> NDArray[Any]:
        return np.where(column >= 0, array.take(column, axis=-1), array.dtype.type(blank))

    for name, sums in old.tally.to_arrays().items():
        getattr(new.tally, name)[:kept] = by_new_kpis(sums[cut:]) if sums.ndim > 1 else sums[cut:]
    stretches, artefacts = old.loose_ends()
    stretches = _still_of_use(stretches, old.grid.periods).without_first(cut)
    stretches = replace(
        stretches,
        element=row[stretches.element],
        first_off=by_new_kpis(stretches.first_off, np.inf),
        sums=Sums.join([stretches.sums], lambda own: by_new_kpis(own[0])),
    )
    figures = by_new_kpis(artefacts.figures, np.nan)
    artefacts = Artefacts(row[artefacts.element], artefacts.period - cut, figures)
    is_kept = (artefacts.element >= 0) & (artefacts.period >= 0)
    new.take_up(stretches.take(stretches.element >= 0), artefacts.take(is_kept))
    return new


def _copy_rows(source: NDArray[Any], target: NDArray[Any], place: Indices) -> None:
    if np.array_equal(place, np.arange(len(target))):  # as usual, and then it needs no gathering
        target[:] = source
    else:
        target[place[place >= 0]] = source[place >= 0]


def _still_of_use(stretches: Stretches, periods: int) -> Stretches:
    return stretches.notable(keep=stretches.stop >= periods - GAP_PERIODS)


def _places(names: Sequence[object], among: Sequence[object]) -> Indices:
    """-1 for a name that is not there."""
    place = {name: number for number, name in enumerate(among)}
    return np.array([place.get(name, -1) for name in names], np.intp)


def _sites(topology: Topology) -> list[str]:
    sites = topology.elements.get_column("site", default=pl.Series())
    return sites.drop_nulls().unique().sort().to_list()
