"""The network with all that was learned beside it: how it is made, saved and loaded."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from kpiwatch.detectors.concept_vae.network import Architecture, Vae
from kpiwatch.detectors.concept_vae.presets import OF_USE, stated_settings
from kpiwatch.detectors.concept_vae.records import Fleet
from kpiwatch.detectors.concept_vae.sampler import Sampler
from kpiwatch.detectors.concept_vae.views import SIGMA
from kpiwatch.detectors.contract import Shared
from kpiwatch.detectors.neural.hardware import choose_hardware
from kpiwatch.detectors.neural.saving import arrays_of, load_weights
from kpiwatch.detectors.neural.trainer import Training, seeded
from kpiwatch.ingest.account import counted
from kpiwatch.settings import ConceptVaeSettings, Settings, TrainingSettings

_LEAST_SIGMAS = 0.75  # KPIs that move together still part now and then


class Description(BaseModel):
    """A period whose log probability is below `threshold` is anomalous, as published."""

    settings: ConceptVaeSettings
    kpis: int
    seed: int
    threshold: float | None = None
    training: Training = Training(0, ())
    trained_on: int = 0

    def new_network(self, training: TrainingSettings) -> Vae:
        chosen, of_default = self.settings, {}
        if is_default := chosen.scaling == "seasonal":
            of_default = {"least_log_variance": 2 * math.log(_LEAST_SIGMAS * SIGMA)}
        shape = Architecture(
            kpis=self.kpis,
            inputs=self.kpis * (1 + is_default),
            width=chosen.width,
            free_dimensions=chosen.free_dimensions,
            is_tied=is_default and chosen.prior == "concepts",
            **of_default,
        )
        with seeded(training.seed):
            return Vae(shape).to(choose_hardware(training, 0).device).eval()


@dataclass(frozen=True, eq=False)
class Trained:
    description: Description
    fleet: Fleet
    network: Vae

    @classmethod
    def from_shared(cls, shared: Shared, settings: Settings) -> Trained:
        description = Description.model_validate(shared.description)
        description.settings = description.settings.revised(stated_settings(settings), OF_USE)
        network = description.new_network(settings.training)
        load_weights([network], shared.arrays)
        return cls(description, Fleet.from_arrays(shared.arrays, "fleet."), network)

    def to_shared(self) -> Shared:
        arrays = arrays_of([self.network]) | self.fleet.to_arrays("fleet.")
        return Shared(self.description.model_dump(mode="json"), arrays)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler.of(self.network, self.description.settings.samples, self.description.seed)

    @property
    def bounds(self) -> np.ndarray:
        limit = self.description.settings.z_limit
        return (
            self.fleet.bounds if limit is None else np.sign(self.fleet.bounds) * np.float32(limit)
        )

    def note(self) -> str:
        described, training = self.description, self.description.training
        return (
            f"concept-vae was trained on {counted(described.trained_on, 'element')} in "
            f"{counted(len(self.fleet.kinds.centroid), 'concept')}, "
            f"for {counted(training.steps, 'step')}. "
            f"Its loss on other elements went from {training.validations[0]['loss']:.3g} to "
            f"{training.best['loss']:.3g}."
        )
