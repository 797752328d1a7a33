"""Puts scale, profile and level together, one KPI at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kpiwatch.detectors.contract import Evidence, Fit, Needs
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.seasonal.forecast import Forecast
from kpiwatch.detectors.seasonal.level import Level, Pace, follow_level
from kpiwatch.detectors.seasonal.profile import Profile, learn_profile
from kpiwatch.detectors.seasonal.scale import Scale, learn_scale
from kpiwatch.panel import DAY, Panel
from kpiwatch.panel.arrays import Floats, Rows
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.panel.quantity import Quantity, quantity_of
from kpiwatch.settings import Direction, Role, Settings

_UNKNOWN_DAY_NOISE = 2.5  # demand on a first weekend or holiday is anybody's guess
_FOLLOWS_DEMAND = (Role.TRAFFIC, Role.LOAD, Role.UNKNOWN)
_SIGN = {Direction.LOW: -1, Direction.HIGH: 1, Direction.BOTH: 0}
_by_kpi = partial(np.stack, axis=1)


@dataclass(frozen=True, eq=False)
class SeasonalModel(Rows):
    """Every array is [element, kpi, ...]."""

    scale: Scale
    profile: Profile


class Seasonal:
    """Expects each KPI to repeat its own week, around a level that moves slowly.

    It needs no neighbours, no training budget and only days of history, so it suits any data.
    """

    needs = Needs(history_seconds=2 * DAY, history_periods=7)
    model_type = SeasonalModel
    state_type = Level

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def fit(
        self, history: Panel, directives: Directives = NO_DIRECTIVES
    ) -> Fit[SeasonalModel, Level]:
        run = _Run(history, directives, self._settings)
        models = []
        for column in range(len(history.kpis)):
            quantity = quantity_of(history, column)
            scale = learn_scale(quantity, run.learnable)
            even = scale.even(quantity.observed)
            lessons = np.where(run.learnable, even, np.nan)
            lessons[(~np.isnan(lessons)).sum(axis=1) < self.needs.history_periods] = np.nan
            learned = learn_profile(run.calendar.by_day(lessons), run.calendar, scale.least_noise)
            models.append(SeasonalModel(scale, learned.profile))
            shape = run.calendar.by_period(learned.held_out)
            run.judge(quantity, even, models[-1], shape, Level.starting_at(learned.first_level))
        evidence, state = run.outcome()
        return Fit(SeasonalModel.join(models, _by_kpi), state, evidence)

    def score(
        self,
        model: SeasonalModel,
        state: Level,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Evidence, Level]:
        run = _Run(chunk, directives, self._settings)
        for column in range(len(chunk.kpis)):
            quantity, own = quantity_of(chunk, column), model.take(np.s_[:, column])
            even, shape = own.scale.even(quantity.observed), run.look_up(own.profile.shape)
            run.judge(quantity, even, own, shape, state.take(np.s_[:, column]))
        return run.outcome()


class _Run:
    """One pass over a panel's KPIs, in order: the part that fitting and scoring share."""

    def __init__(self, panel: Panel, directives: Directives, settings: Settings) -> None:
        self.calendar = local_calendar(panel.grid, settings.country)
        self.learnable = directives.learnable(panel)
        self._new_baselines = directives.new_baselines(panel)
        self._pace = Pace.on(panel.grid, settings.seasonal.level_half_life_days)
        self._expected = np.empty(self._new_baselines.shape, np.float32)
        self._residual = np.empty_like(self._expected)
        self._forecasts: list[Forecast] = []
        self._states: list[Level] = []

    def look_up(self, by_kind: Floats) -> Floats:
        """[element, kind of day, slot] to [element, time]."""
        return self.calendar.by_period(by_kind[:, self.calendar.kind_of_day])

    def judge(
        self, quantity: Quantity, even: Floats, model: SeasonalModel, shape: Floats, state: Level
    ) -> None:
        column = len(self._forecasts)
        noise_by_kind = model.profile.noise[:, self.calendar.is_day_off.astype(np.intp)]
        if quantity.kpi.role in _FOLLOWS_DEMAND:
            noise_by_kind[~model.profile.knows_kind] *= _UNKNOWN_DAY_NOISE
        noise = self.look_up(noise_by_kind)
        level, after = follow_level(
            state,
            even - shape,
            noise,
            self.learnable,
            np.ascontiguousarray(self._new_baselines[:, column]),
            quantity.sign * _SIGN[quantity.kpi.bad_direction],
            self._pace,
        )
        forecast = Forecast(quantity, model.scale, shape + level, noise)
        self._expected[:, column] = forecast.expected()
        self._residual[:, column] = forecast.residual(even)
        self._forecasts.append(forecast)
        self._states.append(after)

    def outcome(self) -> tuple[Evidence, Level]:
        evidence = Evidence(self._expected, self._residual, partial(_value_at, self._forecasts))
        return evidence, Level.join(self._states, _by_kpi)


def _value_at(forecasts: Sequence[Forecast], residual: Floats) -> Floats:
    return _by_kpi([each.value_at(residual[:, column]) for column, each in enumerate(forecasts)])
