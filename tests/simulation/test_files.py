import polars as pl
import pytest

from kpiwatch.errors import InputError
from kpiwatch.simulation import SIMULATION_FILES, simulate


def test_the_files_hold_the_simulation(tmp_path):
    calls = []
    simulation = simulate(
        tmp_path, 60, 8, timezone="Asia/Kolkata", progress=lambda *call: calls.append(call)
    )
    assert {path.name for path in tmp_path.iterdir()} == set(SIMULATION_FILES)
    assert pl.read_parquet(tmp_path / "kpis.parquet").equals(simulation.panel().to_frame())
    assert pl.read_csv(tmp_path / "elements.csv").equals(simulation.elements)
    labels = pl.read_csv(tmp_path / "labels.csv")
    assert labels.columns[:5] == ["element", "kpi", "start", "end", "kind"]
    assert labels["start"].str.ends_with(":00+05:30").all()
    assert labels["event"].n_unique() == len(simulation.faults)
    assert calls[-1] == ("Simulating", 60, 60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": 0}, "cells cannot be 0"),
        ({"cells": 100_001}, "1 to 100,000"),
        ({"days": 0}, "days cannot be 0"),
        ({"days": 10**9}, "1 to 833"),
        ({"cells": 100_000, "days": 365}, "1 to 104"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"step_minutes": 7}, "step of 7 minutes"),
        ({"timezone": "Mars"}, "not a time zone"),
    ],
)
def test_sizes_beyond_the_limits_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path / "out", **{"cells": 10, "days": 2} | options)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_simulation_leaves_nothing(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path / "out", 10, 2, progress=interrupt)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["kpis.parquet", "elements.csv", "labels.csv"])
def test_it_replaces_its_own_files_and_no_others(tmp_path, name):
    for seed in (0, 1):
        simulate(tmp_path / "twice", 3, 3, seed)
    (tmp_path / name).write_text("the only copy")
    with pytest.raises(InputError, match="was not simulated"):
        simulate(tmp_path, 3, 3)
    assert (tmp_path / name).read_text() == "the only copy"
