"""Labels in the shape of a KPI export, with 0 or 1 for each value. They are read as one."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.dataset import Dataset
from kpiwatch.ingest.headings import is_remark
from kpiwatch.ingest.layout import holds_marks, recognise
from kpiwatch.ingest.numerals import numeric_columns
from kpiwatch.ingest.reader import read
from kpiwatch.ingest.spans import side_options
from kpiwatch.ingest.table import NoKpisError, Table
from kpiwatch.panel import Panel, Status
from kpiwatch.settings import Settings

LAYOUTS = (
    "Give a table with the columns element,start,end, "
    "or one with a row for every period: its time, and 0 or 1 for each KPI"
)
_OPTION_OF_DATA_ONLY = re.compile(r"--(?!date-order|encoding|timezone)")
_TELLS_OF_A_LOSS = re.compile(r"[Ss]kipped |Snapped |conflicting |as missing|not read as")


@dataclass
class WideLabels:
    """Collects the tables, which together form one time line."""

    settings: Settings
    tables: list[Table] = field(default_factory=list)
    _name_elements: bool = False

    def add(self, raw: Table) -> None:
        sample = _as_digits(raw.sample)
        # A remark that is the same on every row would pass for an element's name.
        remarks = set(filter(is_remark, sample.columns)) - set(numeric_columns(sample))
        table = replace(raw, sample=sample.drop(remarks))
        try:
            layout = recognise(table, side_options(self.settings), None)
        except InputError as error:
            raise _neither_layout(table, error.cause) from None
        if not holds_marks(table, layout):
            raise _neither_layout(table, f"the values of {examples(layout.values)} are not 0 or 1")
        self._name_elements |= bool(layout.descriptors)
        # Held, as its archive is about to close; and unlabelled, as `read` skips label files.
        whole = _as_digits(raw.whole().drop(remarks))
        self.tables.append(replace(table, label="", batches=lambda _: iter([whole])))

    def read(self, notes: Notes) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The spans of 1, and the stretches of time that have rows."""
        dataset = self._dataset()
        for note in filter(_TELLS_OF_A_LOSS.search, dataset.account.notes):
            notes.add(re.sub(r" \(--[a-z-]+\)|\.$", "", note))
        marked, covered = [], []
        for panel in map(dataset.take, dataset.block_rows()):
            _check_marks(panel, dataset.name)
            marked.append(self._marked_spans(panel))
            covered.append(_runs(panel.status != Status.ABSENT, panel).drop("row"))
        return pl.concat(marked), pl.concat(covered).unique()

    def _dataset(self) -> Dataset:
        # Its rows stand for the export's rows, so their times mean the same.
        shared = self.settings.read.model_dump(include={"time_marks", "data_timezone"})
        options = side_options(self.settings).model_copy(update=shared)
        try:
            return read(self.tables, Settings(timezone=self.settings.timezone, read=options))
        except InputError as error:
            fix = LAYOUTS if _OPTION_OF_DATA_ONLY.search(error.fix) else error.fix
            raise InputError(error.source, error.cause, fix) from None

    def _marked_spans(self, panel: Panel) -> pl.DataFrame:
        kpis = pl.Series([kpi.name for kpi in panel.kpis])
        runs = _runs((panel.values == 1).transpose(0, 2, 1).reshape(-1, panel.grid.periods), panel)
        element, kpi = np.divmod(runs["row"].to_numpy(), len(kpis))
        names = panel.elements["element"].gather(element)
        names = names if self._name_elements else names.clear(len(names))
        return runs.select(names, "start", "end", kpi=kpis.gather(kpi))


def _neither_layout(table: Table, cause: str) -> NoKpisError:
    return NoKpisError(table.name, f"there are no columns `start` and `end`, and {cause}", LAYOUTS)


def _as_digits(frame: pl.DataFrame) -> pl.DataFrame:
    words = pl.selectors.string().str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    return frame.with_columns(pl.selectors.boolean().cast(pl.Int8), words)


def _check_marks(panel: Panel, source: str) -> None:
    values = panel.values
    if len(wrong := np.argwhere((values != 0) & (values != 1) & ~np.isnan(values))):
        element, period, kpi = wrong[0].tolist()
        when = panel.grid.local_time(panel.grid.edges[period]).isoformat()
        cause = f"{examples([panel.kpis[kpi].name])} is {values[element, period, kpi]:g} at {when}"
        raise InputError(source, cause, "Write 1 where a KPI is anomalous, and 0 elsewhere")


def _runs(mask: NDArray[np.bool_], panel: Panel) -> pl.DataFrame:
    row, edge = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    start, end = panel.grid.edges[edge].reshape(-1, 2).T
    return pl.DataFrame({"row": row[::2], "start": start, "end": end})
