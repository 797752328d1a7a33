"""Each element's neighbours (section III-B1): listed, nearest, or else most similar."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from kpiwatch.errors import examples
from kpiwatch.ingest.account import counted
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.places import EARTH_KM, on_the_sphere
from kpiwatch.panel.statistics import mean, or_else

NOBODY = -1
type Lists = dict[str, list[str]]
_STRAY_KM = 300.0  # from every other place in the network
_MOST_COMPARED = 4_096  # similar elements are sought within runs of so many, to stay linear


@dataclass(frozen=True)
class Graph:
    neighbours: Indices  # [element, place], the nearest first; NOBODY pads
    kilometres: Floats  # the same shape; NaN without positions
    positions: Floats  # [element, latitude or longitude]
    order: Indices  # elements that follow each other in it have many neighbours in common
    notes: tuple[str, ...]


def build_graph(
    names: pl.Series, positions: Floats, signatures: Floats, listed: Lists | None, most: int
) -> Graph:
    """`signatures` is some history: [element, period]."""
    notes: list[str] = []
    positions = _mended(names, positions, notes)
    points, placed = on_the_sphere(positions), ~np.isnan(positions[:, 0])
    neighbours = np.full((len(names), min(most, len(names) - 1)), NOBODY)
    if listed is not None:
        _fill_from_list(neighbours, names, listed, notes)
    order = np.arange(len(names))
    if placed.sum() > 1:
        rows, tree = np.flatnonzero(placed), KDTree(points[placed])
        order = np.concatenate([rows[tree.indices], np.flatnonzero(~placed)])
        wanted = np.flatnonzero(neighbours[rows, 0] == NOBODY)
        nearest = _nearest(tree, wanted, min(most, len(rows) - 1))
        neighbours[rows[wanted], : nearest.shape[1]] = rows[nearest]
    if (alone := neighbours[:, 0] == NOBODY).any():
        _fill_with_similar(neighbours, alone, signatures)
        which = f"{counted(alone.sum(), 'element')} ({examples(names.filter(alone))})"
        notes.append(
            f"There is no position or listed neighbour for {which}, so the elements with the most "
            "similar history stand in. Give --elements with latitude and longitude."
        )
    if len(names) <= most:
        notes.append(f"There are fewer than {most} neighbours to be had, so all others are used.")
    neighbours = neighbours[:, : (neighbours != NOBODY).sum(axis=1).max()]
    return Graph(neighbours, _kilometres(points, neighbours), positions, order, tuple(notes))


def _kilometres(points: Floats, neighbours: Indices) -> Floats:
    kilometres = np.empty(neighbours.shape, np.float32)
    for place, others in enumerate(neighbours.T):
        chord = np.linalg.norm(points - points[others], axis=1)
        kilometres[:, place] = 2 * EARTH_KM * np.arcsin(np.minimum(chord / 2, 1))
    return kilometres


def _mended(names: pl.Series, positions: Floats, notes: list[str]) -> Floats:
    """0, 0 is how exports write "unknown". A stray that fits in once it is swapped was swapped."""
    positions = positions.copy()
    positions[np.isnan(positions).any(axis=1) | (positions == 0).all(axis=1)] = np.nan
    rows = np.flatnonzero(~np.isnan(positions[:, 0]))
    if len(rows) < 3:
        return positions
    middle = on_the_sphere(np.median(positions[rows], axis=0, keepdims=True))
    as_given, swapped = (
        EARTH_KM * np.linalg.norm(on_the_sphere(positions[rows, ::step]) - middle, axis=1)
        for step in (1, -1)
    )
    reach = 3 * np.median(as_given) + _STRAY_KM / 10
    if len(wrong := rows[(as_given > max(reach, _STRAY_KM)) & (swapped < reach)]):
        positions[wrong] = positions[wrong, ::-1]
        notes.append(
            f"Latitude and longitude look swapped for {counted(len(wrong), 'element')} "
            f"({examples(names.gather(wrong))}), and were swapped back."
        )
    return positions


def _nearest(tree: KDTree, rows: Indices, count: int) -> Indices:
    """Co-sited cells are all at distance zero, so a cell may not even be among its own nearest."""
    nearest = np.empty((len(rows), count), np.intp)
    for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // 10_000):
        found = tree.query(tree.data[rows[part]], count + 1)[1].reshape(len(part), count + 1)
        itself_last = np.argsort(found == rows[part, None], axis=1, kind="stable")
        nearest[part] = np.take_along_axis(found, itself_last[:, :count], axis=1)
    return nearest


def _fill_from_list(neighbours: Indices, names: pl.Series, listed: Lists, notes: list[str]) -> None:
    pairs = [(element, other) for element, others in listed.items() for other in others]
    table = pl.DataFrame(pairs, dict.fromkeys(("element", "neighbour"), pl.String), orient="row")
    rows = table.select(pl.all().cast(pl.Enum(names), strict=False).to_physical())
    if unknown := sorted({*table["element"], *table["neighbour"]} - set(names)):
        which = f"{counted(len(unknown), 'element')} ({examples(unknown)})"
        notes.append(f"The neighbour list names {which} that the data lacks.")
    rows = rows.drop_nulls().filter(pl.col("element") != pl.col("neighbour"))
    rows = rows.unique(maintain_order=True).with_columns(
        place=pl.int_range(pl.len()).over("element")
    )
    element, neighbour, place = rows.filter(pl.col("place") < neighbours.shape[1]).to_numpy().T
    neighbours[element, place] = neighbour


def _fill_with_similar(neighbours: Indices, wanted: Mask, signatures: Floats) -> None:
    centred = or_else(signatures - mean(signatures)[:, None], 0)
    units = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)
    for run in np.array_split(np.arange(len(units)), -(-len(units) // _MOST_COMPARED)):
        rows = run[wanted[run]]
        correlation = np.where(rows[:, None] == run, -np.inf, units[rows] @ units[run].T)
        count = min(neighbours.shape[1], len(run) - 1)
        neighbours[rows, :count] = run[np.argsort(-correlation, axis=1, kind="stable")[:, :count]]
