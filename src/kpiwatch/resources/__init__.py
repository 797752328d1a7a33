"""What a run may use: memory, cores, and perhaps a cluster."""

from kpiwatch.resources.budget import BLOCK_POINTS, Resources, is_leader, resources, using
from kpiwatch.resources.parallel import map_blocks, map_shards, on_cluster

__all__ = [
    "BLOCK_POINTS",
    "Resources",
    "is_leader",
    "map_blocks",
    "map_shards",
    "on_cluster",
    "resources",
    "using",
]
