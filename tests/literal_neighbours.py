"""c-ANEMON written literally. Neither version imports anything from the package.

`loop_by_loop` follows Algorithms 1 and 2 for one target, and is the tests' oracle. `Batched` does
the same on arrays of every pair, and is the benchmark's baseline.
"""

import numpy as np
import torch
from torch import nn


def loop_by_loop(weights, target, neighbours, ahead):
    """`target` and each of `neighbours` are (series, features); `ahead` has each one's future."""

    def perceptron(name, inputs):
        layer = {part: weights[f"{name}.{part}"] for part in ("hidden.weight", "output.weight")}
        hidden = np.maximum(layer["hidden.weight"] @ inputs + weights[f"{name}.hidden.bias"], 0)
        return layer["output.weight"] @ hidden + weights[f"{name}.output.bias"]

    own = np.concatenate(target)
    query = perceptron("query", own)
    scales, shifts, logits = [], [], []
    for series, features in neighbours:
        scale, shift = 1, 0
        if "scaler.hidden.weight" in weights:
            scale, shift = perceptron("scaler", np.concatenate([series, features, own])) + np.array(
                [1, 0]
            )
        key = perceptron("key", np.concatenate([series * scale + shift, features]))
        scales.append(scale)
        shifts.append(shift)
        logits.append(np.sum(query * key) / np.sqrt(len(query)))
    alphas = np.exp(logits) / np.sum(np.exp(logits))

    def readout(windows):
        mean, variance = 0, 0
        v1, v2 = np.sum(alphas), np.sum(alphas**2)
        for alpha, scale, shift, series in zip(alphas, scales, shifts, windows, strict=True):
            mean += alpha * (series * scale + shift)
        for alpha, scale, shift, series in zip(alphas, scales, shifts, windows, strict=True):
            variance += alpha * (series * scale + shift - mean) ** 2 / max(v1 - v2 / v1, 0.05)
        return mean, np.sqrt(variance + 1e-4)

    earlier_mean, earlier_deviation = readout([series for series, _ in neighbours])
    return *readout(ahead), alphas, np.abs(earlier_mean - target[0]) / earlier_deviation


class Perceptron(nn.Module):
    def __init__(self, inputs, width, outputs):
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, width), nn.Linear(width, outputs)

    def forward(self, inputs):
        return self.output(torch.relu(self.hidden(inputs)))


class Batched(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.shape = shape = network.shape
        state = shape.context + shape.features
        self.scaler = Perceptron(2 * state, shape.scaler_width, 2)
        self.query = Perceptron(state, shape.embedding_width, shape.embedding)
        self.key = Perceptron(state, shape.embedding_width, shape.embedding)
        self.load_state_dict(network.state_dict())

    def forward(self, series, features, targets, neighbours, with_history=True):
        """From [cell, period] and indices, to the mean, deviation, attention and past error."""
        length = self.shape.context
        theirs, kinds = series[neighbours], features[neighbours]
        own = torch.cat([series[targets, :length], features[targets]], dim=1)
        beside = own[:, None].expand(-1, neighbours.shape[1], -1)
        answer = self.scaler(torch.cat([theirs[..., :length], kinds, beside], dim=2))
        scaled = theirs * (1 + answer[..., :1]) + answer[..., 1:]
        keys = self.key(torch.cat([scaled[..., :length], kinds], dim=2))
        alphas = torch.softmax(keys @ self.query(own)[..., None] / keys.shape[2] ** 0.5, dim=1).mT
        scaled = scaled if with_history else scaled[..., length:]
        mean = alphas @ scaled
        divisor = (1 - alphas.square().sum(dim=2, keepdim=True)).clamp(min=0.05)
        deviation = torch.sqrt(alphas @ (scaled - mean).square() / divisor + 1e-4)[:, 0]
        errors = None
        if with_history:
            errors = (mean[:, 0, :length] - series[targets, :length]).abs() / deviation[:, :length]
        ahead = slice(-self.shape.horizon, None)
        return mean[:, 0, ahead], deviation[:, ahead], alphas[:, 0], errors

    def loss(self, series, features, targets, neighbours):
        mean, deviation, _, _ = self(series, features, targets, neighbours, with_history=False)
        square = ((series[targets, self.shape.context :] - mean) / deviation).square()
        return (square / 2 + deviation.log()).mean()
