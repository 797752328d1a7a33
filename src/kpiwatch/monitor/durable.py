"""Files that are there whole or not at all, also after a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def durably(target: Path, scratch: Path) -> Iterator[Path]:
    """Yield where to write a file or make a folder, which becomes `target` if the block ends."""
    with TemporaryDirectory(dir=scratch) as folder:
        draft = Path(folder, target.name)
        yield draft
        move_durably(draft, target)


def move_durably(draft: Path, target: Path) -> None:
    for path in (*draft.rglob("*"), draft):
        _flush(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)
    _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
