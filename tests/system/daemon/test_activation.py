"""Under systemd: inherited sockets, and notification of readiness, reloads and health."""
import contextlib
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from common import admin_socket, ask_admin
from harness import SUPERVISOR, Client, fails, ok, wait_until

needs_activator = pytest.mark.skipif(
    not shutil.which("systemd-socket-activate"), reason="systemd-socket-activate is not installed")


def activate(lab, paths, *flags):
    """Returns the process that becomes the supervisor when a client first connects."""
    listen = [word for path in paths for word in ("--listen", path)]
    passed = [f"--setenv={name}" for name in lab.env if name.endswith("SAN_OPTIONS")]
    config = lab.write("cellar.conf", "[sandbox]\npass_env = *\n")
    process = lab.spawn("systemd-socket-activate", *listen, *passed, *flags, SUPERVISOR, "--listen",
                        "--home", lab.home, "--python", sys.executable, "--config", config,
                        stderr=subprocess.PIPE, text=True)
    for _ in paths:
        assert "Listening on" in process.stderr.readline()
    return process


def connect(path):
    return contextlib.closing(Client(path))


def stop(process):
    process.terminate()
    assert process.wait() == 0


@needs_activator
def test_one_socket_is_the_clients_and_stays_in_place(lab):
    path = lab.root / "given.sock"
    process = activate(lab, [path])
    with connect(path) as client:
        assert client.open().value("1") == "1"
        with connect(admin_socket(lab.home)) as admin:
            assert ok(admin.ask("status"))["pid"] == process.pid
    stop(process)
    assert path.exists() and not list(lab.home.rglob("*.sock"))


@needs_activator
def test_only_the_socket_that_was_made_here_is_made_again(lab):
    path = lab.root / "given.sock"
    process = activate(lab, [path])
    with connect(path) as client:
        ok(client.ask("hello"))
        path.unlink()
        admin_socket(lab.home).unlink()
        wait_until(admin_socket(lab.home).exists, "the admin socket is back")
        ok(client.ask("hello"))
        assert not path.exists()
    stop(process)


@needs_activator
@pytest.mark.parametrize("names", ["client:admin", "admin:client"])
def test_two_sockets_are_told_apart_by_name(lab, names):
    paths = dict(zip(names.split(":"), [lab.root / "1.sock", lab.root / "2.sock"]))
    process = activate(lab, paths.values(), f"--fdname={names}")
    with connect(paths["admin"]) as admin, connect(paths["client"]) as client:
        fails(admin.ask("open"), "forbidden")
        fails(client.ask("shutdown"), "forbidden")
        ok(client.ask("open"))
        assert not list(lab.home.rglob("*.sock"))
        ok(admin.ask("shutdown"))
    assert process.wait() == 0 and all(path.exists() for path in paths.values())


@needs_activator
def test_the_admin_socket_alone_is_known_by_its_path(lab):
    process = activate(lab, [admin_socket(lab.home)])
    with connect(admin_socket(lab.home)) as admin:
        ok(admin.ask("status"))
    with connect(lab.home / "run/client/supervisor.sock") as client:
        ok(client.ask("sessions"))
    stop(process)


@needs_activator
def test_nothing_of_systemds_reaches_a_cell(lab):
    path = lab.root / "given.sock"
    process = activate(lab, [path], "--fdname=client", "--setenv=MINE=1",
                       f"--setenv=NOTIFY_SOCKET={lab.root}/notify", "--setenv=WATCHDOG_USEC=900000")
    with connect(path) as client:
        session = client.open()
        seen = session.stdout("import os\nprint(os.environ, open('/proc/self/environ').read())")
        assert "MINE" in seen
        assert not [word for word in ("LISTEN_", "NOTIFY_SOCKET", "WATCHDOG_") if word in seen]
        assert session.value(
            "import socket\n"
            "def listens(fd):\n"
            "    try: found = socket.socket(fileno=os.dup(fd))\n"
            "    except OSError: return False\n"
            "    return found.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)\n"
            "[fd for fd in map(int, os.listdir('/proc/self/fd')) if listens(fd)]") == "[]"
    stop(process)


@needs_activator
@pytest.mark.parametrize("count, flags, saying", [
    (2, [], "two client sockets"), (1, ["--seqpacket"], "not a listening UNIX stream socket")])
def test_unusable_sockets_are_refused(lab, count, flags, saying):
    paths = [lab.root / f"{n}.sock" for n in range(count)]
    process = activate(lab, paths, *flags)
    kind = socket.SOCK_SEQPACKET if flags else socket.SOCK_STREAM
    with socket.socket(socket.AF_UNIX, kind) as caller:
        caller.connect(str(paths[0]))
        assert process.wait() == 1
    assert saying in process.stderr.read() and not lab.home.exists()


def test_sockets_meant_for_another_process_are_ignored(lab):
    lab.env.update(LISTEN_PID="1", LISTEN_FDS="2")
    ok(lab.serve().connect().ask("hello"))


@pytest.fixture
def manager(lab):
    """Gives the next notification, as a dictionary."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind(str(lab.root / "notify"))
        lab.env["NOTIFY_SOCKET"] = str(lab.root / "notify")
        yield lambda: dict(line.split("=") for line in inbox.recv(1000).decode().splitlines())


def test_the_manager_hears_of_readiness_reloads_and_the_stop(lab, manager):
    supervisor = lab.serve()
    assert manager() == {"READY": "1"}
    before = time.monotonic_ns() // 1000
    ok(ask_admin(supervisor, "reload"))
    reloading = manager()
    assert reloading["RELOADING"] == "1"
    assert before <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
    assert manager() == {"READY": "1"}
    assert supervisor.stop(signal.SIGTERM) == 0
    assert manager() == {"STOPPING": "1"}


def test_the_watchdog_is_fed(lab, manager):
    lab.env["WATCHDOG_USEC"] = "150000"
    lab.serve()
    assert [manager() for _ in range(4)] == [{"READY": "1"}] + [{"WATCHDOG": "1"}] * 3
