"""The counters of all tables as one list of columns, and a summary of each KPI's values."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from kpiwatch.ingest import headings
from kpiwatch.ingest.assembly import Block
from kpiwatch.ingest.counters.formula import Formula
from kpiwatch.ingest.counters.names import folded
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.roles import ColumnSummary
from kpiwatch.ingest.rows import Rows


def unite(tables: Sequence[Rows], unread: Iterable[str] = ()) -> list[str]:
    """Names match whatever their case. A long table has no order of its own, so its are sorted."""
    tables = sorted(tables, key=lambda table: table.name)
    wide = (*table.kpis for table in tables if not table.layout.kpi_name)
    long = {name for table in tables if table.layout.kpi_name for name in table.kpis if name}
    names: dict[str, str] = {}
    for name in filter(None, dict.fromkeys([*wide, *sorted(long), *unread])):
        names.setdefault(_key(name), _spelling(name))
    return list(names.values())


def positions(tables: Sequence[Rows], counters: Sequence[str]) -> list[Codes]:
    """For each table, the place of each of its columns among the counters, or -1."""
    place = {folded(name): index for index, name in enumerate(counters)}
    lists = [tuple(table.kpis) for table in tables]
    found = {own: [place.get(_key(name or ""), -1) for name in own] for own in set(lists)}
    return [np.array(found[own], np.int32) for own in lists]


def in_percent(tables: Sequence[Rows]) -> set[str]:
    return {_key(name) for table in tables for name in table.percent}


def _spelling(name: str) -> str:
    """The tidy table's own columns keep their names."""
    return f"{name} (KPI)" if name in ("time", "element") else headings.literal(name)


def _key(name: str) -> str:
    return folded(_spelling(name))


def summarise(
    kpis: Mapping[str, Formula], percent: Collection[str], blocks: list[Block]
) -> list[ColumnSummary]:
    statistics = np.stack([block.statistics for block in blocks])
    low, high = statistics[:, 0].min(axis=0), statistics[:, 1].max(axis=0)
    total, count, fractions = statistics[:, 2:].sum(axis=0)
    digests = np.stack([block.digest for block in blocks], axis=1)
    first_with: dict[bytes, str] = {}
    summaries = []
    for at, name in enumerate(kpis):
        original = first_with.setdefault(digests[at].tobytes(), name)
        figures = (low[at], high[at], total[at] / count[at]) if count[at] else (np.nan,) * 3
        minimum, maximum, mean = map(float, figures)
        same_as = original if original != name and minimum < maximum else None
        whole = bool(count[at] and not fractions[at])
        signed = folded(name) in percent and kpis[name] == name
        summaries.append(ColumnSummary(name, minimum, maximum, mean, whole, signed, same_as))
    return summaries
