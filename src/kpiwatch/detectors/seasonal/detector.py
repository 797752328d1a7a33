"""Puts scale, profile and level together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from kpiwatch.detectors.contract import Evidence, Fit, Needs
from kpiwatch.detectors.directives import NO_DIRECTIVES, Directives
from kpiwatch.detectors.seasonal.forecast import Forecast, own_share_of_noise
from kpiwatch.detectors.seasonal.level import Level, Pace, Series, follow_level
from kpiwatch.detectors.seasonal.profile import Profile, learn_profile
from kpiwatch.detectors.seasonal.scale import Scale, learn_scale
from kpiwatch.panel import DAY, Kpi, Panel
from kpiwatch.panel.arrays import Floats, Mask, Rows
from kpiwatch.panel.calendar import Calendar, local_calendar
from kpiwatch.panel.quantity import sign_of
from kpiwatch.panel.stacks import POINTS_AT_ONCE, Stack, stacks_of, unstack
from kpiwatch.panel.statistics import median
from kpiwatch.resources.allocator import keep_freed_memory
from kpiwatch.settings import Direction, Role, Settings

_UNKNOWN_DAY_NOISE = 2.5  # demand on a first weekend or holiday is anybody's guess
_FOLLOWS_DEMAND = (Role.TRAFFIC, Role.LOAD, Role.UNKNOWN)
_SIGN = {Direction.LOW: -1, Direction.HIGH: 1, Direction.BOTH: 0}


@dataclass(frozen=True, eq=False)
class SeasonalModel(Rows):
    """Every array is [element, kpi, ...]."""

    scale: Scale
    profile: Profile
    own_share_of_noise: Floats


@dataclass(frozen=True)
class _Part:
    """A stack of KPIs beside their profiles. Arrays are [row, time], on the even scale."""

    stack: Stack
    model: SeasonalModel
    even: Floats
    shape: Floats

    def familiar_days(self) -> Mask:
        """[row, kind of day]. Quality is the same on any day, and demand is not."""
        return self.model.profile.knows_kind | (self.stack.quantity.kpi.role not in _FOLLOWS_DEMAND)

    def noise(self, calendar: Calendar) -> Floats:
        by_kind = self.model.profile.noise.take(calendar.is_day_off, axis=1)
        by_kind[~self.familiar_days()] *= _UNKNOWN_DAY_NOISE
        return calendar.look_up(by_kind)

    def forecast(self, level: Floats, noise: Floats) -> Forecast:
        """Those two are [element, kpi, time]."""
        scale, own, index = self.model.scale, self.model.own_share_of_noise, self.stack.index
        noise = np.maximum(own[:, None] * noise[index], scale.least_noise[:, None])
        return Forecast(self.stack.quantity, scale, self.shape + level[index], noise)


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
        learnable, stacks = directives.learnable(history), _stacks(history)
        parts, first_levels = [], []
        for together in _in_full_loads(stacks):
            for part, first_level in self._learn(together, learnable, calendar):
                parts.append(part)
                first_levels.append(first_level)
        by_kpi = partial(unstack, stacks, history)
        start = Level.starting_at(by_kpi(first_levels))
        evidence, state = self._judge(parts, start, history, directives)
        return Fit(SeasonalModel.join([part.model for part in parts], by_kpi), state, evidence)

    def score(
        self,
        model: SeasonalModel,
        state: Level,
        chunk: Panel,
        directives: Directives = NO_DIRECTIVES,
    ) -> tuple[Evidence, Level]:
        calendar = local_calendar(chunk.grid, self._settings.country)
        parts = []
        for stack in _stacks(chunk):
            own = model.take(stack.index)
            shape = calendar.look_up(own.profile.shape)
            parts.append(_Part(stack, own, own.scale.even(stack.quantity.observed), shape))
        return self._judge(parts, state, chunk, directives)

    def _learn(
        self, stacks: Sequence[Stack], learnable: Mask, calendar: Calendar
    ) -> Iterator[tuple[_Part, Floats]]:
        """Each with its first level. A profile knows no KPI, so theirs are learned in one go."""
        scales = [learn_scale(each.quantity, learnable[each.elements]) for each in stacks]
        evens = [s.even(each.quantity.observed) for s, each in zip(scales, stacks, strict=True)]
        may_teach = np.concatenate([learnable[each.elements] for each in stacks])
        lessons = np.where(may_teach, np.concatenate(evens), np.nan)
        lessons[(~np.isnan(lessons)).sum(axis=1) < self.needs.history_periods] = np.nan
        least_noise = np.concatenate([scale.least_noise for scale in scales])
        profiles = learn_profile(calendar.by_day(lessons), calendar, least_noise)
        stops = accumulate(map(len, evens))
        for stack, scale, even, stop in zip(stacks, scales, evens, stops, strict=True):
            learned = profiles.take(slice(stop - len(even), stop))
            misses, shape = map(calendar.by_period, (learned.misses, learned.held_out))
            own = own_share_of_noise(stack.quantity, scale, even, misses)
            model = SeasonalModel(scale, learned.profile, own)
            yield _Part(stack, model, even, shape), learned.first_level

    def _judge(
        self, parts: Sequence[_Part], state: Level, panel: Panel, directives: Directives
    ) -> tuple[Evidence, Level]:
        calendar = local_calendar(panel.grid, self._settings.country)
        stacks = [part.stack for part in parts]
        by_kpi = partial(unstack, stacks, panel)
        series = Series(
            offsets=by_kpi([part.even - part.shape for part in parts]),
            noise=by_kpi([part.noise(calendar) for part in parts]),
            learnable=by_kpi([part.familiar_days().take(calendar.kind, axis=1) for part in parts])
            & directives.learnable(panel)[:, None],
            new_baselines=directives.new_baselines(panel),
            harmful_sign=np.array([_harmful_sign(kpi) for kpi in panel.kpis], np.intp),
            measures_demand=np.array([kpi.measures_demand for kpi in panel.kpis]),
            usual_noise=by_kpi([median(part.model.profile.noise[:, 0]) for part in parts]),
        )
        pace = Pace.on(panel.grid, self._settings.seasonal.level_half_life_days)
        level, after = follow_level(state, series, pace)
        forecasts = [part.forecast(level, series.noise) for part in parts]
        expected = by_kpi([forecast.expected() for forecast in forecasts])
        pairs = zip(forecasts, parts, strict=True)
        residual = by_kpi([forecast.residual(part.even) for forecast, part in pairs])

        def value_at(sigmas: Floats) -> Floats:
            pairs = zip(forecasts, stacks, strict=True)
            return by_kpi([each.value_at(sigmas[stack.index]) for each, stack in pairs])

        return Evidence(expected, residual, value_at), after


def _stacks(panel: Panel) -> list[Stack]:
    return list(stacks_of(panel, range(len(panel.kpis))))


def _in_full_loads(stacks: Sequence[Stack]) -> Iterator[list[Stack]]:
    load, points = list[Stack](), 0
    for stack in stacks:
        points += stack.quantity.observed.size
        if load and points > POINTS_AT_ONCE:
            yield load
            load, points = [], stack.quantity.observed.size
        load.append(stack)
    yield load


def _harmful_sign(kpi: Kpi) -> int:
    return sign_of(kpi) * _SIGN[kpi.bad_direction]
