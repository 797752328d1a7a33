"""A monitor under a clock that tests move by hand, with its API and no threads."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import tomli_w
from fastapi.testclient import TestClient

from kpiwatch.monitor.models.background import attempt
from kpiwatch.monitor.monitor import open_monitor
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.web.app import create_app
from tests.network import MONDAY

on_both_stores = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def at(period):
    """The start of a period of `Network`."""
    return MONDAY + timedelta(hours=period)


def trained_at_once(job, workspace):
    verdict = attempt(job, workspace)
    return SimpleNamespace(verdict=lambda: verdict, cancel=lambda: None)


class Live:
    """`config` is that of kpiwatch.toml. The clock follows the data, unless a test sets it."""

    def __init__(self, folder, trainer=trained_at_once, **config):
        self.folder, self.trainer, self.config = folder, trainer, config
        self.now, self._numbers, self._stack = MONDAY.timestamp(), count(), ExitStack()
        self.start()

    def start(self):
        self.folder.mkdir(exist_ok=True)
        monitor = {"settle_seconds": 0} | self.config.get("monitor", {})
        (self.folder / "kpiwatch.toml").write_text(
            tomli_w.dumps(self.config | {"monitor": monitor})
        )
        self.workspace = replace(Workspace.at(self.folder), clock=lambda: self.now)
        with ExitStack() as stack:
            stack.enter_context(self.workspace.claimed())
            opened = open_monitor(self.workspace, "http://localhost", self.trainer)
            self.monitor = stack.enter_context(opened)
            self._stack = stack.pop_all()
        self._client = None

    def stop(self):
        self._stack.close()

    def restart(self, **config):
        self.stop()
        self.config |= config
        self.start()
        self.attend()

    @property
    def client(self):
        if self._client is None:
            client = TestClient(create_app(self.monitor), base_url="http://localhost/api/v1")
            self._client = self._stack.enter_context(client)
        return self._client

    def attend(self, seconds=0, failing=()):
        """Let the time pass, and do what is due. Only the duties that begin so may fail."""
        self.now += seconds
        self.monitor.attend()
        problems = {duty.name: duty.problem for duty in self.monitor.duties if duty.problem}
        assert all(name.startswith(tuple(failing)) for name in problems), problems
        return problems

    def drop(self, frame, name=None):
        path = self.workspace.inbox / (name or f"export-{next(self._numbers):05}.csv")
        frame.write_csv(path)
        return path

    def feed(self, frame, first, stop, every=None, failing=()):
        """These periods of a `Network`'s frame, so many to a file, each after the grace time."""
        every = every or stop - first
        for start in range(first, stop, every):
            end = min(start + every, stop)
            rows = frame.filter(pl.col("time").is_between(at(start), at(end), closed="left"))
            self.now = max(self.now, at(end).timestamp())
            if rows.height:
                self.drop(rows)
            self.attend(10, failing)
            if self.judged_until != at(end):
                self.attend(310, failing)

    def get(self, path, **query):
        response = self.client.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def do(self, method, path, **body):
        response = self.client.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def incidents(self, **query):
        return self.get("/incidents", **query)

    def only(self, **query):
        found = self.incidents(**query)
        assert len(found) == 1, [each["summary"] for each in found]
        return found[0]

    @property
    def judged_until(self):
        watch = self.monitor.scoring.watch
        return watch and datetime.fromtimestamp(watch.grid.end, MONDAY.tzinfo)

    def stored(self):
        """The measurements, in the shape of a `Network`'s frame."""
        rows = self.monitor.measurements.table.read(0, 2**40).sort("element", "time")
        time = pl.from_epoch("time").dt.replace_time_zone("UTC")
        counters = pl.selectors.starts_with("counter:").name.map(lambda name: name[8:])
        return rows.select(time, pl.col("element").alias("cell"), counters)

    def scores(self):
        """Of the findings that it still holds, as they were stored."""
        watch = self.monitor.scoring.watch
        names, grid = watch.findings[0].topology.names, watch.grid
        score = np.fmax.reduce([*self.monitor.scoring.judgements.scores(names, grid).values()])
        keys = pl.DataFrame({"element": names}).join(
            grid.times().to_frame(), how="cross", maintain_order="left_right"
        )
        return keys.select("time", "element", score=pl.Series(score.ravel(), nan_to_null=True))


def essence(incidents):
    """What makes two lists the same, whatever ids and states they have."""
    keys = "kind", "severity", "start", "end", "open", "elements", "maintenance"
    return [{key: each[key] for key in keys} | {"kpis": set(each["kpis"])} for each in incidents]
