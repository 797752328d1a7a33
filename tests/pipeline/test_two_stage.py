"""An online detector with labels, through `fit` and `detect`."""

from datetime import timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from river import metrics
from scipy.stats import mannwhitneyu

import kpiwatch
from kpiwatch.evaluation import evaluate
from kpiwatch.resources.budget import BLOCK_POINTS
from tests.core import Core, quarters
from tests.network import Network, cell, hours

TWO_STAGE = {"detectors": ["two-stage"]}
SINCE = "2026-01-19"


def listed(result):
    return sorted((each.kind.value, *each.elements) for each in result.incidents)


@pytest.fixture
def core():
    core = Core(4)
    core.lose(0, quarters(20), 0.6)
    core.lose(1, quarters(21), 0)
    core.lose(2, quarters(22), 0.6, elements=22)
    core.values[3, quarters(23, 8, 6)] = np.nan
    return core


FOUND = [("collection", "R02"), ("degradation", "R00"), ("outage", "R01"), ("silent", "R03")]


@pytest.mark.parametrize("since", [None, SINCE])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_its_verdicts_become_incidents(core, since, preset):
    result = kpiwatch.detect(core.frame(), since=since, preset=preset, **TWO_STAGE)
    assert listed(result) == FOUND
    by_kind = {each.kind: each for each in result.incidents}
    failure, lost = by_kind["degradation"], by_kind["collection"]
    assert (failure.start, failure.end) == (core.times[1968], core.times[1976])
    assert (failure.severity, lost.severity) == ("major", "warning")
    assert "noElements was 38 against 60 expected" in lost.summary
    assert [chart.kpi for chart in result.charts[lost.id]] == ["bytesDL", "noElements", "noAPNs"]
    assert result.kpi_scores.filter("flagged")["element"].to_list() == ["R00"] * 8 + ["R01"] * 8
    assert result.prequential is None
    assert [each.kpi for each in result.not_judged if each.kpi] == []


def test_looking_back_it_finds_a_failure_in_the_warm_up():
    core = Core()
    core.lose(1, quarters(2), 0.5)
    assert listed(kpiwatch.detect(core.frame(), **TWO_STAGE)) == [("degradation", "R01")]


def test_a_region_that_keeps_failing_stays_on_the_list():
    core = Core(1)
    for day in range(10, 22, 2):
        core.lose(0, quarters(day), 0.5)
    assert len(kpiwatch.detect(core.frame(), **TWO_STAGE).incidents) == 6


def test_counts_under_other_names_are_given_their_role(core):
    frame = core.frame().rename({"noElements": "Knoten"}).drop("noAPNs")
    result = kpiwatch.detect(frame, kpis={"Knoten": {"role": "reporters"}}, **TWO_STAGE)
    assert listed(result) == FOUND


def test_other_detectors_take_no_count_of_reporters_for_a_fault():
    core = Core()
    core.lose(0, quarters(20), 1, elements=30, apns=200)
    assert kpiwatch.detect(core.frame()).incidents == ()


class Areas(Network):
    def __init__(self):
        super().__init__(36, sites_per_area=4)

    def frame(self):
        return (
            super().frame().with_columns(area=pl.col("cell").replace_strict(self.names, self.areas))
        )


@pytest.mark.parametrize("block_points", [BLOCK_POINTS, 672 * 2 * 2])
def test_it_sums_elements_by_region_and_counts_them(monkeypatch, block_points):
    monkeypatch.setattr("kpiwatch.resources.budget.BLOCK_POINTS", block_points)
    network = Areas()
    network.absent[:4, hours(20, 12, 3)] = True
    network.switch_off(slice(12, 16), hours(22, 12, 3))
    result = kpiwatch.detect(network.frame(), **TWO_STAGE)
    assert listed(result) == [("collection", "A0"), ("degradation", "A1")]
    sums = network.frame().group_by("area", "time").agg(pl.sum("dl_volume_mb"), pl.len())
    actual = result.kpi_scores.sort("kpi", "element", "time")["actual"]
    np.testing.assert_allclose(actual, sums.sort("area", "time")[:, 2:].to_numpy().T.ravel(), 1e-6)
    assert any("summed by area" in note for note in result.notes)


def test_work_excuses_a_region_only_if_it_is_on_all_of_it(tmp_path):
    network, file = Areas(), tmp_path / "work.csv"
    network.scale_demand(slice(0, 24), hours(22, 12, 3), 0.3)
    span = "2026-01-27 12:00,2026-01-27 15:00"
    file.write_text(f"element,area,start,end\n,A0,{span}\n{cell(12)},,{span}\n")
    result = kpiwatch.detect(network.frame(), maintenance=file, **TWO_STAGE)
    assert {each.elements: each.maintenance for each in result.incidents} == {
        ("A0",): True,
        ("A1",): False,
    }


@pytest.mark.parametrize("source", ["core", "areas"])
@pytest.mark.parametrize("preset", ["default", "paper-neural"])
def test_a_saved_model_goes_on_as_the_run_that_learns(core, tmp_path, source, preset):
    frame = (core if source == "core" else Areas()).frame()
    kpiwatch.fit(frame, out=tmp_path, until=SINCE, preset=preset, **TWO_STAGE)
    later = frame.filter(pl.nth(0) >= core.times[96 * 14])
    whole = kpiwatch.detect(frame, since=SINCE, preset=preset, **TWO_STAGE)
    assert_frame_equal(kpiwatch.detect(later, model=tmp_path).scores, whole.scores)
    with pytest.raises(kpiwatch.InputError, match="has encoding = 'rbf'"):
        kpiwatch.detect(later, model=tmp_path, two_stage={"encoding": "spline"})


def test_the_prequential_measures_are_rivers(tmp_path):
    core, rng, labels = Core(3, 40), np.random.default_rng(0), []
    truth = np.zeros(core.values.shape[:2], bool)
    for day in range(10, 38):
        region, event = day % 3, quarters(day, int(rng.integers(20)))
        core.lose(region, event, rng.uniform(0.7, 1))
        labels.append(core.label(region, event))
        truth[region, event] = day % 5 > 0
        if day % 5 == 0:
            labels.insert(0, core.label(region, event, "normal", days_late=30))
    result = kpiwatch.detect(core.frame(), labels=pl.DataFrame(labels), out=tmp_path, **TWO_STAGE)
    score = result.scores.sort("element", "time")["score"].to_numpy().reshape(3, -1)[:, 672:]
    curves = result.prequential.curves
    for row in (100, -1):
        known = core.times.index(curves["time"][row] - timedelta(minutes=15)) + 1
        failed, said = truth[:, 672:known].ravel(), score[:, : known - 672].ravel()
        theirs = metrics.MacroPrecision(), metrics.MacroRecall(), metrics.MacroF1()
        for metric in theirs:
            for pair in zip(failed.tolist(), (said >= 5).tolist(), strict=True):
                metric.update(*pair)
        pairs = failed.sum() * (~failed).sum()
        auc = mannwhitneyu(said[failed], said[~failed]).statistic / pairs
        assert curves.row(row)[1:4] == pytest.approx([metric.get() for metric in theirs])
        assert curves["auc"][row] == pytest.approx(auc, abs=1e-3)
        assert curves["false_positive_rate"][row] == pytest.approx((said[~failed] >= 5).mean())
    assert pl.read_csv(tmp_path / "prequential.csv").columns == curves.columns
    assert evaluate(tmp_path, pl.DataFrame(labels)).run.events == 22


def test_labels_of_the_warm_up_keep_stage_one_from_learning_it():
    core, damaged = Core(1), quarters(1, 0, 72)
    core.lose(0, damaged, 0.3)
    labels = pl.DataFrame([core.label(0, damaged, "artefact")])

    def miss(**given):
        scores = kpiwatch.detect(core.frame(), since="2026-01-12", **given, **TWO_STAGE).kpi_scores
        return (
            (scores.filter(kpi="bytesDL")[:288].select(pl.col("actual") / pl.col("expected")) - 1)
            .to_series()
            .abs()
            .mean()
        )

    assert miss(labels=labels) < 0.025 < miss()


@pytest.mark.parametrize(
    "text",
    [
        "element,start,end\nR00,2026-01-25 12:00,2026-01-25 14:00\n",
        "Region;Start;End;Verdict;Confirmed at\nR00;25.01.2026 12:00;25.01.2026 14:00;Failure;\n"
        "R02;27.01.2026 12:00;27.01.2026 14:00;ARTIFACT;28.01.2026 09:00\n",
        "element,start,end,kind\nR00,2026-01-25 12:00,2026-01-25 14:00,degradation\n"
        "R02,2026-01-27 12:00,2026-01-27 14:00,collection\nR77,2026-01-27,2026-01-28,outage\n",
    ],
)
def test_label_files_as_people_keep_them(core, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    result = kpiwatch.detect(core.frame(), labels=tmp_path / "labels.csv", **TWO_STAGE)
    first, *others = result.prequential.stories
    assert first.failures == ((core.times[1968].timestamp(), core.times[1976].timestamp()),)
    assert not any(story.failures for story in others)
    assert any("'R77'" in note for note in result.notes) == ("R77" in text)


def test_a_label_file_without_rows_is_no_error(core, tmp_path):
    (tmp_path / "labels.csv").write_text("element,start,end,verdict,confirmed_at\n")
    result = kpiwatch.detect(core.frame(), labels=tmp_path / "labels.csv", **TWO_STAGE)
    assert listed(result) == FOUND


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({"verdict": "maybe"}, {}, "'maybe' in column `verdict`"),
        ({"confirmed_at": "soon"}, {}, "'soon' in column `confirmed_at` is not a time"),
        ({"element": "Oslo"}, {}, "names 'Oslo', and the data has 'R00'"),
        ({}, {"detectors": ["seasonal"]}, "seasonal does not learn from labels"),
        ({}, {"two_stage": {"region": "county"}}, "region is 'county'"),
        ({}, {"two_stage": {"kpis": ["noAPNs"]}}, "or a count of reporters"),
        ({}, {"two_stage": {"horizon_days": 1}}, "beyond horizon_days"),
    ],
)
def test_what_cannot_work_is_refused(core, change, given, message):
    labels = pl.DataFrame([core.label(0, quarters(20)) | change])
    with pytest.raises(kpiwatch.InputError, match=message):
        kpiwatch.detect(core.frame(), labels=labels, **TWO_STAGE | given)


def spans(result):
    return [
        (each.kind.value, (each.end - each.start) / timedelta(hours=1)) for each in result.incidents
    ]


@pytest.mark.parametrize("since", [None, "2026-01-08", SINCE])
@pytest.mark.parametrize("weekend", [0.5, 0.8, 1.4])
def test_weekends_are_learned_though_the_warm_up_had_none(since, weekend):
    core = Core(days=42 if since else 14)
    core.lose(slice(None), np.arange(len(core.times)) // 96 % 7 >= 5, weekend)
    assert spans(kpiwatch.detect(core.frame(), since=since, **TWO_STAGE)) == []


@pytest.mark.parametrize(
    ("day", "days", "factor"), [(15, 2, 1.5), (15, 5, 1.3), (15, 45, 1.3), (3, 57, 1.3)]
)
def test_neither_growth_nor_the_end_of_a_surge_is_a_failure(day, days, factor):
    core = Core(days=60)
    core.lose(0, quarters(day, 0, 24 * days), factor)
    core.lose(0, quarters(50), 0.8)
    assert spans(kpiwatch.detect(core.frame(), **TWO_STAGE)) == [("degradation", 2)]


def test_a_reporter_that_stays_away_does_not_end_a_failure():
    core = Core(1)
    core.lose(0, quarters(15, 12, 72), 0.3, elements=1)
    assert spans(kpiwatch.detect(core.frame(), **TWO_STAGE)) == [("degradation", 72)]


@pytest.mark.parametrize(
    ("preset", "period", "column"),
    [*product(["default", "paper"], [0, 95, 1500], [0]), ("default", 1968, 1)],
)
def test_one_absurd_value_neither_raises_nor_hides_a_failure(preset, period, column):
    core = Core(1)
    core.values[0, period, column] *= 1e6 if column == 0 else 2
    core.lose(0, quarters(21), 0.5)
    found = kpiwatch.detect(core.frame(), preset=preset, **TWO_STAGE)
    assert spans(found) == [("degradation", 2)]


def test_a_region_that_begins_late_is_judged():
    core = Core()
    core.values[0, : 96 * 20] = np.nan
    core.lose(0, quarters(24), 0)
    assert spans(kpiwatch.detect(core.frame(), **TWO_STAGE)) == [("outage", 2)]


def test_counts_without_traffic_are_silence():
    core = Core()
    frame = core.frame()
    blank = (pl.col("region") == "R00") & (pl.col("dateTime") >= core.times[96 * 26])
    frame = frame.with_columns(bytesDL=pl.when(~blank).then("bytesDL"))
    assert spans(kpiwatch.detect(frame, **TWO_STAGE)) == [("silent", 48)]


def test_a_label_that_claims_to_be_early_changes_no_verdict_on_its_own_span():
    core, event = Core(1), quarters(20, 12, 6)
    core.lose(0, event, 0.9)
    labels = (pl.DataFrame([core.label(0, event, days_late=days)]) for days in (-0.75, 0))
    early, timely = (kpiwatch.detect(core.frame(), labels=each, **TWO_STAGE) for each in labels)
    assert_frame_equal(early.scores, timely.scores)


def test_a_correction_takes_back_a_new_baseline():
    core = Core(1)
    core.lose(0, quarters(15, 12, 120), 0.3)
    labels = [core.label(0, quarters(15), *each) for each in (("artefact", 1), ("failure", 1.1))]
    found = kpiwatch.detect(core.frame(), labels=pl.DataFrame(labels), **TWO_STAGE)
    assert max(each.end for each in found.incidents) == core.times[quarters(20).start]


def test_each_kpi_has_its_own_reporters():
    network, event = Areas(), hours(22, 12, 3)
    network.kpi["dl_volume_mb"][:12, event] *= 0.5
    network.kpi["users"][:5, event] = np.nan
    result = kpiwatch.detect(
        network.frame(), two_stage={"kpis": ["dl_volume_mb", "users"]}, **TWO_STAGE
    )
    assert listed(result) == [("degradation", "A0")]


@pytest.mark.parametrize("rows", [["A0,12:00"], [f"{cell(n)},11:{10 + n}" for n in range(12)]])
def test_work_may_name_a_region_or_all_of_its_elements(tmp_path, rows):
    network, file = Areas(), tmp_path / "work.csv"
    network.scale_demand(slice(0, 12), hours(22, 12, 3), 0.3)
    lines = (f"{row.replace(',', ',2026-01-27 ')},2026-01-27 15:00\n" for row in rows)
    file.write_text("element,start,end\n" + "".join(lines))
    (incident,) = kpiwatch.detect(network.frame(), maintenance=file, **TWO_STAGE).incidents
    assert incident.maintenance
