"""Which detectors run by default, and runs and models with several."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.simulation import simulate
from tests.network import Network, cell, hours

SINCE, BRIEFLY = "2026-01-19", {"training": {"steps": 30}}


def placed_network(together):
    """Twenty sites along a road, whose demand may wander as one."""
    network = Network(60, 18)
    network.scale_demand(slice(None), slice(None), np.exp(together * network.rng.normal(size=432)))
    network.switch_off(7, hours(16, 10, 6))
    elements = network.elements().with_columns(
        latitude=59 + np.arange(60) // 3 / 100, longitude=10.0
    )
    return network.frame().join(elements, left_on="cell", right_on="element")


def test_the_choice_is_explained():
    result = kpiwatch.detect(placed_network(0))
    assert result.detectors == ("seasonal",)
    assert result.notes[0] == "Ran seasonal, which suits any data."
    for name in (
        "graph-attention",
        "concept-vae",
        "two-stage",
        "neighbours finds that nearby elements hardly",
    ):
        assert name in result.notes[1]


def test_neighbours_join_where_they_move_together_and_are_saved(tmp_path):
    data = placed_network(0.15)
    direct = kpiwatch.detect(data, since=SINCE, **BRIEFLY)
    incident = direct.incidents[0]
    assert direct.detectors == incident.detectors == ("seasonal", "neighbours")
    assert (incident.kind, incident.context.element) == ("outage", cell(7))
    assert set(direct.kpi_scores["detector"]) == {"seasonal", "neighbours"}

    kpiwatch.fit(data, until=SINCE, out=tmp_path, **BRIEFLY)
    saved = kpiwatch.detect(data, since=SINCE, model=tmp_path)
    assert [each.id for each in saved.incidents] == [each.id for each in direct.incidents]
    assert saved.notes[0] == direct.notes[0]
    assert_frame_equal(saved.scores, direct.scores, abs_tol=1e-3)
    alone = kpiwatch.detect(data, since=SINCE, model=tmp_path, detectors=["seasonal"])
    assert alone.detectors == ("seasonal",)

    (tmp_path / "neighbours.model.json").write_text("{}")
    with pytest.raises(kpiwatch.InputError, match="belongs to another model"):
        kpiwatch.load_model(tmp_path)
    kpiwatch.fit(data, until=SINCE, out=tmp_path, detectors=["seasonal"])
    assert not list(tmp_path.glob("neighbours*"))


def test_a_lone_unknown_kpi_is_not_graded_as_the_load_that_neighbours_take_it_for():
    is_hit = (pl.col("cell") == cell(20)) & (pl.col("time").dt.day() == 20)
    is_hit &= pl.col("time").dt.hour().is_between(9, 18)
    data = placed_network(0.3).filter(pl.col("cell") != cell(7))
    data = data.select("time", "cell", "latitude", "longitude", x=pl.col("users") / (1 + is_hit))
    result = kpiwatch.detect(data, since=SINCE, **BRIEFLY)
    (incident,) = (each for each in result.incidents if cell(20) in each.elements)
    assert (incident.detectors[0], incident.severity) == ("neighbours", "minor")
    assert any("No KPI has a known role" in note for note in result.notes)


def test_what_was_not_given_or_not_used_is_said():
    data = Network(3, 8).frame()
    for country, is_said in ((None, True), ("NO", False)):
        assert ("(--country)" in kpiwatch.detect(data, country=country).notes[-1]) is is_said
    with pytest.warns(kpiwatch.InputWarning, match="has no network to train"):
        kpiwatch.fit(data, **BRIEFLY)


def test_the_choice_does_not_look_at_the_judged_periods():
    data = placed_network(0).with_columns(
        pl.col("users", "dl_volume_mb", "rrc_attempts")
        * pl.when(pl.col("time").dt.day() >= 19).then(1 + pl.col("time").hash(0) % 9).otherwise(1)
    )
    assert kpiwatch.detect(data, since=SINCE).detectors == ("seasonal",)


def test_two_stage_joins_where_reporters_are_counted(tmp_path):
    simulate(tmp_path, 3, 60, network="core")
    result = kpiwatch.detect(tmp_path / "kpis.parquet")
    assert result.detectors == ("seasonal", "two-stage")
    assert any("lost counters" in each.summary for each in result.incidents)


def test_concept_vae_joins_on_a_daily_fleet():
    result = kpiwatch.detect(Network(51, 21).frame(), read={"resample": "1d"}, **BRIEFLY)
    assert result.detectors == ("seasonal", "concept-vae")


def test_all_five_give_one_incident_for_one_fault():
    network = Network(12, 18)
    network.switch_off(4, hours(16, 10, 6))
    names = ["two-stage", "neighbours", "concept-vae", "graph-attention", "seasonal"]
    result = kpiwatch.detect(network.frame(), since=SINCE, detectors=names, **BRIEFLY)
    (incident,) = (each for each in result.incidents if cell(4) in each.elements)
    assert (incident.kind, set(incident.detectors)) == ("outage", set(names))


def test_a_detector_that_nobody_asked_for_never_ends_the_run():
    data = placed_network(0.15)
    model = kpiwatch.fit(data, until=SINCE, **BRIEFLY)
    for less in (data.drop("users"), data.filter(pl.col("cell").is_in([cell(6), cell(7)]))):
        result = kpiwatch.detect(less, since=SINCE, model=model)
        assert (result.detectors, result.incidents[0].kind) == (("seasonal",), "outage")
        assert "Went on without neighbours" in result.notes[2]
        with pytest.raises(kpiwatch.InputError):
            kpiwatch.detect(less, since=SINCE, model=model, detectors=["seasonal", "neighbours"])
