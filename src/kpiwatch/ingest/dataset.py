"""What `read` returns: a panel that may be larger than memory, and its account."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.errors import InputError
from kpiwatch.ingest import inspection
from kpiwatch.ingest.account import Account, counted
from kpiwatch.ingest.assembly import Blocks
from kpiwatch.ingest.counters.recipe import Recipe
from kpiwatch.ingest.spacing import period_text
from kpiwatch.panel import Kpi, Panel, TimeGrid
from kpiwatch.panel.streaming import scan_blocks
from kpiwatch.settings import Derivation, Settings


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A `PanelSource` whose elements are sorted by name."""

    name: str
    grid: TimeGrid
    elements: pl.DataFrame
    kpis: tuple[Kpi, ...]
    account: Account
    recipe: Recipe
    settings: Settings  # as given
    aliases: Mapping[str, str]
    _blocks: Blocks[Any] = field(repr=False)

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.name!r}: {counted(self.elements.height, 'element')}, "
            f"{counted(len(self.kpis), 'KPI')}, {counted(self.grid.periods, 'period')} "
            f"of {period_text(self.grid.step_seconds)}>"
        )

    def block_rows(self) -> Iterator[NDArray[np.intp]]:
        count, size = self.elements.height, self._blocks.size
        return (np.arange(first, min(first + size, count)) for first in range(0, count, size))

    def take(self, rows: NDArray[np.intp]) -> Panel:
        rows = np.asarray(rows, np.intp)
        values, status = self._blocks.take(rows)
        return Panel(values, status, self.grid, self.elements[rows], self.kpis)

    def terms(self, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
        """Those of the recipe's ratios, if they were kept for a roll-up."""
        if self._blocks.blocks[0].terms is None:
            return None
        stretches = self._blocks.stretches(rows)
        return np.concatenate([block.terms[there] for _, block, there in stretches])

    @property
    def derivation(self) -> Derivation:
        """What a model must remember, to make the same KPIs of later files."""
        read = self.settings.read.model_dump(include=set(Derivation.model_fields))
        settled = {key: self.account.settled.get(key) for key in read}
        computed = {name: kpi for name, kpi in self.settings.kpis.items() if kpi.formula}
        found = {key: value for key, value in settled.items() if value} | {"kpis": computed}
        return Derivation.model_validate(read | found | {"cumulative": self.recipe.cumulative})

    def completing(self, given: Settings) -> Settings:
        """With its zone and country. It is too late for `given` to change how it was read."""
        had = _of_reading(self.settings.model_dump())
        for key, value in _of_reading(given.model_dump(exclude_unset=True)).items():
            if value != had.get(key):
                cause = "it bears on reading, and the data has been read without it"
                raise InputError(key, cause, "Give it to `kpiwatch.read`")
        own = {"timezone": self.grid.timezone}
        if self.settings.country and not given.country:
            own["country"] = self.settings.country
        return given.model_copy(update=own)

    def scan(self) -> pl.LazyFrame:
        """The tidy table: `time` (UTC), `element` and one column per KPI, without absent rows."""
        schema = self.take(np.empty(0, np.intp)).to_frame().schema
        return scan_blocks(lambda: (self.take(r).to_frame() for r in self.block_rows()), schema)

    def describe(self) -> dict[str, Any]:
        """What was read, in types that JSON has."""
        return inspection.describe(self)

    def config(self) -> str:
        """A config file that states what was worked out, for editing."""
        return inspection.config(self)


def _of_reading(settings: dict[str, Any]) -> dict[str, Any]:
    """The keys that reading heeds, by their dotted names."""
    tables = {"read": settings.get("read", {})}
    tables |= {f"kpis.{name}": own for name, own in settings.get("kpis", {}).items()}
    plain = {key: settings[key] for key in ("timezone", "elements") if key in settings}
    return plain | {f"{name}.{k}": v for name, table in tables.items() for k, v in table.items()}
