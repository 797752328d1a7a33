"""Turns the neighbours' series into a mean and a deviation for the target, period by period."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

LEAST_VARIANCE = 1e-4  # neighbours that agree exactly would give a deviation of zero
LEAST_DIVISOR = 0.05  # of v1; and attention that falls on one neighbour a divisor of zero
LEAST_WEIGHT = 1e-3  # where less of the attention has a value, the mean goes to zero


class Coefficients(NamedTuple):
    """Each is [target, neighbour]."""

    cells: Tensor
    weight: Tensor
    scale: Tensor
    shift: Tensor


def weighted_moments(
    series: Tensor, level: Tensor, known: Tensor | None, of: Coefficients
) -> tuple[Tensor, Tensor]:
    """Lines 17 to 24 of Algorithm 1, and 3 to 10 of Algorithm 2: the mean and the variance.

    `series` is [cell, period]. Sums of powers take the place of a [target, neighbour, period]
    array. Each cell's `level` is taken out of them, or the squares would cancel. Periods that are
    not `known` have no weight.
    """

    def summed(table: Tensor | None, weights: Tensor) -> Tensor:
        if table is None:
            return weights.sum(dim=1, keepdim=True)
        return nn.functional.embedding_bag(of.cells, table, mode="sum", per_sample_weights=weights)

    offset = of.shift + of.scale * level[of.cells]
    centre = summed(None, of.weight * offset).detach()
    offset, series = offset - centre, series - level[:, None]
    series = series if known is None else series * known
    by_scale, by_offset = of.weight * of.scale, of.weight * offset
    first = summed(series, by_scale) + summed(known, by_offset)
    second = summed(series**2, by_scale * of.scale) + summed(known, by_offset * offset)
    second = second + summed(series, 2 * by_scale * offset)
    present = summed(known, of.weight)
    v1, v2 = present.clamp(min=LEAST_WEIGHT), summed(known, of.weight**2)
    variance = (second - first**2 / v1) / (v1 - v2 / v1).clamp(min=LEAST_DIVISOR * v1)
    return (first + centre * present) / v1, variance.clamp(min=0) + LEAST_VARIANCE


class NetworkReadout(nn.Module):
    """Table I's "without linear combination". Each period is embedded alone, to stay causal."""

    def __init__(self, embedding: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(1, embedding), nn.GELU())
        self.output = nn.Sequential(nn.Linear(2 * embedding, width), nn.ReLU(), nn.Linear(width, 2))

    def forward(self, series: Tensor, keys: Tensor, of: Coefficients) -> tuple[Tensor, Tensor]:
        """`keys` is [target, neighbour, embedding]."""
        transformed = torch.addcmul(of.shift[..., None], series[of.cells], of.scale[..., None])
        weight = of.weight[:, None]
        periods = (weight @ self.embed(transformed[..., None]).flatten(2)).view(
            len(weight), -1, keys.shape[2]
        )
        hidden = torch.cat([periods, (weight @ keys).expand_as(periods)], dim=2)
        mean, spread = self.output(hidden).unbind(dim=2)
        return mean, nn.functional.softplus(spread) ** 2 + LEAST_VARIANCE
