"""Section IV-B: the batches and the likelihood that the predictor is trained on."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kpiwatch.detectors.neighbours.lessons import Lessons
from kpiwatch.detectors.neighbours.network import Prediction, Predictor, Samples
from kpiwatch.detectors.neighbours.samples import Cutter, Tile
from kpiwatch.detectors.neighbours.verdicts import Assessment
from kpiwatch.detectors.neural.team import pooled
from kpiwatch.detectors.neural.trainer import Schedule
from kpiwatch.panel.arrays import Indices, Mask
from kpiwatch.panel.statistics import quantile
from kpiwatch.settings import TrainingSettings

DEFAULT_STEPS = 600
_ROUNDS = 10
_EPOCH_SAMPLES = 40_000
_LARGEST_GRADIENT = 0.8
_TILE = 64
_VALIDATION_BATCHES = 16
_FREEDOM = 4  # of Student's t


class RegionTask:
    """A batch is a few windows of one tile, so that its targets share their neighbours."""

    def __init__(self, cutter: Cutter, lessons: Lessons, training: TrainingSettings) -> None:
        self._cutter, self._windows, chosen = cutter, lessons.windows, cutter.chosen
        size = min(_TILE, chosen.batch)
        self._tiles = list(cutter.tiles(size, lessons.training))
        held_out, rng = list(cutter.tiles(size, lessons.validation)), np.random.default_rng(0)
        self._validation = [self._draw(rng, held_out) for _ in range(_VALIDATION_BATCHES)]
        steps = training.steps or DEFAULT_STEPS
        per_round, anneals = math.ceil(steps / _ROUNDS), chosen.epochs is None
        if chosen.epochs is not None:
            per_round = math.ceil(_EPOCH_SAMPLES / chosen.batch)
            steps = min(chosen.epochs * per_round, training.steps or chosen.epochs * per_round)
        self.schedule = Schedule(
            steps, per_round, steps, chosen.learning_rate, anneals, _LARGEST_GRADIENT, training.seed
        )

    def loss(self, network: Predictor, step: int) -> Tensor:
        rng = np.random.default_rng([self.schedule.seed, step])
        tile, kpi, windows = self._draw(rng, self._tiles)
        total, count = pooled(partial(self._surprise, network, tile, kpi), windows)
        return total / count.clamp(min=1)

    def validate(self, network: Predictor) -> dict[str, float]:
        parts = [self._surprise(network, *batch) for batch in self._validation]
        total, count = map(sum, zip(*parts, strict=True))
        return {"loss": float(total) / max(float(count), 1)}

    def most_error(self, network: Predictor) -> float:
        """A gamma that few healthy samples exceed: half as much again as 95% of the held-out."""
        found = [Assessment.of(network, self._cutter, *batch) for batch in self._validation]
        errors = np.concatenate([each.historical_error[each.has_context] for each in found])
        usual = quantile(quantile(errors, self._cutter.chosen.error_percentile / 100), 0.95)
        return float(np.fmax(1.5 * usual, 3))

    def _draw(self, rng: np.random.Generator, tiles: list[Tile]) -> tuple[Tile, int, Indices]:
        sizes = np.array([len(tile.rows) for tile in tiles])
        tile = tiles[rng.choice(len(tiles), p=sizes / sizes.sum())]
        count = min(-(-self._cutter.chosen.batch // len(tile.rows)), 32)
        kpi = int(rng.integers(self._cutter.fleet.scaled.shape[1]))
        return tile, kpi, rng.choice(self._windows, count)

    def _surprise(
        self, network: Predictor, tile: Tile, kpi: int, windows: Indices
    ) -> tuple[Tensor, Tensor]:
        samples, has_context = self._cutter.cut(tile, kpi, windows)
        prediction = network(samples, with_history=False)
        return surprise(prediction, samples, has_context, network.shape.self_calibrating)


def surprise(
    prediction: Prediction, samples: Samples, has_context: Mask, heavy_tailed: bool
) -> tuple[Tensor, Tensor]:
    """The negative log-likelihood, and of how many values. A filled value is never scored."""
    ahead = np.s_[:, samples.targets, -prediction.mean.shape[1] :]
    counts = samples.known[ahead] & torch.from_numpy(has_context).to(samples.known)[..., None]
    square = ((samples.series[ahead].flatten(0, 1) - prediction.mean) / prediction.deviation) ** 2
    if heavy_tailed:
        square = (_FREEDOM + 1) * (square / (_FREEDOM - 1)).log1p()
    return ((square / 2 + prediction.deviation.log()) * counts.flatten(0, 1)).sum(), counts.sum()
