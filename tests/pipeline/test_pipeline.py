"""The pipeline's promises: blocks and chunks do not matter, and odd data breaks nothing."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from kpiwatch.incidents.findings import Findings
from kpiwatch.incidents.listing import list_incidents
from kpiwatch.incidents.topology import Topology
from kpiwatch.panel.calendar import local_calendar
from kpiwatch.pipeline.planning import plan_detection, plan_fit
from kpiwatch.pipeline.run import run_detection, run_fit
from kpiwatch.settings import Settings
from tests.network import Network, cell, hours


def quiet(*_):
    pass


@pytest.fixture(scope="module")
def network():
    network = Network(12, 24)
    network.degrade(slice(3, 6), hours(21, 20, 9))
    network.scale_demand(7, slice(22 * 24 + 8, None), 0.3)
    network.absent[9, hours(22, 3, 5)] = network.absent[:, hours(23, 2, 2)] = True
    network.switch_off(10, hours(22, 12, 4))
    network.absent[10, hours(22, 11)] = True
    return network


def facts(incidents):
    return [
        (each.id, each.kind, each.end, each.open, each.elements, each.kpis) for each in incidents
    ]


@pytest.mark.parametrize("size", [1, 5])
def test_step_by_step_gives_the_scores_and_incidents_of_one_chunk(network, size):
    panel, first = network.panel(), 21 * 24
    model = run_fit([plan_fit(panel, "", Settings(), int(panel.grid.edges[first]))], quiet)
    live = panel.between(first, panel.grid.periods)
    plan = plan_detection(live, "", Settings(), None, model)
    whole = run_detection([plan], (), quiet)

    findings = Findings(Topology(live.elements), live.grid, live.kpis)
    known = model.knowledge_of(live.element_names)
    for start in range(0, live.grid.periods, size):
        chunk = live.between(start, min(start + size, live.grid.periods))
        judged, known = plan.judge.judge(known, chunk)
        findings.add(judged.piece(np.arange(12), start))
    thresholds = model.manifest.noise.thresholds(0.1)
    listed = list_incidents(findings, thresholds, local_calendar(live.grid), plan.windows)

    np.testing.assert_allclose(findings.score.ravel(), whole.scores["score"].to_numpy(), atol=1e-4)
    assert len(whole.incidents) == 5
    assert facts(placed.incident for placed in listed) == facts(whole.incidents)
    costs = [placed.incident.impact.service_hours for placed in listed]
    assert costs == pytest.approx([each.impact.service_hours for each in whole.incidents], rel=1e-4)


def test_the_size_of_blocks_does_not_matter(network, monkeypatch):
    def run():
        model = run_fit([plan_fit(network.panel(), "", Settings(), None)], quiet)
        shuffled = network.panel().take(np.random.default_rng(0).permutation(12))
        plans = [plan_detection(shuffled, "", Settings(), None, each) for each in (None, model)]
        return [run_detection([plan], (), quiet) for plan in plans]

    at_once = run()
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 20_000)
    for whole, in_blocks in zip(at_once, run(), strict=True):
        assert facts(in_blocks.incidents) == facts(whole.incidents)
        assert_frame_equal(in_blocks.scores, whole.scores, abs_tol=1e-4)
        np.testing.assert_array_equal(in_blocks.priority, whole.priority)


def test_kpi_scores_agree_with_the_timeline_and_the_data(network):
    result = kpiwatch.detect(network.frame())
    table = result.kpi_scores
    alarms = table.group_by("time").agg(pl.col("flagged").sum()).sort("time")["flagged"]
    assert alarms.to_list() == result.alarms.tolist()
    assert (result.alarms <= result.priority).all()
    assert (result.priority <= 5 * result.alarms).all()
    dead = table.filter(element=cell(10), kpi="availability", time=network.times[22 * 24 + 12])
    assert dead.select("detector", "actual", "expected", "flagged").row(0) == (
        "seasonal",
        0,
        100,
        True,
    )


def test_charts_show_the_fault_outside_a_band_that_holds_the_rest(network):
    result = kpiwatch.detect(network.frame(), since=network.times[21 * 24])
    (incident,) = (each for each in result.incidents if each.elements == (cell(7),))
    chart = result.charts[incident.id][0]
    during, known = chart.times >= incident.start.timestamp(), ~np.isnan(chart.actual)
    assert (chart.actual < chart.low)[during & known].all()
    assert ((chart.low < chart.actual) & (chart.actual < chart.high))[~during].mean() > 0.95


def test_a_model_fitted_across_a_change_of_unit_expects_the_new_one():
    network = Network()
    network.kpi["dl_volume_mb"][:, 18 * 24 :] /= 1000
    model = kpiwatch.fit(network.frame(), until=network.times[24 * 24])
    assert (
        kpiwatch.detect(network.frame(), model=model, since=network.times[24 * 24]).incidents == ()
    )


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({"timezone": "Asia/Tokyo"}, "timezone"),
        ({"read": {"resample": "2h"}}, "read.resample"),
        ({"kpis": {"users": {"role": "unknown"}}}, "kpis.users.role"),
    ],
)
def test_a_setting_of_reading_cannot_come_after_it(given, key):
    frame = Network(3, 4).frame()
    with pytest.raises(kpiwatch.InputError, match=f"^{key}: .*kpiwatch.read"):
        kpiwatch.detect(kpiwatch.read(frame), **given)
    assert_frame_equal(
        kpiwatch.detect(kpiwatch.read(frame, **given), **given).scores,
        kpiwatch.detect(frame, **given).scores,
    )


def test_what_was_read_keeps_its_country():
    data = kpiwatch.read(Network(3, 4).frame(), country="NO")
    assert kpiwatch.fit(data, detectors="seasonal").manifest.country == "NO"


def test_putting_up_with_more_false_incidents_gives_more():
    frame = Network(150, seed=3).frame()
    counts = [len(kpiwatch.detect(frame, false_incidents_per_day=n).incidents) for n in (0.01, 5)]
    assert counts[0] == 0
    assert 3 <= counts[1] <= 5 * 28


@pytest.mark.parametrize("seed", range(25))
def test_odd_data_gives_valid_output(seed, tmp_path):
    rng = np.random.default_rng(seed)
    step = rng.choice([300, 3600, 7200, 86400])
    periods = int(max(8, rng.integers(2, 9) * 86400 // step + rng.integers(0, 9)))
    cells = rng.choice([1, 2, 7])
    shape = (cells, periods)
    makers = [
        lambda: np.zeros(shape),
        lambda: np.full(shape, 100.0),
        lambda: rng.normal(size=shape) * 10.0 ** rng.integers(-20, 30),
        lambda: rng.poisson(rng.choice([0.05, 5, 1e6]), shape) * 1.0,
        lambda: 100 * (rng.random(shape) < 0.9),
        lambda: np.exp(rng.normal(0, 8, shape)),
        lambda: np.where(np.arange(periods) < periods / 2, 1e-3, 1e12) * np.ones(shape),
    ]
    names = [
        "volume_dl",
        "users",
        "availability",
        "drop_rate",
        "rrc_attempts",
        "rrc_successes",
        "x",
    ]
    columns = {}
    for name in rng.choice(names, rng.integers(1, len(names) + 1), replace=False):
        values = makers[rng.integers(len(makers))]().astype(float)
        values[rng.random(shape) < rng.choice([0, 0.1, 0.6])] = np.nan
        columns[str(name)] = values.ravel()
    element, period = np.indices(shape).reshape(2, -1)
    time = pl.from_epoch(pl.Series(1_767_225_600 + period * step))
    frame = pl.DataFrame({"time": time, "cell": [cell(number) for number in element], **columns})
    result = kpiwatch.detect(frame, out=tmp_path, kpi_scores=True)

    assert result.scores["score"].is_finite().all()
    listed = json.loads((tmp_path / "incidents.json").read_text())
    assert len({incident["id"] for incident in listed}) == len(listed)
    assert set(result.scores["incident"].drop_nulls()) <= {incident["id"] for incident in listed}
    for incident in result.incidents:
        assert incident.start < incident.end
        assert incident.elements
        assert np.isfinite(incident.impact.service_hours)
        assert " nan" not in incident.summary
        assert " inf" not in incident.summary


class TestSavedModels:
    @pytest.fixture
    def folder(self, network, tmp_path):
        kpiwatch.fit(network.frame(), out=tmp_path / "model", timezone="Asia/Tokyo", country="JP")
        return tmp_path / "model"

    def test_the_zone_comes_from_the_model(self, network, folder):
        assert kpiwatch.detect(network.frame(), model=folder).grid.timezone == "Asia/Tokyo"
        with pytest.raises(kpiwatch.InputError, match="the model is in Asia/Tokyo"):
            kpiwatch.detect(network.frame(), model=folder, timezone="UTC")

    def test_one_new_period_can_be_judged(self, network, folder):
        newest = network.frame().filter(time=network.times[-1])
        newest = newest.with_columns(pl.col("time").dt.offset_by("1h"))
        assert kpiwatch.detect(newest, model=folder).scores["score"].count() == 12

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda frame: frame.filter(pl.col("time").dt.hour() == 15), "periods of 1 day"),
            (
                lambda frame: frame.with_columns(cell="X" + pl.col("cell")),
                "none of the model's elements",
            ),
            (lambda frame: frame.select("time", "cell", other="users"), "none of the model's KPIs"),
        ],
    )
    def test_data_that_does_not_fit_is_refused(self, network, folder, change, message):
        with pytest.raises(kpiwatch.InputError, match=message):
            kpiwatch.detect(change(network.frame()), model=folder)

    @pytest.mark.parametrize(
        ("name", "content", "message"),
        [
            ("model.json", None, "model.json is missing"),
            ("model.json", b"{", "not a readable model"),
            ("model.json", b'{"format_version": 2}', "Upgrade kpiwatch"),
            ("block-00000.safetensors", None, "block-00000.safetensors is missing"),
            ("block-00000.safetensors", b"half written", "not a readable model"),
        ],
    )
    def test_a_damaged_one_is_refused(self, folder, name, content, message):
        (folder / name).unlink()
        if content:
            (folder / name).write_bytes(content)
        with pytest.raises(kpiwatch.InputError, match=message):
            kpiwatch.load_model(folder)


@pytest.mark.parametrize("folder", sorted(Path(__file__).with_name("models").iterdir()))
def test_a_model_of_every_format_still_opens_and_judges(folder):
    """Each was fitted on the first two weeks of this network, and is never written again."""
    network = Network(len(kpiwatch.load_model(folder).elements), 16)
    network.degrade(1, hours(15, 10, 4))
    network.scale_demand(1, hours(15, 10, 4), 0.3)
    (incident,) = kpiwatch.detect(network.frame(), model=folder, since="2026-01-19").incidents
    assert (incident.elements, incident.start) == ((cell(1),), network.times[15 * 24 + 10])
