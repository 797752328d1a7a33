"""What another sensitivity would have listed in the last weeks."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from kpiwatch.errors import InputError
from kpiwatch.incidents.records import Incident, Severity
from kpiwatch.monitor.incidents.entries import entries_of
from kpiwatch.monitor.incidents.matching import Footprint, match
from kpiwatch.monitor.scoring import Scoring
from kpiwatch.panel import DAY
from kpiwatch.report.plain import plain

_PROMPT_SECONDS = 0.05
_KEPT_SECONDS = 60
_EXAMPLES = 10


@dataclass
class Previews:
    """A large fleet's takes seconds, so it is made aside, one at a time, and asked for again."""

    scoring: Scoring
    _worker: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    _made: dict[float, tuple[float, Future[dict[str, Any]]]] = field(default_factory=dict)

    def of(self, sensitivity: float) -> dict[str, Any]:
        now = self.scoring.workspace.clock()
        if sensitivity not in self._made or now - self._made[sensitivity][0] > _KEPT_SECONDS:
            for _, stale in self._made.values():
                stale.cancel()
            self._made = {sensitivity: (now, self._worker.submit(self._make, sensitivity))}
        _, future = self._made.get(sensitivity, (now, Future()))
        if not wait([future], _PROMPT_SECONDS).done or future.cancelled():
            return {"is_ready": False}
        self._made = {}
        return {"is_ready": True} | future.result()

    def _make(self, sensitivity: float) -> dict[str, Any]:
        scoring, watch, kept = self.scoring, self.scoring.watch, self.scoring.kept
        if watch is None or kept is None:
            raise InputError("the workspace", "it has judged nothing yet", "Deliver some data")
        (orders, present), elements = scoring.orders.current(), scoring.measurements.elements()
        lists = [
            watch.listed(elements, kept.settings(own), orders)[0] for own in (present, sensitivity)
        ]
        before, after = (
            [Footprint(each.record["kind"], each.spans) for each in entries_of(own, watch.grid)]
            for own in lists
        )
        same = match(before, after, watch.grid.step_seconds).stored_of
        old, new = ([each.incident for each in own] for own in lists)
        return {
            "days": (watch.grid.end - watch.grid.start) / DAY,
            "present": _by_severity(old),
            "proposed": _by_severity(new),
            "gained": _examples(new, set(same)),
            "lost": _examples(old, set(same.values())),
        }


def _by_severity(incidents: list[Incident]) -> dict[str, int]:
    counts = Counter(each.severity for each in incidents)
    return {severity: counts[severity] for severity in Severity}


def _examples(incidents: list[Incident], in_both: set[int]) -> list[dict[str, Any]]:
    own = [each for place, each in enumerate(incidents) if place not in in_both][:_EXAMPLES]
    return [{"start": plain(e.start), "severity": e.severity, "summary": e.summary} for e in own]
