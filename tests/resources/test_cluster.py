"""A real Dask scheduler with two worker processes gives what one process gives."""

import gc
import gzip
import sys
import tempfile
from concurrent.futures import CancelledError
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.cli import main
from kpiwatch.errors import MachineError
from kpiwatch.ingest import limits
from kpiwatch.ingest.pm_xml import reading
from kpiwatch.ingest.row_reader import RowReader
from kpiwatch.pipeline.ensemble import noting_refusal
from kpiwatch.report.plain import plain
from kpiwatch.resources import Resources, cluster, map_shards, on_cluster, using
from tests.ingest import vendors
from tests.network import Network, hours
from tests.servers import free_port, running

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The workers have a working folder of their own."""
    port, folder = free_port(), tmp_path_factory.mktemp("dask")
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    with ExitStack() as stack:

        def start(*arguments):
            command = sys.executable, "-m", "dask", *arguments, *local
            web = "--dashboard-address", f"127.0.0.1:{free_port()}"
            return stack.enter_context(running(*command, *web, cwd=folder, stderr=DEVNULL))

        start("scheduler", "--port", port)
        workers = [start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, 60)
        yield SimpleNamespace(address=address, workers=workers, client=client)


@pytest.fixture(autouse=True)
def in_small_pieces(monkeypatch, tmp_path, tmp_path_factory):
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 20_000)
    monkeypatch.setattr(limits, "BATCH_BYTES", 100_000)
    monkeypatch.setattr(limits, "BATCH_CELLS", 24_000)
    monkeypatch.setattr(limits, "SHARD_BATCHES", 2)
    monkeypatch.setattr(limits, "SMALL_FILE_BYTES", 1_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("shared")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_here(monkeypatch):
    """The tables whose rows this process has read itself."""
    names, add = set(), RowReader._add
    monkeypatch.setattr(
        RowReader, "_add", lambda own, batch: (names.add(own.table.name), add(own, batch))
    )
    return names


def faulty():
    """The area's fault spans many blocks."""
    network = Network(cells=60, days=16)
    network.degrade(slice(0, 30), hours(14, 9, 5))
    network.switch_off(slice(42, 45), hours(15, 10, 4))
    network.frame().write_csv("kpis.csv")
    site = np.arange(60) // 3
    places = {"latitude": 60 + site // 5 / 50, "longitude": 10 + site % 5 / 25}
    network.elements().with_columns(**places).write_csv("cells.csv")
    return {"elements": "cells.csv", "detectors": ["seasonal"]}


def assert_same(ours, theirs):
    assert len(theirs.incidents) >= 1
    assert plain(ours.incidents) == plain(theirs.incidents)
    assert ours.notes == theirs.notes
    assert_frame_equal(ours.scores, theirs.scores)


def test_detect_and_fit(dask, read_here):
    options = faulty()
    shared = kpiwatch.detect("kpis.csv", cluster=dask.address, **options)
    assert not read_here
    alone = kpiwatch.detect("kpis.csv", **options)
    assert_same(shared, alone)
    assert len(shared.incidents[0].elements) == 30
    assert_frame_equal(shared.kpi_scores, alone.kpi_scores)  # of files that outlive the call
    until = ["--until", "2026-01-19", "--elements", "cells.csv"]
    assert main(["fit", "kpis.csv", *until, "--out", "model", "--cluster", dask.address]) == 0
    options |= {"since": "2026-01-19"}
    saved = kpiwatch.detect("kpis.csv", model="model", cluster=dask.address, **options)
    assert_same(saved, kpiwatch.detect("kpis.csv", model="model", **options))
    assert_frame_equal(saved.scores, kpiwatch.detect("kpis.csv", **options).scores, abs_tol=1e-4)
    del shared, saved
    gc.collect()
    assert not list(Path(tempfile.tempdir).iterdir())


@pytest.mark.parametrize("detector", ["neighbours", "two-stage", "graph-attention", "concept-vae"])
def test_each_other_detector_on_data_that_was_read_here(dask, monkeypatch, detector):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 100_000)
    data = kpiwatch.read("kpis.csv", elements=faulty()["elements"]).scan().collect()
    data = kpiwatch.read(data.filter(pl.col("element") >= "C024"), elements="cells.csv")
    options = {"detectors": [detector], "training": {"steps": 4}, "since": "2026-01-19"}
    options |= {"concept_vae": {"samples": 2}, "two_stage": {"region": "site"}}
    shared = kpiwatch.detect(data, cluster=dask.address, **options)
    assert_same(shared, kpiwatch.detect(data, **options))


def saved_as(way, frame):
    """The files, and whether workers can read them."""
    frame = frame.sort("time", "cell")
    text = frame.write_csv()
    if way == "long, with percentages":
        long = frame.unpivot(index=["time", "cell"], variable_name="kpi").sample(
            fraction=1, seed=0, shuffle=True
        )
        sign = pl.when(pl.col("kpi") == "drop_rate").then(pl.lit("%")).otherwise(pl.lit(""))
        text = long.with_columns(value=pl.format("{}{}", "value", sign)).write_csv()
    elif way == "semicolons, with a title and a footer":
        text = frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
        text = f"\ufeffReport\r\n{text}Total {frame.height + 1} Records\r\n"
    elif way == "line breaks in quotes":
        text = frame.with_columns(area=pl.lit("a\n" * 100)).write_csv()
    elif way == "text among the numbers":
        text = text.replace(",100.0\n", ",lost\n", 2)[::-1].replace("\n0.001,", "\nenog,", 1)[::-1]
    elif way == "UTF-16":
        return {"a.csv": text.encode("utf-16")}
    elif way == "gzipped days, one corrected":
        days = frame.group_by_dynamic("time", every="2d")
        files = {f"{n}.csv.gz": own for n, (_, own) in enumerate(days)}
        files["fix.csv.gz"] = frame.head(99).with_columns(users=pl.col("users") + 1)
        return {name: gzip.compress(own.write_csv().encode()) for name, own in files.items()}
    elif way == "Parquet":
        frame.write_parquet("a.parquet")
        return {}
    elif way == "XML":
        return vendors.ts_32435_lists(vendors.Counters.random(4, (3, 2, 4, 4)))
    return {"a.csv": text.encode()}


@pytest.mark.filterwarnings("ignore::kpiwatch.InputWarning")
@pytest.mark.parametrize(
    "way",
    [
        "long, with percentages",
        "semicolons, with a title and a footer",
        "line breaks in quotes",
        "text among the numbers",
        "UTF-16",
        "gzipped days, one corrected",
        "Parquet",
        "XML",
    ],
)
def test_shards_of_a_file_are_read_as_the_whole_is(dask, read_here, monkeypatch, tmp_path, way):
    monkeypatch.setattr(reading, "_TASK_BYTES", 2_000)
    vendors.write(tmp_path, saved_as(way, Network(cells=20, days=12).frame()))
    shared = kpiwatch.read(".", cluster=dask.address)
    assert bool(read_here) == (way == "line breaks in quotes")
    alone = kpiwatch.read(".")
    assert shared.describe() == alone.describe()
    assert_frame_equal(shared.scan().collect(), alone.scan().collect())


def test_a_doubtful_number_is_doubted_in_any_shard(dask, tmp_path):
    frame = (
        Network(cells=90, days=12).frame().select("time", "cell", pl.col("rrc_attempts").cast(int))
    )
    lines = frame.write_csv(separator=";").splitlines()
    for line, value in ((3_000, "NIL"), (-5, "1.234")):
        lines[line] = f"{lines[line].rpartition(';')[0]};{value}"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    for address in (None, dask.address):
        with pytest.raises(kpiwatch.InputError, match="decimals or for thousands"):
            kpiwatch.read("a.csv", cluster=address)


def test_a_bad_row_is_reported_by_its_line(dask, tmp_path):
    lines = Network(cells=20, days=12).frame().write_csv().splitlines(keepends=True)
    lines[5_000] = lines[5_000].replace(",", ",1,2,", 1)
    (tmp_path / "a.csv").write_text("".join(lines))
    with pytest.raises(kpiwatch.InputError, match="line 5,001 has 11 fields"):
        kpiwatch.read("a.csv", cluster=dask.address)


def test_large_arrays_reach_a_worker_mapped_and_errors_come_back(dask):
    fleet = np.arange(1e6)

    def of_block(row):
        if row < 0:
            raise kpiwatch.InputError("a", "b", "c")
        return fleet[row], fleet.flags.owndata

    with on_cluster(dask.address, Resources()) as given, using(given):
        assert list(map_shards(of_block, range(20))) == [(row, False) for row in range(20)]
        with pytest.raises(kpiwatch.InputError, match=r"a: b\. c"):
            list(map_shards(of_block, [-1]))


def test_no_scheduler_and_no_shared_folder_are_explained(dask, monkeypatch):
    faulty()
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
        with pytest.raises(kpiwatch.InputError, match="no Dask scheduler answers"):
            kpiwatch.detect("kpis.csv", cluster=f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setattr(tempfile, "mkdtemp", lambda prefix: "never-made")
    with pytest.raises(kpiwatch.InputError, match="Set TMPDIR"):
        kpiwatch.detect("kpis.csv", cluster=dask.address)


def test_a_failing_cluster_drops_no_detector():
    with pytest.raises(MachineError), noting_refusal("neighbours", []), cluster._explained():
        raise CancelledError


def test_a_worker_is_killed_in_mid_run(dask):
    options, victim = faulty(), dask.workers[0]

    def kill(stage, done, total):
        if stage == "Judging" and 0 < done < total / 2:
            victim.kill()

    shared = kpiwatch.detect("kpis.csv", cluster=dask.address, progress=kill, **options)
    assert victim.poll() == -9
    assert_same(shared, kpiwatch.detect("kpis.csv", **options))
