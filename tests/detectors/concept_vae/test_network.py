"""The network and its compiled sampler against stock layers, and the concepts against loops."""

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from kpiwatch.detectors.concept_vae.concepts import (
    NO_CONCEPT,
    find_centroids,
    moments_by_concept,
    nearest_concepts,
)
from kpiwatch.detectors.concept_vae.network import Architecture, Vae
from kpiwatch.detectors.concept_vae.sampler import NOISE_ROWS, Sampler
from kpiwatch.detectors.concept_vae.windows import rebuild
from kpiwatch.detectors.neural.trainer import seeded
from kpiwatch.panel import DAY, TimeGrid
from tests.literal_concept_vae import Literal


def network(kpis=5, width=12, **more):
    with seeded(kpis):
        made = Vae(Architecture(kpis=kpis, inputs=kpis, width=width, **more))
        for weight in made.parameters():
            weight.data += 0.3 * torch.randn_like(weight)
    return made


@pytest.mark.parametrize(("kpis", "width", "sequences"), [(5, 32, 19), (1, 2, 1), (40, 6, 270)])
def test_the_sampler_gives_the_literal_reconstruction_probability(kpis, width, sequences):
    rng, vae = np.random.default_rng(0), network(kpis, width)
    values = rng.random((sequences, 30, kpis), np.float32)
    rows, lengths = rng.integers(NOISE_ROWS, size=(sequences, 30)), rng.integers(1, 31, sequences)
    sampler = Sampler.of(vae, samples=10, seed=0)
    ours = sampler.rebuild(values, values, rows, lengths)
    noise = torch.from_numpy(sampler.noise[rows]).unbind(dim=2)
    concepts, probability = Literal(vae.state_dict())(torch.from_numpy(values), noise)
    inside = np.arange(30) < lengths[:, None]
    np.testing.assert_allclose(ours.concepts[inside], concepts[inside], atol=2e-4)
    np.testing.assert_allclose(ours.log_probability[inside], probability[inside], 1e-3, 1e-3)

    # The residual is all of the probability that depends on the value.
    other = sampler.rebuild(values, values + 0.5, rows, lengths)
    squares = [
        (each[inside] - ours.mean[inside]) ** 2 / ours.variance[inside]
        for each in (values, values + 0.5)
    ]
    gain = ours.log_probability[inside] - other.log_probability[inside]
    np.testing.assert_allclose(gain, (squares[1] - squares[0]) / 2, 1e-3, 1e-3)


def test_tied_dimensions_are_those_that_were_trained():
    vae, values = network(is_tied=True), torch.rand(3, 8, 5)
    steps = np.zeros((3, 8), np.intp), np.full(3, 8)
    ours = Sampler.of(vae, 1, 0).rebuild(values.numpy(), values.numpy(), *steps)
    np.testing.assert_allclose(ours.concepts, vae.encode(values)[0][..., :5].detach(), atol=1e-4)


def test_the_loss_is_the_elbo_with_the_centroid_as_prior():
    vae, values, centroids = network(), torch.rand(4, 9, 5), torch.rand(4, 5) * 2 - 1
    targets = values.clone()
    targets[0, 7:] = targets[1, 2, 3] = torch.nan
    with seeded(1):
        surprise, divergence, count = vae.losses(values, targets, centroids)
    with seeded(1):
        mean, log_variance = vae.encode(values)
        posterior = Normal(mean, (log_variance / 2).exp())
        rebuilt, log_noise = vae.decode(mean + posterior.scale * torch.randn_like(mean))
    prior = Normal(torch.cat([centroids, torch.zeros(4, 25)], dim=1)[:, None], 1)
    steps = ~targets.isnan().all(dim=2)
    likelihood = Normal(rebuilt, (log_noise / 2).exp()).log_prob(values)[~targets.isnan()]
    torch.testing.assert_close(surprise, -likelihood.sum())
    torch.testing.assert_close(divergence, kl_divergence(posterior, prior).sum(dim=2)[steps].sum())
    assert count == 34


def test_it_starts_orthogonal_with_no_biases():
    vae = Vae(Architecture(kpis=5, inputs=5, width=8))
    for name, weight in vae.named_parameters():
        if "weight_hh" in name:
            for gate in weight.chunk(4):
                torch.testing.assert_close(gate @ gate.T, torch.eye(8))
        assert weight.any() != ("bias" in name)


def test_days_off_air_are_left_out_and_noise_goes_by_name_and_time():
    sampler, grid = Sampler.of(network(), 10, 0), TimeGrid(20_000 * DAY, DAY, 10)
    values = np.tile(np.random.default_rng(0).random((1, 10, 5), np.float32), (4, 1, 1))
    values[3, 2:5] = np.nan
    inputs = np.pad(values, ((0, 0), (20, 0), (0, 0)), constant_values=np.nan)
    found = rebuild(sampler, inputs, values, ["a", "b", "a", "c"], grid, stride=16)
    np.testing.assert_array_equal(found.log_probability[0], found.log_probability[2])
    assert (found.log_probability[0] != found.log_probability[1]).all()
    on_air = ~np.isnan(values[3, :, 0])
    assert np.isnan(found.mean[3, ~on_air]).all()
    closed_up = network().encode(torch.from_numpy(values[3:, on_air]))[0][0, :, :5].detach()
    np.testing.assert_allclose(found.concepts[3, on_air], closed_up, atol=1e-4)


def test_concepts_are_the_clusters_and_take_in_elements_with_gaps():
    rng, centres = np.random.default_rng(0), np.array([[-0.8, 0.5], [0, -0.6], [0.7, 0.7]])
    means = (np.repeat(centres, 40, axis=0) + rng.normal(0, 0.03, (120, 2))).astype(np.float32)
    centroids = find_centroids(means, 3, seed=0)
    centroids = centroids[centroids[:, 0].argsort()]
    np.testing.assert_allclose(centroids, centres, atol=0.02)
    unseen = np.array([[0.6, 0.9], [np.nan, -0.4], [-0.7, np.nan], [np.nan, np.nan]], np.float32)
    assert nearest_concepts(unseen, centroids).tolist() == [2, 1, 0, NO_CONCEPT]
    assert len(find_centroids(np.zeros((9, 2), np.float32), 3, seed=0)) == 1


def test_a_concept_has_the_mean_and_deviation_of_its_own_data():
    rng, concept = np.random.default_rng(0), np.arange(12) % 3
    values = rng.normal(concept[:, None, None], 1 + concept[:, None, None], (12, 900, 2))
    values[0, :50] = np.nan
    mean, deviation = moments_by_concept(values.astype(np.float32), concept, 3)
    for each in range(3):
        np.testing.assert_allclose(
            mean[each], np.nanmean(values[concept == each], (0, 1)), atol=1e-5
        )
        np.testing.assert_allclose(
            deviation[each], np.nanstd(values[concept == each], (0, 1)), 0.01
        )
