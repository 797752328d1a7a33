"""Small text files under the same header, held back so that many are read as one.

Recognising a table costs as much as reading megabytes of it, and a management system writes a
file for every period and counter group.
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.ingest import headings, limits
from kpiwatch.ingest.account import Notes, first_and_more
from kpiwatch.ingest.archives import File
from kpiwatch.ingest.counters.names import folded
from kpiwatch.ingest.delimited import open_delimited
from kpiwatch.ingest.layout import Layout
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.sources import is_named_as_correction
from kpiwatch.ingest.table import Table
from kpiwatch.settings import ReadSettings

_TELLING_ROWS = 4
_FILLED = 0.7  # of elements x times; some elements may have a longer period if it is less
_TELLING_NAME = re.compile("label|maintenance", re.IGNORECASE)  # may make it no KPI table


@dataclass
class Bundle:
    header: bytes
    files: list[File] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)
    size: int = 0

    def table(self, settings: ReadSettings, notes: Notes) -> Table:
        name = first_and_more([file.name for file in self.files])
        opener = partial(io.BytesIO, b"".join([self.header, *self.bodies]))
        return open_delimited(name, self.files[0].label, opener, settings, notes)

    def is_one_series(self, rows: Rows, settings: ReadSettings) -> bool:
        """Not if a file corrects another, or may have another period: then each is a table."""
        if rows.stamps.filter(rows.stamp_rows > 0)["text"].str.contains("^[0-9]{4}").n_unique() > 1:
            return False  # a file was saved with other dates, and a message may have to name it
        each = zip(*(run.keys_of(slice(None)) for run in rows.runs), strict=True)
        description, stamp, kpi, _ = map(np.concatenate, each)
        times = rows.stamps.select("day_first", "month_first").fill_null(0).to_numpy()
        keys = pl.DataFrame([description, times.sum(axis=1)[stamp], kpi])
        if keys.n_unique() < keys.height:
            return False
        if keys.height < _FILLED * math.prod(column.n_unique() for column in keys):
            return False
        if not any(map(_is_evenly_spaced, times[rows.stamp_rows > 0].T)):
            return False
        if _has_slower_element(description, times[stamp, 0]):
            return False
        last_rows = [body[body.rfind(b"\n", 0, len(body.rstrip())) + 1 :] for body in self.bodies]
        ends = replace(self, bodies=last_rows).table(settings, Notes()).whole()
        return all(ends[name].n_unique() == 1 for name in headings.having("period", ends.columns))

    def halves(self) -> list[Bundle]:
        middle = len(self.files) // 2
        parts = slice(middle), slice(middle, None)
        return [Bundle(self.header, self.files[part], self.bodies[part]) for part in parts]


class Bundles:
    """Calls `read` in such an order that a later file's values still replace an earlier one's."""

    def __init__(self, read: Callable[[Bundle], None]) -> None:
        self._read = read
        self._known: dict[bytes, tuple[set[str] | None, bytes]] = {}  # the KPIs, and separator
        self._held: dict[bytes, Bundle] = {}
        self._passed = "", b""  # the name and first line of the last file that was not held

    def holds(self, file: File) -> bool:
        if file.size > limits.SMALL_FILE_BYTES or _TELLING_NAME.search(file.label):
            return False
        first, end, body = file.read(limits.SMALL_FILE_BYTES).partition(b"\n")
        header = first + end
        if header not in self._known or len(header) + len(body) == limits.SMALL_FILE_BYTES:
            self._passed = file.name, header
            return False
        kpis, separator = self._known[header]
        if not _is_whole(body, separator) or is_named_as_correction(file.name):
            return False
        for other in [each for each in self._held if each != header]:
            if kpis is None or (theirs := self._known[other][0]) is None or kpis & theirs:
                self._read(self._held.pop(other))
        bundle = self._held.setdefault(header, Bundle(header))
        bundle.files.append(file)
        bundle.bodies.append(body if body.endswith(b"\n") else body + b"\n")
        bundle.size += len(body)
        if sum(each.size for each in self._held.values()) > 4 * limits.BATCH_BYTES:
            self._read(self._held.pop(max(self._held, key=lambda each: self._held[each].size)))
        return True

    def learn(self, table: Table, layout: Layout) -> None:
        """Of a table that was read alone. UTF-16 and headings over two lines cannot be cut so."""
        name, header = self._passed
        is_plain = b"\0" not in header and not header.count(b'"') % 2 and b"\r" not in header[:-2]
        if name == table.name and is_plain and table.separator and not (table.title or table.pivot):
            kpis = None if layout.kpi_name else {folded(each) for each in layout.values}
            self._known[header] = kpis, table.separator.encode()

    def flush(self) -> None:
        while self._held:
            self._read(self._held.pop(next(iter(self._held))))


def _is_evenly_spaced(times: NDArray[np.int64]) -> bool:
    """Gaps are allowed, but not a stretch at a wider spacing."""
    gaps = np.diff(np.unique(times))
    return not ((gaps[1:] == gaps[:-1]) & (gaps[1:] > gaps.min(initial=1 << 62))).any()


def _has_slower_element(element: NDArray[np.int32], times: NDArray[np.int64]) -> bool:
    rows = pl.DataFrame({"element": element, "time": times}).unique().sort("time")
    gaps = rows.group_by("element").agg(pl.col("time").diff().min(), pl.len())
    return gaps.filter(pl.col("len") > _TELLING_ROWS)["time"].n_unique() > 1


def _is_whole(body: bytes, separator: bytes) -> bool:
    """A file that is empty or cut off is reported under its own name."""
    if not body.strip() or body.count(b'"') % 2:
        return False
    *earlier, last = body.rsplit(b"\n", 2)[-2:]
    return not last or bool(earlier and last.count(separator) >= earlier[0].count(separator))
