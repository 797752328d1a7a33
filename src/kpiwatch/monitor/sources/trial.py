"""A damaged Parquet page can abort the process that decodes it, so another one tries first."""

import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from kpiwatch.errors import InputError
from kpiwatch.ingest import archives
from kpiwatch.ingest.archives import DamagedError, File

_DECODE = """
import os, sys, polars
for path in sys.stdin.buffer.read().split(b"\\0"):
    try:
        for _ in polars.scan_parquet(os.fsdecode(path), glob=False).collect_batches():
            pass
    except BaseException:
        pass
"""
_CRASHES = {-signal.SIGABRT, -signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL}


def check_parquet(paths: Sequence[Path], scratch: Path) -> None:
    with TemporaryDirectory(dir=scratch) as folder:
        names: list[bytes] = []
        for file in (*_parquet_in(path) for path in paths):
            path = file.path or Path(folder, str(len(names)))
            with suppress(DamagedError):  # then it never reaches the decoder
                if not file.path:
                    path.write_bytes(file.read())
                names.append(bytes(path))
        if names:
            command = [sys.executable, "-P", "-c", _DECODE]
            trial = subprocess.run(command, input=b"\0".join(names), capture_output=True)
            if trial.returncode in _CRASHES:
                raise DamagedError(paths[0], "it cannot be decoded", "Export it again")


def _parquet_in(source: Path | File) -> Iterator[File]:
    """What cannot be opened is left for the reader to explain."""
    with suppress(InputError, OSError):
        file = archives.unpacked(archives.on_disk(source) if isinstance(source, Path) else source)
        if (start := file.read(4)) == b"PAR1":
            yield file
        elif start == b"PK\x03\x04":
            with archives.open_zip(file) as archive:
                for member in archives.members(file, archive).values():
                    yield from _parquet_in(member)
