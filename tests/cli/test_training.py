import tomllib

import pytest

from tests.network import Network


@pytest.fixture
def data(tmp_path):
    Network(3, 14).frame().write_csv(tmp_path / "kpis.csv")
    return tmp_path / "kpis.csv"


def test_fit_resume_fine_tune_and_detect(cli, data, tmp_path):
    model, checkpoints = tmp_path / "model", tmp_path / "checkpoints"
    fit = ("fit", data, "--out", model, "--steps", 5)
    first = cli(*fit, "--detector", "graph-attention", "--checkpoints", checkpoints)
    assert "trained on 3 elements for 5 steps" in first.out
    (checkpoint,) = checkpoints.iterdir()
    written = checkpoint.stat().st_mtime_ns
    assert cli(*fit, "--detector", "graph-attention", "--checkpoints", checkpoints).out == first.out
    assert checkpoint.stat().st_mtime_ns == written
    assert "fine-tuned for 1 element" in cli(*fit, "--model", model, "--only", "C001").out
    assert (
        "Judged 3 elements" in cli("detect", data, "--model", model, "--out", tmp_path / "run").out
    )


def test_tune_prints_nothing_but_the_settings(cli, data):
    ran = cli("tune", data, "--trials", 2, "--steps", 3, "--seed", 7)
    assert tomllib.loads(ran.out)["training"] == {"steps": 3, "seed": 7}
    assert "lowest validation loss" in ran.err
