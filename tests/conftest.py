"""Fixtures for every package's tests."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which lie beside the checkout because they may not be copied."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
