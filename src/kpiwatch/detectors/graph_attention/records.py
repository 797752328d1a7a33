"""What the detector keeps of each element, beside the network that all of them share."""

from dataclasses import dataclass

from kpiwatch.detectors.graph_attention.metadata import Static
from kpiwatch.panel.arrays import Floats, Indices, Rows


@dataclass(frozen=True, eq=False)
class ElementModel(Rows):
    scaler: Rows
    static: Static
    network: Indices  # which of the fleet's networks serves it
    noise: Floats  # [element, kpi]: one sigma of the network's misses, on the scaler's scale
    thresholds: Floats  # [element, kpi, level]
