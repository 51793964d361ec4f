"""Opening, listing, restarting and closing."""
import pytest

from common import ENDLESS, UNINTERRUPTIBLE
from harness import encode, fails, ok, wait_until
from processes import Sleeper


def stored(lab, name):
    return list(lab.root.rglob(name))


def test_sessions_share_nothing(client):
    first, second = client.open(env={"WHO": "first"}), client.open()
    ok(first.run("x = 1\nopen('f', 'w').close()"))
    probe = "import os\n'x' in globals(), os.listdir(), os.getenv('WHO')"
    assert first.value(probe) == "(True, ['f'], 'first')"
    assert second.value(probe) == "(False, [], None)"


def test_opening_again_must_agree(lab, serve):
    client = serve(config="[kernel.other]\n").connect()
    (lab.root / "alias").symlink_to(lab.workspace)
    client.open(session="s", workspace=str(lab.workspace))
    for key, value in [("kernel", "other"), ("workspace", str(lab.root)), ("network", "host")]:
        fails(client.ask("open", session="s", **{key: value}), "exists", key)
    again = client.open(session="s", create=False, kernel="python", network="none",
                        workspace=str(lab.root / "alias"))
    assert again.opened["origin"] == "live"


def test_restart_keeps_files_and_options_and_nothing_else(client):
    session, sleeper = client.open(env={"KEPT": "yes"}), Sleeper()
    ok(session.run(f"import subprocess\nopen('f', 'w')\nx = subprocess.Popen({sleeper.argv})"))
    assert ok(session.ask("restart"))["generation"] == 2
    assert sleeper.is_gone()
    probe = "import os\n'x' in globals(), os.listdir(), os.getenv('KEPT')"
    assert session.value(probe) == "(False, ['f'], 'yes')"


@pytest.mark.own_supervisor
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


@pytest.mark.parametrize("request_type", ["close", "restart"])
def test_an_idle_kernel_writes_out_its_files_and_runs_exit_handlers(lab, session, request_type):
    ok(session.run("import atexit, gzip, pathlib\n"
                   "atexit.register(pathlib.Path('handled').touch)\n"
                   "plain = open('plain', 'w')\nplain.write('text')\n"
                   "packed = gzip.open('packed.gz', 'wt')\npacked.write('packed')"))
    ok(session.ask(request_type))
    assert (lab.workspace / "plain").read_text() == "text"
    assert (lab.workspace / "handled").exists()
    assert lab.run("zcat", "packed.gz").stdout == "packed"


def test_close_right_behind_the_first_open(client):
    client.send("open", session="a", env={"OMP_NUM_THREADS": "1"})
    ok(client.ask("close", session="a"))
    assert (client.sessions(), client.sessions(stopped=True)) == ({}, {})


def test_a_restart_right_behind_the_first_open_aborts_the_cell_between(client):
    requests = [client.request("open", session="a"),
                client.request("execute", session="a", code="x = 1"),
                client.request("restart", session="a"),
                client.request("execute", session="a", code="'x' in globals()")]
    client.write(b"".join(map(encode, requests)))
    opened, before, restarted, after = (client.response(each["id"]) for each in requests)
    ok(opened)
    fails(before, "aborted")
    assert ok(restarted)["generation"] == ok(after)["generation"]
    assert after["result"] == "False"


def test_an_interrupt_right_behind_the_first_open_drops_the_first_cell(client):
    requests = [client.request("open", session="a"),
                client.request("execute", session="a", code=ENDLESS, timeout=5),
                client.request("interrupt", session="a")]
    client.write(b"".join(map(encode, requests)))
    fails(client.response(requests[1]["id"]), "interrupted")


@pytest.mark.parametrize("state", ["asking", "stopping"])
@pytest.mark.parametrize("ending, saying", [("restart", "restarted"), ("close", "closed")])
def test_an_ending_aborts_a_cell_that_waits(serve, state, ending, saying):
    session = serve(config="[limits]\ngrace = 60\n").open(session="a")
    deaf = "import signal\nsignal.signal(2, signal.SIG_IGN)\nprint()\n" + ENDLESS
    cell = session.start("input()" if state == "asking" else deaf, stdin=True, stream=True)
    session.client.frame(cell)
    if state == "stopping":
        ok(session.ask("interrupt"))
    ok(session.ask(ending))
    fails(session.finish(cell), "aborted", saying)
    again = session.client.open(session="a")
    assert (again.opened["origin"], ok(again.run("1"))["generation"]) == (
        ("live", 2) if ending == "restart" else ("new", 1))


def test_max_sessions_counts_live_sessions(serve):
    client = serve(config="[limits]\nmax_sessions = 1\n").connect()
    first = client.open()
    fails(client.ask("open"), "limit", "max_sessions")
    ok(first.ask("close"))
    assert client.open().value("1") == "1"
