"""The life of a session: opening, restarting, closing and expiring, from each of its states."""
import os
import random
import signal

import pytest

import common
import processes
from common import ENDLESS, UNINTERRUPTIBLE
from harness import Session, fails, ok, wait_until
from processes import Sleeper


def stored(lab, name):
    return list(lab.home.rglob(name))


def test_a_named_session_outlives_its_connection_and_an_unnamed_one_does_not(lab, supervisor):
    named = supervisor.open(session="kept", workspace=str(lab.workspace))
    unnamed = named.client.open()
    pid = common.pid_of(unnamed)
    assert (named.opened["origin"], named.opened["generation"]) == ("new", 1)
    named.start_running(common.awaiting("go") + "x = 4")
    unnamed.start_running(ENDLESS)
    named.client.close()
    common.await_gone([pid])
    lab.write("go", "")
    again = supervisor.open(session="kept")
    assert (again.opened["origin"], again.value("x")) == ("live", "4")
    assert list(again.client.sessions()) == ["kept"]


def test_sessions_share_nothing(client):
    first, second = client.open(env={"WHO": "first"}), client.open()
    ok(first.run("x = 1\nopen('f', 'w').close()"))
    probe = "import os\n'x' in globals(), os.listdir(), os.getenv('WHO')"
    assert first.value(probe) == "(True, ['f'], 'first')"
    assert second.value(probe) == "(False, [], None)"


def test_what_does_not_exist_is_named(lab, client):
    fails(client.ask("open", session="s", create=False), "no_session", '"s"')
    for kind in ("interrupt", "restart", "inspect"):
        fails(client.ask(kind, session="s"), "no_session", '"s"')
    fails(client.ask("execute", session="s", code="1"), "no_session")
    fails(client.ask("open", kernel="pyhton"), "no_kernel", 'did you mean "python"')
    fails(client.ask("open", workspace=str(lab.root / "absent")), "not_found", "absent")
    fails(client.ask("open", workspace=str(lab.write("file", ""))), "not_found", "not a directory")
    ok(client.ask("close", session="s"))
    assert client.sessions() == {}


def test_opening_again_must_agree(lab):
    client = lab.serve(config="[kernel.other]\n").connect()
    (lab.root / "alias").symlink_to(lab.workspace)
    client.open(session="s", workspace=str(lab.workspace))
    for key, value in [("kernel", "other"), ("workspace", str(lab.root)), ("network", "host")]:
        fails(client.ask("open", session="s", **{key: value}), "exists", key)
    again = client.open(session="s", create=False, kernel="python", network="none",
                        workspace=str(lab.root / "alias"))
    assert again.opened["origin"] == "live"


def test_racing_opens_make_one_session(lab):
    python = common.Interpreter(lab).hold()
    supervisor = lab.serve(python=python.path)
    clients = [supervisor.connect() for _ in range(10)]
    opens = [client.send("open", session="s") for client in clients]
    assert [client.sessions()["s"]["state"] for client in clients] == ["starting"] * 10
    python.release()
    origins = [ok(client.response(id))["origin"] for client, id in zip(clients, opens)]
    assert sorted(origins) == ["live"] * 9 + ["new"]


def test_the_list_gives_each_state(session):
    row = session.client.sessions()[session.name]
    assert (row["kernel"], row["state"], row["generation"]) == ("python", "idle", 1)
    assert row["rss_kb"] > 1000
    session.start_running(ENDLESS)
    assert session.client.sessions()[session.name]["state"] == "busy"


def test_is_complete_does_not_wait_for_a_running_cell(supervisor, session):
    cell = session.start_running(ENDLESS)
    for code, status in [("x = 1", "complete"), ("if x:", "incomplete"), ("1 +* 2", "invalid")]:
        assert ok(session.ask("is_complete", code=code))["status"] == status
    assert list(session.client.sessions()) == [session.name]
    ok(session.ask("close"))
    fails(session.finish(cell), "aborted")


def test_restart_keeps_files_and_options_and_nothing_else(client):
    session, sleeper = client.open(env={"KEPT": "yes"}), Sleeper()
    ok(session.run(f"import subprocess\nopen('f', 'w')\nx = subprocess.Popen({sleeper.argv})"))
    assert ok(session.ask("restart"))["generation"] == 2
    assert sleeper.is_gone()
    probe = "import os\n'x' in globals(), os.listdir(), os.getenv('KEPT')"
    assert session.value(probe) == "(False, ['f'], 'yes')"


def test_close_deletes_a_managed_workspace_and_never_a_host_one(lab, client, session):
    managed, sleeper = client.open(), Sleeper()
    ok(managed.run(f"import os\nopen('mine', 'w')\nos.system('setsid {sleeper.command} &')"))
    ok(session.run("open('yours', 'w').close()"))
    wait_until(sleeper.is_running, "the child starts")
    assert stored(lab, "mine")
    ok(managed.ask("close"))
    ok(session.ask("close"))
    assert sleeper.is_gone() and not stored(lab, "mine")
    assert (lab.workspace / "yours").exists()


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


STATES = ["starting", "idle", "running", "asking", "stopping", "down"]


@pytest.mark.parametrize("state", STATES)
def test_restart_from_each_state(lab, state):
    staged = Staged(lab, state)
    restart, after = staged.client.send("restart", session="s"), staged.session.start("2")
    if state == "starting":
        ok(staged.client.ask("hello"))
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


@pytest.mark.parametrize("state", STATES)
def test_sigterm_in_each_state(lab, state):
    staged = Staged(lab, state)
    ok(staged.client.ask("hello"))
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


def test_an_interrupt_during_a_restart_drops_the_cell_sent_after_it(session):
    old = session.start_running(UNINTERRUPTIBLE)
    session.client.send("restart", session=session.name)
    new = session.start(ENDLESS)
    ok(session.ask("interrupt"))
    fails(session.finish(old), "aborted")
    assert fails(session.finish(new), "interrupted")["generation"] == 2


def test_a_restart_that_fails_can_be_tried_again(lab, session):
    lab.workspace.rmdir()
    fails(session.ask("restart"), "not_found", str(lab.workspace))
    fails(session.run("1"), "not_found")
    lab.workspace.mkdir()
    assert session.value("1") == "1"


def test_only_an_idle_named_session_expires(lab):
    supervisor = lab.serve(config="[limits]\nidle_timeout = 0.3\n")
    client = supervisor.connect()
    unnamed = client.open()
    client.open(session="lasting", idle_timeout=0)
    client.send("open", session="busy", workspace=str(lab.workspace))
    cell = client.send("execute", session="busy", code=common.awaiting("go"))
    wait_until(lambda: client.sessions()["busy"]["state"] == "busy", "the cell runs")
    client.open(session="idle")
    wait_until(lambda: "idle" not in client.sessions(), "it expires")
    assert set(client.sessions()) == {unnamed.name, "lasting", "busy"}
    assert "session idle has expired" in supervisor.log()
    lab.write("go", "")
    ok(client.response(cell))
    wait_until(lambda: "busy" not in client.sessions(), "it expires in its turn")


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
