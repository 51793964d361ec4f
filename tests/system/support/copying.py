"""What the tests of snapshots, forks and background runs share."""
import os
import re
import signal

import pytest

import probes
import processes
from harness import Session, fails, ok, wait_until

SEGFAULT = "import ctypes; ctypes.string_at(0)"

# Connects the kernel to a server in another process, and matches the guard of a copy of it.
CONNECTED = """import socket, subprocess
with socket.create_server(('127.0.0.1', 0)) as server:
    connection = socket.create_connection(server.getsockname())
    subprocess.Popen(['sleep', '100'], pass_fds=[server.fileno()])"""
SEVERED = re.compile("socket|connection")

# Whether Linux tells how a process ended to others than its parent.
KEEPS_STATUS = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)

TAKEOVERS = ["undo", "recovery", "restore"]
WAYS = [*TAKEOVERS, "fork"]

every_takeover = pytest.mark.parametrize("way", TAKEOVERS)
every_isolation = pytest.mark.parametrize("isolation", [
    "namespaces", "none", pytest.param("landlock", marks=probes.needs_landlock)])


def snapshot(session):
    return ok(session.ask("snapshot"))["snapshot"]


def restore(session, taken):
    return ok(session.ask("restore", snapshot=taken))


def fork(session, **fields):
    return Session(session.client, ok(session.ask("fork", **fields)))


def isolate(session, **fields):
    return fork(session, isolate=True, **fields)


def background(session, code, **fields):
    return ok(session.ask("execute", code=code, background=True, **fields))["run"]


def guards(response):
    return sorted(guard["kind"] for guard in response["guards"])


def guard_text(response, kind):
    return "\n".join(guard["message"] for guard in response["guards"] if guard["kind"] == kind)


def copied(session, way, meanwhile="pass"):
    """Copies the kernel in one of the WAYS, and runs `meanwhile` in the source.

    Gives the session whose kernel the copy is, and the response that has the copy's guards.
    """
    if way == "fork":
        branch = fork(session)
        ok(session.run(meanwhile))
        return branch, branch.opened
    if way == "recovery":
        reply = fails(session.run(f"{meanwhile}\n{SEGFAULT}", protect=True), "kernel_died")
        assert reply["recovered"]
        return session, reply
    taken = way == "restore" and snapshot(session)
    ok(session.run(meanwhile, protect=not taken))
    return session, restore(session, taken) if taken else ok(session.ask("undo"))


def kill_between_cells(supervisor, name):
    """Kills a session's kernel, and waits until the supervisor knows."""
    os.kill(supervisor.connect().sessions()[name]["pid"], signal.SIGKILL)
    wait_until(lambda: "SIGKILL" in supervisor.log(), "the death is noticed")


def said(response, kind):
    return " ".join(guard["message"] for guard in response["guards"] if guard["kind"] == kind)


def filling(mib, name="block"):
    return f"{name} = bytearray(b'x') * ({mib} << 20)\n"


def copies(supervisor):
    """The pids of the copies' keepers."""
    return [pid for pid in supervisor.descendants()
            if processes.arguments(pid)[:2] == ["cellar-keeper", "copy"]]


def await_copies(supervisor, count):
    wait_until(lambda: len(copies(supervisor)) == count, f"there are {count} copies")


def parked(supervisor):
    """The pids of the copies themselves, oldest first."""
    return sorted((pid for keeper in copies(supervisor) for pid in processes.descendants(keeper)),
                  key=lambda pid: (processes.start_time(pid), pid))


def await_precopy(supervisor, older):
    """Waits for `older` copies and then a ready precopy, and gives the precopy's pid."""
    def find():
        pids = parked(supervisor)
        # The newest undo step is never marked for the OOM killer.
        return len(pids) == older + 1 and processes.oom_score_adj(pids[-1]) == 1000 and pids[-1]

    return wait_until(find, f"there are {older} copies and a precopy")


def stall_next_copy(session):
    """Has the kernel make the file `stalled` as it begins its next copy, and wait for `go`."""
    ok(session.run("""
import os, time
def stall():
    if not os.path.exists('stalled'):
        open('stalled', 'w').close()
        while not os.path.exists('go'): time.sleep(0.005)
os.register_at_fork(before=stall)"""))


def await_file(lab, name):
    wait_until((lab.workspace / name).exists, f"{name} is made")
