"""The network's sizes and variants, and what it is given."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The categories are given by how many values each can take."""

    kpis: int
    window: int
    horizon: int
    kernel: int
    gru_width: int
    forecast_layers: int
    forecast_width: int
    reconstruction_layers: int
    reconstruction_width: int
    dropout: float
    attention: Literal["gat", "gatv2"] = "gatv2"
    head: Literal["ae", "vae"] = "ae"
    context: Literal["both", "none", "block1", "block2", "static", "dynamic"] = "both"
    context_width: int = 32
    skip_connections: bool = False
    dynamic_categories: tuple[int, ...] = ()
    static_categories: tuple[int, ...] = ()
    static_reals: int = 0


class Windows(NamedTuple):
    """A batch of the four kinds of input of section V."""

    values: Tensor  # [batch, step, kpi]; NaN where missing
    dynamic_categories: Tensor  # [batch, step, category]
    static_categories: Tensor  # [batch, category]
    static_reals: Tensor  # [batch, attribute]
