"""Each situation is written once, and run through Python and through the command line."""

import json
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

import polars as pl
import pytest

import kpiwatch
from kpiwatch.cli import main


@dataclass
class Run:
    """What a user finds in the output folder."""

    folder: Path

    @property
    def incidents(self):
        listed = json.loads((self.folder / "incidents.json").read_text())
        times = ("start", "end")
        return [one | {key: datetime.fromisoformat(one[key]) for key in times} for one in listed]

    @property
    def faults(self):
        return [incident for incident in self.incidents if incident["kind"] != "demand"]

    @property
    def chronic(self):
        return pl.read_csv(self.folder / "chronic.csv").to_dicts()

    @property
    def scores(self):
        return pl.read_parquet(self.folder / "scores.parquet").sort("element", "time")

    def only(self):
        assert len(self.incidents) == 1, [incident["summary"] for incident in self.incidents]
        return self.incidents[0]


@pytest.fixture(params=["python", "command line"])
def detect(request, tmp_path):
    """Run the main job on a `Network` or a frame. Keywords are options of both interfaces."""
    numbers = count()

    def run(data, topology=False, **options):
        out = tmp_path / f"run-{next(numbers)}"
        frame = data if isinstance(data, pl.DataFrame) else data.frame()
        if topology:
            data.elements().write_csv(options.setdefault("elements", tmp_path / "cells.csv"))
        if request.param == "python":
            kpiwatch.detect(frame, out=out, **options)
        else:
            frame.write_csv(tmp_path / "export.csv")
            flags = [f"--{name}={value}" for name, value in options.items()]
            assert main(["detect", str(tmp_path / "export.csv"), "--out", str(out), *flags]) == 0
        print(*(f"{each['start']}: {each['summary']}" for each in Run(out).incidents), sep="\n")
        return Run(out)

    return run


@pytest.fixture(params=["looking back", "since"])
def judge(request, detect):
    """As `detect`, both looking back and as it would live after two weeks of history."""

    def run(network, **options):
        if request.param == "since":
            options["since"] = network.times[14 * 24].isoformat()
        return detect(network, **options)

    return run
