"""Five priority levels, the summed priority and the alarm count, by area or host.

This is section VIII-D of the C-MTAD-GAT paper, and the streams are those of its Figure 5.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.detectors import Evidence
from kpiwatch.incidents.symptoms import HARMLESS, symptoms_by_side
from kpiwatch.panel import Kpi
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.compiling import compiled

# The paper bins the upper tail of each KPI's held-out residuals, and gives no edges. These are in
# calibrated sigmas.
PRIORITY_SIGMAS = (4.0, 5.0, 6.5, 9.0, 13.0)
_PRIORITY_ODDS = (0, 3, 6, 12, 20)
FEW_GROUPS = 24
type Levels = NDArray[np.uint8]
type Counts = NDArray[np.int32]
GroupedBy = Literal["area", "element", "site", "network"]


def priority_levels(evidence: Evidence, sigmas: Floats, kpis: Sequence[Kpi]) -> Levels:
    """[element, kpi, time]: 0 for no alarm, or 1 to 5. A detector's own decision stands as is."""
    if evidence.priority is not None:
        return evidence.priority
    if decisions := evidence.decisions:
        levels = np.zeros(sigmas.shape, np.uint8)
        odds = np.where(decisions.verdict > 0, decisions.log_odds, 0)
        levels[:, decisions.columns] = sum((odds > edge).view(np.uint8) for edge in _PRIORITY_ODDS)
        return levels * (sigmas != 0)
    return _levels_of_harm(sigmas, symptoms_by_side(kpis) != HARMLESS)


@compiled
def _levels_of_harm(sigmas: Floats, harmful: Mask) -> Levels:
    levels = np.zeros(sigmas.shape, np.uint8)
    for element, kpi, time in np.ndindex(sigmas.shape):
        off = sigmas[element, kpi, time]
        if abs(off) >= PRIORITY_SIGMAS[0] and harmful[kpi, int(off > 0)]:
            for edge in PRIORITY_SIGMAS:
                levels[element, kpi, time] += abs(off) >= edge
    return levels


@dataclass(frozen=True, eq=False)
class Streams:
    """The sum of the levels and the number of alarms. Both are [element or group, time]."""

    priority: Counts
    alarms: Counts

    @classmethod
    def of_elements(cls, levels: Levels) -> Self:
        return cls(levels.sum(axis=1, dtype=np.int32), (levels > 0).sum(axis=1, dtype=np.int32))


@dataclass(frozen=True, eq=False)
class Timeline:
    """The streams of each group. They add up over blocks of elements and append over chunks."""

    by: GroupedBy
    names: pl.Series  # sorted; a last null stands for the elements without an area or site
    group: Indices  # by element row
    streams: Streams

    @classmethod
    def zero(cls, elements: pl.DataFrame, periods: int) -> Self:
        by, labels = _choose_groups(elements)
        names = labels.unique().sort(nulls_last=True)
        group = labels.rank("dense").fill_null(len(names)).to_numpy().astype(np.intp) - 1
        return cls(by, names, group, Streams(*np.zeros((2, len(names), periods), np.int32)))

    def add(self, rows: Indices, periods: slice, of_elements: Streams) -> None:
        element, time = of_elements.alarms.nonzero()
        at = self.group[rows[element]], time
        np.add.at(self.streams.priority[:, periods], at, of_elements.priority[element, time])
        np.add.at(self.streams.alarms[:, periods], at, of_elements.alarms[element, time])


def _choose_groups(elements: pl.DataFrame) -> tuple[GroupedBy, pl.Series]:
    """Each element's label. An area or site that all of them share would tell nothing apart."""

    def count(column: str) -> int:
        return elements[column].n_unique() if column in elements.columns else 0

    by: GroupedBy
    if count("area") > 1:
        by = "area"
    elif elements.height <= FEW_GROUPS:
        by = "element"
    elif 1 < count("site") <= FEW_GROUPS:
        by = "site"
    else:
        return "network", pl.repeat("network", elements.height, eager=True)
    return by, elements[by].cast(pl.String)
