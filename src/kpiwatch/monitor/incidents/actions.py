"""What an operator can do to an incident."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, update

from kpiwatch.errors import InputError
from kpiwatch.incidents.records import Kind
from kpiwatch.monitor.incidents.queries import stored
from kpiwatch.monitor.incidents.rows import change, note, spans_of
from kpiwatch.monitor.orders import FEEDBACK
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.facts import Wish
from kpiwatch.monitor.store.schema import baselines, incidents, labels

_HAVE_A_LEVEL = (Kind.DEGRADATION, Kind.SHIFT, Kind.DEMAND)


@dataclass
class Actions:
    """Each can be repeated without harm. One on a merged incident goes to the one it became."""

    connection: Connection
    incident: str
    now: int
    author: str | None = None

    def __post_init__(self) -> None:
        self._row: Row[Any] = stored(self.connection, self.incident)
        if self._row.merged_into:
            self._row = stored(self.connection, self._row.merged_into)
        self.incident = self._row.id
        self._watermark = facts.position(self.connection).watermark or 0

    def acknowledge(self, is_acknowledged: bool) -> None:
        if is_acknowledged != (self._row.acknowledged_at is not None):
            self._change(acknowledged_at=self.now if is_acknowledged else None)
            self._note("acknowledged" if is_acknowledged else "unacknowledged")

    def comment(self, text: str) -> None:
        self._note("comment", text)

    def give_feedback(self, feedback: str | None) -> None:
        """As a label, it is known from the next period on. A later one corrects it."""
        if feedback == self._row.feedback:
            return
        if feedback is None:
            self.connection.execute(delete(labels).where(labels.c.incident == self.incident))
        else:
            covered = spans_of(self.connection, incidents.c.id == self.incident)[self.incident]
            label = {"verdict": FEEDBACK[feedback], "confirmed": self._watermark, "spans": covered}
            self.connection.execute(insert(labels), label | {"incident": self.incident})
        self._change(feedback=feedback)
        self._note("feedback", feedback)

    def accept_baseline(self) -> None:
        """Its elements learn their level anew, from the next period on."""
        row = self._row
        if row.accepted_since is not None and not row.is_open:
            return
        if row.kind not in _HAVE_A_LEVEL or not row.is_open:
            cause = f"it is {row.state} and of the kind {row.kind}, and so has no new level"
            raise InputError(row.id, cause, "Accept an open degradation, shift or demand")
        since, names = self._watermark, row.record["elements"]
        baseline = {"incident": row.id, "since": since, "elements": names}
        self.connection.execute(insert(baselines), baseline)
        self._change(
            accepted_since=since, is_open=False, alert=None, record=row.record | {"open": False}
        )
        self._note("accepted")
        facts.ask_to_rescore(self.connection, since)

    def undo_baseline(self, oldest_checkpoint: int) -> None:
        """Where no checkpoint has the old level any more, a new model learns it again."""
        if self._row.accepted_since is None:
            return
        own = (baselines.c.incident == self.incident) & baselines.c.undone.is_(None)
        undoing = update(baselines).where(own).values(undone=self._watermark)
        since = min(self.connection.scalars(undoing.returning(baselines.c.since)))
        self._change(accepted_since=None)
        self._note("unaccepted")
        facts.ask_to_rescore(self.connection, since)
        if since < oldest_checkpoint:
            wish = Wish(reason="An accepted baseline was undone.", kind="replace")
            facts.set_fact(self.connection, "wish", wish)

    def _change(self, **columns: Any) -> None:
        change(self.connection, self.incident, **columns)

    def _note(self, kind: str, text: str | None = None) -> None:
        note(self.connection, self.incident, self.now, kind, text, self.author)
