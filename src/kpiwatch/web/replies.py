"""What all routes share: the monitor, JSON, and errors that say what to do."""

import json
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy import Select
from sqlalchemy.exc import DBAPIError

from kpiwatch.errors import InputError, MachineError
from kpiwatch.monitor.duties import explained
from kpiwatch.monitor.incidents.queries import NotFoundError, local
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.store.fetching import all_at_once
from kpiwatch.settings import key_and_problem

_TIMES = {"start", "end", "until", "made_at", "due_at"}


class NotReadyError(InputError):
    """It will be, soon."""


class Json(JSONResponse):
    """In ASCII, as a file's name may hold what UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


Watching = Annotated[Monitor, Depends(_monitor)]
Author = Annotated[str | None, Query(max_length=100, description="Who does it, for the record.")]
Number = Annotated[int, Path(ge=1, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


def records(monitor: Monitor, query: Select[*tuple[Any, ...]]) -> Json:
    with monitor.database.reading() as connection:
        return Json([as_record(vars(row), monitor) for row in all_at_once(connection, query)])


def as_record(row: dict[str, Any], monitor: Monitor) -> dict[str, Any]:
    zone = monitor.workspace.settings.timezone
    return {name: local(own, zone) if name in _TIMES else own for name, own in row.items()}


async def refuse(_: Request, error: Exception) -> Json:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where, problem = key_and_problem(first)
        if isinstance(first.get("input"), bytes):  # it was not parsed
            problem = "send JSON, with Content-Type: application/json"
        return Json({"detail": f"{where}: {problem}."}, 422)
    if isinstance(error, NotReadyError):
        return Json({"detail": str(error)}, 503, {"Retry-After": "2"})
    if isinstance(error, InputError) and not isinstance(error, MachineError):
        return Json({"detail": str(error)}, 404 if isinstance(error, NotFoundError) else 422)
    if (said := explained(error)) is None:
        raise error
    status = 503 if isinstance(error, DBAPIError) else 507
    return Json({"detail": f"Try again later: {said}."}, status, {"Retry-After": "10"})
