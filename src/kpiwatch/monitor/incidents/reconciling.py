"""Brings the stored incidents into line with the list of the moment, under the ids they have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import polars as pl
from sqlalchemy import Connection, Row, delete, insert, select, update

from kpiwatch.incidents.records import Kind, Severity
from kpiwatch.monitor.incidents.clearing import clears_at, is_accepted
from kpiwatch.monitor.incidents.entries import Entry
from kpiwatch.monitor.incidents.matching import Footprint, match
from kpiwatch.monitor.incidents.rows import change, columns_of, note, spans_of
from kpiwatch.monitor.store.schema import incidents, spans
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import TimeGrid

_EXPLANATIONS = ("context", "concept")  # of the last chunk that had any
_WITHDRAWN = "It is no longer listed: later data explains it, or it is on the chronic list."


@dataclass
class Reconciler:
    """`grid` is that of the list. What ended by `settled_before` is history, and left alone."""

    connection: Connection
    workspace: Workspace
    grid: TimeGrid
    elements: pl.DataFrame
    settled_before: int
    may_page: bool

    def store(self, entries: Sequence[Entry]) -> None:
        """Of those that end after `settled_before`."""
        since = min([max(self.settled_before, self.grid.start), *(each.start for each in entries)])
        is_near = (incidents.c.end >= since) | incidents.c.is_open | incidents.c.alert.is_not(None)
        wanted = is_near & (incidents.c.element_count > 0)
        query = select(incidents).where(wanted).order_by(incidents.c.found_at, incidents.c.id)
        stored, covered = self.connection.execute(query).all(), spans_of(self.connection, wanted)
        matches = match(
            [
                Footprint(s.kind, covered[s.id], s.standing == "listed", s.was_alerted)
                for s in stored
            ],
            [Footprint(each.record["kind"], each.spans) for each in entries],
            self.grid.step_seconds,
        )
        ids = []
        for place, entry in enumerate(entries):
            known = stored[matches.stored_of[place]] if place in matches.stored_of else None
            ids.append(self._revise(known, entry) if known else self._add(entry))
            if not known or covered[known.id] != entry.spans:
                self._cover(ids[-1], entry)
        for place in set(range(len(stored))) - set(matches.stored_of.values()):
            heir = ids[matches.within[place]] if place in matches.within else None
            self._unlist(stored[place], heir)

    def _add(self, entry: Entry) -> str:
        """Its id is the one that `detect` gives it now, and stays however it changes."""
        ids = (f"{entry.record['id']}-{n}" if n > 1 else entry.record["id"] for n in count(1))
        taken = select(incidents.c.id)
        own = next(n for n in ids if not self.connection.scalar(taken.where(incidents.c.id == n)))
        row = columns_of(entry.record | {"id": own}, entry.start, entry.end)
        alert = self._alert(entry, None)
        row |= {"alert": alert, "was_alerted": bool(alert), "found_at": self.workspace.now()}
        self.connection.execute(insert(incidents), row | {"id": own, "standing": "listed"})
        return own

    def _revise(self, known: Row[Any], entry: Entry) -> str:
        record = entry.record | {"id": known.id}
        record |= {name: record[name] or known.record[name] for name in _EXPLANATIONS}
        if known.start < self.grid.start:
            counted = f"{self.grid.local_time(entry.start):%Y-%m-%d}"
            summary = f"{record['summary']} It began earlier; these figures count from {counted}."
            record |= {"start": known.record["start"], "summary": summary}
            entry = replace(entry, start=known.start)
        is_at_rest = is_accepted(known.accepted_since, entry.end, self.grid)
        record["open"] &= not is_at_rest
        alert = None if is_at_rest else self._alert(replace(entry, record=record), known.alert)
        if (record, alert, "listed") != (known.record, known.alert, known.standing):
            state: dict[str, Any] = {"standing": "listed", "merged_into": None, "alert": alert}
            state["was_alerted"] = known.was_alerted or bool(alert)
            change(self.connection, known.id, **columns_of(record, entry.start, entry.end), **state)
            self._tell_changes(known, record)
        return known.id

    def _tell_changes(self, known: Row[Any], record: dict[str, Any]) -> None:
        if record["open"] != known.is_open:
            self._note(known.id, "reopened" if record["open"] else "cleared")
        if record["open"] and (record["severity"], record["kind"]) != (known.severity, known.kind):
            self._note(known.id, "changed", f"It is now a {record['severity']} {record['kind']}.")

    def _alert(self, entry: Entry, firing: str | None) -> str | None:
        """Once raised, it only ever gets graver, and outlasts a brief recovery."""
        record, periods = entry.record, self.workspace.settings.monitor.clear_after_periods
        if record["maintenance"]:
            return None
        if not record["open"]:
            ends = clears_at(record["kind"], entry.start, entry.end, self.grid, periods)
            return firing if self.grid.end < ends else None
        if firing and record["kind"] == Kind.DEMAND:
            return Severity.WARNING
        if not self.may_page or entry.is_routine:
            return firing
        return next(each for each in Severity if each in (record["severity"], firing))

    def _unlist(self, known: Row[Any], heir: str | None) -> None:
        is_settled = known.start < max(self.settled_before, self.grid.start)
        if known.standing != "listed" or (is_settled and not (known.is_open or known.alert)):
            return
        closed: dict[str, Any] = {
            "is_open": False,
            "alert": None,
            "record": known.record | {"open": False},
        }
        if heir:
            change(self.connection, known.id, standing="merged", merged_into=heir, **closed)
            absorbed = update(incidents).where(incidents.c.merged_into == known.id)
            self.connection.execute(absorbed, {"merged_into": heir})
            self._note(known.id, "merged", f"{known.id} became part of {heir}.")
        elif is_settled:
            change(self.connection, known.id, **closed)
            self._tell_changes(known, closed["record"])
        else:
            change(self.connection, known.id, standing="withdrawn", **closed)
            self._note(known.id, "withdrawn", _WITHDRAWN)

    def _cover(self, incident: str, entry: Entry) -> None:
        self.connection.execute(delete(spans).where(spans.c.incident == incident))
        rows = [
            {"incident": incident, "element": element, "start": start, "end": end}
            | dict(zip(("site", "area"), self._places.get(element, (None, element)), strict=True))
            for element, start, end in entry.spans
        ]
        if rows:
            self.connection.execute(insert(spans), rows)

    @cached_property
    def _places(self) -> dict[str, tuple[str | None, str | None]]:
        """Each element's site and area. A name that is no element is a region's."""
        blank = pl.repeat(None, self.elements.height, eager=True)
        places = (self.elements.get_column(n, default=blank).to_list() for n in ("site", "area"))
        return dict(zip(self.elements["element"].to_list(), zip(*places, strict=True), strict=True))

    def _note(self, incident: str, kind: str, text: str | None = None) -> None:
        note(self.connection, incident, self.workspace.now(), kind, text)
