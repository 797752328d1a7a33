"""The detectors, by name. Each answers: what did I expect, and how far off is it?"""

from collections.abc import Callable
from typing import Any

from kpiwatch.detectors.contract import Detector, Evidence, Fit, Needs, Search, Shared, Trainable
from kpiwatch.detectors.directives import Directives
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.detectors.two_stage import TwoStage
from kpiwatch.errors import InputError
from kpiwatch.settings import Settings
lazy from kpiwatch.detectors.concept_vae import ConceptVae
lazy from kpiwatch.detectors.graph_attention import GraphAttention
lazy from kpiwatch.detectors.neighbours import Neighbours

# Behind a lambda, a class is imported only when it is used: PyTorch takes seconds.
DETECTORS: dict[str, Callable[[Settings], Detector[Any, Any]]] = {
    "seasonal": Seasonal,
    "graph-attention": lambda settings: GraphAttention(settings),
    "concept-vae": lambda settings: ConceptVae(settings),
    "neighbours": lambda settings: Neighbours(settings),
    "two-stage": TwoStage,
}
DEFAULT_DETECTOR = "seasonal"
_PRESET_OWNERS = {
    "paper": ["graph-attention", "neighbours", "two-stage", "concept-vae"],
    "c-anemon": ["neighbours"],
    "plain-vae": ["concept-vae"],
    "paper-neural": ["two-stage"],
}


def create_detector(
    name: str, settings: Settings, shared: Shared | None = None, to_fine_tune: bool = False
) -> Detector[Any, Any]:
    _check_known(name)
    detector = DETECTORS[name](settings)
    if shared and isinstance(detector, Trainable):
        return detector.using(shared, to_fine_tune)
    return detector


def detectors_asked_for(settings: Settings) -> list[str]:
    """Those that are named, in the order in which they are fused, or the one with the preset."""
    for name in settings.detectors:
        _check_known(name)
    names = [name for name in DETECTORS if name in settings.detectors]
    if settings.preset == "default":
        return names
    if len(names) > 1:
        raise InputError("--preset", "a preset is for one detector", "Run them one at a time")
    owners = _PRESET_OWNERS.get(settings.preset, ["graph-attention"])
    if names and names[0] not in owners:
        fix = f"Leave it out, or use --detector {' or '.join(owners)}"
        raise InputError("--preset", f"{names[0]} has no preset {settings.preset!r}", fix)
    if len(owners) > 1 and not names:
        raise InputError("--preset", "'paper' does not say which paper", "Add a --detector")
    return names or owners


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
    "detectors_asked_for",
]
