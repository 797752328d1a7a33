"""Puts the concepts, the network and each element's own history together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kpiwatch.detectors.carried import holding
from kpiwatch.detectors.concept_vae import presets
from kpiwatch.detectors.concept_vae.blocks import LEAST_PERIODS, Block
from kpiwatch.detectors.concept_vae.records import Carried
from kpiwatch.detectors.concept_vae.teaching import Course
from kpiwatch.detectors.concept_vae.trained import Trained
from kpiwatch.detectors.contract import Evidence, Fit, Needs, Search, Shared
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.errors import InputError
from kpiwatch.panel import Panel, PanelSource
from kpiwatch.panel.arrays import Floats, Rows
from kpiwatch.progress import Progress, no_progress
from kpiwatch.settings import Settings


@dataclass(frozen=True, eq=False)
class Nothing(Rows):
    """As published, an element has no model of its own, and no level to carry."""

    blank: Floats  # [element, 0]


class ConceptVae:
    """Judges an element beside others of its kind, and says which KPI is off and which way.

    It suits daily data of many elements, also those that were built a week ago.
    """

    def __init__(self, settings: Settings, trained: Trained | None = None) -> None:
        self._settings, self._trained = settings, trained
        self._chosen = (
            trained.description.settings if trained else presets.stated_settings(settings)
        )
        self._usual = Seasonal(settings) if self._chosen.scaling == "seasonal" else None
        self.needs = Needs(history_periods=LEAST_PERIODS, skips_off_periods=False)
        self.model_type: type[Any] = Nothing
        self.state_type = holding(Carried, self._usual.state_type if self._usual else Nothing)
        if self._usual:
            self.needs, self.model_type = self._usual.needs, self._usual.model_type

    @property
    def trained(self) -> Trained:
        if self._trained is None:
            raise RuntimeError("concept-vae has no network: call train, and then using")
        return self._trained

    def cloud(self) -> Floats:
        return self.trained.fleet.cloud

    def notes(self) -> tuple[str, ...]:
        return (self.trained.note(),)

    def using(self, shared: Shared, to_fine_tune: bool = False) -> ConceptVae:
        return ConceptVae(self._settings, Trained.from_shared(shared, self._settings))

    def train(
        self,
        history: PanelSource,
        directives: Directives = NO_DIRECTIVES,
        progress: Progress = no_progress,
        only: Sequence[str] = (),
    ) -> Shared:
        if only:
            cause = "concept-vae has one network for all elements"
            raise InputError("--only", cause, "Leave the option out")
        course = Course.of(history, directives, self._settings, self._trained, progress)
        return course.measured(course.taught(self._settings, progress)).to_shared()

    def search(self, history: PanelSource, directives: Directives, progress: Progress) -> Search:
        course = Course.of(history, directives, self._settings, None, progress)
        start, usual = course.start, course.start.description

        def loss(changes: Mapping[str, float], progress: Progress) -> float:
            changed = usual.model_copy(
                update={"settings": usual.settings.model_copy(update=changes)}
            )
            network = changed.new_network(self._settings.training)
            network.reach.copy_(start.network.reach)
            new = replace(start, description=changed, network=network)
            return course.taught(self._settings, progress, new).description.training.best["loss"]

        return Search("concept_vae", presets.search_ranges(usual.settings, self._settings), loss)

    def fit(self, history: Panel, directives: Directives = NO_DIRECTIVES) -> Fit[Any, Carried]:
        model = level = Nothing(np.zeros((history.elements.height, 0), np.float32))
        usual = None
        if self._usual:
            fit: Fit[Any, Any] = self._usual.fit(history, directives)
            model, level, usual = fit.model, fit.state, fit.evidence
        block = Block.of(history, directives.learnable(history), self.trained.fleet, usual)
        evidence, state = self._judge(block, level, None)
        return Fit(model, state, evidence)

    def score(
        self, model: Any, state: Carried, chunk: Panel, directives: Directives = NO_DIRECTIVES
    ) -> tuple[Evidence, Carried]:
        level: Any = state.scaler
        usual, level = (
            self._usual.score(model, level, chunk, directives) if self._usual else (None, level)
        )
        block = Block.of(
            chunk, directives.learnable(chunk), self.trained.fleet, usual, state.acquaintance
        )
        return self._judge(block, level, state.before(chunk.grid))

    def _judge(self, block: Block, level: Rows, earlier: Floats | None) -> tuple[Evidence, Carried]:
        answers, inputs = block.answers(self.trained, earlier)
        given = level, inputs, self._chosen.window, block.panel.grid
        return answers.evidence(), self.state_type.of(*given, acquaintance=block.acquaintance)
