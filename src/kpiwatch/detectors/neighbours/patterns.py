"""Section IV-D's inspection, done by rule: a long anomaly beside the other cells of its sector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kpiwatch.detectors.context import Pattern
from kpiwatch.detectors.neighbours.graph import NOBODY
from kpiwatch.detectors.neighbours.samples import Cutter
from kpiwatch.panel import HOUR, TimeGrid
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.statistics import mean, median, or_else

_LONG_SECONDS = 6 * HOUR
_EXTREME = 5.0  # times more, or less
_LEAST_CHANGE = 0.15  # in the logarithm: a sibling that moves less is within its range
_RANGE = 2.0  # times its median change in the context window
_TRANSFERRED = 1 / 3  # of what the cell lost or gained


@dataclass(frozen=True, eq=False)
class Sectors:
    cutter: Cutter
    elements: pl.DataFrame
    grid: TimeGrid

    def pattern(self, row: int, kpi: int, start: int, stop: int) -> Pattern | None:
        if self.grid.edges[stop] - self.grid.edges[start] < _LONG_SECONDS:
            return None
        lead, sector = self.cutter.lead, np.flatnonzero(self._sector == self._sector[row])
        during, is_own = slice(lead + start, lead + stop), sector == row
        around = np.setdiff1d(self.cutter.graph.neighbours[row], [NOBODY, *sector])
        common = or_else(median(self._changes(around, kpi, during), axis=0), 0)
        changes = self._changes(sector, kpi, during) - common
        load, added = self.cutter.fleet.load[sector, kpi, during], self.cutter.fleet.added[sector]
        usual = np.maximum((load + added[:, kpi, None]) * np.exp(-changes) - added[:, kpi, None], 0)
        gains = np.nansum(load - usual, axis=1)
        before = slice(during.start - self.cutter.chosen.context, during.start)
        noise = median(np.abs(self._changes(sector, kpi, before)))
        moved = ~is_own & (np.abs(mean(changes)) > np.fmax(_RANGE * noise, _LEAST_CHANGE))

        own = float(gains[is_own][0])
        if moved.any() and -np.sign(own) * gains[~is_own].sum() >= _TRANSFERRED * abs(own):
            return Pattern.HANDED_TO_SIBLING if own < 0 else Pattern.TAKEN_FROM_SIBLING
        actual = float(np.nansum(load[is_own]))
        if max(actual, actual - own) > _EXTREME * min(actual, actual - own):
            return Pattern.EXTREME_SHIFT
        is_unknown = moved.any() or np.isnan(mean(changes)).any()
        return Pattern.UNCLASSIFIED if is_unknown else Pattern.UNEXPECTED_VARIATION

    def _changes(self, rows: Indices, kpi: int, periods: slice) -> Floats:
        """The logarithm of each cell's load over its own past: its usual, or a window earlier."""
        scaled, chosen = self.cutter.fleet.scaled[:, kpi], self.cutter.chosen
        if chosen.scaling == "seasonal":
            return scaled[rows, periods]
        earlier = np.arange(periods.start, periods.stop) - chosen.context
        return np.where(earlier >= 0, scaled[rows, periods] - scaled[np.ix_(rows, earlier)], np.nan)

    @cached_property
    def _sector(self) -> Indices:
        """Without sectors the site stands in, and without sites the position."""
        latitude, longitude = self.cutter.graph.positions.T
        table = pl.DataFrame({"x": longitude, "y": latitude}, nan_to_null=True)
        unknown = pl.Series([None] * table.height, dtype=pl.String)
        for name in ("element", "site", "sector"):
            table = table.with_columns(self.elements.get_column(name, default=unknown).alias(name))
        ways = (("site", "sector"), ("sector",), ("site",), ("x", "y"), ("element",))
        keys = (pl.concat_str(pl.lit(str(way)), *way, separator="\0") for way in ways)
        return table.select(pl.coalesce(keys).rank("dense")).to_series().to_numpy()
