"""Connections to SQLite in the workspace, or to PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from kpiwatch.errors import InputError, require
from kpiwatch.monitor.store.facts import fact, set_fact
from kpiwatch.monitor.workspace import Workspace

_SETTING = "[monitor] database"
_ADVISORY_LOCK = int.from_bytes(b"kpiwatch", signed=True)
# Without these, a server that vanishes leaves a query waiting for hours.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}


class Database:
    """Transactions that write take turns, on one connection."""

    def __init__(self, url: URL) -> None:
        self._readers, self._writer = _engine(url), _engine(url, pool_size=1, max_overflow=0)
        self._turn, self.writes = threading.Lock(), 0
        if url.get_backend_name() == "postgresql":
            event.listen(self._writer, "connect", _claim)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._readers.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn:
            with self._writer.begin() as connection:
                yield connection
            self.writes += 1

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()


@contextmanager
def open_database(workspace: Workspace) -> Iterator[Database]:
    """Brought up to today's schema, and checked to be this workspace's own."""
    with closing(Database(_url(workspace))) as database:
        try:
            _bind(database, workspace)
        except DBAPIError as error:
            raise InputError(_SETTING, cause_of(error), "Check that it can be used") from None
        except CommandError:
            raise InputError(
                _SETTING, "its schema is of a later release", "Upgrade kpiwatch"
            ) from None
        yield database


def cause_of(error: DBAPIError) -> str:
    """The driver's words, which unlike SQLAlchemy's hold no statement or value."""
    return f"the database failed ({str(error.orig).strip().splitlines()[0]})"


def migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    command.upgrade(config, "head")


def _bind(database: Database, workspace: Workspace) -> None:
    identity = workspace.identity()
    if not identity.has_database:
        workspace.identify(identity)
    with database.writing() as connection:
        migrate(connection)
        owner = fact(connection, "workspace")
        if owner is None and identity.has_database:
            cause = "it is empty, and this workspace's incidents are in another"
            raise InputError(_SETTING, cause, "Name that one, or restore it from a backup")
        if owner not in (None, identity.id):
            raise InputError(_SETTING, "it belongs to another workspace", "Give each its own")
        set_fact(connection, "workspace", identity.id)
    if not identity.has_database:
        workspace.identify(identity.model_copy(update={"has_database": True}))


def _url(workspace: Workspace) -> URL:
    given = workspace.settings.monitor.database
    if given is None:
        return URL.create("sqlite", database=str(workspace.store / "kpiwatch.sqlite"))
    refusal = InputError(_SETTING, "it is no PostgreSQL URL", "Give postgresql://user@host/name")
    try:
        url = make_url(given.get_secret_value())
    except ArgumentError, ValueError:
        raise refusal from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise refusal
    return url.set(drivername="postgresql+psycopg")


def _engine(url: URL, **pool: int) -> Engine:
    if url.get_backend_name() == "postgresql":
        options = {key: value for key, value in _PATIENCE.items() if key not in url.query}
        require("psycopg[binary]", _SETTING)
        return create_engine(
            url, pool_pre_ping=True, hide_parameters=True, connect_args=options, **pool
        )
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 30}, **pool)
    event.listen(engine, "connect", _set_up_sqlite)
    # The driver would begin none before a query or a migration.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _set_up_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None
    safe = "journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"
    for pragma in (*safe, "mmap_size = 1073741824"):  # a search reads every page
        connection.execute(f"PRAGMA {pragma}")


def _claim(connection: Any, _record: object) -> None:
    """A copy of the workspace, on another machine, has a lock file of its own."""
    (is_ours,) = connection.execute("SELECT pg_try_advisory_lock(%s)", [_ADVISORY_LOCK]).fetchone()
    connection.commit()
    if not is_ours:
        connection.close()
        raise InputError(_SETTING, "another monitor is using it", "Stop that one")
