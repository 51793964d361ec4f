"""Opening, listing, restarting and closing."""
import pytest

from common import ENDLESS, UNINTERRUPTIBLE
from harness import fails, ok, wait_until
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


def test_the_list_gives_each_state(session):
    ok(session.run("1"))
    row = session.client.sessions()[session.name]
    assert (row["kernel"], row["state"], row["generation"]) == ("python", "idle", 1)
    assert row["rss_kb"] > 1000
    session.start_running(ENDLESS)
    assert session.client.sessions()[session.name]["state"] == "busy"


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
