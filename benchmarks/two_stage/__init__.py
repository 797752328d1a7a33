"""The studies of the two-stage detector. docs/benchmarks.md has their results."""
