"""Data that is sent, in place of being put in the inbox."""

import json
import re
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select
from starlette.requests import ClientDisconnect

from kpiwatch.errors import InputError
from kpiwatch.ingest.table import check_width
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.monitor.store.schema import deliveries
from kpiwatch.web.replies import Json, Limit, Watching, records

router = APIRouter(tags=["measurements"])
MOST_JSON_BYTES = 64 << 20
_MOST_CELLS = 20_000_000  # rows x distinct keys
_ROWS = {"type": "array", "items": {"type": "object"}}
_EXAMPLE = [{"time": "2026-01-05T09:00:00Z", "element": "C001", "dl_volume_mb": 5210.4}]
_BODY = {
    "application/json": {"schema": _ROWS, "example": _EXAMPLE},
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}
Name = Annotated[str, Query(max_length=100, description="What the file is called in the archive.")]


@router.post(
    "/measurements",
    status_code=202,
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def send_measurements(monitor: Watching, request: Request, name: Name = "") -> Json:
    """Rows as JSON, or any file that the inbox takes. Once it answers 202, they are on disk."""
    name = re.sub(r"[^\w.()+ -]", "_", name).lstrip(". ")[-60:] or f"sent-{uuid.uuid4().hex[:12]}"
    with TemporaryDirectory(dir=monitor.workspace.scratch) as folder:
        path = Path(folder, name)
        with path.open("wb") as file:
            try:
                async for piece in request.stream():
                    file.write(piece)
            except ClientDisconnect:
                return Json({"detail": "The request was cut off."}, 400)
        return Json(await run_in_threadpool(_submit, monitor, path), 202)


@router.get("/deliveries")
def list_deliveries(monitor: Watching, accepted: bool | None = None, limit: Limit = 100) -> Json:
    """What arrived in the last 30 days, and why any of it was set aside. The latest is first."""
    query = select(deliveries).order_by(deliveries.c.id.desc()).limit(limit)
    query = query if accepted is None else query.where(deliveries.c.is_accepted == accepted)
    return records(monitor, query)


def _submit(monitor: Monitor, path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        is_json = re.match(rb'\s*(\[\s*[{\]\[]|\{\s*")', file.read(256))
    if not is_json:
        return monitor.intake.submit(path)
    table = path.with_name(f"{path.name}.parquet")
    _as_table(path).write_parquet(table)
    return monitor.intake.submit(table, is_own=True)


def _as_table(path: Path) -> pl.DataFrame:
    fix = 'Send a list of rows, such as [{"time": "2026-01-05T09:00Z", "element": "A", "users": 7}]'
    if path.stat().st_size > MOST_JSON_BYTES:
        raise InputError("the body", f"it has over {MOST_JSON_BYTES:,} bytes of JSON", "Send parts")
    try:
        rows = json.loads(path.read_bytes())
    except ValueError, RecursionError:
        raise InputError("the body", "it is not valid JSON", fix) from None
    rows = [rows] if isinstance(rows, dict) else rows
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError("the body", "it is not a list of objects", fix)
    names = dict.fromkeys(*row for row in rows)
    check_width("the body", len(names))
    if len(rows) * len(names) > _MOST_CELLS:
        raise InputError("the body", f"its table has over {_MOST_CELLS:,} cells", "Send parts")
    try:
        return pl.DataFrame([_column(name, [row.get(name) for row in rows]) for name in names])
    except TypeError, ValueError, OverflowError:
        raise InputError("the body", "it holds more than text and numbers", fix) from None


def _column(name: str, values: list[Any]) -> pl.Series:
    """Whole numbers stay so, as ids may be long. Beside text, numbers are read as a file's are."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, dict}:
        raise TypeError(name)
    if str in kinds:
        return pl.Series(name, [None if each is None else str(each) for each in values], pl.String)
    is_whole = kinds == {int} and all(abs(each or 0) < 2**63 for each in values)
    return pl.Series(name, values, pl.Int64 if is_whole else pl.Float64, strict=False)
