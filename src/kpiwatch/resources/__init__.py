"""What a run may use: memory, cores, and perhaps a cluster."""

from kpiwatch.resources.budget import Resources, resources, using
from kpiwatch.resources.parallel import map_blocks, map_shards, on_cluster

__all__ = [
    "Resources",
    "map_blocks",
    "map_shards",
    "on_cluster",
    "resources",
    "using",
]
