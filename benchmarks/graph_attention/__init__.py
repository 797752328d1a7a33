"""The studies of the C-MTAD-GAT paper, and the speed of its network."""
