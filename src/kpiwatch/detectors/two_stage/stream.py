"""Deals a chunk's regions into lanes, runs the algorithm over them, and collects its answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpiwatch.detectors.lanes import (
    WIDTH,
    as_lanes,
    from_lanes,
    new_lanes,
    numbered,
    record_of,
    to_lanes,
)
from kpiwatch.detectors.two_stage.algorithm import Period, Workbench, step, take_label
from kpiwatch.detectors.two_stage.clock import Clock, read
from kpiwatch.detectors.two_stage.lessons import Lessons
from kpiwatch.detectors.two_stage.records import RUNNING, Carried, Rules, Series, Settled
from kpiwatch.panel.arrays import Floats, Indices, Mask
from kpiwatch.panel.compiling import compiled_in_place

_TILE = 2_048  # periods that are dealt at a time, so that they stay in the cache
_running = record_of(RUNNING)


class Stream(NamedTuple):
    """One KPI, [region, time]."""

    values: Floats
    learnable: Mask
    is_accepted: Mask
    foretold: NDArray[np.uint8]
    counts: Floats  # [region, count of reporters, time]


class Answers(NamedTuple):
    """The same shapes. In the warm-up the centre is NaN. Without a verdict, odds mean nothing."""

    centre: Floats
    sigma: Floats
    log_odds: Floats
    verdict: NDArray[np.uint8]
    usual_counts: Floats

    @classmethod
    def blank(cls, shape: tuple[int, ...], of_counts: tuple[int, ...]) -> Answers:
        centre, sigma, log_odds = (np.empty(shape, np.float32) for _ in range(3))
        return cls(
            centre, sigma, log_odds, np.empty(shape, np.uint8), np.empty(of_counts, np.float32)
        )


def run(
    model: Settled,
    state: Carried,
    kpi: int,
    stream: Stream,
    clock: Clock,
    lessons: Lessons,
    rules: Rules,
    out: Answers,
) -> None:
    """It changes `state` and `out` in place. What lanes that are left over work out is ignored."""
    (regions, kinds, periods), inputs = stream.counts.shape, state.rule.shape[2]
    given, said = ([*each[:-1], *each[-1].swapaxes(0, 1)] for each in (stream, out))
    carried = [getattr(state, name)[:, kpi] for name in Series._fields]
    carried.append(np.column_stack([model.least_noise[:, kpi], model.warm_up[:, kpi]]))
    *parts, fixed = dealt = [new_lanes(*array.shape[1:]) for array in carried]
    tile, answers = new_lanes(2, len(given), min(_TILE, periods))
    series, scratch = Series(*parts), new_lanes(inputs + kinds)
    scratch[0] = 1  # the bias
    for group, first_row in enumerate(range(0, regions, WIDTH)):
        rows, due = slice(first_row, first_row + WIDTH), lessons.of_group(group)
        own = [array[rows].reshape(len(array[rows]), -1) for array in carried]
        for array, lanes in zip(own, dealt, strict=True):
            to_lanes(array, lanes.reshape(-1, WIDTH))
        for first in range(0, periods, _TILE):
            stop = min(first + _TILE, periods)
            for lanes, array in zip(tile, given, strict=True):
                to_lanes(array[rows, first:stop], lanes)
            _run(series, fixed, tile, clock, first, stop, due, rules, scratch, answers)
            for lanes, array in zip(answers, said, strict=True):
                from_lanes(lanes, array[rows, first:stop])
        for array, lanes in zip(own, parts, strict=False):
            from_lanes(lanes.reshape(-1, WIDTH), array)


@compiled_in_place
def _run(
    dealt: Series,
    fixed: Floats,
    tile: Floats,
    clock: Clock,
    first: int,
    stop: int,
    lessons: Indices,
    rules: Rules,
    scratch: Floats,
    answers: Floats,
) -> None:
    series = Series(
        _running(dealt.running),
        as_lanes(dealt.weights),
        as_lanes(dealt.variances),
        as_lanes(dealt.units),
        as_lanes(dealt.by_hour),
        as_lanes(dealt.counts),
        as_lanes(dealt.rule),
        as_lanes(dealt.rule_units),
        as_lanes(dealt.memory),
    )
    given = as_lanes(tile)
    said = as_lanes(answers)
    spare = as_lanes(scratch)
    inputs = len(dealt.rule)
    bench = Workbench(as_lanes(fixed)[0], as_lanes(fixed)[1], spare[:inputs], spare[inputs:])
    lesson = np.searchsorted(lessons[:, 0], first)
    slot = (rules.first_slot + first) % len(dealt.memory)
    for time in range(first, stop):
        while lesson < len(lessons) and lessons[lesson, 0] == time:
            chosen = numbered() == lessons[lesson, 3]
            take_label(series, slot, lessons[lesson, 1], lessons[lesson, 2], chosen, rules)
            lesson += 1
        now, own = given[:, time - first], said[:, time - first]
        period = Period(now[0], now[1], now[2], now[3], now[4:])
        own[0], own[1], own[2], own[3] = step(
            series, period, read(clock, time), clock.drifts, slot, rules, bench, own[4:]
        )
        slot = slot + 1 if slot + 1 < len(dealt.memory) else 0
