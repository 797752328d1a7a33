"""The fast network against the literal one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kpiwatch.detectors.graph_attention.network import Architecture, Losses, Network, Windows
from tests.literal_network import LiteralNetwork

SHAPE = Architecture(
    kpis=5,
    window=19,
    horizon=3,
    kernel=4,
    gru_width=21,
    forecast_layers=2,
    forecast_width=9,
    reconstruction_layers=2,
    reconstruction_width=35,
    dropout=0.0,
    dynamic_categories=(8, 24),
    static_categories=(4, 2, 3),
    static_reals=3,
)
VARIANTS = [
    {},
    {"attention": "gat"},
    {"head": "vae"},
    {"skip_connections": True},
    {"static_categories": (), "dynamic_categories": (), "static_reals": 0},
    *({"context": where} for where in ("none", "block1", "block2", "static", "dynamic")),
]


def random_shape(seed):
    rng = np.random.default_rng(seed)
    sizes = ("kpis", "window", "kernel", "gru_width", "reconstruction_width")
    drawn = {name: int(rng.choice([1, 2, 3, 8, 16, 17, 33])) for name in sizes}
    return drawn | {"reconstruction_layers": int(rng.integers(1, 4))}


def example(shape, batch=6, dtype=torch.float32, precision=torch.float32):
    """A network with no weight left at zero, and windows with gaps at both ends and between."""
    torch.manual_seed(0)
    network = Network(shape, precision).to(dtype)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    series = torch.randn(batch, shape.window + shape.horizon, shape.kpis, dtype=dtype)
    series[torch.rand(series.shape) < 0.1] = series[0, 0] = series[1, -1] = torch.nan

    def codes(sizes, *leading):
        return (torch.rand(*leading, len(sizes)) * torch.tensor(sizes)).long()

    windows = Windows(
        series[:, : shape.window],
        codes(shape.dynamic_categories, batch, shape.window),
        codes(shape.static_categories, batch),
        torch.rand(batch, shape.static_reals, dtype=dtype),
    )
    return network, windows, series[:, shape.window :]


def gradients(network, loss):
    loss.backward()
    named = network.named_parameters()
    return {name.replace(".stock", ""): each.grad for name, each in named if each.grad is not None}


def both_gradients(network, windows, following):
    literal = LiteralNetwork.copy_of(network)
    torch.manual_seed(1)  # the VAE head's sample
    loss = Losses.of(network(windows), windows.values, following).joint(0.7, 0.2)
    torch.manual_seed(1)
    literal_loss = literal.loss(windows, following, 0.7, 0.2)
    return loss, literal_loss, gradients(network, loss), gradients(literal, literal_loss)


@pytest.mark.parametrize("changes", VARIANTS + [random_shape(seed) for seed in range(12)], ids=str)
def test_outputs_and_gradients_match_the_literal_network(changes):
    network, windows, following = example(replace(SHAPE, **changes))
    loss, literal_loss, ours, theirs = both_gradients(network, windows, following)
    torch.testing.assert_close(loss, literal_loss)
    for name in ours.keys() | theirs.keys():
        one, other = (each.get(name, torch.zeros(())) for each in (ours, theirs))
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=2e-6, err_msg=name)

    with torch.no_grad():
        forecast, reconstruction, _ = LiteralNetwork.copy_of(network.eval())(windows)
        torch.testing.assert_close(network(windows)[:2], (forecast, reconstruction))
        torch.testing.assert_close(network.newest(windows), (reconstruction[:, -1], forecast[:, 0]))


def test_slabs_of_steps_join_up(monkeypatch):
    monkeypatch.setattr("kpiwatch.detectors.neural.gru._SLAB_VALUES", 900)
    _, _, ours, theirs = both_gradients(*example(SHAPE))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=2e-6)


def test_the_path_without_kernels_matches_too():
    """A GPU takes this path, and so does float64."""
    _, _, ours, theirs = both_gradients(*example(SHAPE, dtype=torch.float64))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("has_onednn", [True, False])
def test_mixed_precision_is_close(monkeypatch, has_onednn):
    if not has_onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    loss, literal_loss, ours, theirs = both_gradients(*example(SHAPE, precision=torch.bfloat16))
    assert 0 < abs(loss - literal_loss) < 0.002 * literal_loss
    for name, gradient in theirs.items():
        assert (ours[name] - gradient).norm() < 0.05 * gradient.norm(), name


def test_saturated_gates_stay_exact():
    network, windows, _ = example(replace(SHAPE, attention="gat"))
    windows = windows._replace(values=1e4 * windows.values)
    with torch.no_grad():
        expected = LiteralNetwork.copy_of(network)(windows)[:2]
        torch.testing.assert_close(network(windows)[:2], expected, atol=1e-3, rtol=0)
