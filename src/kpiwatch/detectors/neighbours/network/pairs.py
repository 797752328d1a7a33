"""A two-layer perceptron of every (target, neighbour) pair, without an array of its hidden layer.

First layers are linear, so what each cell adds to them is computed once. A pair then only sums:

    hidden = relu(scale * scaled[neighbour] + shift * shifted + plain[neighbour] + own[target])
    answer = outputs[target] @ hidden
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kpiwatch.detectors.lanes import WIDTH, load, spread, store, total, where
from kpiwatch.detectors.neural.gru import has_kernels_for
from kpiwatch.detectors.neural.views import as_array
from kpiwatch.panel.arrays import Indices
from kpiwatch.panel.compiling import compiled


class Terms(NamedTuple):
    scale: Any  # [target, neighbour], as is the next
    shift: Any
    scaled: Any  # [cell, hidden], as is the next
    plain: Any
    shifted: Any  # [hidden]
    own: Any  # [target, hidden]
    outputs: Any  # [target, 2, hidden]


def of_pairs(neighbours: Tensor, terms: Terms) -> Tensor:
    """[2, target, neighbour]"""
    if has_kernels_for(terms.scaled):
        return _Pairs.apply(neighbours, *(each.contiguous() for each in terms))
    hidden = terms.scale[..., None] * terms.scaled[neighbours] + terms.plain[neighbours]
    hidden = hidden + terms.shift[..., None] * terms.shifted + terms.own[:, None]
    return (terms.outputs @ hidden.relu().mT).transpose(0, 1)


class _Pairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, neighbours: Tensor, *terms: Tensor) -> Tensor:
        ctx.save_for_backward(neighbours, *terms)
        answers = torch.empty(2, *neighbours.shape)
        _forward(neighbours.numpy(), Terms(*map(as_array, terms)), answers.numpy())
        return answers

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        neighbours, *terms = ctx.saved_tensors
        gradients = [torch.zeros_like(each) for each in terms]
        arrays = (Terms(*map(as_array, each)) for each in (terms, gradients))
        _backward(neighbours.numpy(), as_array(gradient.contiguous()), *arrays)
        return None, *gradients


@compiled
def _forward(neighbours: Indices, terms: Terms, answers: Any) -> None:
    scales, shifts, scaled, plain, shifted, own, outputs = terms
    for target, place in np.ndindex(neighbours.shape):
        cell, scale, shift = neighbours[target, place], scales[target, place], shifts[target, place]
        first = second = spread(0)
        for d in range(0, len(shifted), WIDTH):
            hidden = scale * load(scaled, (cell, d)) + load(plain, (cell, d))
            hidden = hidden + shift * load(shifted, (d,)) + load(own, (target, d))
            hidden = max(hidden, 0)
            first = first + hidden * load(outputs, (target, np.intp(0), d))
            second = second + hidden * load(outputs, (target, np.intp(1), d))
        answers[0, target, place], answers[1, target, place] = total(first), total(second)


@compiled
def _backward(neighbours: Indices, of_answers: Any, terms: Terms, gradients: Terms) -> None:
    scales, shifts, scaled, plain, shifted, own, outputs = terms
    of_scales, of_shifts, of_scaled, of_plain, of_shifted, of_own, of_outputs = gradients
    for target, place in np.ndindex(neighbours.shape):
        cell, scale, shift = neighbours[target, place], scales[target, place], shifts[target, place]
        of_first, of_second = of_answers[0, target, place], of_answers[1, target, place]
        of_scale = of_shift = spread(0)
        for d in range(0, len(shifted), WIDTH):
            at, first, second = (cell, d), (target, np.intp(0), d), (target, np.intp(1), d)
            hidden = scale * load(scaled, at) + load(plain, at)
            hidden = hidden + shift * load(shifted, (d,)) + load(own, (target, d))
            of_hidden = of_first * load(outputs, first) + of_second * load(outputs, second)
            of_hidden, hidden = (
                where(hidden > 0, of_hidden, 0),
                max(hidden, 0),
            )
            of_scale = of_scale + of_hidden * load(scaled, at)
            of_shift = of_shift + of_hidden * load(shifted, (d,))
            store(of_outputs, first, load(of_outputs, first) + of_first * hidden)
            store(of_outputs, second, load(of_outputs, second) + of_second * hidden)
            store(of_scaled, at, load(of_scaled, at) + scale * of_hidden)
            store(of_plain, at, load(of_plain, at) + of_hidden)
            store(of_shifted, (d,), load(of_shifted, (d,)) + shift * of_hidden)
            store(of_own, (target, d), load(of_own, (target, d)) + of_hidden)
        of_scales[target, place], of_shifts[target, place] = total(of_scale), total(of_shift)
