"""Run one study, and set out its figures as a Markdown table."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.study import Figure, Options, Table
from kpiwatch.errors import InputError

STUDIES = (
    *("accuracy", "planted", "faults", "reading", "xml", "many_files", "speed", "scale", "changes"),
    *("live", "crashes", "console", "growth", "sweep", "cluster"),
    *(
        f"graph_attention.{name}"
        for name in ("speed", "comparison", "thresholds", "ablations", "growth")
    ),
    *(f"neighbours.{name}" for name in ("speed", "prediction", "crowds")),
    *(f"two_stage.{name}" for name in ("speed", "nowcasting", "detection")),
    *(f"concept_vae.{name}" for name in ("speed", "tracking", "faults")),
)
_PACKAGES = (
    "kpiwatch",
    "lxml",
    "numba",
    "numpy",
    "polars",
    "pyod",
    "river",
    "statsforecast",
    "torch",
)


def run_study(name: str, options: Options) -> list[Figure | Table]:
    try:
        study = import_module(f"benchmarks.{name}")
    except ModuleNotFoundError as error:
        fix = "Install the peers, as docs/benchmarks.md shows"
        raise InputError(name, f"needs {error.name}", fix) from None
    with TemporaryDirectory(prefix="kpiwatch-benchmark-") as scratch:
        return list(study.run(replace(options, scratch=Path(scratch))))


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


def render(results: Sequence[Figure | Table]) -> str:
    parts = [f"{each.title}\n\n{_markdown(each)}" for each in results if isinstance(each, Table)]
    rows = [(f.name, f.ours, f.theirs, f.ratio, f.peer) for f in results if isinstance(f, Figure)]
    if rows:
        heading = ("Figure", "kpiwatch", "Peer", "Ratio", "Which peer")
        parts.append(_markdown(Table("", heading, rows)))
    return "\n\n".join(parts)


def _markdown(table: Table) -> str:
    rows = [list(map(_text, row)) for row in (table.heading, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [list(map(str.ljust, row, widths, strict=True)) for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(number: str | float | None) -> str:
    if isinstance(number, str):
        return number
    if number is None:
        return "-"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
