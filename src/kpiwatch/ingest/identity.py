"""Which rows belong to which element.

A description is one distinct combination of a table's descriptive columns. Which of those columns
it takes to name an element is decided only when all are known: the first thousand rows do not show
that cell 1 exists on every site.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, topology
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.descriptions import FILE, REPEAT, TOTAL, Descriptions
from kpiwatch.ingest.families import Family
from kpiwatch.ingest.kernels import Codes
from kpiwatch.settings import ReadSettings

ROUNDED = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"
_ROWS, _RENAMED = " rows", " renamed"


@dataclass(frozen=True)
class Elements:
    """`table` is sorted by name. `row_of` gives each description's row in it, or -1 if skipped.

    `order` lists the rows in the order in which their descriptions lie in the runs.
    """

    table: pl.DataFrame
    row_of: dict[Descriptions, Codes]
    order: NDArray[np.intp]
    named_by: tuple[str, ...]


def identify(
    families: list[Family], aliases: Mapping[str, str], settings: ReadSettings, notes: Notes
) -> Elements:
    keys = [_naming_columns(family, settings) for family in families]
    _check_alike(families, keys)
    described = [
        _describe(family, key, settings, notes).with_columns(
            pl.col("element").replace(aliases),
            pl.col("element").is_in(list(aliases)).alias(_RENAMED),
        )
        for family, key in zip(families, keys, strict=True)
    ]
    in_order = (
        part[np.argsort(np.argsort(family.descriptions.order())[family.codes])]
        for part, family in zip(described, families, strict=True)
    )
    everything = pl.concat(in_order, how="diagonal_relaxed").drop_nulls("element")
    table = topology.one_row_each(_as_now_named(everything, aliases, notes), notes).sort("element")
    names = table["element"]

    def rows(elements: pl.Series) -> Codes:
        found = elements.replace_strict(names, pl.int_range(len(names), eager=True), default=-1)
        return found.fill_null(-1).cast(pl.Int32).to_numpy()

    row_of = {each.descriptions: np.full(len(each.descriptions), -1, np.int32) for each in families}
    for family, part in zip(families, described, strict=True):
        row_of[family.descriptions][family.codes] = rows(part["element"])
    if len(rounded := names.filter(names.str.contains(ROUNDED))):
        notes.add(f"A spreadsheet seems to have rounded the ids {examples(rounded)}")
    order = rows(everything["element"].unique(maintain_order=True)).astype(np.intp)
    return Elements(table, row_of, order, tuple(name for name in keys[0] if name != FILE))


def _as_now_named(
    described: pl.DataFrame, aliases: Mapping[str, str], notes: Notes
) -> pl.DataFrame:
    """A renamed element is where its present name says, if that has any rows."""
    if aliases:
        renamed = described.filter(_RENAMED)["element"].unique().sort()
        shown = f" ({examples(renamed)})" if len(renamed) else ""
        notes.add(f"Read {counted(len(renamed), 'element')} also under a former name{shown}")
        described = described.filter(~pl.col(_RENAMED) | pl.col(_RENAMED).all().over("element"))
    return described.drop(_RENAMED)


def _naming_columns(family: Family, settings: ReadSettings) -> list[str]:
    """The likeliest column, and those others without which elements would run together."""
    if family.descriptions.objects_in:
        return [family.descriptions.objects_in]
    if settings.element_columns is not None:
        given = [
            headings.find(name, family.table.columns) or name for name in settings.element_columns
        ]
        return [FILE] * (FILE in family.table.columns) + list(dict.fromkeys(given))
    table = family.table.with_columns(pl.Series(_ROWS, family.rows))

    def excess(key: list[str]) -> int:
        rows = table.group_by(key).agg(pl.col(_ROWS).sum())[_ROWS]
        return int((rows - family.room).clip(0).sum())

    def mostly_splits(key: list[str], name: str) -> bool:
        return 2 * table.n_unique([*key, name]) > 3 * table.n_unique(key) > 3

    key = [family.table.columns[0]] + [REPEAT] * (REPEAT in family.table.columns)
    for name in family.table.columns:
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


def _check_alike(families: list[Family], keys: list[list[str]]) -> None:
    """Cells in one file and their sites, or the whole network, in another would count twice."""
    levels = {}
    for family, key in zip(families, keys, strict=True):
        kinds = {headings.meaning(name) for name in key}
        level = next((k for k in ("element", "sector", "site", "area") if k in kinds), "element")
        what = "the whole network" if key == [FILE] else examples(key)
        levels["network" if key == [FILE] else level] = (
            f"{family.descriptions.source} has rows for {what}"
        )
    if len(levels) > 1:
        raise InputError(
            families[0].descriptions.source,
            f"the tables describe different things: {'; '.join(levels.values())}",
            "Read them in separate runs, or name the same column in all with --element-columns",
        )


def _describe(family: Family, key: list[str], settings: ReadSettings, notes: Notes) -> pl.DataFrame:
    """Each description's `element`, which is null if its rows are to be skipped, and topology."""
    table = family.table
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
    described = topology.canonical(attributes, family.descriptions.source, settings, notes)
    return pl.DataFrame([names, *described])


def _report(
    family: Family,
    key: list[str],
    names: pl.Series,
    unnamed: pl.Series,
    is_total: pl.Series,
    notes: Notes,
) -> None:
    columns = " with ".join("the file's name" if name == FILE else repr(name) for name in key)
    if key == [FILE] and (names == "network").all():
        options = "--element-columns, --elements-across"
        notes.add(f"With no element column, all rows are one element, 'network' ({options})")
    else:
        whose = "the managed objects in " * bool(family.descriptions.objects_in)
        notes.add(f"Elements are named by {whose}{columns} (--element-columns)")
    is_plain = FILE not in key and not family.descriptions.objects_in
    notes.settle("element_columns", key if is_plain else None)
    if blank := int(family.rows[unnamed.to_numpy()].sum()):
        if 2 * blank > family.rows.sum():
            raise InputError(
                family.descriptions.source,
                f"{columns} is blank in {counted(blank, 'row')}",
                "Fill it in on every row, or name another column with --element-columns",
            )
        notes.add(f"Skipped {counted(blank, 'row')} in which {columns} is blank")
    if totals := int(family.rows[is_total.to_numpy()].sum()):
        shown = examples(names.filter(is_total).unique().sort())
        notes.add(f"Skipped {counted(totals, 'row')} of totals ({shown})")
