"""The folder that holds everything about one watched network."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from kpiwatch.detectors import detectors_asked_for
from kpiwatch.errors import InputError
from kpiwatch.folders import is_present
from kpiwatch.monitor.durable import durably
from kpiwatch.settings import Settings, load_settings

FORMAT_VERSION = 1
CONFIG = "kpiwatch.toml"
_FROM_ENVIRONMENT = {"token": "KPIWATCH_TOKEN", "database": "KPIWATCH_DATABASE"}


class Identity(BaseModel):
    """`id` ties the files to their database, once it `has_database`."""

    format_version: int
    id: str
    has_database: bool = False


@dataclass(frozen=True)
class Workspace:
    """`clock` is the wall clock, in seconds since 1970."""

    root: Path
    settings: Settings
    clock: Callable[[], float] = time.time

    @classmethod
    def at(cls, root: Path, **monitor: Any) -> Workspace:
        """The keywords override the environment, and that overrides `[monitor]`."""
        if root.is_file():
            raise InputError(root, "it is a file", "Name a folder, and put exports in its inbox")
        config = root / CONFIG
        given = {key: os.environ.get(name) or None for key, name in _FROM_ENVIRONMENT.items()}
        settings = load_settings(config if is_present(config) else None, monitor=given | monitor)
        settings = settings.model_copy(update={"memory": None, "cluster": None})  # of batch runs
        detectors_asked_for(settings)  # refuses a wrong choice now, and not at the first training
        return cls(root.absolute(), settings)

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def topology(self) -> Path:
        return self.root / "elements"

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def scratch(self) -> Path:
        return self.store / "unfinished"

    def now(self) -> int:
        return int(self.clock())

    def writing(self, target: Path) -> AbstractContextManager[Path]:
        return durably(target, self.scratch)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The system drops the lock when the process ends, however it does."""
        for folder in (self.inbox, self.store):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.store / "lock", thread_local=False).acquire(timeout=0)
        except Timeout:
            cause = "another monitor is running on it"
            raise InputError(self.root, cause, "Stop that one, or name another folder") from None
        with lock:
            self.identity()
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            yield

    def identity(self) -> Identity:
        """A new one, if none has been written."""
        path = self.store / "workspace.json"
        if not is_present(path):
            return Identity(format_version=FORMAT_VERSION, id=uuid.uuid4().hex)
        try:
            identity = Identity.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(path, "it is damaged", "Restore it from a backup") from None
        if identity.format_version != FORMAT_VERSION:
            cause = (
                f"has format {identity.format_version}, and this kpiwatch reads {FORMAT_VERSION}"
            )
            raise InputError(self.root, cause, "Upgrade kpiwatch")
        return identity

    def identify(self, identity: Identity) -> None:
        with self.writing(self.store / "workspace.json") as draft:
            draft.write_text(identity.model_dump_json())
