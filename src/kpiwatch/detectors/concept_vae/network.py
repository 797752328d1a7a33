"""The encoder, the decoder and the ELBO with a conditional prior. It imports only torch."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

LAYERS = 3
LARGEST_LOG_VARIANCE = 10.0


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The first `kpis` inputs are their levels, and the first `kpis` latent dimensions concepts."""

    kpis: int
    inputs: int
    width: int
    free_dimensions: int = 25
    least_log_variance: float = -12.0  # of the output, or a constant KPI would rule the loss
    is_tied: bool = False  # each concept dimension starts from its KPI's level

    @property
    def latent(self) -> int:
        return self.kpis + self.free_dimensions


class Coder(nn.Module):
    """Three LSTM layers and a linear one, which gives means and then log variances."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, LAYERS, batch_first=True)
        self.linear = nn.Linear(width, 2 * outputs)
        for name, weight in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(weight)
            else:  # each gate's matrix by itself
                for matrix in weight.data.chunk(4 if "lstm" in name else 1):
                    nn.init.orthogonal_(matrix)

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self.linear(self.lstm(inputs)[0]).chunk(2, dim=2)


class Vae(nn.Module):
    """Tensors are [sequence, step, ...]. The concept is no input of either half."""

    reach: Tensor  # [kpi]: how far a tied dimension may lie from its level

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.encoder = Coder(shape.inputs, shape.width, shape.latent)
        self.decoder = Coder(shape.latent, shape.width, shape.kpis)
        self.register_buffer("reach", torch.ones(shape.kpis))

    def encode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        (mean, log_variance), kpis = self.encoder(inputs), self.shape.kpis
        if self.shape.is_tied:
            concepts = inputs[..., :kpis] + self.reach * mean[..., :kpis].tanh()
            mean = torch.cat([concepts, mean[..., kpis:]], dim=2)
        return mean, log_variance.clamp(max=LARGEST_LOG_VARIANCE)

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.decoder(latent)
        return mean.sigmoid(), log_variance.clamp(
            self.shape.least_log_variance, LARGEST_LOG_VARIANCE
        )

    def losses(
        self, inputs: Tensor, targets: Tensor, centroids: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The two terms of the negative ELBO, summed, and over how many steps. NaN does not count.

        The prior's mean is the centroid in the concept dimensions, and zero in the free ones.
        """
        mean, log_variance = self.encode(inputs)
        rebuilt, log_noise = self.decode(mean + (log_variance / 2).exp() * torch.randn_like(mean))
        known = ~targets.isnan()
        square = (targets.nan_to_num() - rebuilt) ** 2 / log_noise.exp()
        surprise = (square + log_noise + math.log(2 * math.pi)) / 2
        prior = nn.functional.pad(centroids, (0, self.shape.free_dimensions))[:, None]
        divergence = ((mean - prior) ** 2 + log_variance.exp() - log_variance - 1).sum(dim=2) / 2
        steps = known.any(dim=2)
        return (surprise * known).sum(), (divergence * steps).sum(), steps.sum()
