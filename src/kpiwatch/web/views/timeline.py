"""Summed priority and alarms over time, grouped by the table of elements as it now is."""

from dataclasses import dataclass
from typing import Any

from kpiwatch.incidents.priority import Timeline
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.panel import TimeGrid
from kpiwatch.pipeline.live import Watch
from kpiwatch.report.series import group_series, timeline_series

_BINS, _GROUP_POINTS, _MOST_GROUPS = 720, 15_000, 200


@dataclass(frozen=True)
class _Streams:
    grid: TimeGrid
    groups: Timeline
    maintenance: tuple[tuple[int, int], ...]


def timeline(monitor: Monitor, watch: Watch, since: int) -> dict[str, Any]:
    judgements, end = monitor.scoring.judgements, watch.grid.end
    start = min(max(since, judgements.alarms.oldest or since), end - 2 * watch.grid.step_seconds)
    grid, findings = watch.grid.spanning(start, end), watch.findings[0]
    groups = judgements.alarms.timeline(findings.topology.names, findings.timeline, grid)
    with monitor.database.reading() as connection:
        windows = monitor.scoring.orders.windows(connection, grid.start).select("start", "end")
    streams, by_group = _Streams(grid, groups, tuple(windows.rows())), None
    if len(groups.names) > 1:
        bins, rows = group_series(streams, _GROUP_POINTS)
        highest = [own for _, own in zip(range(_MOST_GROUPS), rows, strict=False)]
        by_group = {"by": groups.by, **bins, "rows": highest, "count": len(groups.names)}
    return {
        "run": {"start": grid.start, "end": grid.end, "step_seconds": grid.step_seconds},
        "network": timeline_series(streams, _BINS),
        "groups": by_group,
    }
