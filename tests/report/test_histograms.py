import numpy as np
import pytest

from kpiwatch.detectors.context import Distribution
from kpiwatch.report.histograms import histogram

EDGES = np.linspace(0, 6, 61)
SAMPLES = np.random.default_rng(0).exponential(2, 50_000)


def share_above(threshold, samples=SAMPLES):
    counts = tuple(np.histogram(samples.clip(max=6), EDGES)[0].tolist())
    drawn = histogram(Distribution("Score", tuple(EDGES), (("periods", counts),), threshold))
    return drawn["series"][0]["share_above"]


@pytest.mark.parametrize("threshold", [0, 0.7, 2, 5.9])
def test_on_an_edge_the_share_is_that_of_the_samples(threshold):
    assert share_above(threshold) == pytest.approx(np.mean(threshold < SAMPLES))


def test_inside_a_bin_it_is_close_and_inside_the_last_an_upper_bound():
    assert share_above(0.75) == pytest.approx(np.mean(SAMPLES > 0.75), rel=0.005)
    assert share_above(5.95) == share_above(100) == share_above(5.9)


def test_there_is_no_share_without_a_threshold_or_samples():
    assert share_above(None) is None
    assert share_above(2, SAMPLES[:0]) is None
