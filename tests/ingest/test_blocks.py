"""Streaming: batches, runs, blocks and the temporary file change nothing."""

import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from kpiwatch.ingest import limits
from tests.ingest.exports import expected, export, load, values_in, whole


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_CELLS", 12 * 170)
    monkeypatch.setattr(limits, "MEMORY_BYTES", 2_000)
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 300)


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("seed", range(8))
def test_any_split_and_order_gives_the_same_panel(seed):
    random = np.random.default_rng(seed)
    frame = export(30, cells=[f"c{n}" for n in range(random.integers(2, 30))], seed=seed)
    blank = pl.Series(random.random(frame.height) < 0.2)
    frame = frame.with_columns(pl.when(~blank).then("traffic")).sample(fraction=0.8, seed=seed)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    cut = int(random.integers(50, frame.height)) if frame.height > 50 else 20
    long = shuffled[cut - 5 :].unpivot(index=["time", "cell"], variable_name="kpi")
    sited = shuffled[:cut].with_columns(site=pl.col("cell").str.tail(1))
    dataset = load([sited, long])
    assert values_in(dataset) == expected(frame)
    assert dataset.kpis == load(frame).kpis


@pytest.mark.usefixtures("small")
def test_blocks_can_be_taken_in_any_order_from_threads():
    dataset = load(export(30, cells=[f"c{n}" for n in range(23)]))
    everything, groups = whole(dataset), list(dataset.block_rows())
    assert np.concatenate(groups).tolist() == list(range(23))
    assert max(map(len, groups)) == 5
    groups += [np.array([22, 0, 7, 8, 8]), np.array([], np.intp)]
    with ThreadPoolExecutor(4) as pool:
        for rows, panel in zip(groups * 9, pool.map(dataset.take, groups * 9), strict=True):
            np.testing.assert_array_equal(panel.values, everything.values[rows])
            assert panel.element_names == [everything.element_names[row] for row in rows]


def test_arrays_stay_far_smaller_than_the_panel(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_CELLS", 300_000)
    monkeypatch.setattr(limits, "MEMORY_BYTES", 1 << 20)
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 100_000)
    monkeypatch.setattr("kpiwatch.panel.panel._SAMPLE_POINTS", 100_000)
    row = pl.Series(np.random.default_rng(0).permutation(500_000))
    frame = pl.DataFrame(
        {"time": 1_700_000_000 + row % 500 * 3600, "cell": row // 500}
        | {f"k{kpi}": row.cast(pl.Float32) + kpi for kpi in range(20)}
    )
    load(frame[:9000])  # compiling is not part of the measure
    tracemalloc.start()
    dataset = load(frame)
    total = sum(dataset.take(rows).values[..., 0].sum(dtype=float) for rows in dataset.block_rows())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == row.sum()
    assert peak < 500_000 * 20 * 4 / 4


@pytest.mark.usefixtures("small")
def test_scan_and_describe():
    frame = export(cells=list("abcdefg"))[1:]
    dataset = load(frame, timezone="Asia/Tokyo", data_timezone="UTC")
    table = dataset.scan().collect()
    assert expected(table.rename({"element": "cell"})) == expected(frame)
    assert dataset.scan().head(200).collect().equals(table.head(200))
    some = dataset.scan().filter(element="f").select("traffic").collect()
    assert some["traffic"].to_list() == frame.filter(cell="f")["traffic"].to_list()
    described = json.loads(json.dumps(dataset.describe()))
    assert (described["periods"], described["step_seconds"], described["rows"]) == (48, 3600, 335)
    assert described["end"] == "2024-02-03T09:00:00+09:00"
    assert described["elements"] == list("abcdefg")
