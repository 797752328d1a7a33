"""C-MTAD-GAT written literally, in float32: the tests' oracle and the benchmark's baseline.

Every pair of nodes is concatenated before the linear layer, the GRUs are PyTorch's, and a scored
step takes two passes. It imports nothing from the package; `copy_of` takes a network's weights.
"""

import torch
from torch import nn
from torch.nn import functional


class Attention(nn.Module):
    def __init__(self, nodes, width, shape):
        super().__init__()
        self.version, self.dropout = shape.attention, nn.Dropout(shape.dropout)
        size = 2 * width if self.version == "gatv2" else width
        self.linear = nn.Linear(size, size)
        self.vector = nn.Parameter(torch.zeros(2 * width))
        self.edge_bias = nn.Parameter(torch.zeros(nodes, nodes))

    def forward(self, nodes):
        if self.version == "gatv2":
            logits = functional.leaky_relu(self.linear(every_pair(nodes)), 0.2) @ self.vector
        else:
            logits = functional.leaky_relu(every_pair(self.linear(nodes)) @ self.vector, 0.2)
        return torch.sigmoid(self.dropout(torch.softmax(logits + self.edge_bias, dim=2)) @ nodes)


def every_pair(nodes):
    return torch.cat(torch.broadcast_tensors(nodes[:, :, None], nodes[:, None, :]), dim=3)


class Embeddings(nn.Module):
    def __init__(self, sizes, width):
        super().__init__()
        self.sizes, self.vectors = sizes, nn.Parameter(torch.zeros(sum(sizes), width))

    def forward(self, codes):
        tables = self.vectors.split(self.sizes) if self.sizes else ()
        return sum(table[codes[..., column]] for column, table in enumerate(tables))


class Context(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.kind, width = shape.context, shape.context_width
        self.bias = nn.Parameter(torch.zeros(width))
        self.static_categories = Embeddings(shape.static_categories, width)
        self.dynamic_categories = Embeddings(shape.dynamic_categories, width)
        self.static_reals = nn.Parameter(torch.zeros(shape.static_reals, width))
        self.missing = nn.Parameter(torch.zeros(shape.kpis, width))

    def forward(self, windows):
        values, dynamic_categories, static_categories, static_reals = windows
        static = self.static_categories(static_categories) + static_reals @ self.static_reals
        flags = values.isnan().to(values.dtype) @ self.missing
        dynamic = self.dynamic_categories(dynamic_categories) + flags
        chosen = {"static": static[:, None], "dynamic": dynamic}
        return torch.relu(self.bias + chosen.get(self.kind, static[:, None] + dynamic))


class Block(nn.Module):
    def __init__(self, shape, number):
        super().__init__()
        self.shape = shape
        self.convolution = nn.Conv1d(
            shape.kpis, shape.kpis, shape.kernel, padding=shape.kernel // 2
        )
        self.is_conditioned = shape.context in ("both", "static", "dynamic", f"block{number}")
        if self.is_conditioned:
            self.film = nn.Linear(shape.context_width, 2 * shape.kpis)

    def forward(self, values, context):
        result = self.convolution(values.transpose(1, 2)).transpose(1, 2)[:, : self.shape.window]
        if self.is_conditioned:
            film = self.film(context)
            result = result * (1 + film[..., : self.shape.kpis]) + film[..., self.shape.kpis :]
        return torch.relu(result) + (values if self.shape.skip_connections else 0)


class LiteralNetwork(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape
        if shape.context != "none":
            self.context = Context(shape)
        self.blocks = nn.ModuleList([Block(shape, 1), Block(shape, 2)])
        self.feature_attention = Attention(shape.kpis, shape.window, shape)
        self.temporal_attention = Attention(shape.window, shape.kpis, shape)
        self.encoder = nn.GRU(3 * shape.kpis, shape.gru_width, batch_first=True)
        self.forecast_layers, width = nn.Sequential(), shape.gru_width
        for _ in range(shape.forecast_layers):
            layer = [nn.Linear(width, shape.forecast_width), nn.ReLU(), nn.Dropout(shape.dropout)]
            self.forecast_layers.extend(layer)
            width = shape.forecast_width
        self.forecast_output = nn.Linear(width, shape.horizon * shape.kpis)
        if shape.head == "vae":
            self.posterior = nn.Linear(shape.gru_width, 2 * shape.gru_width)
        layers = shape.reconstruction_layers
        self.decoder = nn.GRU(
            shape.gru_width,
            shape.reconstruction_width,
            layers,
            batch_first=True,
            dropout=shape.dropout if layers > 1 else 0,
        )
        self.reconstruction_output = nn.Linear(shape.reconstruction_width, shape.kpis)

    @classmethod
    def copy_of(cls, network):
        literal = cls(network.shape).to(network.forecast_output.weight)
        weights = network.state_dict()
        literal.load_state_dict({name.replace(".stock", ""): weights[name] for name in weights})
        return literal.train(network.training)

    def forward(self, windows):
        shape = self.shape
        context = self.context(windows) if shape.context != "none" else None
        features = self.blocks[1](self.blocks[0](windows[0].nan_to_num(0), context), context)
        over_kpis = self.feature_attention(features.transpose(1, 2)).transpose(1, 2)
        over_time = self.temporal_attention(features)
        state = self.encoder(torch.cat([features, over_kpis, over_time], dim=2))[1][0]
        forecast = self.forecast_output(self.forecast_layers(state))
        latent, divergence = state, 0
        if shape.head == "vae":
            latent, log_variance = self.posterior(state).split(shape.gru_width, dim=1)
            posterior = torch.distributions.Normal(latent, torch.exp(log_variance / 2))
            prior = torch.distributions.Normal(0, 1)
            divergence = torch.distributions.kl_divergence(posterior, prior).sum()
            latent = posterior.rsample() if self.training else latent
        decoded, _ = self.decoder(latent[:, None].repeat(1, shape.window, 1))
        forecast = forecast.view(-1, shape.horizon, shape.kpis)
        return forecast, self.reconstruction_output(decoded), divergence

    def loss(self, windows, following, gamma=1.0, beta=1.0):
        forecast, reconstruction, divergence = self(windows)
        per_value = divergence / windows[0].isfinite().sum()
        return rmse(forecast, following) + gamma * (
            rmse(reconstruction, windows[0]) + beta * per_value
        )

    def expect(self, ending_before, ending_at):
        """A step's forecast from the window before it, and its reconstruction from its own."""
        return self(ending_before)[0][:, 0], self(ending_at)[1][:, -1]


def rmse(predicted, actual):
    known = actual.isfinite()
    return torch.sqrt(functional.mse_loss(predicted[known], actual[known]))
