"""Which rows belong to which element.

A description is one distinct combination of a table's descriptive columns. Which of those columns
it takes to name an element is decided only when all are known: the first thousand rows do not show
that cell 1 exists on every site.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, topology
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.codebook import Codebook, add_counts
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.table import as_text
from kpiwatch.settings import ReadSettings

# Columns that the reader adds. No tidied heading begins with a space.
FILE, REPEAT, _ROWS = " file", " repeat", " rows"
TOTAL = r"(?:(?:grand |sub)?totals?|sum|summary|all|overall|average|合计|总计)"
ROUNDED = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"


@dataclass
class Descriptions:
    """The descriptions in all tables that have these columns.

    `rows` counts the rows of each, and `room` is the most rows that one element can have.
    """

    source: str
    columns: tuple[str, ...]
    codebook: Codebook = field(default_factory=Codebook)
    rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    room: int = 0
    _order: Codes = field(default_factory=lambda: np.zeros(0, np.int32))

    def table(self) -> pl.DataFrame:
        entries = zip(self.columns, self.codebook.entries, strict=True)
        return pl.DataFrame({name: as_text(column) for name, column in entries})

    def order(self) -> Codes:
        """All codes, sorted by their text."""
        if len(self._order) != self.codebook.entries.height:
            order = self.table().select(pl.arg_sort_by(self.columns)).to_series()
            self._order = order.cast(pl.Int32).to_numpy()
        return self._order

    def count(self, codes: Codes) -> tuple[Codes, NDArray[np.int64]]:
        """Take note of a batch. Returns its distinct codes in order, and the rows of each."""
        order = self.order()
        counts = np.bincount(codes, minlength=len(order))
        self.rows = add_counts(self.rows, counts)
        present = order[counts[order] > 0]
        return present, counts[present]


def columns_for(descriptors: tuple[str, ...], settings: ReadSettings) -> tuple[str, ...]:
    nameless = settings.element_columns == () or all(
        headings.meaning(name) in headings.COORDINATES for name in descriptors
    )
    before = (FILE,) if nameless or settings.element_from_file else ()
    return (*before, *descriptors, *((REPEAT,) if settings.duplicates == "separate" else ()))


@dataclass(frozen=True)
class Elements:
    """`table` is sorted by name. `row_of` gives each description's row in it, or -1 if skipped.

    `order` lists the rows in the order in which their descriptions lie in the runs.
    """

    table: pl.DataFrame
    row_of: dict[tuple[str, ...], Codes]
    order: NDArray[np.intp]
    named_by: tuple[str, ...]


def identify(families: list[Descriptions], settings: ReadSettings, notes: Notes) -> Elements:
    keys = [_naming_columns(family, settings) for family in families]
    _check_alike(families, keys)
    described = [
        _describe(family, key, settings, notes) for family, key in zip(families, keys, strict=True)
    ]
    in_order = [table[family.order()] for table, family in zip(described, families, strict=True)]
    everything = pl.concat(in_order, how="diagonal_relaxed").drop_nulls("element")
    table = topology.one_row_each(everything, notes).sort("element")
    names = table["element"]

    def rows(elements: pl.Series) -> Codes:
        found = elements.replace_strict(names, pl.int_range(len(names), eager=True), default=-1)
        return found.fill_null(-1).cast(pl.Int32).to_numpy()

    if len(rounded := names.filter(names.str.contains(ROUNDED))):
        notes.add(f"A spreadsheet seems to have rounded the ids {examples(rounded)}")
    return Elements(
        table,
        {f.columns: rows(part["element"]) for f, part in zip(families, described, strict=True)},
        rows(everything["element"].unique(maintain_order=True)).astype(np.intp),
        tuple(name for name in keys[0] if name != FILE),
    )


def _naming_columns(family: Descriptions, settings: ReadSettings) -> list[str]:
    """The likeliest column, and those others without which elements would run together."""
    if settings.element_columns is not None:
        given = [headings.find(name, family.columns) or name for name in settings.element_columns]
        return [FILE] * (FILE in family.columns) + list(dict.fromkeys(given))
    table = family.table().with_columns(pl.Series(_ROWS, family.rows))

    def excess(key: list[str]) -> int:
        rows = table.group_by(key).agg(pl.col(_ROWS).sum())[_ROWS]
        return int((rows - family.room).clip(0).sum())

    def mostly_splits(key: list[str], name: str) -> bool:
        return 2 * table.n_unique([*key, name]) > 3 * table.n_unique(key) > 3

    key = [family.columns[0]] + [REPEAT] * (REPEAT in family.columns)
    for name in family.columns:
        kind = headings.meaning(name)
        if name in key or kind in headings.COORDINATES:
            continue
        if excess([*key, name]) < excess(key) or (kind == "site" and mostly_splits(key, name)):
            key.append(name)
    for name in [name for name in key if name not in (FILE, REPEAT)]:
        rest = [other for other in key if other not in (name, REPEAT)]
        superfluous = rest and table.n_unique(rest) == table.n_unique([*rest, name])
        if superfluous and headings.meaning(name) != "element":
            key.remove(name)
    coarse_first = {"area": 0, "site": 1, "sector": 2}
    return sorted(
        (name for name in key if name != REPEAT),
        key=lambda name: (name != FILE, coarse_first.get(headings.meaning(name) or "", 3)),
    )


def _check_alike(families: list[Descriptions], keys: list[list[str]]) -> None:
    """Cells in one file and their sites, or the whole network, in another would count twice."""
    levels = {}
    for family, key in zip(families, keys, strict=True):
        kinds = {headings.meaning(name) for name in key}
        level = next((k for k in ("element", "sector", "site", "area") if k in kinds), "element")
        what = "the whole network" if key == [FILE] else examples(key)
        levels["network" if key == [FILE] else level] = f"{family.source} has rows for {what}"
    if len(levels) > 1:
        raise InputError(
            families[0].source,
            f"the tables describe different things: {'; '.join(levels.values())}",
            "Read them in separate runs, or name the same column in all with --element-columns",
        )


def _describe(
    family: Descriptions, key: list[str], settings: ReadSettings, notes: Notes
) -> pl.DataFrame:
    """Each description's `element`, which is null if its rows are to be skipped, and topology."""
    table = family.table()
    parts = [table[name] for name in key]
    name = pl.select(pl.concat_str([part.fill_null("") for part in parts], separator="/"))
    names = name.to_series().alias("element")
    unnamed = pl.select(pl.all_horizontal([part.is_null() for part in parts])).to_series()
    is_total = pl.select(
        pl.any_horizontal([part.str.contains(f"(?i)^{TOTAL}(:| ?[(].*[)])?$") for part in parts])
    ).to_series()
    is_total = is_total.fill_null(False) & (not (is_total | unnamed).fill_null(False).all())
    _report(family, key, names, unnamed, is_total, notes)
    names = names.set(unnamed | is_total, None)
    if REPEAT in table.columns:
        names = names + " #" + table[REPEAT]
    else:
        table = topology.without_name(table, key, settings)
    attributes = table.drop(FILE, REPEAT, strict=False)
    described = topology.canonical(attributes, family.source, settings, notes)
    return pl.DataFrame([names, *described])


def _report(
    family: Descriptions,
    key: list[str],
    names: pl.Series,
    unnamed: pl.Series,
    is_total: pl.Series,
    notes: Notes,
) -> None:
    columns = " with ".join("the file's name" if name == FILE else repr(name) for name in key)
    if key == [FILE] and (names == "network").all():
        notes.add("With no element column, all rows are one element, 'network' (--element-columns)")
    else:
        notes.add(f"Elements are named by {columns} (--element-columns)")
    if blank := int(family.rows[unnamed.to_numpy()].sum()):
        if 2 * blank > family.rows.sum():
            raise InputError(
                family.source,
                f"{columns} is blank in {counted(blank, 'row')}",
                "Fill it in on every row, or name another column with --element-columns",
            )
        notes.add(f"Skipped {counted(blank, 'row')} in which {columns} is blank")
    if totals := int(family.rows[is_total.to_numpy()].sum()):
        shown = examples(names.filter(is_total).unique().sort())
        notes.add(f"Skipped {counted(totals, 'row')} of totals ({shown})")
