"""The predictor against a batched literal one, at the paper's size, and as the fleet grows."""

import ctypes
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
import torch

from benchmarks.study import Options, Table, best_seconds
from kpiwatch.detectors.neighbours.lessons import Lessons
from kpiwatch.detectors.neighbours.presets import PRESETS
from kpiwatch.detectors.neighbours.records import Identity, Sighting
from kpiwatch.detectors.neighbours.region_model import Description, RegionModel
from kpiwatch.detectors.neighbours.training import RegionTask
from kpiwatch.detectors.neighbours.verdicts import judge_fleet
from kpiwatch.detectors.neural.trainer import adam, descend
from kpiwatch.panel import HOUR, TimeGrid
from kpiwatch.progress import no_progress
from kpiwatch.settings import NeighboursSettings, TrainingSettings
from tests.literal_neighbours import Batched

CELLS, FEATURES, SIZES = 7_890, 15, (7_890, 25_000, 100_000)
WINDOWS = 2  # both versions take a time in proportion to them; the paper has 24
Job = Callable[[], object]


def run(options: Options) -> Iterator[Table]:
    sizes = (options.cells, 4 * options.cells) if options.cells else SIZES
    growth = []
    for cells in sizes:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            seconds, mebibytes = process.submit(_one_hour, cells).result()
        growth.append((cells, seconds, 1e6 * seconds / cells, mebibytes))

    city = City(options.cells or CELLS, periods=1)
    *literal, ours = best_seconds(*map(city.literal_hour, (16, 128)), city.hour, repeats=2)
    rows = [(f"One hour, {WINDOWS} windows", min(literal), ours, min(literal) / ours)]
    literal, ours = best_seconds(*City(options.cells or CELLS, 2 * 168).ten_training_steps())
    rows.append(("Ten training steps of 256", literal, ours, literal / ours))
    title = f"{sizes[0]:,} cells x {PRESETS['paper']['count']} neighbours, in seconds"
    yield Table(title, ("Job", "Literal", "kpiwatch", "Ratio"), rows)
    heading = ("Cells", "Seconds", "Microseconds a cell", "MiB beyond the state and the graph")
    yield Table(f"One hour, {WINDOWS} windows", heading, growth)


class City:
    """Random load on sites of six cells, with a window of it before the periods."""

    def __init__(self, cells: int, periods: int) -> None:
        rng, given = np.random.default_rng(0), PRESETS["paper"] | {"stride": 24 // WINDOWS}
        self.chosen, self.grid = NeighboursSettings(**given), TimeGrid(0, HOUR, periods)
        kinds = {"band": [str(kind) for kind in range(FEATURES)]}
        description = Description(settings=self.chosen, kpis=("load",), kinds=kinds)
        self.model = RegionModel.untrained(description, TrainingSettings(device="cpu"))
        with torch.no_grad():
            for parameter in self.model.network.parameters():
                parameter += 0.01 * torch.randn_like(parameter)
        series = rng.standard_normal((cells, 1, 192 + periods), np.float32)
        positions = (
            50 + np.sqrt(cells) / 400 * rng.random((cells // 6 + 1, 2))[np.arange(cells) // 6]
        )
        features = np.eye(FEATURES, dtype=np.float32)[rng.integers(FEATURES, size=cells)]
        identity = Identity(positions, features, series[:, 0])
        self.fleet = Sighting(series, series == series, series, series[..., 0], identity)
        names = pl.DataFrame({"element": [str(cell) for cell in range(cells)]})
        self.graph = self.model.graph(self.fleet, names)
        self.cutter = self.model.cutter(self.fleet, self.graph)
        self.windows = self.cutter.windows_over(self.grid)

    def hour(self) -> object:
        return judge_fleet(self.model.network, self.cutter, self.windows, no_progress)

    def literal_hour(self, batch: int) -> Job:
        literal, everyone = Batched(self.model.network), torch.from_numpy(self.graph.order)

        @torch.no_grad()
        def hour() -> torch.Tensor:
            worst = torch.zeros(len(everyone))
            for window in self.windows:
                series, now = self._series(window), self.cutter.lead - window
                for targets in everyone.split(batch):
                    mean, deviation, alphas, errors = literal(series, *self._graph_of(targets))
                    score = (mean[:, now] - series[targets, 168 + now]).abs() / deviation[:, now]
                    entropy = torch.special.entr(alphas).sum(dim=1)
                    passes = (entropy >= 0.7) & (errors.quantile(0.9, dim=1) <= 2)
                    worst[targets] = torch.maximum(worst[targets], score * passes)
            return worst

        return hour

    def ten_training_steps(self) -> tuple[Job, Job]:
        lessons, rng = (
            Lessons.of(self.fleet, self.graph, self.grid, self.chosen),
            np.random.default_rng(0),
        )
        task, network = RegionTask(self.cutter, lessons, TrainingSettings()), self.model.network
        literal = Batched(network)
        optimisers = adam(literal, 1e-5), adam(network, 1e-5)

        def literal_steps() -> None:
            for window in rng.choice(lessons.windows, 10):
                targets = torch.from_numpy(rng.choice(lessons.training, self.chosen.batch))
                descend(
                    optimisers[0], literal.loss(self._series(window), *self._graph_of(targets)), 0.8
                )

        def our_steps() -> None:
            for step in rng.integers(10**6, size=10):
                descend(optimisers[1], task.loss(network, step), 0.8)

        return literal_steps, our_steps

    def _series(self, window: int) -> torch.Tensor:
        series = torch.from_numpy(self.fleet.scaled[:, 0, window - 168 : window + 24])
        return (
            series
            if series.shape[1] == 192
            else torch.nn.functional.pad(series, (0, 192 - series.shape[1]))
        )

    def _graph_of(self, targets: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arrays = self.fleet.identity.features, self.graph.neighbours
        features, neighbours = map(torch.from_numpy, arrays)
        return features, targets, neighbours[targets]


def _one_hour(cells: int) -> tuple[float, float]:
    """The time, and by how much the process's peak exceeds what it held before. Linux only."""
    City(300, periods=1).hour()  # loads the compiled loops
    city = City(cells, periods=1)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _resident("VmRSS")
    (seconds,) = best_seconds(city.hour, repeats=2)
    return seconds, (_resident("VmHWM") - before) / 1024


def _resident(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])
