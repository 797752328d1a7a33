"""Roll-ups over elements and of formulas, against sums worked out one by one."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.ingest.exports import START, load, refusal, series, suspects_in, whole

FORMULAS = {
    "accessibility": '100 * "rrc_succ" / "rrc_att" * "erab_succ" / "erab_att"',
    "throughput": '"bytes" / "busy_ms"',
    "availability": '100 * (1 - "c9" / period)',
    "volume_mb": '"bytes" / 1e6',
    "users": '"level" / "samples"',
}
KPIS = {name: {"formula": text} for name, text in FORMULAS.items()}


def counters(seed=0, cells=7, hours=72):
    rng, rows = np.random.default_rng(seed), cells * hours
    cell, hour = np.divmod(np.arange(rows), hours)
    attempts = rng.integers(0, 10 ** (1 + cell % 3))
    columns = {
        "time": [START + timedelta(hours=int(each)) for each in hour],
        "cell": [f"C{each}" for each in cell],
        "site": [f"S{each // 3}" for each in cell],
        "rrc_att": attempts,
        "rrc_succ": rng.binomial(attempts, 0.7),
        "erab_att": 2 * attempts,
        "erab_succ": rng.binomial(2 * attempts, 0.9),
        "bytes": rng.integers(1, 10**12, rows),
        "busy_ms": rng.integers(1, 10**6, rows),
        "c9": rng.integers(0, 300, rows),
        "level": rng.integers(0, 9000, rows),
        "samples": np.full(rows, 720),
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize("level", [None, "site", "network"])
@pytest.mark.parametrize("hours", [1, 24])
def test_formulas_roll_up_as_ratios_of_sums(monkeypatch, level, hours):
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 4_000)
    data = counters().with_columns(
        pl.col("time").dt.truncate(f"{hours}h"), network=pl.lit("network")
    )
    sums = data.group_by(level or "cell", "time").agg(pl.selectors.numeric().sum(), rows=pl.len())
    column = pl.col
    wanted = sums.sort(level or "cell", "time").select(
        accessibility=100
        * column("rrc_succ")
        / column("rrc_att")
        * column("erab_succ")
        / column("erab_att"),
        throughput=column("bytes") / column("busy_ms"),
        availability=100 * (1 - column("c9") / 3600 / column("rows")),
        volume_mb=column("bytes") / 1e6,
        users=column("level") / 720 / hours,
        rrc_att="rrc_att",
    )
    dataset = load(counters(), kpis=KPIS, roll_up_to=level, resample=f"{hours}h")
    found = dataset.scan().collect()[wanted.columns]
    np.testing.assert_allclose(found.to_numpy(), wanted.to_numpy(), rtol=1e-5)
    assert not suspects_in(dataset)


def test_a_numerator_without_its_denominator_is_left_out():
    data = counters(cells=2, hours=3).with_columns(
        bytes=100, busy_ms=pl.Series([10, 10, 10, None, 40, 0])
    )
    assert series(load(data, kpis=KPIS, roll_up_to="site"), "throughput") == [10, 4, 20]


def test_ratios_that_come_ready_are_weighted_by_their_attempts():
    data = counters(cells=2, hours=2).select(
        "time", "cell", "site",
        rrc_attempts=pl.Series([2, 0, 998, 0]), rrc_sr=pl.Series([50, 100, 100, 100]),
        users_avg=pl.Series([1, 2, 3, 4]), rsrp=pl.Series([-90, -90, -100, None]),
        downtime_s=pl.Series([0, 3600, 0, 0]), max_latency=pl.Series([5, 9, 7, 1]),
    )  # fmt: skip
    dataset = load(data, roll_up_to="Site")
    assert whole(dataset).values[0].tolist() == [
        pytest.approx([1000, 99.9, 4, -95, 0, 7]),
        [0, 100, 6, -90, 1800, 9],
    ]


def test_a_sum_that_lacks_a_member_is_incomplete_unless_it_always_does():
    hour, cell = pl.col("time").dt.hour(), pl.col("cell")
    asleep = (cell == "C0") & (hour < 5)
    lost = (cell == "C4") & (pl.col("time") == START + timedelta(hours=30))
    dataset = load(counters().filter(~asleep & ~lost), roll_up_to="site")
    assert suspects_in(dataset) == {(dataset.grid.edges[30], "S1")}


def test_a_day_bears_one_suspect_hour():
    hour = pl.int_range(pl.len())
    data = counters(cells=1).with_columns(suspect=hour.is_in([3, 30, 31]))
    dataset = load(data, resample="1d")
    assert suspects_in(dataset) == {(dataset.grid.edges[1], "C0")}


def test_sectors_are_those_of_their_site():
    data = counters(cells=6).with_columns(sector=pl.col("cell").is_in(["C0", "C3"]).cast(pl.Int8))
    names = load(data, roll_up_to="sector").elements["element"].to_list()
    assert names == ["S0/0", "S0/1", "S1/0", "S1/1"]
    assert "no 'area', but only 'site', 'sector', 'network'" in refusal(data, roll_up_to="area")
