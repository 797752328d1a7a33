"""How a long job says where it is."""

from collections.abc import Callable

# The stage, how much of it is done, and of how much.
type Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """For callers that are not listening."""
