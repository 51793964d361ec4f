"""Runs each test in this folder on a local, a durable and a remote session.

`serve`, and the `supervisor` and `client` that come from it, give connections whose every `open`
asks for the kind under test. A durable session needs a name, so one is made up if none is given.

    @pytest.mark.kinds("local", "durable")      the others lack the feature, as the manual says
    @pytest.mark.xfail_on("remote", reason=...)  that kind is known to be wrong
"""
import itertools

import pytest

import engines

KINDS = ["local", "durable", "remote"]

ON_THE_BACKEND = """
[kernel.python]
backend = there
[kernel.bash]
backend = there
[backend.there]
"""


def pytest_generate_tests(metafunc):
    only = metafunc.definition.get_closest_marker("kinds")
    faults = {kind: pytest.mark.xfail(strict=True, **mark.kwargs)
              for mark in metafunc.definition.iter_markers("xfail_on") for kind in mark.args}
    kinds = only.args if only else KINDS
    assert set(faults) <= set(kinds) <= set(KINDS), f"{metafunc.definition.name}: no such kind"
    metafunc.parametrize("kind", [pytest.param(kind, marks=faults.get(kind, ())) for kind in kinds])


@pytest.fixture(scope="session")
def command_backend():
    with engines.Command() as engine:
        yield engine


@pytest.fixture
def serve(lab, kind, command_backend):
    """As lab.serve(), for sessions of the kind under test."""
    numbers = itertools.count(1)

    def start(*flags, config="", **options):
        if kind == "remote":
            config += ON_THE_BACKEND + command_backend.section
            lab.env["TMPDIR"] = str(lab.root)  # where the helper makes its sandboxes
        supervisor = lab.serve(*flags, config=config, **options)
        if kind == "durable":
            supervisor.open_defaults = lambda: {"durable": True, "session": f"s{next(numbers)}"}
        return supervisor
    return start


@pytest.fixture
def supervisor(serve):
    return serve()


@pytest.fixture
def session(lab, client):
    """The session "a", which works in lab.workspace."""
    return client.open(session="a", workspace=str(lab.workspace))


@pytest.fixture
def managed(client):
    """The session "a", with a managed workspace."""
    return client.open(session="a")
