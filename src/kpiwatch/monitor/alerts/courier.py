"""Delivers one receiver's outbox, at least once, and keeps Alertmanager's alerts from expiring."""

import logging
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, select, update

from kpiwatch.monitor.alerts.outbox import Outbox
from kpiwatch.monitor.alerts.receivers import Alertmanager, Notice, Receiver
from kpiwatch.monitor.endpoints import RemoteError
from kpiwatch.monitor.store.database import Database
from kpiwatch.monitor.store.schema import outbox
from kpiwatch.monitor.workspace import Workspace

_RESEND_SECONDS = 30
_LONGEST_PAUSE = 60
_AT_A_TIME = 50  # before it looks again at what is so
log = logging.getLogger(__name__)


@dataclass
class Courier:
    receiver: Receiver
    workspace: Workspace
    database: Database
    public_url: str
    _firing: list[Notice] = field(default_factory=list)
    _resent_at: int = 0

    def deliver(self) -> None:
        """The alerts that are firing are sent again also while the database is down."""
        try:
            while self._deliver_some():
                pass
        finally:
            self._resend()

    def _deliver_some(self) -> bool:
        self._bring_up_to_date()
        is_due = (outbox.c.status == "waiting") & (outbox.c.due_at <= self.workspace.now())
        query = select(outbox).where(is_due, outbox.c.receiver == self.receiver.name)
        with self.database.reading() as connection:
            due = connection.execute(
                query.order_by(outbox.c.due_at, outbox.c.id).limit(_AT_A_TIME)
            ).all()
        for row in due:
            self._send(row)
        return len(due) == _AT_A_TIME

    def _bring_up_to_date(self) -> None:
        with self.database.reading() as connection:
            differs = self._outbox(connection).differences()
        if differs:
            with self.database.writing() as connection:
                own = self._outbox(connection)
                for incident, severity in own.differences():
                    own.queue(incident, severity)
            changed = {incident for incident, _ in differs}
            self._firing = [each for each in self._firing if each.incident["id"] not in changed]

    def _send(self, row: Row[Any]) -> None:
        """That it may have arrived is noted first, as the process may not live to see it."""
        now, notice = self.workspace.now(), Notice.model_validate(row.notice)
        self._mark(row, attempts=row.attempts + 1, may_have_arrived=True)
        try:
            self.receiver.send(notice, row.key, now)
        except RemoteError as error:
            pause = min(2**row.attempts, _LONGEST_PAUSE)
            arrived = row.may_have_arrived or error.may_have_arrived
            self._mark(row, problem=str(error), due_at=now + pause, may_have_arrived=arrived)
            raise
        self._firing += [notice] * (self.receiver.repeats and notice.event != "cleared")
        self._mark(row, status="delivered", problem=None)
        log.info("Told %s of %s: %s.", self.receiver.name, row.incident, notice.event)

    def _resend(self) -> None:
        now = self.workspace.now()
        if isinstance(self.receiver, Alertmanager) and now - self._resent_at >= _RESEND_SECONDS:
            try:
                with self.database.reading() as connection:
                    self._firing = self._outbox(connection).firing()
            finally:
                self.receiver.keep_firing(self._firing, now)
                self._resent_at = now

    def _mark(self, row: Row[Any], **columns: Any) -> None:
        with self.database.writing() as connection:
            connection.execute(update(outbox).where(outbox.c.id == row.id), columns)

    def _outbox(self, connection: Connection) -> Outbox:
        return Outbox(connection, self.receiver, self.workspace, self.public_url)
