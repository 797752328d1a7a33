"""Ties reading, detectors and incidents together, a block of elements at a time."""
