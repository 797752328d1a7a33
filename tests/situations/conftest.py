"""Each situation is written once, and run through Python, the command line and the monitor."""

import json
import tomllib
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, pairwise
from pathlib import Path

import polars as pl
import pytest
from sqlalchemy import func, select

import kpiwatch
from kpiwatch.cli import main
from kpiwatch.monitor.store.schema import spans

HISTORY = 14 * 24


@dataclass
class Run:
    """What a user finds in the output folder."""

    folder: Path

    @property
    def listed(self):
        return json.loads((self.folder / "incidents.json").read_text())

    @property
    def incidents(self):
        times = ("start", "end")
        return [
            one | {key: datetime.fromisoformat(one[key]) for key in times} for one in self.listed
        ]

    @property
    def faults(self):
        return [incident for incident in self.incidents if incident["kind"] != "demand"]

    @property
    def chronic(self):
        return pl.read_csv(self.folder / "chronic.csv").to_dicts()

    @property
    def scores(self):
        return pl.read_parquet(self.folder / "scores.parquet").sort("element", "time")

    @property
    def affected_periods(self):
        return self.scores["incident"].count()

    def only(self):
        assert len(self.incidents) == 1, [incident["summary"] for incident in self.incidents]
        return self.incidents[0]


class LiveRun(Run):
    """What the API gives of the days after the history, which came in three files."""

    def __init__(self, live, network, topology):
        self.since, periods, frame = network.times[HISTORY], len(network.times), network.frame()
        if topology:
            live.drop(network.elements())
        edges = [network.times[0], *network.times[HISTORY :: -((HISTORY - periods) // 3)]]
        for start, end in pairwise([*edges, network.times[-1] + timedelta(hours=1)]):
            live.now = end.timestamp()
            live.drop(frame.filter(pl.col("time").is_between(start, end, closed="left")))
            live.attend(1)
            live.attend(3 * 3600 * (live.judged_until != end))
        self.live = live

    @property
    def listed(self):
        return self.live.incidents(since=self.since.isoformat())

    @property
    def chronic(self):
        return self.live.get("/chronic")

    @property
    def scores(self):
        return self.live.scores().filter(pl.col("time") >= self.since)

    @property
    def affected_periods(self):
        with self.live.monitor.database.reading() as connection:
            hours = func.sum(spans.c.end - spans.c.start) / 3600
            listed = spans.c.incident.in_([each["id"] for each in self.listed])
            return connection.scalar(select(hours).where(listed))


@pytest.fixture(params=["python", "command line"])
def detect(request, tmp_path):
    """Run the main job on a `Network` or a frame. Keywords are options of both interfaces."""
    return _detector(request.param, tmp_path)


def _detector(interface, tmp_path):
    numbers = count()

    def run(data, topology=False, **options):
        out = tmp_path / f"run-{next(numbers)}"
        frame = data if isinstance(data, pl.DataFrame) else data.frame()
        if topology:
            data.elements().write_csv(options.setdefault("elements", tmp_path / "cells.csv"))
        if interface == "python":
            kpiwatch.detect(frame, out=out, **options)
        else:
            frame.write_csv(tmp_path / "export.csv")
            flags = [f"--{name}={value}" for name, value in options.items()]
            assert main(["detect", str(tmp_path / "export.csv"), "--out", str(out), *flags]) == 0
        print(*(f"{each['start']}: {each['summary']}" for each in Run(out).incidents), sep="\n")
        return Run(out)

    return run


def pytest_generate_tests(metafunc):
    if "judge" in metafunc.fixturenames:
        ways = ["python, looking back", "command line, since"]
        ways += ["monitor"] * getattr(metafunc.module, "ALSO_LIVE", False)
        metafunc.parametrize("judge", ways, indirect=True)


@pytest.fixture
def judge(request, tmp_path, watch):
    """Looking back, and as if live after two weeks of history; in some modules, really live."""
    interface, _, mode = request.param.partition(", ")
    detect = _detector(interface, tmp_path)

    def run(network, **options):
        if interface == "monitor":
            topology = options.pop("topology", False)
            config = tomllib.loads(options.pop("config").read_text()) if "config" in options else {}
            config |= {key: str(value) for key, value in options.items()}
            return LiveRun(watch(monitor={"retrain_days": 0}, **config), network, topology)
        if mode == "since":
            options["since"] = network.times[HISTORY].isoformat()
        return detect(network, **options)

    return run
