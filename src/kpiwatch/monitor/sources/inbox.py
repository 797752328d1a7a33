"""The folder in which files arrive. None is read before it is whole, and none is deleted."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from kpiwatch.folders import is_present
from kpiwatch.monitor.workspace import Workspace

_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".swp")
_TEXT = (".csv", ".tsv", ".txt")
_PATIENCE = 10  # times `settle_seconds`, for a file that looks cut off
_FOLLOWED_SECONDS, _FOLLOW_EVERY = 3_600, 10
_LONGEST_NAME = 200  # bytes, which leaves room for a number and `.reason.txt`
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Look:
    """A file's size and time of change, and since when it has had them."""

    size: int
    changed: int
    since: float = 0

    def is_like(self, other: _Look | None) -> bool:
        return other is not None and (self.size, self.changed) == (other.size, other.changed)


class Inbox:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._settle = workspace, workspace.settings.monitor.settle_seconds
        self._looks: dict[Path, _Look] = {}
        self._moved: dict[Path, tuple[Path, _Look]] = {}
        self._followed_at = 0.0

    @property
    def files(self) -> int:
        return len(self._looks)

    def ready(self) -> list[Path]:
        """The files that have stopped changing, the oldest first."""
        self._recall_those_that_grew()
        looks = {}
        for path in self._walk():
            if look := self._look_at(path):
                known = self._looks.get(path)
                looks[path] = known if known and look.is_like(known) else look
        self._looks = looks
        ready = (path for path in looks if self._has_rested(path, 1) and self._ends_well(path))
        return sorted(ready, key=lambda path: (looks[path].changed, path))

    def may_yet_grow(self, path: Path) -> bool:
        return path in self._looks and not self._has_rested(path, _PATIENCE)

    def name_of(self, path: Path) -> str:
        return os.fsencode(self._within(path)).decode(errors="backslashreplace")

    def archive(self, paths: Iterable[Path]) -> None:
        today = datetime.fromtimestamp(self._workspace.clock(), UTC).date().isoformat()
        for path in paths:
            self._move(path, self._workspace.root / "archive" / today / self._within(path))

    def reject(self, path: Path, reason: str) -> None:
        self._move(path, self._workspace.root / "rejected" / self._within(path), reason)

    def keep_as_topology(self, path: Path) -> None:
        """It takes the place of one of the same name, which is archived."""
        target = self._workspace.topology / path.name
        self.archive([target] * is_present(target))
        self._move(path, target)

    def _within(self, path: Path) -> Path:
        inbox = self._workspace.inbox
        return path.relative_to(inbox if path.is_relative_to(inbox) else path.parent)

    def _move(self, path: Path, wanted: Path, reason: str | None = None) -> None:
        """One that changed since it was found ready stays, and is read again."""
        look, known = self._look_at(path), self._looks.get(path)
        if look is None or (known and not look.is_like(known)):
            return
        name = os.fsdecode(os.fsencode(wanted.name)[-_LONGEST_NAME:])
        names = (f"{number}-{name}" if number > 1 else name for number in count(1))
        target = next(p for p in map(wanted.with_name, names) if not os.path.lexists(p))
        target.parent.mkdir(parents=True, exist_ok=True)
        if reason:
            note = target.with_name(f"{target.name}.reason.txt")
            note.write_text(f"{reason}\n", encoding="utf-8", errors="backslashreplace")
        shutil.move(path, target)
        if self._looks.pop(path, None):
            self._moved[target] = path, look

    def _recall_those_that_grew(self) -> None:
        """A writer that stalled keeps writing to its file, wherever that has been moved."""
        now = self._workspace.clock()
        if now - self._followed_at < _FOLLOW_EVERY:
            return
        self._followed_at = now
        for target, (origin, look) in list(self._moved.items()):
            present = self._look_at(target)
            if present and present.size > look.size and not os.path.lexists(origin):
                log.info("%s grew after it was read, and is read again.", self.name_of(origin))
                origin.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(target, origin)
                target.with_name(f"{target.name}.reason.txt").unlink(missing_ok=True)
            if not present or now - look.since > _FOLLOWED_SECONDS:
                del self._moved[target]

    def _walk(self) -> Iterator[Path]:
        self._workspace.inbox.mkdir(exist_ok=True)
        for root, folders, names in os.walk(self._workspace.inbox):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in names:
                if not name.startswith((".", "~$")) and not name.lower().endswith(_UNFINISHED):
                    yield Path(root, name)

    def _look_at(self, path: Path) -> _Look | None:
        with suppress(OSError):
            if path.is_file():
                status = path.stat()
                return _Look(status.st_size, status.st_mtime_ns, self._workspace.clock())
        return None

    def _has_rested(self, path: Path, times: int) -> bool:
        return self._workspace.clock() - self._looks[path].since >= times * self._settle

    def _ends_well(self, path: Path) -> bool:
        """A line that is cut off reads as a smaller number."""
        if not self.may_yet_grow(path):
            return True
        with suppress(OSError), path.open("rb") as file:
            file.seek(-2, os.SEEK_END)
            return not path.name.lower().endswith(_TEXT) or bool({*b"\r\n"} & {*file.read()})
        return False
