"""What rows say of their element, kept once for each distinct way of saying it."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kpiwatch.ingest import headings
from kpiwatch.ingest.codebook import Codebook
from kpiwatch.ingest.kernels import Codes
from kpiwatch.ingest.table import as_text
from kpiwatch.settings import ReadSettings

# Columns that the reader adds. No tidied heading begins with a space.
FILE, REPEAT = " file", " repeat"
TOTAL = r"(?:(?:grand |sub)?totals?|sum|summary|all|overall|average|合计|总计)"


@dataclass(eq=False)
class Descriptions:
    """The descriptions in all tables that have these columns.

    `objects_in` is the column that names managed objects, if those are the elements.
    """

    source: str
    columns: tuple[str, ...]
    objects_in: str | None = None
    codebook: Codebook = field(default_factory=Codebook)
    _order: Codes = field(default_factory=lambda: np.zeros(0, np.int32))

    def __len__(self) -> int:
        return self.codebook.entries.height

    def table(self) -> pl.DataFrame:
        entries = zip(self.columns, self.codebook.entries, strict=True)
        return pl.DataFrame({name: as_text(column) for name, column in entries})

    def order(self) -> Codes:
        """All codes, sorted by their text."""
        if len(self._order) != len(self):
            entries = self.codebook.entries
            order = entries.select(pl.arg_sort_by(entries.columns)).to_series()
            self._order = order.cast(pl.Int32).to_numpy()
        return self._order


def columns_for(descriptors: tuple[str, ...], settings: ReadSettings) -> tuple[str, ...]:
    nameless = settings.element_columns == () or all(
        headings.meaning(name) in headings.COORDINATES for name in descriptors
    )
    before = (FILE,) if nameless or settings.element_from_file else ()
    return (*before, *descriptors, *((REPEAT,) if settings.duplicates == "separate" else ()))
