"""The detectors, by name. Each answers: what did I expect, and how far off is it?"""

from collections.abc import Callable
from typing import Any

from kpiwatch.detectors.contract import Detector, Evidence, Fit, Needs, Search, Shared, Trainable
from kpiwatch.detectors.directives import Directives
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.errors import InputError
from kpiwatch.settings import Settings


def _graph_attention(settings: Settings) -> Detector[Any, Any]:
    # PyTorch takes a second to import, which other detectors need not pay.
    from kpiwatch.detectors.graph_attention import GraphAttention

    return GraphAttention(settings)


DETECTORS: dict[str, Callable[[Settings], Detector[Any, Any]]] = {
    "seasonal": Seasonal,
    "graph-attention": _graph_attention,
}
DEFAULT_DETECTOR = "seasonal"


def create_detector(
    name: str, settings: Settings, shared: Shared | None = None, to_fine_tune: bool = False
) -> Detector[Any, Any]:
    _check_known(name)
    detector = DETECTORS[name](settings)
    if shared and isinstance(detector, Trainable):
        return detector.using(shared, to_fine_tune)
    return detector


def detector_asked_for(settings: Settings) -> str | None:
    """The one that is named, or to which the preset belongs."""
    names = list(dict.fromkeys(settings.detectors))
    for name in names:
        _check_known(name)
    if len(names) > 1:
        raise InputError("--detector", "a run uses one detector", "Run them one at a time")
    if settings.preset == "default":
        return names[0] if names else None
    if names not in ([], ["graph-attention"]):
        cause = f"{names[0]} has no preset {settings.preset!r}"
        raise InputError("--preset", cause, "Leave it out, or use --detector graph-attention")
    if settings.preset == "paper" and not names:
        raise InputError("--preset", "'paper' does not say which paper", "Add a --detector")
    return "graph-attention"


def _check_known(name: str) -> None:
    if name not in DETECTORS:
        known = ", ".join(DETECTORS)
        raise InputError("--detector", f"there is no detector {name!r}", f"Choose from: {known}")


__all__ = [
    "DEFAULT_DETECTOR",
    "DETECTORS",
    "Detector",
    "Directives",
    "Evidence",
    "Fit",
    "Needs",
    "Search",
    "Shared",
    "Trainable",
    "create_detector",
    "detector_asked_for",
]
