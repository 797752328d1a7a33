"""A large clean CSV: all the way to panels, against `polars.read_csv` alone."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

import kpiwatch
from benchmarks.study import Figure, Options, best_seconds
from kpiwatch.simulation import Scenario, Simulation

CELLS, DAYS = 4_000, 30


def run(options: Options) -> Iterator[Figure]:
    table = Simulation(Scenario(options.cells or CELLS, DAYS)).panel().to_frame()
    path = options.scratch / "kpis.csv"
    for order in ("time", "element"):  # exports come both ways
        rows = table.sort(order, maintain_order=True)
        rows.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S", float_precision=3)
        ours, theirs = best_seconds(partial(read_every_block, path), partial(pl.read_csv, path))
        size = f"{table.height:,} simulated rows, {path.stat().st_size / 1e6:,.0f} MB"
        yield Figure(f"seconds for {size}, by {order}", ours, theirs, "polars.read_csv")


def read_every_block(path: Path) -> None:
    dataset = kpiwatch.read(path)
    for rows in dataset.block_rows():
        dataset.take(rows)
