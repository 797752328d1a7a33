"""The papers' networks and larger ones, from file to report, through the command line."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import command, python
from benchmarks.study import Figure, Options, Table, best_seconds
from kpiwatch.simulation import Scenario, Simulation, simulate

_DAYS, _BUDGET_GIB = 30, 2
_GATEWAYS, _COUNTERS = 2, 205


def run(options: Options) -> Iterator[Figure | Table]:
    yield from _against_floors(options)
    rows = []
    for name, (folder, *asked) in _networks(options):
        (data,), places = folder.glob("kpis.*"), folder / "elements.csv"
        given = ["--elements", places] if places.exists() else []
        cost = command("detect", data, *given, "--out", folder / "run", *asked)
        rows.append((name, data.stat().st_size / 2**30, cost.seconds, cost.peak_gib))
        print(*rows[-1], file=sys.stderr)
    yield Table("`detect`", ("Simulated network", "File (GiB)", "Seconds", "Peak GiB"), rows)


def _against_floors(options: Options) -> Iterator[Figure]:
    folder = simulated(options, 12_000, as_csv=True)
    data, given = folder / "kpis.csv", ("--elements", folder / "elements.csv")
    ours, floor = best_seconds(
        lambda: command("detect", data, *given, "--detector", "seasonal", "--out", folder / "run"),
        lambda: pl.read_csv(data),
        repeats=2,
    )
    yield Figure("detect with seasonal, from CSV to report (s)", ours, floor, "polars.read_csv")
    ours, floor = best_seconds(lambda: command("--help"), lambda: python("-c", "import torch"))
    yield Figure("kpiwatch --help (s)", ours, floor, "python -c 'import torch'")


def _networks(options: Options) -> Iterator[tuple[str, tuple]]:
    folder, neural = simulated(options, 12_000), ("--detector", "graph-attention")
    yield "12,000 sectors x 13 KPIs, hourly", (folder,)
    yield "- with graph-attention", (folder, *neural)
    folder = _gateways(options)
    yield f"{_GATEWAYS} gateways x {_COUNTERS} counters, five minutes", (folder,)
    yield "- with graph-attention", (folder, *neural)
    folder = simulated(options, 7_890)
    (folder / "200.toml").write_text('detectors = ["neighbours"]\n[neighbours]\ncount = 200\n')
    yield "7,890 cells x 200 neighbours", (folder, "--config", folder / "200.toml")
    folder = simulated(options, 94_000, days=150, network="daily", step_minutes=1_440)
    yield "94,000 sectors x 150 days, with concept-vae", (folder,)
    folder = simulated(options, 60_000, as_csv=True)
    name = f"60,000 cells as CSV, with --memory {_BUDGET_GIB}GiB"
    yield name, (folder, "--memory", f"{_BUDGET_GIB}GiB")
    yield "100,000 cells", (simulated(options, 100_000),)


def _emptied(options: Options) -> Path:
    shutil.rmtree(folder := options.scratch / "network", ignore_errors=True)
    folder.mkdir()
    return folder


def simulated(
    options: Options, cells: int, as_csv: bool = False, days: int = _DAYS, **scenario: object
) -> Path:
    simulate(folder := _emptied(options), options.cells or cells, days, **scenario)
    if as_csv:
        pl.scan_parquet(folder / "kpis.parquet").sink_csv(folder / "kpis.csv")
        (folder / "kpis.parquet").unlink()
    return folder


def _gateways(options: Options) -> Path:
    """Each has the KPIs of many simulated cells, under names that tell no role."""
    panel = Simulation(Scenario(_GATEWAYS * _COUNTERS // 12, _DAYS, step_minutes=5)).panel()
    series = panel.values.swapaxes(1, 2).reshape(-1, panel.grid.periods)
    names = [f"counter_{number:03}" for number in range(_COUNTERS)]
    frames = (
        pl.from_numpy(own.T, names).with_columns(panel.grid.times(), element=pl.lit(f"PGW{number}"))
        for number, own in enumerate(np.split(series[: _GATEWAYS * _COUNTERS], _GATEWAYS))
    )
    pl.concat(frames).write_csv((folder := _emptied(options)) / "kpis.csv")
    return folder
