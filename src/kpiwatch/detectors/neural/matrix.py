"""Matrix products on a CPU, by way of oneDNN where there is one.

A plain product copies its weights into the processor's layout on every call. With a batch of
thirty rows that takes as long as the multiplying, so a recurrent layer does it once.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

_ONEDNN = torch.ops.mkldnn


class Matrix:
    """`weight` is [outputs, inputs]. Give `rows` if many products of that batch will follow."""

    def __init__(self, weight: Tensor, precision: torch.dtype, rows: int | None = None) -> None:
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
        if self._rows and _has_onednn(weight):
            return _ONEDNN._reorder_linear_weight(weight, self._rows)
        return weight


def weight_gradient(gradient: Tensor, inputs: Tensor) -> Tensor:
    """Of a product, summed over every leading axis."""
    gradient, inputs = gradient.flatten(0, -2), inputs.flatten(0, -2)
    if gradient.dtype == torch.float32:
        return _linear(inputs.T, gradient.T).T  # it copies its first matrix, so that is the smaller
    return _linear(gradient.T, inputs.T).float()


def _has_onednn(tensor: Tensor) -> bool:
    return (tensor.is_cpu and torch.backends.mkldnn.is_available()) and (
        tensor.dtype == torch.float32 or _ONEDNN._is_mkldnn_bf16_supported()
    )


def _linear(inputs: Tensor, weight: Tensor) -> Tensor:
    """PyTorch itself gives float32 to MKL, which is half as fast on some processors."""
    if weight.is_mkldnn or (weight.dtype == torch.float32 and _has_onednn(weight)):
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
