"""A model makes the same KPIs of later files, and follows renamed elements."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from tests.network import Network, cell, hours

SINCE = "2026-01-26"


def counters(network):
    frame = network.frame().join(network.elements(), left_on="cell", right_on="element")
    return frame.sort("cell", "time").select(
        "time",
        "cell",
        "site",
        pmRrcConnEstabAtt="rrc_attempts",
        pmRrcConnEstabSucc=(pl.col("rrc_attempts") * pl.col("rrc_success_rate") / 100).round(),
        pmPdcpVolDlDrb=pl.col("dl_volume_mb").round().cum_sum().over("cell"),
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"read": {"kpi_sets": ["ericsson-lte"]}},
        {"read": {"kpi_sets": ["ericsson-lte"], "roll_up_to": "site", "resample": "2h"}},
        {"kpis": {"rrc_sr": {"formula": '"pmRrcConnEstabSucc" / "pmRrcConnEstabAtt"'}}},
    ],
)
def test_it_needs_no_option_again(tmp_path, settings):
    network = Network()
    network.degrade(4, hours(24, 8, 6))
    data = counters(network)
    kpiwatch.fit(data, until=SINCE, out=tmp_path, **settings)
    direct = kpiwatch.detect(data, since=SINCE, **settings)
    saved = kpiwatch.detect(data, since=SINCE, model=tmp_path)
    assert [each.kind for each in saved.incidents] == ["degradation"]
    assert saved.incidents == direct.incidents
    assert_frame_equal(saved.scores, direct.scores)


@pytest.mark.parametrize("detector", ["seasonal", "graph-attention", "concept-vae"])
def test_a_renamed_cell_keeps_what_was_learned(tmp_path, detector):
    network, training = Network(6), {"training": {"steps": 3}} if detector != "seasonal" else {}
    model = kpiwatch.fit(network.frame(), until=SINCE, detectors=[detector], **training)
    before = kpiwatch.detect(network.frame(), since=SINCE, model=model).scores
    network.names[2] = cell(2) + "b"
    (aliases := tmp_path / "aliases.csv").write_text(f"old,new\n{cell(2)},{cell(2)}b\n")
    after = kpiwatch.detect(network.frame(), since=SINCE, model=model, read={"aliases": aliases})
    tolerance = 0.05 if detector == "concept-vae" else 1e-4  # its sampling is keyed by the name
    assert after.scores["score"].to_list() == pytest.approx(
        before["score"].to_list(), abs=tolerance
    )
