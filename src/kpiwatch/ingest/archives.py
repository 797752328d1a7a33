"""Opening a file by its content: text, Parquet or a workbook, perhaps inside gzip or zip."""

import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from kpiwatch.errors import InputError
from kpiwatch.ingest import limits
from kpiwatch.ingest.delimited import Opener

# zipfile raises RuntimeError for a password, and its subclass for an unknown method.
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class File:
    """Bytes that can be read again and again. `path` is set if they lie on disk as they are.

    `budget` is how far the file may inflate, and `wrappers` are the archives around it.
    """

    name: str
    opener: Opener
    budget: int
    path: Path | None = None
    wrappers: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return Path(self.name.removesuffix(".gz")).stem

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.guarded(), self.opener() as stream:
            yield stream

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn the errors of a damaged file into a message."""
        try:
            yield
        except _DAMAGE as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                self.name, f"it cannot be read ({reason})", "Check the file, or fetch it again"
            ) from None

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def digest(self) -> bytes:
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").digest()

    def too_large(self) -> InputError:
        return InputError(
            self.name,
            f"it inflates to more than {limits.INFLATION} times its size",
            "If it really is an export, unpack it first",
        )

    def inside(self, wrapper: str) -> tuple[str, ...]:
        if (*self.wrappers, wrapper) not in [("zip",), ("gzip",), ("zip", "gzip")]:
            raise InputError(self.name, "it is an archive nested in another", "Unpack it first")
        return (*self.wrappers, wrapper)


def on_disk(path: Path) -> File:
    budget = limits.INFLATION * path.stat().st_size + limits.INFLATION_ALLOWANCE
    return File(str(path), lambda: path.open("rb"), budget, path)


class _BoundedGzip(gzip.GzipFile):
    """gzip does not declare its size truthfully, so the bytes are counted as they come."""

    file: File

    def read(self, size: Any = -1) -> bytes:
        content = super().read(self.file.budget + 1 if size is None or size < 0 else size)
        if self.tell() > self.file.budget:
            raise self.file.too_large()
        return content

    read1 = read


def gunzip(file: File) -> File:
    @contextmanager
    def opener() -> Iterator[IO[bytes]]:
        with file.opener() as packed, _BoundedGzip(fileobj=packed, mode="rb") as stream:
            stream.file = file
            yield cast(IO[bytes], stream)

    return replace(file, opener=opener, path=None, wrappers=file.inside("gzip"))


def open_zip(file: File) -> zipfile.ZipFile:
    """zipfile never yields more than a member declares, so the declared sizes can be trusted."""
    with file.guarded():
        archive = zipfile.ZipFile(file.path or io.BytesIO(file.read()))
    if sum(member.file_size for member in archive.infolist()) > file.budget:
        archive.close()
        raise file.too_large()
    return archive


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def members(file: File, archive: zipfile.ZipFile) -> dict[PurePosixPath, File]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    packed = max(1, sum(entry.compress_size for entry in entries))
    return {
        PurePosixPath(entry.filename): File(
            f"{file.name}/{entry.filename}",
            partial(archive.open, entry),
            max(entry.file_size, file.budget * entry.compress_size // packed),
            wrappers=file.inside("zip"),
        )
        for entry in entries
    }
