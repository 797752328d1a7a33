"""A weight matrix that many products share.

A plain product copies its weights into the processor's layout on every call. With a batch of
thirty rows that takes as long as the multiplying, so here it is done once.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

_ONEDNN = torch.ops.mkldnn


class Matrix:
    """`weight` is [outputs, inputs], on the CPU. `rows` is the usual batch."""

    def __init__(self, weight: Tensor, precision: torch.dtype, rows: int) -> None:
        self.weight, self.precision, self._rows = weight, precision, rows
        self._rounded = weight.detach().to(precision)

    def __call__(self, inputs: Tensor) -> Tensor:
        """`inputs @ weight.T`, with gradients."""
        return _Product.apply(inputs.to(self.precision), self.weight, self)

    def times(self, inputs: Tensor) -> Tensor:
        """`inputs @ weight.T`, without."""
        return _linear(inputs, self._packed)

    def times_back(self, gradient: Tensor) -> Tensor:
        """`gradient @ weight`"""
        return _linear(gradient, self._packed_back)

    @cached_property
    def _packed(self) -> Tensor:
        return self._pack(self._rounded)

    @cached_property
    def _packed_back(self) -> Tensor:
        return self._pack(self._rounded.T)

    def _pack(self, weight: Tensor) -> Tensor:
        if _has_onednn(self.precision):
            return _ONEDNN._reorder_linear_weight(weight, self._rows)
        return weight


def weight_gradient(gradient: Tensor, inputs: Tensor) -> Tensor:
    """Of a product, summed over every leading axis."""
    return _linear(gradient.flatten(0, -2).T, inputs.flatten(0, -2).T).float()


def _has_onednn(precision: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        precision == torch.float32 or _ONEDNN._is_mkldnn_bf16_supported()
    )


def _linear(inputs: Tensor, weight: Tensor) -> Tensor:
    if weight.is_mkldnn:
        return _ONEDNN._linear_pointwise(inputs, weight, None, "none", [], "")
    return inputs @ weight.T


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, _weight: Tensor, matrix: Matrix) -> Tensor:
        ctx.save_for_backward(inputs)
        ctx.matrix = matrix
        return matrix.times(inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return ctx.matrix.times_back(gradient), weight_gradient(gradient, *ctx.saved_tensors), None
