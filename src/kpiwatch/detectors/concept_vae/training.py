"""The network's task for the trainer: batches of sequences, and the weighted ELBO."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from kpiwatch.detectors.concept_vae.network import Vae
from kpiwatch.detectors.concept_vae.windows import on_air_first
from kpiwatch.detectors.neural.team import pooled
from kpiwatch.detectors.neural.trainer import Schedule, seeded
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.settings import ConceptVaeSettings, TrainingSettings

_STEPS = {"seasonal": 600, "min-max": 4_000}
_ROUNDS = 10
_VALIDATION_SEQUENCES = 512


@dataclass(frozen=True)
class Lessons:
    """Arrays are by element. Targets lie between 0 and 1, and are NaN where not to be learned."""

    inputs: Floats
    targets: Floats
    prior_means: Floats  # [element, kpi]
    training: Indices
    validation: Indices


class SequenceTask:
    def __init__(
        self, lessons: Lessons, chosen: ConceptVaeSettings, training: TrainingSettings
    ) -> None:
        self._lessons, self._chosen = lessons, chosen
        steps, anneals = training.steps or _STEPS[chosen.scaling], chosen.scaling == "seasonal"
        per_round, largest_gradient = math.ceil(steps / _ROUNDS), 5 * chosen.reconstruction_weight
        rate = chosen.learning_rate
        self.schedule = Schedule(
            steps, per_round, _ROUNDS, rate, anneals, largest_gradient, training.seed
        )

    def loss(self, network: Vae, step: int) -> Tensor:
        rng = np.random.default_rng([self.schedule.seed, step])
        batch = self._draw(rng, self._lessons.training, self._chosen.batch)
        surprise, divergence, steps = pooled(partial(self._sums, network), batch)
        return (self._chosen.reconstruction_weight * surprise + divergence) / steps.clamp(min=1)

    def validate(self, network: Vae) -> dict[str, float]:
        batch = self._draw(
            np.random.default_rng(0), self._lessons.validation, _VALIDATION_SEQUENCES
        )
        with seeded(0):
            *sums, steps = self._sums(network, batch)
        surprise, divergence = (float(each / steps.clamp(min=1)) for each in sums)
        loss = self._chosen.reconstruction_weight * surprise + divergence
        return {"loss": loss, "reconstruction": surprise, "divergence": divergence}

    def _draw(self, rng: np.random.Generator, rows: Indices, count: int) -> Indices:
        """Each sequence's element, and then its periods."""
        periods = self._lessons.inputs.shape[1]
        window, element = min(self._chosen.window, periods), rng.choice(rows, (count, 1))
        time = rng.integers(periods - window + 1, size=(count, 1)) + np.arange(window)
        return np.hstack([element, time])

    def _sums(self, network: Vae, batch: Indices) -> tuple[Tensor, Tensor, Tensor]:
        lessons, element, time = self._lessons, batch[:, :1], batch[:, 1:]
        steps, _ = on_air_first(~np.isnan(lessons.inputs[element, time, 0]))
        time = np.take_along_axis(time, steps, axis=1)
        inputs = np.nan_to_num(lessons.inputs[element, time])
        parts = inputs, lessons.targets[element, time], lessons.prior_means[element[:, 0]]
        return network.losses(*(torch.from_numpy(each).to(network.reach.device) for each in parts))
