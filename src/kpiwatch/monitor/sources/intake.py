"""Takes files into the measurements, and tells the bad ones from the good."""

import logging
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import insert

from kpiwatch.errors import InputError, MachineError
from kpiwatch.ingest.account import counted, first_and_more
from kpiwatch.ingest.archives import DamagedError
from kpiwatch.ingest.readings import Delivery, lists_elements, read_counters
from kpiwatch.ingest.timeline import LoneTimeError
from kpiwatch.monitor.durable import move_durably
from kpiwatch.monitor.series.measurements import Measurements
from kpiwatch.monitor.sources.inbox import Inbox
from kpiwatch.monitor.sources.trial import check_parquet
from kpiwatch.monitor.store.database import Database
from kpiwatch.monitor.store.facts import fact, set_fact
from kpiwatch.monitor.store.schema import deliveries
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.settings import in_terms_of_config

_BATCH_FILES = 10_000
log = logging.getLogger(__name__)


class Intake:
    """A file leaves the inbox only once its rows are stored. Taking it twice does no harm."""

    def __init__(
        self, workspace: Workspace, database: Database, measurements: Measurements
    ) -> None:
        self._workspace, self._database, self._measurements = workspace, database, measurements
        self.inbox, self._lock = Inbox(workspace), threading.Lock()
        self._submitted_at = 0.0
        self.waiting: set[Path] = set()  # for others, with which they show the period

    def poll(self) -> bool:
        """Whether more files are on their way."""
        with self._lock:
            ready = self.inbox.ready()
            if set(ready) != self.waiting or self._measurements.step:
                self.waiting = set()
                for first in range(0, len(ready), _BATCH_FILES):
                    self._take(ready[first : first + _BATCH_FILES])
            quiet_for = self._workspace.clock() - self._submitted_at
            is_being_sent = quiet_for < self._workspace.settings.monitor.settle_seconds
            return is_being_sent or self.inbox.files > len(self.waiting)

    def submit(self, path: Path, is_own: bool = False) -> dict[str, Any]:
        """A file from outside the inbox, which is refused if it is bad. It is safe on return."""
        with self._lock:
            try:
                delivery = self._read([path], is_own)
            except LoneTimeError:
                move_durably(path, self._workspace.inbox / f"sent-{uuid.uuid4().hex}" / path.name)
                return {"rows": None, "notes": ["It waits for more, to show how long a period is."]}
            except InputError as error:
                if not lists_elements(path, self._workspace.settings):
                    cause, fix = map(in_terms_of_config, (error.cause, error.fix))
                    raise InputError("the body" if is_own else path.name, cause, fix) from error
                self._keep_as_topology(path)
                return {"rows": None, "notes": ["It is taken as a table of elements."]}
            self.accept(delivery, "api", path.name)
            self.inbox.archive([path])
            self._submitted_at = self._workspace.clock()
            notes = (note.replace(str(path), path.name) for note in delivery.account.notes)
            return {"rows": delivery.account.rows, "notes": list(map(in_terms_of_config, notes))}

    def accept(self, delivery: Delivery, source: str, name: str) -> None:
        self._measurements.add(delivery)
        grid, account = delivery.readings.grid, delivery.account
        problem = self._briefly(" ".join(account.warnings)) or None
        log.info("Took %s from %s.", counted(account.rows, "row"), name)
        if problem:
            log.warning("%s: %s", name, problem)
        span = {"start": grid.start, "end": grid.end}
        self._record(source, name, True, rows=account.rows, problem=problem, **span)

    def _take(self, paths: Sequence[Path]) -> None:
        """Files are read together, as `detect` would, and halved until the bad one is alone."""
        try:
            delivery = self._read(paths)
            self._sort_out(paths, delivery)
        except LoneTimeError:
            self.waiting.update(paths)
        except MachineError:
            raise
        except InputError as error:
            if len(paths) > 1:
                self._take(paths[: len(paths) // 2])
                self._take(paths[len(paths) // 2 :])
            elif lists_elements(paths[0], self._workspace.settings):
                self._keep_as_topology(paths[0])
            else:
                reason = f"{error.cause}. {error.fix}."
                self._reject(paths[0], reason, isinstance(error, DamagedError))

    def _sort_out(self, paths: Sequence[Path], delivery: Delivery) -> None:
        skipped = {each["source"]: each for each in delivery.account.lists.get("skipped", ())}
        bad = {name: each for name, each in skipped.items() if "a copy" not in each["reason"]}
        others = {*bad, *delivery.elements_tables}
        good = [path for path in paths if str(path) not in others]
        names = [self.inbox.name_of(path) for path in good or paths]
        self.accept(delivery, "inbox", first_and_more(names))
        self.inbox.archive(good)
        for path in paths:
            if str(path) in delivery.elements_tables:
                self._keep_as_topology(path)
            elif own := bad.get(str(path)):
                self._reject(path, f"{own['reason']}.", own["damaged"])

    def _read(self, paths: Sequence[Path], is_own: bool = False) -> Delivery:
        """What earlier files settled is a hint, which a file of another layout may not follow."""
        measurements, settings = self._measurements, self._workspace.settings
        if not is_own:
            check_parquet(paths, self._workspace.scratch)

        def read(*without: str) -> Delivery:
            hinted = measurements.hinted(settings, *without)
            try:
                return read_counters(paths, hinted, measurements.step, measurements.feed)
            except InputError, OSError, MemoryError:
                raise
            except Exception as error:  # one file must not block all that follow it
                log.exception("Reading %s failed.", paths[0].name)
                cause = f"reading it failed ({type(error).__name__})"
                raise InputError(paths[0], cause, "Report this as a bug") from error

        try:
            return read()
        except InputError:
            if len(paths) > 1 or not measurements.ledger:
                raise
        with suppress(InputError):
            return read("element_columns", "date_order")
        return read("element_columns")

    def _keep_as_topology(self, path: Path) -> None:
        self._record("inbox", self.inbox.name_of(path), True)
        self.inbox.keep_as_topology(path)

    def _reject(self, path: Path, reason: str, may_be_unfinished: bool) -> None:
        if not (may_be_unfinished and self.inbox.may_yet_grow(path)):
            name, reason = self.inbox.name_of(path), self._briefly(reason)
            self._record("inbox", name, False, problem=reason)
            self.inbox.reject(path, reason)
            log.warning("%s is set aside: %s", name, reason)

    def _briefly(self, text: str) -> str:
        return in_terms_of_config(text.replace(f"{self._workspace.inbox}/", "")[:2_000])

    def _record(self, source: str, name: str, is_accepted: bool, **more: Any) -> None:
        now = self._workspace.now()
        row = {"source": source, "name": name, "is_accepted": is_accepted, "rows": 0} | more
        with self._database.writing() as connection:
            connection.execute(insert(deliveries), row | {"made_at": now})
            if is_accepted:
                set_fact(
                    connection, "arrivals", (fact(connection, "arrivals") or {}) | {source: now}
                )
