"""Puts the parts together, and keeps them going."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kpiwatch.monitor import housekeeping
from kpiwatch.monitor.alerts.courier import Courier
from kpiwatch.monitor.alerts.receivers import receivers_of
from kpiwatch.monitor.duties import Duty, attend_until
from kpiwatch.monitor.incidents import feed
from kpiwatch.monitor.models.background import Training
from kpiwatch.monitor.models.succession import Succession, Trainer
from kpiwatch.monitor.previews import Previews
from kpiwatch.monitor.scoring import Scoring
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.sources.intake import Intake
from kpiwatch.monitor.sources.prometheus import Prometheus
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.database import Database, open_database
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import HOUR, TimeGrid

_PAUSE_SECONDS = 0.25
_LONGEST_FIRST_WAIT = 300  # for a history that is still being copied
_STOP_SECONDS = 20


class Monitor:
    def __init__(
        self, workspace: Workspace, database: Database, public_url: str, trainer: Trainer
    ) -> None:
        self.workspace, self.database, chosen = workspace, database, workspace.settings.monitor
        self.measurements = Measurements(workspace)
        self.intake = Intake(workspace, database, self.measurements)
        self.scoring = Scoring(workspace, database, self.measurements)
        self.succession = Succession(self.scoring, trainer)
        self.previews = Previews(self.scoring)
        given = workspace, database, self.measurements, self.intake
        self.prometheus = [Prometheus(each, *given) for each in chosen.prometheus]
        self.couriers = [Courier(r, workspace, database, public_url) for r in receivers_of(chosen)]
        self._started_at = self._calm_at = workspace.clock()
        self._is_receiving, self._is_untidy = False, True
        clock = workspace.clock
        self.lanes = [
            *(
                [Duty(f"prometheus {e.remote.address}", e.poll, clock, 2, False)]
                for e in self.prometheus
            ),
            [
                Duty("inbox", self._receive, clock),
                Duty("scoring", self._score, clock),
                Duty("files", self._tidy_files, clock),
                Duty("models", self._tend_models, clock),
            ],
            [
                Duty("feed", self._watch_feed, clock, 1),
                Duty("retention", self._tidy_rows, clock, HOUR),
            ],
            *([Duty(each.receiver.name, each.deliver, clock, 0, False)] for each in self.couriers),
        ]

    @property
    def duties(self) -> list[Duty]:
        return [*lane for lane in self.lanes]

    @property
    def grid(self) -> TimeGrid | None:
        """On which incidents lie."""
        kept = self.scoring.kept
        return kept.model.manifest.history if kept else None

    def attend(self) -> None:
        """Every duty once, in this thread."""
        for duty in self.duties:
            duty.attend()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Each lane has a thread, so that a server that hangs holds up nothing else."""
        stop = threading.Event()
        threads = [
            threading.Thread(target=attend_until, args=(stop, lane, _PAUSE_SECONDS), daemon=True)
            for lane in self.lanes
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(_STOP_SECONDS)

    def close(self) -> None:
        self.succession.stop()
        for remote in (
            *(e.remote for e in self.prometheus),
            *(e.receiver.remote for e in self.couriers),
        ):
            remote.close()

    def _receive(self) -> None:
        self._is_receiving = self.intake.poll()

    def _score(self) -> None:
        now = self.workspace.clock()
        if any(each.is_backfilling for each in self.prometheus):
            return
        if not self._is_receiving:
            self._calm_at = now
        if not self._is_receiving or now - self._calm_at > _LONGEST_FIRST_WAIT:
            self.succession.begin()
        self._is_untidy |= self.scoring.step()

    def _tend_models(self) -> None:
        if self.succession.tend():
            self._is_untidy |= self.scoring.step()

    def _tidy_files(self) -> None:
        if self._is_untidy:
            housekeeping.tidy_files(self.scoring, self.succession.is_training)
            self._is_untidy = False

    def _tidy_rows(self) -> None:
        with self.database.writing() as connection:
            names = [each.receiver.name for each in self.couriers]
            housekeeping.tidy_rows(connection, self.workspace, names)

    def _watch_feed(self) -> None:
        """Senders could deliver nothing while the monitor was down, so that time is not counted."""
        with self.database.reading() as connection:
            position = facts.position(connection)
        if (
            not (grid := self.grid)
            or not (watermark := position.watermark)
            or not position.advanced_at
        ):
            return
        waited = self.workspace.clock() - max(position.advanced_at, self._started_at)
        if waited > feed.patience(self.workspace, position, grid.step_seconds):
            with self.database.writing() as connection:
                if facts.position(connection) == position:
                    feed.stopped(
                        connection, self.workspace, position, grid.spanning(watermark, watermark)
                    )


@contextmanager
def open_monitor(
    workspace: Workspace, public_url: str, trainer: Trainer = Training
) -> Iterator[Monitor]:
    """The workspace has been claimed. `public_url` is where alerts link to."""
    with (
        open_database(workspace) as database,
        closing(Monitor(workspace, database, public_url, trainer)) as monitor,
    ):
        yield monitor
