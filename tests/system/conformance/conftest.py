"""Runs each test in this folder on a local, a durable and a remote session.

`serve`, and the `supervisor` and `client` that come from it, give connections whose every `open`
asks for the kind under test. A durable session needs a name, so one is made up if none is given.
Tests share `supervisor` by default, since starting it costs more than most of them do.

    @pytest.mark.own_supervisor                  it stops, inspects or harms `supervisor`
    @pytest.mark.kinds("local", "durable")       the others lack the feature, as the manual says
"""
import contextlib
import functools
import itertools

import pytest

import engines
import harness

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
    kinds = only.args if only else KINDS
    assert set(kinds) <= set(KINDS), f"{metafunc.definition.name}: no such kind"
    metafunc.parametrize("kind", kinds)


@pytest.fixture(scope="session")
def command_backend():
    with engines.Command() as engine:
        yield engine


def serve_kind(lab, kind, backend, *flags, config="", **options):
    if kind == "remote":
        config += ON_THE_BACKEND + backend.section
        lab.env["TMPDIR"] = str(lab.root)  # where the helper makes its sandboxes
    supervisor = lab.serve(*flags, config=config, **options)
    if kind == "durable":
        names = (f"s{number}" for number in itertools.count(1))
        supervisor.open_defaults = lambda: {"durable": True, "session": next(names)}
    return supervisor


@pytest.fixture
def serve(lab, kind, command_backend):
    """As lab.serve(), for sessions of the kind under test."""
    return functools.partial(serve_kind, lab, kind, command_backend)


@pytest.fixture(scope="session")
def idle_supervisors():
    """By kind, each with its lab."""
    idle = {}
    yield idle
    with contextlib.ExitStack() as stack:
        for lab, _ in idle.values():
            stack.callback(lab.clean_up)


def close_everything(supervisor):
    supervisor.close_clients()
    client = supervisor.connect()

    def is_empty():
        rows = harness.ok(client.ask("sessions"))["sessions"]
        for row in rows:
            harness.ok(client.ask("close", session=row["session"]))
        return not rows

    harness.wait_until(is_empty, "no session is left")
    supervisor.close_clients()


@pytest.fixture
def supervisor(request, kind, serve, command_backend, idle_supervisors):
    if request.node.get_closest_marker("own_supervisor"):
        yield serve()
        return
    lab, shared = idle_supervisors.pop(kind, None) or (harness.Lab(), None)
    # A supervisor that cannot be emptied is stopped, so that one fault fails one test.
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(lab.clean_up)
        shared = shared or serve_kind(lab, kind, command_backend)
        yield shared
        close_everything(shared)
        on_failure.pop_all()
    idle_supervisors[kind] = lab, shared


@pytest.fixture
def session(lab, client):
    """The session "a", which works in lab.workspace."""
    return client.open(session="a", workspace=str(lab.workspace))


@pytest.fixture
def managed(client):
    """The session "a", with a managed workspace."""
    return client.open(session="a")
