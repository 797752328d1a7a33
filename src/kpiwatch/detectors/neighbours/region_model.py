"""The model that serves any region: how it is trained, saved and loaded."""

from copy import deepcopy
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from pydantic import BaseModel

from kpiwatch.detectors.contract import Shared
from kpiwatch.detectors.neighbours.graph import Graph, build_graph
from kpiwatch.detectors.neighbours.lessons import Lessons, check_fleet
from kpiwatch.detectors.neighbours.network import Architecture, Predictor
from kpiwatch.detectors.neighbours.presets import OF_USE, stated_settings, without_gaps
from kpiwatch.detectors.neighbours.records import Sighting
from kpiwatch.detectors.neighbours.samples import Cutter
from kpiwatch.detectors.neighbours.training import RegionTask
from kpiwatch.detectors.neural.checkpoint import Checkpoint
from kpiwatch.detectors.neural.hardware import choose_hardware
from kpiwatch.detectors.neural.saving import arrays_of, load_weights
from kpiwatch.detectors.neural.trainer import Training, seeded, train
from kpiwatch.ingest import read_neighbours
from kpiwatch.ingest.account import counted
from kpiwatch.panel import PanelSource
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.statistics import MAD_TO_SIGMA, mean, median
from kpiwatch.progress import Progress
from kpiwatch.settings import NeighboursSettings, Settings, TrainingSettings

_LEAST_SPREAD = 0.02
_MOST_KINDS = 24  # of antenna or band; rarer ones get no feature of their own


class Description(BaseModel):
    """`centre` and `spread` standardise each scaled KPI. `listed` is the user's neighbour list."""

    settings: NeighboursSettings
    kpis: tuple[str, ...]
    kinds: dict[str, list[str]]
    listed: dict[str, list[str]] | None = None
    centre: tuple[float, ...] = (0.0,)
    spread: tuple[float, ...] = (1.0,)
    training: Training = Training(0, ())
    trained_on: int = 0

    @classmethod
    def of(
        cls, history: PanelSource, chosen: NeighboursSettings, settings: Settings
    ) -> Description:
        elements, kpis = history.elements, tuple(kpi.name for kpi in history.kpis)
        columns = [name for name in elements.columns if name == "band" or "antenna" in name.lower()]
        counts = (elements[n].cast(pl.String).drop_nulls().value_counts(name="#") for n in columns)
        commonest = (
            each.sort(each.columns[::-1], descending=[True, False])[:, 0] for each in counts
        )
        kinds = {each.name: each.head(_MOST_KINDS).to_list() for each in commonest}
        return cls(settings=chosen, kpis=kpis, kinds=kinds).with_list(settings)

    def with_list(self, settings: Settings) -> Description:
        """The model keeps the list itself, and not where it lay."""
        if (file := self.settings.file) is None:
            return self
        chosen = self.settings.model_copy(update={"file": None})
        return self.model_copy(
            update={"settings": chosen, "listed": read_neighbours(file, settings)}
        )

    def features_of(self, elements: pl.DataFrame) -> Floats:
        """A kind that training did not meet has none set."""
        columns = [
            (elements[name].cast(pl.String) == kind).fill_null(False).to_numpy()
            if name in elements.columns
            else np.zeros(elements.height)
            for name, kinds in self.kinds.items()
            for kind in kinds
        ]
        return np.array(columns, np.float32).reshape(-1, elements.height).T.copy()

    def note(self) -> str:
        first, best = self.training.validations[0]["loss"], self.training.best["loss"]
        return (
            f"neighbours was trained on {counted(self.trained_on, 'element')} for "
            f"{counted(self.training.steps, 'step')}. Its loss on another region went from "
            f"{first:.3g} to {best:.3g}."
        )


@dataclass(frozen=True)
class RegionModel:
    description: Description
    network: Predictor

    @classmethod
    def untrained(cls, description: Description, training: TrainingSettings) -> RegionModel:
        sizes = description.settings.model_dump(include={f.name for f in fields(Architecture)})
        shape = Architecture(**sizes, features=sum(map(len, description.kinds.values())))
        with seeded(training.seed):
            return cls(description, Predictor(shape).to(choose_hardware(training, 0).device).eval())

    @classmethod
    def from_shared(cls, shared: Shared, settings: Settings) -> RegionModel:
        description = Description.model_validate(shared.description)
        chosen = description.settings.revised(stated_settings(settings), OF_USE)
        description.settings = without_gaps(chosen)
        model = cls.untrained(description.with_list(settings), settings.training)
        load_weights([model.network], shared.arrays)
        return model

    def to_shared(self) -> Shared:
        return Shared(self.description.model_dump(mode="json"), arrays_of([self.network]))

    def standardising(self, fleet: Sighting) -> RegionModel:
        """Ratios to the usual stay centred on zero, and faults do not add to their spread."""
        values = np.where(fleet.trusted, fleet.scaled, np.nan).swapaxes(0, 1)
        values = values.reshape(len(values), -1)
        centre, spread = np.zeros(len(values)), MAD_TO_SIGMA * median(np.abs(values))
        if self.description.settings.scaling == "log":
            centre = np.nan_to_num(mean(values))
            spread = np.sqrt(mean((values - centre[:, None]) ** 2))
        spread = np.fmax(spread, _LEAST_SPREAD)
        scale = {"centre": tuple(centre.tolist()), "spread": tuple(spread.tolist())}
        return RegionModel(self.description.model_copy(update=scale), self.network)

    def graph(self, fleet: Sighting, elements: pl.DataFrame) -> Graph:
        check_fleet(elements.height)
        identity, described = fleet.identity, self.description
        known = identity.position, identity.signature, described.listed
        return build_graph(elements["element"], *known, described.settings.count)

    def cutter(self, fleet: Sighting, graph: Graph) -> Cutter:
        described, device = self.description, next(self.network.parameters()).device
        return Cutter(fleet, graph, described.settings, described.centre, described.spread, device)

    def taught(
        self,
        lessons: Lessons,
        training: TrainingSettings,
        progress: Progress,
    ) -> RegionModel:
        network, chosen = deepcopy(self.network), self.description.settings
        fleet, graph = lessons.fleet, lessons.graph
        task = RegionTask(self.cutter(fleet, graph), lessons, training)
        checkpoint = None
        if training.checkpoints:
            arrays = (*fleet.to_arrays().values(), graph.neighbours, *arrays_of([network]).values())
            checkpoint = Checkpoint(training.checkpoints, f"{chosen!r} {task.schedule}", *arrays)
        trained = train(network, task, task.schedule, progress, checkpoint)
        if chosen.most_error is None:
            chosen = chosen.model_copy(update={"most_error": task.most_error(network)})
        facts = {"settings": chosen, "training": trained, "trained_on": len(lessons.training)}
        return RegionModel(self.description.model_copy(update=facts), network)
