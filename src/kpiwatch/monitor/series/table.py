"""Rows by element and time, as Parquet files that each lie within one day of UTC."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from kpiwatch.monitor.series.parts import Part, PartFolder
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY

KEYS = ["element", "time"]
_NO_ROWS = pl.Schema({"element": pl.String(), "time": pl.Int64()})
_HELD_BYTES = 128 << 20
_MOST_PARTS = 12  # of a day that is not over
type Merge = Callable[[pl.DataFrame], pl.DataFrame]


class Table(PartFolder):
    """`merge` is given rows in the order in which they were stored."""

    def __init__(
        self, workspace: Workspace, name: str, merge: Merge, row_group: int = 4_096
    ) -> None:
        super().__init__(workspace, name, ".parquet")
        self._merge = merge
        self._row_group = row_group  # reading one element reads so many rows of each part

    def scan(self, part: Part) -> pl.LazyFrame:
        return pl.scan_parquet(self._path(part), glob=False, hive_partitioning=False)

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
            except OSError, pl.exceptions.PolarsError:
                if set(parts) <= set(self.parts):
                    raise
        return _NO_ROWS.to_frame()

    @contextmanager
    def writing(self) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Yield a function that takes rows, in any order and from any thread."""
        with TemporaryDirectory(dir=self._workspace.scratch) as scratch:
            spool = _Spool(Path(scratch))
            yield spool.add
            for rows in spool.by_day():
                self._store(self._merge(rows) if rows.select(KEYS).is_duplicated().any() else rows)

    def compact(self, is_settled: Callable[[Part], bool], watermark: int) -> None:
        """Make one part of a day's. A crash leaves rows twice, which merging undoes."""
        for day, own in self.by_day().items():
            parts = list(takewhile(is_settled, own))
            if len(parts) > (1 if day + DAY <= watermark else _MOST_PARTS):
                merged = self._store(self._merged(parts), parts[-1].number)
                self._remove([part for part in parts if part != Part(parts[-1].number, *merged)])

    def _merged(self, parts: Sequence[Part], *wanted: pl.Expr) -> pl.DataFrame:
        each = (self.scan(part).filter(*wanted) if wanted else self.scan(part) for part in parts)
        rows = pl.concat(each, how="diagonal").collect()
        in_time = sorted(parts, key=lambda part: part.first)
        overlap = any(earlier.last >= later.first for earlier, later in pairwise(in_time))
        return self._merge(rows) if overlap else rows

    def _store(self, rows: pl.DataFrame, number: int | None = None) -> tuple[int, int]:
        first, last = rows.select(pl.min("time").alias("first"), pl.max("time")).row(0)
        rows = rows.sort(KEYS)
        with self._storing(first, last, number) as draft:
            rows.write_parquet(draft, compression_level=1, row_group_size=self._row_group)
        return first, last


class _Spool:
    """Rows by day. Months of a large fleet come by element, and do not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self._days: dict[int, list[pl.DataFrame | Path]] = defaultdict(list)
        self._folder, self._room, self._lock = folder, float(_HELD_BYTES), threading.Lock()

    def add(self, rows: pl.DataFrame) -> None:
        for (day,), own in rows.group_by(pl.col("time") // DAY):
            with self._lock:
                self._room -= own.estimated_size()
                path = self._folder / f"{day}_{len(self._days[day])}.arrow"
                if self._room < 0:
                    own.write_ipc(path)
                self._days[day].append(path if self._room < 0 else own)

    def by_day(self) -> Iterator[pl.DataFrame]:
        for _, pieces in sorted(self._days.items()):
            each = (
                pl.read_ipc(own.read_bytes()) if isinstance(own, Path) else own for own in pieces
            )
            yield pl.concat(each, how="diagonal")
