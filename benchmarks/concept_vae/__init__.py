"""The studies of the concept VAE. docs/benchmarks.md has their results."""
