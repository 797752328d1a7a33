"""A damaged Parquet page can abort the process that decodes it, so another one tries first."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kpiwatch.ingest.archives import DamagedError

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


def check_parquet(paths: Sequence[Path]) -> None:
    if names := [bytes(path) for path in paths if _is_parquet(path)]:
        command = [sys.executable, "-P", "-c", _DECODE]
        trial = subprocess.run(command, input=b"\0".join(names), capture_output=True)
        if trial.returncode in _CRASHES:
            raise DamagedError(paths[0], "it cannot be decoded", "Export it again")


def _is_parquet(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PAR1"
    return False
