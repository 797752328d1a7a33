"""The KPIs of all tables as one list of columns, and a summary of each column's values."""

import unicodedata

import numpy as np

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.assembly import Block
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.roles import ColumnSummary
from kpiwatch.ingest.rows import Rows
from kpiwatch.ingest.table import check_width
from kpiwatch.settings import ReadSettings


def unite(tables: list[Rows], source: str, settings: ReadSettings) -> tuple[list[str], list[Codes]]:
    """The KPIs' names, and for each table the column of each of its KPIs, or -1.

    Names match whatever their case. A long table has no order of its own, so its KPIs are sorted.
    """
    names: dict[str, str] = {}
    wide = [name for table in tables if not table.layout.kpi_name for name in table.kpis]
    long = {name for table in tables if table.layout.kpi_name for name in table.kpis if name}
    for name in filter(None, [*wide, *sorted(long)]):
        names.setdefault(_key(name), _spelling(name))
    if missing := [name for name in settings.kpi_columns or () if _key(name) not in names]:
        raise InputError(source, f"there is no KPI {examples(missing)}", "Correct --kpi-columns")
    wanted = set(map(_key, settings.kpi_columns or names))
    wanted -= set(map(_key, settings.ignore_columns or ()))
    column = {key: index for index, key in enumerate(key for key in names if key in wanted)}
    if not column:
        raise InputError(source, "it names no KPI", "Check --kpi-name-column and --ignore-columns")
    check_width(source, len(column))
    positions = [
        np.array([column.get(_key(name or ""), -1) for name in table.kpis], np.int32)
        for table in tables
    ]
    return [names[key] for key in column], positions


def _spelling(name: str) -> str:
    """The tidy table's own columns keep their names."""
    return f"{name} (KPI)" if name in ("time", "element") else headings.literal(name)


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", _spelling(name)).casefold()


def summarise(names: list[str], tables: list[Rows], blocks: list[Block]) -> list[ColumnSummary]:
    percent = {_key(name) for table in tables for name in table.percent}
    statistics = np.stack([block.statistics for block in blocks])
    low, high = statistics[:, 0].min(axis=0), statistics[:, 1].max(axis=0)
    total, count, fractions = statistics[:, 2:].sum(axis=0)
    digests = np.stack([block.digest for block in blocks], axis=1)
    first_with: dict[bytes, str] = {}
    summaries = []
    for at, name in enumerate(names):
        original = first_with.setdefault(digests[at].tobytes(), name)
        figures = (low[at], high[at], total[at] / count[at]) if count[at] else (np.nan,) * 3
        minimum, maximum, mean = map(float, figures)
        same_as = original if original != name and minimum < maximum else None
        whole = bool(count[at] and not fractions[at])
        signed = _key(name) in percent
        summaries.append(ColumnSummary(name, minimum, maximum, mean, whole, signed, same_as))
    return summaries
