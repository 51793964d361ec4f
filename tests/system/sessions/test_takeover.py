"""Epochs fence off a client that has been displaced."""
import signal

import pytest

from common import awaiting
from harness import fails, ok


@pytest.fixture(params=[False, True], ids=["local", "durable"])
def old(lab, client, request):
    return client.open(session="a", durable=request.param, workspace=str(lab.workspace))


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
    ok(new.ask("hello"))
    late = [old.start("x = 2"), old.start("x = 3", epoch=None)]
    ok(old.client.ask("hello"))
    lab.write("go", "")
    ok(old.finish(running))
    for cell in late:
        fails(old.finish(cell), "stale_epoch")
    assert (ok(new.response(taking))["epoch"], ok(new.response(after))["result"]) == (2, "1")
    assert ok(new.ask("execute", session="a", code="x"))["result"] == "1"


def test_the_epoch_outlasts_the_supervisor(lab, supervisor, old):
    new = supervisor.open(session="a", takeover=True)
    ok(new.ask("checkpoint"))
    supervisor.stop(signal.SIGKILL)
    again = lab.serve().open(session="a")
    assert again.opened["epoch"] == 2
    fails(again.run("1", epoch=1), "stale_epoch")
