"""The runtime folder goes at the last logout, and a cleaner of /tmp may take a socket."""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time

import pytest

import common
import harness
import processes
from copying import await_file, fork
from harness import SUPERVISOR, Client, Session, ok, wait_until


def answering(path):
    """The pid of the supervisor at a socket, or None."""
    with contextlib.suppress(OSError), contextlib.closing(Client(path)) as client:
        return ok(client.ask("hello"))["pid"]


def await_socket(path):
    return wait_until(lambda: answering(path), f"{path} answers")


def per_user(lab, *flags):
    """Starts the per-user supervisor, with x = 42 in the session "a", and gives its pid."""
    assert lab.cellar("exec", "-s", "a", *flags, "x = 42").returncode == 0
    return json.loads(lab.cellar("status", "--json").stdout)["pid"]


def login(lab, runtime):
    """The environment of a login with this runtime folder, or with none."""
    env = {name: value for name, value in lab.env.items() if name != "XDG_RUNTIME_DIR"}
    return env | {"XDG_RUNTIME_DIR": str(runtime)} if runtime else env


def recall(lab, **options):
    done = lab.cellar("exec", "-s", "a", "x", **options)
    return done.stdout + done.stderr


def leave_stale_socket(path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(f"{path}.new")
    os.rename(f"{path}.new", path)


def remove_at_once(folder):
    """rmtree() alone could meet a socket that the supervisor has just made again."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as trash:
        folder.rename(f"{trash}/removed")


REMOVALS = {
    "file": lambda path: path.unlink(),
    "renamed file": lambda path: path.rename(path.with_name("moved")),
    "stale socket": leave_stale_socket,
    "folder": lambda path: remove_at_once(path.parents[1]),
    "renamed folder": lambda path: path.parents[1].rename(path.parents[2] / "moved"),
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_sockets_are_made_again_and_private(lab, removal):
    supervisor = lab.serve(umask=0)
    for path in (supervisor.socket_path, common.admin_socket(lab.home)):
        shutil.rmtree(lab.home / "moved", ignore_errors=True)
        REMOVALS[removal](path)
        assert await_socket(path) == supervisor.pid
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path, *path.parents[:2])] == [
            0o600, 0o700, 0o700]
    ok(common.ask_admin(supervisor, "status"))
    assert supervisor.open().value("1") == "1"
    assert supervisor.stop() == 0 and not list((lab.home / "run").rglob("*.sock"))


def test_a_command_waits_for_the_socket(lab):
    assert lab.cellar("--home", lab.home, "exec", "-s", "a", "x = 42").returncode == 0
    for words, saying in [(["exec", "-s", "a", "x"], "42"), (["ls"], "idle"), (["status"], "pid")]:
        remove_at_once(lab.home / "run")
        assert saying in lab.cellar("--home", lab.home, *words).stdout


def test_the_runtime_folder_goes_and_comes_back(lab):
    pid, runtime, log = per_user(lab), lab.root / "run", lab.root / "state/cellar/supervisor.log"
    remove_at_once(runtime)
    wait_until(lambda: f"{runtime} is gone" in log.read_text(), "it has noticed")
    assert recall(lab) == "42\n" and not runtime.exists()
    runtime.mkdir()
    for name in ("client/supervisor.sock", "admin/admin.sock"):
        assert await_socket(runtime / "cellar" / name) == pid


def test_the_runtime_folder_is_unmounted_and_mounted_again(lab):
    runtime = lab.root / "run"
    with common.mount_namespace(lab) as space:
        space.run("mount", "-t", "tmpfs", "none", runtime)
        supervisor = lab.spawn(*space.enter, SUPERVISOR, "--listen", "--sandbox", "off")
        path = space.outside(runtime / "cellar/client/supervisor.sock")
        assert await_socket(path) == supervisor.pid
        for change in (["umount", "--lazy"], ["mount", "-t", "tmpfs", "none"]):
            space.run(*change, runtime)
            assert await_socket(path) == supervisor.pid
        supervisor.terminate()
        assert supervisor.wait() == 0


@pytest.mark.parametrize("first, second", [("run", None), ("run", "other"), (None, "run")])
def test_the_next_login_has_another_runtime_folder(lab, first, second):
    lab.env = login(lab, first and lab.root / first)
    pid = per_user(lab)
    remove_at_once(lab.root / "run")
    lab.env = login(lab, second and lab.root / second)
    assert recall(lab) == "42\n"
    assert json.loads(lab.cellar("status", "--json").stdout)["pid"] == pid


def test_the_python_package_finds_the_supervisor(lab):
    per_user(lab)
    remove_at_once(lab.root / "run")
    code = ("import cellar\nwith cellar.Supervisor.connect() as found:\n"
            "    print(found.request('execute', session='a', code='x')['result'])")
    done = lab.run(sys.executable, "-B", "-c", code, env=lab.env | {
        "PYTHONPATH": str(harness.ROOT / "client/python"), "CELLAR_BIN": str(SUPERVISOR.parent)})
    assert (done.stdout, done.stderr) == ("42\n", "")


def test_a_supervisor_starts_in_a_shell_that_has_outlived_its_login(lab):
    lab.env = login(lab, "/proc/no-such-login")
    per_user(lab)
    with contextlib.closing(Client(lab.cellar("socket").stdout.strip())) as client:
        assert client.open(session="kept", durable=True).value("1") == "1"
    assert recall(lab) == "42\n"
    report = lab.cellar("doctor").stdout
    assert "ok       folders" in report and "no-such-login" not in report
    assert f"{lab.root}/state/cellar/run/client/supervisor.sock" in report


@pytest.mark.parametrize("runtime", ["run", "other", None])
def test_a_durable_supervisor_is_adopted_after_a_logout(lab, runtime):
    pid = per_user(lab)
    with contextlib.closing(Client(lab.cellar("socket").stdout.strip())) as client:
        ok(client.open(session="kept", durable=True).run("x = 7"))
    processes.stop(pid, harness.PATIENCE)
    remove_at_once(lab.root / "run")
    lab.env = login(lab, runtime and lab.root / runtime)
    assert "kept" in lab.cellar("ls").stdout
    assert lab.cellar("exec", "-s", "kept", "x").stdout == "7\n"


def test_a_durable_supervisor_makes_its_socket_again(lab, supervisor):
    ok(supervisor.open(session="a", durable=True).run("x = 42"))
    assert supervisor.stop() == 0
    remove_at_once(lab.home / "run")
    adopted = Session(lab.serve().connect(), {"session": "a"})
    remove_at_once(lab.home / "run/held")
    assert fork(adopted, name="b").value("x") == "42"
    assert [stat.S_IMODE(path.stat().st_mode) for path in lab.home.glob("run/held/*")] == [0o600]


def test_a_durable_supervisors_socket_that_does_not_listen_yet_is_waited_for(lab, supervisor):
    ok(supervisor.open(session="a", durable=True).run("x = 42"))
    assert supervisor.stop() == 0
    (path,) = lab.home.glob("run/held/*.sock")
    leave_stale_socket(path)
    adopted = Session(lab.serve().connect(), {"session": "a"})
    leave_stale_socket(path)
    assert fork(adopted, name="b").value("x") == "42"


def test_what_has_taken_a_sockets_place_is_left_alone(lab, supervisor):
    path = supervisor.socket_path
    lab.write("file", "mine").rename(path)
    wait_until(lambda: "exists and is not a socket" in supervisor.log(), "it has looked")
    assert path.read_text() == "mine"
    with socket.create_server(f"{path}.new", family=socket.AF_UNIX):
        os.rename(f"{path}.new", path)
        rival = path.stat().st_ino
        wait_until(lambda: f"{path} is in use" in supervisor.log(), "it has looked")
        assert path.stat().st_ino == rival
    path.unlink()
    assert await_socket(path) == supervisor.pid


def test_a_supervisor_that_has_lost_its_home_to_another_makes_no_socket(lab, supervisor):
    supervisor.process.send_signal(signal.SIGSTOP)
    lab.home.rename(lab.root / "old")
    successor = lab.serve()
    successor.process.send_signal(signal.SIGSTOP)
    successor.socket_path.unlink()
    supervisor.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "supervisor.sock: the home is gone" in supervisor.log(), "it has looked")
    successor.process.send_signal(signal.SIGCONT)
    assert await_socket(successor.socket_path) == successor.pid


def test_a_removed_lock_is_taken_again(lab, supervisor):
    (lab.home / "lock").unlink()
    supervisor.socket_path.unlink()
    await_socket(supervisor.socket_path)
    assert f"already running on {lab.home}" in common.refused(lab)


@common.needs_root
def test_no_socket_is_made_in_another_users_folder(lab, supervisor):
    foreign = lab.root / "foreign"
    foreign.mkdir()
    os.chown(foreign, common.NOBODY, -1)
    supervisor.process.send_signal(signal.SIGSTOP)
    remove_at_once(lab.home / "run")
    foreign.rename(lab.home / "run")
    supervisor.process.send_signal(signal.SIGCONT)
    wait_until(lambda: supervisor.log().count("belongs to another user") == 2, "it has looked")
    assert not list((lab.home / "run").iterdir())


def test_waiting_for_the_runtime_folder_does_not_wake_the_supervisor(lab):
    def wakes():
        return processes.status_kib(supervisor.pid, "\nvoluntary_ctxt_switches")

    def sleeps_on():
        before = wakes()
        time.sleep(1.2)  # Longer than any of the supervisor's retries.
        return wakes() == before

    supervisor = lab.spawn(SUPERVISOR, "--listen", stderr=subprocess.PIPE)
    assert b"serving" in supervisor.stderr.readline()
    remove_at_once(lab.root / "run")
    assert b"is gone" in supervisor.stderr.readline()
    wait_until(sleeps_on, "it sleeps")
    supervisor.terminate()
    assert supervisor.wait() == 0


GREET = """import socket
with socket.socket(socket.AF_UNIX) as peer:
    peer.connect({!r})
    peer.shutdown(socket.SHUT_WR)
    print(peer.makefile().read())"""

# A process that is running already, since the folder is hidden again before the next cell.
GREET_LATER = f"""{common.awaiting("go")}
import glob
for path in glob.glob("runtime/**/*.sock", recursive=True):
    exec({GREET!r}.format(path))"""


@pytest.mark.parametrize("adopted", [False, True], ids=["live", "adopted"])
def test_no_cell_is_served_at_a_socket_that_was_made_again(lab, adopted):
    def connect():
        path = runtime / "cellar/client/supervisor.sock"
        return await_socket(path), stack.enter_context(contextlib.closing(Client(path)))

    runtime = pathlib.Path(lab.write("runtime/file", "").parent)
    lab.env = login(lab, runtime)
    per_user(lab)
    with contextlib.ExitStack() as stack:
        pid, client = connect()
        old = client.open(session="old", durable=adopted, workspace=str(lab.workspace))
        ok(old.run(f"import subprocess, sys; argv = [sys.executable, '-c', {GREET_LATER!r}]\n"
                   "subprocess.Popen(['sh', '-c', '\"$@\" >out 2>&1; touch done', 'sh', *argv])"))
        if adopted:
            processes.stop(pid, harness.PATIENCE)
        remove_at_once(runtime / "cellar")
        assert lab.cellar("ls").returncode == 0
        _, old.client = connect()
        wait_until(lambda: len(list(runtime.rglob("*.sock"))) == 2 + adopted, "all are back")
        lab.write("go", "")
        await_file(lab, "done")
        out = (lab.workspace / "out").read_text()
        assert out.count("does not serve sandboxed cells") == 2 + adopted, out
        for session in old, old.client.open(workspace=str(lab.workspace)):
            for path in runtime.rglob("*.sock"):
                assert session.run(GREET.format(str(path)))["error"]["name"] == "PermissionError"


def test_a_client_in_a_container_is_served_at_a_socket_that_was_made_again(lab, supervisor):
    supervisor.socket_path.unlink()
    await_socket(supervisor.socket_path)
    done = lab.run("unshare", "--map-current-user", "--pid", "--fork", harness.CELLAR, "--socket",
                   supervisor.socket_path, "exec", "1")
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_a_supervisor_that_cannot_be_reached_is_named(lab, supervisor):
    lab.write("file", "").rename(supervisor.socket_path)
    lab.write("file", "").rename(common.admin_socket(lab.home))
    commands = [lab.spawn(harness.CELLAR, "--home", lab.home, *words, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
                for words in (["exec", "-s", "a", "1"], ["ls"], ["close", "a"], ["shutdown"],
                              ["doctor"])]
    said = [command.communicate()[0] for command in commands]
    assert [command.returncode for command in commands] == [1, 1, 1, 1, 0]
    for text in said:
        assert f"(pid {supervisor.pid}) holds {lab.home}" in text and "kill(1)" in text
    assert "warning  supervisor" in said[-1]
    assert lab.cellar("--home", lab.home, "exec", "1").stdout == "1\n"


@pytest.mark.parametrize("word", ["127.0.0.1:8000", ":8000", "8000", "localhost:8000",
                                  "[::1]:8000", "0.0.0.0", "tcp://localhost:8000"])
def test_a_socket_named_like_a_port_is_said_to_be_a_file(lab, word):
    saying = f"{word} names a file, not a network address"
    done = lab.cellar("--socket", word, "ls")
    assert done.returncode == 1 and f"--socket {saying}" in done.stderr
    supervisor = lab.spawn(SUPERVISOR, "--listen", word, "--home", lab.home, "--sandbox", "off",
                           stderr=subprocess.PIPE, text=True)
    assert f"--listen {saying}" in supervisor.stderr.readline()
    assert f"serving on {lab.workspace}/{word}" in supervisor.stderr.readline()
    done = lab.cellar("--socket", word, "ls")
    assert done.returncode == 0 and saying in done.stderr
    assert lab.cellar("--socket", f"./{word}", "ls").stderr == ""
    supervisor.terminate()
    assert supervisor.wait() == 0
