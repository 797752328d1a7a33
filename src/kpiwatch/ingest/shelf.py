"""Arrays kept in memory while they are few, and in a temporary file beyond that."""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from kpiwatch.errors import InputError
from kpiwatch.ingest import limits


class NoRoomError(InputError):
    """The machine is at fault, and not the input."""


class Shelf:
    """The file has no name, so it vanishes with the shelf even if the process is killed.

    It is read and not mapped, since mapped pages count as memory in use.
    """

    def __init__(self, room: float | None = None) -> None:
        self._room = limits.MEMORY_BYTES if room is None else room
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, array: NDArray[Any]) -> "Stored":
        with self._lock:
            if array.nbytes <= self._room:
                self._room -= array.nbytes
                return array
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="kpiwatch-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                position = self._file.seek(0, os.SEEK_END)
                self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()
            except OSError as error:
                raise NoRoomError(
                    tempfile.gettempdir(),
                    f"the data does not fit in the temporary folder ({error.strerror})",
                    "Set TMPDIR to a folder with room for 10 to 20 bytes per value",
                ) from None
        return _Spilled(self, position, array.shape, array.dtype)

    def read_into(self, array: NDArray[Any], position: int) -> None:
        file: Any = self._file
        with self._lock:
            file.seek(position)
            file.readinto(array.data)


@dataclass(frozen=True)
class _Spilled:
    shelf: Shelf
    position: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        first, stop, _ = rows.indices(self.shape[0])
        array = np.empty((stop - first, *self.shape[1:]), self.dtype)
        self.shelf.read_into(array, self.position + first * array.strides[0])
        return array


Stored = NDArray[Any] | _Spilled
