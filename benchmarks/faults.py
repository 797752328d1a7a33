"""A simulated network: which planted faults are found, and at what price in false incidents."""

from collections.abc import Iterable, Iterator
from statistics import fmean

import numpy as np

import kpiwatch
from benchmarks.peers import detect_with
from benchmarks.study import Figure, Options
from kpiwatch.evaluation import read_scores
from kpiwatch.evaluation.measures import Alarms, Mask, measure
from kpiwatch.incidents.records import Kind
from kpiwatch.pipeline.result import Result
from kpiwatch.simulation import Event, Simulation, simulate

CELLS, DAYS, DAYS_OF_HISTORY = 12_000, 30, 14
PEER = "PyOD KNN"


def run(options: Options) -> Iterator[Figure]:
    simulation = simulate(options.scratch, options.cells or CELLS, DAYS)
    grid = simulation.scenario.grid
    data, elements = options.scratch / "kpis.parquet", options.scratch / "elements.csv"
    first = DAYS_OF_HISTORY * grid.periods_per_day
    since = grid.local_time(grid.edges[first]).isoformat()
    _, peer_alarms = detect_with(PEER, simulation.panel(), first)
    for title, judged_from, peer in (("causal", since, peer_alarms), ("looking back", None, None)):
        result = kpiwatch.detect(data, elements=elements, since=judged_from)
        yield from faults_found(f"simulated, {title}", simulation, result, peer)
        yield from false_incidents(f"simulated, {title}", simulation, result, peer)


def faults_found(
    title: str, simulation: Simulation, result: Result, peer: Alarms | None
) -> Iterator[Figure]:
    """A fault counts once, however many cells it hits, and only if it starts in the judged span."""
    table = read_scores(result.scan_scores())
    first = simulation.scenario.grid.periods_before(result.grid.start)
    kind_of_id = {incident.id: incident.kind for incident in result.incidents}
    kinds = [None, *(kind_of_id[id_] for id_ in table.incident_ids)]
    faults = [fault for fault in simulation.faults if fault.first >= first]
    brief = _faulty(simulation, [f for f in simulation.faults if f.cause.kind is not Kind.SHIFT])
    peer_name = "" if peer is None else PEER

    def main_alarm(alarms: Alarms, fault: Event) -> int:
        """The one that covers most of the fault; 0 if none touches it."""
        during = alarms[fault.cells, fault.first - first : fault.stop - first]
        if fault.cause.kind is Kind.SHIFT:  # not found just because an outage passed over it
            during = during[~brief[fault.cells, fault.first : fault.stop]]
        return int(np.bincount(during[during != 0], minlength=1).argmax())

    def recall(alarms: Alarms | None, among: list[Event]) -> float | None:
        return None if alarms is None else fmean(main_alarm(alarms, f) != 0 for f in among)

    groups = {"all faults": faults} | {k: [f for f in faults if f.cause.kind is k] for k in Kind}
    for name, group in groups.items():
        if group:
            recalls = recall(table.incidents, group), recall(peer, group)
            yield Figure(f"{title}: recall, {name} ({len(group)})", *recalls, peer_name)
    named = [(f.cause.kind, kinds[main_alarm(table.incidents, f)]) for f in faults]
    right = [given is planted for planted, given in named if given is not None]
    yield Figure(f"{title}: right kind, of those found", fmean(right) if right else None)


def false_incidents(
    title: str, simulation: Simulation, result: Result, peer: Alarms | None
) -> Iterator[Figure]:
    """Those that touch no fault. A `demand` notice claims none, so it is counted apart."""
    table = read_scores(result.scan_scores())
    truth = _faulty(simulation, simulation.faults)[:, -result.grid.periods :]
    days = result.grid.periods / result.grid.periods_per_day
    touching = np.unique(table.incidents[truth & (table.incidents != 0)])
    true = set(table.incident_ids.gather(touching - 1))
    unfounded = [incident.kind for incident in result.incidents if incident.id not in true]
    notices = unfounded.count(Kind.DEMAND)
    theirs = () if peer is None else (_false_alarms(peer, truth) / days, PEER)
    yield Figure(f"{title}: false incidents a day", (len(unfounded) - notices) / days, *theirs)
    yield Figure(f"{title}: demand notices a day", notices / days)


def _faulty(simulation: Simulation, faults: Iterable[Event]) -> Mask:
    truth = np.zeros((simulation.scenario.cells, simulation.scenario.grid.periods), np.bool_)
    for fault in faults:
        truth[fault.cells, fault.first : fault.stop] = True
    return truth


def _false_alarms(alarms: Alarms, truth: Mask) -> int:
    measures = measure(np.zeros(truth.shape), alarms, truth)
    return measures.alarms - measures.true_alarms
