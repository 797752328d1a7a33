"""Puts the scale, the labels and the two stages together."""

from dataclasses import replace

import numpy as np

from kpiwatch.detectors.contract import Decisions, Evidence, Fit, Needs
from kpiwatch.detectors.directives import FAILURE, NO_DIRECTIVES, NORMAL, Directives
from kpiwatch.detectors.seasonal.level import ACCEPT_AFTER_SECONDS
from kpiwatch.detectors.two_stage import presets
from kpiwatch.detectors.two_stage.clock import clock_of
from kpiwatch.detectors.two_stage.lessons import schedule_lessons
from kpiwatch.detectors.two_stage.records import Carried, Rules, Settled
from kpiwatch.detectors.two_stage.scaling import Scaled, bad_direction, learn_units
from kpiwatch.detectors.two_stage.states import moved_to, new_state
from kpiwatch.detectors.two_stage.stream import Answers, Stream, run
from kpiwatch.panel import DAY, HOUR, Kpi, Panel, TimeGrid
from kpiwatch.panel.runs import Runs, find_runs, paint
from kpiwatch.resources.allocator import keep_freed_memory
from kpiwatch.settings import Direction, Settings

_USUAL_FALSE_INCIDENTS = Settings().false_incidents_per_day
_SHORT_HOLD = 3 * HOUR


class TwoStage:
    """Learns each region's traffic as it goes, and tells a failure from counters that were lost.

    It suits sums over many elements, above all where the number of reporters is known.
    """

    needs = Needs("region", history_seconds=2 * DAY, history_periods=7, decides=True)
    model_type, state_type = Settled, Carried

    def __init__(self, settings: Settings) -> None:
        self._settings, self.chosen = settings, presets.stated_settings(settings)
        presets.check(self.chosen)
        keep_freed_memory()
        self._is_default = self.chosen.self_calibrating

    def choose_kpis(self, sample: Panel) -> list[Kpi]:
        return presets.choose_kpis(sample, self.chosen.kpis)

    def warm_up(self, history: TimeGrid) -> int:
        """In periods. It takes a third of the history at most."""
        return min(history.periods_in(self.chosen.warm_up_days * DAY), max(history.periods // 3, 2))

    def fit(self, history: Panel, directives: Directives = NO_DIRECTIVES) -> Fit[Settled, Carried]:
        learnable, usual = directives.learnable(history), self.warm_up(history.grid)
        unit, least_noise = learn_units(history, learnable, self._is_default)
        state = new_state(history, unit, self.chosen)
        scaled = Scaled.of(history, learnable, state.unit, self._is_default)
        # A series that began late has a shorter history, and so a shorter warm-up.
        had = np.count_nonzero(~np.isnan(scaled.values) & learnable[:, None], axis=2)
        is_short = (had >= self.needs.least_periods(history.grid)) & (had < 2.5 * usual)
        model = Settled(least_noise, np.where(is_short, had // 3, usual).astype(np.float32))
        answers = self._run(model, state, scaled, history, directives)
        if self._is_default:
            backwards = self._backwards(
                model, new_state(history, unit, self.chosen), scaled, history, directives
            )
            is_early = np.isnan(answers.centre)
            for ours, theirs in zip(answers[:-1], backwards, strict=False):
                np.copyto(ours, theirs, where=is_early)
        return Fit(model, state, _evidence(scaled, answers))

    def _backwards(
        self, model: Settled, state: Carried, scaled: Scaled, history: Panel, directives: Directives
    ) -> Answers:
        """For the warm-up, from a second learner that goes backwards in time.

        To that one, growth is a drop that never ends. So only what it sees end is a failure.
        """
        unlabelled = replace(directives, labels=None, accepted=())
        answers = self._run(model, state, scaled, history, unlabelled, direction=-1)
        verdict, log_odds = (
            each.reshape(-1, history.grid.periods) for each in (answers.verdict, answers.log_odds)
        )
        carried = np.maximum.accumulate(
            np.where(verdict > 0, np.arange(verdict.shape[1]), 0), axis=1
        )
        runs = find_runs(np.take_along_axis(verdict, carried, axis=1) == FAILURE)
        is_endless = runs.stop - runs.start >= _backward_hold(history.grid)
        is_endless |= runs.start <= (verdict > 0).argmax(axis=1)[runs.row]
        is_growth = paint(Runs(*(each[is_endless] for each in runs)), verdict.shape) * verdict > 0
        verdict[is_growth], log_odds[is_growth] = NORMAL, -1
        return answers

    def score(
        self, model: Settled, state: Carried, chunk: Panel, directives: Directives = NO_DIRECTIVES
    ) -> tuple[Evidence, Carried]:
        state = moved_to(state, chunk.grid)
        scaled = Scaled.of(chunk, directives.learnable(chunk), state.unit, self._is_default)
        return _evidence(scaled, self._run(model, state, scaled, chunk, directives)), state

    def _run(
        self,
        model: Settled,
        state: Carried,
        scaled: Scaled,
        panel: Panel,
        directives: Directives,
        direction: int = 1,
    ) -> Answers:
        """Its arrays have an axis for the judged KPIs, and `state` changes in place."""
        grid, horizon, shape = panel.grid, state.memory.shape[2], scaled.values.shape
        clock = clock_of(grid, self._settings.country, self.chosen, direction)
        lessons = schedule_lessons(directives.labels, panel, horizon)
        learnable, accepted = directives.learnable(panel), directives.new_baselines(panel)
        answers = Answers.blank(shape, (shape[0], len(scaled.counts), shape[2]))
        for kpi, column in enumerate(scaled.judged):
            counts = scaled.counts_for(panel.kpis[column], panel)
            usual = np.empty_like(answers.usual_counts) if kpi else answers.usual_counts
            given = scaled.values[:, kpi], learnable, accepted[:, column], lessons.foretold, counts
            said = *(each[:, kpi] for each in answers[:-1]), usual
            stream = Stream._make(each[..., ::direction] for each in given)
            out = Answers._make(each[..., ::direction] for each in said)
            rules = self._rules(panel.kpis[column], grid, directives.labels is not None, direction)
            run(model, state, kpi, stream, clock, lessons, rules, out)
            if kpi:
                np.fmax(answers.usual_counts, usual, out=answers.usual_counts)
        return answers

    def _rules(self, kpi: Kpi, grid: TimeGrid, has_labels: bool, direction: int) -> Rules:
        """A change for the worse is held until it has been reported as a shift."""
        chosen = self.chosen
        return Rules(
            chosen.self_calibrating,
            float(grid.periods_per_day),
            float(chosen.baseline_rate),
            float(chosen.classifier_rate),
            float(chosen.neural_rate),
            float(chosen.failure_cost),
            float(np.log(self._settings.false_incidents_per_day / _USUAL_FALSE_INCIDENTS)),
            grid.periods_in(chosen.normal_after_days * DAY) * has_labels,
            grid.first_period % grid.periods_in(chosen.horizon_days * DAY),
            {Direction.LOW: -1, Direction.HIGH: 1}.get(bad_direction(kpi), 0),
            grid.periods_in(ACCEPT_AFTER_SECONDS) if direction > 0 else _backward_hold(grid),
            max(grid.periods_in(_SHORT_HOLD), 3),
        )


def _backward_hold(grid: TimeGrid) -> int:
    return max(grid.periods_per_day, 3)


def _evidence(scaled: Scaled, answers: Answers) -> Evidence:
    decisions = Decisions(scaled.judged, answers.verdict, answers.log_odds)
    evidence = scaled.evidence(answers.centre, answers.sigma, answers.usual_counts)
    return replace(evidence, decisions=decisions)
