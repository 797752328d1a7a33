"""What ten times the elements, or ten times the periods, costs each command."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from benchmarks.commands import command
from benchmarks.served import first_look
from benchmarks.study import Options, Table
from kpiwatch.simulation import Scenario

_CELLS, _DAYS, _FEW_CELLS = 1_200, 20, 12


def run(options: Options) -> Iterator[Table]:
    cells = options.cells or _CELLS
    sizes = (_FEW_CELLS, _DAYS), (cells, _DAYS), (10 * cells, _DAYS), (cells, 10 * _DAYS)
    few, usual, *larger = (dict(_times(options.scratch / str(size), *size)) for size in sizes)
    rows = [
        (name, few[name], seconds, *(each[name] / seconds for each in larger))
        for name, seconds in usual.items()
    ]
    heading = f"Seconds, {_FEW_CELLS} cells", f"{cells:,} cells", "10x the cells", "10x the days"
    yield Table(f"{_DAYS} days, hourly. The last two are ratios", ("Command", *heading), rows)


def _times(folder: Path, cells: int, days: int) -> Iterator[tuple[str, float]]:
    yield "simulate", command("simulate", "--cells", cells, "--days", days, "--out", folder).seconds
    data, elements = folder / "kpis.parquet", folder / "elements.csv"
    given, late = (data, "--elements", elements), Scenario.start + timedelta(days * 3 // 4)
    for name, *arguments in (
        ("inspect", *given, "--out", folder / "tidy.parquet"),
        ("fit", *given, "--until", late, "--out", folder / "model"),
        ("detect --model", *given, "--model", folder / "model", "--out", folder / "run"),
        ("detect --since", *given, "--since", late, "--out", folder / "run"),
        ("detect", *given, "--out", folder / "run"),
        ("evaluate", folder / "run", "--labels", folder / "labels.csv"),
        ("compare", *given, "--at", late, "--out", folder / "change"),
        ("tune", *given, "--trials", 1, "--steps", 20),
    ):
        yield name, command(name.split()[0], *arguments).seconds
    yield "serve, until all is judged", first_look(folder / "workspace", [elements, data])
