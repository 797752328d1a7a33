"""Puts scaling, the shared network and each element's own thresholds together."""

from collections.abc import Mapping, Sequence

import numpy as np

from kpiwatch.detectors.carried import LastWindow, after_nothing, holding
from kpiwatch.detectors.contract import Evidence, Fit, Search, Shared
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.graph_attention.answers import Answers, is_informed
from kpiwatch.detectors.graph_attention.fleet import Fleet
from kpiwatch.detectors.graph_attention.lessons import gather_lessons
from kpiwatch.detectors.graph_attention.metadata import Static, calendar_codes, kpi_moments
from kpiwatch.detectors.graph_attention.presets import (
    choose_settings,
    for_fine_tuning,
    search_ranges,
    stated_settings,
)
from kpiwatch.detectors.graph_attention.records import ElementModel
from kpiwatch.detectors.graph_attention.scaling import create_scaler, network_inputs
from kpiwatch.detectors.graph_attention.windows import Series, expect
from kpiwatch.panel import Panel, PanelSource, Status
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.progress import Progress, no_progress
from kpiwatch.settings import Settings


class GraphAttention:
    """Expects each KPI from the last window of all of the element's KPIs, and from its context.

    It suits KPIs that move together, or that wander in ways which no weekly profile shows.
    """

    def __init__(self, settings: Settings, fleet: Fleet | None = None) -> None:
        self._settings, self._fleet = settings, fleet
        self._chosen = fleet.description.settings if fleet else stated_settings(settings)
        self._scaler = create_scaler(self._chosen, settings)
        self.needs = self._scaler.needs
        self.model_type = holding(ElementModel, self._scaler.model_type)
        self.state_type = holding(LastWindow, self._scaler.state_type)

    @property
    def fleet(self) -> Fleet:
        if self._fleet is None:
            raise RuntimeError("graph-attention has no network: call train, and then using")
        return self._fleet

    def notes(self) -> tuple[str, ...]:
        return self.fleet.description.notes()

    def using(self, shared: Shared, to_fine_tune: bool = False) -> GraphAttention:
        fleet = Fleet.from_shared(shared, self._settings, to_fine_tune)
        return GraphAttention(self._settings, fleet)

    def train(
        self,
        history: PanelSource,
        directives: Directives = NO_DIRECTIVES,
        progress: Progress = no_progress,
        only: Sequence[str] = (),
    ) -> Shared:
        settings, fleet = self._settings, self._fleet
        if fleet is None:
            chosen = choose_settings(settings, history.grid, len(history.kpis))
        else:
            fleet.description.codebook.check_columns(history.elements)
            chosen = for_fine_tuning(self._chosen, settings)
        lessons = gather_lessons(history, only, directives, chosen, settings, progress)
        fleet = fleet or Fleet.untrained(lessons, chosen, settings.training)
        return fleet.taught(lessons, only, chosen, settings, progress).to_shared()

    def search(self, history: PanelSource, directives: Directives, progress: Progress) -> Search:
        settings = self._settings
        usual = choose_settings(settings, history.grid, len(history.kpis))
        lessons = gather_lessons(history, (), directives, usual, settings, progress)

        def loss(changes: Mapping[str, float], progress: Progress) -> float:
            chosen = usual.model_copy(update=changes)
            fleet = Fleet.untrained(lessons, chosen, settings.training)
            fleet = fleet.taught(lessons, (), chosen, settings, progress)
            return fleet.description.training.best["loss"]

        return Search("graph_attention", search_ranges(usual, settings), loss)

    def fit(
        self, history: Panel, directives: Directives = NO_DIRECTIVES
    ) -> Fit[ElementModel, LastWindow]:
        description, learnable = self.fleet.description, directives.learnable(history)
        scaler = self._scaler.fit(history, directives)
        static = description.codebook.encode(history.elements, kpi_moments(history, learnable))
        network = np.array([description.specialists.get(n, 0) for n in history.element_names])
        window = self._chosen.window
        inputs = after_nothing(self._inputs(scaler.evidence, history, directives), window)
        answers = self._ask(network, static, inputs, scaler.evidence, history)
        calibration = answers.calibration(learnable, self.needs.least_periods(history.grid))
        model = self.model_type(scaler.model, static, network, *calibration)
        state = self.state_type.of(scaler.state, inputs, window, history.grid)
        return Fit(model, state, answers.evidence(model))

    def score(
        self,
        model: ElementModel,
        state: LastWindow,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Evidence, LastWindow]:
        answers, after = self.answer(model, state, chunk, directives)
        return answers.evidence(model), after

    def answer(
        self,
        model: ElementModel,
        state: LastWindow,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Answers, LastWindow]:
        """Like `score`, with the forecasts and the reconstructions still apart."""
        scaled, after = self._scaler.score(model.scaler, state.scaler, chunk, directives)
        inputs = np.hstack([state.before(chunk.grid), self._inputs(scaled, chunk, directives)])
        answers = self._ask(model.network, model.static, inputs, scaled, chunk)
        return answers, self.state_type.of(after, inputs, self._chosen.window, chunk.grid)

    def _inputs(self, scaled: Evidence, panel: Panel, directives: Directives) -> Floats:
        shown = panel.status != Status.ABSENT
        if self.needs.skips_off_periods:
            shown = directives.learnable(panel)
        return network_inputs(scaled.residual, shown, self._chosen)

    def _ask(
        self, network: Indices, static: Static, inputs: Floats, scaled: Evidence, panel: Panel
    ) -> Answers:
        window = self._chosen.window
        calendar = calendar_codes(panel.grid.begun_earlier(window), self._settings.country)
        series = Series(inputs, calendar, static, self.fleet.device)
        both = np.empty((2, *scaled.residual.shape), np.float32)
        for number in np.unique(network):
            rows = np.flatnonzero(network == number)
            both[:, rows] = expect(self.fleet.networks[number], series, rows)
        return Answers(scaled, both[0], both[1], is_informed(inputs, window), self._chosen)
