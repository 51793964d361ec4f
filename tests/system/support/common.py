"""What the tests of the supervisor itself need beyond the harness."""
import contextlib
import os
import pathlib
import shutil
import subprocess
import sys

import pytest

import harness
import processes

NOBODY = 65534

# Stays in C, where Python never looks at signals.
UNINTERRUPTIBLE = "import itertools\nsum(itertools.repeat(0))"
ENDLESS = "import time\nwhile True: time.sleep(1)"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")


def awaiting(name):
    """Code that waits until the test makes this file in the workspace."""
    return f"import os, time\nwhile not os.path.exists({name!r}): time.sleep(0.005)\n"


# Like a long call into C, this notices the signal only when the test makes the file "go".
LONG_STEP = ("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
             "done = [1]\nprint('stepping')\n" + awaiting("go")
             + "signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])\n" + ENDLESS)


def admin_socket(home):
    return home / "run/admin/admin.sock"


def ask_admin(supervisor, kind, /, **fields):
    with contextlib.closing(harness.Client(admin_socket(supervisor.home))) as admin:
        return admin.ask(kind, **fields)


def counts(supervisor):
    return harness.ok(ask_admin(supervisor, "status"))["counts"]


def disconnect(supervisor, client):
    """Returns when the supervisor has noticed."""
    def count():
        return harness.ok(ask_admin(supervisor, "status"))["connections"]

    before = count()
    client.close()
    harness.wait_until(lambda: count() < before, "the client is missed")


def refused(lab, *flags, **options):
    """Starts a supervisor that must fail, and returns what it said."""
    done = lab.run(harness.SUPERVISOR, "--listen", "--home", lab.home, *flags, **options)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert "; see docs/runbook.md#" in done.stderr.splitlines()[-1]
    return done.stderr


def pid_of(session):
    return session.client.sessions()[session.name]["pid"]


def templates(supervisor):
    """The Pythons whose starters are the supervisor's own children."""
    return [pid for pid in processes.descendants(supervisor.pid)
            if processes.parent(processes.parent(pid)) == supervisor.pid
            and processes.name(processes.parent(pid)) == "cellar-starter"
            and any(word.endswith("boot.py") for word in processes.arguments(pid))]


def durable_supervisor_pid(lab):
    (socket,) = (lab.home / "run/held").iterdir()
    with contextlib.closing(harness.Client(socket)) as direct:
        return harness.ok(direct.ask("hello"))["pid"]


def await_gone(pids):
    harness.wait_until(lambda: not any(map(processes.is_alive, pids)), "the processes end")


def cpu_seconds(pid):
    fields = (processes.PROC / str(pid) / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


# Passes frames on, but to the supervisor it spells one field in capitals.
SPOILER = """
import socket, sys, threading
def copy(source, target, old, new):
    for line in source.makefile("rb"):
        target.sendall(line.replace(old, new))
    target.shutdown(socket.SHUT_WR)
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
field = f'"{sys.argv[3]}'.encode()
print(flush=True)
while True:
    near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
    far.connect(sys.argv[2])
    for ends in ((near, far, field + b'":', field.upper() + b'":'),
                 (far, near, field.upper(), field)):
        threading.Thread(target=copy, args=ends).start()
"""


def without_field(lab, supervisor, field):
    """The socket of a supervisor that refuses a request's field, as an older one does."""
    path = lab.root / "older.sock"
    lab.spawn(sys.executable, "-c", SPOILER, path, supervisor.socket_path, field,
              stdout=subprocess.PIPE).stdout.readline()
    return str(path)


class Interpreter:
    """A script that stands for Python: it counts its starts, runs `first`, and can be held up.

    The script runs in a sandbox, which shows `folder` read-only. A FIFO there can still be written.
    """

    def __init__(self, lab, first="", name="python"):
        self.folder = lab.root / name / "bin"
        self.folder.mkdir(parents=True)
        self.path = self.folder / "python"
        self._hold, self._count = self.folder / "hold", 0
        os.mkfifo(self.folder / "starts")
        self._starts = open(os.open(self.folder / "starts", os.O_RDWR | os.O_NONBLOCK), "rb", 0)
        self.rewrite(first)

    def __del__(self):
        self._starts.close()

    def rewrite(self, first):
        draft = self.path.with_suffix(".new")
        draft.write_text(f"#!/bin/sh\necho 1<>{self.folder}/starts\n"
                         f"while [ -e {self._hold} ]; do sleep 0.01; done\n"
                         f"{first}\nexec {sys.executable} \"$@\"\n")
        draft.chmod(0o755)
        draft.replace(self.path)

    def starts(self):
        self._count += len(self._starts.read(4096) or b"")
        return self._count

    def hold(self):
        self._hold.touch()
        return self

    def release(self):
        self._hold.unlink()


class MountNamespace:
    """`enter` is the start of a command that runs in the namespace."""

    def __init__(self, lab, pid):
        self._lab, self._pid = lab, pid
        self.enter = ["nsenter", "--target", pid, "--user", "--mount", "--preserve-credentials"]

    def run(self, *argv):
        self._lab.run(*self.enter, *argv, check=True)

    def outside(self, path):
        """The way to one of the namespace's paths from the test."""
        return pathlib.Path(f"/proc/{self._pid}/root{path}")


@contextlib.contextmanager
def mount_namespace(lab):
    with lab.spawn("unshare", "--map-root-user", "--mount", "sh", "-c", "echo ready && read _",
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        if not first.stdout.readline():
            pytest.skip("this user cannot mount a tmpfs in a namespace")
        yield MountNamespace(lab, first.pid)


def ordinary_user(lab, monkeypatch):
    """Returns the options that run a program unprivileged, having given that user the lab."""
    if os.geteuid() != 0:
        return {}
    # The checkout may be where that user cannot look.
    for folder in ("bin", "lib"):
        shutil.copytree(harness.BUILD / folder, lab.root / "prefix" / folder)
    monkeypatch.setattr(harness, "SUPERVISOR", lab.root / "prefix/bin/supervisor")
    # A link may lead out of the lab, as a venv's does to the system's Python.
    for path in [lab.root, *lab.root.rglob("*")]:
        os.lchown(path, NOBODY, NOBODY)
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []}


def outlast_the_grace(client):
    harness.fails(client.open().run(ENDLESS, timeout=0.4), "timeout")
