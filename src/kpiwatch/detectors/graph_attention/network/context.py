"""Context conditioning (section VI-A a): embedded metadata modulates the convolutions."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from kpiwatch.detectors.graph_attention.network.architecture import Architecture, Windows


class Categories(nn.Module):
    """The sum of one learned vector per category.

    Vectors start at zero, so a value that training never met changes nothing.
    """

    first_rows: Tensor

    def __init__(self, sizes: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.zeros(sum(sizes), width))
        first_rows = torch.tensor([0, *accumulate(sizes)][:-1], dtype=torch.int64)
        self.register_buffer("first_rows", first_rows, persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        return nn.functional.embedding(codes + self.first_rows, self.vectors).sum(dim=-2)


class Context(nn.Module):
    """All metadata in one latent space: [batch, step, width], or one step if all is static."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.is_static, self.is_dynamic = shape.context != "dynamic", shape.context != "static"
        width = shape.context_width
        self.bias = nn.Parameter(torch.randn(width))
        self.static_categories = Categories(shape.static_categories, width)
        self.dynamic_categories = Categories(shape.dynamic_categories, width)
        self.static_reals = nn.Parameter(torch.zeros(shape.static_reals, width))
        self.missing = nn.Parameter(torch.zeros(shape.kpis, width))  # a flag is a category of two

    def forward(self, windows: Windows, missing: Tensor) -> Tensor:
        latent: Tensor = self.bias
        if self.is_static:
            static = windows.static_reals @ self.static_reals
            latent = latent + (static + self.static_categories(windows.static_categories))[:, None]
        if self.is_dynamic:
            flags = missing.to(self.missing.dtype) @ self.missing
            latent = latent + flags + self.dynamic_categories(windows.dynamic_categories)
        return latent.relu()


class ConditionedConvolution(nn.Module):
    """A convolution over time, then FiLM: a scale and a shift per KPI, from the context."""

    def __init__(self, shape: Architecture, is_conditioned: bool) -> None:
        super().__init__()
        self.skips = shape.skip_connections
        self.convolution = nn.Conv1d(shape.kpis, shape.kpis, shape.kernel)
        self.film = nn.Linear(shape.context_width, 2 * shape.kpis) if is_conditioned else None
        # An even kernel has no middle. The odd step goes before, as the last step matters most.
        self.padding = (shape.kernel // 2, (shape.kernel - 1) // 2)

    def forward(self, values: Tensor, context: Tensor | None) -> Tensor:
        """[batch, step, kpi] in and out."""
        features = self.convolution(nn.functional.pad(values.mT, self.padding)).mT
        if self.film is not None:
            scale, shift = self.film(context).chunk(2, dim=-1)
            features = torch.addcmul(shift, features, 1 + scale)
        return values + features.relu() if self.skips else features.relu()
