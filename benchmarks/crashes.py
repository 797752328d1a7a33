"""Kills the monitor at random moments while data, feedback and alerts flow, and counts the losses.

With KPIWATCH_DATABASE set to an empty database, it runs on PostgreSQL.
"""

import json
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import numpy as np
import polars as pl

import kpiwatch
from benchmarks.served import Served
from benchmarks.study import Options, Table
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import Panel
from kpiwatch.report.plain import plain
from kpiwatch.simulation import Scenario, Simulation

_HISTORY_DAYS, _MOST_DAYS = 14, 30
_PERIODS_PER_LIFE = 7
_LONGEST_LIFE = 3.0  # seconds, once it listens
_WORK = {"ingest": "sources/intake.py", "scoring": "monitor/scoring.py", "delivery": "in _send"}


class _Tickets(ThreadingHTTPServer):
    """A slow webhook."""

    def __init__(self) -> None:
        self.alarms, self.is_called = list[dict](), threading.Event()
        super().__init__(("127.0.0.1", 0), _Taker)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """The monitor was killed before it had the answer."""

    def pages_too_many(self) -> int:
        """A message that comes again under the same key is no second page."""
        firing, again = set(), 0
        for alarm in {each["notificationIdentifier"]: each for each in self.alarms}.values():
            again += alarm["notificationType"] == "raised" and alarm["alarmId"] in firing
            (firing.discard if alarm["notificationType"] == "cleared" else firing.add)(
                alarm["alarmId"]
            )
        return again

    def firing(self) -> set[str]:
        last = {each["alarmId"]: each["notificationType"] for each in self.alarms}
        return {name for name, event in last.items() if event != "cleared"}


class _Taker(BaseHTTPRequestHandler):
    server: _Tickets

    def do_POST(self) -> None:
        self.server.alarms.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.is_called.set()
        time.sleep(0.1)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class _Operator:
    """Delivers files and requests, some of them late, and gives feedback on what is listed."""

    def __init__(self, served: Served, panel: Panel, rng: np.random.Generator) -> None:
        self._served, self._rng, self._late = served, rng, list[pl.DataFrame]()
        self._rows = (panel.between(n, n + 1).to_frame() for n in range(panel.grid.periods))
        self.sent, self.seen, self.feedback = list[pl.DataFrame](), set[str](), dict[str, str]()

    def work(self, periods: int) -> None:
        for _, rows in zip(range(periods), self._rows, strict=False):
            late, self._late = self._late, [rows.tail(9)] * (self._rng.random() < 0.15)
            for part in (rows.head(-9) if self._late else rows, *late):
                self._deliver(part)
            with suppress(httpx2.TransportError):
                self._look()
            time.sleep(0.25)

    def finish(self) -> None:
        for part in self._late:
            self._deliver(part)

    def _deliver(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        self.sent.append(rows)
        with suppress(httpx2.TransportError):
            if self._rng.random() < 0.3:
                self._served.api.post("/measurements", content=rows.write_csv()).raise_for_status()
                return
        self._served.drop(rows, f"{len(self.sent)}.csv")

    def _look(self) -> None:
        listed = [each["id"] for each in self._served.api.get("/incidents").json()]
        self.seen.update(listed)
        for name in [each for each in listed if each not in self.feedback][:2]:
            given = self._served.api.put(
                f"/incidents/{name}/feedback", json={"verdict": "real_fault"}
            )
            self.feedback[given.raise_for_status().json()["id"]] = "real_fault"


def run(options: Options) -> Iterator[Table]:
    kills, rng, model = options.steps or 100, np.random.default_rng(0), options.scratch / "model"
    days = _HISTORY_DAYS + min(_MOST_DAYS, 1 + kills * _PERIODS_PER_LIFE // 24)
    simulation = Simulation(Scenario(options.cells or 1_500, days))
    simulation.elements.write_csv(elements := options.scratch / "elements.csv")
    panel, first = simulation.panel(), 24 * _HISTORY_DAYS
    kpiwatch.fit(panel.between(0, first).to_frame(), out=model, detectors=["seasonal"])
    tickets = _Tickets()
    monitor = {
        "model": str(model),
        "retrain_days": 0,
        "settle_seconds": 0,
        "page_within_hours": 1e6,
    }
    monitor["webhook"] = [{"url": f"http://127.0.0.1:{tickets.server_port}"}]
    served = Served(options.scratch / "workspace", elements=str(elements), monitor=monitor)
    operator, during = _Operator(served, panel.between(first, panel.grid.periods), rng), Counter()
    with closing(served):
        for _ in range(kills):
            during.update(_live_and_die(served, operator, tickets, rng))
        operator.finish()
        sent = pl.concat(operator.sent)
        served.start()
        served.until(
            lambda: served.status()["last_step_seconds"] and not served.status()["files_in_inbox"]
        )
        served.until_judged(int(sent["time"].max().timestamp()) + 3600)
        served.until(lambda: _is_at_rest(served))
        states = ["open", "acknowledged", "cleared", "merged", "withdrawn"]
        every = served.api.get("/incidents", params={"state": states, "limit": 10_000}).json()
    tickets.shutdown()
    stored = {each["id"]: each for each in every}
    listed = Counter(_essence(each) for each in every if each["state"] in states[:3])
    result = kpiwatch.detect(sent, model=model, elements=elements)
    expected = Counter(map(_essence, plain(result.incidents)))
    alerted = {each["id"] for each in every if each["alert"] not in (None, "warning")}
    yield Table(
        f"{kills} kills: " + ", ".join(f"{during[name]} during {name}" for name in _WORK),
        ("What", "Of", "Count"),
        [
            ("Rows lost or altered", sent.height, _rows_lost(served.workspace, sent)),
            (
                "Incidents of `detect` that are missing",
                expected.total(),
                (expected - listed).total(),
            ),
            ("Incidents doubled or otherwise extra", listed.total(), (listed - expected).total()),
            (
                "Ids that were seen and are gone",
                len(operator.seen),
                len(operator.seen - stored.keys()),
            ),
            (
                "Feedback lost",
                len(operator.feedback),
                sum(
                    stored.get(n, {}).get("feedback") != own for n, own in operator.feedback.items()
                ),
            ),
            (
                "Second pages for an alert that was firing",
                len(tickets.alarms),
                tickets.pages_too_many(),
            ),
            (
                "Alerts that the receiver has wrong at the end",
                len(alerted),
                len(alerted ^ tickets.firing()),
            ),
        ],
    )


def _live_and_die(
    served: Served, operator: _Operator, tickets: _Tickets, rng: np.random.Generator
) -> list[str]:
    """What it was doing. Deliveries are brief, so one that begins may bring the kill forward."""
    served.start()
    served.until(served.status)
    tickets.is_called.clear()
    working = threading.Thread(target=operator.work, args=[_PERIODS_PER_LIFE])
    life, at_delivery = rng.uniform(0, _LONGEST_LIFE), rng.random() < 0.4
    working.start()
    (tickets.is_called.wait if at_delivery else time.sleep)(_LONGEST_LIFE if at_delivery else life)
    served.process.send_signal(signal.SIGUSR1)
    time.sleep(0.003)
    served.close(signal.SIGKILL)
    working.join()
    return [name for name, frame in _WORK.items() if frame in served.log.read_text()]


def _is_at_rest(served: Served) -> bool:
    before = served.status()
    time.sleep(2)
    after = served.status()
    is_idle = not (after["files_in_inbox"] or after["receivers"][0]["waiting"])
    return is_idle and before["last_step_seconds"] == after["last_step_seconds"]


def _essence(incident: dict) -> tuple:
    return *(incident[key] for key in ("kind", "severity", "start", "end")), *sorted(
        incident["elements"]
    )


def _rows_lost(folder: Path, sent: pl.DataFrame) -> int:
    workspace = Workspace.at(folder)
    start, end = (int(each.timestamp()) for each in (sent["time"].min(), sent["time"].max()))
    stored = Measurements(workspace).dataset(start, end + 3600, workspace.settings).scan().collect()
    return sent.join(stored, sent.columns, "anti", nulls_equal=True).height
