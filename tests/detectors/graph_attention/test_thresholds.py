import numpy as np
import pytest
from scipy import stats

from kpiwatch.detectors.graph_attention.gamma import Gamma
from kpiwatch.detectors.graph_attention.thresholds import learn_thresholds, priority_of
from kpiwatch.settings import GraphAttentionSettings

RULES = ("exponential", "gamma", "peaks")


def thresholds(errors, rule, least=1e-6, **settings):
    chosen = GraphAttentionSettings(threshold=rule, **settings)
    return learn_thresholds(np.array(errors, np.float32)[None], least, chosen)[0]


def test_the_exponential_threshold_is_the_papers_formula():
    levels = thresholds([[np.nan, 1, 2, np.nan, 6, np.nan]], "exponential", quantile=0.99)[0]
    np.testing.assert_allclose(levels, -3 * np.log([1e-2, 1e-3, 1e-4, 1e-5, 1e-6]), rtol=1e-5)


@pytest.mark.parametrize(
    ("rule", "distribution"),
    [
        *((rule, stats.expon(scale=2)) for rule in RULES),
        ("gamma", stats.gamma(4)),
        ("gamma", stats.gamma(0.5)),
        ("peaks", stats.genpareto(0.3)),
        ("peaks", stats.halfnorm()),
    ],
)
def test_one_error_in_a_thousand_is_over_the_threshold(rule, distribution):
    errors = distribution.rvs((40, 5_000), random_state=0)
    errors[:, :100] = errors[:, 2_000:2_100] = errors[:, -100:] = np.nan
    exceeded = distribution.sf(thresholds(errors, rule)[:, 0])
    assert np.median(exceeded) == pytest.approx(1e-3, rel=0.25)


@pytest.mark.parametrize("rule", RULES)
def test_constant_empty_and_short_series_get_finite_rising_levels(rule):
    errors = np.zeros((4, 600))
    errors[1], errors[2, 1:], errors[2, 0], errors[3] = np.nan, np.nan, 0.5, 0.25
    levels = thresholds(errors, rule, least=0.01)
    assert (np.diff(levels) > 0).all()
    np.testing.assert_allclose(levels[:2, 0], 0.01 * np.log(1_000), rtol=1e-5)
    assert (levels[2:, 0] > [0.5, 0.25]).all()


def test_a_few_days_of_hourly_errors_get_a_tail_of_their_own():
    errors = stats.uniform().rvs((200, 111), random_state=0)
    assert np.median(thresholds(errors, "peaks")[:, 0]) == pytest.approx(1, abs=0.1)


def test_priority_counts_the_levels_that_are_exceeded():
    errors = np.array([[[np.nan, 1, 1.5, 3.5, 99]]], np.float32)
    assert priority_of(errors, np.arange(1.0, 6)[None, None]).tolist() == [[[0, 0, 1, 3, 5]]]


@pytest.mark.parametrize("shape", [0.5, 1, 7])
def test_gamma_agrees_with_scipy(shape):
    errors = stats.gamma(shape, scale=0.2).rvs(800, random_state=1).astype(np.float32)
    fit, (best, _, scale) = Gamma.fitted_to(errors[None]), stats.gamma.fit(errors, floc=0)
    np.testing.assert_allclose([fit.shape[0], fit.scale[0]], [best, scale], rtol=0.01)
    ours, plain = stats.gamma(best, scale=scale), stats.expon(scale=errors.mean())
    gain = (ours.logpdf(errors) - plain.logpdf(errors)).sum()
    assert fit.gain(errors[None])[0] == pytest.approx(gain, rel=0.02, abs=0.05)


def test_the_likelihood_ratio_test_has_its_stated_size():
    errors = stats.expon().rvs((2_000, 200), random_state=2).astype(np.float32)
    assert Gamma.fitted_to(errors).beats_exponential(errors).mean() == pytest.approx(0.05, abs=0.02)
