"""Fixtures for the tests that run the built program."""

import pytest
from support import Warehouse


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path)


def pytest_make_parametrize_id(val):
    """Every worker must give a test the same name, and compressed bytes may hold the time."""
    return "bytes" if isinstance(val, bytes) else None
