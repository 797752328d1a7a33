"""Every command, from end to end, on a simulated network."""

import json

import polars as pl
import pytest

from kpiwatch.cli import main
from kpiwatch.report import OUTPUT_FILES
from tests.ingest import vendors
from tests.ingest.exports import save


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    size = ["--cells", "18", "--days", "21", "--start", "2024-09-02"]
    assert main(["simulate", "--out", str(folder), *size]) == 0
    return folder


def test_inspect_shows_the_guesses_and_roles(cli, network):
    ended = cli("inspect", network / "kpis.parquet")
    assert ended.status == 0
    assert "504 periods of 60 min from 2024-09-02 00:00" in ended.out
    assert "success_ratio" in ended.out
    assert "\n  - " in ended.out


def test_inspect_gives_programs_json_and_a_tidy_table(cli, network, tmp_path):
    tidy = tmp_path / "new" / "tidy.parquet"
    described = json.loads(cli("inspect", network / "kpis.parquet", "--json", "--out", tidy).out)
    assert (len(described["elements"]), described["step_seconds"]) == (18, 3600)
    assert pl.read_parquet(tidy).columns == ["time", "element", *described["kpis"]]


def test_fit_then_detect_then_evaluate(cli, network, tmp_path):
    data, model, run = network / "kpis.parquet", tmp_path / "model", tmp_path / "run"
    assert cli("fit", data, "--out", model, "--until", "2024-09-16").status == 0

    options = ["--model", model, "--since", "2024-09-16", "--kpi-scores"]
    assert cli("detect", data, "--out", run, *options).status == 0
    assert {path.name for path in run.iterdir()} == set(OUTPUT_FILES) - {
        "anomalous_periods.csv",
        "prequential.csv",
    }
    assert str(pl.read_parquet(run / "scores.parquet")["time"].min().date()) == "2024-09-16"

    labels = ["--labels", network / "labels.csv"]
    measures = json.loads(cli("evaluate", run, *labels, "--json").out)["run"]
    assert f"{measures['average_precision']:.3f}" in cli("evaluate", run, *labels).out


def test_demo(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    ended = cli("demo")
    folder = tmp_path / "kpiwatch-demo"
    assert ended.status == 0
    assert "simulated" in ended.out
    assert ended.out.endswith(f"Report: {folder / 'report.html'}\n")
    worst = json.loads((folder / "incidents.json").read_bytes())[0]
    assert worst["summary"] in ended.out


@pytest.mark.parametrize(
    ("data", "out"), [("in", "in/tidy.parquet"), ("in", "in/a.parquet"), ("*/*", "in/a.parquet")]
)
def test_the_tidy_table_never_joins_or_replaces_the_input(cli, network, tmp_path, data, out):
    original = (network / "kpis.parquet").read_bytes()
    copy = save(tmp_path / "in" / "a.parquet", original)
    ended = cli("inspect", tmp_path / data, "--out", tmp_path / out)
    assert (ended.status, "input" in ended.err) == (2, True)
    assert [path.read_bytes() for path in copy.parent.iterdir()] == [original]


def test_evaluate_has_the_options_that_its_messages_name(cli, network, tmp_path):
    assert cli("detect", network / "kpis.parquet", "--out", tmp_path).status == 0
    labels = save(tmp_path / "l.txt", b"start\tend\tnote\n03/09/2024\t04/09/2024\tK\xf8\n")
    command = ["evaluate", tmp_path, "--labels", labels]
    for remedy in (["--encoding", "cp1252"], ["--date-order", "day-first"]):
        assert remedy[0] in cli(*command).err
        command += remedy
    assert "Used 1 label;" in cli(*command).out


@pytest.mark.parametrize(
    ("command", "option"), [("detect", "--since"), ("fit", "--until"), ("fit", "--keep-from")]
)
def test_a_bad_time_names_its_option(cli, network, tmp_path, command, option):
    ended = cli(command, network / "kpis.parquet", "--out", tmp_path / "out", option, "soon")
    assert ended.err.startswith(f"kpiwatch: {option}: 'soon' is not a time")
    assert (ended.status, list(tmp_path.iterdir())) == (2, [])


def test_a_damaged_file_is_the_last_thing_said(cli, tmp_path):
    files = vendors.ts_32435(vendors.Counters.random(0, (1, 2, 6, 2)))
    folder = vendors.write(tmp_path / "in", files | {"cut.xml": files["A0001_0.xml"][:-40]})
    ended = cli("inspect", folder)
    assert ended.status == 0
    assert "cut.xml: skipped, as its XML is broken" in " ".join(ended.err.split())


def test_the_written_config_reads_the_same_and_is_never_overwritten(cli, network, tmp_path):
    data, config = network / "kpis.parquet", tmp_path / "kpiwatch.toml"
    first = json.loads(cli("inspect", data, "--json", "--write-config", config).out)
    again = json.loads(cli("inspect", data, "--json", "--config", config).out)
    assert again | {"notes": []} == first | {"notes": []}
    assert cli("inspect", data, "--write-config", config).status == 2
