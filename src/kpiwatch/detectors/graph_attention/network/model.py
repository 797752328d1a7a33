"""C-MTAD-GAT: convolutions, two graph attentions, a GRU, and heads that forecast and rebuild."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from kpiwatch.detectors.graph_attention.network.architecture import Architecture, Windows
from kpiwatch.detectors.graph_attention.network.attention import GraphAttention
from kpiwatch.detectors.graph_attention.network.context import ConditionedConvolution, Context
from kpiwatch.detectors.neural.gru import Gru


class Outputs(NamedTuple):
    forecast: Tensor  # [batch, horizon, kpi]
    reconstruction: Tensor  # [batch, window, kpi]
    divergence: Tensor  # [batch]: the VAE head's KL term; 0 with the AE head


class Losses(NamedTuple):
    """Sums and counts, which add up over batches as the roots of their ratios do not."""

    forecast_squares: Tensor
    forecast_count: Tensor
    reconstruction_squares: Tensor
    reconstruction_count: Tensor
    divergence: Tensor

    @classmethod
    def of(cls, outputs: Outputs, values: Tensor, following: Tensor) -> Losses:
        """Missing values take no part."""
        forecast = _squares(outputs.forecast, following)
        return cls(*forecast, *_squares(outputs.reconstruction, values), outputs.divergence.sum())

    @property
    def forecast(self) -> Tensor:
        return _root_mean(self.forecast_squares, self.forecast_count)

    @property
    def reconstruction(self) -> Tensor:
        return _root_mean(self.reconstruction_squares, self.reconstruction_count)

    def joint(self, reconstruction_weight: float, kl_weight: float) -> Tensor:
        """L_forecast + gamma L_recon (section VI-A d). The KL term is per value, as the RMSE is."""
        divergence = self.divergence / self.reconstruction_count.clamp(min=1)
        return self.forecast + reconstruction_weight * (
            self.reconstruction + kl_weight * divergence
        )


class Network(nn.Module):
    """`precision` is that of the GRUs' products, and in training that of the heads' too."""

    def __init__(self, shape: Architecture, precision: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.shape, self.precision = shape, precision
        kpis, width = shape.kpis, shape.gru_width
        self.context = None if shape.context == "none" else Context(shape)
        self.blocks = nn.ModuleList(
            ConditionedConvolution(shape, is_conditioned=shape.context not in ("none", only_other))
            for only_other in ("block2", "block1")
        )
        self.feature_attention = GraphAttention(kpis, shape.window, shape)
        self.temporal_attention = GraphAttention(shape.window, kpis, shape)
        self.encoder = Gru(3 * kpis, width)
        widths = [width] + [shape.forecast_width] * shape.forecast_layers
        self.forecast_layers = nn.Sequential()
        for sizes in pairwise(widths):
            self.forecast_layers.extend([nn.Linear(*sizes), nn.ReLU(), nn.Dropout(shape.dropout)])
        self.forecast_output = nn.Linear(widths[-1], shape.horizon * kpis)
        self.posterior = nn.Linear(width, 2 * width) if shape.head == "vae" else None
        self.decoder = Gru(
            width, shape.reconstruction_width, shape.reconstruction_layers, shape.dropout
        )
        self.reconstruction_output = nn.Linear(shape.reconstruction_width, kpis)

    def forward(self, windows: Windows) -> Outputs:
        state = self._encode(windows)
        latent, divergence = self._latent(state)
        slabs, _ = self.decoder(latent[None], self.shape.window, self.precision)
        with torch.autocast(state.device.type, torch.bfloat16, self.precision == torch.bfloat16):
            forecast = self.forecast_output(self.forecast_layers(state))
            rebuilt = torch.cat([self.reconstruction_output(slab) for slab in slabs])
        by_step = forecast.unflatten(1, (self.shape.horizon, self.shape.kpis))
        return Outputs(by_step.to(state.dtype), rebuilt.transpose(0, 1).to(state.dtype), divergence)

    def newest(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """What scoring needs, each [batch, kpi]: the last step rebuilt, and the next forecast."""
        state, output, kpis = self._encode(windows), self.forecast_output, self.shape.kpis
        hidden = self.forecast_layers(state)
        _, last = self.decoder(self._latent(state)[0][None], self.shape.window, self.precision)
        forecast = nn.functional.linear(hidden, output.weight[:kpis], output.bias[:kpis])
        return self.reconstruction_output(last), forecast

    def _encode(self, windows: Windows) -> Tensor:
        missing = windows.values.isnan()
        features = windows.values.masked_fill(missing, 0)  # section V b
        context = None if self.context is None else self.context(windows, missing)
        for block in self.blocks:
            features = block(features, context)
        by_step, by_kpi = features.contiguous(), features.mT.contiguous()
        views = by_step, self.feature_attention(by_kpi).mT, self.temporal_attention(by_step)
        fused = torch.cat([view.transpose(0, 1) for view in views], dim=-1)  # [step, batch, 3 kpi]
        return self.encoder(fused, self.shape.window, self.precision)[1]

    def _latent(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The VAE head samples in training only, so that scores repeat."""
        if self.posterior is None:
            return state, state.new_zeros(len(state))
        mean, log_variance = self.posterior(state).chunk(2, dim=-1)
        divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(dim=-1) / 2
        if self.training:
            return mean + (log_variance / 2).exp() * torch.randn_like(mean), divergence
        return mean, divergence


def _squares(predicted: Tensor, actual: Tensor) -> tuple[Tensor, Tensor]:
    missing = actual.isnan()
    return (predicted - actual).masked_fill(missing, 0).square().sum(), (~missing).sum()


def _root_mean(squares: Tensor, count: Tensor) -> Tensor:
    return (squares / count.clamp(min=1) + 1e-12).sqrt()  # the root of 0 has no gradient
