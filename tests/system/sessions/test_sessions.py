"""The states of a local session, and each way to leave them."""
import os
import random
import signal

import pytest

import common
import processes
from common import ENDLESS, UNINTERRUPTIBLE
from harness import Session, fails, ok, wait_until


def test_racing_opens_make_one_session(lab):
    python = common.Interpreter(lab).hold()
    supervisor = lab.serve(python=python.path)
    clients = [supervisor.connect() for _ in range(10)]
    opens = [client.send("open", session="s") for client in clients]
    assert [client.sessions()["s"]["state"] for client in clients] == ["starting"] * 10
    python.release()
    origins = [ok(client.response(id))["origin"] for client, id in zip(clients, opens)]
    assert sorted(origins) == ["live"] * 9 + ["new"]


class Staged:
    """The session "s" in one of its states, with the ids of the cells that are open."""

    def __init__(self, lab, state):
        self.python = common.Interpreter(lab).hold()
        self.supervisor = lab.serve(python=self.python.path, config="[limits]\ngrace = 60\n")
        self.client = self.supervisor.connect()
        self.session = Session(self.client, {"session": "s"})
        self.opening = self.client.send("open", session="s")
        self.cells = []
        if state == "starting":
            self.cells = [self.session.start(ENDLESS), self.session.start("1")]
            return
        self.python.release()
        ok(self.client.response(self.opening))
        if state in ("running", "stopping"):
            deaf = "import signal\nsignal.signal(2, signal.SIG_IGN)\nprint()\n" + ENDLESS
            self.cells = [self.session.start(deaf, stream=True), self.session.start("1")]
            self.client.frame(self.cells[0])
        if state == "stopping":
            ok(self.session.ask("interrupt"))
        if state == "asking":
            self.cells = [self.session.start("input()", stdin=True)]
            self.client.frame(self.cells[0])
        if state == "down":
            os.kill(common.pid_of(self.session), signal.SIGKILL)
            wait_until(lambda: common.pid_of(self.session) is None, "its death is noticed")


# The conformance suite restarts and closes sessions from the other states.
STATES = ["starting", "down"]


@pytest.mark.parametrize("state", STATES)
def test_restart_from_each_state(lab, state):
    staged = Staged(lab, state)
    restart, after = staged.client.send("restart", session="s"), staged.session.start("2")
    if state == "starting":
        staged.client.sync()
        staged.python.release()
    generation = ok(staged.client.response(restart))["generation"]
    assert generation == (3 if state == "down" else 2)
    for cell in staged.cells:
        fails(staged.session.finish(cell), "aborted", "restarted")
    assert ok(staged.session.finish(after))["generation"] == generation


@pytest.mark.parametrize("state", STATES)
def test_close_from_each_state(lab, state):
    staged = Staged(lab, state)
    pid = common.pid_of(staged.session)
    ok(staged.session.ask("close"))
    assert pid is None or not processes.is_alive(pid)
    for cell in staged.cells:
        fails(staged.session.finish(cell), "aborted", "closed")
    if state == "starting":
        fails(staged.client.response(staged.opening), "aborted")
        staged.python.release()
    assert staged.client.open(session="s").opened["origin"] == "new"


@pytest.mark.parametrize("state", [*STATES, "idle", "running", "asking", "stopping"])
def test_sigterm_in_each_state(lab, state):
    staged = Staged(lab, state)
    staged.client.sync()
    family = staged.supervisor.descendants()
    assert staged.supervisor.stop() == 0
    for request in staged.cells + [staged.opening] * (state == "starting"):
        fails(staged.client.response(request), "shutting_down")
    common.await_gone(family)


def test_an_interrupt_before_the_kernel_is_ready_drops_the_first_cell(lab):
    staged = Staged(lab, "starting")
    ok(staged.session.ask("interrupt"))
    staged.python.release()
    assert fails(staged.session.finish(staged.cells[0]), "interrupted")["exit_code"] == 130
    assert ok(staged.session.finish(staged.cells[1]))["result"] == "1"


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_requests_is_answered_and_leaks_nothing(lab, seed):
    chance = random.Random(seed)
    supervisor = lab.serve(config="[limits]\ngrace = 0.02\ntimeout = 0.03\n")
    watcher = supervisor.connect()
    ok(watcher.open().ask("close"))
    # The spare kernel holds four, and may not have been replaced yet.
    descriptors = processes.descriptor_count(supervisor.pid) + 4
    cells = ["1", "print('x' * 99_999)", "input()", ENDLESS, UNINTERRUPTIBLE,
             "import os\nos._exit(1)"]
    kinds = ["open"] * 3 + ["execute"] * 6 + ["interrupt", "restart", "close", "inspect",
                                              "is_complete", "await", "leave", "reload"]
    clients = [(supervisor.connect(), []) for _ in range(3)]
    for _ in range(400):
        client, open_ids = clients[which := chance.randrange(len(clients))]
        kind, fields = chance.choice(kinds), {"session": chance.choice("ab")}
        if kind in ("execute", "is_complete"):
            fields["code"] = chance.choice(cells)
        if kind == "execute":
            fields["stream"] = chance.random() < 0.5
        if kind == "leave":
            client.send("open")
            client.close()
            clients[which] = supervisor.connect(), []
        elif kind == "reload":
            if chance.random() < 0.2:
                supervisor.process.send_signal(signal.SIGHUP)
        elif kind != "await":
            open_ids.append(client.send(kind, **fields))
        elif open_ids:
            client.response(open_ids.pop())
    for client, open_ids in clients:
        for request_id in open_ids:
            client.response(request_id)
        client.close()

    def is_cleared():
        for name in watcher.sessions():
            ok(watcher.ask("close", session=name))
        return processes.descriptor_count(supervisor.pid) <= descriptors

    wait_until(is_cleared, "its descriptors are given back")


def test_an_unnamed_session_does_not_expire(lab):
    client = lab.serve(config="[limits]\nidle_timeout = 0.1\n").connect()
    unnamed = client.open()
    client.open(session="later")
    wait_until(lambda: "later" not in client.sessions(), "the named session expires")
    assert unnamed.value("1") == "1"
