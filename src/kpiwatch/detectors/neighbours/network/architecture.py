"""The predictor's sizes and variants, and what it is given."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Architecture:
    context: int
    horizon: int
    features: int
    scaler_width: int = 183
    embedding_width: int = 16
    embedding: int = 6
    auto_scaler: bool = True
    readout: Literal["linear", "network"] = "linear"
    self_calibrating: bool = False


class Samples(NamedTuple):
    """Some targets that lie close together, each in several windows.

    The cells are the targets and all of their neighbours, each once.
    """

    series: Tensor  # [window, cell, context + horizon], with gaps filled
    known: Tensor  # the same shape: where there was no gap
    features: Tensor  # [cell, feature]: antenna and band
    targets: Tensor  # [target]: a cell
    neighbours: Tensor  # [target, neighbour]: cells, the nearest first
    kilometres: Tensor  # [target, neighbour]
    usable: Tensor  # [window, target, neighbour]: false for padding and for silent neighbours
