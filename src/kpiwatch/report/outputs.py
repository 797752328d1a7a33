"""Which files there are, and what goes in each."""

import json
from pathlib import Path

from kpiwatch.pipeline.result import Result
from kpiwatch.report.page import render_page
from kpiwatch.report.page_content import page_content
from kpiwatch.report.plain import plain
from kpiwatch.report.spreadsheets import write_anomalous_periods, write_chronic, write_incidents
from kpiwatch.resources import map_blocks

OUTPUT_FILES = (
    "report.html",
    "incidents.json",
    "incidents.csv",
    "chronic.csv",
    "anomalous_periods.csv",
    "prequential.csv",
    "timeline.parquet",
    "scores.parquet",
    "kpi_scores.parquet",
)


def write_outputs(result: Result, folder: Path, kpi_scores: bool = False) -> None:
    """Write a run's files into an existing folder. The scores are streamed, never collected."""
    # The first holds the GIL, and the second hardly needs it.
    list(map_blocks(lambda write: write(result, folder), [_write_for_people, _write_scores]))
    if kpi_scores:
        result.scan_kpi_scores().sink_parquet(folder / "kpi_scores.parquet")


def _write_for_people(result: Result, folder: Path) -> None:
    (folder / "report.html").write_bytes(render_page(page_content(result)).encode())
    with (folder / "incidents.json").open("w", encoding="utf-8") as file:
        json.dump(plain(result.incidents), file, indent=2, ensure_ascii=False, allow_nan=False)
        file.write("\n")
    write_incidents(result.incidents, folder / "incidents.csv")
    write_chronic(result.chronic, folder / "chronic.csv")
    if result.anomalous_periods is not None:
        write_anomalous_periods(result.anomalous_periods, folder / "anomalous_periods.csv")
    if result.prequential is not None:
        curves = result.prequential.curves
        curves.write_csv(folder / "prequential.csv", datetime_format="%Y-%m-%dT%H:%M:%S%:z")


def _write_scores(result: Result, folder: Path) -> None:
    result.timeline.write_parquet(folder / "timeline.parquet")
    result.scan_scores().sink_parquet(folder / "scores.parquet")
