"""Algorithm 1, the contextual predictor, and Algorithm 2, its error on the context window."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from kpiwatch.detectors.neighbours.network.architecture import Architecture, Samples
from kpiwatch.detectors.neighbours.network.likeness import Calibration, Likeness
from kpiwatch.detectors.neighbours.network.pairs import Terms, of_pairs
from kpiwatch.detectors.neighbours.network.readout import (
    Coefficients,
    NetworkReadout,
    weighted_moments,
)

_NEVER = -1e4  # the logit of a neighbour that cannot be used


class Prediction(NamedTuple):
    """The first axis is window x target."""

    mean: Tensor  # [., horizon], as is the next
    deviation: Tensor
    coefficients: Coefficients
    historical_error: Tensor | None  # [., context]; NaN where the target had no value


class Perceptron(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, width), nn.Linear(width, outputs)


class Predictor(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, state = shape, shape.context + shape.features
        self.scaler = Perceptron(2 * state, shape.scaler_width, 2) if shape.auto_scaler else None
        self.query = Perceptron(state, shape.embedding_width, shape.embedding)
        self.key = Perceptron(state, shape.embedding_width, shape.embedding)
        self.readout = None
        if shape.readout == "network":
            self.readout = NetworkReadout(shape.embedding, shape.scaler_width)
        self.likeness = Likeness() if shape.self_calibrating else None
        self.calibration = Calibration() if shape.self_calibrating else None
        for start_neutral in filter(None, (self.scaler, self.query)):
            nn.init.zeros_(start_neutral.output.weight)
            nn.init.zeros_(start_neutral.output.bias)

    def forward(self, samples: Samples, with_history: bool = True) -> Prediction:
        length, (windows, count, _) = self.shape.context, samples.series.shape
        first_cell = count * torch.arange(windows, device=samples.targets.device)[:, None]
        targets = (first_cell + samples.targets).ravel()
        cells = (first_cell[..., None] + samples.neighbours).flatten(0, 1)
        series, known = samples.series.flatten(0, 1), samples.known.flatten(0, 1)
        context = series[:, :length]
        state = torch.cat([context, samples.features.repeat(windows, 1)], dim=1)

        scale, shift = self._scale_and_shift(state, targets, cells)
        logit = context.new_zeros(())
        if self.likeness is not None:
            logit, likely_scale = self.likeness(samples, samples.series[..., :length], scale)
            scale = scale if self.scaler is None else likely_scale
        keyed_by = self._keys(state, cells, scale, shift)
        # Line 14, as the text has it. The key's last bias adds the same to every neighbour.
        query = self.query.output(self.query.hidden(state[targets]).relu())
        direction = query @ self.key.output.weight / self.shape.embedding**0.5
        logit = logit + keyed_by(direction[:, None])[0]
        weight = logit.masked_fill(~samples.usable.flatten(0, 1), _NEVER).softmax(dim=1)
        of, level = Coefficients(cells, weight, scale, shift), context.mean(dim=1)

        if self.readout is None:
            ahead = known[:, length:].to(series) if self.shape.self_calibrating else None
            mean, variance = weighted_moments(series[:, length:], level, ahead, of)
        else:
            keys = torch.cat([keyed_by(rows) for rows in self.key.output.weight.split(2)])
            keys = keys[: self.shape.embedding].permute(1, 2, 0) + self.key.output.bias
            mean, variance = self.readout(series[:, length:], keys, of)
        if not (with_history or self.calibration):
            return Prediction(mean, variance.sqrt(), of, None)
        with torch.no_grad():
            earlier_mean, earlier_variance = weighted_moments(context, level, None, of)
            misses = earlier_mean - context[targets]
            misses.masked_fill_(~known[targets, :length], torch.nan)
        if self.calibration is not None:
            variance = self.calibration(mean, variance, misses, earlier_variance)
        return Prediction(mean, variance.sqrt(), of, misses.abs() / earlier_variance.sqrt())

    def _scale_and_shift(
        self, state: Tensor, targets: Tensor, cells: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Line 6. ScaleNN's outputs are the shift, and the scale less one."""
        ones = state.new_ones(cells.shape)
        if self.scaler is None:
            return ones, 0 * ones
        for_neighbour, for_target = self.scaler.hidden.weight.chunk(2, dim=1)
        theirs, bias = state @ for_neighbour.T, self.scaler.hidden.bias
        outputs = self.scaler.output.weight.expand(len(targets), -1, -1)
        own, length = state[targets], self.shape.context
        if self.shape.self_calibrating:  # told its level, the shift would follow a lasting fault
            own[:, :length] = 0
        terms = Terms(0 * ones, ones, theirs, theirs, bias, own @ for_target.T, outputs)
        scale, shift = of_pairs(cells, terms) + self.scaler.output.bias[:, None, None]
        return 1 + scale, shift

    def _keys(
        self, state: Tensor, cells: Tensor, scale: Tensor, shift: Tensor
    ) -> Callable[[Tensor], Tensor]:
        """Lines 7, 8 and 13: KeyEmbed's hidden layer, as a function of up to two rows to apply."""
        length, weight = self.shape.context, self.key.hidden.weight
        scaled = state[:, :length] @ weight[:, :length].T
        plain = nn.functional.linear(state[:, length:], weight[:, length:], self.key.hidden.bias)
        fixed = scale, shift, scaled, plain, weight[:, :length].sum(dim=1)
        own = state.new_zeros(len(cells), len(weight))
        return lambda rows: of_pairs(cells, Terms(*fixed, own, rows.expand(len(cells), 2, -1)))
