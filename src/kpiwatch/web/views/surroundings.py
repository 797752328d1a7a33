"""What lies around some elements: for a map, and to compare one with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kpiwatch.incidents.topology import UNKNOWN, Topology
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.places import EARTH_KM

_MAPPED = ("element", "site", "latitude", "longitude", "azimuth")
_MOST_MARKED, _MOST_OTHERS = 900, 600
_NEAREST_PLACES, _AROUND = 7, 1.25  # the second is times the marked ones' own reach
_MOST_SIBLINGS, _MOST_NEIGHBOURS = 8, 3


def footprint(topology: Topology, names: Sequence[str]) -> dict[str, Any] | None:
    """None if none of them has a position."""
    elements, points = topology.elements, topology.points
    is_named = np.zeros(len(points), np.bool_)
    is_named[[topology.rows[name] for name in names if name in topology.rows]] = True
    marked = np.flatnonzero(is_named & ~np.isnan(points[:, 0]))
    if not len(marked):
        return None
    marked = marked[np.linspace(0, len(marked) - 1, min(len(marked), _MOST_MARKED)).astype(np.intp)]
    away = _kilometres(points, points[marked].mean(axis=0))
    places = np.unique(away[~np.isnan(away)])[:_NEAREST_PLACES]
    near = np.flatnonzero((away <= max(_AROUND * away[marked].max(), places[-1])) & ~is_named)
    rows = np.concatenate([marked, near[np.argsort(away[near], kind="stable")[:_MOST_OTHERS]]])
    # Row by row, as a query would queue behind those of the scoring.
    each = ((row, elements.row(row, named=True)) for row in sorted(rows.tolist()))
    cells = [
        {key: own[key] for key in _MAPPED if key in own} | {"is_affected": bool(is_named[row])}
        for row, own in each
    ]
    return {"cells": cells, "unplaced": len(names) - len(marked)}


def company(topology: Topology, row: int) -> list[dict[str, Any]]:
    """The other cells of its site, and one of each nearest site, of its own band if possible."""
    away, site = _kilometres(topology.points, topology.points[row]), topology.site
    others, sector = np.arange(len(site)) != row, topology.sector
    is_sibling = others & (site == site[row]) & (site != UNKNOWN)
    siblings = np.flatnonzero(is_sibling)
    siblings = siblings[np.argsort(sector[siblings] != sector[row], kind="stable")]
    is_near = ~np.isnan(away)
    if not is_near.any():
        is_near = (topology.area == topology.area[row]) & (topology.area != UNKNOWN)
    near = np.flatnonzero(is_near & others & ~is_sibling)
    near = near[np.lexsort((topology.band[near] != topology.band[row], away[near]))]
    _, firsts = np.unique(np.where(site[near] == UNKNOWN, -2 - near, site[near]), return_index=True)

    def described(rows: Indices, relation: str) -> list[dict[str, Any]]:
        each = zip(rows.tolist(), np.nan_to_num(away[rows]).tolist(), strict=True)
        return [
            {"element": topology.names[r], "relation": relation, "kilometres": km} for r, km in each
        ]

    neighbours = near[np.sort(firsts)[:_MOST_NEIGHBOURS]]
    relation = "same area" if np.isnan(away[row]) else "neighbour"
    return described(siblings[:_MOST_SIBLINGS], "same site") + described(neighbours, relation)


def _kilometres(points: Floats, origin: Floats) -> Floats:
    return EARTH_KM * np.linalg.norm(points - origin, axis=1)
