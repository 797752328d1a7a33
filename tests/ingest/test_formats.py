"""Every container gives the same panel."""

import gzip
import io
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from tests.ingest.exports import (
    CELLS,
    csv_text,
    expected,
    export,
    load,
    notes,
    refusal,
    save,
    values_in,
    zipped,
)

FRAME = export()
TEXT = csv_text(FRAME).encode()
LONG = FRAME.unpivot(index=["time", "cell"], variable_name="kpi")


def written(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


FILES = {
    "a.csv": TEXT,
    "a.tsv": csv_text(FRAME, separator="\t"),
    "long.csv": csv_text(LONG),
    "a.csv.gz": gzip.compress(TEXT),
    "a[1].parquet": written(FRAME.write_parquet),
    "a.xlsx": written(FRAME.write_excel),
    "no suffix": TEXT,
    "a.zip": zipped(
        {
            "x/1.csv.gz": gzip.compress(csv_text(FRAME[:50]).encode()),
            "x/2.parquet": written(FRAME[50:100].write_parquet),
            "3.xlsx": written(FRAME[100:].write_excel),
            "__MACOSX/x/1.csv": b"\x00\x05\xff",
        }
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_file(tmp_path, name):
    dataset = load(save(tmp_path / name, FILES[name]))
    assert values_in(dataset) == expected(FRAME)
    assert dataset.elements["element"].to_list() == sorted(CELLS)


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.lazy(), LONG, [FRAME[:70], FRAME[70:]], FRAME.cast({"cell": pl.Categorical})],
)
def test_polars(frame):
    assert values_in(load(frame)) == expected(FRAME)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("time"),
        lambda frame: frame.set_index("time").rename_axis(None),
        lambda frame: frame.set_index(["cell", "time"]),
        lambda frame: frame.set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda frame: frame.astype({"cell": "category", "traffic": "Int64", "time": object}),
        lambda frame: frame.astype(str),
    ],
)
def test_pandas_needs_no_pyarrow(arrange, monkeypatch):
    monkeypatch.setattr("polars._dependencies._PYARROW_AVAILABLE", False)
    monkeypatch.delattr(pl, "from_pandas")
    with pd.option_context("mode.string_storage", "python"):
        frame = arrange(pd.DataFrame(FRAME.to_dict(as_series=False)))
        assert values_in(load(frame)) == expected(FRAME)


def test_pandas_series_with_a_gap():
    series = pd.Series([1, None, 3], pd.date_range("2024-01-01", periods=3, freq="5min"), "Int64")
    dataset = load(series.rename("calls"))
    assert dataset.scan().collect()["calls"].to_list() == [1, 3]
    assert (dataset.grid.step_seconds, dataset.grid.periods) == (300, 3)


def test_workbook_split_over_sheets_beside_a_log(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Cover").write_row(0, 0, ["Weekly report"])
        book.add_worksheet("Empty")
        FRAME[:60].write_excel(book, "first", position="B4")
        book.get_worksheet_by_name("first").write(0, 0, "Traffic by cell")
        FRAME[60:].write_excel(book, "second")
        FRAME.select("time", seconds=pl.lit(3))[:2].write_excel(book, "Export log")
    dataset = load(tmp_path / "a.xlsx")
    assert values_in(dataset) == expected(FRAME)
    assert "[Export log]: skipped" in notes(dataset)


def test_periods_append_and_groups_join(tmp_path):
    save(tmp_path / "traffic-1.csv", FRAME[:90].drop("success_rate"))
    save(tmp_path / "traffic-2.csv", FRAME[60:].select("time", CELL="cell", TRAFFIC="traffic"))
    save(
        tmp_path / "more" / "quality.csv",
        LONG.filter(kpi="success_rate").rename({"cell": "Cell Name"}),
    )
    found = values_in(load(tmp_path))
    assert found == expected(FRAME) == values_in(load(f"{tmp_path}/**/*.csv"))


@pytest.mark.parametrize("rule", [None, "sum"])
def test_a_file_given_twice_changes_nothing(tmp_path, rule):
    first, copy = save(tmp_path / "a.csv", TEXT), save(tmp_path / "b.csv", TEXT)
    packed = save(tmp_path / "c.csv.gz", gzip.compress(TEXT))
    assert values_in(load([first, first, copy, packed, tmp_path], duplicates=rule)) == expected(
        FRAME
    )


def test_the_order_of_files_does_not_matter(tmp_path):
    paths = [save(tmp_path / "a.csv", FRAME), save(tmp_path / "b.csv", export(1, seed=1))]
    assert values_in(load(paths)) == values_in(load(paths[::-1]))
    assert values_in(load(paths)) == expected(pl.concat([FRAME, export(1, seed=1)]))


def test_a_folder_holds_other_things(tmp_path):
    save(tmp_path / "kpis.csv", TEXT)
    save(tmp_path / "~$kpis.xlsx", b"\x07\xff")
    save(tmp_path / "readme.txt", "Exported on Monday\n")
    save(tmp_path / "map.png", b"\x89PNG")
    save(
        tmp_path / "labels.csv",
        "element,start,end,depth\n11,2024-02-01 03:00,2024-02-01 05:00,0.5\n",
    )
    save(
        tmp_path / "elements.csv",
        "element,site,on_air,height\n11,B,2019-05-01,30\n0011,A,2020-01-07,9\n",
    )
    save(tmp_path / "out" / "incidents.json", "[]")
    results = ("scores.parquet", "timeline.parquet")
    for number, name in enumerate(results):
        FRAME.select("time", element="cell", score=number).write_parquet(tmp_path / "out" / name)
    for data in (tmp_path, f"{tmp_path}/*"):
        dataset = load(data)
        assert values_in(dataset) == expected(FRAME)
        assert dataset.elements["site"].to_list() == ["A", None, "B"]
        assert "elements.csv: taken as the table of elements" in notes(dataset)
        for name in ("~$kpis.xlsx", "readme.txt", "labels.csv"):
            assert f"{name}: skipped" in notes(dataset)
        assert "scores.parquet and 1 more: skipped, as it is the result" in notes(dataset)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", TEXT.partition(b"\n")[0], "no rows"),
        ("a.csv", TEXT.partition(b"\n")[2], "no row of column names"),
        ("a.csv", "cell,traffic\na,1\n", "--time-column"),
        ("a.csv", "time,cell\n2024-01-01,a\n", "--kpi-columns"),
        ("a.csv", "time,x\n2024-01-01,NIL\n2024-01-02,\n", "no number"),
        ("a.csv", TEXT + b"2024-02-03 00:00:00,11,1,99,5\n", "line 146 has 5 fields"),
        ("a.csv", TEXT.replace(b",0012,", b',"0012,', 1), "quotation mark"),
        ("a.csv", TEXT.replace(b"0012", b"\xd8st"), "--encoding"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "it is a picture"),
        ("a.csv.gz", gzip.compress(TEXT)[:-40], "cannot be read"),
        ("a.zip", zipped({"a.csv": TEXT})[:-30], "cannot be read"),
        ("a.parquet", FILES["a[1].parquet"][:-30], "cannot be read"),
        ("a.xlsx", zipped({"xl/workbook.xml": b"<"}), "cannot be read"),
        ("a.xml", b"<?xml version='1.0'?><a/>", "XML"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, cause):
    message = refusal(save(tmp_path / name, content))
    assert message.startswith(str(tmp_path / name))
    assert cause in message


@pytest.mark.parametrize("method", ["ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"])
def test_damage_is_named_whatever_a_zip_is_compressed_with(tmp_path, method):
    content = bytearray(zipped({"a.csv": TEXT}, getattr(zipfile, method)))
    assert load(save(tmp_path / "whole.zip", bytes(content))).grid.periods > 1
    content[35:60] = b"\xff" * 25  # the member's first bytes
    assert "cannot be read" in refusal(save(tmp_path / "a.zip", bytes(content)))


def test_no_data(tmp_path):
    assert "no such file" in refusal(tmp_path / "*.csv")
    assert "holds no table" in refusal(tmp_path)
    assert "dict cannot be read" in refusal({"time": []})
    assert "none was given" in refusal([])
