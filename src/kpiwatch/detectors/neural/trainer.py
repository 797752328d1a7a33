"""Trains any network with Adam, and keeps the weights that validated best.

Training goes in rounds, each with a seed of its own and a validation at its end. So a run that
resumes from a checkpoint ends with the very weights of one that was never stopped.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from kpiwatch.detectors.neural import team
from kpiwatch.detectors.neural.checkpoint import Checkpoint, Standing
from kpiwatch.errors import DivergenceError
from kpiwatch.progress import Progress

type Validation = Mapping[str, float]  # "loss", and any parts of it
_CLEARLY_WORSE = 0.02


class Task[Network: nn.Module](Protocol):
    def loss(self, network: Network, step: int) -> Tensor:
        """Of the batch that belongs to this step, whichever steps were asked for before.

        Its sums come from `team.pooled`, so that several processes can share the batch.
        """

    def validate(self, network: Network) -> Validation: ...


@dataclass(frozen=True)
class Schedule:
    """Training stops early after `patience` rounds without a better validation loss."""

    steps: int
    steps_per_round: int
    patience: int
    learning_rate: float
    anneals: bool = False
    largest_gradient: float | None = None
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """With annealing, a short warm-up and then half a cosine down to zero."""
        if not self.anneals:
            return self.learning_rate
        warmth = min(1, (step + 1) / (0.03 * self.steps))
        return self.learning_rate * warmth * (1 + math.cos(math.pi * step / self.steps)) / 2


@dataclass(frozen=True)
class Training:
    """The first validation is of the starting weights, and each further one ends a round."""

    steps: int
    validations: tuple[dict[str, float], ...]
    diverged: bool = False  # after those rounds

    @property
    def best(self) -> dict[str, float]:
        return min(self.validations, key=lambda validation: validation["loss"])

    def refuse_if_worse(self) -> None:
        """For a start from random weights, which must never pass for a trained network."""
        first, *later = (validation["loss"] for validation in self.validations)
        if min(later) > first + _CLEARLY_WORSE * abs(first):
            cause = f"diverged: the validation loss rose from {first:.4g} to {min(later):.4g}"
            raise DivergenceError("training", cause, "Set a lower learning_rate")


def train[Network: nn.Module](
    network: Network,
    task: Task[Network],
    schedule: Schedule,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> Training:
    """Leaves the network in evaluation mode with its best weights, which are always finite."""
    optimiser = adam(network, schedule.learning_rate)
    objective = team.together(network, partial(task.loss, network))
    standing = checkpoint.restore(network, optimiser) if checkpoint else None
    standing = standing or Standing(0, [_validate(network, task)], _copy_weights(network))
    team.check_alike(standing.step, standing.validations[-1]["loss"])
    standing.validations = team.agreed(standing.validations)
    progress("Training", standing.step, schedule.steps)
    diverged = False
    while standing.step < schedule.steps and standing.rounds_since_best < schedule.patience:
        stop = min(standing.step + schedule.steps_per_round, schedule.steps)
        with seeded(schedule.seed, stop, team.rank()):
            network.train()
            for step in range(standing.step, stop):
                optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
                descend(optimiser, objective(step), schedule.largest_gradient)
                progress("Training", step + 1, schedule.steps)
        validation = team.agreed(_validate(network, task))
        if not (math.isfinite(validation["loss"]) and _is_finite(network)):
            if len(standing.validations) > 1:
                diverged = True  # the best of the earlier rounds stands
                break
            cause = "diverged: the network's weights or its loss are no longer finite"
            raise DivergenceError("training", cause, "Set a lower learning_rate")
        standing.step = stop
        standing.validations.append(validation)
        if standing.rounds_since_best == 0:
            standing.best_weights = _copy_weights(network)
        if checkpoint and team.rank() == 0:
            checkpoint.save(standing, network, optimiser)
    network.load_state_dict(standing.best_weights)
    network.eval()
    progress("Training", schedule.steps, schedule.steps)
    return Training(standing.step, tuple(standing.validations), diverged)


def adam(network: nn.Module, learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), learning_rate, fused=True)


def descend(
    optimiser: torch.optim.Optimizer, loss: Tensor, largest_gradient: float | None = None
) -> None:
    loss.backward()
    if largest_gradient is not None:
        parameters = optimiser.param_groups[0]["params"]
        nn.utils.clip_grad_norm_(parameters, largest_gradient, foreach=True)
    optimiser.step()
    optimiser.zero_grad()


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """PyTorch's random numbers depend on the keys alone, and the caller's are left as they were."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(np.random.SeedSequence(keys).generate_state(1)[0])
        yield


def _validate[Network: nn.Module](network: Network, task: Task[Network]) -> dict[str, float]:
    with torch.no_grad():
        return dict(task.validate(network.eval()))


def _copy_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: weight.to("cpu", copy=True) for name, weight in network.state_dict().items()}


def _is_finite(network: nn.Module) -> bool:
    return all(weight.isfinite().all() for weight in network.state_dict().values())
