"""Finds faults in mobile networks from their KPIs, with no labels needed."""

from kpiwatch.errors import InputError, InputWarning

# The libraries behind these take a second to import, which `kpiwatch --help` must not pay.
lazy from kpiwatch.api import (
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
