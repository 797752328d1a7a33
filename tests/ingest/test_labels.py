"""Wide tables of labels, and the exports that they lie beside."""

import zipfile

import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest import read, read_labels
from kpiwatch.settings import Settings, load_settings
from tests.ingest.exports import save

TEN = 1_707_904_800  # 2024-02-14 10:00 UTC
SPANS = [(None, TEN, TEN + 600, "TS1"), (None, TEN + 900, TEN + 1200, "TS2")]


def wide(*rows, first=0, offset=""):
    times = (f"2024-02-14 10:{5 * n:02}:00{offset}" for n in range(first, 12))
    return "time,TS1,TS2\n" + "".join(f"{t},{row}\n" for t, row in zip(times, rows, strict=False))


def labels(tmp_path, text, **options):
    return read_labels(save(tmp_path / "labels.csv", text), load_settings(**options))


@pytest.mark.parametrize(
    "text",
    [
        wide("1,0", "1,0", "0,0", "0,1"),
        wide("1.0,0.0", "1.0,0.0", "0.0,0.0", "0.0,1.0", offset="+00:00"),
        wide("True,False", "TRUE,FALSE", "false,false", "false,true"),
        wide("1,", "1,", ",", ",1"),
        wide("1,0,seen", "1,0,", "0,0,", "0,1,seen").replace("TS2", "TS2,Comment"),
    ],
)
def test_spellings(tmp_path, text):
    assert labels(tmp_path, text).spans.rows() == SPANS


def test_times_mean_what_the_exports_do(tmp_path):
    text = wide("1,0", "0,0", "0,0")
    found = labels(tmp_path, text, timezone="Europe/Oslo", read={"time_marks": "end"})
    assert found.spans.rows() == [(None, TEN - 3900, TEN - 3600, "TS1")]


def test_an_event_runs_on_from_one_file_into_the_next(tmp_path):
    save(tmp_path / "labels_train.csv", wide("1,0"))
    save(tmp_path / "labels_test.csv", wide("1,0", "0,0", "0,1", first=1))
    found = read_labels(f"{tmp_path}/labels_*.csv", Settings())
    assert found.spans.rows() == SPANS
    assert found.covered.rows() == [(TEN, TEN + 1200)]


def test_both_layouts_in_an_archive_beside_the_data(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("data.csv", wide("0.3,7", "0.5,8"))
        archive.writestr("marks.csv", wide("1,0", "1,0", "0,0", "0,1"))
        archive.writestr("events.csv", "element,start,end\na,2024-02-14 10:00,2024-02-14 10:01\n")
    found = read_labels(tmp_path / "all.zip", Settings())
    assert found.spans.rows() == [("a", TEN, TEN + 60, None), *SPANS]
    assert "data.csv: skipped" in found.notes[0]


def test_what_the_reader_drops_is_reported(tmp_path):
    (note,) = labels(tmp_path, wide("1,0", "maybe,0", "0,0", "0,1")).notes
    assert "'maybe' in 'TS1'" in note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (wide("1,0", "0,2", "0,0"), "'TS2' is 2 at 2024-02-14T10:05"),
        (wide("0.3,7", "0.5,8"), "'TS1', 'TS2' are not 0 or 1"),
        (wide("1,0"), "same time.*a row for every period"),
        (wide(), "no rows"),
        ("TS1,TS2\n0,1\n1,1\n", "no time column.*element,start,end"),
        ("time,TS1\n01/02/2024 10:00,1\n01/02/2024 11:00,0\n", "--date-order"),
    ],
)
def test_a_bad_file(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv: .*{message}"):
        labels(tmp_path, text)


def test_no_file():
    with pytest.raises(InputError, match="labels: no file"):
        read_labels([], Settings())


def test_splits_of_an_export_are_one_element_and_their_labels_are_not_data(tmp_path):
    for first, split in [(0, "train"), (3, "val"), (6, "test")]:
        values = [f"{-n / 4},0.5" for n in range(first, first + 3)]
        save(tmp_path / f"data_{split}.csv", wide(*values, first=first))
        save(tmp_path / f"labels_{split}.csv", wide(*["0.0,1.0"] * 3, first=first, offset="+00:00"))
    dataset = read(tmp_path, Settings())
    assert (dataset.elements.height, dataset.grid.periods) == (1, 9)
    assert dataset.scan().collect()["TS1"].to_list() == [-n / 4 for n in range(9)]
    assert "and 2 more: skipped, as it holds labels" in " ".join(dataset.account.notes)
