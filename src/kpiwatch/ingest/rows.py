"""The one pass over the input: rows become runs of codes and numbers, sorted by element.

Elements that are neighbours by name are neighbours in every run. So whatever the order of the
rows, a block of elements can later be put together from one stretch of each run.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import stamps
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.codebook import Codebook, Occurrences, add_counts
from kpiwatch.ingest.descriptions import FILE, REPEAT, TOTAL, Descriptions
from kpiwatch.ingest.kernels import Codes, sort_rows
from kpiwatch.ingest.layout import Layout
from kpiwatch.ingest.numerals import Numerals
from kpiwatch.ingest.shelf import Shelf, Stored
from kpiwatch.ingest.table import Batches, Table, as_text, check_width
from kpiwatch.panel.arrays import Mask
from kpiwatch.resources import resources
from kpiwatch.settings import ReadSettings

_STATED_ROWS = r"(?i)^(?:total|共)\W*([0-9][0-9,]{0,14})\s*(?:records?|rows?|条)"


@dataclass(frozen=True)
class Run:
    """A batch of rows. Those of description `codes[i]` lie from `starts[i]` to `starts[i + 1]`."""

    keys: Stored  # [row, (description, stamp, first KPI)]; the last is inverted in a suspect row
    values: Stored  # [row, column]
    index: Stored  # [(code, start), description], and last the end
    recoding: tuple[Codes, Codes, Codes] | None = None  # from a shard's own codes to the table's

    def stretches(self) -> tuple[Codes, Codes]:
        """`codes` and `starts`."""
        codes, starts = self.index[:]
        return (self.recoding[0][codes[:-1]] if self.recoding else codes[:-1]), starts

    def keys_of(self, rows: slice) -> tuple[Codes, Codes, Codes, Mask]:
        """The three keys, and which rows are suspect."""
        description, stamp, kpi = np.ascontiguousarray(self.keys[rows].T)
        if (is_suspect := kpi < 0).any():
            kpi = np.where(is_suspect, ~kpi, kpi)
        if self.recoding:
            each = zip(self.recoding, (description, stamp, kpi), strict=True)
            description, stamp, kpi = (codes.take(own) for codes, own in each)
        return description, stamp, kpi, is_suspect


@dataclass
class Rows:
    """All that is kept of one table. `stamp_rows` counts the rows of each of `stamps`."""

    name: str
    layout: Layout
    descriptions: Descriptions
    runs: list[Run] = field(default_factory=list)
    stamps: pl.DataFrame = field(default_factory=pl.DataFrame)
    stamp_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    kpis: list[str | None] = field(default_factory=list)
    percent: set[str] = field(default_factory=set)

    @property
    def count(self) -> int:
        return int(self.stamp_rows.sum())

    @property
    def values(self) -> int:
        return sum(run.values.shape[0] * run.values.shape[1] for run in self.runs)

    @property
    def room(self) -> int:
        """The most rows that one element can have."""
        return int(np.count_nonzero(self.stamp_rows)) * (
            len(self.kpis) if self.layout.kpi_name else 1
        )

    @property
    def is_precise(self) -> bool:
        return any(run.values.dtype == np.float64 for run in self.runs)

    def add(
        self,
        description: Codes,
        stamp: Codes,
        kpi: Codes,
        columns: NDArray[np.floating],
        suspect: Mask | None,
        shelf: Shelf,
    ) -> None:
        """Keep a batch as a run. `columns` is [column, row]."""
        counts = np.bincount(stamp, minlength=max(len(self.stamp_rows), self.stamps.height))
        self.stamp_rows = add_counts(self.stamp_rows, counts)
        counts, order = (
            np.bincount(description, minlength=len(self.descriptions)),
            self.descriptions.order(),
        )
        order = order[counts[order] > 0]
        starts = np.concatenate([[0], np.cumsum(counts[order])])
        next_row = np.zeros(len(counts), np.int64)
        next_row[order] = starts[:-1]
        kpi = kpi if suspect is None else np.where(suspect, ~kpi, kpi)
        keys, values = sort_rows(
            _frozen(description), _frozen(stamp), _frozen(kpi), _frozen(columns), next_row
        )
        index = np.array([np.append(order, 0), starts], np.int32)
        self.runs.append(Run(shelf.put(keys), shelf.put(values), shelf.put(index)))


class RowReader:
    """Reads one table into `Rows`. It keeps 64 bits if it `is_precise`, for arithmetic."""

    def __init__(
        self, table: Table, rows: Rows, shelf: Shelf, settings: ReadSettings, is_precise: bool
    ) -> None:
        self._type = pl.Float64 if is_precise else pl.Float32
        self._stated_rows: int | None = None
        self._table, self._rows, self._shelf, self._settings = table, rows, shelf, settings
        self._layout = rows.layout
        self._numerals = Numerals(table.name, settings.decimal, table.separator)
        self._times, self._kpis, self._occurrences = Codebook(), Codebook(), Occurrences()
        self._untimed = 0
        self._percent_codes: set[int] = set()
        self._shards: list[Callable[[], RowReader | None]] = []

    def send_out(self) -> int:
        """Has the cluster, if any, begin on the table's shards, and says how many there are."""
        cluster, columns = resources().cluster, self._rows.descriptions.columns
        if cluster and REPEAT not in columns and (shards := self._table.shards()):
            given = self._table, self._layout, columns, self._shelf, self._settings
            read = partial(_read_shard, *given, self._type is pl.Float64)
            self._shards = list(cluster.send(read, shards))
        return len(self._shards)

    def read(self, notes: Notes) -> Rows:
        rows, values = self._rows, self._layout.values
        self._numerals.learn(self._table.sample.select(values))
        if shards := self._sound_shards():
            for shard in shards:
                self._adopt(shard)
        else:
            self._add_all(self._table.batches)
        if self._layout.kpi_name:
            rows.kpis = as_text(self._kpis.entries.to_series()).to_list() if rows.runs else []
            rows.percent = {rows.kpis[code] or "" for code in self._percent_codes}
        else:
            rows.kpis, rows.percent = list(values), self._numerals.percent
        rows.stamp_rows = add_counts(rows.stamp_rows, np.zeros(rows.stamps.height, np.int64))
        self._numerals.report(rows.count, notes)
        self._report_untimed(notes)
        self._check_stated_rows(notes)
        return rows

    def _add_all(self, batches: Batches) -> None:
        is_typed = self._numerals.decimal != "comma"
        for batch in _ahead(batches(dict.fromkeys(self._layout.values * is_typed, self._type))):
            self._add(batch)

    def _sound_shards(self) -> list["RowReader"]:
        """None where reading in order could end otherwise, if only in a better message."""
        shards = [outcome() for outcome in self._shards]
        if len(sound := [each for each in shards if each]) < len(shards):
            return []
        # Once such a file has shown text, `1.234` further on is doubted.
        is_undecided = self._table.separator == ";" and not self._numerals.decimal
        if is_undecided and any(each._numerals.has_read_text for each in sound):
            return []
        marks = {each._numerals.decimal or "point" for each in (self, *sound)}
        return sound if len(marks) == 1 else []

    def _adopt(self, shard: "RowReader") -> None:
        rows, theirs = self._rows, shard._rows
        self._untimed += shard._untimed
        self._numerals.adopt(shard._numerals)
        if shard._stated_rows is not None:
            self._stated_rows = (self._stated_rows or 0) + shard._stated_rows
        times = shard._times.entries
        if not times.height:
            return
        stamp = self._encode_times(
            times.rename(dict(zip(times.columns, self._layout.time, strict=True)))
        )
        if not theirs.runs:
            return
        kpi = self._kpis.encode(shard._kpis.entries) if self._layout.kpi_name else stamp[:1] * 0
        self._percent_codes.update(kpi[list(shard._percent_codes)].tolist())
        counts = np.zeros(rows.stamps.height, np.int64)
        counts[stamp[: len(theirs.stamp_rows)]] = theirs.stamp_rows
        rows.stamp_rows = add_counts(rows.stamp_rows, counts)
        description = rows.descriptions.codebook.encode(theirs.descriptions.codebook.entries)
        rows.runs += [replace(run, recoding=(description, stamp, kpi)) for run in theirs.runs]

    def _add(self, batch: pl.DataFrame) -> None:
        stamp = self._encode_times(batch)
        timed = stamps.is_time(self._rows.stamps).to_numpy()
        if not timed.all():
            keep = timed[stamp]
            self._check_untimed(batch.filter(~keep), stamp[~keep])
            batch, stamp = batch.filter(keep), stamp[keep]
        if batch.is_empty():
            return
        kpi = self._encode_kpis(batch)
        description = self._encode_elements(batch, stamp, kpi)
        numbers = self._numerals.read(batch.select(self._layout.values))
        columns = numbers.cast(self._type, strict=False).to_numpy(order="fortran").T
        marks = [column.marks(batch) for column in self._layout.suspect]
        suspect = np.logical_or.reduce(marks) if marks else None
        self._rows.add(description, stamp, kpi, columns, suspect, self._shelf)

    def _encode_times(self, batch: pl.DataFrame) -> Codes:
        codes = self._times.encode(batch.select(self._layout.time))
        known = self._rows.stamps
        if (new := self._times.entries[known.height :]).height or not known.width:
            time, *clock = new.get_columns()
            hour = as_text(clock[0]) + ":" + as_text(clock[1]) if len(clock) == 2 else None
            hour = clock[0] if len(clock) == 1 else hour
            parsed = stamps.parse(time, hour, self._settings.time_format)
            self._rows.stamps = pl.concat([known, parsed]) if known.width else parsed
        return codes

    def _encode_kpis(self, batch: pl.DataFrame) -> Codes:
        if self._layout.kpi_name is None:
            return np.zeros(batch.height, np.int32)
        codes = self._kpis.encode(batch.select(self._layout.kpi_name))
        check_width(self._table.name, self._kpis.entries.height)
        if (values := batch[self._layout.values[0]]).dtype == pl.String:
            signed = values.str.contains("%", literal=True).fill_null(False).to_numpy()
            self._percent_codes.update(np.unique(codes[signed]).tolist())
        return codes

    def _encode_elements(self, batch: pl.DataFrame, stamp: Codes, kpi: Codes) -> Codes:
        descriptions = self._rows.descriptions
        keys = [_as_key(batch[name]) for name in self._layout.descriptors]
        if FILE in descriptions.columns:
            label = self._table.label if self._settings.element_from_file else "network"
            keys.insert(0, pl.repeat(label, batch.height, eager=True).alias(FILE))
        if REPEAT in descriptions.columns:
            element = pl.DataFrame(keys).hash_rows().to_numpy()
            keys.append(pl.Series(REPEAT, self._occurrences.number(element, stamp, kpi) + 1))
        return descriptions.codebook.encode(pl.DataFrame(keys))

    def _check_untimed(self, batch: pl.DataFrame, stamp: Codes) -> None:
        """Totals, units and footers are passed over. A row of data with a broken time is not."""
        cells = batch.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))
        self._untimed += int(cells.select(pl.any_horizontal(pl.all().is_not_null())).sum().item())
        if len(stated := cells.to_series().str.extract(_STATED_ROWS).drop_nulls()):
            more = sum(int(count.replace(",", "")) for count in stated)
            self._stated_rows = (self._stated_rows or 0) + more
        has_digits = pl.col(self._layout.values).str.contains("[0-9]")
        has_values = cells.select(pl.any_horizontal(has_digits)).to_series()
        text = self._rows.stamps["text"].gather(stamp).filter(has_values)
        text = text.filter(text.str.contains("[0-9]") & ~text.str.contains(rf"(?i)\b{TOTAL}\b"))
        if len(text):
            raise InputError(
                self._table.name,
                f"{examples(text.unique(maintain_order=True))} in column "
                f"{self._layout.time[0]!r} is not a time",
                "Correct or remove such rows, or give the pattern with --time-format",
            )

    def _report_untimed(self, notes: Notes) -> None:
        if not self._untimed:
            return
        texts = self._rows.stamps.filter(~stamps.is_time(self._rows.stamps))["text"].fill_null("")
        what = f"{counted(self._untimed, 'row')} without a time ({examples(texts)})"
        if self._untimed > max(self._rows.count, 5) or not self._rows.count:
            raise InputError(
                self._table.name,
                f"column {self._layout.time[0]!r} leaves {what}",
                "Give every row its time, or name another column with --time-column",
            )
        notes.add(f"skipped {what}", self._table.name)

    def _check_stated_rows(self, notes: Notes) -> None:
        """The rows that there are may be right all the same, so they are kept."""
        stated, found = self._stated_rows, self._rows.count
        if stated is not None and stated > found:
            cause = f"its footer says {counted(stated, 'record')}, and it has {found:,}"
        elif stated is None and re.search(r"(?im)^\W*save time\s*:", self._table.title):
            cause = "it lacks the footer `Total ... Records` that such a report ends with"
        else:
            return
        notes.warn(f"it may be truncated, as {cause}", self._table.name)


def _read_shard(
    table: Table,
    layout: Layout,
    described_by: tuple[str, ...],
    shelf: Shelf,
    settings: ReadSettings,
    is_precise: bool,
    shard: Batches,
) -> RowReader | None:
    rows = Rows(table.name, layout, Descriptions(table.name, described_by))
    reader = RowReader(table, rows, shelf, settings, is_precise)
    try:
        reader._numerals.learn(table.sample.select(layout.values))
        reader._add_all(shard)
    except InputError:
        return None
    return reader


def _as_key(column: pl.Series) -> pl.Series:
    """Text, so that tables can share a codebook. It is tidied later, once per distinct value."""
    return column if column.dtype == pl.String else as_text(column)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Contiguous and read-only whatever its origin, so that Numba compiles one version."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Parse the next batch while this one is sorted."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
