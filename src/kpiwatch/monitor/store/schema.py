"""The tables. A change here needs a migration, and a test compares the two.

Times are whole seconds since 1970. Those named `_at` and `until` are of the wall clock, and the
others of the data.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

metadata = MetaData()


class AnyText(TypeDecorator[str]):
    """File names can hold bytes that are no text, and PostgreSQL refuses NUL."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def _table(name: str, *columns: Column[Any]) -> Table:
    """Ids are never used twice."""
    number = Column("id", Integer, primary_key=True)
    return Table(name, metadata, number, *columns, sqlite_autoincrement=True)


def _needed(name: str, kind: Any, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


def _of_incident() -> Column[Any]:
    owner = ForeignKey("incidents.id", ondelete="CASCADE")
    return Column("incident", AnyText, owner, nullable=False, index=True)


def _texts(*names: str) -> list[Column[Any]]:
    return [Column(name, AnyText) for name in names]


facts = Table("facts", metadata, Column("name", AnyText, primary_key=True), _needed("value", JSON))

incidents = Table(
    "incidents",
    metadata,
    Column("id", AnyText, primary_key=True),
    _needed("kind", AnyText),
    _needed("severity", AnyText),
    _needed("start", BigInteger),
    _needed("end", BigInteger, index=True),
    _needed("is_open", Boolean, index=True),
    _needed("maintenance", Boolean),
    _needed("service_hours", Double),
    _needed("element_count", Integer),
    _needed("score", Double),
    _needed("standing", AnyText),  # listed, merged or withdrawn
    Column("merged_into", AnyText, index=True),
    _needed("found_at", BigInteger),
    Column("acknowledged_at", BigInteger),
    Column("feedback", AnyText),
    Column("accepted_since", BigInteger),
    Column("alert", AnyText, index=True),  # the severity at which it is to be firing, if it is
    _needed("was_alerted", Boolean),
    _needed("brief", JSON),  # what a list shows; a record can name thousands of elements
    _needed("words", AnyText),  # what a search looks in
    _needed("record", JSON),  # as in incidents.json
    # Lists are counted and sorted from this alone.
    Index(
        "ix_incidents_listed",
        *("standing", "end", "start", "is_open", "acknowledged_at", "kind", "severity"),
        *("maintenance", "service_hours", "element_count", "score", "id"),
    ),
)

spans = Table(
    "spans",
    metadata,
    _of_incident(),
    _needed("element", AnyText, index=True),
    _needed("start", BigInteger),
    _needed("end", BigInteger),
    *_texts("site", "area"),
)

events = _table(
    "events",
    _of_incident(),
    _needed("made_at", BigInteger),
    _needed("kind", AnyText),
    *_texts("author", "text"),
)

labels = _table(
    "labels",
    _of_incident(),
    _needed("verdict", AnyText),
    _needed("confirmed", BigInteger),
    _needed("spans", JSON),  # as they were then
)

baselines = _table(
    "baselines",
    _of_incident(),
    _needed("since", BigInteger),
    Column("undone", BigInteger),
    _needed("elements", JSON),
)

maintenance = _table(
    "maintenance",
    _needed("start", BigInteger),
    _needed("end", BigInteger),
    *_texts("element", "site", "area", "reason", "author"),
)

mutes = _table(
    "mutes",
    _needed("until", BigInteger),
    *_texts("incident", "element", "site", "area", "kind", "reason", "author"),
)

rescores = _table("rescores", _needed("since", BigInteger))

models = _table(
    "models",
    _needed("made_at", BigInteger),
    _needed("status", AnyText),
    _needed("reason", AnyText),
    _needed("start", BigInteger),
    _needed("end", BigInteger),
    _needed("detectors", JSON),
    Column("note", AnyText),
)

deliveries = _table(
    "deliveries",
    _needed("made_at", BigInteger, index=True),
    _needed("source", AnyText),
    _needed("name", AnyText),
    _needed("is_accepted", Boolean),
    _needed("rows", BigInteger),
    Column("start", BigInteger),
    Column("end", BigInteger),
    Column("problem", AnyText),
)

alerts = Table(
    "alerts",
    metadata,
    Column("receiver", AnyText, primary_key=True),
    Column("incident", AnyText, primary_key=True),
    _needed("severity", AnyText),
    _needed("labels", JSON),  # its identity at the receiver
)

outbox = _table(
    "outbox",
    _needed("receiver", AnyText),
    _needed("incident", AnyText),
    _needed("key", AnyText),
    _needed("made_at", BigInteger),
    _needed("notice", JSON),
    _needed("believed", JSON),  # the labels under which it may have been firing before
    _needed("status", AnyText, index=True),  # waiting, delivered or dropped
    _needed("attempts", Integer),
    _needed("may_have_arrived", Boolean),
    _needed("due_at", BigInteger),
    Column("problem", AnyText),
)
