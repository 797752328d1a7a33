"""The trained network in one compiled loop: it encodes each step once, and decodes every sample.

Sixteen sequences go side by side, one in each lane, and all of their state stays in the cache.
"""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from kpiwatch.detectors.concept_vae.network import LARGEST_LOG_VARIANCE, LAYERS, Coder, Vae
from kpiwatch.detectors.lanes import WIDTH, Lanes, as_lanes, exp, new_lanes, sigmoid, spread
from kpiwatch.panel.arrays import Floats, Indices
from kpiwatch.panel.compiling import compiled_in_place, inlined
from kpiwatch.resources import map_blocks

NOISE_ROWS = 4_096
_BLOCK = 8  # outputs that are summed at once
_SEQUENCES = 16 * WIDTH  # for one thread at a time
_LOG_TWO_PI = float(np.log(2 * np.pi))


class Rebuilt(NamedTuple):
    """[sequence, step, kpi]. The samples are weighted by their precision.

    As a function of the target, the log probability is then a parabola with this mean and variance.
    """

    concepts: Floats  # the means of the concept dimensions
    mean: Floats
    variance: Floats
    log_probability: Floats  # the mean over the samples


class Sampler(NamedTuple):
    """Each matrix is [block of outputs, input or the bias, output]."""

    encoder: tuple[Floats, ...]
    decoder: tuple[Floats, ...]
    reach: Floats  # empty where concepts are not tied
    noise: Floats  # [row, sample, latent dimension]
    least_log_variance: float

    @classmethod
    def of(cls, network: Vae, samples: int, seed: int) -> Sampler:
        shape, rng = network.shape, np.random.default_rng(seed)
        noise = rng.standard_normal((NOISE_ROWS, samples, shape.latent), np.float32)
        reach = network.reach.cpu().numpy()[: shape.kpis * shape.is_tied]
        coders = _packed(network.encoder), _packed(network.decoder)
        return cls(*coders, reach, noise, shape.least_log_variance)

    def rebuild(self, inputs: Floats, targets: Floats, rows: Indices, lengths: Indices) -> Rebuilt:
        """`rows` says which noise each [sequence, step] gets. Steps past a length are undefined."""
        out, (_, samples, latent) = np.empty((4, *targets.shape), np.float32), self.noise.shape
        width, longest_first = 2 * len(self.encoder[0]), np.argsort(-lengths, kind="stable")

        def of_some(first: int) -> None:
            sizes = (1 + samples, max(inputs.shape[2], latent) + 2 * LAYERS * width)
            work = (
                new_lanes(*sizes),
                new_lanes(3, max(2 * latent + _BLOCK, 4 * width)),
                new_lanes(5, out.shape[3]),
            )
            some = longest_first[first : first + _SEQUENCES]
            _run(self, inputs, targets, rows, lengths, some, *work, out)

        list(map_blocks(of_some, range(0, len(inputs), _SEQUENCES)))
        return Rebuilt(*out)


def _packed(coder: Coder) -> tuple[Floats, ...]:
    def array(tensor: Tensor) -> Floats:
        return tensor.detach().cpu().numpy()

    matrices = []
    for layer in range(LAYERS):
        parts = (f"{name}_l{layer}" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        of_input, of_state, *biases = (array(getattr(coder.lstm, name)) for name in parts)
        matrices.append(np.column_stack([of_input, of_state, sum(biases)]))
    last = np.column_stack([array(coder.linear.weight), array(coder.linear.bias)])
    matrices.append(np.pad(last, ((0, -len(last) % _BLOCK), (0, 0))))
    return tuple(each.reshape(-1, _BLOCK, each.shape[1]).swapaxes(1, 2).copy() for each in matrices)


@compiled_in_place
def _run(
    model: Sampler,
    inputs: Floats,
    targets: Floats,
    rows: Indices,
    lengths: Indices,
    order: Indices,
    states: Floats,
    heads: Floats,
    sums: Floats,
    out: Floats,
) -> None:
    (_, samples, latent), kpis = model.noise.shape, targets.shape[2]
    state = as_lanes(states)
    encoded = as_lanes(heads)[0]
    decoded = as_lanes(heads)[1]
    spare = as_lanes(heads)[2]
    concepts = as_lanes(sums)[0]
    mean = as_lanes(sums)[1]
    precision = as_lanes(sums)[2]
    surprise = as_lanes(sums)[3]
    target = as_lanes(sums)[4]
    for first in range(0, len(order), WIDTH):
        group = order[first : first + WIDTH]
        states[:] = 0
        for step in range(lengths[group[0]]):
            for lane in range(len(group)):
                _into_lane(inputs[group[lane], step], states[0], lane)
                _into_lane(targets[group[lane], step], sums[4], lane)
            _step(model.encoder, state[0], inputs.shape[2], spare, encoded)
            for kpi in range(len(model.reach)):
                encoded[kpi] = state[0, kpi] + model.reach[kpi] * _tanh(encoded[kpi])
            for at in range(latent, 2 * latent):
                encoded[at] = exp(min(encoded[at], LARGEST_LOG_VARIANCE) / 2)
            for kpi in range(kpis):
                concepts[kpi] = encoded[kpi]
                mean[kpi] = precision[kpi] = surprise[kpi] = spread(0)

            for sample in range(samples):
                own = state[1 + sample]
                for lane in range(len(group)):
                    _into_lane(
                        model.noise[rows[group[lane], step], sample], states[1 + sample], lane
                    )
                for at in range(latent):
                    own[at] = encoded[at] + encoded[latent + at] * own[at]
                _step(model.decoder, own, latent, spare, decoded)
                for kpi in range(kpis):
                    log_variance = max(decoded[kpis + kpi], model.least_log_variance)
                    log_variance = min(log_variance, LARGEST_LOG_VARIANCE)
                    rebuilt, weight = sigmoid(decoded[kpi]), exp(-log_variance)
                    mean[kpi] += weight * rebuilt
                    precision[kpi] += weight
                    miss = target[kpi] - rebuilt
                    surprise[kpi] += weight * miss * miss + log_variance + _LOG_TWO_PI

            for kpi in range(kpis):
                mean[kpi], precision[kpi] = mean[kpi] / precision[kpi], samples / precision[kpi]
                surprise[kpi] /= -2 * samples
            for part, lane, kpi in np.ndindex(4, len(group), kpis):
                out[part, group[lane], step, kpi] = sums[part, kpi, lane]


@inlined
def _into_lane(values: Floats, lanes: Floats, lane: int) -> None:
    for at in range(len(values)):
        lanes[at, lane] = values[at]


@inlined
def _step(matrices: Any, state: Lanes, inputs: int, gates: Lanes, outputs: Lanes) -> None:
    """`state` is the inputs, each layer's output, and then each layer's cells.

    So what a layer reads, the output below it and its own last one, lies side by side.
    """
    width, first = len(matrices[0]) * _BLOCK // 4, 0
    for layer in range(LAYERS):
        own = inputs + layer * width
        _affine(matrices[layer], state[first:], gates)
        shown, cells = state[own:], state[own + LAYERS * width :]
        enter, keep, new, show = gates, gates[width:], gates[2 * width :], gates[3 * width :]
        for at in range(width):
            cells[at] = sigmoid(keep[at]) * cells[at] + sigmoid(enter[at]) * _tanh(new[at])
        for at in range(width):  # apart, as short chains overlap better
            shown[at] = sigmoid(show[at]) * _tanh(cells[at])
        first = own
    _affine(matrices[LAYERS], state[first:], outputs)


@inlined
def _affine(matrix: Floats, inputs: Lanes, outputs: Lanes) -> None:
    """Eight sums at once are as many as keep the processor's multipliers busy."""
    for block in range(len(matrix)):
        weights, out = matrix[block], outputs[_BLOCK * block :]
        w = weights[len(weights) - 1]
        a, b, c, d = spread(w[0]), spread(w[1]), spread(w[2]), spread(w[3])
        e, f, g, h = spread(w[4]), spread(w[5]), spread(w[6]), spread(w[7])
        for at in range(len(weights) - 1):
            w, given = weights[at], inputs[at]
            a, b, c, d = a + w[0] * given, b + w[1] * given, c + w[2] * given, d + w[3] * given
            e, f, g, h = e + w[4] * given, f + w[5] * given, g + w[6] * given, h + w[7] * given
        out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = a, b, c, d, e, f, g, h


@inlined
def _tanh(x: Lanes) -> Lanes:
    return 2 * sigmoid(2 * x) - 1
