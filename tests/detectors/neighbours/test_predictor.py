"""The fast predictor and the pre-filter against the paper's algorithms, loop by loop."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from kpiwatch.detectors.directives import NO_DIRECTIVES
from kpiwatch.detectors.neighbours import Neighbours
from kpiwatch.detectors.neighbours.network import Architecture, Predictor, Samples
from kpiwatch.detectors.neighbours.training import surprise
from kpiwatch.progress import no_progress
from kpiwatch.settings import Settings
from tests.literal_neighbours import Batched, loop_by_loop
from tests.network import Network

SHAPE = Architecture(context=20, horizon=5, features=3, scaler_width=21, embedding_width=7)


def example(shape=SHAPE, count=6, level=0.0, dtype=torch.float32):
    torch.manual_seed(count)
    network = Predictor(shape).to(dtype)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    series = level + torch.randn(2, 40, shape.context + shape.horizon, dtype=dtype)
    targets = torch.tensor([3, 0, 39])
    neighbours = torch.stack([torch.randperm(40)[:count] for _ in targets])
    features, kilometres = torch.rand(40, shape.features), torch.rand(3, count)
    usable = torch.ones(2, 3, count, dtype=torch.bool)
    given = features.to(dtype), targets, neighbours, kilometres.to(dtype), usable
    return network, Samples(series, series == series, *given)


def weights_of(network):
    return {name: each.double().numpy() for name, each in network.state_dict().items()}


@pytest.mark.parametrize("count", [1, 2, 17, 40])
@pytest.mark.parametrize("variant", [{}, {"auto_scaler": False}, {"features": 0, "embedding": 1}])
def test_it_matches_both_algorithms(count, variant):
    network, samples = example(replace(SHAPE, **variant), count)
    samples.usable[1, 2, 1::2] = False
    with torch.no_grad():
        mean, deviation, coefficients, errors = network(samples)
    for row, (window, target) in enumerate(np.ndindex(2, 3)):
        series, usable = samples.series[window].double().numpy(), samples.usable[window, target]
        cells = [
            (each[:20], kind.numpy()) for each, kind in zip(series, samples.features, strict=True)
        ]
        others = samples.neighbours[target][usable].tolist()
        given = cells[samples.targets[target]], [cells[n] for n in others], series[others, 20:]
        is_broad = len(others) > 2  # otherwise the variance is at its floor, where rounding shows
        ours = mean[row], deviation[row], coefficients.weight[row][usable], errors[row]
        for fast, slow in zip(ours, loop_by_loop(weights_of(network), *given), strict=True):
            np.testing.assert_allclose(fast, slow, rtol=1e-3 if is_broad else 0.15, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # the second takes the GPU's path
def test_its_gradients_are_those_of_the_batched_version(dtype):
    network, samples = example(count=19, dtype=dtype)
    literal = Batched(network).to(dtype)
    total, count = surprise(network(samples, False), samples, np.ones((2, 3), bool), False)
    (total / count).backward()
    (sum(literal.loss(series, *samples[2:5]) for series in samples.series) / 2).backward()
    for name, theirs in literal.named_parameters():
        ours = network.get_parameter(name).grad
        torch.testing.assert_close(
            theirs.grad * 0 if ours is None else ours, theirs.grad, rtol=2e-3, atol=2e-5
        )


def test_a_high_level_does_not_cancel_the_deviation():
    shape = replace(SHAPE, auto_scaler=False)
    network, samples = example(shape)
    with torch.no_grad():
        network.key.hidden.weight.zero_()
        high = network(samples._replace(series=samples.series + 3_000)).deviation
        torch.testing.assert_close(high, network(samples).deviation, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("variant", [{}, {"readout": "network"}, {"self_calibrating": True}])
def test_no_period_is_predicted_from_a_later_one_or_from_the_targets_own(variant):
    network, samples = example(replace(SHAPE, **variant))
    samples.neighbours.clamp_(4, 38)
    changed = samples.series.clone()
    changed[..., 23:] += 5
    changed[:, samples.targets, 20:] += 5
    with torch.no_grad():
        before, after = network(samples), network(samples._replace(series=changed))
    for one, other in zip(before[:2], after[:2], strict=True):
        torch.testing.assert_close(one[:, :3], other[:, :3])
        assert not torch.allclose(one[:, 3:], other[:, 3:])


def test_the_papers_alarms_are_those_of_every_window_taken_alone():
    network = Network(9, 8)
    network.scale_demand(2, slice(150, 175), 0.3)
    network.absent[4, 140:146] = True
    place = {"latitude": 50 + np.arange(9.0) ** 2.1 / 1e3, "longitude": 10.0}
    panel = network.panel()
    panel = replace(panel, elements=panel.elements.with_columns(**place)).with_kpis(panel.kpis[1:2])
    given = {"context": 48, "horizon": 6, "count": 5, "scaler_width": 9, "threshold": 3}
    alone = Neighbours(Settings(preset="c-anemon", neighbours=given, training={"steps": 30}))
    alone = alone.using(alone.train(history := panel.between(0, 130)))
    fit, later = alone.fit(history), panel.between(130, 192)
    spans = [(later, alone.score(fit.model, fit.state, later)[0])]
    fleet = alone.sight(fit.model, fit.state, spans, later.grid, NO_DIRECTIVES)
    among = alone.among(fleet, panel.elements, later.grid, no_progress)
    evidence, _ = among.score(fit.model, fit.state, later)

    described, weights = alone.model.description, weights_of(alone.model.network)
    actual = (np.log1p(panel.values[..., 0]) - described.centre[0]) / described.spread[0]
    filled = pl.DataFrame(actual.T).fill_nan(None).fill_null(strategy="forward").to_numpy().T
    filled, worst = np.pad(filled, [(0, 0), (0, 6)]), np.full((9, 200), np.nan)
    for cell in range(9):
        others = np.argsort(np.abs(place["latitude"] - place["latitude"][cell]))[1:6]
        for start in range(125, 188):  # no context window begins in the gap
            cells = [(each[start - 48 : start], []) for each in filled]
            ahead = np.s_[start : start + 6]
            mean, deviation, alphas, errors = loop_by_loop(
                weights, cells[cell], [cells[n] for n in others], filled[others, ahead]
            )
            errors = errors[~np.isnan(actual[cell, start - 48 : start])]
            if -np.sum(alphas * np.log(alphas)) >= 0.7 and np.percentile(errors, 90) <= 2:
                score = np.abs(filled[cell, ahead] - mean) / deviation
                worst[cell, ahead] = np.fmax(worst[cell, ahead], score)
    worst = np.where(np.isnan(actual[:, 130:188]), np.nan, worst[:, 130:188])
    np.testing.assert_allclose(np.abs(evidence.residual[:, 0, :58]), worst, rtol=5e-3, atol=5e-3)
    np.testing.assert_array_equal(evidence.priority[:, 0, :58] > 0, worst > 3)
    assert (worst[2, 20:26] > 3).all()
    assert np.isnan(worst[2, 40:]).all()  # the fault has entered its context
