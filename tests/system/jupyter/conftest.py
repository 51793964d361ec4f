import pytest

import pythons
from jupyter_frontend import Frontend


@pytest.fixture
def start(lab):
    started = []

    def start(*flags, name="cellar-python", **options):
        started.append(Frontend(lab, name, *flags, **options))
        return started[-1]

    yield start
    for frontend in started:
        frontend.close()


@pytest.fixture
def kernel(start):
    """On the system's Python, which has IPython 8."""
    return start()


@pytest.fixture
def current(start):
    """On a Python with IPython 9 and widgets."""
    return start("--python", pythons.lab())


@pytest.fixture(params=["kernel", "current"])
def either(request):
    return request.getfixturevalue(request.param)
