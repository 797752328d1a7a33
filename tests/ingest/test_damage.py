"""Whatever is done to a file, the reader gives a data set or a message."""

import random
from contextlib import suppress

import pytest

from kpiwatch.errors import InputError
from kpiwatch.ingest import read_spans
from kpiwatch.settings import Settings
from tests.ingest.exports import csv_text, export, load, save

WIDE = export(8).with_columns(site=1, latitude=59.5, longitude=10.5)
LONG = export(6).unpivot(index=["time", "cell"], variable_name="kpi")
PIECES = [*',;\t"\n\r-/:.% 09x\0', "", ",,", "\n\n", "NIL", "Total", "1970", "9" * 25, "1e999", "é"]
PIECES += ["time", "cell", "hour", "value", "kpi", "id", "site", "end", "^.*$"]
READERS = {
    "wide": (csv_text(WIDE), load),
    "long": (csv_text(LONG), load),
    "elements": (
        "element,site,latitude,longitude\n0011,A,59.5,10.5\n11,B,60,11\n",
        lambda path: load(WIDE, elements=path),
    ),
    "spans": (
        "element,start,end,kind\n11,2024-02-01 03:00,2024-02-01 05:00,outage\n",
        lambda path: read_spans(path, Settings()),
    ),
}


def damaged(text, chance):
    for _ in range(chance.randint(1, 4)):
        at = int(len(text) * chance.random() ** 3)  # mostly near the header
        how = chance.random()
        if how < 0.1:
            text = text[:at]
        elif how < 0.4:
            text = text.replace(text[at : at + chance.randint(1, 6)] or "\n", chance.choice(PIECES))
        else:
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randint(0, 8) :]
    return text


@pytest.mark.parametrize("kind", READERS)
def test_damage_never_gives_a_traceback(tmp_path, kind):
    text, reader = READERS[kind]
    read = 0
    for seed in range(40):
        with suppress(InputError):
            reader(save(tmp_path / "a.csv", damaged(text, random.Random(seed))))
            read += 1
    assert 0 < read < 40
