"""The CSV files, written so that a spreadsheet shows them as they are."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from itertools import starmap
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from kpiwatch.incidents.records import ChronicProblem, Impact, Incident
from kpiwatch.report.plain import plain

# Excel holds 32,767 UTF-16 units in a cell, and one character can take two.
CELL_CHARACTERS = 16_000
FORMULA_SIGNS = ("=", "+", "-", "@")
_ENCODING = "utf-8-sig"  # without the byte order mark, Excel reads the local code page

TIMING_COLUMNS = ("local_start", "duration_minutes")
INCIDENT_COLUMNS = (
    *("rank", "id", "kind", "severity", "start", "end", "open", "maintenance"),
    *("scope", "summary", "element_count", "elements", "kpis", "score"),
    *(field.name for field in fields(Impact)),
    *("worst_kpi", "actual", "expected", *TIMING_COLUMNS, "pattern", "neighbours"),
    *("detectors", "part", "began_at", "moved_first", "traffic_taken_nearby"),
)


def write_incidents(incidents: Sequence[Incident], path: Path) -> None:
    path.write_bytes(incidents_csv(map(plain, incidents)))


def incidents_csv(records: Iterable[dict[str, Any]], more: Sequence[str] = ()) -> bytes:
    """Of records as in incidents.json, with `more` of their fields."""
    text, rows = io.StringIO(newline=""), starmap(_incident_row, enumerate(records, 1))
    _write_rows(text, [*INCIDENT_COLUMNS, *more], rows)
    return text.getvalue().encode(_ENCODING)


def write_chronic(problems: Sequence[ChronicProblem], path: Path) -> None:
    _write_table(path, [field.name for field in fields(ChronicProblem)], map(plain, problems))


def write_anomalous_periods(periods: pl.DataFrame, path: Path) -> None:
    rows = (
        {name: plain(value) for name, value in row.items()} | _timing(row["start"], row["end"])
        for row in periods.iter_rows(named=True)
    )
    _write_table(path, [*periods.columns, *TIMING_COLUMNS], rows)


def write_frame(table: pl.DataFrame, path: Path) -> None:
    _write_table(path, table.columns, table.iter_rows(named=True))


def _incident_row(rank: int, record: dict[str, Any]) -> dict[str, Any]:
    worst = record["evidence"][0] if record["evidence"] else {}
    return {
        **record,
        **record["impact"],
        **worst,
        **(cause | {"part": cause["part"]["name"]} if (cause := record["root_cause"]) else {}),
        "rank": rank,
        "element_count": len(record["elements"]),
        "worst_kpi": worst.get("kpi"),
        **_timing(*(datetime.fromisoformat(record[edge]) for edge in ("start", "end"))),
        **(_comparison(record["context"]) if record["context"] else {}),
    }


def _timing(start: datetime, end: datetime) -> dict[str, Any]:
    """Spreadsheets take a time with an offset for text, so they get one to calculate with too."""
    return {
        "local_start": f"{start:%Y-%m-%d %H:%M:%S}",
        "duration_minutes": round((end.timestamp() - start.timestamp()) / 60),
    }


def _comparison(context: dict[str, Any]) -> dict[str, Any]:
    weighted = [f"{each['element']} ({each['weight']:.1%})" for each in context["neighbours"]]
    return {"pattern": context["pattern"], "neighbours": weighted}


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding=_ENCODING, newline="") as file:
        _write_rows(file, columns, rows)


def _write_rows(file: TextIO, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = _joined(value)
    if not isinstance(value, str):
        return value
    text = value if len(value) <= CELL_CHARACTERS else value[:CELL_CHARACTERS] + "..."
    return "'" + text if text.lstrip().startswith(FORMULA_SIGNS) else text


def _joined(names: Sequence[str]) -> str:
    """As many whole names as fit in a cell, and then how many did not."""
    room = CELL_CHARACTERS - 100
    for count, name in enumerate(names):
        room -= len(name) + 2
        if room < 0:
            return "; ".join([*names[:count], f"and {len(names) - count} more in incidents.json"])
    return "; ".join(names)
