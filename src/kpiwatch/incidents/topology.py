"""Which site and area each element belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.places import on_the_sphere

UNKNOWN = -1


def is_one_part(codes: Indices) -> bool:
    return bool(codes[0] != UNKNOWN and (codes == codes[0]).all())


@dataclass(frozen=True, eq=False)
class Topology:
    """Sites and areas as codes by element row, and `UNKNOWN` where the table does not say."""

    elements: pl.DataFrame

    @cached_property
    def names(self) -> list[str]:
        return self.elements["element"].to_list()

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @cached_property
    def sector(self) -> Indices:
        return self.codes("sector")

    @cached_property
    def site(self) -> Indices:
        return self.codes("site")

    @cached_property
    def area(self) -> Indices:
        return self.codes("area")

    @cached_property
    def band(self) -> Indices:
        return self.codes("band")

    @cached_property
    def sites(self) -> int:
        return len(self.site_sizes)

    @cached_property
    def site_sizes(self) -> Indices:
        return np.bincount(self.site[self.site != UNKNOWN])

    @cached_property
    def points(self) -> Floats:
        """[element, 3], and NaN without coordinates."""
        unknown = pl.Series(np.full(self.elements.height, np.nan))
        degrees = (self.elements.get_column(n, default=unknown) for n in ("latitude", "longitude"))
        positions = np.column_stack([each.to_numpy() for each in degrees])
        is_known = np.abs(positions).sum(axis=1, keepdims=True) > 0  # exports write 0, 0 for none
        return np.where(is_known, on_the_sphere(positions), np.nan)

    def describe(self, rows: Sequence[int]) -> str:
        """The smallest part of the network that holds these elements, in words."""
        if len(rows) == 1:
            return self.names[rows[0]]
        count = f"{'all ' if len(rows) == len(self.names) else ''}{len(rows):,} elements"
        where = self._common("site", rows) or self._common("area", rows)
        return f"{count} of {where}" if where else count

    def _common(self, level: str, rows: Sequence[int]) -> str | None:
        if not is_one_part(getattr(self, level)[list(rows)]):
            return None
        return f"{level} {self.elements[level][int(rows[0])]}"

    def codes(self, column: str) -> Indices:
        if column not in self.elements.columns:
            return np.full(self.elements.height, UNKNOWN, np.intp)
        ranks = self.elements[column].rank("dense").fill_null(0)
        return ranks.to_numpy().astype(np.intp) - 1
