"""Who a session belongs to: its connection if it has no name, and the newest epoch."""
import signal

import pytest

from checkpointing import await_stopped, await_store, checkpoint, files, put, stalled
from common import ask_admin, awaiting, disconnect
from copying import fork
from harness import fails, ok, wait_until
from processes import Sleeper


@pytest.fixture
def old(session):
    return session


def test_a_named_session_outlives_its_connection_and_an_unnamed_one_does_not(
        lab, supervisor, kind, session):
    # A fork is the only durable session that can lack a name.
    unnamed = fork(session) if kind == "durable" else session.client.open()
    assert (session.opened["origin"], session.opened["generation"]) == ("new", 1)
    sleeper = Sleeper()
    session.start_running(awaiting("go") + "x = 4")
    unnamed.start(f"import os\nos.system({sleeper.command!r})")
    wait_until(sleeper.is_running, "the unnamed session's cell runs")
    session.client.close()
    wait_until(sleeper.is_gone, "the unnamed session's cell ends")
    lab.write("go", "")
    again = supervisor.open(session="a")
    assert (again.opened["origin"], again.value("x")) == ("live", "4")
    wait_until(lambda: list(again.client.sessions()) == ["a"], "only the named session is listed")


def test_a_displaced_connection_can_do_nothing_until_it_joins_again(supervisor, old):
    old.value("x = 1")
    new = supervisor.open(session="a", takeover=True)
    assert (old.opened["epoch"], new.opened["epoch"]) == (1, 2)
    fails(old.run("x = 2"), "stale_epoch")
    for kind in ("interrupt", "restart", "close", "checkpoint", "snapshot", "fork", "history"):
        fails(old.ask(kind), "stale_epoch")
    assert new.value("x") == "1"
    old.client.send("open", session="a")
    assert (old.value("x"), new.value("x")) == ("1", "1")


def test_an_older_epoch_is_refused_on_any_connection(supervisor, old):
    new, stranger = supervisor.open(session="a", takeover=True), supervisor.connect()
    fails(new.run("1", epoch=1), "stale_epoch")
    fails(stranger.ask("execute", session="a", code="1", epoch=1), "stale_epoch")
    fails(stranger.ask("open", session="a", takeover=True, epoch=1), "stale_epoch")
    ok(stranger.ask("execute", session="a", code="1", epoch=2))


def test_what_is_queued_behind_a_takeover_is_fenced_off(lab, supervisor, old):
    running, new = old.start_running(awaiting("go") + "x = 1"), supervisor.connect()
    taking = new.send("open", session="a", takeover=True)
    after = new.send("execute", session="a", code="x")
    new.sync()
    late = [old.start("x = 2"), old.start("x = 3", epoch=None)]
    old.client.sync()
    lab.write("go", "")
    ok(old.finish(running))
    for cell in late:
        fails(old.finish(cell), "stale_epoch")
    assert (ok(new.response(taking))["epoch"], ok(new.response(after))["result"]) == (2, "1")
    assert ok(new.ask("execute", session="a", code="x"))["result"] == "1"


@pytest.mark.kinds("local", "durable")
@pytest.mark.own_supervisor
def test_the_epoch_outlasts_the_supervisor(serve, supervisor, old):
    new = supervisor.open(session="a", takeover=True)
    ok(new.ask("checkpoint"))
    supervisor.stop(signal.SIGKILL)
    again = serve().open(session="a")
    assert again.opened["epoch"] == 2
    fails(again.run("1", epoch=1), "stale_epoch")


def test_only_a_named_fork_outlives_its_connection(serve):
    supervisor = serve(config="[limits]\nmax_sessions = 3\n")
    parent = supervisor.open(session="a")
    ok(parent.run("x = 1"))
    fork(parent, name="kept")
    fails(parent.ask("fork", name="kept"), "exists", "kept")
    fork(parent)
    fails(parent.ask("fork"), "limit", "max_sessions")
    parent.client.close()
    client = supervisor.connect()
    wait_until(lambda: sorted(client.sessions()) == ["a", "kept"], "the unnamed fork ends")
    assert client.open(session="kept").value("x") == "1"


@pytest.mark.kinds("local", "durable")
@pytest.mark.own_supervisor
def test_an_unnamed_fork_is_not_made_for_a_client_that_has_gone(supervisor, client, managed):
    taken, leaver = checkpoint(managed), supervisor.connect()
    cell = managed.start_running("import time; time.sleep(60)")
    leaver.send("fork", session="a", checkpoint=taken)
    leaver.sync()
    leaver.close()
    wait_until(lambda: ask_admin(supervisor, "status")["connections"] == 2, "it has gone")
    ok(managed.ask("interrupt"))
    fails(managed.finish(cell), "interrupted")
    managed.value("1")
    wait_until(lambda: list(client.sessions()) == ["a"], "no fork is left")


@pytest.mark.kinds("local", "durable")
@pytest.mark.own_supervisor
def test_an_unnamed_session_is_kept_though_its_client_does_not_wait(supervisor, client):
    child = fork(supervisor.open(session="parent"))
    put(child, note="kept")
    with stalled(supervisor):
        child.client.send("close", session=child.name, keep=True)
        await_store(supervisor)
        disconnect(supervisor, child.client)
    await_stopped(client, child.name)
    assert files(client.open(session=child.name)) == {"note": "kept"}
