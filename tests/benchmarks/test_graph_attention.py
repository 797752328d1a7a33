from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch
from scipy import stats

from benchmarks.graph_attention.ablations import paired_tests
from benchmarks.graph_attention.data import plant_faults, telco
from benchmarks.graph_attention.dc_vae import WINDOW, DcVae
from benchmarks.graph_attention.growth import jaccard
from benchmarks.runner import run_study
from benchmarks.study import Options


@pytest.fixture
def folder(tmp_path):
    """Files in TELCO's layout, with one fault in the test split."""
    values = np.random.default_rng(0).normal(0, 0.1, (900, 3)) + np.sin(np.arange(900) / 9)[:, None]
    labels = np.zeros_like(values)
    values[800:804, 1], labels[800:804, 1] = 30, 1
    times = pl.Series("time", [datetime(2021, 1, 1) + timedelta(minutes=5 * n) for n in range(900)])
    for kind, array, zone in (("data", values, ""), ("labels", labels, "+00:00")):
        frame = pl.DataFrame(array, ["TS1", "TS2", "TS3"]).insert_column(0, times)
        for split, rows in (
            ("train", slice(470)),
            ("val", slice(470, 700)),
            ("test", slice(700, 900)),
        ):
            path = tmp_path / f"TELCO_{kind}_{split}.csv"
            frame[rows].write_csv(path, datetime_format=f"%Y-%m-%d %H:%M:%S{zone}")
    return tmp_path


def test_telco_keeps_its_own_splits(folder):
    data = telco(folder, is_full_size=True)
    assert (data.validation, data.preset) == (slice(470, 700), "paper-telco")
    assert np.argwhere(data.labels).tolist() == [[0, 1, period] for period in range(100, 104)]


def test_every_model_of_the_comparison_finds_an_obvious_fault(folder):
    options = Options(folder, telco=folder, seeds=1, steps=3)
    pointwise, *_ = run_study("graph_attention.comparison", options)
    recall = {row[0]: float(row[pointwise.heading.index("micro R")]) for row in pointwise.rows}
    assert recall.pop("Random") < 0.5
    assert list(recall.values()) == [1] * 5


def test_dc_vae_sees_its_whole_window_and_nothing_later():
    values = torch.randn(1, 2, WINDOW + 9, requires_grad=True)
    DcVae(2).encoder(values)[..., WINDOW].sum().backward()
    assert values.grad[0, 0].nonzero().ravel().tolist() == list(range(1, WINDOW + 1))


def test_paired_tests_follow_their_definitions():
    losses = np.random.default_rng(0).normal(size=(4, 6)) + np.array([[0], [1], [3], [0.2]])
    p, d = (np.delete(each, 1) for each in paired_tests(losses, baseline=1))
    plain = np.array([stats.ttest_rel(losses[row], losses[1]).pvalue for row in (0, 2, 3)])
    scaled = 3 * plain / stats.rankdata(plain)
    np.testing.assert_allclose(p, [scaled[plain >= each].min() for each in plain])
    gaps = losses[2] - losses[1]
    assert d[1] == pytest.approx(gaps.mean() / gaps.std(ddof=1))


def test_jaccard_is_per_element():
    one, other = np.array([[[[1, 1, 0]], [[0, 0, 0]]], [[[0, 1, 1]], [[0, 0, 0]]]], bool)
    np.testing.assert_array_equal(jaccard(one, other), [1 / 3, np.nan])


def test_planted_faults_are_exactly_the_labelled_values():
    values = np.ones((9, 80, 12), np.float32)
    labels = plant_faults(values)
    np.testing.assert_array_equal(labels, values.swapaxes(1, 2) != 1)
    assert labels.any(axis=(1, 2)).all()
