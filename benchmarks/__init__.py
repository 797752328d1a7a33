"""Our figures beside a peer's, from the same run. See docs/benchmarks.md."""
