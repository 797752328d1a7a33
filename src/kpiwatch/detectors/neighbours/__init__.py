"""c-ANEMON: each cell's load is expected from what the cells around it are doing now."""

from kpiwatch.detectors.neighbours.detector import Neighbours

__all__ = ["Neighbours"]
