"""How fast the console's requests are answered for a large network, while it is being scored."""

import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from time import perf_counter

import numpy as np

from benchmarks.served import Served
from benchmarks.study import Figure, Options, Table
from kpiwatch.panel import DAY, Panel
from kpiwatch.settings import Role
from kpiwatch.simulation import Scenario, Simulation

_DAYS, _LIVE_DAYS, _ROUNDS = 90, 6, 60
_OUTAGES_PER_CELL = 0.75  # beyond the simulator's own, which alone give about 3,000 incidents
_BUDGET_MS, _REPORT_MB = 200, 20


def run(options: Options) -> Iterator[Figure | Table]:
    simulation = Simulation(Scenario(options.cells or 12_000, _DAYS + _LIVE_DAYS))
    monitor = {"grace_minutes": 0, "settle_seconds": 0}
    served, rng = Served(options.scratch / "workspace", monitor=monitor), np.random.default_rng(0)
    served.drop(simulation.elements, "elements.csv")
    newest = []
    for number, block in enumerate(simulation.blocks()):
        _plant_outages(block, rng)
        served.drop(block.between(0, 24 * _DAYS).to_frame(), f"history-{number}.parquet")
        newest.append(block.between(24 * _DAYS, block.grid.periods))
    live, inbox, out = Panel.join(newest), served.workspace / "inbox", options.scratch / "run"
    detect = ["detect", f"{inbox}/*.parquet", "--elements", inbox / "elements.csv", "--out", out]
    subprocess.run([sys.executable, "-m", "kpiwatch", *detect], check=True, capture_output=True)
    yield Figure(
        "report.html (MB)", (out / "report.html").stat().st_size / 1e6, _REPORT_MB, "the limit"
    )
    with closing(served):
        served.start()
        served.until_judged(live.grid.start)
        yield from measure(served, live, options.steps or _ROUNDS)


def measure(served: Served, live: Panel, rounds: int) -> Iterator[Figure | Table]:
    """Each period is delivered as soon as the one before is judged, so scoring never rests."""
    listed = served.api.get("/incidents", params={"limit": 10_000})
    incidents = [each for each in listed.json() if each["elements"]]
    rng, done, times = np.random.default_rng(1), threading.Event(), defaultdict(list)
    feeder = threading.Thread(target=_feed, args=(served, live, done))
    feeder.start()
    for number in range(rounds):
        # Every other one is from the top of the list, where the largest are.
        incident = incidents[rng.integers(len(incidents)) if number % 2 else number // 2]
        for name, path, query in _requests(served, incident, live):
            started = perf_counter()
            served.api.get(path, params=query).raise_for_status()
            times[name].append(1000 * (perf_counter() - started))
    if not feeder.is_alive():
        raise RuntimeError("The data ran out before the requests did. Give fewer --steps.")
    done.set()
    feeder.join()
    rows = [(name, *np.percentile(own, [50, 95]), max(own)) for name, own in times.items()]
    total = int(listed.headers["X-Total-Count"])
    title = f"{live.elements.height:,} sectors, {_DAYS} days, {total:,} incidents: milliseconds"
    yield Table(title, ("Request", "Median", "95th percentile", "Slowest"), rows)
    yield Figure("The worst 95th percentile (ms)", max(r[2] for r in rows), _BUDGET_MS, "the limit")


def _requests(served: Served, incident: dict, live: Panel) -> Iterator[tuple[str, str, dict]]:
    """As the views make them."""
    element, kpis, now = incident["elements"][0], [k.name for k in live.kpis], live.grid.start
    start, end = (datetime.fromisoformat(incident[key]).timestamp() for key in ("start", "end"))
    yield "Status", "/status", {}
    for days in (7, _DAYS):
        since = {"since": _iso(now - days * DAY)}
        yield f"Timeline, {days} days", "/console/timeline", since
        yield f"List, {days} days", "/console/incidents", since | {"sort": "urgency"}
    yield "Search", "/console/incidents", since | {"search": element, "sort": "urgency"}
    yield "Incident", f"/incidents/{incident['id']}", {}
    yield "Its heat map and map", f"/console/incidents/{incident['id']}", {}
    around = {"since": _iso(max(start - 2 * DAY, end - 28 * DAY)), "until": _iso(end + DAY)}
    charts = {"element": element, "kpi": kpis[:4], "last_week": True}
    yield "Its charts", "/console/series", charts | around
    yield "Find an element", "/console/elements", {"search": element[:-2]}
    yield "Element", "/console/element", {"name": element}
    others = served.api.get("/console/element", params={"name": element}).json()["others"]
    company = {"element": [element, *(each["element"] for each in others)], "kpi": kpis[0]}
    for days in (7, _DAYS):
        since, own = {"since": _iso(now - days * DAY)}, {"element": element, "kpi": kpis}
        yield f"Its KPIs, {days} days", "/console/series", own | since
        yield f"Its neighbours, {days} days", "/console/series", company | since
    yield "Chronic list", "/chronic", {}
    yield "Not judged", "/console/not-judged", {}
    for path in ("/deliveries", "/models", "/alerts", "/mutes", "/maintenance"):
        yield "Health's other lists", path, {}


def _feed(served: Served, live: Panel, done: threading.Event) -> None:
    for period in range(live.grid.periods):
        if done.is_set():
            return
        if (rows := live.between(period, period + 1).to_frame()).height:
            served.drop(rows, f"period-{period}.csv")
            served.until_judged(int(live.grid.edges[period + 1]))


def _plant_outages(block: Panel, rng: np.random.Generator) -> None:
    demand = [at for at, kpi in enumerate(block.kpis) if kpi.role in (Role.TRAFFIC, Role.LOAD)]
    for row in np.flatnonzero(rng.random(block.elements.height) < _OUTAGES_PER_CELL):
        first = 24 * rng.integers(_DAYS) + rng.integers(8, 19)
        block.values[row, first : first + rng.integers(2, 5), demand] = 0


def _iso(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).isoformat()
