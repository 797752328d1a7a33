"""Slips in files and options that must not pass unnoticed."""

import os
from datetime import timedelta

import pytest

from kpiwatch.ingest import read
from kpiwatch.settings import Settings
from tests.ingest.exports import csv_text, expected, export, load, notes, refusal, save, values_in


@pytest.mark.parametrize("time_format", ["%F %T", "%s"])
def test_a_file_that_ends_in_mid_row_is_refused(tmp_path, time_format):
    text = csv_text(export(), datetime_format=time_format)
    cut = text[: text.rindex(",") - 2]
    assert "cut off" in refusal(save(tmp_path / "a.csv", cut))


@pytest.mark.parametrize("ending", ["", "\nTotal 144 Records", "\nSaved,2024-02-03"])
def test_a_last_line_without_a_break_is_no_cut(tmp_path, ending):
    path = save(tmp_path / "a.csv", csv_text(export()).rstrip() + ending)
    assert values_in(load(path)) == expected(export())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_with_or_without_a_mark(tmp_path, encoding):
    path = save(tmp_path / "a.txt", csv_text(export(), separator="\t").encode(encoding))
    assert values_in(load(path)) == expected(export())
    assert values_in(load(path, encoding=encoding)) == expected(export())


def test_json_is_called_json(tmp_path):
    assert "it is JSON" in refusal(save(tmp_path / "a.txt", export().write_json()))


def test_padding_and_wide_letters_make_no_new_element_or_kpi():
    long = export().unpivot(index=["time", "cell"], variable_name="kpi")
    long[0, "cell"], long[1, "kpi"] = "0011\0\0", "\uff54raffic"
    assert values_in(load(long)) == expected(export())


def test_an_ignored_column_that_does_not_exist_is_reported():
    long = export().unpivot(index=["time", "cell"], variable_name="kpi")
    for data in (export(), long):
        said = notes(load(data, ignore_columns=["Traffic", "trafic"]))
        assert "There is no 'trafic' to leave out" in said


def test_the_time_cannot_name_elements():
    assert "holds the time" in refusal(export(), element_columns=["time"])


def test_the_column_that_names_elements_can_be_their_site_too():
    elements = load(export().rename({"cell": "site"}), site_column="site").elements
    assert elements["site"].to_list() == elements["element"].to_list()


def test_numbered_gateways_are_elements():
    data = export(cells=(1, 2)).rename({"cell": "gateway"})
    assert load(data).elements["element"].to_list() == ["1", "2"]


def test_an_elements_file_takes_one_note_and_one_for_each_guess(tmp_path):
    path = save(tmp_path / "e.csv", "element,Site,band,cluster\n11,A,800,N\n")
    said = load(export(cells=["11"]), elements=path).account.notes
    assert [note for note in said if "e.csv" in note] == [
        f"{path}: the area is in 'cluster' (--area-column).",
        f"{path}: describes 1 element, named by 'element' (site, area, band).",
    ]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_called_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    assert "it is a pipe" in refusal(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("periods", "minutes", "step"),
    [(1, 60, 3600), (2, 120, 3600), (2, 15, 900), (2, 1440, 86400), (9, 120, 7200)],
)
def test_an_expected_period_holds_only_where_the_data_shows_none(periods, minutes, step):
    data = export(periods, timedelta(minutes=minutes))
    assert read(data, Settings(), expected_step=3600).grid.step_seconds == step
