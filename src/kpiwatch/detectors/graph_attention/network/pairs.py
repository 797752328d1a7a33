"""GATv2's sum over every pair of nodes, without an array of the pairs.

peaks[i, j] = sum over d of weights[d] * max(left[i, d], right[j, d])
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kpiwatch.detectors.lanes import WIDTH, load, spread, store, where
from kpiwatch.detectors.neural.gru import has_kernels_for
from kpiwatch.detectors.neural.views import as_array
from kpiwatch.panel.arrays import Floats
from kpiwatch.panel.compiling import compiled


def weighted_peaks(left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
    """From two of [batch, node, hidden] and [hidden], to [batch, node, node]."""
    if has_kernels_for(left):
        return _Peaks.apply(left.contiguous(), right.contiguous(), weights)
    return torch.maximum(left[:, :, None], right[:, None]) @ weights


class _Peaks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(left, right, weights)
        peaks = left.new_empty(*left.shape[:2], left.shape[1])
        _sum_peaks(*map(as_array, (left, right, weights, peaks)))
        return peaks

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        left, right, weights = ctx.saved_tensors
        to_left, to_right = torch.empty_like(left), torch.empty_like(right)
        of_weights = torch.zeros_like(weights)
        given = (left, right, weights, gradient.contiguous())
        _share_out(*map(as_array, (*given, to_left, to_right, of_weights)))
        return to_left, to_right, of_weights


@compiled
def _sum_peaks(left: Floats, right: Floats, weights: Floats, peaks: Floats) -> None:
    """Lanes run over j. Four values of i share each load, and keep the adder's pipeline full."""
    batch, nodes, hidden = left.shape
    column = np.zeros((hidden, WIDTH), np.float32)
    for item in range(batch):
        for j in range(0, nodes, WIDTH):
            for lane in range(min(WIDTH, nodes - j)):
                for d in range(hidden):
                    column[d, lane] = right[item, j + lane, d]
            for i0 in range(0, nodes, 4):
                i1, i2, i3 = min(i0 + 1, nodes - 1), min(i0 + 2, nodes - 1), min(i0 + 3, nodes - 1)
                sum0 = sum1 = sum2 = sum3 = spread(0)
                for d in range(hidden):
                    other, weight = load(column, (d, np.intp(0))), weights[d]
                    sum0 = sum0 + weight * max(left[item, i0, d], other)
                    sum1 = sum1 + weight * max(left[item, i1, d], other)
                    sum2 = sum2 + weight * max(left[item, i2, d], other)
                    sum3 = sum3 + weight * max(left[item, i3, d], other)
                store(peaks, (item, i0, j), sum0)
                store(peaks, (item, i1, j), sum1)
                store(peaks, (item, i2, j), sum2)
                store(peaks, (item, i3, j), sum3)


@compiled
def _share_out(
    left: Floats,
    right: Floats,
    weights: Floats,
    gradient: Floats,
    to_left: Floats,
    to_right: Floats,
    of_weights: Floats,
) -> None:
    """Each pair's gradient goes to the larger of its two. Lanes run over d."""
    batch, nodes, hidden = left.shape
    others, won = np.empty((nodes, WIDTH), np.float32), np.empty((nodes, WIDTH), np.float32)
    start = np.intp(0)
    for item in range(batch):
        for d in range(0, hidden, WIDTH):
            weight, of_weight = load(weights, (d,)), load(of_weights, (d,))
            for j in range(nodes):
                store(others, (j, start), load(right, (item, j, d)))
            won[:] = 0
            for i in range(nodes):
                own, wins = load(left, (item, i, d)), spread(0)
                for j in range(nodes):
                    other, share = load(others, (j, start)), gradient[item, i, j]
                    to_own = where(own > other, share, 0)
                    wins = wins + to_own
                    store(won, (j, start), load(won, (j, start)) + (share - to_own))
                store(to_left, (item, i, d), weight * wins)
                of_weight = of_weight + own * wins
            for j in range(nodes):
                store(to_right, (item, j, d), weight * load(won, (j, start)))
                of_weight = of_weight + load(others, (j, start)) * load(won, (j, start))
            store(of_weights, (d,), of_weight)
