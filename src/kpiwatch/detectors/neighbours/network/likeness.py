"""What the default adds to the paper: facts of each pair, and a deviation that is calibrated."""

import torch
from torch import Tensor, nn

from kpiwatch.detectors.neighbours.network.architecture import Samples

_SAME_PLACE_KM = 0.03
_FACTS, _WIDTH = 7, 16


class Likeness(nn.Module):
    """Embeddings of six numbers learn only slowly which cells move alike, so this tells them."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(_FACTS, _WIDTH), nn.Linear(_WIDTH, 2)

    def forward(self, samples: Samples, context: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to each pair's logit and to its scale, as [window x target, neighbour]."""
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
        logit, scale = self.output(self.hidden(torch.stack(facts, dim=3)).relu()).unbind(dim=3)
        return (logit + 3 * correlation - rank / 2).flatten(0, 1), (scale / 4).flatten(0, 1)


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
        """`misses` are absolute, and NaN where the target had no value."""
        usual = misses.nanmean(dim=1, keepdim=True)
        own = misses.clamp(max=3 * usual).nanmean(dim=1, keepdim=True).nan_to_num(1) ** 2 + 0.01
        lately = variance / earlier_variance.median(dim=1, keepdim=True).values
        shares = self.log_shares.exp()
        return shares[0] * variance + own * (shares[1] + shares[2] * lately) + shares[3] * mean**2
