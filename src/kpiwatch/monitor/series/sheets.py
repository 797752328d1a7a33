"""Dense arrays of [element, time, layer, column], from which one element's months come at once.

Parquet would have to be decoded, a row group of every day's file, for each chart.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from kpiwatch.monitor.series.parts import Part, PartFolder
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY

type Times = NDArray[np.int64]
_LONGEST_CUT_BY_DAY = 16 * DAY  # a look back is kept whole, as it would make thousands of files
_MOST_PARTS = 200  # of a day that is not over


@dataclass(frozen=True)
class _Sheet:
    rows: dict[str, int]
    times: Times
    columns: dict[str, int]
    values: Any  # mapped, so it can still be read once the file is removed


class Sheets(PartFolder):
    """One thread writes at a time, or several write different elements."""

    def __init__(self, workspace: Workspace, name: str, blank: NDArray[Any]) -> None:
        """`blank` has a value for each layer, which stands for none."""
        super().__init__(workspace, name, ".safetensors")
        self._blank, self._opened = blank[:, None], dict[Part, _Sheet]()

    def write(
        self, names: Sequence[str], times: Times, columns: Sequence[str], values: NDArray[Any]
    ) -> None:
        if not len(times):
            return
        labels = {"elements": json.dumps(list(names)), "columns": json.dumps(list(columns))}
        is_cut = times[-1] - times[0] <= _LONGEST_CUT_BY_DAY
        for first, stop in pairwise(_edges(np.diff(times // DAY) * is_cut)):
            arrays = {"times": times[first:stop], "values": values[:, first:stop]}
            content = save({n: np.ascontiguousarray(each) for n, each in arrays.items()}, labels)
            with self._storing(int(times[first]), int(times[stop - 1])) as draft:
                draft.write_bytes(content)

    def columns(self, start: int, end: int) -> list[str]:
        return list({name: 0 for sheet in self._sheets(start, end) for name in sheet.columns})

    def read(self, names: Sequence[str], times: Times, columns: Sequence[str]) -> NDArray[Any]:
        found = np.empty(
            (len(names), len(times), len(self._blank), len(columns)), self._blank.dtype
        )
        found[...] = self._blank
        for sheet in self._sheets(times[0], times[-1] + 1) if len(times) else ():
            runs = _runs([sheet.rows.get(name) for name in names])
            if not runs:
                continue
            places = np.searchsorted(times, sheet.times).clip(max=len(times) - 1)
            theirs = np.flatnonzero(times[places] == sheet.times)
            lacking = [at for at, name in enumerate(columns) if name not in sheet.columns]
            wanted = [sheet.columns.get(name, 0) for name in columns]
            for at, row, length in runs:
                own = sheet.values[row : row + length].take(theirs, axis=1).take(wanted, axis=3)
                own[..., lacking] = self._blank
                found[at : at + length, places[theirs]] = own
        return found

    def compact(self, watermark: int) -> None:
        """Make one part of a day's. It says what they said together, so a crash does no harm."""
        for day, parts in self.by_day().items():
            if len(parts) > (1 if day + DAY <= watermark else _MOST_PARTS):
                sheets = list(map(self._sheet, parts))
                names = sorted({*sheet.rows for sheet in sheets})
                times = np.unique(np.concatenate([sheet.times for sheet in sheets]))
                columns = self.columns(day, day + DAY)
                self.write(names, times, columns, self.read(names, times, columns))
                self._remove(parts)

    def _remove(self, parts: Sequence[Part]) -> None:
        super()._remove(parts)
        kept = set(self.parts)
        self._opened = {part: own for part, own in self._opened.copy().items() if part in kept}

    def _sheets(self, start: int, end: int) -> list[_Sheet]:
        """The oldest first. It tries again if compaction took a part away meanwhile."""
        while True:
            parts = self.within(start, end)
            try:
                return list(map(self._sheet, parts))
            except OSError, SafetensorError:
                if set(parts) <= set(self.parts):
                    raise

    def _sheet(self, part: Part) -> _Sheet:
        with suppress(KeyError):
            return self._opened[part]
        file = safe_open(self._path(part), "numpy")
        rows, columns = (_places(file.metadata()[key]) for key in ("elements", "columns"))
        sheet = _Sheet(rows, file.get_tensor("times"), columns, file.get_slice("values"))
        return self._opened.setdefault(part, sheet)


@lru_cache(maxsize=16)  # day after day has the same elements
def _places(names: str) -> dict[str, int]:
    return {name: place for place, name in enumerate(json.loads(names))}


def _edges(changes: NDArray[Any]) -> list[int]:
    return [0, *(np.flatnonzero(changes) + 1).tolist(), len(changes) + 1]


def _runs(rows: list[int | None]) -> list[list[int]]:
    """The place, first row and length of each stretch of rows that lie side by side."""
    runs: list[list[int]] = []
    for at, row in enumerate(rows):
        if row is None:
            continue
        if runs and at - runs[-1][0] == row - runs[-1][1] == runs[-1][2]:
            runs[-1][2] += 1
        else:
            runs.append([at, row, 1])
    return runs
