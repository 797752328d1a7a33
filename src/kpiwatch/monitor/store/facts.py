"""Single values that the monitor must remember, by name."""

from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection, insert, select, update

from kpiwatch.monitor.store.schema import facts, rescores


class Wish(BaseModel):
    """A model that is to be made. One that `looks_back` lists its history's incidents anew."""

    reason: str
    kind: Literal["look back", "retrain", "replace", "restore"] = "retrain"
    model: int | None = None  # the one to restore


class Position(BaseModel):
    """How far the monitor has come. It is stored together with the incidents that this led to."""

    model: int | None = None
    watermark: int | None = None  # all periods before it have been judged
    last_part: int = 0  # of the measurements, that had been stored by then
    is_look_outdated: bool = False  # rows have since come for the last days of the look back
    backfilled_until: int = 0
    settled_before: int = 0  # incidents that ended by then stay as they are
    advanced_at: int = 0
    waits: tuple[int, ...] = ()  # the seconds between the last few advances


def fact(connection: Connection, name: str) -> Any:
    return connection.scalar(select(facts.c.value).where(facts.c.name == name))


def set_fact(connection: Connection, name: str, value: Any) -> None:
    value = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    if not connection.execute(update(facts).where(facts.c.name == name), {"value": value}).rowcount:
        connection.execute(insert(facts), {"name": name, "value": value})


def position(connection: Connection) -> Position:
    return Position.model_validate(fact(connection, "position") or {})


def wish(connection: Connection) -> Wish | None:
    stored = fact(connection, "wish")
    return stored and Wish.model_validate(stored)


def ask_to_rescore(connection: Connection, since: int) -> None:
    """From the watermark on, that only lists the incidents anew."""
    connection.execute(insert(rescores), {"since": since})


def move(connection: Connection, **changes: Any) -> None:
    set_fact(connection, "position", position(connection).model_copy(update=changes))
