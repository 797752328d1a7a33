"""A detector that judges by other elements, through `fit`, `detect` and `tune`."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kpiwatch
from tests.network import Network, cell, hours

SINCE = "2026-01-26"
QUICK = {"detectors": ["neighbours"], "training": {"steps": 80}}
PUBLISHED = {"preset": "c-anemon", "training": {"steps": 80}}
NOON = hours(23, 10, 8)


class Town(Network):
    """Sites in a row, each a sector of three cells."""

    def __init__(self, seed=0, prefix="C"):
        super().__init__(36, 27, seed)
        self.names = [name.replace("C", prefix) for name in self.names]

    def frame(self):
        place = {name: 50 + row // 3 / 200 for row, name in enumerate(self.names)}
        north = pl.col("cell").replace_strict(place)
        site = pl.col("cell").replace_strict(self.names, self.sites)
        return super().frame().with_columns(site=site, latitude=north, longitude=8.0)


@pytest.fixture(scope="module")
def model():
    return kpiwatch.fit(Town().frame(), until=SINCE, **QUICK)


def judged(town, model):
    return kpiwatch.detect(town.frame(), model=model, since=SINCE)


def test_a_crowd_is_quiet_and_a_cell_that_breaks_in_it_is_found(model):
    town = Town()
    town.scale_demand(slice(None), NOON, 2 + 3 * np.hanning(36)[:, None])
    assert judged(town, model).incidents == ()
    town.scale_demand(16, NOON, 0.15)
    (incident,) = judged(town, model).incidents
    assert (incident.kind, incident.elements, incident.kpis) == (
        "degradation",
        (cell(16),),
        ("users",),
    )
    assert incident.start == town.times[NOON.start]


def test_an_area_that_is_out_is_not_explained_away(model):
    town = Town()
    town.switch_off(slice(None), NOON)
    (incident,) = judged(town, model).incidents
    assert (incident.kind, len(incident.elements)) == ("outage", 36)


def test_silent_and_dead_neighbours_neither_raise_nor_hide_a_fault(model):
    town = Town()
    town.absent[12:15, NOON] = True
    town.switch_off([15, 17], NOON)
    town.scale_demand(16, NOON, 0.3)
    affected = {name for each in judged(town, model).incidents for name in each.elements}
    assert affected == set(map(cell, range(12, 18)))


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({16: 0.35}, "unexpected_variation"),
        ({16: 0.05}, "extreme_shift"),
        ({16: 0.3, 17: 1.6}, "handed_to_sibling"),
        ({16: 2.4, 17: 0.68, 15: 0.68}, "taken_from_sibling"),
        ({16: 0.25, 17: 0.6}, "unclassified"),
    ],
)
def test_a_long_anomaly_is_classed_by_its_sector(model, changes, pattern):
    town = Town()
    for row, factor in changes.items():
        town.scale_demand(row, NOON, factor)
    contexts = (each.context for each in judged(town, model).incidents)
    assert {each.element: each.pattern for each in contexts}[cell(16)] == pattern


def test_the_explanation_rebuilds_the_expectation(model):
    town = Town()
    town.scale_demand(slice(None), NOON, 3)
    town.scale_demand(16, hours(23, 12, 3), 0.1)
    result = judged(town, model)
    context, chart = result.incidents[0].context, result.charts[result.incidents[0].id][0]
    assert context.pattern is None  # too short to be classed
    weights = [each.weight for each in context.neighbours]
    assert weights == sorted(weights, reverse=True)
    assert 0.4 < sum(weights) <= 1
    heaviest = context.neighbours[0]
    assert heaviest.kilometres == pytest.approx(
        111.2 * abs(heaviest.latitude - context.latitude), abs=0.01
    )
    assert chart.stand_ins[0][0] == heaviest.element
    lines = np.mean([line for _, line in chart.stand_ins], axis=0)
    np.testing.assert_allclose(lines, chart.expected, rtol=0.3, atol=2)


@pytest.mark.parametrize("settings", [QUICK, PUBLISHED])
def test_a_saved_model_on_new_data_alone_judges_as_the_run_that_learns(
    settings, tmp_path, monkeypatch
):
    frame = Town().frame()
    learned = kpiwatch.detect(frame, since=SINCE, **settings).kpi_scores
    kpiwatch.fit(frame, out=tmp_path, until=SINCE, **settings)
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", 5_000)
    later = frame.filter(pl.col("time") >= Town().times[21 * 24]).drop("latitude", "longitude")
    loaded = kpiwatch.detect(later, model=tmp_path).kpi_scores
    assert_frame_equal(loaded, learned, rel_tol=1e-3, abs_tol=1e-3)


@pytest.mark.parametrize("since", [None, SINCE])
def test_a_model_runs_in_another_area(model, since):
    town = Town(seed=5, prefix="X")
    town.scale_demand(7, NOON, 0.3)
    result = kpiwatch.detect(town.frame(), model=model, since=since)
    assert [each.elements for each in result.incidents] == [("X007",)]
    assert result.scores["score"].is_not_null().mean() > 0.95


def test_a_fault_that_enters_the_context_is_not_taken_for_over():
    town = Town()
    town.scale_demand(16, slice(NOON.start, None), 0.2)
    result = kpiwatch.detect(town.frame(), since=SINCE, **PUBLISHED)
    (incident,) = (each for each in result.incidents if each.kind != "demand")
    assert incident.open
    assert "could not be judged" in incident.summary
    (entry,) = (each for each in result.not_judged if each.element == cell(16))
    assert "discarded, as the neighbours had not matched" in entry.reason
    longest = result.anomalous_periods.sort(pl.col("end") - pl.col("start"))[-1]
    assert (longest["element"].item(), longest["start"].item()) == (
        cell(16),
        town.times[NOON.start],
    )
    assert sum(result.distributions[2].counts[0][1]) > 0.7 * 36 * 27 * 24


@pytest.mark.parametrize("factor", [0, 0.3, 0.5])
def test_by_default_a_fault_that_lasts_stays_open(model, factor):
    town = Town()
    town.scale_demand(16, slice(24 * 21 + 10, None), factor)
    (incident,) = judged(town, model).incidents
    assert (incident.elements, incident.open) == ((cell(16),), True)


@pytest.mark.parametrize("since", [None, "2026-01-28"])
def test_after_a_long_gap_or_on_the_models_own_history_it_still_judges(since):
    town = Town()
    early = kpiwatch.fit(town.frame(), until="2026-01-29" if since else "2026-01-19", **QUICK)
    town.switch_off(16, NOON)
    later = town.frame().filter(pl.col("time") >= town.times[24 * (10 if since else 23)])
    result = kpiwatch.detect(later, model=early, since=since)
    assert [(each.kind, each.elements) for each in result.incidents] == [("outage", (cell(16),))]
    assert result.scores["score"].is_not_null().mean() > 0.9


def test_a_kpi_that_is_nearly_empty_or_negative_is_passed_over():
    frame = (
        Town()
        .frame()
        .with_columns(
            prb_util_dl=pl.when(pl.col("cell") == cell(0)).then(pl.col("users") / 2),
            prb_used_ul=pl.col("users") - 30,
        )
    )
    assert kpiwatch.fit(frame, **QUICK).manifest.kpis[0].name == "users"


def test_two_neighbours_are_enough_and_half_known_sectors_still_class(model):
    town = Town()
    town.scale_demand(16, NOON, 0.3)
    town.scale_demand(17, NOON, 1.6)
    frame = town.frame().with_columns(sector=pl.when(pl.col("cell") < cell(9)).then(pl.lit("A")))
    result = kpiwatch.detect(frame, model=model, since=SINCE)
    assert result.incidents[0].context.pattern == "handed_to_sibling"
    few = kpiwatch.detect(Town().frame(), since=SINCE, neighbours={"count": 2}, **QUICK)
    assert few.scores["score"].is_not_null().mean() > 0.7
    with pytest.raises(kpiwatch.InputError, match="would leave gaps"):
        kpiwatch.detect(frame, model=model, neighbours={"stride": 99})


def test_without_positions_it_says_what_stands_in():
    town = Network(8, 25)
    town.scale_demand(3, NOON, 0.3)
    result = kpiwatch.detect(town.frame(), **QUICK)
    assert [each.elements for each in result.incidents] == [(cell(3),)]
    assert any("most similar history" in note for note in result.notes)
    assert result.incidents[0].context.neighbours[0].kilometres is None


def test_a_model_keeps_its_neighbour_list_and_judges_the_kpis_asked_for(tmp_path):
    (tmp_path / "list.csv").write_text(
        "cell,neighbour\nC016,C000\nC016,C001\nC016,C035\nC016,C034\n"
    )
    chosen = {"file": tmp_path / "list.csv", "kpis": ["dl_volume_mb", "rrc_attempts"]}
    kpiwatch.fit(Town().frame(), out=tmp_path / "model", until=SINCE, neighbours=chosen, **QUICK)
    (tmp_path / "list.csv").unlink()
    town = Town()
    town.scale_demand(16, NOON, 0.2)
    (incident,) = judged(town, tmp_path / "model").incidents
    assert set(incident.kpis) == set(chosen["kpis"])
    assert {each.element for each in incident.context.neighbours} <= {*map(cell, (0, 1, 34, 35))}


@pytest.mark.parametrize("step", ["15m", "1d"])
def test_any_period_length(step):
    town = Town()
    town.scale_demand(16, hours(23, 0, 48), 0.25)
    frame = town.frame().select("time", "cell", "users", "latitude", "longitude")
    if step == "1d":
        frame = frame.group_by(pl.col("time").dt.truncate("1d"), "cell").mean()
    else:
        quarters = [
            frame.with_columns(pl.col("time") + pl.duration(minutes=15 * n)) for n in range(4)
        ]
        frame = pl.concat(quarters)
    assert kpiwatch.detect(frame, since=SINCE, **QUICK).incidents[0].elements == (cell(16),)


def test_it_can_be_tuned():
    tuned = kpiwatch.tune(Town().frame(), trials=2, detectors=["neighbours"], training={"steps": 5})
    assert "scaler_width" in tuned.settings["neighbours"]


@pytest.mark.parametrize(
    ("cells", "given", "message"),
    [
        (3, {}, "needs 4, and has 3"),
        (6, {"neighbours": {"kpis": ["prb"]}}, "lacks: 'prb'"),
        (6, {"neighbours": {"stride": 99}}, "would leave gaps"),
        (6, {"preset": "paper"}, "needs 192"),
        (6, {"preset": "mtad-gat"}, "has no preset"),
    ],
)
def test_what_cannot_work_is_refused(cells, given, message):
    with pytest.raises(kpiwatch.InputError, match=message):
        kpiwatch.detect(Network(cells, 6).frame(), **QUICK, **given)


@pytest.mark.parametrize(("factor", "kinds"), [(1e-3, ["collection"]), (1 / 8, []), (100, [])])
def test_a_change_of_unit_is_no_fault(model, factor, kinds):
    town = Town()
    town.kpi["users"][:, NOON.start :] *= factor
    assert [each.kind for each in judged(town, model).incidents] == kinds


@pytest.mark.parametrize("listed", [1, 2, 4])
def test_an_element_with_a_short_list_among_long_ones_is_judged(model, tmp_path, listed):
    town, file = Town(), tmp_path / "neighbours.csv"
    pairs = {"element": [cell(16)] * listed, "neighbour": town.names[17 : 17 + listed]}
    pl.DataFrame(pairs).write_csv(file)
    town.scale_demand(16, NOON, 0.2)
    result = kpiwatch.detect(town.frame(), model=model, since=SINCE, neighbours={"file": file})
    assert [each.elements for each in result.incidents] == [(cell(16),)]
    assert result.scores.filter(element=cell(16))["score"].null_count() == 0
