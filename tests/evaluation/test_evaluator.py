import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.evaluation import evaluate
from kpiwatch.settings import Settings

HEADER = "element,kpi,start,end,kind\n"
LABELS = (
    "a,x,2024-01-01 02:00,2024-01-01 04:00,outage\n"
    "a,y,2024-01-01 03:30,2024-01-01 04:10,outage\n"  # overlaps the first, and touches 04:00
    "007,x,2024-01-01 09:00,2024-01-02 00:00,silent\n"  # runs past the end
    "a,x,2023-12-31 00:00,2024-01-01 00:00,outage\n"  # ends as the run starts
    "other,x,2024-01-01 02:00,2024-01-01 04:00,outage\n"
)


@pytest.fixture
def run(tmp_path):
    """Ten hours. I1 is on `a` at 03:00 and 05:00, and on `quiet` at 03:00."""
    start = datetime(2024, 1, 1, tzinfo=UTC)
    raised = {("a", 3), ("a", 5), ("quiet", 3)}
    rows = [
        {
            "time": start + timedelta(hours=hour),
            "element": element,
            "score": None if element == "007" else float(hour in (2, 3, 4)),
            "incident": "I1" if (element, hour) in raised else None,
        }
        for element in ("a", "007", "quiet")
        for hour in range(10)
    ]
    table = pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=0)
    table.write_parquet(tmp_path / "scores.parquet")
    return tmp_path


def evaluate_text(run, text, **settings):
    (run / "labels.csv").write_text(text)
    return evaluate(run, run / "labels.csv", Settings(**settings))


@pytest.mark.parametrize("chunk", [10, 1000])
def test_a_run_worked_out_on_paper(run, monkeypatch, chunk):
    monkeypatch.setattr("kpiwatch.evaluation.scores._POINTS_AT_A_TIME", chunk)
    found = json.loads(json.dumps(evaluate_text(run, HEADER + LABELS).to_dict()))
    shares = ("average_precision", "event_recall", "alarm_precision", "point_precision")
    assert [found["run"][name] for name in shares] == pytest.approx([0.55, 1 / 2, 1 / 2, 1 / 3])
    everything = [found["flag_everything"][name] for name in shares]
    assert everything == pytest.approx([0.2, 1, 2 / 3, 4 / 30])
    assert found["event_recall_by_kind"] == {"outage": 1, "silent": 0}
    counts = ("labels_used", "labels_of_other_elements", "labels_of_other_times")
    assert [found[name] for name in counts] == [3, 1, 1]


def test_the_random_baseline_flags_as_much_as_the_run_and_does_no_better_than_chance(tmp_path):
    minute = pl.int_range(50_000)
    pl.select(
        time=pl.from_epoch(minute * 60).dt.replace_time_zone("UTC").dt.offset_by("54y"),
        element=pl.lit("a"),
        score=-minute,
        incident=pl.when(minute < 500).then(pl.lit("I1")),
    ).write_parquet(tmp_path / "scores.parquet")
    found = evaluate_text(tmp_path, "element,start,end\na,2024-01-01 00:00,2024-01-04 11:20\n")
    assert found.run.average_precision == 1
    assert found.random.average_precision == pytest.approx(0.1, abs=0.01)
    assert found.random.alarm_periods == pytest.approx(500, rel=0.25)


def test_label_times_are_local_and_no_element_means_all(run):
    text = HEADER + ",,2024-01-01 04:00,2024-01-01 05:00,\n"
    found = evaluate_text(run, text, timezone="Europe/Oslo").run
    assert (found.events, found.events_found) == (3, 2)


def test_a_run_without_incidents_finds_nothing(run):
    scores = pl.read_parquet(run / "scores.parquet")
    scores.with_columns(incident=pl.lit(None, pl.String)).write_parquet(run / "scores.parquet")
    found = evaluate_text(run, HEADER + LABELS)
    assert (found.run.event_recall, found.run.alarm_precision, found.random.alarms) == (0, None, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "b,x,2024-01-01 02:00,2024-01-01 04:00,\n", r"elements \('b'\) is in the run"),
        (HEADER + "a,x,2023-01-01 02:00,2023-01-01 04:00,\n", "judged span, 2024-01-01T00:00"),
        ("site,start,end\nS1,2024-01-01 02:00,2024-01-01 04:00\n", "site but no element"),
        (HEADER, "labels.csv"),
    ],
)
def test_labels_that_do_not_fit_the_run_are_refused(run, text, message):
    with pytest.raises(InputError, match=message):
        evaluate_text(run, text)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "has no scores.parquet"),
        (lambda path: path.write_text("time,element"), "not a table of scores"),
        (lambda path: pl.DataFrame({"x": [1]}).write_parquet(path), "not a table of scores"),
        (lambda path: pl.read_parquet(path).clear().write_parquet(path), "has 0 elements"),
    ],
)
def test_a_folder_without_scores_is_refused(run, spoil, message):
    spoil(run / "scores.parquet")
    with pytest.raises(InputError, match=message):
        evaluate_text(run, HEADER + LABELS)
