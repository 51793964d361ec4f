"""What the tests of checkpoints and durable sessions share."""
import contextlib
import json
import resource
import signal
import sqlite3

import pytest

import harness
import processes
from harness import ok, wait_until

local_and_durable = pytest.mark.parametrize("durable", [False, True], ids=["local", "durable"])

LISTING = """import json, os
print(json.dumps({name: open(name).read() for name in os.listdir()}))"""


def put(session, **texts):
    ok(session.run(f"for name, text in {texts!r}.items():\n"
                   "    with open(name, 'w') as file: file.write(text)"))


def files(session):
    """The texts in a flat workspace, read without adding to the history."""
    return json.loads(ok(session.run(LISTING, silent=True))["stdout"])


def checkpoint(session, **fields):
    return ok(session.ask("checkpoint", **fields))["checkpoint"]


def chain(client, name):
    return [row["checkpoint"] for row in ok(client.ask("checkpoints", session=name))["checkpoints"]]


def history(session):
    return [cell["code"] for cell in ok(session.ask("history"))["cells"]]


def database(home):
    return contextlib.closing(sqlite3.connect(
        home / "store/store.db", isolation_level=None, timeout=harness.PATIENCE))


def count_rows(home, table):
    with database(home) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def damage(home, name):
    """Spoils the root of one checkpoint."""
    with database(home) as connection:
        assert connection.execute(
            "UPDATE contents SET data = x'00' WHERE blob IN"
            " (SELECT blob FROM checkpoints WHERE checkpoint = ?)", [name]).rowcount == 1


@contextlib.contextmanager
def stalled(supervisor):
    """Holds the store's lock, so that whatever writes to it waits."""
    with contextlib.closing(harness.Client(supervisor.socket_path)) as client:
        maker = client.open()
        checkpoint(maker)
        ok(maker.ask("close"))
    with database(supervisor.home) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def store_unreachable(supervisor):
    """Leaves the supervisor no descriptor to call it with."""
    pid, which = supervisor.process.pid, resource.RLIMIT_NOFILE
    limits = resource.prlimit(pid, which)
    resource.prlimit(pid, which, (3, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, which, limits)


def count_stores(supervisor):
    return sum("".join(processes.arguments(pid)[:1]).endswith("/cellar/store")
               for pid in supervisor.descendants())


def await_store(supervisor):
    wait_until(lambda: count_stores(supervisor), "the store is called")


def await_stopped(client, name):
    wait_until(lambda: name in client.sessions(stopped=True), f"{name} is only stored")


def kill_durable_supervisors(home):
    assert harness.stop_durable_supervisors(home / "run/held", signal.SIGKILL) > 0
