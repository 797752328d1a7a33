"""Whatever is done to a file, the reader gives a data set or a message."""

import io
import zipfile
from contextlib import suppress

import pytest

from kpiwatch.errors import InputError
from tests.ingest.damage import CASES, run_case
from tests.ingest.exports import refusal, save, zipped
from tests.ingest.vendors import workbook

pytestmark = pytest.mark.filterwarnings("ignore::kpiwatch.InputWarning")


@pytest.mark.parametrize("name", CASES)
def test_damage_never_gives_a_traceback(tmp_path, name):
    for seed in range(10):
        with suppress(InputError):
            run_case(name, seed, tmp_path / str(seed))


@pytest.mark.parametrize("column", ["Hsite", "NILF"])
def test_a_cell_far_beyond_the_last_column_is_refused_at_once(tmp_path, column):
    packed = zipfile.ZipFile(
        io.BytesIO(workbook({"A": [["time", "x"], *[["2024-01-01", 1]] * 40]}))
    )
    members = {
        name: packed.read(name).replace(b'"B31"', f'"{column}31"'.encode())
        for name in packed.namelist()
    }
    assert f"column {column.upper()}" in refusal(save(tmp_path / "a.xlsx", zipped(members)))
