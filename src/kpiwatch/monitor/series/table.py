"""Rows by element and time, as a folder of parts. Of two rows for the same, the later counts.

A part's name is all the catalogue there is, so storing one takes nothing but a rename.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY

KEYS = ["element", "time"]
_NO_ROWS = pl.Schema({"element": pl.String(), "time": pl.Int64()})
_HELD_BYTES = 128 << 20
_MOST_PARTS = 12  # of a day that is not over
Merge = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True, order=True)
class Part:
    """It lies within one day of UTC. `number` is when it was stored, in microseconds."""

    number: int
    first: int  # the time of its earliest row
    last: int

    @property
    def name(self) -> str:
        return f"{self.first}_{self.last}_{self.number}.parquet"


def last_row_wins(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.unique(KEYS, keep="last")


class Table:
    """Any thread may use it. `merge` is given rows in the order in which they were stored."""

    def __init__(
        self, workspace: Workspace, name: str, merge: Merge = last_row_wins, row_group: int = 4_096
    ) -> None:
        self._row_group = row_group  # reading one element reads so many rows of each part
        self._workspace, self._folder, self._merge = workspace, workspace.store / name, merge
        named = (map(int, path.stem.split("_")) for path in self._folder.glob("*_*_*.parquet"))
        self.parts = tuple(sorted(Part(number, first, last) for first, last, number in named))
        self._lock = threading.Lock()

    def scan(self, part: Part) -> pl.LazyFrame:
        return pl.scan_parquet(self._folder / part.name, glob=False, hive_partitioning=False)

    def within(self, start: int, end: int) -> list[Part]:
        return [part for part in self.parts if part.first < end and part.last >= start]

    def read(self, start: int, end: int, *wanted: pl.Expr) -> pl.DataFrame:
        """The rows of this time that meet the conditions, in no order."""
        during = pl.col("time").is_between(start, end, closed="left")
        return self.query(start, end, lambda parts: self._merged(parts, during, *wanted))

    def query(
        self, start: int, end: int, ask: Callable[[list[Part]], pl.DataFrame]
    ) -> pl.DataFrame:
        """It is asked again if compaction took a part away meanwhile."""
        while parts := self.within(start, end):
            try:
                return ask(parts)
            except (OSError, pl.exceptions.PolarsError):
                if set(parts) <= set(self.parts):
                    raise
        return _NO_ROWS.to_frame()

    @contextmanager
    def writing(self) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Yield a function that takes rows, in any order and from any thread."""
        with TemporaryDirectory(dir=self._workspace.scratch) as scratch:
            spool = _Spool(Path(scratch))
            yield spool.add
            for _, pieces in sorted(spool.days.items()):
                rows = pl.concat(pieces, how="diagonal").collect()
                self._store(self._merge(rows) if rows.select(KEYS).is_duplicated().any() else rows)

    def compact(self, is_settled: Callable[[Part], bool], watermark: int) -> None:
        """Make one part of a day's. A crash leaves rows twice, which merging undoes."""
        days: dict[int, list[Part]] = defaultdict(list)
        for part in self.parts:
            days[part.first // DAY].append(part)
        for day, own in days.items():
            parts = list(takewhile(is_settled, own))
            if len(parts) > (1 if (day + 1) * DAY <= watermark else _MOST_PARTS):
                merged = self._store(self._merged(parts), parts[-1].number)
                self._remove([part for part in parts if part != merged])

    def drop_before(self, time: int) -> None:
        self._remove([part for part in self.parts if part.last < time])

    def _merged(self, parts: Sequence[Part], *wanted: pl.Expr) -> pl.DataFrame:
        each = (self.scan(part).filter(*wanted) if wanted else self.scan(part) for part in parts)
        rows = pl.concat(each, how="diagonal").collect()
        in_time = sorted(parts, key=lambda part: part.first)
        overlap = any(earlier.last >= later.first for earlier, later in pairwise(in_time))
        return self._merge(rows) if overlap else rows

    def _store(self, rows: pl.DataFrame, number: int | None = None) -> Part:
        first, last = rows.select(pl.min("time").alias("first"), pl.max("time")).row(0)
        rows = rows.sort(KEYS)
        with self._lock:
            latest = self.parts[-1].number if self.parts else 0
            part = Part(number or max(int(self._workspace.clock() * 1e6), latest + 1), first, last)
            with self._workspace.writing(self._folder / part.name) as draft:
                rows.write_parquet(draft, compression_level=1, row_group_size=self._row_group)
            self.parts = tuple(sorted({*self.parts, part}))
        return part

    def _remove(self, parts: Sequence[Part]) -> None:
        """The oldest first, so that what a crash leaves cannot outrank a correction."""
        with self._lock:
            self.parts = tuple(sorted(set(self.parts) - set(parts)))
        for part in parts:
            with suppress(FileNotFoundError):
                (self._folder / part.name).unlink()


class _Spool:
    """Rows by day. Months of a large fleet come by element, and do not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self.days: dict[int, list[pl.LazyFrame]] = defaultdict(list)
        self._folder, self._room, self._lock = folder, float(_HELD_BYTES), threading.Lock()

    def add(self, rows: pl.DataFrame) -> None:
        for (day,), own in rows.group_by(pl.col("time") // DAY):
            with self._lock:
                self._room -= own.estimated_size()
                piece = own.lazy()
                if self._room < 0:
                    path = self._folder / f"{day}_{len(self.days[day])}.arrow"
                    own.write_ipc(path)
                    piece = pl.scan_ipc(path, glob=False)
                self.days[day].append(piece)
