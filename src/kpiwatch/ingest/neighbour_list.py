"""A user's list of which elements are neighbours."""

import re

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.sources import Data, Sources, name_of
from kpiwatch.ingest.spans import side_options
from kpiwatch.ingest.table import Table, as_text
from kpiwatch.settings import Settings

_NEIGHBOUR = re.compile(r"neighbou?r|adjacent|target", re.I)


def read_neighbours(data: Data, settings: Settings) -> dict[str, list[str]]:
    """Each element's neighbours, in the order of the rows."""
    tables = list(Sources(side_options(settings), Notes()).tables(data))
    pairs = [each for table in tables if (each := _pairs(table)) is not None]
    if not pairs:
        among = f" among {examples(tables[0].sample.columns, 6)}" if tables else ""
        cause = f"there are no columns `element` and `neighbour`{among}"
        raise InputError(name_of(data), cause, "Give a table with one such pair in each row")
    lists = pl.concat(pairs).drop_nulls().group_by("element", maintain_order=True).all()
    if lists.is_empty():
        raise InputError(name_of(data), "it names no pair of neighbours", "Export it again")
    return dict(lists.iter_rows())


def _pairs(table: Table) -> pl.DataFrame | None:
    names = table.sample.columns
    neighbours = [name for name in names if _NEIGHBOUR.search(name)]
    others = [name for name in names if name not in neighbours]
    elements = headings.having("element", others) or [n for n in others if "source" in n.lower()]
    if len(neighbours) != 1 or not elements:
        return None
    whole = table.whole()
    return pl.DataFrame(
        {"element": as_text(whole[elements[0]]), "neighbour": as_text(whole[neighbours[0]])}
    )
