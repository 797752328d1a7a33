"""What the detector keeps of each element, and what it must see of all of them."""

from dataclasses import dataclass

from kpiwatch.detectors.neighbours.scaling import Softening
from kpiwatch.panel.arrays import Floats, Mask, Rows


@dataclass(frozen=True, eq=False)
class Identity(Rows):
    position: Floats  # [element, latitude or longitude]
    features: Floats  # [element, feature]: antenna and band, one-hot
    signature: Floats  # [element, period]: the end of its history, to find similar elements by


@dataclass(frozen=True, eq=False)
class ElementModel(Rows):
    scaler: Softening
    identity: Identity


@dataclass(frozen=True, eq=False)
class Sighting(Rows):
    """The series are [element, kpi, time], and begin a whole window before the run."""

    scaled: Floats
    trusted: Mask  # whether a value may serve as context
    load: Floats
    added: Floats  # [element, kpi]: to the load, before its logarithm was taken
    identity: Identity
