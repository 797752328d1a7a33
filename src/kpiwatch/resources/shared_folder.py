"""A temporary folder that the machines of a cluster all see."""

import shutil
import tempfile
import uuid
import weakref
from pathlib import Path
from typing import Any, ClassVar


class SharedFolder:
    """It goes when the process that made it has no more use for it, or for anything in it."""

    _known: ClassVar = weakref.WeakValueDictionary[Path, "SharedFolder"]()

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def new(cls) -> SharedFolder:
        folder = cls.at(Path(tempfile.mkdtemp(prefix="kpiwatch-")).absolute())
        weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
        return folder

    @classmethod
    def at(cls, path: Path) -> SharedFolder:
        return cls._known.setdefault(path, cls(path))

    def __reduce__(self) -> tuple[Any, ...]:
        """What comes back from a worker must keep the very object alive that removes the folder."""
        return SharedFolder.at, (self.path,)

    def new_name(self) -> str:
        """No two are alike, so a task that is run again spoils nothing."""
        return uuid.uuid4().hex
