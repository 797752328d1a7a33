"""What the default adds to the paper: facts of each pair, and a deviation that is calibrated."""

import torch
from torch import Tensor, nn

from kpiwatch.detectors.neighbours.network.architecture import Samples
from kpiwatch.detectors.neighbours.network.readout import LEAST_VARIANCE

_SAME_PLACE_KM = 0.03
_LARGEST_SCALE = 1.2
_LASTING_NOISE = 1.5  # misses may be so much larger than their steps
_LEAST_VARIANCE = 0.05  # outside the shares, or constant series would train them to zero
_FACTS, _WIDTH = 7, 16


class Likeness(nn.Module):
    """Embeddings of six numbers learn only slowly which cells move alike, so this tells them."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(_FACTS, _WIDTH), nn.Linear(_WIDTH, 2)

    def forward(self, samples: Samples, context: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to each pair's logit, and its new scale, as [window x target, neighbour]."""
        targets, neighbours, kilometres = samples.targets, samples.neighbours, samples.kilometres
        size = context.square().mean(dim=2).add(0.01).sqrt()
        unit = context / size[..., None]
        products = (unit[:, targets] @ unit.mT).gather(2, neighbours.expand(len(unit), -1, -1))
        correlation = products / context.shape[2]
        usual = kilometres.median(dim=1, keepdim=True).values
        rank = torch.arange(1, neighbours.shape[1] + 1).to(context).log()
        facts = torch.broadcast_tensors(
            3 * correlation,
            size.log()[:, neighbours],
            size.log()[:, targets, None],
            rank - 2,
            ((kilometres + _SAME_PLACE_KM) / (usual + _SAME_PLACE_KM)).log().nan_to_num(0),
            (kilometres < _SAME_PLACE_KM).to(context),
            (samples.features[targets] @ samples.features.T).gather(1, neighbours),
        )
        logit, more = self.output(self.hidden(torch.stack(facts, dim=3)).relu()).unbind(dim=3)
        # A scale suits ordinary days. Far above one, it would raise a crowd to a power.
        scale = _LARGEST_SCALE * (1 + 4 * (scale - 1) + more.flatten(0, 1)).sigmoid()
        return (logit + 3 * correlation - rank / 2).flatten(0, 1), scale


class Calibration(nn.Module):
    """The neighbours' disagreement says when a prediction is poor, but not how poor for this cell.

    So it is blended with the cell's misses in its context, and with the size of the movement that
    is predicted, as no cell follows a crowd exactly.
    """

    def __init__(self) -> None:
        super().__init__()
        self.log_shares = nn.Parameter(torch.tensor([-2.0, -1.0, -1.0, -3.0]))

    def forward(
        self, mean: Tensor, variance: Tensor, misses: Tensor, earlier_variance: Tensor
    ) -> Tensor:
        """`misses` are NaN where the target had no value."""
        # A lasting fault must not come to pass for noise, and it leaves the steps as they were.
        own = torch.minimum(_usual_size(misses), _LASTING_NOISE * _usual_size(misses.diff(dim=1)))
        own = own.nan_to_num(1) ** 2
        seen = earlier_variance.masked_fill(earlier_variance < 2 * LEAST_VARIANCE, torch.nan)
        lately = variance / seen.nanmedian(dim=1, keepdim=True).values.nan_to_num(1)
        shares = self.log_shares.exp()
        of_others = shares[0] * variance + shares[3] * mean**2
        return of_others + own * (shares[1] + shares[2] * lately) + _LEAST_VARIANCE


def _usual_size(values: Tensor) -> Tensor:
    sizes = values.abs()
    return sizes.clamp(max=3 * sizes.nanmean(dim=1, keepdim=True)).nanmean(dim=1, keepdim=True)
