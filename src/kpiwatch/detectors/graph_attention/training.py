"""The network's task for the trainer: batches of windows, and the joint loss (section VI-A d)."""

import math
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from kpiwatch.detectors.graph_attention.network import Losses, Network
from kpiwatch.detectors.graph_attention.presets import DEFAULT_STEPS
from kpiwatch.detectors.graph_attention.windows import Series, scoring_batch
from kpiwatch.detectors.neural.team import pooled
from kpiwatch.detectors.neural.trainer import Schedule
from kpiwatch.errors import InputError
from kpiwatch.panel.arrays import Indices
from kpiwatch.settings import GraphAttentionSettings, TrainingSettings

_ROUNDS = 15  # where a budget of steps takes the place of epochs
_LEAST_VALIDATION_WINDOWS = 2_048  # more are used where they cost under a tenth of a round


class WindowTask:
    def __init__(
        self,
        series: Series,
        places: tuple[Indices, Indices],
        chosen: GraphAttentionSettings,
        training: TrainingSettings,
    ) -> None:
        self._series, self._chosen = series, chosen
        self._training, validation = places
        if not (len(self._training) and len(validation)):
            cause = "finds no window with values to forecast in the training or validation split"
            raise InputError("graph-attention", cause, "Set stride = 1 under [graph_attention]")
        self._steps_per_epoch = math.ceil(len(self._training) / chosen.batch)
        self.schedule = self._schedule(training)
        most = max(_LEAST_VALIDATION_WINDOWS, self.schedule.steps_per_round * chosen.batch // 4)
        self._validation = np.random.default_rng(0).permutation(validation)[:most]

    def loss(self, network: Network, step: int) -> Tensor:
        epoch, batch = divmod(step, self._steps_per_epoch)
        order = _shuffled(len(self._training), self.schedule.seed, epoch)
        picked = order[batch * self._chosen.batch :][: self._chosen.batch]
        losses = Losses(*pooled(partial(self._losses, network), self._training[picked]))
        return losses.joint(self._chosen.reconstruction_weight, self._chosen.kl_weight)

    def validate(self, network: Network) -> dict[str, float]:
        """The loss leaves out the KL term, so that all variants can be compared by it."""
        cuts = range(size := scoring_batch(network.shape), len(self._validation), size)
        batches = [self._losses(network, places) for places in np.split(self._validation, cuts)]
        total = Losses(*(torch.stack(part).sum() for part in zip(*batches, strict=True)))
        return {
            "loss": float(total.joint(self._chosen.reconstruction_weight, kl_weight=0)),
            "forecast": float(total.forecast),
            "reconstruction": float(total.reconstruction),
        }

    def _losses(self, network: Network, places: Indices) -> Losses:
        windows, following = self._series.cut(places, self._chosen.window, self._chosen.horizon)
        return Losses.of(network(windows), windows.values, following)

    def _schedule(self, training: TrainingSettings) -> Schedule:
        chosen, epoch = self._chosen, self._steps_per_epoch
        common = (chosen.patience, chosen.learning_rate)
        if chosen.epochs is not None:
            steps = min(chosen.epochs * epoch, training.steps or chosen.epochs * epoch)
            return Schedule(steps, epoch, *common, seed=training.seed)
        steps = training.steps or DEFAULT_STEPS
        return Schedule(steps, math.ceil(steps / _ROUNDS), *common, True, 1.0, training.seed)


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> Indices:
    return np.random.default_rng([seed, epoch]).permutation(count)
