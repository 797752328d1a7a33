"""Opening a file by its content: text, Parquet or a workbook, perhaps inside gzip or zip."""

import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from kpiwatch.errors import InputError
from kpiwatch.ingest import limits

# zipfile raises RuntimeError for a password, and its subclass for an unknown method.
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    zipfile.BadZipFile,
    RuntimeError,
)
_USUAL_INFLATION = 12
_GZIP, _SMALL_BYTES = b"\x1f\x8b", 128 << 10
type Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class DamagedError(InputError):
    """A file that no option could make readable: skipped, with a warning, if others are good."""


@dataclass(frozen=True)
class File:
    """Bytes that can be read again and again. `path` is set if they lie on disk as they are.

    `budget` is how far the file may inflate, and `wrappers` are the archives around it.
    """

    name: str
    opener: Opener
    size: int
    budget: int
    path: Path | None = None
    wrappers: tuple[str, ...] = ()
    changed: float = 0.0

    @property
    def label(self) -> str:
        return Path(self.name.removesuffix(".gz")).stem

    @property
    def likely_size(self) -> int:
        return self.size * (_USUAL_INFLATION if self.name.lower().endswith(".gz") else 1)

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
            raise DamagedError(
                self.name, f"it cannot be read ({reason})", "Check the file, or fetch it again"
            ) from None

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def digest(self) -> bytes:
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").digest()

    def too_large(self) -> InputError:
        return DamagedError(
            self.name,
            f"it inflates to more than {limits.INFLATION} times its size",
            "If it really is an export, unpack it first",
        )

    def inside(self, wrapper: str) -> tuple[str, ...]:
        if (*self.wrappers, wrapper) not in [("zip",), ("gzip",), ("zip", "gzip")]:
            raise InputError(self.name, "it is an archive nested in another", "Unpack it first")
        return (*self.wrappers, wrapper)


def on_disk(path: Path) -> File:
    status = path.stat()
    budget = limits.INFLATION * status.st_size + limits.INFLATION_ALLOWANCE
    whole = path.absolute()  # other processes have other working folders
    return File(
        str(path), lambda: whole.open("rb"), status.st_size, budget, whole, (), status.st_mtime
    )


class _BoundedGzip(gzip.GzipFile):
    """gzip does not declare its size truthfully, so the bytes are counted as they come."""

    file: File

    def read(self, size: Any = -1) -> bytes:
        content = super().read(self.file.budget + 1 if size is None or size < 0 else size)
        if self.tell() > self.file.budget:
            raise self.file.too_large()
        return content

    read1 = read


def unpacked(file: File) -> File:
    """The content, if the file is gzipped, whatever its name says."""
    return unpacked(_gunzip(file)) if file.read(2) == _GZIP else file


def loaded(file: File) -> File:
    """As `unpacked`, but a small file is fetched and inflated only once."""
    if file.size > _SMALL_BYTES:
        return unpacked(file)
    content = file.read()
    file = replace(file, opener=partial(io.BytesIO, content))
    return loaded(_gunzip(file)) if content.startswith(_GZIP) else file


def _gunzip(file: File) -> File:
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
    """They can be opened after the archive is closed, and in another process."""
    wrappers = file.inside("zip")
    on_disk = Path(file.name).absolute(), Path(file.name).stat().st_mtime_ns
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    packed = max(1, sum(entry.compress_size for entry in entries))
    return {
        PurePosixPath(entry.filename): File(
            f"{file.name}/{entry.filename}",
            partial(_open_member, *on_disk, entry),
            entry.file_size,
            max(entry.file_size, file.budget * entry.compress_size // packed),
            wrappers=wrappers,
        )
        for entry in entries
    }


def _open_member(path: Path, changed: int, entry: zipfile.ZipInfo) -> IO[bytes]:
    return _last_archive(path, changed).open(entry)


@lru_cache(maxsize=1)  # listing a large archive again for each member would take quadratic time
def _last_archive(path: Path, _changed: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


close_archives = _last_archive.cache_clear
