"""Performance files in XML: all the way to panels, against a bare pass of lxml."""

import gzip
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from lxml import etree

from benchmarks.reading import read_every_block
from benchmarks.study import Options, Table, best_seconds
from tests.ingest import vendors

NODES, CELLS, PERIODS, COUNTERS = 30, 9, 48, 200
_FORMATS = {
    "TS 32.435, by position": (vendors.ts_32435, "r"),
    "TS 32.435, lists, gzipped": (vendors.ts_32435_lists, "measResults"),
    "TS 28.532, one file": (vendors.ts_28532, "r"),
    "mdc": (vendors.mdc, "r"),
    "OMeS": (vendors.omes, None),
}
_PEAK = """
import sys, kpiwatch
kpiwatch.read(sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def run(options: Options) -> Iterator[Table]:
    shape = (options.cells or NODES * CELLS) // CELLS, CELLS, PERIODS, COUNTERS
    names = tuple(f"pmCounter{number}" for number in range(COUNTERS))
    rng = np.random.default_rng(0)
    values = rng.integers(0, 10 ** rng.integers(1, 8, COUNTERS), shape).astype(float)
    data = vendors.Counters(values, rng.random(shape[:3]) < 0.01, names)
    rows, cores = [], os.sched_getaffinity(0)
    for name, (writer, tag) in _FORMATS.items():
        folder = vendors.write(options.scratch / writer.__name__, writer(data))
        _keep_to({min(cores)})
        ours, bare = best_seconds(partial(read_every_block, folder), partial(_bare, folder, tag))
        _keep_to(cores)
        (together,) = best_seconds(partial(read_every_block, folder))
        rows.append((name, f"{len(list(folder.iterdir())):,}", bare, ours, ours / bare, together))
    heading = ("Format", "Files", "Bare pass", "kpiwatch", "Ratio", f"On {len(cores)} cores")
    yield Table(f"Seconds for {values.size:,} values, on one core", heading, rows)
    yield _memory(data, options.scratch, cores)


def _keep_to(cores: set[int]) -> None:
    """Every thread, as polars has started its own."""
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores)


def _bare(folder: Path, tag: str | None) -> None:
    """It takes each value's text and frees the element, and knows neither counter nor object."""
    for path in folder.iterdir():
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
            for _, element in etree.iterparse(stream, tag=tag and f"{{*}}{tag}"):
                text = element.text
                if tag == "measResults":
                    text.split()
                element.clear()


def _memory(data: vendors.Counters, scratch: Path, cores: set[int]) -> Table:
    """Ten times the periods, as many files and as one."""
    folder, single, rows = scratch / "many", scratch / "one.xml", []
    files, whole = vendors.ts_32435(data), vendors.ts_28532(data)["C.xml"]
    head, tail = whole.index(b"<measData><"), whole.index(b"<fileFooter>")
    _keep_to({min(cores)})
    for size in (3, 30):
        with single.open("wb") as stream:
            stream.write(whole[:head])
            for turn in range(size):
                dates = b'endTime="2024-02-14', f'endTime="2024-03-{turn + 1:02}'.encode()
                stream.write(whole[head:tail].replace(*dates))
                vendors.write(folder / str(turn), {n: t.replace(*dates) for n, t in files.items()})
            stream.write(whole[tail:])
        peaks = (
            int(subprocess.check_output([sys.executable, "-c", _PEAK, path])) / 1024
            for path in (folder, single)
        )
        rows.append((f"{size * data.values.size:,}", single.stat().st_size / 1e6, *peaks))
    return Table("Peak MiB of the process", ("Values", "MB of XML", "Many files", "One file"), rows)
