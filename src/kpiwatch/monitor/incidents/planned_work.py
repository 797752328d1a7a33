"""Maintenance windows that are entered, changed or removed, before the work or after it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from kpiwatch.errors import InputError, examples
from kpiwatch.incidents.maintenance import Maintenance
from kpiwatch.monitor.incidents.queries import NotFoundError
from kpiwatch.monitor.incidents.rows import change, spans_of
from kpiwatch.monitor.orders import OrderBook
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.schema import incidents, maintenance
from kpiwatch.panel import TimeGrid
from kpiwatch.pipeline.orders import windows_of

PLACES = ("element", "site", "area")


def check_places(given: dict[str, Any], measurements: Measurements) -> None:
    """A misspelt name would silently cover nothing. Before any data, none can be checked."""
    known = measurements.elements() if measurements.ledger else None
    for level in PLACES:
        if known is not None and (name := given.get(level)) is not None:
            columns = [n for n in (PLACES if level == "element" else [level]) if n in known]
            if not any(name in known[column] for column in columns):
                cause = f"there is no {level} {examples([name])}"
                raise InputError(level, cause, "Spell it as the data does")


@dataclass(frozen=True)
class PlannedWork:
    connection: Connection
    measurements: Measurements
    orders: OrderBook
    grid: TimeGrid | None  # on which incidents lie

    def add(self, window: dict[str, Any]) -> Row[Any]:
        if window["end"] <= window["start"]:
            raise InputError("end", "it is not after the start", "Correct it")
        if sum(window[level] is not None for level in PLACES) > 1:
            raise InputError("the window", "it names several places", "Enter one for each")
        check_places(window, self.measurements)
        added = self.connection.execute(insert(maintenance).returning(maintenance), window).one()
        self._take_effect(window["start"], window["end"])
        return added

    def remove(self, number: int) -> None:
        removal = delete(maintenance).where(maintenance.c.id == number)
        span = self.connection.execute(
            removal.returning(maintenance.c.start, maintenance.c.end)
        ).first()
        if span is None:
            raise NotFoundError(number, "there is no such window", "Check the id")
        self._take_effect(*span)

    def _take_effect(self, start: int, end: int) -> None:
        """At once, and also on incidents that are too old to be listed anew."""
        watermark = facts.position(self.connection).watermark
        if self.grid is None or watermark is None or start >= watermark:
            return
        facts.ask_to_rescore(self.connection, start)
        is_touched = (incidents.c.start < end) & (incidents.c.end > start)
        touched = self.connection.execute(select(incidents).where(is_touched)).all()
        first = min((each.start for each in touched), default=watermark)
        grid, covered = self.grid.spanning(first, watermark), spans_of(self.connection, is_touched)
        spans = self.orders.windows(self.connection, first)
        planned = Maintenance(windows_of(spans, self.measurements.elements()), grid)
        before = grid.periods_before
        for each in (each for each in touched if covered[each.id]):
            periods = ((name, before(a), before(b)) for name, a, b in covered[each.id])
            if (is_planned := planned.covers(periods)) != each.maintenance:
                record, alert = (
                    each.record | {"maintenance": is_planned},
                    None if is_planned else each.alert,
                )
                change(self.connection, each.id, maintenance=is_planned, record=record, alert=alert)
