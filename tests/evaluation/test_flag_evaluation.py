from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.evaluation import compare_flags, evaluate, random_flags

ELEMENTS, KPIS = ["a", "b", "c"], ["x", "y"]
TIMES = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(41)]
FIRST, SECOND, LABELS = np.random.default_rng(0).random((3, 3, 2, 40)) < 0.2
INCIDENTS = FIRST[:, :1]


def long(mask):
    rows = [
        (ELEMENTS[e], KPIS[k], TIMES[t], TIMES[t + 1], bool(on))
        for (e, k, t), on in np.ndenumerate(mask)
    ]
    return pl.DataFrame(rows, ["element", "kpi", "time", "end", "flagged"], orient="row")


SPANS = long(LABELS).filter("flagged").select("element", "kpi", "end", start="time")
WIDE = long(LABELS).pivot("kpi", index=["time", "element"], values="flagged")


@pytest.fixture
def run(tmp_path):
    scores = long(INCIDENTS).with_columns(score=0.0, incident=pl.when("flagged").then(pl.lit("I1")))
    scores.write_parquet(tmp_path / "scores.parquet")
    flags = {"first": FIRST, "second": SECOND}
    table = pl.concat(long(f).with_columns(detector=pl.lit(name)) for name, f in flags.items())
    table = table.sample(fraction=1, shuffle=True, seed=0).sort("kpi")
    table.write_parquet(tmp_path / "kpi_scores.parquet")
    return tmp_path


def assert_same(found, expected, aggregations=("macro", "micro", "union")):
    for measure, scores in expected.items():
        assert tuple(found[measure]) == aggregations
        for name in aggregations:
            assert found[measure][name].to_dict() == pytest.approx(scores[name].to_dict())


@pytest.mark.parametrize("labels", [SPANS, WIDE], ids=["spans", "wide"])
@pytest.mark.parametrize("chunk", [1, 160, 1000])
def test_a_run_scores_as_its_arrays_do(run, monkeypatch, chunk, labels):
    monkeypatch.setattr("kpiwatch.evaluation.scores._POINTS_AT_A_TIME", chunk)
    found = evaluate(run, labels)
    assert_same(found.flags.run["first"], compare_flags(FIRST, LABELS))
    assert_same(found.flags.run["second"], compare_flags(SECOND, LABELS))
    assert_same(found.flags.random, compare_flags(random_flags(LABELS), LABELS))
    assert found.flags.notes == found.label_notes == ()


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        (SPANS.drop("kpi"), "need labels that name their KPI"),
        (SPANS.with_columns(kpi=pl.lit("z")), "none of the labels' KPIs ('z')"),
    ],
)
def test_labels_without_the_runs_kpis_give_the_union(run, labels, why):
    found = evaluate(run, labels).flags
    assert_same(found.run["first"], compare_flags(FIRST, LABELS), ("union",))
    assert why in found.notes[0]


def test_without_kpi_scores_the_union_is_that_of_the_incidents(run):
    (run / "kpi_scores.parquet").unlink()
    found, union = evaluate(run, SPANS).flags, LABELS.any(axis=1, keepdims=True)
    assert_same(found.run["incidents"], compare_flags(INCIDENTS, union), ("union",))
    assert_same(found.random, compare_flags(random_flags(union), union), ("union",))
    assert "--kpi-scores" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "truth", "note"),
    [
        ("z", LABELS & [[True], [False]], "left out of these: 'z'"),
        (None, LABELS | LABELS[:, 1:], "Every KPI is marked by"),
    ],
)
def test_some_labels_name_another_kpi_or_none(run, name, truth, note):
    found = evaluate(run, SPANS.with_columns(pl.col("kpi").replace("y", name))).flags
    assert_same(found.run["first"], compare_flags(FIRST, truth))
    assert note in found.notes[0]


def test_periods_that_a_wide_table_lacks_are_reported(run):
    found = evaluate(run, WIDE.filter(~pl.col("time").dt.hour().is_between(16, 22)))
    assert "no row for 7 of the 40 judged periods" in found.label_notes[0]


def test_a_run_without_flags_scores_nothing(run):
    path = run / "kpi_scores.parquet"
    pl.read_parquet(path).with_columns(flagged=False).write_parquet(path)
    assert evaluate(run, SPANS).flags.run["first"]["affiliation"]["micro"].f1 == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop("flagged"), "not a table of scores"),
        (lambda table: table.clear(), "has no rows"),
        (lambda table: table.with_columns(element=pl.lit("z")), "that the run's scores lack"),
        (lambda table: table.with_columns(time="end"), "that the run's scores lack"),
    ],
)
def test_kpi_scores_that_are_not_this_runs_are_refused(run, spoil, message):
    path = run / "kpi_scores.parquet"
    spoil(pl.read_parquet(path)).write_parquet(path)
    with pytest.raises(InputError, match=f"kpi_scores.parquet: .*{message}"):
        evaluate(run, SPANS)
