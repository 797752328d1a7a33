"""Tables that say where elements are, laid over what the data itself says."""

from collections.abc import Mapping, Sequence

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings, topology
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.headings import TOPOLOGY
from kpiwatch.ingest.identity import Elements
from kpiwatch.ingest.layout import naming_order, topology_columns
from kpiwatch.ingest.sources import Data, Sources
from kpiwatch.ingest.table import as_text
from kpiwatch.settings import ReadSettings, Settings

_SAME_DIRECTION = 20  # degrees


def with_topology(
    elements: Elements,
    found: dict[str, pl.DataFrame],
    aliases: Mapping[str, str],
    settings: Settings,
    notes: Notes,
) -> pl.DataFrame:
    """`found` are the tables of elements that lay among the data."""
    tables = found
    if settings.elements:
        tables = read_tables(settings.elements, settings.read, notes)
    for name in found:
        if not settings.elements:
            notes.add("taken as the table of elements (--elements)", name)
        elif name not in tables:
            notes.skip(name, "--elements names another table of elements")
    given = elements.table, elements.named_by, tables
    described, unmatched = overlaid(*given, aliases, settings.read, notes)
    names = examples(described["element"])
    cause = f"none of its rows names an element of the data, such as {names}"
    if settings.elements and len(unmatched) == len(tables):
        if not tables:
            raise InputError(
                settings.elements, "it holds no table", "Give one with a column `element`"
            )
        fix = "Give it a column `element` with those names"
        across = ", or --elements-across if the data's columns are elements"
        raise InputError(unmatched[0], cause, fix + across * (not elements.named_by))
    for name in unmatched:
        notes.skip(name, cause)
    for level, column in topology_columns(settings.read).items():
        if level not in described.columns:
            raise InputError(f"--{level}-column", f"no table has a column {column!r}", "Correct it")
    return described


def read_tables(data: Data, settings: ReadSettings, notes: Notes) -> dict[str, pl.DataFrame]:
    return {table.name: table.whole() for table in Sources(settings, notes).tables(data)}


def overlaid(
    elements: pl.DataFrame,
    named_by: Sequence[str],
    tables: Mapping[str, pl.DataFrame],
    aliases: Mapping[str, str],
    settings: ReadSettings,
    notes: Notes,
) -> tuple[pl.DataFrame, list[str]]:
    """Also the tables of which no row names one of the elements."""
    overlay = _Overlay(elements, named_by, aliases, settings, notes)
    unmatched = [name for name, table in tables.items() if not overlay.add(name, table)]
    overlay.report()
    described = _with_sectors(overlay.described, notes)
    first = ["element", *(level for level in TOPOLOGY if level in described.columns)]
    return described[first + sorted(set(described.columns) - set(first))], unmatched


class _Overlay:
    """Where a table and the data differ, the table wins."""

    def __init__(
        self,
        elements: pl.DataFrame,
        named_by: Sequence[str],
        aliases: Mapping[str, str],
        settings: ReadSettings,
        notes: Notes,
    ) -> None:
        self.described, self.names = elements, elements["element"]
        self._named_by, self._aliases = named_by, aliases
        self._settings, self._notes = settings, notes
        self._listed: list[pl.Series] = []
        self._strangers: list[pl.Series] = []
        self._sources: list[str] = []
        loosely = pl.DataFrame({"loose": _loosely(self.names), "name": self.names})
        self._loosely = loosely.filter(pl.col("loose").is_unique())

    def add(self, source: str, table: pl.DataFrame) -> bool:
        """False if none of its rows names an element of the data."""
        table = pl.DataFrame([as_text(column) for column in table])
        matches = ((key, self._match(table, key)) for key in self._keys(table.columns))
        key, names = max(matches, key=lambda match: match[1].drop_nulls().n_unique())
        if not names.count():
            return False
        self._strangers.append(_written(table, key).filter(names.is_null()))
        attributes = topology.without_name(table.filter(names.is_not_null()), key, self._settings)
        columns = topology.canonical(attributes, source, self._settings, self._notes)
        listed = topology.one_row_each(pl.DataFrame([names.drop_nulls(), *columns]), self._notes)
        levels = ", ".join(level for level in TOPOLOGY if level in listed.columns)
        said = f"describes {counted(listed.height, 'element')}, named by {examples(key)}"
        self._notes.add(said + (f" ({levels})" if levels else ""), source)
        added = [name for name in listed.columns if name not in self.described.columns]
        blank = self.described.with_columns(pl.lit(None, listed.schema[n]).alias(n) for n in added)
        self.described = blank.update(listed, on="element").sort("element")
        self._listed.append(listed["element"])
        self._sources.append(source)
        return True

    def report(self) -> None:
        if not self._sources:
            return
        unlisted = self.names.filter(~self.names.is_in(pl.concat(self._listed).implode()))
        strangers = pl.concat(self._strangers).unique().sort()
        strangers = strangers.filter(strangers.str.contains("[^/]"))
        self._notes.record("unlisted_elements", unlisted)
        self._notes.record("listed_without_data", strangers)
        for names, what in ((unlisted, "does not list {}"), (strangers, "lists {} without data")):
            said = f"{what.format(counted(len(names), 'element'))}: {examples(names)}"
            for source in self._sources if len(names) else ():
                self._notes.add(said, source)

    def _keys(self, columns: Sequence[str]) -> list[list[str]]:
        """The columns that name elements in the data, any one column, or a site with a cell."""
        columns = list(columns)
        as_in_data = [found for name in self._named_by if (found := headings.find(name, columns))]
        single = [[name] for name in dict.fromkeys(naming_order(columns) + columns)]
        sites, cells = headings.having("site", columns), headings.having("element", columns)
        pairs = [[site, cell] for site in sites[:4] for cell in cells[:4]]
        return [*filter(None, [as_in_data]), *single, *pairs]

    def _match(self, table: pl.DataFrame, key: list[str]) -> pl.Series:
        """Each row's element. Case and separators may differ, where that leaves no doubt."""
        written = _written(table, key).replace(self._aliases)
        loose = _loosely(written).replace_strict(
            *self._loosely, default=None, return_dtype=pl.String
        )
        return written.zip_with(written.is_in(self.names.implode()), loose).alias("element")


def _written(table: pl.DataFrame, key: list[str]) -> pl.Series:
    parts = [table[name].fill_null("") for name in key]
    return pl.select(element=pl.concat_str(parts, separator="/")).to_series()


def _loosely(names: pl.Series) -> pl.Series:
    return names.str.to_lowercase().str.replace_all(r"[\s_/-]+", "_")


def _with_sectors(elements: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """A site's cells that point the same way are a sector."""
    if "sector" in elements.columns or not {"site", "azimuth"} <= set(elements.columns):
        return elements
    notes.add("Sectors are told by site and azimuth (--sector-column)")
    way = ((pl.col("azimuth") + _SAME_DIRECTION) % 360 - _SAME_DIRECTION).round()
    ordered = elements.with_columns(way.alias("sector")).sort("site", "sector")
    begins = (pl.col("sector").diff() > _SAME_DIRECTION).fill_null(True)
    first = pl.when(begins).then("sector").forward_fill().over("site") % 360
    known = pl.col("site").is_not_null() & pl.col("azimuth").is_not_null()
    return ordered.with_columns(sector=pl.when(known).then(pl.format("{}°", first.cast(int)))).sort(
        "element"
    )
