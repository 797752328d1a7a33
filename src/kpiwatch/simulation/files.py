"""A simulated network as the files that `detect` and `evaluate` read."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from kpiwatch.errors import InputError
from kpiwatch.folders import is_present, replace_folder
from kpiwatch.panel.streaming import scan_blocks
from kpiwatch.progress import Progress, no_progress
from kpiwatch.simulation.core import CoreSimulation
from kpiwatch.simulation.daily import DailySimulation
from kpiwatch.simulation.scenario import Scenario
from kpiwatch.simulation.simulator import Simulation

type AnySimulation = Simulation | CoreSimulation | DailySimulation
_SIMULATIONS: dict[str, type[AnySimulation]] = {
    "radio": Simulation,
    "core": CoreSimulation,
    "daily": DailySimulation,
}
SIMULATION_FILES = ("kpis.parquet", "elements.csv", "labels.csv")
_MARK = {"kpiwatch": "simulated"}
_ISO_8601 = "%Y-%m-%dT%H:%M:%S%:z"
_PAPERS_LAYOUT = {"time": "dateTime", "element": "region"}
_KEYS = {"time": pl.Datetime("us", "UTC"), "element": pl.String()}


def simulate(
    out: str | Path,
    cells: int,
    days: int,
    seed: int = 0,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> AnySimulation:
    """Write `SIMULATION_FILES` to the folder `out`. `options` are further fields of `Scenario`."""
    scenario = Scenario(cells, days, seed, **options)
    _check_replaceable(Path(out))
    with replace_folder(Path(out), SIMULATION_FILES) as folder:
        simulation = _SIMULATIONS[scenario.network](scenario)
        kpis, elements, labels = (folder / name for name in SIMULATION_FILES)
        _scan(simulation, progress).sink_parquet(kpis, compression="lz4", metadata=_MARK)
        simulation.elements.write_csv(elements)
        simulation.labels.write_csv(labels, datetime_format=_ISO_8601)
    return simulation


def _check_replaceable(out: Path) -> None:
    """Real KPIs and labels go by the same names, and may be the only copy."""
    with suppress(OSError, pl.exceptions.PolarsError):
        if _MARK.items() <= pl.read_parquet_metadata(out / SIMULATION_FILES[0]).items():
            return
    for path in filter(is_present, (out / name for name in SIMULATION_FILES)):
        raise InputError(path, "it was not simulated, and would be lost", "Name another folder")


def _scan(simulation: AnySimulation, progress: Progress) -> pl.LazyFrame:
    """A table that draws each block only when the writer is ready for it."""

    def frames() -> Iterator[pl.DataFrame]:
        done = 0
        for block in simulation.blocks():
            yield block.to_frame()
            done += block.elements.height
            progress("Simulating", done, simulation.scenario.cells)

    table = scan_blocks(
        frames, pl.Schema(_KEYS | {kpi.name: pl.Float32() for kpi in simulation.kpis})
    )
    return table.rename(_PAPERS_LAYOUT) if simulation.scenario.network == "core" else table
