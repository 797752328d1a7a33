"""The table of renamed elements, by which one keeps its history."""

import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import headings
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.sources import Sources
from kpiwatch.ingest.spans import side_options
from kpiwatch.ingest.table import Table, as_text
from kpiwatch.settings import Settings

_OLD = {"old", "from", "former", "previous", "alias", "before", "was"}
_NEW = {"new", "to", "current", "after", "now"}


def read_aliases(settings: Settings) -> dict[str, str]:
    """Each former name, with the present one however many renamings lie between."""
    if settings.read.aliases is None:
        return {}
    source, next_name = settings.read.aliases, dict[str, str]()
    for table in Sources(side_options(settings), Notes()).tables(source):
        for old, new in _pairs(table).drop_nulls().filter(pl.nth(0) != pl.nth(1)).iter_rows():
            if next_name.setdefault(old, new) != new:
                cause = f"{examples([old])} becomes both {examples([next_name[old], new])}"
                raise InputError(source, cause, "Keep one row for each old name")
    present: dict[str, str] = {}
    for name in next_name:
        chain: dict[str, None] = {}
        while name in next_name and name not in present:
            if name in chain:
                cause = f"the names {examples(chain)} go round in a circle"
                raise InputError(source, cause, "Leave out the renaming that was undone")
            chain[name], name = None, next_name[name]
        present |= dict.fromkeys(chain, present.get(name, name))
    return present


def _pairs(table: Table) -> pl.DataFrame:
    columns = table.sample.columns
    old, new = (
        [name for name in columns if not words.isdisjoint(headings.words(name))]
        for words in (_OLD, _NEW)
    )
    elements = [name for name in headings.having("element", columns) if name not in (*old, *new)]
    old, new = old or elements * bool(new), new or elements * bool(old)
    if len(old) != 1 or len(new) != 1 or old == new:
        cause = f"there is not one column `old` and one `new` among {examples(columns, 6)}"
        raise InputError(table.name, cause, "Head the former and the present names so")
    whole = table.whole()
    return pl.DataFrame([as_text(whole[name]) for name in (*old, *new)])
