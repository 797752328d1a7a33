"""Run one study, and set out its figures as a Markdown table."""

import os
import platform
import re
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.study import Figure, Options
from kpiwatch.errors import InputError

STUDIES = ("accuracy", "faults", "reading", "speed", "scale")
_PACKAGES = ("kpiwatch", "numba", "numpy", "polars", "pyod", "statsforecast")


def run_study(name: str, data: Path, cells: int | None) -> list[Figure]:
    try:
        study = import_module(f"benchmarks.{name}")
    except ModuleNotFoundError as error:
        fix = "Install the peers, as docs/benchmarks.md shows"
        raise InputError(name, f"needs {error.name}", fix) from None
    with TemporaryDirectory(prefix="kpiwatch-benchmark-") as scratch:
        return list(study.run(Options(data, Path(scratch), cells)))


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    installed = {package.name: package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB, "
        f"{platform.system()}; Python {platform.python_version()}, {versions}"
    )


def render(figures: Iterable[Figure]) -> str:
    rows = [("Figure", "kpiwatch", "Peer", "Ratio", "Which peer")]
    rows += [(f.name, _text(f.ours), _text(f.theirs), _text(f.ratio), f.peer) for f in figures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [list(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(number: float | None) -> str:
    if number is None:
        return "-"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
