"""The priority and the number of alarms, of the few elements and periods that have any."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiwatch.incidents.priority import Counts, Streams, Timeline
from kpiwatch.monitor.series.parts import Part
from kpiwatch.monitor.series.table import KEYS, Table
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY, TimeGrid
from kpiwatch.pipeline.plan import Outcome

_EVERYONE = ""  # no element has this name; its row says that a period was judged


@dataclass(frozen=True)
class _Day:
    parts: list[Part]  # from which it was summed
    times: NDArray[np.int64]
    sums: Counts  # [(priority, alarms), group, time]


class Alarms(Table):
    """Days that were read stay in memory, as the console asks for them all with every period."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "alarms", _last_judging_wins, row_group=1 << 20)
        self._days: tuple[object, dict[int, _Day]] = None, {}  # with the grouping that they are by

    def keep(self, blocks: Sequence[pl.DataFrame]) -> None:
        """All of one judging."""
        if blocks:
            rows = pl.concat(blocks).unique(KEYS)
            times = rows["time"].to_numpy()
            start, end = int(times.min()), int(times.max()) + 1
            with self.writing(start, end, rows.height * rows.width) as write:
                write(rows)

    def timeline(self, names: list[str], like: Timeline, grid: TimeGrid) -> Timeline:
        """`like` says which group each of these elements is now in."""
        grouping, parts, (known, held) = (names, like.group.tobytes()), self._touching(), self._days
        days = {day: own for day, own in held.items() if own.parts == parts.get(day)}
        days = days if known == grouping else {}
        wanted = [day for day in parts if grid.start - DAY < day < grid.end]
        if unread := [day for day in wanted if day not in days]:
            times, sums = self._summed(names, like, min(unread), max(unread) + DAY)
            for day in unread:
                own = slice(*np.searchsorted(times, [day, day + DAY]))
                days[day] = _Day(parts[day], times[own], sums[..., own].copy())
        self._days = grouping, days
        streams = np.zeros((2, len(like.names), grid.periods + 2), np.int32)  # and what is outside
        for day in wanted:
            streams[..., np.searchsorted(grid.edges, days[day].times, "right")] = days[day].sums
        return replace(like, streams=Streams(*streams[..., 1:-1]))

    def _touching(self) -> dict[int, list[Part]]:
        """The parts that bear on each day, by its start."""
        days: dict[int, list[Part]] = defaultdict(list)
        for part in self.parts:
            for day in range(part.first // DAY * DAY, part.last + 1, DAY):
                days[day].append(part)
        return dict(days)

    def _summed(
        self, names: list[str], like: Timeline, start: int, end: int
    ) -> tuple[NDArray[np.int64], Counts]:
        row = pl.col("element").cast(pl.Enum(names), strict=False).to_physical()
        rows = self.read(start, end).with_columns(row).drop_nulls("element")
        times, at = np.unique(rows["time"].to_numpy(), return_inverse=True)
        sums = np.zeros((2, len(like.names), len(times)), np.int32)
        for own, name in zip(sums, rows.drop(KEYS).columns, strict=False):
            np.add.at(own, (like.group[rows["element"].to_numpy()], at), rows[name].to_numpy())
        return times, sums


def alarms_of(outcome: Outcome, since: int) -> pl.DataFrame:
    panel, streams = outcome.panel, vars(Streams.of_elements(outcome.judged.levels()))
    first = panel.grid.periods_before(since)
    padded = {name: np.pad(own[:, first:], ((1, 0), (0, 0))) for name, own in streams.items()}
    is_kept = padded["alarms"] > 0
    is_kept[0] = True
    row, period = np.nonzero(is_kept)
    element = pl.Series([_EVERYONE]).append(panel.elements["element"]).gather(row)
    keys = {"element": element, "time": panel.grid.edges[first + period]}
    return pl.DataFrame(keys | {name: own[row, period] for name, own in padded.items()})


def _last_judging_wins(rows: pl.DataFrame) -> pl.DataFrame:
    """An alarm that a later judging does not repeat is gone."""
    judging = (pl.col("element") == _EVERYONE).cum_sum().over("time")
    return (
        rows.with_columns(judging=judging)
        .filter(pl.col("judging") == pl.max("judging").over("time"))
        .drop("judging")
    )
