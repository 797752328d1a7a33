"""A national network from Parquet to report, through the command line."""

import os
import subprocess
import sys
from collections.abc import Iterator
from time import perf_counter

from benchmarks.study import Figure, Options

CELLS, DAYS = 100_000, 30
_READ_ONLY = (
    "import sys, polars; polars.scan_parquet(sys.argv[1]).max().collect(engine='streaming')"
)
_PEER = "polars, only streaming the file"
_MAXRSS_PER_GIB = 2**30 if sys.platform == "darwin" else 2**20


def run(options: Options) -> Iterator[Figure]:
    cells, network = options.cells or CELLS, options.scratch / "network"
    data, elements, out = (
        network / "kpis.parquet",
        network / "elements.csv",
        options.scratch / "run",
    )
    simulating = _python(
        "-m", "kpiwatch", "simulate", "--cells", cells, "--days", DAYS, "--out", network
    )
    detecting = _python("-m", "kpiwatch", "detect", data, "--elements", elements, "--out", out)
    reading = _python("-c", _READ_ONLY, data)
    size = f"{cells:,} simulated cells x {DAYS} days"
    for unit in ("seconds", "peak GiB"):
        yield Figure(f"detect, {size}: {unit}", detecting[unit], reading[unit], _PEER)
        yield Figure(f"simulate, {size}: {unit}", simulating[unit])


def _python(*arguments: object) -> dict[str, float]:
    """Wall time and peak memory. A child's peak starts at ours, so this study loads no data."""
    command = [sys.executable, *map(str, arguments)]
    started = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        raise subprocess.CalledProcessError(code, command)
    return {"seconds": perf_counter() - started, "peak GiB": usage.ru_maxrss / _MAXRSS_PER_GIB}
