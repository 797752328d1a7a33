"""One step of a GRU between its matrix products, forwards and backwards, in one pass each.

Gates are in PyTorch's order: reset, update, new. The forward pass leaves the new state's slopes in
two arrays of [batch, gate, width], which the backward pass turns into the products' gradients in
place. Fresh memory would cost more than the arithmetic.
"""

from typing import Any

from numpy.typing import NDArray

from kpiwatch.detectors.neural.lanes import WIDTH, Lanes, if_above, load, shifted, store
from kpiwatch.panel.statistics import compiled

Array = NDArray[Any]
_LN2 = 0.6931471805599453
# Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
_NEGLIGIBLE = 1e-24  # gradients fade along a window, and denormal numbers are very slow


@compiled
def step_forward(
    from_input: Array,  # [batch, gate, width], as is the next
    from_state: Array,
    biases: Array,  # [gate, width]: both biases summed, then the new gate's two apart
    state: Array,  # [batch, width], float32; updated
    output: Array,  # the new state again, in the precision of the products
    by_input: Array,  # slopes; empty if `step_back` will not run. It may be `from_input` itself
    by_state: Array,  # its first two gates would repeat those, so one holds the direct slope
) -> None:
    for row in range(state.shape[0]):
        for at in range(0, state.shape[1], WIDTH):
            reset = load(from_input, (row, 0, at)) + load(from_state, (row, 0, at))
            reset = _sigmoid(reset + load(biases, (0, at)))
            update = load(from_input, (row, 1, at)) + load(from_state, (row, 1, at))
            update = _sigmoid(update + load(biases, (1, at)))
            recalled = load(from_state, (row, 2, at)) + load(biases, (3, at))
            new = load(from_input, (row, 2, at)) + load(biases, (2, at)) + reset * recalled
            new = 2 * _sigmoid(2 * new) - 1
            kept = update * (load(state, (row, at)) - new)
            store(state, (row, at), new + kept)
            store(output, (row, at), new + kept)
            if len(by_state):
                by_new = (1 - update) * (1 - new * new)
                store(by_input, (row, 0, at), by_new * recalled * reset * (1 - reset))
                store(by_input, (row, 1, at), kept * (1 - update))
                store(by_input, (row, 2, at), by_new)
                store(by_state, (row, 1, at), 1 - update)  # bfloat16 is coarse near 1, not near 0
                store(by_state, (row, 2, at), by_new * reset)


@compiled
def step_back(
    by_input: Array,
    by_state: Array,
    of_output: Array,  # [batch, width]: this and the rest are gradients
    through_gates: Array,  # of the state, by way of the next step's product
    of_state: Array,  # of the state, directly; updated for the step before
    of_biases: Array,  # added to
) -> None:
    for row in range(of_state.shape[0]):
        for at in range(0, of_state.shape[1], WIDTH):
            here = (row, at)
            total = load(of_state, here) + load(through_gates, here) + load(of_output, here)
            total = if_above((_NEGLIGIBLE, if_above((total, 0, total, 0 - total)), 0, total))
            store(of_state, here, total - total * load(by_state, (row, 1, at)))
            recalled = total * load(by_state, (row, 2, at))
            store(of_biases, (3, at), load(of_biases, (3, at)) + recalled)
            for gate in range(3):
                gradient = total * load(by_input, (row, gate, at))
                store(of_biases, (gate, at), load(of_biases, (gate, at)) + gradient)
                store(by_input, (row, gate, at), gradient)
                store(by_state, (row, gate, at), recalled if gate == 2 else gradient)


@compiled
def _sigmoid(x: Lanes) -> Lanes:
    """To float32's accuracy: exp(-x) is a power of two times a short series in what is left."""
    x = if_above((x, 40, 40, if_above((-40, x, -40, x))))
    power = _ROUNDER - x * (1 / _LN2)
    left = (_ROUNDER - power) * _LN2 - x
    series = 1 / 24 + left * (1 / 120 + left * (1 / 720))
    series = 1 + left * (1 + left * (1 / 2 + left * (1 / 6 + left * series)))
    return 1 / (1 + series * shifted((power,)))
