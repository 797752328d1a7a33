"""Puts scaling, the graph, the predictor and the pre-filter together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kpiwatch.detectors.carried import LastWindow, holding
from kpiwatch.detectors.contract import Evidence, Fit, Search, Shared
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.neighbours import presets
from kpiwatch.detectors.neighbours.company import Company
from kpiwatch.detectors.neighbours.lessons import Lessons, check_history
from kpiwatch.detectors.neighbours.records import ElementModel, Identity, Sighting
from kpiwatch.detectors.neighbours.region_model import Description, RegionModel
from kpiwatch.detectors.neighbours.scaling import create_scaler
from kpiwatch.detectors.neighbours.verdicts import judge_fleet
from kpiwatch.errors import InputError
from kpiwatch.panel import Kpi, Panel, PanelSource, TimeGrid
from kpiwatch.panel.arrays import Floats
from kpiwatch.progress import Progress, no_progress
from kpiwatch.settings import Settings


class Neighbours:
    """Expects each cell's load from what the cells around it do at the same time.

    It suits dense networks whose users move in crowds. It sees no fault that all of them share.
    """

    def __init__(
        self, settings: Settings, model: RegionModel | None = None, company: Company | None = None
    ) -> None:
        self._settings, self._model, self._company = settings, model, company
        self._chosen = model.description.settings if model else presets.stated_settings(settings)
        self._scaler = create_scaler(self._chosen, settings)
        self.needs = replace(self._scaler.needs, neighbours=self._chosen.count)
        self.model_type = holding(ElementModel, self._scaler.model_type)
        self.state_type = holding(LastWindow, self._scaler.state_type)

    @property
    def model(self) -> RegionModel:
        if self._model is None:
            raise RuntimeError("neighbours has no network: call train, and then using")
        return self._model

    def explainer(self) -> Company:
        if self._company is None:
            raise RuntimeError("neighbours has seen no fleet: call sight, and then among")
        return self._company

    def notes(self) -> tuple[str, ...]:
        of_graph = self._company.cutter.graph.notes if self._company else ()
        return *of_graph, self.model.description.note()

    def choose_kpis(self, sample: Panel) -> list[Kpi]:
        return presets.choose_kpis(sample, self._chosen.kpis)

    def using(self, shared: Shared, to_fine_tune: bool = False) -> Neighbours:
        return Neighbours(self._settings, RegionModel.from_shared(shared, self._settings))

    def train(
        self,
        history: PanelSource,
        directives: Directives = NO_DIRECTIVES,
        progress: Progress = no_progress,
        only: Sequence[str] = (),
    ) -> Shared:
        if only:
            cause = "neighbours has one network for all elements"
            raise InputError("--only", cause, "Leave the option out")
        model, lessons = self.lessons(history, directives, progress)
        return model.taught(lessons, self._settings.training, progress).to_shared()

    def search(self, history: PanelSource, directives: Directives, progress: Progress) -> Search:
        model, lessons = self.lessons(history, directives, progress)
        usual, training = model.description, self._settings.training

        def loss(changes: Mapping[str, float], progress: Progress) -> float:
            changed = {"settings": usual.settings.model_copy(update=changes)}
            new = RegionModel.untrained(usual.model_copy(update=changed), training)
            return new.taught(lessons, training, progress).description.training.best["loss"]

        return Search("neighbours", presets.search_ranges(usual.settings, self._settings), loss)

    def lessons(
        self, history: PanelSource, directives: Directives, progress: Progress
    ) -> tuple[RegionModel, Lessons]:
        """The model to start from, and the fleet's history as it sees it."""
        model = self._model
        if model is None:
            chosen = presets.choose_settings(self._settings, history.grid)
            description = Description.of(history, chosen, self._settings)
            model = RegionModel.untrained(description, self._settings.training)
        check_history(history, model.description.settings)
        alone, sightings, order = Neighbours(self._settings, model), [], []
        for rows in history.block_rows():
            panel = history.take(rows)
            fit = alone.fit(panel, directives)
            spans = [(panel, fit.evidence)]
            sightings.append(alone.sight(fit.model, None, spans, history.grid, directives))
            order.append(rows)
            progress("Scaling", sum(map(len, order)), history.elements.height)
        fleet = Sighting.join(sightings)
        graph = model.graph(fleet, history.elements[np.concatenate(order)])
        lessons = Lessons.of(fleet, graph, history.grid, model.description.settings)
        return (model if self._model else model.standardising(fleet)), lessons

    def fit(
        self, history: Panel, directives: Directives = NO_DIRECTIVES
    ) -> Fit[ElementModel, LastWindow]:
        scaler = self._scaler.fit(history, directives)
        inputs = self._trusted(scaler.evidence, history, directives).swapaxes(1, 2)
        state = self.state_type.of(scaler.state, inputs, self._chosen.window, history.grid)
        features = self.model.description.features_of(history.elements)
        identity = Identity(_positions(history.elements), features, state.inputs[:, :, 0].copy())
        model = self.model_type(scaler.model, identity)
        return Fit(model, state, self._evidence(scaler.evidence, history))

    def score(
        self,
        model: ElementModel,
        state: LastWindow,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Evidence, LastWindow]:
        scaled, after = self._scaler.score(model.scaler, state.scaler, chunk, directives)
        newest = self._trusted(scaled, chunk, directives).swapaxes(1, 2)
        inputs = np.hstack([state.before(chunk.grid), newest])
        state = self.state_type.of(after, inputs, self._chosen.window, chunk.grid)
        return self._evidence(scaled, chunk), state

    def sight(
        self,
        model: ElementModel,
        state: LastWindow | None,
        spans: Sequence[tuple[Panel, Evidence]],
        grid: TimeGrid,
        directives: Directives,
    ) -> Sighting:
        lead, (first, _) = self._chosen.window, spans[0]
        shape = (first.elements.height, len(first.kpis), lead + grid.periods)
        load, scaled, context = (np.full(shape, np.nan, np.float32) for _ in range(3))
        for panel, evidence in spans:
            start = lead + grid.periods_before(panel.grid.start)
            during = np.s_[..., start : start + panel.grid.periods]
            load[during], scaled[during] = panel.values.swapaxes(1, 2), evidence.residual
            context[during] = self._trusted(evidence, panel, directives)
        start = grid.periods_before(first.grid.start)
        if state is None:  # the history's first window is given its second for a context
            length = self._chosen.context
            earlier = context[..., 2 * length : min(2 * length, first.grid.periods) + lead]
        else:
            earlier = state.before(first.grid).swapaxes(1, 2)
        before = np.s_[..., start : start + earlier.shape[2]]
        scaled[before] = context[before] = earlier.copy()
        given = _positions(first.elements)  # an elements table that is given anew goes first
        position = np.where(np.isnan(given), model.identity.position, given)
        identity = replace(model.identity, position=position)
        return Sighting(scaled, ~np.isnan(context), load, model.scaler.added, identity)

    def among(
        self, fleet: Sighting, elements: pl.DataFrame, grid: TimeGrid, progress: Progress
    ) -> Neighbours:
        model = self.model
        cutter = model.cutter(fleet, model.graph(fleet, elements))
        windows = cutter.windows_over(grid)
        verdicts = judge_fleet(model.network, cutter, windows, progress)
        kpis = model.description.kpis
        company = Company(model.network, cutter, windows, verdicts, elements, kpis, grid)
        return Neighbours(self._settings, model, company)

    def _evidence(self, scaled: Evidence, panel: Panel) -> Evidence:
        return self._company.evidence(scaled, panel) if self._company else scaled

    def _trusted(self, scaled: Evidence, panel: Panel, directives: Directives) -> Floats:
        return np.where(directives.learnable(panel)[:, None], scaled.residual, np.nan)


def _positions(elements: pl.DataFrame) -> Floats:
    unknown = pl.Series([None] * elements.height, dtype=pl.Float64)
    columns = (elements.get_column(name, default=unknown) for name in ("latitude", "longitude"))
    return np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
