"""When a new model is due, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiwatch.incidents.findings import Findings
from kpiwatch.monitor.chunks import rescore_seconds
from kpiwatch.monitor.models.folders import Kept, what_is_learned_with
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.series.parts import Part
from kpiwatch.monitor.store.facts import Wish
from kpiwatch.panel import DAY, HOUR, TimeGrid
from kpiwatch.panel.statistics import ratio
from kpiwatch.pipeline.live import Watch

_YOUNG_SECONDS, _YOUNG_PERIODS = 7 * DAY, 28
_LEAST_HISTORY_PERIODS = 120  # which daily data needs more days for
_ENOUGH_SECONDS = 14 * DAY
_REST_SECONDS = HOUR  # on the wall clock, so that catching up is not slowed by training
_NEWCOMER_SECONDS, _NEWCOMER_PERIODS = 2 * DAY, 7
_LARGER_FLEET = 1.25
_DRIFT_SECONDS, _DRIFT_PERIODS = 2 * DAY, 4
_DRIFT_SIGMAS = 1.0
_DRIFT_ALARMS, _DRIFT_TIMES = 0.01, 3  # of all values, and times as many as before


def history_seconds(days: float, grid: TimeGrid) -> int:
    return max(int(days * DAY), _LEAST_HISTORY_PERIODS * grid.step_seconds)


def outdates_the_look(parts: Sequence[Part], kept: Kept, watermark: int) -> bool:
    """A look back has no checkpoint from which its last days could be judged again."""
    history = kept.model.manifest.history
    recent = watermark - rescore_seconds(kept.workspace.settings, history)
    return (
        not kept.notes.is_imported
        and recent < history.end
        and any(part.first < history.end and part.last >= recent for part in parts)
    )


@dataclass(frozen=True)
class Schedule:
    """`tried_until` is where the history of the last attempt ended, made at `tried_at`."""

    kept: Kept
    watch: Watch
    measurements: Measurements
    tried_until: int
    tried_at: int

    def history_start(self, end: int) -> int:
        """Of a model that learns until `end`."""
        days = self.kept.workspace.settings.monitor.history_days
        return max(end - history_seconds(days, self.watch.grid), self.oldest)

    def fresh_look(self) -> Wish | None:
        """What cannot wait, or cannot be compared with the model in use."""
        settings, history = self.kept.workspace.settings, self.kept.model.manifest.history
        if what_is_learned_with(settings) != self.kept.notes.config:
            return Wish(reason="The settings changed.", kind="look back")
        learned, stored = history.end - history.start, self.watch.grid.end - self.oldest
        is_young = learned < _YOUNG_SECONDS or history.periods < _YOUNG_PERIODS
        is_free = settings.monitor.retrain_days and not self.kept.notes.is_imported
        if is_young and is_free and stored >= 2 * learned:
            return Wish(reason="There is twice as much to learn from.", kind="look back")
        if is_free and history.start - self.history_start(self.watch.grid.end) >= learned:
            return Wish(reason="Much older history has come.", kind="look back")
        # As when a trial with a few cells is followed by the whole export.
        has_history = self.measurements.fleet.first_seen + self._to_be_learned <= history.end
        if is_free and has_history.sum() > _LARGER_FLEET * self.kept.notes.fleet_size:
            return Wish(reason="The history of many more elements has come.", kind="look back")
        return None

    def retraining(self) -> Wish | None:
        workspace, history = self.kept.workspace, self.kept.model.manifest.history
        until, days = self.kept.checkpoints()[0], workspace.settings.monitor.retrain_days
        if (
            not days
            or until - self.tried_until < DAY
            or workspace.now() - self.tried_at < _REST_SECONDS
            or until - self.oldest < min(history.end - history.start, _ENOUGH_SECONDS)
        ):
            return None
        if until - self.tried_until >= days * DAY:
            return Wish(reason="It was due.")
        if self._has_newcomers(until):
            return Wish(reason="There are new elements or KPIs.")
        drifted = drift(self.watch.findings[0])
        return Wish(reason=f"{drifted}.") if drifted else None

    @property
    def oldest(self) -> int:
        return self.measurements.table.oldest or self.watch.grid.start

    @property
    def _to_be_learned(self) -> int:
        """The seconds for which a newcomer must have reported."""
        return max(_NEWCOMER_SECONDS, _NEWCOMER_PERIODS * self.watch.grid.step_seconds)

    def _has_newcomers(self, until: int) -> bool:
        """That have had enough time since the last attempt to be learned."""
        ledger = self.measurements.ledger
        seen = np.append(
            self.measurements.fleet.first_seen, [*ledger.counters.values()] if ledger else []
        )
        ready = seen + self._to_be_learned
        return bool(((ready > self.tried_until) & (ready <= until)).any())


def drift(findings: Findings) -> str | None:
    """How the whole fleet's residuals have lately left what the model learned, if they have."""
    tally, periods = findings.tally, max(findings.grid.periods_in(_DRIFT_SECONDS), _DRIFT_PERIODS)
    if findings.grid.periods < 2 * periods:
        return None
    lately, before = slice(-periods, None), slice(-periods)
    bias = np.nan_to_num(ratio(tally.sigmas[lately].sum(axis=0), tally.judged[lately].sum(axis=0)))
    if abs(bias[worst := np.abs(bias).argmax()]) >= _DRIFT_SIGMAS:
        return f"{findings.kpis[worst].name} is {bias[worst]:+.1f} sigmas off across the network"
    alarms, values = findings.timeline.streams.alarms.sum(axis=0), tally.judged.sum(axis=1)
    now, then = (alarms[own].sum() / max(values[own].sum(), 1) for own in (lately, before))
    if now >= max(_DRIFT_ALARMS, _DRIFT_TIMES * then):
        return f"{now:.1%} of all values are out of range, against {then:.1%} before"
    return None
