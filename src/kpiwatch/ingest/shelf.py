"""Arrays kept in memory while they are few, and in a temporary file beyond that."""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.errors import MachineError
from kpiwatch.ingest import limits
from kpiwatch.resources import resources
from kpiwatch.resources.shared_folder import SharedFolder

_LEAST_SHARED_BYTES = 16 << 10


class Shelf:
    """The file has no name, so it vanishes with the shelf even if the process is killed.

    It is read and not mapped, since mapped pages count as memory in use. On a cluster, each array
    has a file in the shared folder whatever the `room`, and any machine can put and read them.
    """

    def __init__(self, room: float | None = None, shared: SharedFolder | None = None) -> None:
        self._room = min(limits.MEMORY_BYTES, resources().shelf_bytes) if room is None else room
        self._shared = shared or resources().shared
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, (None, self._shared)

    def put(self, array: NDArray[Any]) -> Stored:
        try:
            return _share(array, self._shared) if self._shared else self._keep(array)
        except OSError as error:
            raise MachineError(
                self._shared.path.parent if self._shared else tempfile.gettempdir(),
                f"the data does not fit in the temporary folder ({error.strerror})",
                "Set TMPDIR to a folder with room for 10 to 20 bytes per value",
            ) from None

    def _keep(self, array: NDArray[Any]) -> Stored:
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return array
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="kpiwatch-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            position = self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        return _Spilled(self, position, array.shape, array.dtype)

    def read_into(self, array: NDArray[Any], position: int) -> None:
        file: Any = self._file
        with self._lock:
            file.seek(position)
            file.readinto(array.data)


def _share(array: NDArray[Any], folder: SharedFolder) -> Stored:
    if array.nbytes < _LEAST_SHARED_BYTES:
        return array
    file = _SharedFile(folder, folder.new_name())
    (folder.path / file.name).write_bytes(np.ascontiguousarray(array).data)
    return _Spilled(file, 0, array.shape, array.dtype)


@dataclass(frozen=True)
class _SharedFile:
    folder: SharedFolder
    name: str

    def read_into(self, array: NDArray[Any], position: int) -> None:
        with (self.folder.path / self.name).open("rb") as file:
            file.seek(position)
            file.readinto(array.data)


@dataclass(frozen=True)
class _Spilled:
    file: Shelf | _SharedFile
    position: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        first, stop, _ = rows.indices(self.shape[0])
        array = np.empty((stop - first, *self.shape[1:]), self.dtype)
        self.file.read_into(array, self.position + first * array.strides[0])
        return array

    def __reduce__(self) -> str | tuple[Any, ...]:
        """No other process can open a file that has no name, so the values are copied."""
        if isinstance(self.file, _SharedFile):
            return _Spilled, (self.file, self.position, self.shape, self.dtype)
        shared = resources().shared
        return (_share(self[:], shared) if shared else self[:]).__reduce__()


type Stored = NDArray[Any] | _Spilled
