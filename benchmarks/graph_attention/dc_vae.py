"""DC-VAE, the paper's strongest baseline: a VAE of causal dilated convolutions.

It gives a mean and a deviation for every KPI and step. A period is judged as the last step of its
window, with the latent mean in place of a sample.
"""

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.graph_attention.data import Splits
from benchmarks.graph_attention.runs import Errors
from kpiwatch.detectors.graph_attention.presets import DEFAULT_STEPS
from kpiwatch.detectors.neural.trainer import Schedule, seeded, train
from kpiwatch.panel.statistics import mean, or_else
from kpiwatch.progress import no_progress

WINDOW, CHANNELS, LATENT, BATCH = 128, 64, 4, 32
DILATIONS = (1, 2, 4, 8, 16, 32, 64)
_FULL_SIZE_STEPS = 5_000  # no fewer than the others' 150 epochs on TELCO
_LEAST_DEVIATION = 0.02  # in the KPI's own; without it, constant KPIs take over the likelihood


class DcVae(nn.Module):
    def __init__(self, kpis: int) -> None:
        super().__init__()
        self.encoder = _causal_stack(kpis, DILATIONS, 2 * LATENT)
        self.decoder = _causal_stack(LATENT, DILATIONS[::-1], 2 * kpis)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From [batch, kpi, step] to the means, the deviations and each step's KL term."""
        latent, log_variance = self.encoder(values.nan_to_num(0)).chunk(2, dim=1)
        divergence = (latent**2 + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
        if self.training:
            latent = latent + (log_variance / 2).exp() * torch.randn_like(latent)
        centre, spread = self.decoder(latent).chunk(2, dim=1)
        return centre, _LEAST_DEVIATION + nn.functional.softplus(spread), divergence

    def negative_elbo(self, values: Tensor) -> Tensor:
        """[batch, step]. Missing values take no part."""
        centre, deviation, divergence = self(values)
        surprise = ((values.nan_to_num(0) - centre) / deviation) ** 2 / 2 + deviation.log()
        return (surprise * ~values.isnan()).sum(dim=1) + divergence


def _causal_stack(inputs: int, dilations: tuple[int, ...], outputs: int) -> nn.Sequential:
    stack = nn.Sequential()
    for dilation in dilations:
        convolution = nn.Conv1d(inputs, CHANNELS, 2, dilation=dilation)
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="linear")  # as SELU needs
        stack.extend([nn.ConstantPad1d((dilation, 0), 0), convolution, nn.SELU()])
        inputs = CHANNELS
    return stack.append(nn.Conv1d(CHANNELS, outputs, 1))


class _Task:
    """`windows[element, time]` ends at that time. Series are standardised by the training split."""

    def __init__(self, data: Splits, seed: int) -> None:
        self._seed, self._validation = seed, data.validation
        values = data.panel.values.swapaxes(1, 2)
        trained_on = values[..., : data.validation.start]
        centre = mean(trained_on)[..., None]
        deviation = or_else(np.sqrt(mean((trained_on - centre) ** 2)), 0)[..., None]
        self.values = (values - centre) / np.where(deviation > 0, deviation, 1)
        padded = nn.functional.pad(torch.tensor(self.values), (WINDOW - 1, 0), value=np.nan)
        self.windows = padded.unfold(2, WINDOW, 1).transpose(1, 2)

    def loss(self, network: DcVae, step: int) -> Tensor:
        batch = self._drawn(np.random.default_rng([self._seed, step]), 0, self._validation.start)
        return network.negative_elbo(batch).mean()

    def validate(self, network: DcVae) -> dict[str, float]:
        rng, span = np.random.default_rng(0), (self._validation.start, self._validation.stop)
        last = [network.negative_elbo(self._drawn(rng, *span))[:, -1] for _ in range(32)]
        return {"loss": float(torch.cat(last).median())}  # one spike would decide a mean

    def _drawn(self, rng: np.random.Generator, first: int, stop: int) -> Tensor:
        elements = rng.integers(len(self.windows), size=BATCH)
        return self.windows[elements, rng.integers(first, stop, size=BATCH)].clamp(-20, 20)


def dc_vae_errors(data: Splits, seed: int, steps: int | None) -> dict[str, Errors]:
    """Both ways of reading it: the error as it is, and in the model's own deviations."""
    task = _Task(data, seed)
    steps = steps or (_FULL_SIZE_STEPS if data.preset == "paper-telco" else DEFAULT_STEPS)
    with seeded(seed):
        network = DcVae(len(data.panel.kpis))
    train(network, task, Schedule(steps, -(-steps // 15), 10, 2e-3, True, 1.0, seed), no_progress)
    first, length = data.validation.start, data.test_from - data.validation.start
    with torch.no_grad():
        answers = [
            torch.cat([torch.stack(network(part)[:2])[..., -1] for part in own.split(64)], dim=1)
            for own in task.windows[:, first:]
        ]
    centre, deviation = torch.stack(answers).permute(1, 0, 3, 2).numpy()
    errors = np.abs(task.values[..., first:] - centre)
    readings = {"absolute": (errors, _LEAST_DEVIATION), "in its sigmas": (errors / deviation, 0.25)}
    return {
        name: Errors(each[..., :length], each[..., length:], least)
        for name, (each, least) in readings.items()
    }
