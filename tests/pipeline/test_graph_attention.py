"""A detector with a shared network, through `fit`, `detect` and `tune`."""

import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file, save_file

import kpiwatch
from kpiwatch.pipeline import plan
from tests.network import Network, cell, hours

SINCE = "2026-01-26"
QUICK = {"detectors": ["graph-attention"], "training": {"steps": 60}}


@pytest.fixture(scope="module")
def network():
    network = Network(6, 25)
    network.degrade(1, hours(22, 10, 4))
    network.switch_off(5, hours(23, 9, 5))
    return network


@pytest.fixture(scope="module")
def saved(network, tmp_path_factory):
    """It lacks the last cell."""
    folder = tmp_path_factory.mktemp("model")
    kpiwatch.fit(
        network.frame().filter(pl.col("cell") != cell(5)), out=folder, until=SINCE, **QUICK
    )
    return folder


def found(result):
    return sorted(
        (each.kind, each.elements, each.start.day, each.start.hour) for each in result.incidents
    )


FAULTS = [("degradation", (cell(1),), 27, 10), ("outage", (cell(5),), 28, 9)]


@pytest.mark.parametrize("since", [None, SINCE])
def test_it_finds_the_faults_and_nothing_else(network, since):
    result = kpiwatch.detect(network.frame(), since=since, **QUICK)
    assert found(result) == FAULTS
    assert "trained on 6 elements for 60 steps" in result.notes[-1]


def test_a_fault_that_fills_the_validation_split_is_no_noise():
    network = Network(3, 28)
    network.scale_demand(1, slice(24 * 21, None), 0.2)
    (incident,) = kpiwatch.detect(network.frame(), **QUICK).incidents
    assert (incident.start, incident.open) == (network.times[24 * 21], True)


def test_what_a_fault_costs_is_not_understated():
    network = Network(3, 25)
    network.scale_demand(1, hours(22, 10, 8), 0.4)
    scores = kpiwatch.detect(network.frame(), since=SINCE, **QUICK).kpi_scores
    during = scores.filter(element=cell(1), kpi="users")[hours(1, 10, 8)]
    assert during["actual"].sum() / during["expected"].sum() == pytest.approx(0.4, abs=0.05)


def test_a_saved_model_judges_as_the_run_that_learns(network, tmp_path):
    kpiwatch.fit(network.frame(), out=tmp_path, until=SINCE, **QUICK)
    later = network.frame().filter(pl.col("time") >= network.times[21 * 24])
    learned = kpiwatch.detect(network.frame(), since=SINCE, **QUICK)
    assert_frame_equal(kpiwatch.detect(later, model=tmp_path).kpi_scores, learned.kpi_scores)


@pytest.mark.parametrize("since", [None, SINCE])
@pytest.mark.parametrize("keeps", [False, True])
def test_an_element_never_trained_on_is_judged(network, saved, since, keeps, monkeypatch):
    monkeypatch.setattr(plan.Plan, "keeps_outcomes", keeps)  # charts judge again, or do not
    result = kpiwatch.detect(network.frame(), model=saved, since=since)
    assert (found(result), result.not_judged) == (FAULTS, ())
    assert [result.charts[each.id][0].element for each in result.incidents] == [
        each.elements[0] for each in result.incidents
    ]


def test_with_since_a_newcomer_is_never_judged_from_later_data(network, saved):
    later = network.frame().filter(pl.col("time") >= network.times[21 * 24])
    result = kpiwatch.detect(later, model=saved, since=SINCE)
    assert [each.element for each in result.not_judged] == [cell(5)]


@pytest.mark.parametrize("age", [8, 14, 26])
def test_a_young_element_raises_no_alarms_of_the_networks_making(age):
    network = Network(4, 24)
    network.absent[3, : 21 * 24 - age] = True

    def scores(**settings):
        result = kpiwatch.detect(network.frame(), since=SINCE, **settings)
        return result.kpi_scores.filter(element=cell(3))

    np.testing.assert_allclose(scores(**QUICK)["score"], scores()["score"], rtol=1e-4, atol=1e-4)
    assert scores(preset="c-mtad-gat", training={"steps": 20})["flagged"].mean() < 0.02


def test_a_newcomer_without_history_is_listed_as_not_judged(network, saved):
    result = kpiwatch.detect(
        network.frame().filter(pl.col("time") >= network.times[-24]), model=saved
    )
    assert [each.element for each in result.not_judged] == [cell(5)]


def test_fine_tuning_changes_only_the_chosen_elements(network, saved):
    def expected(model):
        scores = kpiwatch.detect(network.frame(), model=model, since=SINCE).kpi_scores
        return scores.sort("element", "kpi", "time")["expected"].to_numpy().reshape(6, -1)

    def changed(before, after):
        same = np.isclose(expected(before), expected(after), rtol=1e-5, equal_nan=True)
        return np.flatnonzero(~same.all(axis=1)).tolist()

    def tuned(model, *only):
        training = {"steps": 60}
        return kpiwatch.fit(network.frame(), model=model, only=only, until=SINCE, training=training)

    once = tuned(saved, cell(2), cell(5))
    assert changed(saved, once) == [2, 5]
    assert changed(once, tuned(once, cell(0))) == [0]
    assert changed(saved, tuned(saved)) == list(range(6))


def test_fine_tuning_takes_a_new_quantile_and_needs_the_same_elements(network, tmp_path):
    network.elements().write_csv(table := tmp_path / "cells.csv")
    given = {"training": {"steps": 5}, "elements": table}
    model = kpiwatch.fit(network.frame(), preset="c-mtad-gat", **given)
    laxer = kpiwatch.fit(network.frame(), model=model, graph_attention={"quantile": 0.9}, **given)
    ratio = laxer.blocks[0].model.thresholds[..., 0] / model.blocks[0].model.thresholds[..., 0]
    assert np.median(ratio) == pytest.approx(1 / 3, abs=0.05)
    with pytest.raises(kpiwatch.InputError, match="by 'site', 'area'"):
        kpiwatch.fit(network.frame(), model=model)


def test_settings_for_a_network_do_not_pass_unremarked(network):
    assert "has no network" in kpiwatch.detect(network.frame(), training={"steps": 9}).notes[-1]


def test_under_a_papers_preset_flagged_is_its_own_decision(network):
    def flagged(quantile):
        settings = {"training": {"steps": 40}, "graph_attention": {"quantile": quantile}}
        scores = kpiwatch.detect(network.frame(), preset="mtad-gat", **settings).kpi_scores
        assert scores["detector"].unique().to_list() == ["graph-attention"]
        return scores.filter("flagged")

    strict = flagged(0.999)
    assert flagged(0.9).height > 2 * strict.height
    assert strict.filter(element=cell(1), kpi="drop_rate")["time"].dt.hour().to_list() == [
        10,
        11,
        12,
        13,
    ]


def test_a_gap_does_not_end_in_an_alarm():
    network = Network(3, 25)
    network.absent[0, hours(22, 3, 9)] = network.absent[1, hours(21, 20, 40)] = True
    for settings in (QUICK, {"preset": "c-mtad-gat", "training": {"steps": 300}}):
        result = kpiwatch.detect(network.frame(), since=SINCE, **settings)
        assert found(result) == [("silent", (cell(0),), 27, 3), ("silent", (cell(1),), 26, 20)]
        # Only the paper's preset has no verdict to fall back on after a gap, and it says so.
        rows = result.scores.join(network.frame().rename({"cell": "element"}), ["time", "element"])
        said = [each.reason.partition(" (")[0] for each in result.not_judged]
        assert said == [f"{rows['score'].null_count()} rows"] * (settings is not QUICK)


@pytest.mark.parametrize(
    ("job", "given", "message"),
    [
        ("detect", {"preset": "paper"}, "which paper"),
        ("detect", {"preset": "paper-ran", "detectors": ["seasonal"]}, "has no preset"),
        ("tune", {"detectors": ["neighbours", "graph-attention"]}, "one detector"),
        ("detect", {"preset": "paper-telco"}, "600 periods to learn from"),
        ("detect", {"model": True, "detectors": ["seasonal"]}, "seasonal is asked for"),
        ("detect", {"model": True, "preset": "mtad-gat"}, "'gat' is asked for"),
        ("detect", {"model": True, "graph_attention": {"quantile": 0.99}}, "0.99 is asked for"),
        ("fit", QUICK | {"graph_attention": {"quantile": 0.99}}, "Add threshold"),
        (
            "fit",
            QUICK | {"graph_attention": {"learning_rate": 1}, "training": {"steps": 2}},
            "diverged",
        ),
        ("fit", {"only": ["C001"]}, "Add --model"),
        ("fit", {"model": True, "only": ["C1"]}, "no element 'C1'"),
        ("tune", {"detectors": ["seasonal"]}, "no network"),
        ("tune", {"trials": 0}, "Give from 1"),
        ("tune", {"out": "kpis.csv"}, "writes TOML"),
    ],
)
def test_choices_that_cannot_work_are_refused(network, saved, job, given, message):
    given = given | {"model": saved} if "model" in given else given
    with pytest.raises(kpiwatch.InputError, match=message):
        getattr(kpiwatch, job)(network.frame(), **given)


def test_a_model_with_damaged_weights_is_refused(saved, tmp_path):
    kpiwatch.load_model(saved).save(tmp_path)
    arrays = load_file(tmp_path / "shared.safetensors")
    save_file({n: np.nan * each for n, each in arrays.items()}, tmp_path / "shared.safetensors")
    with pytest.raises(kpiwatch.InputError, match="damaged weights"):
        kpiwatch.load_model(tmp_path)
    save_file({n: 2 * each for n, each in arrays.items()}, tmp_path / "shared.safetensors")
    with pytest.raises(kpiwatch.InputError, match="belongs to another model"):
        kpiwatch.load_model(tmp_path)
    (tmp_path / "shared.safetensors").unlink()
    with pytest.raises(kpiwatch.InputError, match=r"shared\.safetensors is missing"):
        kpiwatch.load_model(tmp_path)


def test_tuned_settings_give_the_loss_that_was_reported(network, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network.elements().write_csv("cells.csv")
    given = {"training": {"steps": 8}, "graph_attention": {"kernel": 3}, "elements": "cells.csv"}
    tuned = kpiwatch.tune(network.frame(), out="found/best.toml", trials=4, **given)
    assert tuned.trials["loss"].n_unique() == 4
    assert tomllib.loads(tuned.to_toml())["graph_attention"]["kernel"] == 3
    best = f"to {tuned.trials['loss'].min():.4g}."
    assert kpiwatch.fit(network.frame(), config="found/best.toml").notes[0].endswith(best)
    assert kpiwatch.fit(network.frame(), **tuned.settings).notes[0].endswith(best)


def test_other_detectors_do_without_the_slowest_imports(network, tmp_path):
    network.frame().write_parquet(tmp_path / "kpis.parquet")
    program = "import sys, kpiwatch; kpiwatch.detect('kpis.parquet'); "
    program += "exit(len({'torch', 'scipy.stats', 'distributed', 'optuna'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0
