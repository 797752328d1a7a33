"""Coordinates as points in space, for finding what is near."""

import numpy as np

from kpiwatch.panel.arrays import Floats

EARTH_KM = 6_371.0


def on_the_sphere(positions: Floats) -> Floats:
    """Chords between these points are in the order of the great-circle distances."""
    latitude, longitude = np.radians(positions.astype(np.float64)).T
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], axis=1)
