"""The model that a whole fleet shares: how it is trained, fine-tuned, saved and loaded."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any

import torch
from pydantic import BaseModel

from kpiwatch.detectors.contract import Shared
from kpiwatch.detectors.graph_attention.lessons import Lessons
from kpiwatch.detectors.graph_attention.metadata import CALENDAR_SIZES, Codebook, calendar_codes
from kpiwatch.detectors.graph_attention.network import Architecture, Network
from kpiwatch.detectors.graph_attention.presets import OF_THRESHOLDS, OF_TRAINING, stated_settings
from kpiwatch.detectors.graph_attention.training import WindowTask
from kpiwatch.detectors.graph_attention.windows import Series
from kpiwatch.detectors.neural.checkpoint import Checkpoint
from kpiwatch.detectors.neural.hardware import choose_hardware
from kpiwatch.detectors.neural.saving import arrays_of, load_weights
from kpiwatch.detectors.neural.trainer import Training, seeded, train
from kpiwatch.ingest.account import counted
from kpiwatch.progress import Progress
from kpiwatch.settings import GraphAttentionSettings, Settings, TrainingSettings


class Description(BaseModel):
    """`specialists` are the elements with a fine-tuned network, and its number. Others use 0."""

    settings: GraphAttentionSettings
    kpis: int
    codebook: Codebook
    specialists: dict[str, int] = {}
    training: Training = Training(0, ())  # this and the counts are of the latest training
    trained_on: int = 0
    ineligible: int = 0

    def notes(self) -> tuple[str, ...]:
        first, best = self.training.validations[0]["loss"], self.training.best["loss"]
        notes = [
            f"graph-attention was trained on {counted(self.trained_on, 'element')} for "
            f"{counted(self.training.steps, 'step')}. Its validation loss went from {first:.4g} "
            f"to {best:.4g}."
        ]
        if self.training.diverged:
            notes.append("Training then diverged, and was stopped. Set a lower learning_rate.")
        if self.ineligible:
            notes.append(
                f"It was not trained on {counted(self.ineligible, 'element')} with too short a "
                "history or too many gaps. They are judged all the same."
            )
        if self.specialists:
            notes.append(f"It is fine-tuned for {counted(len(self.specialists), 'element')}.")
        return tuple(notes)


@dataclass(frozen=True)
class Fleet:
    description: Description
    networks: tuple[Network, ...]

    @classmethod
    def untrained(
        cls, lessons: Lessons, chosen: GraphAttentionSettings, training: TrainingSettings
    ) -> Fleet:
        codebook = Codebook.of(lessons.elements, lessons.moments)
        description = Description(settings=chosen, kpis=lessons.inputs.shape[2], codebook=codebook)
        return cls(description, (_new_network(description, training),))

    @classmethod
    def from_shared(cls, shared: Shared, settings: Settings, to_fine_tune: bool) -> Fleet:
        description = Description.model_validate(shared.description)
        changeable = OF_TRAINING | OF_THRESHOLDS if to_fine_tune else OF_TRAINING
        description.settings = description.settings.revised(stated_settings(settings), changeable)
        count = 1 + max(description.specialists.values(), default=0)
        networks = tuple(_new_network(description, settings.training) for _ in range(count))
        load_weights(networks, shared.arrays)
        return cls(description, networks)

    def to_shared(self) -> Shared:
        return Shared(self.description.model_dump(mode="json"), arrays_of(self.networks))

    @property
    def device(self) -> torch.device:
        return next(self.networks[0].parameters()).device

    def taught(
        self,
        lessons: Lessons,
        only: Sequence[str],
        chosen: GraphAttentionSettings,
        settings: Settings,
        progress: Progress,
    ) -> Fleet:
        """Trains a copy of the common network. It replaces all, or serves `only` some elements."""
        network = deepcopy(self.networks[0])
        static = self.description.codebook.encode(lessons.elements, lessons.moments)
        calendar = calendar_codes(lessons.grid, settings.country)
        series = Series(lessons.inputs, calendar, static, self.device)
        task = WindowTask(series, lessons.places(chosen), chosen, settings.training)
        checkpoint = None
        if folder := settings.training.checkpoints:
            arrays = (lessons.inputs, calendar, *static.to_arrays().values())
            recipe = f"{chosen!r} {task.schedule} {network.precision}"
            checkpoint = Checkpoint(folder, recipe, *arrays, *self.to_shared().arrays.values())
        training = train(network, task, task.schedule, progress, checkpoint)
        if not self.description.trained_on:
            training.refuse_if_worse()
        facts = {
            "training": training,
            "trained_on": lessons.elements.height,
            "ineligible": lessons.ineligible,
        }
        if not only:
            return Fleet(
                self.description.model_copy(update=facts | {"specialists": {}}), (network,)
            )
        numbers = self.description.specialists | dict.fromkeys(only, len(self.networks))
        in_use = sorted({0, *numbers.values()})
        specialists = {name: in_use.index(number) for name, number in numbers.items()}
        return Fleet(
            self.description.model_copy(update=facts | {"specialists": specialists}),
            tuple((*self.networks, network)[number] for number in in_use),
        )


def architecture_of(chosen: GraphAttentionSettings, **inputs: Any) -> Architecture:
    sizes = chosen.model_dump(include={field.name for field in fields(Architecture)})
    return Architecture(**(sizes | inputs), dynamic_categories=CALENDAR_SIZES)


def _new_network(description: Description, training: TrainingSettings) -> Network:
    chosen, codebook = description.settings, description.codebook
    shape = architecture_of(
        chosen,
        kpis=description.kpis,
        static_categories=codebook.sizes,
        static_reals=len(codebook.span),
    )
    hardware = choose_hardware(training, max(chosen.gru_width, chosen.reconstruction_width))
    with seeded(training.seed):
        return Network(shape, hardware.precision).to(hardware.device).eval()
