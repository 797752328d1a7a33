"""Output folders that are never left half-written, and whether a path is taken."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kpiwatch.errors import InputError


def is_present(path: Path) -> bool:
    """`Path.exists` says no when it cannot tell, and what seems absent gets made anew."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


@contextmanager
def replace_folder(out: Path, owned: Collection[str]) -> Iterator[Path]:
    """Yield an empty folder to write files in; they move to `out` only if the block succeeds.

    `owned` names the files that an earlier run may have left in `out`: those not written again
    are deleted. Everything else in `out` is the user's, and stays.
    """
    target = Path(os.path.realpath(out))
    try:
        scratch = _scratch_beside(target, owned)
    except OSError as error:
        cause = f"cannot be written to ({error.strerror})"
        raise InputError(out, cause, "Name a folder that you can write to") from None
    with scratch:
        new, old = Path(scratch.name, "new"), Path(scratch.name, "old")
        new.mkdir()
        old.mkdir()
        yield new
        if is_present(target):
            _exchange(target, new, old, owned)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            new.rename(target)


def _scratch_beside(target: Path, owned: Collection[str]) -> TemporaryDirectory[str]:
    """A hidden folder on the target's file system, so that moving out of it is only a rename."""
    nearest = next(path for path in (target, *target.parents) if is_present(path))
    if not nearest.is_dir():
        raise InputError(nearest, "is a file, not a folder", "Name another place for the output")
    _refuse_folders(target, owned)
    return TemporaryDirectory(prefix=".kpiwatch-", dir=nearest)


def _refuse_folders(target: Path, names: Collection[str]) -> None:
    for name in names:
        if (target / name).is_dir():
            cause = "is a folder, where a file must be written"
            raise InputError(target / name, cause, "Move it, or name another place for the output")


def _exchange(target: Path, new: Path, old: Path, owned: Collection[str]) -> None:
    """Move the old files out and then the new ones in, so that two runs are never mixed."""
    written = sorted(path.name for path in new.iterdir())
    stale = sorted(name for name in {*owned, *written} if os.path.lexists(target / name))
    _refuse_folders(target, stale)
    moves = [(target / name, old / name) for name in stale]
    moves += [(new / name, target / name) for name in written]
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:  # Ctrl-C included
        for source, destination in reversed(begun):
            if os.path.lexists(destination):
                destination.rename(source)
        raise
