"""Rows by element and time, as Parquet files of one day of UTC, or of more for a history."""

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
_PART_VALUES = 8_000_000  # as many days of a history go in one part as hold no more
_MOST_DAYS = 32  # as a part is written anew for each day that it loses
type Merge = Callable[[pl.DataFrame], pl.DataFrame]


def during(start: int, end: int) -> pl.Expr:
    return pl.col("time").is_between(start, end, closed="left")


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
        return self.query(
            start, end, lambda parts: self._merged(parts, during(start, end), *wanted)
        )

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
    def writing(
        self, start: int, end: int, values: int
    ) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Yield a function that takes rows of this time, each once, with about so many values.

        A part of several days lies beneath any that it overlaps, so compaction can pass it by.
        """
        days = 1
        if end - start > 2 * DAY and not self.within(start, end):
            days = min(max(1, _PART_VALUES * (end - start) // DAY // max(1, values)), _MOST_DAYS)
        with TemporaryDirectory(dir=self._workspace.scratch) as scratch:
            spool = _Spool(Path(scratch), days * DAY)
            yield spool.add
            for rows in spool.by_part():
                self._store(rows)

    def drop_before(self, time: int) -> None:
        """By whole days of UTC. What is left of a history's part stays beneath its corrections."""
        day = time // DAY * DAY
        for part in self.within(day, day):
            self._store(self._merged([part], pl.col("time") >= day), part.number)
        self._remove([part for part in self.parts if part.first < day])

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
    """Rows by part. Months of a large fleet come by element, and do not fit in memory."""

    def __init__(self, folder: Path, part_seconds: int) -> None:
        self._parts: dict[int, list[pl.DataFrame | Path]] = defaultdict(list)
        self._folder, self._part_seconds, self._room = folder, part_seconds, float(_HELD_BYTES)

    def add(self, rows: pl.DataFrame) -> None:
        for (part,), own in rows.group_by(pl.col("time") // self._part_seconds):
            self._room -= own.estimated_size()
            path = self._folder / f"{part}_{len(self._parts[part])}.arrow"
            if self._room < 0:
                own.write_ipc(path)
            self._parts[part].append(path if self._room < 0 else own)

    def by_part(self) -> Iterator[pl.DataFrame]:
        for _, pieces in sorted(self._parts.items()):
            each = (
                pl.read_ipc(own.read_bytes()) if isinstance(own, Path) else own for own in pieces
            )
            yield pl.concat(each, how="diagonal")
