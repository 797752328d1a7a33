"""What operators have said, gathered from the config and the database for the pipeline."""

from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection, select

from kpiwatch.errors import InputError
from kpiwatch.incidents.maintenance import NO_WINDOWS
from kpiwatch.incidents.records import Kind
from kpiwatch.ingest import read_spans
from kpiwatch.monitor.store import facts
from kpiwatch.monitor.store.database import Database
from kpiwatch.monitor.store.schema import baselines, incidents, labels, maintenance, spans
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.panel import DAY
from kpiwatch.pipeline.orders import Orders
from kpiwatch.settings import AcceptedBaseline, Verdict

FEEDBACK = {
    "real_fault": Verdict.FAILURE,
    "false_alarm": Verdict.NORMAL,
    "artefact": Verdict.ARTEFACT,
}
_WINDOWS = pl.Schema({**NO_WINDOWS.schema, "site": pl.String(), "area": pl.String()})
_LABELS = pl.Schema({**NO_WINDOWS.schema, "verdict": pl.String(), "confirmed_at": pl.Int64()})
_STILL_OF_USE = 400 * DAY


class OrderBook:
    def __init__(self, workspace: Workspace, database: Database) -> None:
        self._workspace, self._database = workspace, database
        self._of_file, self._file_changed = NO_WINDOWS, 0
        self.problem: str | None = None

    def current(self) -> tuple[Orders, float]:
        """Also the sensitivity, in false incidents a day."""
        with self._database.reading() as connection:
            since = (facts.position(connection).watermark or 0) - _STILL_OF_USE
            taught = connection.execute(
                select(labels).where(labels.c.confirmed > since).order_by(labels.c.id)
            )
            rows = [(*span, each.verdict, each.confirmed) for each in taught for span in each.spans]
            standing = select(baselines).where(
                baselines.c.undone.is_(None), baselines.c.since > since
            )
            accepted = tuple(
                AcceptedBaseline(since=datetime.fromtimestamp(each.since, UTC), element=element)
                for each in connection.execute(standing)
                for element in each.elements
            )
            orders = Orders(
                self.windows(connection, since),
                labels=pl.DataFrame(rows, _LABELS, orient="row") if rows else None,
                accepted=self._workspace.settings.accept + accepted,
            )
            return orders, self.sensitivity(connection)

    def sensitivity(self, connection: Connection) -> float:
        """One that was set through the API holds until the config is changed."""
        configured = self._workspace.settings.false_incidents_per_day
        stored = facts.fact(connection, "sensitivity")
        return stored["value"] if stored and stored["configured"] == configured else configured

    def set_sensitivity(self, connection: Connection, value: float) -> None:
        configured = self._workspace.settings.false_incidents_per_day
        facts.set_fact(connection, "sensitivity", {"value": value, "configured": configured})
        facts.ask_to_rescore(connection, facts.position(connection).watermark or 2**62)

    def windows(self, connection: Connection, since: int) -> pl.DataFrame:
        columns = (maintenance.c[name] for name in _WINDOWS)
        rows = connection.execute(select(*columns).where(maintenance.c.end > since)).all()
        entered = pl.DataFrame([*map(tuple, rows)], _WINDOWS, orient="row")
        return pl.concat([entered, self._windows_of_file()], how="diagonal").select(
            _WINDOWS.names()
        )

    def known_incidents(self, since: int) -> pl.DataFrame:
        """The spans that a model must not take for normal."""
        are_real = (
            (incidents.c.standing == "listed")
            & (incidents.c.kind != Kind.COLLECTION)
            & incidents.c.feedback.is_distinct_from("false_alarm")
        )
        wanted = select(spans.c.element, spans.c.start, spans.c.end).join(incidents)
        with self._database.reading() as connection:
            found = connection.execute(wanted.where(are_real, incidents.c.end > since))
            return pl.DataFrame([*map(tuple, found)], NO_WINDOWS.schema, orient="row")

    def undone_baselines(self, since: int) -> pl.DataFrame:
        """The spans in which a level passed for normal that was not."""
        with self._database.reading() as connection:
            undone = connection.execute(select(baselines).where(baselines.c.undone > since))
            rows = [(name, each.since, each.undone) for each in undone for name in each.elements]
        return pl.DataFrame(rows, NO_WINDOWS.schema, orient="row")

    def _windows_of_file(self) -> pl.DataFrame:
        """A file that has been spoilt must not stop the monitor. Its last windows hold."""
        settings = self._workspace.settings
        if path := settings.maintenance:
            changed = path.stat().st_mtime_ns if path.exists() else -1
            if changed != self._file_changed:
                try:
                    self._of_file, self.problem = read_spans(path, settings), None
                except InputError as error:
                    self.problem = str(error)
                self._file_changed = changed
        return self._of_file
