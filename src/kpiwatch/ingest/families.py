"""The descriptions of all tables once they are read, with their managed objects taken apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.ingest import headings, objects
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.descriptions import Descriptions
from kpiwatch.ingest.objects import ManagedObject
from kpiwatch.ingest.rows import Rows
from kpiwatch.settings import ReadSettings


@dataclass(frozen=True)
class Family:
    """The descriptions that have rows to be read. `codes` says which those are.

    `rows` counts the rows of each, and `room` is the most rows that one element can have.
    """

    descriptions: Descriptions
    codes: NDArray[np.intp]
    table: pl.DataFrame
    rows: NDArray[np.int64]
    room: int


class Classes:
    """Chooses among classes of object, such as cells, boards and links, which must not be mixed."""

    def __init__(self, tables: Sequence[Rows], in_xml: Mapping[str, int]) -> None:
        families = dict.fromkeys(table.descriptions for table in tables)
        self._objects = {each: _objects(each) for each in families if each.objects_in}
        self._kinds = {each: np.array([o.kind for o in own]) for each, own in self._objects.items()}
        self._values, self.chosen = Counter(in_xml), set[str]()
        self._in_table: list[set[str] | None] = [self._count(table) for table in tables]
        self._tables = tables

    def _count(self, table: Rows) -> set[str] | None:
        if not table.descriptions.objects_in:
            return None
        values: Counter[str] = Counter()
        for run in table.runs:
            codes, starts = run.stretches()
            kinds, kind = np.unique(self._kinds[table.descriptions][codes], return_inverse=True)
            counts = np.bincount(kind, np.diff(starts) * run.values.shape[1]).astype(int)
            values.update(dict(zip(kinds.tolist(), counts.tolist(), strict=True)))
        if not table.layout.is_xml:
            self._values.update(values)
        return set(values)

    def choose(self, source: str, settings: ReadSettings, notes: Notes) -> list[Rows]:
        """The tables that have something of a chosen class, or no classes at all."""
        if self._values:
            self.chosen = objects.choose_classes(self._values, settings.object_class)
            objects.report_classes(self._values, self.chosen, source, notes)
        found = zip(self._tables, self._in_table, strict=True)
        return [table for table, kinds in found if kinds is None or kinds & self.chosen]

    def families(self, tables: Sequence[Rows]) -> list[Family]:
        rows = {each: np.zeros(len(each), np.int64) for each in {t.descriptions: 0 for t in tables}}
        room: Counter[Descriptions] = Counter()
        for table in tables:
            room[table.descriptions] += table.room
            for described, starts in (run.stretches() for run in table.runs):
                rows[table.descriptions][described] += np.diff(starts)
        families = []
        for each, counts in rows.items():
            is_chosen = np.isin(self._kinds[each], list(self.chosen)) if each.objects_in else True
            codes = np.flatnonzero((counts > 0) & is_chosen)
            families.append(Family(each, codes, each.table()[codes], counts[codes], room[each]))
        return self._named(families)

    def _named(self, families: list[Family]) -> list[Family]:
        """All objects are named together, so that each has one name in every table."""
        found = [
            [self._objects[each.descriptions][code] for code in each.codes]
            if each.descriptions.objects_in
            else []
            for each in families
        ]
        names = iter(objects.name_objects([*own for own in found]))
        return [
            _with_objects(family, own, [next(names) for _ in own]) if own else family
            for family, own in zip(families, found, strict=True)
        ]


def _node_column(columns: Sequence[str]) -> str | None:
    return next(iter(headings.having("site", columns)), None)


def _objects(descriptions: Descriptions) -> list[ManagedObject]:
    table, node = descriptions.table().fill_null(""), _node_column(descriptions.columns)
    nodes = table[node] if node else [""] * table.height
    return list(map(objects.parse, table[descriptions.objects_in or ""], nodes, strict=True))


def _with_objects(family: Family, found: list[ManagedObject], names: list[str]) -> Family:
    columns = family.table.columns
    known: dict[str, Sequence[str | None]] = {
        family.descriptions.objects_in or "": names,
        _node_column(columns) or "site": [each.site for each in found],
    }
    if not headings.having("area", columns):
        known["area"] = [each.area for each in found]
    series = (pl.Series(name, values, pl.String) for name, values in known.items())
    return replace(family, table=family.table.with_columns(series))
