"""Fixtures for the tests that run the built program."""

import pytest
from support import Warehouse


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path)
