"""Graph attention on a complete graph (section VI-A b), as GAT or as GATv2."""

import torch
from torch import Tensor, nn

from kpiwatch.detectors.graph_attention.network.architecture import Architecture
from kpiwatch.detectors.graph_attention.network.pairs import weighted_peaks
from kpiwatch.detectors.neural.dropout import dropout

LEAK = 0.2


class GraphAttention(nn.Module):
    """Each node becomes the sigmoid of an attended mean of all nodes: [batch, node, width]."""

    def __init__(self, nodes: int, width: int, shape: Architecture) -> None:
        super().__init__()
        self.is_v2, self.dropout = shape.attention == "gatv2", shape.dropout
        hidden = 2 * width if self.is_v2 else width
        self.linear = nn.Linear(hidden, hidden)
        self.vector = nn.Parameter(torch.empty(2 * width).uniform_(-1, 1) * (6 / width) ** 0.5)
        self.edge_bias = nn.Parameter(torch.zeros(nodes, nodes))

    def forward(self, nodes: Tensor) -> Tensor:
        logits = self._gatv2(nodes) if self.is_v2 else self._gat(nodes)
        attention = (logits + self.edge_bias).softmax(dim=-1)
        return (dropout(attention, self.dropout * self.training) @ nodes).sigmoid()

    def _gat(self, nodes: Tensor) -> Tensor:
        """LeakyReLU(a . [W v_i | W v_j])"""
        own, other = (self.linear(nodes) @ self.vector.view(2, -1).T).unbind(dim=-1)
        return nn.functional.leaky_relu(own[:, :, None] + other[:, None], LEAK)

    def _gatv2(self, nodes: Tensor) -> Tensor:
        """a . LeakyReLU(W [v_i | v_j]), less a term in i alone, which the softmax would remove.

        W [v_i | v_j] is p_i + q_j, so each node is projected once. And LeakyReLU(p + q) is
        (1 - LEAK) max(p, -q) + q + LEAK p, which leaves one comparison per pair and feature.
        """
        for_own, for_other = self.linear.weight.chunk(2, dim=1)
        own = nn.functional.linear(nodes, for_own, self.linear.bias)
        peaks = weighted_peaks(own, nodes @ -for_other.T, (1 - LEAK) * self.vector)
        return peaks + (nodes @ (self.vector @ for_other))[:, None]
