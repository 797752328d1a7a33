"""Puts scale, profile and level together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kpiwatch.detectors.contract import Evidence, Fit, Needs
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.seasonal.forecast import Forecast, own_share_of_noise
from kpiwatch.detectors.seasonal.level import Level, Pace, Series, follow_level
from kpiwatch.detectors.seasonal.profile import Profile, learn_profile
from kpiwatch.detectors.seasonal.scale import Scale, learn_scale
from kpiwatch.panel import DAY, Panel
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.calendar import Calendar, local_calendar
from kpiwatch.panel.quantity import Quantity, quantity_of
from kpiwatch.panel.statistics import median
from kpiwatch.resources.allocator import keep_freed_memory
from kpiwatch.settings import Direction, Role, Settings

_UNKNOWN_DAY_NOISE = 2.5  # demand on a first weekend or holiday is anybody's guess
_POINTS_AT_ONCE = 200_000  # with fewer, the time goes on calling NumPy
_FOLLOWS_DEMAND = (Role.TRAFFIC, Role.LOAD, Role.UNKNOWN)
_SIGN = {Direction.LOW: -1, Direction.HIGH: 1, Direction.BOTH: 0}
_by_kpi = partial(np.stack, axis=1)


@dataclass(frozen=True, eq=False)
class SeasonalModel(Rows):
    """Every array is [element, kpi, ...]."""

    scale: Scale
    profile: Profile
    own_share_of_noise: Floats


@dataclass(frozen=True)
class _Part:
    """One KPI of a panel beside its profile. Arrays are [element, time], on the even scale."""

    quantity: Quantity
    model: SeasonalModel
    even: Floats
    shape: Floats

    @property
    def harmful_sign(self) -> int:
        return self.quantity.sign * _SIGN[self.quantity.kpi.bad_direction]

    def familiar_days(self) -> Mask:
        """[element, kind of day]. Quality is the same on any day, and demand is not."""
        return self.model.profile.knows_kind | (self.quantity.kpi.role not in _FOLLOWS_DEMAND)

    def noise(self, calendar: Calendar) -> Floats:
        by_kind = self.model.profile.noise.take(calendar.is_day_off, axis=1)
        by_kind[~self.familiar_days()] *= _UNKNOWN_DAY_NOISE
        return calendar.look_up(by_kind)

    def forecast(self, level: Floats, noise: Floats) -> Forecast:
        scale, own = self.model.scale, self.model.own_share_of_noise
        noise = np.maximum(own[:, None] * noise, scale.least_noise[:, None])
        return Forecast(self.quantity, scale, self.shape + level, noise)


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
        keep_freed_memory()
        calendar = local_calendar(history.grid, self._settings.country)
        learnable, columns = directives.learnable(history), range(len(history.kpis))
        together = max(1, _POINTS_AT_ONCE // learnable.size)
        parts, first_levels = [], []
        for first in columns[::together]:
            quantities = [quantity_of(history, each) for each in columns[first : first + together]]
            for part, first_level in self._learn(quantities, learnable, calendar):
                parts.append(part)
                first_levels.append(first_level)
        start = Level.starting_at(_by_kpi(first_levels))
        evidence, state = self._judge(parts, start, history, directives)
        return Fit(SeasonalModel.join([part.model for part in parts], _by_kpi), state, evidence)

    def score(
        self,
        model: SeasonalModel,
        state: Level,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Evidence, Level]:
        calendar = local_calendar(chunk.grid, self._settings.country)
        parts = []
        for column in range(len(chunk.kpis)):
            quantity, own = quantity_of(chunk, column), model.take(np.s_[:, column])
            shape = calendar.look_up(own.profile.shape)
            parts.append(_Part(quantity, own, own.scale.even(quantity.observed), shape))
        return self._judge(parts, state, chunk, directives)

    def _learn(
        self, quantities: Sequence[Quantity], learnable: Mask, calendar: Calendar
    ) -> Iterator[tuple[_Part, Floats]]:
        """Each with its first level. A profile knows no KPI, so theirs are learned in one go."""
        scales = [learn_scale(quantity, learnable) for quantity in quantities]
        evens = [scale.even(own.observed) for scale, own in zip(scales, quantities, strict=True)]
        lessons = np.where(learnable, evens, np.nan).reshape(-1, learnable.shape[1])
        lessons[(~np.isnan(lessons)).sum(axis=1) < self.needs.history_periods] = np.nan
        least_noise = np.concatenate([scale.least_noise for scale in scales])
        profiles = learn_profile(calendar.by_day(lessons), calendar, least_noise)
        for at, (quantity, scale, even) in enumerate(zip(quantities, scales, evens, strict=True)):
            learned = profiles.take(slice(at * len(even), (at + 1) * len(even)))
            own = own_share_of_noise(quantity, scale, even, calendar.by_period(learned.misses))
            model, shape = (
                SeasonalModel(scale, learned.profile, own),
                calendar.by_period(learned.held_out),
            )
            yield _Part(quantity, model, even, shape), learned.first_level

    def _judge(
        self, parts: Sequence[_Part], state: Level, panel: Panel, directives: Directives
    ) -> tuple[Evidence, Level]:
        calendar = local_calendar(panel.grid, self._settings.country)
        series = Series(
            offsets=_by_kpi([part.even - part.shape for part in parts]),
            noise=_by_kpi([part.noise(calendar) for part in parts]),
            learnable=_by_kpi([part.familiar_days().take(calendar.kind, axis=1) for part in parts])
            & directives.learnable(panel)[:, None],
            new_baselines=directives.new_baselines(panel),
            harmful_sign=np.array([part.harmful_sign for part in parts], np.intp),
            measures_demand=np.array([kpi.measures_demand for kpi in panel.kpis]),
            usual_noise=_by_kpi([median(part.model.profile.noise[:, 0]) for part in parts]),
        )
        pace = Pace.on(panel.grid, self._settings.seasonal.level_half_life_days)
        level, after = follow_level(state, series, pace)
        forecasts = [part.forecast(level[:, k], series.noise[:, k]) for k, part in enumerate(parts)]
        expected = _by_kpi([forecast.expected() for forecast in forecasts])
        pairs = zip(forecasts, parts, strict=True)
        residual = _by_kpi([forecast.residual(part.even) for forecast, part in pairs])
        return Evidence(expected, residual, partial(_value_at, forecasts)), after


def _value_at(forecasts: Sequence[Forecast], residual: Floats) -> Floats:
    return _by_kpi([each.value_at(residual[:, column]) for column, each in enumerate(forecasts)])
