"""One step of a GRU between its matrix products, forwards and backwards, in one pass each.

Gates are in PyTorch's order: reset, update, new. The forward pass leaves the new state's slopes in
two arrays of [batch, gate, width], which the backward pass turns into the products' gradients in
place. Fresh memory would cost more than the arithmetic.
"""

from typing import Any

from numpy.typing import NDArray

from kpiwatch.detectors.lanes import WIDTH, load, sigmoid, store, where
from kpiwatch.panel.compiling import compiled

type Array = NDArray[Any]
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
            reset = sigmoid(reset + load(biases, (0, at)))
            update = load(from_input, (row, 1, at)) + load(from_state, (row, 1, at))
            update = sigmoid(update + load(biases, (1, at)))
            recalled = load(from_state, (row, 2, at)) + load(biases, (3, at))
            new = load(from_input, (row, 2, at)) + load(biases, (2, at)) + reset * recalled
            new = 2 * sigmoid(2 * new) - 1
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
            total = where(abs(total) < _NEGLIGIBLE, 0, total)
            store(of_state, here, total - total * load(by_state, (row, 1, at)))
            recalled = total * load(by_state, (row, 2, at))
            store(of_biases, (3, at), load(of_biases, (3, at)) + recalled)
            for gate in range(3):
                gradient = total * load(by_input, (row, gate, at))
                store(of_biases, (gate, at), load(of_biases, (gate, at)) + gradient)
                store(by_input, (row, gate, at), gradient)
                store(by_state, (row, gate, at), recalled if gate == 2 else gradient)
