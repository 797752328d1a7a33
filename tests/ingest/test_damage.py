"""Whatever is done to a file, the reader gives a data set or a message."""

from contextlib import suppress

import pytest

from kpiwatch.errors import InputError
from tests.ingest.damage import CASES, run_case

pytestmark = pytest.mark.filterwarnings("ignore::kpiwatch.InputWarning")


@pytest.mark.parametrize("name", CASES)
def test_damage_never_gives_a_traceback(tmp_path, name):
    for seed in range(10):
        with suppress(InputError):
            run_case(name, seed, tmp_path / str(seed))
