"""The detectors, by name. Each answers: what did I expect, and how far off is it?"""

from collections.abc import Callable
from typing import Any

from kpiwatch.detectors.contract import Detector, Evidence, Fit, Needs
from kpiwatch.detectors.directives import Directives
from kpiwatch.detectors.seasonal import Seasonal
from kpiwatch.errors import InputError
from kpiwatch.settings import Settings

DETECTORS: dict[str, Callable[[Settings], Detector[Any, Any]]] = {"seasonal": Seasonal}
DEFAULT_DETECTOR = "seasonal"


def create_detector(name: str, settings: Settings) -> Detector[Any, Any]:
    if name not in DETECTORS:
        known = ", ".join(DETECTORS)
        raise InputError("--detector", f"there is no detector {name!r}", f"Choose from: {known}")
    return DETECTORS[name](settings)


__all__ = [
    "DEFAULT_DETECTOR",
    "DETECTORS",
    "Detector",
    "Directives",
    "Evidence",
    "Fit",
    "Needs",
    "create_detector",
]
