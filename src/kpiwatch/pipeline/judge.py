"""Learning and judging for one block of elements. Nothing here knows of any other block."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kpiwatch.detectors import Detector, Directives, Evidence
from kpiwatch.incidents.artefacts import Artefacts
from kpiwatch.incidents.excuses import unexcused_residuals
from kpiwatch.incidents.findings import Piece
from kpiwatch.incidents.habits import Habits, HabitState, Presence, learn_habits, observe
from kpiwatch.incidents.priority import Levels, Streams, priority_levels
from kpiwatch.incidents.signs import Signs, decided_signs, read_signs
from kpiwatch.incidents.stretches import find_stretches
from kpiwatch.incidents.suspects import discount_suspects
from kpiwatch.incidents.symptoms import main_traffic_column
from kpiwatch.incidents.tally import tally
from kpiwatch.incidents.weighing import Momentum, Scales, learn_scales, weigh
from kpiwatch.panel import Panel, Status
from kpiwatch.panel.arrays import Floats, Indices, Rows
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.statistics import has_values, or_else


@dataclass(frozen=True, eq=False)
class Carried(Rows):
    """The part of `Knowledge` that judging changes."""

    state: Rows
    habit_state: HabitState
    momentum: Momentum


@dataclass(frozen=True, eq=False)
class Knowledge(Rows):
    """All that is known of some elements: what was learned, and the state carried since."""

    model: Rows
    habits: Habits
    scales: Scales
    state: Rows
    habit_state: HabitState
    momentum: Momentum

    @property
    def carried(self) -> Carried:
        return Carried(self.state, self.habit_state, self.momentum)

    def carrying(self, carried: Carried) -> Knowledge:
        return replace(self, **vars(carried))


@dataclass(frozen=True)
class Judgement:
    """A panel as judged. `sigmas` are its calibrated residuals, less what is excused."""

    panel: Panel
    evidence: Evidence
    sigma: Floats  # [element, kpi]: one calibrated sigma, in the detector's
    sigmas: Floats
    presence: Presence
    signs: Signs
    knows_demand: bool

    def levels(self) -> Levels:
        return priority_levels(self.evidence, self.sigmas, self.panel.kpis)

    def piece(self, rows: Indices, first_period: int = 0) -> Piece:
        """What must be kept of it, given where the panel lies in the run."""
        panel, expected = self.panel, self.evidence.expected
        extra = np.zeros(panel.status.shape, np.float32)
        if self.knows_demand:  # a loss lowers what is expected of its siblings
            extra[:] = np.nan
        elif (main := main_traffic_column(panel.kpis)) is not None:
            extra = or_else(panel.values[:, :, main] - expected[:, main], 0)
            extra[self.presence.asleep | self.presence.suspect] = 0
        return Piece(
            rows=rows,
            first_period=first_period,
            score=self.signs.overall(judged=has_values(self.sigmas, axis=1)),
            extra_traffic=extra,
            stretches=find_stretches(panel, expected, self.sigmas, self.signs, rows, first_period),
            tally=tally(panel, self.evidence, self.sigmas, self.presence),
            streams=Streams.of_elements(self.levels()),
            artefacts=Artefacts.of(panel, self.evidence, self.sigmas, rows, first_period),
        )


@dataclass(frozen=True)
class Judge:
    """Its methods are pure, so blocks can run side by side and a run can be replayed."""

    detector: Detector[Any, Any]
    directives: Directives
    country: str | None = None

    def learn(self, history: Panel) -> tuple[Judgement, Knowledge]:
        """Learn from a history and look back over it."""
        habits, presence, habit_state = self._habits(history)
        history = self._marked(history, presence)
        fit = self.detector.fit(history, self.directives)
        residual = unexcused_residuals(history, fit.evidence, presence)
        ordinary = self.directives.learnable(history)
        # Residuals that sleep excuses are zero, and would pass for a calm element.
        ordinary &= ~presence.may_idle | presence.may_idle.all(axis=1, keepdims=True)
        scales = learn_scales(history, fit.evidence, residual, presence, ordinary)
        calm = Momentum.new(history.elements.height, history.kpis)
        known = Knowledge(fit.model, habits, scales, fit.state, habit_state, calm)
        return self._weigh(history, fit.evidence, residual, presence, known)

    def judge(self, known: Knowledge, chunk: Panel) -> tuple[Judgement, Knowledge]:
        """Judge the periods that follow, each from earlier data only."""
        calendar = local_calendar(chunk.grid, self.country)
        presence, habit_state = observe(known.habits, known.habit_state, chunk, calendar)
        chunk = self._marked(chunk, presence)
        evidence, state = self.detector.score(known.model, known.state, chunk, self.directives)
        residual = unexcused_residuals(chunk, evidence, presence)
        known = replace(known, state=state, habit_state=habit_state)
        return self._weigh(chunk, evidence, residual, presence, known)

    def as_lessons(self, history: Panel) -> Panel:
        """The history as `learn` gives it to the detector."""
        return self._marked(history, self._habits(history)[1])

    def _habits(self, history: Panel) -> tuple[Habits, Presence, HabitState]:
        calendar = local_calendar(history.grid, self.country)
        habits = learn_habits(history, calendar)
        return habits, *observe(habits, HabitState.new(history.elements.height), history, calendar)

    def _marked(self, panel: Panel, presence: Presence) -> Panel:
        """An element that is off, asleep or dead, shows nothing of how it does when it is on."""
        if not self.detector.needs.skips_off_periods:
            return panel
        return replace(panel, status=np.where(presence.off, np.uint8(Status.SUSPECT), panel.status))

    def _weigh(
        self,
        panel: Panel,
        evidence: Evidence,
        residual: Floats,
        presence: Presence,
        known: Knowledge,
    ) -> tuple[Judgement, Knowledge]:
        knows_demand = self.detector.needs.knows_demand
        sigma = known.scales.pooled.series.size_unit
        residual, presence = discount_suspects(panel, residual, sigma, presence)
        sigmas = residual / sigma[..., None]
        if evidence.decisions:
            signs = decided_signs(panel, evidence.expected, sigmas, presence, evidence.decisions)
        else:
            given = panel, evidence, residual, presence, knows_demand
            weighed, momentum = weigh(known.scales, known.momentum, *given)
            signs = read_signs(panel, evidence.expected, sigmas, presence, weighed)
            known = replace(known, momentum=momentum)
        return Judgement(panel, evidence, sigma, sigmas, presence, signs, knows_demand), known
