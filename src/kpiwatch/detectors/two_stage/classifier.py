"""Stage II (section V-B): a cost-sensitive logistic classifier, which remembers its inputs."""

import numpy as np

from kpiwatch.detectors.lanes import Lanes, sigmoid, where
from kpiwatch.detectors.two_stage.learner import Inputs, adam_step, descend, hidden, linear
from kpiwatch.detectors.two_stage.records import Rules, Series
from kpiwatch.detectors.two_stage.symptoms import shows_anything
from kpiwatch.panel.compiling import inlined

# A row of the memory holds the inputs, and then two facts. An empty one is all zeros.
FACTS = 2
MOST_COUNTS = 32  # of reporters
_PLACES = np.arange(256, dtype=np.uint16)
_STANDING, _SLOPE = -2, -1  # the latter is that of the step it was last taught with
_UNFLAGGED, _FLAGGED, _TAUGHT_NORMAL, _TAUGHT_FAILURE = 1, 2, 3, 4


@inlined
def log_odds(series: Series, inputs: Lanes) -> Lanes:
    """Line 9."""
    every = Inputs(inputs, _PLACES[: len(inputs)])
    return linear(series.rule, every) + hidden(series.rule_units, every)


@inlined
def remember(row: Lanes, inputs: Lanes, is_flagged: Lanes, is_sound: Lanes) -> None:
    for at in range(len(inputs)):
        row[at] = where(is_sound, inputs[at], 0)
    row[_STANDING], row[_SLOPE] = is_sound * where(is_flagged, _FLAGGED, _UNFLAGGED), 0 * is_sound


@inlined
def was_told_normal(row: Lanes) -> Lanes:
    return row[_STANDING] == _TAUGHT_NORMAL


@inlined
def presume_normal(series: Series, row: Lanes, rules: Rules) -> None:
    """Nobody has reported a failure here. That says nothing of what it flagged itself."""
    teach(series, row, False, row[_STANDING] == _UNFLAGGED, rules)


@inlined
def teach(series: Series, row: Lanes, is_failure: bool, chosen: Lanes, rules: Rules) -> None:
    """Line 14, on the inputs as they were then. A correction first takes the earlier step back."""
    inputs, standing = row[:-FACTS], _TAUGHT_FAILURE if is_failure else _TAUGHT_NORMAL
    every = Inputs(inputs, _PLACES[: len(inputs)])
    chosen = chosen & row[_STANDING] & ~(row[_STANDING] == standing)
    earlier = row[_SLOPE] * chosen
    if any(earlier):
        descend(series.rule, every, -rules.classifier_rate * earlier)
    chance = sigmoid(log_odds(series, inputs))
    slope = chosen * (rules.failure_cost * (chance - 1) if is_failure else chance)
    if is_failure and rules.self_calibrating:
        # A ticket's times are rough, and would teach it that calm periods are failures.
        slope *= shows_anything(inputs)
    descend(series.rule, every, rules.classifier_rate * slope)
    series.running.taught += chosen
    adam_step(series.rule_units, every, slope - earlier, rules.neural_rate, series.running.taught)
    row[_STANDING] = where(chosen, standing, row[_STANDING])
    row[_SLOPE] += slope - earlier
