"""Files as people and spreadsheets save them."""

import re

import polars as pl
import pytest

from kpiwatch.ingest import limits, reader
from kpiwatch.panel import Status
from tests.ingest.exports import (
    csv_text,
    expected,
    export,
    load,
    notes,
    refusal,
    save,
    values_in,
    whole,
)

FRAME = export()
TEXT = csv_text(FRAME)
HEADER, _, BODY = TEXT.partition("\n")
SEMICOLONS = TEXT.replace(",", ";")


SAME = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "bom": "\ufeff" + TEXT,
    "no last line end": TEXT.rstrip(),
    "semicolons": SEMICOLONS,
    "bars": TEXT.replace(",", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "decimal comma": SEMICOLONS.replace(".", ","),
    "quoted decimal comma": csv_text(FRAME, quote_style="always").replace(".", ","),
    "thousands commas": re.sub(r"(\d+)(\d{3})\.0", r'"\1,\2"', TEXT),
    "thousands points": re.sub(r"(\d+)(\d{3}),0;", r"\1.\2;", SEMICOLONS.replace(".", ",")),
    "thousands spaces": re.sub(r"(\d+)(\d{3})\.0", "\\1\u00a0\\2", TEXT),
    "percent signs": HEADER + "\n" + BODY.replace("\n", "%\n"),
    "spaces": TEXT.replace(",", " , "),
    "spaces before quotes": csv_text(FRAME, quote_style="always").replace(",", ", "),
    "headings": "TIME,Cell Name ,traffic\u00a0,success_rate\n" + BODY,
    "title": '\nCell report\nSave Time :2024-02-03 10:00:00\n"User, name",ola\n\n' + TEXT,
    "groups above the header": ",,Volume,Quality\n" + TEXT,
    "units": HEADER + "\n,,MB,%\n" + BODY,
    "empty rows": TEXT.replace("\n", "\n\n,,,\n", 9),
    "footer": TEXT + "Total,,123456,97.1\nTotal 144 Records\nMade 2024-02-03 by the exporter\n",
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "joined files": csv_text(FRAME[:70]) + csv_text(FRAME[70:]),
    "row numbers": csv_text(FRAME.with_row_index("")),
    "row ids": csv_text(FRAME.with_row_index("id")),
    "remarks": csv_text(FRAME.with_columns(remark=pl.format('a "b",\nc{}', pl.row_index()))),
    "reversed columns": csv_text(FRAME[:, ::-1]),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("batch_bytes", [limits.BATCH_BYTES, 2_500])
def test_same_as_the_clean_file(tmp_path, monkeypatch, name, batch_bytes):
    monkeypatch.setattr(limits, "BATCH_BYTES", batch_bytes)
    assert values_in(load(save(tmp_path / "a.csv", SAME[name]))) == expected(FRAME)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_named_encoding(tmp_path, encoding):
    frame = export(cells=["Tromsø"])
    path = save(tmp_path / "a.csv", csv_text(frame).encode(encoding))
    assert values_in(load(path, encoding=encoding)) == expected(frame)


def column(tmp_path, cells, separator=",", **options):
    rows = [f'2024-01-{day:02}{separator}"{cell}"' for day, cell in enumerate(cells, 1)]
    path = save(tmp_path / "a.csv", "\n".join([f"date{separator}x", *rows]))
    return [None if x != x else x for x in whole(load(path, **options)).values.ravel().tolist()]


def test_what_is_missing_is_never_zero(tmp_path):
    missing = ["NIL", "/0", "N/A", "-", "#DIV/0!", "", "inf", "-Infinity", "NaN", "null", "1e99"]
    assert column(tmp_path, ["1", *missing, "2"]) == [1, *[None] * len(missing), 2]


def test_spellings_of_numbers(tmp_path):
    cells = ["98%", " 1.5 ", "1e3", "(2)", "3-", "\u22124", "+5", "1'234", "\uff17", "1,23,456"]
    assert column(tmp_path, cells) == [98, 1.5, 1000, -2, -3, -4, 5, 1234, 7, 123456]


@pytest.mark.parametrize(
    ("cell", "separator", "point", "comma"),
    [("1,250", ",", 1250, 1.25), ("1.250", ";", 1.25, 1250)],
)
def test_an_ambiguous_mark_is_not_guessed(tmp_path, cell, separator, point, comma):
    with pytest.raises(ValueError, match="--decimal"):
        column(tmp_path, [cell, "987"], separator)
    assert column(tmp_path, [cell, "987"], separator, decimal="point") == [point, 987]
    assert column(tmp_path, [cell, "987"], separator, decimal="comma") == [comma, 987]


def test_mixed_marks_and_units_are_refused(tmp_path):
    with pytest.raises(ValueError, match="'2,5' in column 'x' has a decimal comma"):
        column(tmp_path, ["1.5", "1.25", "2,5"])
    with_units = FRAME.with_columns(traffic=pl.format("{} MB", "traffic"))
    assert "--ignore-columns" in refusal(with_units)
    assert [kpi.name for kpi in load(with_units, ignore_columns=["traffic"]).kpis] == [
        "success_rate"
    ]


def test_text_late_in_a_numeric_column(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 20_000)
    frame = export(1000)
    dataset = load(
        save(tmp_path / "a.csv", csv_text(frame) + "2024-03-13 16:00:00,11,broken,NIL\n")
    )
    assert values_in(dataset) == expected(frame)
    assert "1 cell of text as missing: 'broken' in 'traffic'" in notes(dataset)
    assert whole(dataset).status[2, -2:].tolist() == [Status.PRESENT, Status.ABSENT]


def test_awkward_headings(tmp_path):
    text = "time,cell,x,x,^a.*$,*,L.E-RAB (None),下行\n2024-01-01,a,1,2,3,4,5,6\n"
    table = load(save(tmp_path / "a.csv", text)).scan().collect()
    assert table.columns[2:] == ["x", "x (2)", "(^a.*$)", "(*)", "L.E-RAB (None)", "下行"]
    assert table.row(0)[2:] == (1, 2, 3, 4, 5, 6)


def test_columns_are_summarised_for_their_roles(tmp_path, monkeypatch):
    seen, describe = {}, reader.describe_kpis

    def spy(columns, *others):
        seen.update({summary.name: summary for summary in columns})
        return describe(columns, *others)

    monkeypatch.setattr(reader, "describe_kpis", spy)
    frame = FRAME.with_columns(
        again="traffic",
        shuffled=pl.col("traffic").reverse(),
        zero=0,
        nought=0,
        blank=None,
        share=pl.format("{}%", "success_rate"),
    )
    load(save(tmp_path / "a.csv", frame))
    same = {name: summary.same_as for name, summary in seen.items() if summary.same_as}
    assert same == {"again": "traffic", "share": "success_rate"}
    traffic, values = seen["traffic"], FRAME["traffic"]
    assert (traffic.minimum, traffic.maximum) == (values.min(), values.max())
    assert traffic.mean == pytest.approx(values.mean())
    assert [name for name in seen if seen[name].percent_sign] == ["share"]
    assert (traffic.whole_numbers, seen["share"].whole_numbers) == (True, False)
    assert seen["blank"].mean != seen["blank"].mean
