"""Data that changes shape, comes in pieces, or is not what it seems."""

import subprocess
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.cli import main
from tests.network import Network, cell, hours


@pytest.fixture(scope="module")
def faulty():
    network = Network()
    network.degrade(2, hours(26, 22, 6))
    network.switch_off(7, hours(27, 10, 3))
    return network


@pytest.fixture(scope="module")
def model(faulty, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted") / "model"
    kpiwatch.fit(faulty.frame(), until=faulty.times[26 * 24], out=folder)
    return folder


def last_days(network):
    return network.frame().filter(pl.col("time") >= network.times[26 * 24])


def test_cells_and_kpis_may_come_and_go(detect, faulty, model):
    before = detect(last_days(faulty), model=model)
    changed = last_days(faulty).with_columns(pl.col("cell").replace(cell(5), "NEW"), fresh=1.5)
    after = detect(changed.select(reversed(changed.columns)).reverse(), model=model)
    kept = ~pl.col("element").is_in([cell(5), "NEW"])
    assert_frame_equal(after.scores.filter(kept), before.scores.filter(kept))
    assert after.scores.filter(element="NEW")["score"].count() == 0

    result = kpiwatch.detect(changed.drop("drop_rate"), model=model)
    assert len(result.incidents) == 2
    reasons = {entry.element or entry.kpi: entry.reason for entry in result.not_judged}
    assert reasons.keys() == {"NEW", "fresh", cell(5), "drop_rate"}
    assert "not in the model" in reasons["NEW"]
    assert "not in the data" in reasons["drop_rate"]


def test_a_cell_that_is_new_since_the_history_is_listed(faulty):
    frame = faulty.frame().filter(
        (pl.col("cell") != cell(5)) | (pl.col("time") > faulty.times[600])
    )
    result = kpiwatch.detect(frame, since=faulty.times[500])
    assert [entry.element for entry in result.not_judged] == [cell(5)]
    assert all(cell(5) not in incident.elements for incident in result.incidents)


def test_too_little_data_gets_a_message_with_what_it_has_and_needs(tmp_path, capsys):
    Network(days=1).frame().write_csv(tmp_path / "day.csv")
    with pytest.raises(kpiwatch.InputError, match=r"has 24 periods.*needs 48"):
        kpiwatch.detect(tmp_path / "day.csv")
    assert main(["detect", str(tmp_path / "day.csv"), "--out", str(tmp_path / "out")]) == 2
    assert "day.csv: has 24 periods" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_stray_and_repeated_times_are_snapped_merged_and_reported(detect, faulty):
    frame = faulty.frame()
    early = pl.when(pl.col("time") == faulty.times[100]).then(
        pl.col("time") - timedelta(seconds=30)
    )
    conflicting = frame[200].with_columns(pl.col("users") * 2)
    untidy = pl.concat([conflicting, frame.with_columns(early.otherwise("time")), frame[300]])
    assert_frame_equal(detect(untidy).scores, detect(frame).scores, abs_tol=1e-4)
    notes = " ".join(kpiwatch.detect(untidy).notes)
    assert "Snapped 12 rows" in notes
    assert "conflicting duplicate rows in 1 period" in notes


def test_later_rows_change_no_earlier_score(detect, faulty, model):
    whole = detect(last_days(faulty), model=model)
    first_day = pl.col("time") < faulty.times[27 * 24]
    part = detect(last_days(faulty).filter(first_day), model=model)
    assert_frame_equal(part.scores, whole.scores.filter(first_day))
    assert (part.only()["id"], part.only()["open"]) == (whole.incidents[1]["id"], True)


def test_a_saved_model_judges_as_since_does(detect, faulty, model):
    since = faulty.times[26 * 24].isoformat()
    live = detect(faulty, since=since)
    for saved in (detect(last_days(faulty), model=model), detect(faulty, model=model, since=since)):
        assert_frame_equal(saved.scores, live.scores)
        assert saved.incidents == live.incidents


def test_a_model_that_is_moved_gives_the_same_scores_in_a_new_process(faulty, tmp_path):
    fitted = kpiwatch.fit(faulty.frame(), until=faulty.times[26 * 24])
    fitted.save(tmp_path / "here")
    (tmp_path / "here").rename(tmp_path / "there")
    last_days(faulty).write_parquet(tmp_path / "new.parquet")
    command = ["detect", "new.parquet", "--model", "there", "--out", "out"]
    subprocess.run([sys.executable, "-m", "kpiwatch", *command], cwd=tmp_path, check=True)
    expected = kpiwatch.detect(last_days(faulty), model=fitted).scores
    assert_frame_equal(pl.read_parquet(tmp_path / "out" / "scores.parquet"), expected)


def test_names_stay_text(detect):
    network = Network()
    network.names[:2] = ["=cmd()", "<script>alert(1)</script>"]
    network.switch_off(0, hours(20, 10, 3))
    network.switch_off(1, hours(22, 10, 3))
    run = detect(network)
    assert {name for each in run.incidents for name in each["elements"]} == set(network.names[:2])
    assert "<script>alert" not in (run.folder / "report.html").read_text()
    table = pl.read_csv(run.folder / "incidents.csv", infer_schema=False)
    assert not any(text.startswith("=") for row in table.rows() for text in row if text)


def test_a_kpi_under_two_names_counts_once(detect, faulty):
    twice = detect(faulty.frame().with_columns(call_drop_rate="drop_rate"))
    once = detect(faulty)
    assert_frame_equal(twice.scores, once.scores)
    assert twice.incidents == once.incidents


def test_cells_are_judged_on_what_they_report_and_infinity_is_missing(judge):
    network = Network()
    for name in ("dl_volume_mb", "users", "dl_throughput_mbps", "availability"):
        network.kpi[name][:4] = np.nan
    network.kpi["dl_throughput_mbps"][8, hours(19, 0, 30)] = np.inf
    network.kpi["users"][9, hours(19, 12)] = -np.inf
    network.degrade(2, hours(20, 10, 4))
    run = judge(network)
    assert run.only()["elements"] == [cell(2)]
    assert np.isfinite(run.scores["score"].to_numpy()).all()


def test_daily_rows_beside_hourly_ones_are_refused(faulty, tmp_path):
    frame = faulty.frame()
    frame.write_csv(tmp_path / "hourly.csv")
    daily = frame.group_by(pl.col("time").dt.truncate("1d"), "cell").sum()
    daily.sort("time", "cell").write_csv(tmp_path / "daily.csv")
    with pytest.raises(kpiwatch.InputError, match=r"daily\.csv"):
        kpiwatch.detect(tmp_path)


def test_total_rows_are_not_counted(detect, faulty):
    frame = faulty.frame()
    totals = frame.group_by("time").agg(pl.lit("Total").alias("cell"), pl.exclude("cell").sum())
    assert_frame_equal(detect(pl.concat([frame, totals])).scores, detect(frame).scores)


def test_ids_that_a_spreadsheet_rounded_are_refused(faulty, tmp_path):
    faulty.frame().with_columns(cell=pl.lit("4.6E+14")).write_csv(tmp_path / "rounded.csv")
    with pytest.raises(kpiwatch.InputError, match=r"4\.6E\+14"):
        kpiwatch.detect(tmp_path / "rounded.csv")
