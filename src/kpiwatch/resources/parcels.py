"""A function and all that it refers to, left in the shared folder for any worker to pick up.

Large arrays are mapped and not read. So of a whole fleet's model or series, a worker loads only
the rows of its own shard and of that shard's neighbours.
"""

import mmap
import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle

from kpiwatch.resources.shared_folder import SharedFolder

_MAPPED_BYTES = 1 << 16
_ALIGNMENT = 64


@dataclass(frozen=True)
class Parcel:
    """`pieces` are the starts and lengths of the large arrays, and last of the pickle itself."""

    folder: SharedFolder
    name: str
    pieces: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, content: object, folder: SharedFolder) -> Parcel:
        name, pieces = folder.new_name(), list[tuple[int, int]]()
        with (folder.path / name).open("wb") as file:

            def write(piece: memoryview | bytes) -> None:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                pieces.append((file.tell(), file.write(piece)))

            def stays_inside(buffer: pickle.PickleBuffer) -> bool:
                if not (is_small := buffer.raw().nbytes < _MAPPED_BYTES):
                    write(buffer.raw())
                return is_small

            write(cloudpickle.dumps(content, protocol=5, buffer_callback=stays_inside))
        return cls(folder, name, tuple(pieces))

    def opened(self) -> Any:
        with (self.folder.path / self.name).open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        *arrays, content = (mapped[start : start + length] for start, length in self.pieces)
        return pickle.loads(content, buffers=arrays)
