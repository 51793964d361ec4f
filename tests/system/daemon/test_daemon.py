"""Starting, refusing to start, the two sockets, reloading and stopping."""
import contextlib
import os
import select
import signal
import socket
import stat
import subprocess
import sys

import pytest

import common
import processes
from common import admin_socket, ask_admin, refused
from harness import SUPERVISOR, Client, fails, ok, wait_until
from processes import Sleeper


def mode(path):
    return path.stat().st_mode & 0o777


def test_bad_usage_exits_2(lab):
    for words in ([], ["--config"], ["--listen", "--loud"], ["--listen", "--stdio"],
                  ["--listen", "--config", "a", "--config", "b"], ["--stdio", "stray"],
                  ["--listen", "--max-output", "0"], ["--listen", "--max-output", "1e3"],
                  ["--listen", "--sandbox", "on"], ["--stdio", "--exit-idle", "1"],
                  ["--listen", "--home", ""], ["--listen", "--ready-fd", "99"]):
        done = lab.run(SUPERVISOR, *words)
        assert (done.returncode, done.stdout, done.stderr[:6]) == (2, "", "usage:"), words
    for flag, saying in [("--help", "--listen"), ("--version", "Cellar")]:
        assert saying in lab.run(SUPERVISOR, flag, check=True).stdout


def test_folders_and_sockets_are_private_under_any_umask(lab):
    admin = admin_socket(lab.home)
    admin.parent.mkdir(parents=True)
    admin.parent.chmod(0o777)
    client = lab.serve(umask=0).socket_path
    assert {mode(path) for path in (lab.home, lab.home / "run", admin.parent, client.parent)} == {
        0o700}
    assert mode(admin) == mode(client) == 0o600


def test_without_a_home_it_uses_the_xdg_folders(lab):
    (lab.root / "config/cellar").mkdir(parents=True)
    (lab.root / "config/cellar/cellar.conf").write_text("[limits]\nmax_output = 77\n")
    process = lab.spawn(SUPERVISOR, "--listen", stderr=subprocess.PIPE)
    assert b"serving" in process.stderr.readline()
    with contextlib.closing(Client(lab.root / "run/cellar/client/supervisor.sock")) as client:
        assert ok(client.ask("hello"))["max_output"] == 77
    assert mode(lab.root / "state/cellar") == 0o700
    process.terminate()
    assert process.wait() == 0


def test_it_says_when_it_is_ready_and_leaves_when_idle(lab):
    ready, writer = os.pipe()
    process = lab.spawn(SUPERVISOR, "--listen", "--home", lab.home, "--exit-idle", 0.2,
                        "--ready-fd", writer, pass_fds=[writer])
    os.close(writer)
    with open(ready, "rb") as pipe:
        assert pipe.read() == b"\n"
    assert process.wait() == 0
    assert not list(lab.home.rglob("*.sock"))


def test_what_a_killed_supervisor_left_is_replaced(lab):
    first = lab.serve()
    first.stop(signal.SIGKILL)
    leftover, bystander = lab.home / "sessions/cellar-old/1", lab.home / "sessions/notes"
    leftover.mkdir(parents=True)
    bystander.touch()
    assert first.socket_path.exists()
    assert lab.serve().open().value("1") == "1"
    wait_until(lambda: not leftover.parent.exists(), "old sessions' files are removed")
    assert bystander.exists()


def test_a_child_that_outlives_a_killed_supervisor_does_not_keep_the_next_out(lab):
    """The test plays a child just forked, which has every descriptor and has yet to close them."""
    first = lab.serve()
    copies = processes.copy_descriptors(first.process.pid)
    first.stop(signal.SIGKILL)
    sockets = [fd for fd in copies if stat.S_ISSOCK(os.fstat(fd).st_mode)]
    with contextlib.ExitStack() as stack:
        listeners = [each for fd in sockets
                     if (each := stack.enter_context(socket.socket(fileno=fd))).getsockopt(
                         socket.SOL_SOCKET, socket.SO_ACCEPTCONN)]
        for fd in set(copies) - set(sockets):
            stack.callback(os.close, fd)
        second = lab.spawn(*first.process.args, stderr=subprocess.PIPE)
        assert second.stderr not in select.select([*listeners, second.stderr], [], [])[0]
    assert b"serving" in second.stderr.readline()
    assert first.open().value("1") == "1"
    second.terminate()
    assert second.wait() == 0


def test_a_second_supervisor_refuses_and_harms_nothing(lab, supervisor):
    session = supervisor.open()
    ok(session.run("open('f', 'w').close()"))
    assert "already running" in refused(lab)
    rival = lab.run(SUPERVISOR, "--listen", supervisor.socket_path, "--home", lab.root / "other")
    assert rival.returncode == 1 and "runbook.md#already-running" in rival.stderr
    assert not list((lab.root / "other").rglob("*.sock"))
    assert session.value("import os\nos.listdir()") == "['f']"
    ok(ask_admin(supervisor, "status"))
    ok(supervisor.connect().ask("hello"))


@pytest.mark.parametrize("kind", ["file", "link", "folder"])
def test_what_is_not_a_socket_is_left_alone(lab, kind):
    path = lab.home / "run/client/supervisor.sock"
    path.parent.mkdir(parents=True)
    {"file": path.touch, "link": lambda: path.symlink_to("absent"), "folder": path.mkdir}[kind]()
    before = path.lstat()
    assert f"{path} exists and is not a socket" in refused(lab)
    assert path.lstat() == before and not admin_socket(lab.home).exists()


def test_a_socket_path_that_is_too_long_creates_nothing(lab):
    lab.home = lab.root / ("h" * 100)
    assert "too long" in refused(lab)
    assert not lab.home.exists()


def test_a_named_socket_leaves_its_folder_as_it_was(lab):
    lab.workspace.chmod(0o755)
    process = lab.spawn(SUPERVISOR, "--listen", "my.sock", "--home", lab.home,
                        stderr=subprocess.PIPE)
    assert b"serving" in process.stderr.readline()
    with contextlib.closing(Client(lab.workspace / "my.sock")) as client:
        ok(client.ask("hello"))
    assert (mode(lab.workspace), mode(lab.workspace / "my.sock")) == (0o755, 0o600)
    process.terminate()
    assert process.wait() == 0 and not list(lab.workspace.iterdir())


@common.needs_root
def test_another_users_socket_or_home_is_refused(lab):
    path = lab.home / "run/client/supervisor.sock"
    path.parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    for owned in (path, lab.home):
        os.chown(owned, common.NOBODY, -1)
        assert f"{owned} belongs to another user" in refused(lab)
    assert path.exists()


def test_a_home_that_cannot_be_made_is_named(lab, monkeypatch):
    user = common.ordinary_user(lab, monkeypatch)
    lab.workspace.chmod(0o500)
    lab.home = lab.workspace / "home"
    assert f"{lab.home}: Permission denied" in refused(lab, **user)


@common.needs_root
def test_a_peer_of_another_uid_is_refused(lab, monkeypatch):
    supervisor = lab.serve(**common.ordinary_user(lab, monkeypatch))
    for path in (supervisor.socket_path, admin_socket(lab.home)):
        with contextlib.closing(Client(path)) as root:
            fails(root.read(), "forbidden", "another user")
            assert root.read() is None
    assert supervisor.log().count("refused uid 0") == 2


def test_each_socket_refuses_the_others_requests(supervisor, client):
    for_admin = ["status", "reload", "shutdown"]
    for_client = ["open", "execute", "interrupt", "restart", "close", "sessions", "inspect",
                  "complete", "describe", "is_complete"]
    for kind in for_admin:
        fails(client.ask(kind), "forbidden", kind)
    for kind in for_client:
        fails(ask_admin(supervisor, kind), "forbidden", kind)
    assert supervisor.log().count("#socket-forbidden") == len(for_admin + for_client)
    ok(ask_admin(supervisor, "hello"))


def test_status_describes_the_supervisor(supervisor, session):
    ok(session.run("1"))
    status = ok(ask_admin(supervisor, "status"))
    assert (status["pid"], status["connections"]) == (supervisor.pid, 2)
    assert [row["session"] for row in status["sessions"]] == [session.name]
    assert status["rss_kb"] > 0 and status["counts"]["cells"] == 1


@pytest.mark.parametrize("by_signal", [True, False], ids=["SIGHUP", "request"])
def test_reload_changes_new_sessions_and_a_bad_file_changes_nothing(lab, by_signal):
    supervisor = lab.serve(config="[limits]\nmax_output = 500\n")
    old = supervisor.open()
    ok(old.run("x = 1"))
    [template] = common.templates(supervisor)

    def reload(text, logged):
        (lab.root / "cellar.conf").write_text(text)
        if by_signal:
            supervisor.process.send_signal(signal.SIGHUP)
        else:
            assert ask_admin(supervisor, "reload")["ok"] == (logged == "reloaded")
        wait_until(lambda: logged in supervisor.log(), "it has read the file")
        return ok(old.client.ask("hello"))["max_output"]

    assert reload("[limits]\nmax_output = 7\ntimeout = soon\n", "cellar.conf:3") == 500
    assert reload("[limits]\nmax_output = 9\n[kernel.python]\npreload = wave\n", "reloaded") == 9
    assert supervisor.open().value("import sys\n'wave' in sys.modules") == "True"
    assert old.stdout("print(x, 'y' * 100)") == f"1 {'y' * 100}\n"
    common.await_gone([template])


@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT", "shutdown"])
def test_stopping_answers_everything_and_leaves_nothing(lab, supervisor, how):
    session, sleeper = supervisor.open(session="s"), Sleeper()
    cell = session.start(f"import os\nprint('so far')\nos.system('setsid {sleeper.command}')")
    queued = session.start("1")
    wait_until(sleeper.is_running, "the child starts")
    family = supervisor.descendants()
    if how == "shutdown":
        ok(ask_admin(supervisor, "shutdown"))
        supervisor.process.wait()
    assert supervisor.stop(getattr(signal, how, signal.SIGTERM)) == 0
    assert sleeper.is_gone()
    assert fails(session.finish(cell), "shutting_down")["stdout"] == "so far\n"
    fails(session.finish(queued), "shutting_down")
    assert not list(lab.home.rglob("*.sock")) and not list((lab.home / "sessions").iterdir())
    common.await_gone(family)


def test_stopping_answers_clients_who_were_not_accepted_yet(supervisor):
    supervisor.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: processes.state(supervisor.pid) == "T", "it stands still")
    clients = [supervisor.connect() for _ in range(100)]
    opens = [client.send("open") for client in clients]
    supervisor.process.terminate()
    assert supervisor.stop(signal.SIGCONT) == 0
    for client, request_id in zip(clients, opens):
        fails(client.response(request_id), "shutting_down")


def test_a_client_that_never_reads_cannot_prevent_the_stop(supervisor, session):
    session.start("print('x' * 999_999)")
    wait_until(lambda: common.counts(supervisor)["cells"] == 1
               and supervisor.connect().sessions()[session.name]["state"] == "idle", "it has run")
    assert supervisor.stop() == 0


def test_a_log_that_nobody_reads_stalls_nothing(lab):
    process = lab.spawn(SUPERVISOR, "--listen", "--home", lab.home,
                        "--python", sys.executable, stderr=subprocess.PIPE)
    assert b"serving" in process.stderr.readline()
    with contextlib.closing(Client(lab.home / "run/client/supervisor.sock")) as client:
        for _ in range(2000):
            fails(client.ask("status"), "forbidden")
        process.stderr.close()
        fails(client.ask("status"), "forbidden")
    process.terminate()
    assert process.wait() == 0
