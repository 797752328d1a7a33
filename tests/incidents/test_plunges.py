"""The CUSUM for a halving, against the likelihood of every onset written out."""

import numpy as np
import pytest
from scipy.stats import t as student

from kpiwatch.incidents.plunges import Demand, learn_plunges, weigh_plunges


def demand(logs):
    expected = np.full(logs.shape, 100, np.float32)
    sigmas = logs / logs[..., :300].std(axis=-1, keepdims=True)
    hit = np.ones((1, logs.shape[1]), bool)
    return Demand(*(a.astype(np.float32) for a in (100 * np.exp(logs), expected, sigmas)), hit)


def learned(logs):
    return learn_plunges(demand(logs[..., :300]), np.ones((len(logs), 300), bool))


def test_the_weights_go_by_the_inverse_of_the_variance():
    logs = np.random.default_rng(0).normal(size=(20, 3, 300)) * np.array([0.1, 0.2, 0.4])[:, None]
    weights = learned(logs).weights.mean(axis=(0, 1))
    assert weights == pytest.approx(np.array([16, 4, 1]) / 21, abs=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_the_odds_are_those_of_a_step_in_an_autoregression(seed):
    logs = np.random.default_rng(seed).normal(0, 0.3, (1, 1, 330))
    logs[..., 315:320], logs[..., 320:324] = 0.01, np.log(0.5)
    scale = learned(logs)
    odds, _, _ = weigh_plunges(scale, np.zeros((1, 1, 4), np.float32), demand(logs))
    seen = np.log((100 * np.exp(logs[0, 0]) + 2) / 102)
    carry, doubt = scale.persistence.item(), abs(seen[320] / demand(logs).residual[0, 0, 320])
    noise = scale.noise.item() * doubt / scale.sigma.item()

    def likelihood(series):
        recent = [sum(series[t - k] / 2**k for k in range(1, 40)) for t in range(320, 324)]
        return student.logpdf(series[320:324] - carry * np.array(recent), 4, scale=noise).sum()

    without_loss = seen - np.log(0.5) * (np.arange(330) >= 320)
    assert odds[0, 323] == pytest.approx(
        likelihood(without_loss) - likelihood(seen) - 3 * 0.5, abs=0.02
    )
    assert not odds[0, 315:320].any()
