"""A GRU with PyTorch's parameters and results, and several times its speed on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from kpiwatch.detectors.neural.gates import SLOPES, step_back, step_forward
from kpiwatch.detectors.neural.lanes import as_array
from kpiwatch.detectors.neural.matrix import Matrix, weight_gradient

_SLAB_VALUES = 1_000_000  # of states; steps are taken a slab at a time, which stays in the cache


class Gru(nn.Module):
    """Sequences are [step, batch, feature]. One of a single step stands for `steps` equal ones."""

    def __init__(self, inputs: int, width: int, layers: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.stock = nn.GRU(inputs, width, layers, dropout=dropout if layers > 1 else 0.0)

    def forward(
        self, sequence: Tensor, steps: int, precision: torch.dtype
    ) -> tuple[list[Tensor], Tensor]:
        """The top layer's states, in consecutive slabs, and its last state."""
        if not has_kernels_for(sequence):
            mixed = precision == torch.bfloat16
            with torch.autocast(sequence.device.type, torch.bfloat16, enabled=mixed):
                states, _ = self.stock(sequence.expand(steps, -1, -1).contiguous())
            return [states], states[-1].to(sequence.dtype)
        slab = max(1, _SLAB_VALUES // (sequence.shape[1] * self.stock.hidden_size))
        lengths = [min(slab, steps - first) for first in range(0, steps, slab)]
        slabs = [sequence] if len(sequence) < steps else list(sequence.split(lengths))
        for layer, parameters in enumerate(self.stock.all_weights):
            if layer and self.training:
                slabs = [dropout(each, self.stock.dropout) for each in slabs]
            slabs, last = _layer(slabs, lengths, precision, *parameters)
        return slabs, last


def has_kernels_for(tensor: Tensor) -> bool:
    """A GPU has fused kernels of its own."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def dropout(values: Tensor, rate: float) -> Tensor:
    return nn.functional.dropout(values, rate)


def _layer(
    slabs: list[Tensor], lengths: list[int], precision: torch.dtype, *parameters: Any
) -> tuple[list[Tensor], Tensor]:
    input_weight, state_weight, input_bias, state_bias = parameters
    batch, width = slabs[0].shape[1], state_weight.shape[1]
    project = Matrix(input_weight, precision, batch * len(slabs[0]))
    recur = Matrix(state_weight, precision, batch)
    input_bias, state_bias = input_bias.view(3, width), state_bias.view(3, width)
    biases = torch.cat([input_bias[:2] + state_bias[:2], input_bias[2:], state_bias[2:]])
    if sum(map(len, slabs)) < sum(lengths):
        once = project(slabs[0])
        projected = (once.expand(length, -1, -1) for length in lengths)
    else:
        projected = (project(slab) for slab in slabs)
    outputs, state = [], torch.zeros(batch, width)
    for from_input in projected:
        output, state = _Steps.apply(
            from_input, state, state_weight, biases, recur, torch.is_grad_enabled()
        )
        outputs.append(output)
    return outputs, state


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        from_input: Tensor,
        state: Tensor,
        _weight: Tensor,
        biases: Tensor,
        recur: Matrix,
        keeps_slopes: bool,
    ) -> tuple[Tensor, Tensor]:
        steps, (batch, width) = len(from_input), state.shape
        states = from_input.new_empty(steps + 1, batch, width)
        slopes = from_input.new_empty(steps, batch * keeps_slopes, SLOPES, width)
        states[0], state = state, state.clone()
        bias_array, state_array = as_array(biases), as_array(state)
        given = as_array(from_input.unflatten(2, (3, width)))
        for before, *arrays in zip(
            states.unbind(), given, as_array(states)[1:], as_array(slopes), strict=False
        ):
            from_state = as_array(recur.times(before)).reshape(batch, 3, width)
            step_forward(arrays[0], from_state, bias_array, state_array, *arrays[1:])
        ctx.save_for_backward(states, slopes)
        ctx.recur = recur
        return states[1:], state

    @staticmethod
    def backward(ctx: Any, of_outputs: Tensor, of_state: Tensor) -> tuple[Tensor | None, ...]:
        states, slopes = ctx.saved_tensors
        steps, batch, _, width = slopes.shape
        of_from_input, of_from_state = (states.new_empty(steps, batch, 3 * width) for _ in "is")
        of_biases, of_state = torch.zeros(4, width), of_state.contiguous().clone()
        state_array, bias_array = as_array(of_state), as_array(of_biases)
        given = as_array(slopes), as_array(of_outputs.contiguous())
        filled = [
            as_array(each.unflatten(2, (3, width))) for each in (of_from_input, of_from_state)
        ]
        through_gates = states.new_zeros(batch, width)
        for step in reversed(range(steps)):
            step_back(
                given[0][step],
                given[1][step],
                as_array(through_gates),
                state_array,
                filled[0][step],
                filled[1][step],
                bias_array,
            )
            through_gates = ctx.recur.times_back(of_from_state[step])
        of_weight = weight_gradient(of_from_state, states[:-1])
        return of_from_input, of_state + through_gates, of_weight, of_biases, None, None
