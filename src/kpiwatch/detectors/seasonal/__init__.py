"""The `seasonal` detector: a weekly profile, a slowly moving level and noise by the hour."""

from kpiwatch.detectors.seasonal.detector import Seasonal

__all__ = ["Seasonal"]
