"""The one pass over a table, which turns its rows into runs of codes and numbers."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import stamps
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.codebook import Codebook, Occurrences, add_counts
from kpiwatch.ingest.descriptions import FILE, REPEAT, TOTAL, Descriptions
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.numerals import Numerals
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.shelf import Shelf
from kpiwatch.ingest.table import Batches, Table, as_text, check_width
from kpiwatch.settings import ReadSettings

_STATED_ROWS = r"(?i)^(?:total|共)\W*([0-9][0-9,]{0,14})\s*(?:records?|rows?|条)"
_FIRST_KPI = np.zeros(1, np.int32)  # where every row of a wide table begins


@dataclass
class Found:
    """What some or all of a table's rows have shown. `stated_rows` is by its footers."""

    rows: Rows
    numerals: Numerals
    times: Codebook = field(default_factory=Codebook)
    kpis: Codebook = field(default_factory=Codebook)
    percent_kpis: set[int] = field(default_factory=set)
    untimed_rows: int = 0
    stated_rows: int | None = None


class RowReader:
    """Reads one table into `Rows`. It keeps 64 bits if it `is_precise`, for arithmetic."""

    def __init__(
        self, table: Table, rows: Rows, shelf: Shelf, settings: ReadSettings, is_precise: bool
    ) -> None:
        self.table, self._rows, self._shelf, self._settings = table, rows, shelf, settings
        self._layout, self._occurrences = rows.layout, Occurrences()
        self._type = pl.Float64 if is_precise else pl.Float32
        self.found = Found(rows, Numerals(table.name, settings.decimal, table.separator))
        self.found.numerals.learn(table.sample.select(rows.layout.values))

    def afresh(self) -> RowReader:
        """Another of the same table, with codes of its own."""
        descriptions = Descriptions(self.table.name, self._rows.descriptions.columns)
        rows = Rows(self.table.name, self._layout, descriptions)
        return RowReader(self.table, rows, self._shelf, self._settings, self._type is pl.Float64)

    def read(self, batches: Batches) -> None:
        is_typed = self.found.numerals.decimal != "comma"
        for batch in _ahead(batches(dict.fromkeys(self._layout.values * is_typed, self._type))):
            self._add(batch)

    def adopt(self, later: Found) -> None:
        """What another reader found in the next rows, which keep its codes until they are used."""
        found, rows, theirs = self.found, self._rows, later.rows
        found.untimed_rows += later.untimed_rows
        found.numerals.adopt(later.numerals)
        if later.stated_rows is not None:
            found.stated_rows = (found.stated_rows or 0) + later.stated_rows
        if not (times := later.times.entries).height:
            return
        stamp = self._encode_times(
            times.rename(dict(zip(times.columns, self._layout.time, strict=True)))
        )
        if not theirs.runs:
            return
        kpi = found.kpis.encode(later.kpis.entries) if self._layout.kpi_name else _FIRST_KPI
        found.percent_kpis.update(kpi[list(later.percent_kpis)].tolist())
        counts = np.zeros(rows.stamps.height, np.int64)
        counts[stamp[: len(theirs.stamp_rows)]] = theirs.stamp_rows
        rows.stamp_rows = add_counts(rows.stamp_rows, counts)
        description = rows.descriptions.codebook.encode(theirs.descriptions.codebook.entries)
        rows.runs += [replace(run, recoding=(description, stamp, kpi)) for run in theirs.runs]

    def finished(self, notes: Notes) -> Rows:
        found, rows = self.found, self._rows
        if self._layout.kpi_name:
            rows.kpis = as_text(found.kpis.entries.to_series()).to_list() if rows.runs else []
            rows.percent = {rows.kpis[code] or "" for code in found.percent_kpis}
        else:
            rows.kpis, rows.percent = list(self._layout.values), found.numerals.percent
        rows.stamp_rows = add_counts(rows.stamp_rows, np.zeros(rows.stamps.height, np.int64))
        found.numerals.report(rows.count, notes)
        self._report_untimed(notes)
        self._check_stated_rows(notes)
        return rows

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
        numbers = self.found.numerals.read(batch.select(self._layout.values))
        columns = numbers.cast(self._type, strict=False).to_numpy(order="fortran").T
        marks = [column.marks(batch) for column in self._layout.suspect]
        suspect = np.logical_or.reduce(marks) if marks else None
        self._rows.add(description, stamp, kpi, columns, suspect, self._shelf)

    def _encode_times(self, batch: pl.DataFrame) -> Codes:
        codes = self.found.times.encode(batch.select(self._layout.time))
        known = self._rows.stamps
        if (new := self.found.times.entries[known.height :]).height or not known.width:
            time, *clock = new.get_columns()
            hour = as_text(clock[0]) + ":" + as_text(clock[1]) if len(clock) == 2 else None
            hour = clock[0] if len(clock) == 1 else hour
            parsed = stamps.parse(time, hour, self._settings.time_format)
            self._rows.stamps = pl.concat([known, parsed]) if known.width else parsed
        return codes

    def _encode_kpis(self, batch: pl.DataFrame) -> Codes:
        if self._layout.kpi_name is None:
            return np.zeros(batch.height, np.int32)
        codes = self.found.kpis.encode(batch.select(self._layout.kpi_name))
        check_width(self.table.name, self.found.kpis.entries.height)
        if (values := batch[self._layout.values[0]]).dtype == pl.String:
            signed = values.str.contains("%", literal=True).fill_null(False).to_numpy()
            self.found.percent_kpis.update(np.unique(codes[signed]).tolist())
        return codes

    def _encode_elements(self, batch: pl.DataFrame, stamp: Codes, kpi: Codes) -> Codes:
        descriptions = self._rows.descriptions
        keys = [_as_key(batch[name]) for name in self._layout.descriptors]
        if FILE in descriptions.columns:
            label = self.table.label if self._settings.element_from_file else "network"
            keys.insert(0, pl.repeat(label, batch.height, eager=True).alias(FILE))
        if REPEAT in descriptions.columns:
            element = pl.DataFrame(keys).hash_rows().to_numpy()
            keys.append(pl.Series(REPEAT, self._occurrences.number(element, stamp, kpi) + 1))
        return descriptions.codebook.encode(pl.DataFrame(keys))

    def _check_untimed(self, batch: pl.DataFrame, stamp: Codes) -> None:
        """Totals, units and footers are passed over. A row of data with a broken time is not."""
        cells = batch.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))
        self.found.untimed_rows += int(
            cells.select(pl.any_horizontal(pl.all().is_not_null())).sum().item()
        )
        if len(stated := cells.to_series().str.extract(_STATED_ROWS).drop_nulls()):
            more = sum(int(count.replace(",", "")) for count in stated)
            self.found.stated_rows = (self.found.stated_rows or 0) + more
        has_digits = pl.col(self._layout.values).str.contains("[0-9]")
        has_values = cells.select(pl.any_horizontal(has_digits)).to_series()
        text = self._rows.stamps["text"].gather(stamp).filter(has_values)
        text = text.filter(text.str.contains("[0-9]") & ~text.str.contains(rf"(?i)\b{TOTAL}\b"))
        if len(text):
            raise InputError(
                self.table.name,
                f"{examples(text.unique(maintain_order=True))} in column "
                f"{self._layout.time[0]!r} is not a time",
                "Correct or remove such rows, or give the pattern with --time-format",
            )

    def _report_untimed(self, notes: Notes) -> None:
        if not self.found.untimed_rows:
            return
        texts = self._rows.stamps.filter(~stamps.is_time(self._rows.stamps))["text"].fill_null("")
        what = f"{counted(self.found.untimed_rows, 'row')} without a time ({examples(texts)})"
        if self.found.untimed_rows > max(self._rows.count, 5) or not self._rows.count:
            raise InputError(
                self.table.name,
                f"column {self._layout.time[0]!r} leaves {what}",
                "Give every row its time, or name another column with --time-column",
            )
        notes.add(f"skipped {what}", self.table.name)

    def _check_stated_rows(self, notes: Notes) -> None:
        """The rows that there are may be right all the same, so they are kept."""
        stated, found = self.found.stated_rows, self._rows.count
        if stated is not None and stated > found:
            cause = f"its footer says {counted(stated, 'record')}, and it has {found:,}"
        elif stated is None and re.search(r"(?im)^\W*save time\s*:", self.table.title):
            cause = "it lacks the footer `Total ... Records` that such a report ends with"
        else:
            return
        notes.warn(f"it may be truncated, as {cause}", self.table.name)


def _as_key(column: pl.Series) -> pl.Series:
    """Text, so that tables can share a codebook. It is tidied later, once per distinct value."""
    return column if column.dtype == pl.String else as_text(column)


def _ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Parse the next batch while this one is sorted."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
