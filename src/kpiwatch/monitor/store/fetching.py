"""Many rows for a request, without waiting for the interpreter after each value."""

import json
from types import SimpleNamespace
from typing import Any

from sqlalchemy import Connection, Select, func, select


def all_at_once(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[SimpleNamespace]:
    """In the query's order. Floats keep 15 digits.

    `sqlite3` gives up the interpreter for every value that it reads, and scoring takes it each
    time. So SQLite packs them all into one.
    """
    if connection.dialect.name != "sqlite":
        return [SimpleNamespace(**row) for row in connection.execute(query).mappings()]
    columns = query.subquery().c
    packed = connection.execute(select(func.json_group_array(func.json_array(*columns))))
    decoders = {
        own.key: own.type.result_processor(connection.dialect, None) or _as_it_is for own in columns
    }
    return [
        SimpleNamespace(**{name: decoders[name](v) for name, v in zip(decoders, row, strict=True)})
        for row in json.loads(packed.scalar_one())
    ]


def _as_it_is(value: Any) -> Any:
    return value
