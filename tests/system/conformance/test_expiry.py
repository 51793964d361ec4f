"""A named session ends when it has been idle for idle_timeout."""
import pytest

from checkpointing import await_stopped, chain, checkpoint, files
from common import ENDLESS, awaiting
from copying import background
from harness import Session, fails, ok, wait_until


def open_briefly(client, **fields):
    """The next request goes with the `open`, and so arrives before the expiry."""
    client.defer("open", session="a", idle_timeout=0.3, **fields)
    return Session(client, {"session": "a"})


def await_expiry(client, name):
    wait_until(lambda: name not in client.sessions(), f"{name} expires")


def test_only_an_idle_session_expires(lab, serve):
    supervisor = serve(config="[limits]\nidle_timeout = 0.3\n")
    client = supervisor.connect()
    client.open(session="lasting", idle_timeout=0)
    unnamed = ok(client.ask("fork", session="lasting"))["session"]
    busy = open_briefly(client, workspace=str(lab.workspace))
    cell = busy.start_running(awaiting("go"))
    client.open(session="idle")
    await_expiry(client, "idle")
    assert set(client.sessions()) == {unnamed, "lasting", "a"}
    assert "session idle has expired" in supervisor.log()
    lab.write("go", "")
    ok(busy.finish(cell))
    await_expiry(client, "a")
    fails(busy.run("1"), "no_session")


def test_a_background_run_delays_expiry(lab, client):
    session = open_briefly(client, workspace=str(lab.workspace))
    background(session, "import time; time.sleep(0.8); open('done', 'w').close()")
    await_expiry(client, "a")
    assert (lab.workspace / "done").exists()


def test_a_client_that_joins_with_no_idle_timeout_prevents_expiry(supervisor):
    watcher, joiner = supervisor.connect(), supervisor.connect()
    joiner.defer("open", session="joined", idle_timeout=0.1)
    joiner.open(session="joined", idle_timeout=0)
    watcher.open(session="later", idle_timeout=0.3)
    wait_until(lambda: "later" not in watcher.sessions(), "the later session expires")
    assert "joined" in watcher.sessions()
    joiner.close()
    wait_until(lambda: not watcher.sessions(), "the joined session expires")


@pytest.mark.kinds("local", "durable")
def test_expiry_checkpoints_a_managed_workspace(client):
    ok(open_briefly(client).run("open('one', 'w').write('1')"))
    await_stopped(client, "a")
    assert files(client.open(session="a", idle_timeout=0)) == {"one": "1"}


@pytest.mark.kinds("local", "durable")
def test_expiry_keeps_the_checkpoints_of_a_host_workspace(lab, client):
    taken = checkpoint(open_briefly(client, workspace=str(lab.workspace)))
    await_stopped(client, "a")
    assert chain(client, "a")[0] == taken


@pytest.mark.kinds("local", "durable")
def test_a_run_sent_again_after_expiry_does_not_run_twice(lab, client):
    code = "with open('log', 'a') as log: log.write('x')"
    session = open_briefly(client, workspace=str(lab.workspace))
    taking, cell = client.defer("checkpoint", session="a"), session.start(code, run="once")
    ok(client.response(taking))
    ok(session.finish(cell))
    await_stopped(client, "a")
    resent = client.open(session="a", idle_timeout=0).run(code, run="once")
    assert (lab.workspace / "log").read_text() == "x"
    fails(resent, "unknown_run")


def test_a_request_that_needs_no_kernel_delays_expiry(client):
    client.defer("open", session="a", idle_timeout=2)
    client.defer("open", session="idle", idle_timeout=3)
    assert "idle" in client.sessions()
    wait_until(lambda: ok(client.ask("runs", session="a")) and "idle" not in client.sessions(),
               "the idle session expires")


def test_a_named_fork_expires_apart_from_its_parent(client):
    parent = open_briefly(client)
    forking, cell = client.defer("fork", session="a", name="b"), parent.start(ENDLESS)
    ok(client.response(forking))
    await_expiry(client, "b")
    ok(parent.ask("interrupt"))
    fails(parent.finish(cell), "interrupted")


def test_expiry_stores_nothing_for_a_host_workspace_with_no_checkpoint(lab, client):
    ok(open_briefly(client, workspace=str(lab.workspace)).run("open('kept', 'w').close()"))
    await_expiry(client, "a")
    fails(client.ask("open", session="a", create=False), "no_session")
    assert (lab.workspace / "kept").exists()
