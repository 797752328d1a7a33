"""Merging the sorted runs into blocks of the panel, a few elements at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpiwatch.ingest.codebook import Occurrences
from kpiwatch.ingest.counters.recipe import Recipe
from kpiwatch.ingest.duplicates import Tally
from kpiwatch.ingest.identity import Elements
from kpiwatch.ingest.kernels import Codes, Values, add_rows, place_rows, survey
from kpiwatch.ingest.rows import Rows, Run
from kpiwatch.ingest.shelf import Shelf, Stored
from kpiwatch.ingest.timeline import Timeline
from kpiwatch.panel import Status, TimeGrid, block_size, sample_size
from kpiwatch.panel.arrays import Floats, Mask
from kpiwatch.resources import map_shards


@dataclass(frozen=True)
class Part:
    """Some elements' part of the panel."""

    values: Stored
    status: Stored
    terms: Stored | None  # of the recipe's ratios, while a roll-up is still to come


@dataclass(frozen=True)
class Block(Part):
    """With what `survey` and `Tally` found in it."""

    statistics: NDArray[np.float64]
    digest: NDArray[np.uint64]
    tally: Tally
    suspect_rows: int


@dataclass(frozen=True)
class Blocks[Kept: Part]:
    """The panel. Element `e` is number `place[e] % size` in block `place[e] // size`."""

    blocks: list[Kept]
    place: Codes
    size: int

    def stretches(self, rows: NDArray[np.intp]) -> Iterator[tuple[slice, Kept, slice]]:
        """Cut the rows into stretches that lie side by side in one block."""
        places = self.place[rows]
        cuts = np.flatnonzero((np.diff(places, prepend=-2) != 1) | (places % self.size == 0))
        for first, stop in zip(cuts, np.append(cuts, len(rows))[1:], strict=True):
            block, start = divmod(int(places[first]), self.size)
            yield slice(first, stop), self.blocks[block], slice(start, start + stop - first)

    def take(self, rows: NDArray[np.intp]) -> tuple[Values, NDArray[np.uint8]]:
        """The values and the status of these elements."""
        like = self.blocks[0].values
        values = np.empty((len(rows), *like.shape[1:]), like.dtype)
        status = np.empty(values.shape[:2], np.uint8)
        for here, block, there in self.stretches(rows):
            values[here], status[here] = block.values[there], block.status[there]
        return values, status


def as_single(values: Values) -> Floats:
    """What 32 bits cannot hold is missing."""
    if values.dtype == np.float32:
        return values
    return np.where(np.abs(values) <= np.finfo(np.float32).max, values, np.nan).astype(np.float32)


def make_block(
    counters: tuple[Values, Mask, NDArray[np.uint8]],
    recipe: Recipe,
    grid: TimeGrid,
    with_terms: bool,
    shelf: Shelf,
    keeps_precision: bool = False,
) -> Block:
    """`counters` are the values, the rows that are suspect, and how each row was repeated."""
    readings, is_suspect, repeats = counters
    made, terms = recipe.make(readings, grid, with_terms)
    values = as_single(made)
    present, statistics, digest = survey(values)
    status = present.copy()
    if recipe.cumulative:  # a reading that cannot be trusted spoils the next rise too
        is_suspect[:, 1:] |= is_suspect[:, :-1].copy()
    status[is_suspect & (present > 0)] = Status.SUSPECT
    values = np.where(np.isnan(values), np.nan, made) if keeps_precision else values
    kept = shelf.put(values), shelf.put(status), None if terms is None else shelf.put(terms)
    suspect_rows = np.count_nonzero(status == Status.SUSPECT)
    return Block(*kept, statistics, digest, Tally.of(present, repeats), int(suspect_rows))


@dataclass(frozen=True)
class _Piece:
    """A block's rows from one run. `origin` differs between files."""

    origin: int
    element: Codes
    rest: tuple[Codes, Codes, Codes, Values]  # as the kernels take them
    is_suspect: Mask

    def only(self, rows: Mask) -> _Piece:
        period, kpi, columns, values = self.rest
        rest = period[rows], kpi[rows], columns, values[rows]
        return _Piece(self.origin, self.element[rows], rest, self.is_suspect[rows])


class Assembly:
    """`columns[table]` gives the place among the recipe's counters of each of its own, or -1."""

    def __init__(
        self,
        tables: list[Rows],
        timeline: Timeline,
        elements: Elements,
        columns: list[Codes],
        recipe: Recipe,
        duplicates: str | None,
    ) -> None:
        self._tables, self._timeline, self._columns = tables, timeline, columns
        self._duplicates = duplicates
        self._type = np.float64 if any(table.is_precise for table in tables) else np.float32
        self._shape = timeline.grid.periods, len(recipe.counters)
        self._size = block_size(self._shape[0] * max(len(recipe.counters), len(recipe.kpis)))
        self._place = np.argsort(elements.order).astype(np.int32)
        self._count = -(-len(self._place) // self._size)
        self._places = {
            descriptions: np.where(row < 0, -1, self._place[row])
            for descriptions, row in elements.row_of.items()
        }
        self._bounds = [[self._find_blocks(table, run) for run in table.runs] for table in tables]
        self._sampled = min(sample_size(math.prod(self._shape)), len(self._place))
        self._first = [self._counters(block) for block in range(-(-self._sampled // self._size))]

    def first_counters(self) -> Values:
        """Those of the first elements, as they were read."""
        return np.concatenate([values for values, _, _ in self._first])[: self._sampled]

    def run(
        self, recipe: Recipe, with_terms: bool, shelf: Shelf, keeps_precision: bool = False
    ) -> Blocks[Block]:
        def make(block: int) -> Block:
            counters = self._first[block] if block < len(self._first) else self._counters(block)
            return make_block(
                counters, recipe, self._timeline.grid, with_terms, shelf, keeps_precision
            )

        return Blocks(list(map_shards(make, range(self._count))), self._place, self._size)

    def _find_blocks(self, table: Rows, run: Run) -> tuple[Codes, Codes]:
        """The first row in the run, and the row past the last, that each block needs."""
        codes, starts = run.stretches()
        block = self._places[table.descriptions][codes] // self._size
        # Skipped rows have block -1, which lands in the spare place at the end.
        first = np.full(self._count + 1, starts[-1], np.int32)
        stop = np.zeros(self._count + 1, np.int32)
        np.minimum.at(first, block, starts[:-1])
        np.maximum.at(stop, block, starts[1:])
        return first, stop

    def _counters(self, block: int) -> tuple[Values, Mask, NDArray[np.uint8]]:
        """A suspect value counts only where there is no other, whichever came later."""
        count = min(self._size, len(self._place) - block * self._size)
        repeats = np.zeros((count, self._shape[0]), np.uint8)
        suspect: list[_Piece] = []

        def reliable() -> Iterator[_Piece]:
            for piece in self._pieces(block):
                if piece.is_suspect.any():
                    suspect.append(piece.only(piece.is_suspect))
                    piece.element[piece.is_suspect] = -1
                yield piece

        values = self._placed(reliable(), repeats)
        if not suspect:
            return values, np.zeros(repeats.shape, np.bool_), repeats
        others = self._placed(suspect, repeats)
        stands_in = np.isnan(values) & ~np.isnan(others)
        values[stands_in] = others[stands_in]
        return values, np.logical_or.reduce(stands_in, axis=2), repeats

    def _placed(self, pieces: Iterable[_Piece], repeats: NDArray[np.uint8]) -> Values:
        shape = len(repeats), *self._shape
        if self._duplicates in ("mean", "sum"):
            totals = np.zeros((*shape, 3))
            for piece in pieces:
                add_rows(totals, piece.element, *piece.rest, repeats, piece.origin)
            total, count = totals[..., 0], totals[..., 1]
            total /= np.maximum(count, 1) if self._duplicates == "mean" else 1
            return np.where(count > 0, total, np.nan)
        values = np.full(shape, np.nan, self._type)
        is_one_file = len(self._tables) == 1 and not self._tables[0].layout.is_xml
        origins = np.zeros((0, 0, 0) if is_one_file else shape, np.int32)
        for piece in pieces:
            place_rows(values, piece.element, *piece.rest, repeats, origins, piece.origin)
        return values

    def _pieces(self, block: int) -> Iterator[_Piece]:
        """The block's rows from every run, in the order of the input."""
        origin = 0
        for index, table in enumerate(self._tables):
            places, occurrences = self._places[table.descriptions], Occurrences()
            for number, (first, stop) in enumerate(self._bounds[index]):
                origin += number == 0 or table.layout.is_xml
                rows, run = slice(first[block], stop[block]), table.runs[number]
                if rows.start >= rows.stop:
                    continue
                description, stamp, kpi, is_suspect = run.keys_of(rows)
                element = places.take(description) - np.int32(block * self._size)
                element[element >= self._size] = -1
                period = self._periods(index, element, stamp, kpi, occurrences)
                rest = period, kpi, self._columns[index], run.values[rows]
                yield _Piece(origin, element, rest, is_suspect)

    def _periods(
        self, table: int, element: Codes, stamp: Codes, kpi: Codes, occurrences: Occurrences
    ) -> Codes:
        """In the repeated autumn hour, an element's second row goes to the second hour."""
        first, second = self._timeline.periods[table]
        period: Codes = first.take(stamp)
        if (repeated := first != second).any():
            rows = np.flatnonzero(repeated[stamp])
            again = rows[occurrences.number(element[rows], period[rows], kpi[rows]) % 2 == 1]
            period[again] = second[stamp[again]]
        return period
