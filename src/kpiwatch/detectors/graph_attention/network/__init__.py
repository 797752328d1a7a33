"""The network of section VI-A. It sees tensors only, and knows nothing of KPIs or elements."""

from kpiwatch.detectors.graph_attention.network.architecture import Architecture, Windows
from kpiwatch.detectors.graph_attention.network.model import Losses, Network

__all__ = ["Architecture", "Losses", "Network", "Windows"]
