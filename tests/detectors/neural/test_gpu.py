"""Where PyTorch finds a GPU it is used unasked, so it must give what the processor does."""

import numpy as np
import pytest
import torch

import kpiwatch
from tests.network import Network, cell, hours

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU"),
    pytest.mark.parametrize("detector", ["graph-attention", "neighbours", "concept-vae"]),
]
SINCE = "2026-01-26"


@pytest.fixture(scope="module")
def data():
    network = Network(24, 25)
    network.switch_off(5, hours(23, 9, 5))
    return {"data": network.frame(), "elements": network.elements()}


@pytest.fixture
def given(data, tmp_path):
    data["elements"].write_csv(tmp_path / "cells.csv")
    return data | {"elements": tmp_path / "cells.csv"}


@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_model_from_the_gpu_judges_alike_on_the_processor(
    given, detector, preset, precision, tmp_path
):
    training = {"steps": 30, "precision": precision}
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    chosen = {"detectors": [detector], "preset": preset, "training": training}
    kpiwatch.fit(**given, **chosen, until=SINCE, out=tmp_path / "model")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
    on_gpu, on_cpu = (
        kpiwatch.detect(**given, model=tmp_path / "model", since=SINCE, training={"device": each})
        for each in ("cuda", "cpu")
    )
    assert [each.id for each in on_gpu.incidents] == [each.id for each in on_cpu.incidents]
    assert (cell(5),) in [each.elements for each in on_gpu.incidents]
    scores = (each.scores["score"].to_numpy() for each in (on_gpu, on_cpu))
    np.testing.assert_allclose(*scores, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_same_seed_gives_the_same_network(given, detector, preset):
    chosen = {"detectors": [detector], "preset": preset, "training": {"steps": 30}}
    first, second = (kpiwatch.fit(**given, **chosen).shared.arrays for _ in range(2))
    np.testing.assert_equal(dict(first), dict(second))
