"""Compares what a receiver has been told with what is so, and queues the difference.

`alerts` holds what it will believe once it has had all that is waiting.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from kpiwatch.incidents.records import Severity
from kpiwatch.monitor.alerts.mutes import muted
from kpiwatch.monitor.alerts.receivers import Notice, Receiver, in_brief
from kpiwatch.monitor.incidents.queries import place_of, shown, stored
from kpiwatch.monitor.store.schema import alerts, incidents, outbox
from kpiwatch.monitor.workspace import Workspace

type Labels = dict[str, str]


@dataclass(frozen=True)
class Outbox:
    connection: Connection
    receiver: Receiver
    workspace: Workspace
    public_url: str

    def differences(self) -> list[tuple[str, str | None]]:
        """The incidents of which it must hear, each with its severity, or None if it is over."""
        told = {each.incident: each.severity for each in self._told()}
        firing = select(incidents.c.id, incidents.c.alert).where(incidents.c.alert.is_not(None))
        wanted = {
            id_: own for id_, own in self.connection.execute(firing) if self.receiver.wants(own)
        }
        for incident in muted(self.connection, self.workspace.now()) & wanted.keys():
            # To a ticketing system, clearing it would say that the fault is over.
            wanted[incident] = None if self.receiver.repeats else told.get(incident)
        return [
            (n, wanted.get(n)) for n in sorted({*told, *wanted}) if wanted.get(n) != told.get(n)
        ]

    def queue(self, incident: str, severity: str | None) -> None:
        """A notice that is still waiting is out of date, and gives way."""
        is_ours = (alerts.c.receiver == self.receiver.name) & (alerts.c.incident == incident)
        told = self.connection.scalar(delete(alerts).where(is_ours).returning(alerts.c.labels))
        believed, is_unheard = self._beliefs(incident, told)
        row = self._incident(incident)
        labels = believed[-1] if believed else self._labels(row)
        if severity:
            labels = labels | {"severity": severity}
            belief = {"receiver": self.receiver.name, "incident": incident, "severity": severity}
            self.connection.execute(insert(alerts), belief | {"labels": labels})
        elif not believed:
            return
        event = "cleared" if not severity else "raised" if is_unheard else "changed"
        notice, now = self._notice(row, event, labels), self.workspace.now()
        notice.replaces = [each for each in believed if each != labels]
        self.connection.execute(
            insert(outbox),
            {"receiver": self.receiver.name, "incident": incident, "key": uuid.uuid4().hex}
            | {"notice": notice.model_dump(mode="json"), "believed": believed}
            | {"status": "waiting", "attempts": 0, "may_have_arrived": False}
            | {"made_at": now, "due_at": now},
        )

    def firing(self) -> list[Notice]:
        """Those that it has been told of, with today's figures."""
        waiting = set(self.connection.scalars(select(outbox.c.incident).where(self._is_waiting)))
        told = (each for each in self._told() if each.incident not in waiting)
        return [self._notice(self._incident(e.incident), "raised", e.labels) for e in told]

    def _beliefs(self, incident: str, told: Labels | None) -> tuple[list[Labels], bool]:
        """The labels under which it may be firing there, and whether it may not be at all."""
        dropping = update(outbox).where(self._is_waiting, outbox.c.incident == incident)
        stale = self.connection.execute(dropping.values(status="dropped").returning(outbox)).first()
        if stale is None:
            return ([told] if told else []), told is None
        event, labels, believed = stale.notice["event"], stale.notice["labels"], stale.believed
        is_unheard = event == "raised" or (event == "cleared" and stale.may_have_arrived)
        if stale.may_have_arrived and labels not in believed:
            believed = [*believed, labels]
        return believed, is_unheard

    @property
    def _is_waiting(self) -> ColumnElement[bool]:
        return (outbox.c.receiver == self.receiver.name) & (outbox.c.status == "waiting")

    def _told(self) -> Sequence[Row[Any]]:
        query = select(alerts).where(alerts.c.receiver == self.receiver.name)
        return self.connection.execute(query).all()

    def _incident(self, incident: str) -> Row[Any]:
        return stored(self.connection, incident)

    def _labels(self, row: Row[Any]) -> Labels:
        """They stay as they are when it is raised, as any change would page again."""
        labels = {"alertname": "KpiwatchIncident", "incident": row.id, "kind": row.kind}
        place = place_of(self.connection, row.id)
        place.pop("element", None)
        return self.receiver.chosen.labels | labels | place

    def _notice(self, row: Row[Any], event: Any, labels: Labels) -> Notice:
        return Notice(
            event=event,
            severity=Severity(labels["severity"]),
            labels=labels,
            incident=in_brief(shown(row, self.workspace.settings.timezone)),
            url=f"{self.public_url}/#incident/{row.id}",
            time=datetime.fromtimestamp(self.workspace.now(), UTC),
        )
