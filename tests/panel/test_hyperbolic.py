import numpy as np
import pytest

from kpiwatch.panel.hyperbolic import arcsinh, sinh

PAIRS = [(sinh, np.sinh, 80), (arcsinh, np.arcsinh, 1e38)]


@pytest.mark.parametrize(("ours", "exact", "largest"), PAIRS)
def test_it_is_numpys_at_every_size(ours, exact, largest):
    sizes = np.append(np.geomspace(1e-30, largest, 20_000), np.linspace(0, 1, 2_000))
    values = np.stack([sizes, -sizes]).astype(np.float32).T
    np.testing.assert_allclose(ours(values), exact(values.astype(np.float64)), rtol=1e-6)


@pytest.mark.parametrize("ours", [sinh, arcsinh])
def test_a_value_gives_the_same_wherever_it_stands(ours):
    values = np.random.default_rng(0).normal(size=100).astype(np.float32)
    values[[0, 50, 99]] = np.nan
    found = ours(values)
    np.testing.assert_array_equal(found, [ours(values[at : at + 1])[0] for at in range(100)])
    np.testing.assert_array_equal(np.isnan(found), np.isnan(values))
