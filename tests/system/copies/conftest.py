"""Fixtures that the tests of copies share."""
import pytest


@pytest.fixture
def protected(lab, client):
    return client.open(workspace=str(lab.workspace), protect=True, timeout=30)
