"""Two processes under torchrun train the network that one does."""

import subprocess
import sys

import numpy as np
import pytest

import kpiwatch
from tests.network import Network
from tests.servers import free_port

# One of an odd batch's shares is larger, and the values that are missing make the counts differ.
CONFIG = """
detectors = ["graph-attention", "neighbours", "concept-vae"]
[training]
steps = 10
device = "cpu"
[graph_attention]
dropout = 0
batch = 7
[concept_vae]
batch = 1
"""


def torchrun(*arguments):
    place = "--master-addr", "127.0.0.1", "--master-port", free_port()
    command = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, *place
    return subprocess.run(
        [*map(str, (*command, *arguments))], capture_output=True, text=True, timeout=300
    )


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch, tmp_path):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.chdir(tmp_path)


def test_two_processes_match_one(tmp_path):
    network = Network(cells=12, days=15)
    network.kpi["users"][:6, ::2] = np.nan
    network.frame().write_csv("kpis.csv")
    network.elements().write_csv("cells.csv")
    (tmp_path / "a.toml").write_text(f'elements = "cells.csv"\n{CONFIG}')
    done = torchrun("-m", "kpiwatch", "fit", "kpis.csv", "--config", "a.toml", "--out", "model")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Training\n") == 1
    assert "Warning" not in done.stderr
    two, one = kpiwatch.load_model("model"), kpiwatch.fit("kpis.csv", config="a.toml")
    untrained = kpiwatch.fit("kpis.csv", config="a.toml", training={"steps": 1})
    for ours, theirs, start in zip(two.members, one.members, untrained.members, strict=True):
        # The VAE samples its noise by process, but here the first has the whole batch.
        gaps, moves = (
            np.concatenate(
                [
                    np.nan_to_num(own - theirs.shared.arrays[n]).ravel()
                    for n, own in each.items()
                    if own.shape == theirs.shared.arrays[n].shape
                ]
            )
            for each in (ours.shared.arrays, start.shared.arrays)
        )
        assert np.linalg.norm(gaps) < 0.01 * np.linalg.norm(moves), ours.manifest.detector
