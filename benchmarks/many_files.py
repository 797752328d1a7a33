"""A folder of northbound files, one for each period and counter group."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.reading import read_every_block
from benchmarks.study import Figure, Options, best_seconds
from tests.ingest import vendors

CELLS, PERIODS, COUNTERS = 900, 192, 40


def run(options: Options) -> Iterator[Figure]:
    shape = (options.cells or CELLS) // 3, 3, PERIODS, COUNTERS
    rng, names = np.random.default_rng(0), tuple(f"L.Counter{n}" for n in range(COUNTERS))
    data = vendors.Counters(
        rng.integers(0, 10**5, shape) * 1.0, rng.random(shape[:3]) < 0.01, names
    )
    folder = vendors.write(options.scratch / "northbound", vendors.huawei_northbound(data))
    ours, theirs = best_seconds(partial(read_every_block, folder), partial(_each, folder))
    size = f"{2 * PERIODS} files of {shape[0] * 3:,} rows"
    yield Figure(f"seconds for {size}", ours, theirs, "polars.read_csv on each")


def _each(folder: Path) -> None:
    for path in folder.iterdir():
        pl.read_csv(path, skip_rows_after_header=1)
