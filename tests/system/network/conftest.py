"""Two sites on loopback addresses that no sandbox takes for its own, and an authority for TLS."""
import pytest

import sites


@pytest.fixture
def listed():
    with sites.Site(address="127.0.0.2") as site:
        yield site


@pytest.fixture
def other():
    with sites.Site(address="127.0.0.3") as site:
        yield site


@pytest.fixture
def authority(lab):
    return sites.Authority(lab.root / "authority")
