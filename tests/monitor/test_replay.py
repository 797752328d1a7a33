"""However the data is cut into files, the monitor lists what `detect` does."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.report.plain import plain
from kpiwatch.simulation import Scenario, Simulation
from tests.live import at, essence, on_both_stores
from tests.network import Network, hours

SINCE = 24 * 14


def detected(frame, **options):
    result = kpiwatch.detect(frame, **options)
    return json.loads(json.dumps(plain(result.incidents))), result.scores.drop("incident")


def faulty_network(days=17):
    network = Network(cells=30, days=days, sites_per_area=5)
    network.switch_off(slice(0, 3), hours(14, 9, 4))
    network.degrade(slice(15, 30), hours(15, 8, 6))
    network.absent[7, hours(15, 18, 6)] = True
    network.absent[:, hours(16, 2, 3)] = True
    network.scale_demand(10, hours(16, 8, 16), 0.3)
    return network


def with_saved_model(watch, tmp_path, frame, since=SINCE, config=None, **options):
    kpiwatch.fit(frame, until=at(since), out=tmp_path / "model", **options)
    monitor = {"model": str(tmp_path / "model"), "retrain_days": 0}
    return watch(monitor=monitor, **config or {})


def assert_same(live, frame, since=SINCE, **options):
    incidents, scores = detected(frame, since=at(since), **options)
    assert incidents
    listed = live.incidents()
    assert essence(listed) == essence(incidents)
    impacts = ([each["impact"]["service_hours"] for each in own] for own in (listed, incidents))
    np.testing.assert_allclose(*impacts, rtol=1e-3)
    assert_frame_equal(live.scores(), scores.sort("element", "time"), rel_tol=1e-3, abs_tol=1e-2)


@on_both_stores
def test_hour_by_hour(watch, tmp_path):
    network = faulty_network()
    network.elements().write_csv(cells := tmp_path / "cells.csv")
    frame = network.frame()
    live = with_saved_model(watch, tmp_path, frame, config={"elements": str(cells)})
    live.feed(frame, SINCE, SINCE + 20, every=1)
    live.restart()
    live.feed(frame, SINCE + 20, 24 * 17, every=5)
    assert_same(live, frame, model=tmp_path / "model", elements=cells)
    assert len(live.incidents()) == 5


def test_a_simulated_network_in_uneven_files(watch, tmp_path):
    simulation = Simulation(Scenario(cells=150, days=28, start=at(0).date(), seed=3))
    simulation.elements.write_csv(cells := tmp_path / "cells.csv")
    frame = simulation.panel().to_frame()
    live = with_saved_model(watch, tmp_path, frame, config={"elements": str(cells)})
    cuts = np.sort(np.random.default_rng(0).choice(range(SINCE + 1, 24 * 28), 20, replace=False))
    for first, stop in zip([SINCE, *cuts], [*cuts, 24 * 28], strict=True):
        live.feed(frame, int(first), int(stop))
    assert_same(live, frame, model=tmp_path / "model", elements=cells)


@pytest.mark.parametrize("detector", ["two-stage", "neighbours", "graph-attention", "concept-vae"])
@pytest.mark.filterwarnings("ignore:The run has no network")
def test_with_each_other_detector(watch, tmp_path, detector):
    frame = faulty_network().frame()
    options = {"detectors": ["seasonal", detector], "training": {"steps": 3}}
    live = with_saved_model(watch, tmp_path, frame, concept_vae={"window": 8}, **options)
    live.feed(frame, SINCE, SINCE + 33, every=11)
    live.restart()
    live.feed(frame, SINCE + 33, 24 * 17, every=13)
    assert_same(live, frame, model=tmp_path / "model")
    explanation = {"neighbours": "context", "concept-vae": "concept"}.get(detector)
    assert not explanation or any(each[explanation] for each in live.incidents())


def test_history_is_looked_back_over_and_the_rest_judged_as_with_since(watch):
    network = faulty_network()
    network.switch_off(20, hours(1, 10, 3))
    frame, live = network.frame(), watch()
    live.feed(frame, 0, SINCE)
    assert essence(live.incidents()) == essence(
        detected(frame.filter(pl.col("time") < at(SINCE)))[0]
    )
    assert live.only()["elements"] == ["C020"]
    live.feed(frame, SINCE, 24 * 17, every=9)
    assert essence(live.incidents(since=at(SINCE))) == essence(detected(frame, since=at(SINCE))[0])


def test_late_and_corrected_rows_are_judged_again(watch, tmp_path):
    frame = faulty_network().frame()
    live = with_saved_model(watch, tmp_path, frame)
    is_late = (pl.col("cell") == "C012") & pl.col("time").is_between(at(370), at(380))
    is_wrong = (pl.col("cell") == "C013") & pl.col("time").is_between(at(346), at(350))
    wrong = frame.with_columns(
        pl.when(is_wrong).then(0).otherwise("availability").alias("availability")
    )
    live.feed(wrong.filter(~is_late), SINCE, 24 * 17, every=12)
    before = {each["elements"][0]: each["id"] for each in live.incidents()}
    assert {"C012", "C013"} <= before.keys()
    live.drop(frame.filter(is_late | is_wrong))
    live.attend()
    assert_same(live, frame, model=tmp_path / "model")
    assert {each["id"] for each in live.incidents()} < set(before.values())
    withdrawn = {each["id"] for each in live.incidents(state="withdrawn")}
    assert {before["C012"], before["C013"]} <= withdrawn


@on_both_stores
def test_late_and_corrected_rows_of_a_look_back_have_it_repeated(watch):
    frame, live = faulty_network().frame(), watch()
    is_late = (pl.col("cell") == "C012") & pl.col("time").is_between(at(SINCE - 8), at(SINCE - 1))
    is_wrong = (pl.col("cell") == "C013") & pl.col("time").is_between(
        at(SINCE - 30), at(SINCE - 26)
    )
    wrong = frame.with_columns(
        pl.when(is_wrong).then(0).otherwise("availability").alias("availability")
    )
    live.feed(wrong.filter(~is_late), 0, SINCE)
    live.feed(frame, SINCE, SINCE + 4, every=2)
    before = {each["elements"][0]: each["id"] for each in live.incidents()}
    assert len(live.get("/models")) == 1
    live.drop(frame.filter(is_late | is_wrong))
    live.attend()
    withdrawn = {each["id"] for each in live.incidents(state="withdrawn")}
    assert withdrawn == {before["C012"], before["C013"]}
    (chart,) = live.get("/console/series", element="C013", kpi="availability", since=at(0))[
        "charts"
    ]
    assert set(chart["actual"]) == {100}
    live.restart()
    live.feed(frame, SINCE + 4, 24 * 17, every=9)
    assert essence(live.incidents(since=at(SINCE))) == essence(detected(frame, since=at(SINCE))[0])
    assert [each["end"] for each in live.get("/models")] == [at(SINCE).isoformat()] * 2


def test_kpis_made_of_counters_in_several_files(watch, tmp_path):
    """Cumulative counters and a formula, each side of it in a file of its own, by the quarter."""
    network = Network(cells=6, days=16)
    network.degrade(2, hours(15, 9, 5))
    quarters = pl.DataFrame({"offset": [timedelta(minutes=15 * n) for n in range(4)]})
    attempts = (pl.col("rrc_attempts") / 4).round()
    successes = (attempts * pl.col("rrc_success_rate") / 100).round()
    frame = network.frame().join(quarters, how="cross").sort("cell", "time", "offset")
    frame = frame.select(
        pl.col("time") + pl.col("offset"),
        "cell",
        requests=4e12 + attempts.cum_sum().over("cell"),
        granted=4e12 + successes.cum_sum().over("cell"),
    )
    config = {
        "read": {"resample": "1h", "cumulative": ["requests", "granted"]},
        "kpis": {"setup success rate": {"formula": "100 * 'granted' / 'requests'"}},
    }
    live = with_saved_model(watch, tmp_path, frame, config={"read": {"period": "15min"}}, **config)
    for first in (0, *range(24 * 15, 24 * 16, 4)):
        stop = first + 4 if first else 24 * 15
        rows = frame.filter(pl.col("time").is_between(at(first), at(stop), closed="left"))
        live.now = at(stop).timestamp()
        for name in ("requests", "granted"):
            live.drop(rows.select("time", "cell", name))
            live.attend(1, failing=() if first else ["scoring"])  # until it has both counters
    assert_same(live, frame, model=tmp_path / "model")
    assert live.only()["kpis"][0] == "setup success rate"


def test_a_new_unit_is_one_notice_and_no_storm(watch, tmp_path):
    network = Network(days=17)
    network.kpi["dl_volume_mb"][:, 24 * 15 + 6 :] /= 1000
    frame = network.frame()
    live = with_saved_model(watch, tmp_path, frame)
    live.feed(frame, SINCE, 24 * 17, every=8)
    live.restart()
    assert_same(live, frame, model=tmp_path / "model")
    assert live.only()["kind"] == "collection"


def test_real_cells_day_by_day(watch, tmp_path, shared_data):
    frame = kpiwatch.read(shared_data / "lte-cells").scan().collect()
    start = frame["time"].min() + timedelta(days=14)
    frame = frame.with_columns(pl.col("time") + (at(SINCE) - start))
    live = with_saved_model(watch, tmp_path, frame, detectors=["seasonal"])
    frame = frame.filter(pl.col("time") < at(24 * 28))
    live.feed(frame, SINCE, 24 * 28, every=24)
    assert_same(live, frame, model=tmp_path / "model")
