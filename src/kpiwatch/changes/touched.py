"""Which elements a change was made to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kpiwatch.errors import InputError, examples
from kpiwatch.ingest import Dataset, headings
from kpiwatch.ingest.account import Notes
from kpiwatch.ingest.layout import naming_order
from kpiwatch.ingest.sources import Sources
from kpiwatch.ingest.spans import side_options
from kpiwatch.ingest.table import as_text
from kpiwatch.panel.arrays import Mask
from kpiwatch.settings import Settings


def touched(dataset: Dataset, changed: Sequence[str | Path], settings: Settings) -> Mask:
    """Each item is an element, a site or an area, or a file that lists such names."""
    places = dataset.elements.select(
        pl.selectors.by_name("element", "site", "area", require_all=False)
    )
    known = set(pl.concat(places.get_columns()).drop_nulls()) | dataset.aliases.keys()
    names = []
    for item in changed:
        is_file = item not in known and Path(item).is_file()
        names += _listed(Path(item), known, settings) if is_file else [str(item)]
    if unknown := [name for name in names if name not in known]:
        cause = f"the data has no element, site or area {examples(unknown)}"
        raise InputError("--changed", cause, f"Give names such as {examples(places['element'])}")
    names = [dataset.aliases.get(name, name) for name in names]
    return np.any([column.is_in(names).fill_null(False).to_numpy() for column in places], axis=0)


def _listed(path: Path, known: set[str], settings: Settings) -> list[str]:
    """A plain list has no heading, and its first name is read as one."""
    names: list[str] = []
    for table in Sources(side_options(settings), Notes()).tables(path):
        columns = table.sample.columns
        column = (naming_order(columns) or columns)[0]
        is_heading = column not in known and (headings.meaning(column) or len(columns) > 1)
        names += [column] * (not is_heading) + as_text(table.whole()[column]).drop_nulls().to_list()
    if not names:
        raise InputError(path, "it lists no element", "Give one name in each row")
    return names
