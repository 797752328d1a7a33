"""C-MTAD-GAT (Malacarne et al., 2026): one graph-attention network for a whole fleet."""

from kpiwatch.detectors.graph_attention.detector import GraphAttention

__all__ = ["GraphAttention"]
