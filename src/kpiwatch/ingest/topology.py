"""Where elements are: site, sector, area, band, position and direction."""

from collections.abc import Mapping

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import Notes, counted
from kpiwatch.ingest.headings import COORDINATES, TOPOLOGY
from kpiwatch.ingest.layout import naming_order, topology_columns
from kpiwatch.ingest.table import Table
from kpiwatch.settings import ReadSettings

_LIMITS = {"latitude": 90, "longitude": 180}
_SEXAGESIMAL = (
    r"(?i)^([NSEW-]?) ?([0-9]{1,3}(?:\.[0-9]+)?)[^0-9.NSEW]*"
    r"(?:([0-5]?[0-9](?:\.[0-9]+)?)[^0-9.NSEW]+(?:([0-5]?[0-9](?:\.[0-9]+)?)[^0-9.NSEW]*)?)?([NSEW]?)$"
)


def canonical(
    table: pl.DataFrame, source: str, settings: ReadSettings, notes: Notes
) -> list[pl.Series]:
    """The text columns under their canonical names, followed by the others under their own."""
    given = topology_columns(settings)
    chosen = {level: headings.find(name, table.columns) for level, name in given.items()}
    free = [name for name in table.columns if name not in chosen.values() and table[name].count()]
    columns = {}
    for level in TOPOLOGY:
        name = chosen.get(level, next(iter(headings.having(level, free)), None))
        if name is not None:
            chosen[level] = name
            if name.casefold() != level:
                notes.add(f"the {level} is in {name!r} (--{level}-column)", source)
            text = table[name]
            column = _degrees(text, level, source) if level in COORDINATES else _spelt_alike(text)
            if level == "azimuth":  # an indoor cell has `omni` here, or several directions
                column = (_plain(text).cast(pl.Float64, strict=False) % 360).fill_nan(None)
            columns[level] = column.alias(level)
    if "latitude" in columns:
        columns |= _unswapped(columns, chosen["latitude"] or "", source, notes)
    reserved = {"element", *TOPOLOGY, *chosen.values()}
    others = (table[n] for n in free if n not in reserved and not headings.is_blank(n))
    return [*columns.values(), *others]


def without_name(table: pl.DataFrame, key: list[str], settings: ReadSettings) -> pl.DataFrame:
    """A column that alone names the element is no attribute of it, unless a setting says so."""
    asked_for = {headings.find(name, key) for name in topology_columns(settings).values()}
    return table.drop(set(key) - asked_for, strict=False) if len(key) == 1 else table


def _spelt_alike(text: pl.Series) -> pl.Series:
    """`NORTH` and `North` are one area, under the commoner spelling."""
    spelling = pl.col("text")
    counts = text.alias("text").to_frame().with_columns(count=pl.len().over(spelling))
    commonest = spelling.sort_by("count", spelling).last()
    folded = spelling.str.normalize("NFKC").str.to_lowercase()
    return counts.select(commonest.over(folded)).to_series()


def _plain(text: pl.Series) -> pl.Series:
    """An angle never has thousands, so a comma in it is the decimal mark."""
    plain = text.str.replace("\u00ba", "°").str.normalize("NFKC").str.strip_chars("° ")
    return plain.str.replace("\u2212", "-").str.replace(",", ".")


def _from_minutes(text: pl.Series) -> pl.Series:
    """As in 59°54'47" N."""
    before, *parts, after = text.str.extract_groups(_SEXAGESIMAL).struct.unnest()
    degrees, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    angle = degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    return angle * (1 - 2 * (before + after).str.contains("(?i)[SW-]").cast(pl.Int8))


def _degrees(text: pl.Series, level: str, source: str) -> pl.Series:
    plain = _plain(text)
    degrees = plain.cast(pl.Float64, strict=False)
    if degrees.null_count() > text.null_count():
        degrees = degrees.fill_null(_from_minutes(plain))
    degrees = degrees.set(~degrees.is_finite().fill_null(True), None)
    in_range = (degrees.abs() <= _LIMITS["longitude"]).fill_null(False)
    if len(wrong := text.filter(~in_range & plain.str.contains("^[^#/]*[0-9]"))):
        raise _no_coordinate(wrong.alias(text.name), level, source)
    return degrees


def _unswapped(
    columns: Mapping[str, pl.Series], heading: str, source: str, notes: Notes
) -> dict[str, pl.Series]:
    """Where every place has one coordinate beyond 90 degrees, that one is its longitude."""
    latitude = columns["latitude"]
    wrong = (latitude.abs() > _LIMITS["latitude"]).fill_null(False)
    if not wrong.any():
        return {}
    longitude = columns.get("longitude", latitude)
    is_far = longitude.abs() > _LIMITS["latitude"]
    if not (wrong != is_far).filter(longitude != 0).all() or longitude.filter(wrong).has_nulls():
        raise _no_coordinate(latitude.filter(wrong).cast(str).alias(heading), "latitude", source)
    notes.add(f"latitude and longitude are swapped in {counted(int(wrong.sum()), 'row')}", source)
    return {
        "latitude": latitude.zip_with(~wrong, longitude),
        "longitude": longitude.zip_with(~wrong, latitude),
    }


def _no_coordinate(wrong: pl.Series, level: str, source: str) -> InputError:
    limit = _LIMITS[level]
    cause = f"{examples(wrong)} in column {wrong.name!r} is not a {level}"
    fix = f"Give decimal degrees from -{limit} to {limit}, or another --{level}-column"
    return InputError(source, cause, fix)


def one_row_each(described: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Where an element is described in several ways, take the first in sorted order."""
    if described["element"].is_unique().all():
        return described
    others = pl.exclude("element")
    if described.width > 1:
        variety = described.group_by("element").agg(others.drop_nulls().n_unique() > 1)
        for column in variety.drop("element"):
            if len(names := variety["element"].filter(column).sort()):
                notes.add(
                    f"{column.name!r} is not always the same for {counted(len(names), 'element')} "
                    f"({examples(names)}); the value that sorts first is used"
                )
    return described.group_by("element").agg(others.min())


def is_elements_table(table: Table) -> bool:
    """Whether a table without times says where its elements are."""
    kinds = [headings.meaning(name) for name in table.sample.columns]
    naming = naming_order(table.sample.columns)
    if not naming or not {"time", "start"}.isdisjoint(kinds):
        return False
    kinds.remove(headings.meaning(naming[0]))
    return not set(TOPOLOGY).isdisjoint(kinds)


def is_named_as_elements_table(table: Table) -> bool:
    """Such a table may have dates and numbers (on air since, height), and is still no export."""
    if table.label.casefold() not in ("elements", "topology", "cells", "sites"):
        return False
    naming = naming_order(table.sample.columns)
    return is_elements_table(table) and table.sample[naming].is_unique().all()
