"""Algorithm 1: for each period, predict, decide, and only then learn.

Sixteen regions go through it side by side, one in each lane, so conditions only select.
"""

from typing import NamedTuple

import numpy as np

from kpiwatch.detectors.directives import ARTEFACT, FAILURE, NORMAL
from kpiwatch.detectors.lanes import Lanes, where
from kpiwatch.detectors.two_stage import baseline, classifier, symptoms
from kpiwatch.detectors.two_stage.clock import Now
from kpiwatch.detectors.two_stage.records import Rules, Series
from kpiwatch.detectors.two_stage.reporters import RollCall, call_roll
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import inlined

_VISIBLE_SIGMAS = 3.0
_ABSURD_LOG, _ABSURD_UNITS = 3.0, 10.0  # an overflow, by default and as published
_CALM_SHARE = 0.3  # of the warm-up, after which residuals are fit to teach Stage II


class Period(NamedTuple):
    value: Lanes
    learnable: Lanes
    is_accepted: Lanes  # an operator's new baseline begins
    foretold: Lanes  # the verdict of a label that is known already, or 0
    counts: Lanes  # [count of reporters]


class Workbench(NamedTuple):
    least_noise: Lanes
    warm_up: Lanes
    inputs: Lanes  # of Stage II
    missing: Lanes  # [count of reporters]


@inlined
def take_label(
    series: Series, slot: int, age: int, verdict: int, chosen: Lanes, rules: Rules
) -> None:
    """Lines 13 to 15. To be told that what it still flags is no failure sets a new baseline."""
    own, row = series.running, series.memory[slot - age]
    if verdict == FAILURE:
        was_wrong = chosen & classifier.was_told_normal(row) & (own.accepted_for >= age)
        baseline.rebase(series, -own.accepted_step, was_wrong & own.accepted_step)
        own.accepted_step *= ~was_wrong
    else:
        own.is_accepted = own.is_accepted | (chosen & (own.held >= age))
    classifier.teach(series, row, verdict == FAILURE, chosen, rules)


@inlined
def step(
    series: Series,
    period: Period,
    now: Now,
    drifts: Floats,
    slot: int,
    rules: Rules,
    bench: Workbench,
    usual_counts: Lanes,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """It gives the centre, sigma, log odds and verdict, and fills in the usual counts."""
    own, inputs = series.running, bench.inputs
    if rules.normal_after:
        classifier.presume_normal(series, series.memory[slot - rules.normal_after], rules)

    # Lines 6 to 8
    forecast = baseline.predict(series, now, bench.least_noise, rules)
    has_value, is_warm = period.value == period.value, own.learned >= bench.warm_up
    error = where(has_value, period.value - forecast.centre, 0)
    learnable = period.learnable & has_value

    # Line 9
    roll = call_roll(
        series,
        period.counts,
        now,
        learnable,
        rules,
        usual_counts,
        bench.missing,
    )
    is_calm = learnable & (own.learned >= _CALM_SHARE * bench.warm_up)
    if rules.self_calibrating:
        symptoms.unexplained(series, forecast, error, roll, bench.missing, is_calm, inputs)
    else:
        symptoms.as_published(series, error / forecast.sigma, period.counts, learnable, inputs)
    log_odds = classifier.log_odds(series, inputs) + rules.sensitivity
    is_flagged = log_odds > 0
    classifier.remember(series.memory[slot], inputs, is_flagged, is_calm)
    is_artefact = roll.is_short & (error < -_VISIBLE_SIGMAS * forecast.sigma)
    verdict = where(is_flagged, FAILURE, where(is_artefact, ARTEFACT, NORMAL)) * (
        is_warm & has_value
    )

    # Lines 10 to 12
    own.is_accepted = own.is_accepted | period.is_accepted
    is_failure = is_flagged & is_warm & baseline.knows_the_day(series, now, rules)
    learns = _is_sound(series, error, learnable, is_failure, period.foretold, roll, rules)
    baseline.learn(series, now, drifts, forecast, error, learns, is_warm, rules)
    return where(is_warm, forecast.centre, np.nan), forecast.sigma, log_odds, verdict


@inlined
def _is_sound(
    series: Series,
    error: Lanes,
    learnable: Lanes,
    is_failure: Lanes,
    foretold: Lanes,
    roll: RollCall,
    rules: Rules,
) -> Lanes:
    """Line 10. A label that is known goes before its own view. What lasts is a new level."""
    own = series.running
    is_absurd = abs(error) > (_ABSURD_LOG if rules.self_calibrating else _ABSURD_UNITS)
    is_absurd = is_absurd & (own.learned > 0 if rules.self_calibrating else is_absurd)
    is_held = (is_failure | is_absurd) & learnable & ~foretold
    is_harm = is_failure & (error * rules.harmful_sign > 0)
    has_lasted = is_held & (own.held >= where(is_harm, rules.long_hold, rules.short_hold))
    is_accepted = learnable & own.is_accepted
    is_new_level = is_accepted | has_lasted | (roll.has_settled & ~is_held)
    own.accepted_for += 1
    if any(is_new_level | roll.has_settled):
        own.accepted_step = where(is_accepted, error, own.accepted_step)
        own.accepted_for = where(is_accepted, own.held + 1, own.accepted_for)
        # Reporters that have gone for good take their own traffic with them, and no failure.
        step = where(is_new_level, error, own.explained)
        baseline.rebase(series, step, is_new_level | roll.has_settled)
    learns = (
        learnable & ~is_new_level & ~where(foretold, foretold > NORMAL, is_held | roll.is_short)
    )
    own.held = (own.held + is_held) * ~(learns | is_new_level)
    return learns
