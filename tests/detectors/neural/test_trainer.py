from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from kpiwatch.detectors.neural import hardware
from kpiwatch.detectors.neural.checkpoint import Checkpoint
from kpiwatch.detectors.neural.dropout import dropout
from kpiwatch.detectors.neural.trainer import Schedule, seeded, train
from kpiwatch.errors import DivergenceError, InputError
from kpiwatch.progress import no_progress
from kpiwatch.settings import TrainingSettings

SCHEDULE = Schedule(steps=60, steps_per_round=10, patience=9, learning_rate=0.3, anneals=True)


class Line:
    """Fit y = 2x through noise. `validations` replaces the real ones, and `breaks_at` a loss."""

    def __init__(self, validations=None, breaks_at=None):
        self.validations, self.breaks_at, self.steps, self.weights = validations, breaks_at, [], []

    def loss(self, network, step):
        self.steps.append(step)
        x = torch.randn(16, 1)
        loss = (network(x) - 2 * x - 0.1 * torch.randn(16, 1)).square().mean()
        return loss * torch.nan if step == self.breaks_at else loss

    def validate(self, network):
        self.weights.append(network.weight.item())
        if self.validations:
            return {"loss": self.validations[len(self.weights) - 1]}
        return {"loss": abs(network.weight.item() - 2)}


def run(task, schedule=SCHEDULE, progress=no_progress, checkpoint=None):
    with seeded(0):
        network = nn.Linear(1, 1)
    return train(network, task, schedule, progress, checkpoint), network.weight.item()


def test_the_seed_alone_decides_the_weights():
    torch.manual_seed(1)
    callers = torch.get_rng_state()
    first = run(Line())
    assert first[1] == pytest.approx(2, abs=0.1)
    assert torch.equal(torch.get_rng_state(), callers)
    torch.manual_seed(2)
    assert run(Line()) == first
    assert run(Line(), replace(SCHEDULE, seed=1))[1] != first[1]


def test_it_stops_early_and_keeps_the_best_weights():
    task = Line(validations=[5, 3, 1, 2, 1.5, 0])
    training, weight = run(task, replace(SCHEDULE, patience=2))
    assert (training.steps, training.best, weight) == (40, {"loss": 1}, task.weights[2])


@pytest.mark.parametrize("stop_at", [5, 25, 31])
def test_a_resumed_run_ends_as_one_never_stopped(tmp_path, stop_at):
    def interrupt(_, done, __):
        if done == stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(Line(), progress=interrupt, checkpoint=Checkpoint(tmp_path, "line"))
    resumed = Line()
    assert run(resumed, checkpoint=Checkpoint(tmp_path, "line")) == run(Line())
    assert resumed.steps[0] == stop_at // 10 * 10


def test_a_checkpoint_of_other_data_is_not_resumed(tmp_path):
    run(Line(), checkpoint=Checkpoint(tmp_path, "line", np.zeros(3)))
    other = Line()
    run(other, checkpoint=Checkpoint(tmp_path, "line", np.ones(3)))
    assert other.steps[0] == 0
    assert len(list(tmp_path.iterdir())) == 2


def test_a_damaged_checkpoint_is_named(tmp_path):
    checkpoint = Checkpoint(tmp_path, "line")
    run(Line(), checkpoint=checkpoint)
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-9])
    with pytest.raises(InputError, match="not a readable checkpoint"):
        run(Line(), checkpoint=checkpoint)


def test_divergence_never_leaves_weights_that_are_not_finite(tmp_path):
    with pytest.raises(DivergenceError):
        run(Line(breaks_at=3), checkpoint=Checkpoint(tmp_path, "early"))
    assert not list(tmp_path.iterdir())
    late = Line(breaks_at=25)
    training, weight = run(late)
    assert (training.steps, training.diverged) == (20, True)
    assert weight in late.weights[1:3]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_keeps_the_mean_and_follows_the_seed(dtype):
    ones = torch.ones(301, 333, dtype=dtype)
    with seeded(0):
        first, second = dropout(ones, 0.25), dropout(ones, 0.25)
    with seeded(0):
        assert torch.equal(dropout(ones, 0.25), first)
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.005)
    assert first.float().mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(1 / 16, abs=0.005)


@pytest.mark.parametrize(
    ("asked", "is_native", "width", "precision"),
    [
        ("auto", True, 580, torch.bfloat16),
        ("auto", True, 64, torch.float32),
        ("auto", False, 580, torch.float32),
        ("float32", True, 580, torch.float32),
        ("mixed", False, 64, torch.bfloat16),
    ],
)
def test_precision_is_mixed_only_where_it_gains(monkeypatch, asked, is_native, width, precision):
    monkeypatch.setattr(hardware, "has_native_bfloat16", lambda _: is_native)
    assert hardware.choose_hardware(TrainingSettings(precision=asked), width).precision == precision


def test_a_gpu_is_used_if_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert hardware.choose_hardware(TrainingSettings(), 8).device.type == "cuda"
    assert hardware.choose_hardware(TrainingSettings(device="cpu"), 8).device.type == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        hardware.choose_hardware(TrainingSettings(device="cuda"), 8)
