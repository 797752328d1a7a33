"""The checks that every registered detector must pass."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load, save

from kpiwatch.detectors import DETECTORS, Directives, Trainable, create_detector
from kpiwatch.detectors.context import Contextual
from kpiwatch.detectors.directives import NO_DIRECTIVES
from kpiwatch.panel import Status
from kpiwatch.progress import no_progress
from kpiwatch.settings import Settings
from tests.network import Network, hours

HISTORY = 21 * 24
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


# In groups, or each worker would train every network.
@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in DETECTORS],
)
def detector(request, panel):
    every_kpi = {"kpis": [kpi.name for kpi in panel.kpis], "least_entropy": 0, "most_error": 99}
    settings = Settings(training={"steps": 300}, neighbours=every_kpi)
    detector = create_detector(request.param, settings)
    if isinstance(detector, Trainable):
        detector = detector.using(detector.train(past(panel)))
    return InTwoPasses(detector) if isinstance(detector, Contextual) else detector


class InTwoPasses:
    """Takes each panel that it is given for the whole fleet, as a live run does with its chunks."""

    def __init__(self, alone):
        self.alone, self.model_type, self.state_type = alone, alone.model_type, alone.state_type

    def fit(self, history, directives=NO_DIRECTIVES):
        first = self.alone.fit(history, directives)
        return self._among(first.model, None, history, first.evidence, directives).fit(
            history, directives
        )

    def score(self, model, state, chunk, directives=NO_DIRECTIVES):
        return self.among(model, state, chunk, directives).score(model, state, chunk, directives)

    def among(self, model, state, chunk, directives=NO_DIRECTIVES):
        evidence, _ = self.alone.score(model, state, chunk, directives)
        return self._among(model, state, chunk, evidence, directives)

    def _among(self, model, state, panel, evidence, directives):
        fleet = self.alone.sight(model, state, [(panel, evidence)], panel.grid, directives)
        return self.alone.among(fleet, panel.elements, panel.grid, no_progress)


def untidy_network():
    """Gaps at the start, in the middle and at the end, a constant KPI and an empty series."""
    network = Network(6)
    network.absent[0, :30] = network.absent[1, 300:340] = network.absent[2, -20:] = True
    network.absent[3, HISTORY - 5 : HISTORY + 5] = True
    network.kpi["users"][4] = np.nan
    return network


@pytest.fixture(scope="module")
def panel():
    return untidy_network().panel()


@pytest.fixture(scope="module")
def fit(detector, panel):
    return detector.fit(past(panel))


def past(panel):
    return panel.between(0, HISTORY)


def future(panel):
    return panel.between(HISTORY, panel.grid.periods)


def residuals(detector, fit, chunk, *directives):
    return detector.score(fit.model, fit.state, chunk, *directives)[0].residual


def assert_same(left, right):
    assert left.to_arrays().keys() == right.to_arrays().keys()
    for name, array in left.to_arrays().items():
        np.testing.assert_allclose(array, right.to_arrays()[name], err_msg=name, **TOLERANCE)


def test_it_judges_exactly_the_values_there_are(detector, fit, panel):
    later = residuals(detector, fit, future(panel))
    residual = np.concatenate([fit.evidence.residual, later], axis=2)
    np.testing.assert_array_equal(np.isfinite(residual), np.isfinite(panel.values).swapaxes(1, 2))
    assert not np.isinf(residual).any()


def test_residuals_are_about_one_sigma_in_and_out_of_sample(detector, fit, panel):
    for residual in (fit.evidence.residual, residuals(detector, fit, future(panel))):
        assert 0.7 < np.nanstd(residual[:, 0]) < 1.3
        assert abs(np.nanmean(residual[:, 0])) < 0.2


def test_a_fault_stands_out_with_the_sign_of_its_values(detector, fit):
    network = untidy_network()
    network.degrade(5, hours(24, 12, 3))
    during = residuals(detector, fit, future(network.panel()))[5, :, hours(3, 12, 3)]
    assert (during[[3, 5]] < -5).all()  # success rate and throughput
    assert (during[4] > 5).all()  # drop rate


def test_value_at_undoes_the_residual(detector, fit, panel):
    evidence, _ = detector.score(fit.model, fit.state, future(panel))
    values = evidence.value_at(evidence.residual)
    np.testing.assert_allclose(values, future(panel).values.swapaxes(1, 2), rtol=1e-3, atol=1e-3)


def test_fitting_and_scoring_change_nothing(detector, panel):
    history, chunk = past(panel), future(panel)
    history.values.flags.writeable = chunk.values.flags.writeable = False
    fit = detector.fit(history)
    before = [record.take(np.arange(6)) for record in (fit.model, fit.state)]
    first = residuals(detector, fit, chunk)
    np.testing.assert_array_equal(residuals(detector, fit, chunk), first)
    assert_same(fit.model, before[0])
    assert_same(fit.state, before[1])


def test_two_fits_agree(detector, fit, panel):
    assert_same(detector.fit(past(panel)).model, fit.model)


@pytest.mark.parametrize("seed", range(3))
def test_chunking_does_not_matter(detector, fit, panel, seed):
    chunk = future(panel)
    whole, final = detector.score(fit.model, fit.state, chunk)
    cuts = np.sort(np.random.default_rng(seed).integers(0, chunk.grid.periods, 40))  # some empty
    state, parts = fit.state, []
    for first, stop in zip([0, *cuts], [*cuts, chunk.grid.periods], strict=True):
        evidence, state = detector.score(fit.model, state, chunk.between(first, stop))
        parts.append(evidence.residual)
    np.testing.assert_allclose(np.concatenate(parts, axis=2), whole.residual, **TOLERANCE)
    assert_same(state, final)


def test_no_score_depends_on_later_data(detector, fit, panel):
    chunk = future(panel)
    changed = replace(chunk, values=chunk.values.copy())
    changed.values[:, 50:] *= 0.5
    np.testing.assert_array_equal(
        residuals(detector, fit, changed)[..., :50], residuals(detector, fit, chunk)[..., :50]
    )


def test_state_splits_and_joins_by_element(detector, fit, panel):
    whole, final = detector.score(fit.model, fit.state, future(panel))
    if isinstance(detector, InTwoPasses):
        detector = detector.among(fit.model, fit.state, future(panel))
    states = []
    for rows in (np.array([4, 0]), np.array([1, 2, 5, 3])):
        model, state = fit.model.take(rows), fit.state.take(rows)
        evidence, state = detector.score(model, state, future(panel).take(rows))
        np.testing.assert_allclose(evidence.residual, whole.residual[rows], **TOLERANCE)
        states.append(state)
    assert_same(detector.state_type.join(states), final.take([4, 0, 1, 2, 5, 3]))


def test_state_does_not_grow(detector, fit, panel):
    _, state = detector.score(fit.model, fit.state, future(panel))
    shapes = [{n: a.shape for n, a in each.to_arrays().items()} for each in (state, fit.state)]
    assert shapes[0] == shapes[1]


def test_a_saved_model_scores_the_same(detector, fit, panel):
    model = detector.model_type.from_arrays(load(save(fit.model.to_arrays())))
    state = detector.state_type.from_arrays(load(save(fit.state.to_arrays())))
    loaded, _ = detector.score(model, state, future(panel))
    np.testing.assert_array_equal(loaded.residual, residuals(detector, fit, future(panel)))


def test_a_kpi_that_goes_leaves_the_others_judged(detector, fit, panel):
    chunk = future(panel)
    without = chunk.with_kpis(chunk.kpis[:5]).with_kpis(chunk.kpis)
    residual = residuals(detector, fit, without)
    assert np.isnan(residual[:, 5:]).all()
    np.testing.assert_allclose(residual[:, :5], residuals(detector, fit, chunk)[:, :5], atol=0.5)


@pytest.mark.parametrize("by", ["status", "directive"])
def test_what_is_not_to_be_learned_is_judged_and_leaves_no_trace(detector, panel, by):
    def fit_with(factor):
        history, span = past(panel), slice(100, 220)
        history.values[5, span] *= factor
        if by == "status":
            history.status[5, span] = Status.SUSPECT
            return detector.fit(history)
        start, end = history.grid.edges[[span.start, span.stop]]
        spans = pl.DataFrame({"element": ["C005"], "start": [start], "end": [end]})
        return detector.fit(history, Directives(not_to_learn=spans))

    low, usual = fit_with(0.8), fit_with(1.0)
    assert_same(low.model, usual.model)
    assert_same(low.state, usual.state)
    assert low.evidence.residual[5, 0, 100:220].mean() < -1


def test_an_element_without_history_is_not_judged(detector):
    network = Network(4)
    network.absent[1, : HISTORY - 2] = True
    fit = detector.fit(past(network.panel()))
    soon = future(network.panel()).between(
        0, 6 * 24
    )  # an online learner has a history after a week
    judged = np.isfinite(residuals(detector, fit, soon)).any(axis=(1, 2))
    assert judged.tolist() == [True, False, True, True]
