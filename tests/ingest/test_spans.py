"""Label and maintenance files."""

import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest import read_spans
from kpiwatch.settings import load_settings
from tests.ingest.exports import save

TEN = 1_707_904_800  # 2024-02-14 10:00 UTC


def spans(tmp_path, text, **options):
    return read_spans(save(tmp_path / "s.csv", text), load_settings(**options))


@pytest.mark.parametrize(
    "text",
    [
        "element,start,end\n0011,2024-02-14 11:00,2024-02-14 13:00\n",
        "Work\n\nEnd Time;Cell;Start Time;Reason\n14.02.2024 13:00;0011;14.02.2024 11:00;x\n;;;\n",
        "element,start,end\n0011,2024-02-14T10:00Z,2024-02-14T13:00+01:00\nTotal,,\n",
    ],
)
def test_spellings(tmp_path, text):
    found = spans(tmp_path, text, timezone="Europe/Oslo")
    assert found.rows(named=True) == [{"element": "0011", "start": TEN, "end": TEN + 7200}]


def test_optional_columns(tmp_path):
    found = spans(tmp_path, "site,kpi,kind,start,end\nA,,Outage,2024-02-14 10:00,2024-02-15\n")
    assert found.columns == ["element", "start", "end", "kpi", "site", "kind"]
    assert found.row(0) == (None, TEN, TEN + 14 * 3600, None, "A", "outage")


def test_no_spans(tmp_path):
    found = spans(tmp_path, "element,start,end\n")
    assert found.is_empty()
    assert found.schema == {"element": pl.String, "start": pl.Int64, "end": pl.Int64}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("element,time\na,2024-01-01\n", "no columns `start` and `end`"),
        ("element,start,end\na,2024-01-02,2024-01-01\n", "is empty"),
        ("element,start,end\na,2024-01-02,\n", "in column `end` is not a time"),
        ("element,start,end\na,soon,later\n", "'soon' in column `start`"),
        ("element,start,end\na,01/02/2024,02/02/2024\n", "--date-order"),
        ("celle,start,end\na,2024-01-01,2024-01-02\n", "no column `element`"),
    ],
)
def test_a_bad_file(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        spans(tmp_path, text)
