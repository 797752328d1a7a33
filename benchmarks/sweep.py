"""Awkward inputs through each door, from CSV to incidents, beside the time to load them alone."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

import kpiwatch
from benchmarks.commands import command
from benchmarks.served import first_look
from benchmarks.study import Options, Table, best_seconds
from kpiwatch.ingest.limits import COUNTERS_UNCHOSEN
from kpiwatch.panel import Panel
from kpiwatch.settings import Role
from kpiwatch.simulation import Scenario, Simulation

Input = tuple[list[pl.DataFrame], pl.DataFrame]  # the files, and the table of elements


def run(options: Options) -> Iterator[Table]:
    rows = [
        (name, *_times(options.scratch / str(number), *given))
        for number, (name, given) in enumerate(inputs())
    ]
    heading = "Input", "Million values", "polars.read_csv", "Python", "Command line", "HTTP"
    yield Table("Seconds, to the report or the API's list", heading, rows)


def inputs() -> Iterator[tuple[str, Input]]:
    yield "Small: 12 cells x 7 days", _whole(_panel(12, 7))
    yield "Ordinary: 2,000 cells x 30 days", _whole(_panel(2_000, 30))
    yield "Many elements: 20,000 cells x 3 days", _whole(_panel(20_000, 3))
    yield "Long: 72 cells x 20,000 hours", _whole(_panel(72, 833))
    wide = _panel(1_848, 30).to_frame().unpivot(index=["time", "element"])
    number = pl.col("element").rank("dense") - 1
    wide = wide.with_columns(
        variable=pl.format("{}_{}", "variable", number // 24), element=number % 24
    )
    wide = wide.pivot("variable", index=["time", "element"], values="value")
    yield (
        "Many KPIs: 24 cells x 1,001",
        ([wide], wide.select("element").unique().with_columns(site=1)),
    )
    [rows], elements = _whole(_panel(250, 60))
    yield "Small files: 1,440 of 250 rows", (rows.partition_by("time"), elements)
    panel = _panel(2_000, 30)
    [rows], elements = _whole(panel)
    yield "Mostly missing: a fifth of the rows", ([rows.sample(fraction=0.2, seed=0)], elements)
    demand = [at for at, kpi in enumerate(panel.kpis) if kpi.role in (Role.TRAFFIC, Role.LOAD)]
    rates = [at for at, kpi in enumerate(panel.kpis) if kpi.role is Role.SUCCESS_RATIO]
    depth = np.random.default_rng(0).uniform(0.1, 0.6, (2_000, 1, 1)).astype(np.float32)
    for day in (9, 17, 26):
        panel.values[:, 24 * day + 9 : 24 * day + 17, demand + rates] *= depth
    yield "Storm: every cell degrades, three times", _whole(panel)


def _panel(cells: int, days: int) -> Panel:
    return Simulation(Scenario(cells, days, seed=11)).panel()


def _whole(panel: Panel) -> Input:
    return [panel.to_frame()], panel.elements


def _times(folder: Path, tables: list[pl.DataFrame], elements: pl.DataFrame) -> list[float]:
    (data := folder / "data").mkdir(parents=True)
    files = [data / f"{number:04}.csv" for number in range(len(tables))]
    for table, file in zip(tables, files, strict=True):
        table.write_csv(file)
    elements.write_csv(places := folder / "elements.csv")
    # Left alone, it would choose among so many counters.
    read = {"kpi_columns": ["*"]} if tables[0].width > COUNTERS_UNCHOSEN else {}
    (config := folder / "kpiwatch.toml").write_text(tomli_w.dumps({"read": read}))
    floor, in_python = best_seconds(
        lambda: [pl.read_csv(file) for file in files],
        lambda: kpiwatch.detect(data, elements=places, config=config, out=folder / "run"),
        repeats=1,
    )
    values = sum(table.height * (table.width - 2) for table in tables) / 1e6
    options = "--elements", places, "--config", config, "--out", folder / "run"
    by_command = command("detect", data, *options).seconds
    by_http = first_look(folder / "workspace", [places, *files], read=read)
    return [values, floor, in_python, by_command, by_http]
