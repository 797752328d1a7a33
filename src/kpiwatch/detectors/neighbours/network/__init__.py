"""The contextual predictor of section III-B2. It sees tensors only."""

from kpiwatch.detectors.neighbours.network.architecture import Architecture, Samples
from kpiwatch.detectors.neighbours.network.predictor import Prediction, Predictor

__all__ = ["Architecture", "Prediction", "Predictor", "Samples"]
