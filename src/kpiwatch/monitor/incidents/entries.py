"""An incident as it is listed at one moment, apart from the grid that it was found on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kpiwatch.incidents.describing import Placed
from kpiwatch.panel import TimeGrid
from kpiwatch.report.plain import plain

type Span = tuple[str, int, int]  # an element, and two instants


@dataclass(frozen=True)
class Entry:
    """`record` is as in incidents.json."""

    record: dict[str, Any]
    start: int
    end: int
    spans: list[Span]
    is_routine: bool = False


def entries_of(incidents: Sequence[Placed], grid: TimeGrid) -> list[Entry]:
    return [_entry(placed, grid) for placed in incidents]


def _entry(placed: Placed, grid: TimeGrid) -> Entry:
    incident, rows = placed.incident, placed.element.tolist()
    name = dict(zip(dict.fromkeys(rows), incident.elements, strict=True))
    times = grid.edges[placed.start].tolist(), grid.edges[placed.stop].tolist()
    spans = sorted(zip(map(name.__getitem__, rows), *times, strict=True))
    start, end = int(incident.start.timestamp()), int(incident.end.timestamp())
    return Entry(plain(incident), start, end, spans, placed.is_routine)
