"""How an incident and what happens to it are written down."""

from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from kpiwatch.monitor.incidents.entries import Span
from kpiwatch.monitor.store.schema import events, incidents, spans

_IN_BRIEF = "kind", "severity", "start", "end", "scope"
_NAMED_IN_WORDS = 2_000  # elements; a search finds the others by their whole name


def columns_of(record: dict[str, Any], start: int, end: int) -> dict[str, Any]:
    """The record, and those parts of it that lists are filtered and sorted by."""
    words = record["id"], record["summary"], *record["kpis"], *record["elements"][:_NAMED_IN_WORDS]
    return {
        **{name: record[name] for name in ("kind", "severity", "maintenance")},
        "start": start,
        "end": end,
        "is_open": record["open"],
        "service_hours": record["impact"]["service_hours"] or 0.0,
        "element_count": len(record["elements"]),
        "score": record["score"] or 0.0,
        "brief": {name: record[name] for name in _IN_BRIEF} | {"kpis": record["kpis"][:3]},
        "words": "\n".join(words).casefold(),
        "record": record,
    }


def change(connection: Connection, incident: str, **columns: Any) -> None:
    connection.execute(update(incidents).where(incidents.c.id == incident), columns)


def note(
    connection: Connection,
    incident: str,
    now: int,
    kind: str,
    text: str | None = None,
    author: str | None = None,
) -> None:
    row = {"incident": incident, "made_at": now, "kind": kind, "text": text, "author": author}
    connection.execute(insert(events), row)


def spans_of(connection: Connection, wanted: ColumnElement[bool]) -> dict[str, list[Span]]:
    """By incident, and in the order of an entry's."""
    query = select(spans.c.incident, spans.c.element, spans.c.start, spans.c.end).join(incidents)
    found: dict[str, list[Span]] = defaultdict(list)
    for incident, element, start, end in connection.execute(query.where(wanted)):
        found[incident].append((element, start, end))
    for own in found.values():
        own.sort()
    return found
