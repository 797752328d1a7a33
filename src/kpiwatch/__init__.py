"""Finds faults in mobile networks from their KPIs, with no labels needed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kpiwatch.errors import InputError, InputWarning

if TYPE_CHECKING:
    from kpiwatch.api import (
        Comparison,
        Dataset,
        Model,
        Result,
        Tuning,
        compare,
        detect,
        fit,
        load_model,
        read,
        tune,
    )

__all__ = [
    "Comparison",
    "Dataset",
    "InputError",
    "InputWarning",
    "Model",
    "Result",
    "Tuning",
    "compare",
    "detect",
    "fit",
    "load_model",
    "read",
    "tune",
]


def __getattr__(name: str) -> Any:
    """The libraries behind these take a second to import, which `kpiwatch --help` must not pay."""
    if name in __all__:
        return getattr(import_module("kpiwatch.api"), name)
    raise AttributeError(f"module 'kpiwatch' has no attribute {name!r}")
