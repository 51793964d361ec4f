import pytest

from projects import on_host
from tracking import BALLAST


@pytest.fixture(params=["small", "large"])
def size(request, lab):
    """A small workspace is scanned and copied. A large one is watched, and shared by overlays."""
    if request.param == "large":
        on_host(lab, BALLAST)
    return request.param
