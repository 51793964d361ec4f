"""Processes as seen from outside their sandbox, where the pids that a cell reports mean nothing."""
import collections
import ctypes
import errno
import os
import pathlib
import secrets
import select
import signal
import socket
import struct
import unittest

PROC = pathlib.Path("/proc")
SYS_PIDFD_GETFD = 438


def _read(pid, name):
    try:
        return (PROC / str(pid) / name).read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def _pids():
    return [int(name) for name in os.listdir(PROC) if name.isdigit()]


def _stat(pid):
    """The fields after the command's name, which may itself hold anything."""
    return _read(pid, "stat").rpartition(b")")[2].decode().split()


def state(pid):
    """The letter that ps(1) shows, or None for a process that is gone."""
    return next(iter(_stat(pid)), None)


def is_alive(pid):
    return state(pid) not in (None, "Z", "X")


def parent(pid):
    fields = _stat(pid)
    return int(fields[1]) if fields else None


def start_time(pid):
    """In clock ticks. 0 for a process that is gone."""
    fields = _stat(pid)
    return int(fields[19]) if fields else 0


def page_faults(pid):
    return int(_stat(pid)[7])


def oom_score_adj(pid):
    return int(_read(pid, "oom_score_adj") or 0)


def name(pid):
    return _read(pid, "comm").decode(errors="replace").rstrip("\n")


def arguments(pid):
    return _read(pid, "cmdline").decode(errors="replace").split("\0")[:-1]


def status_kib(pid, field):
    return int(_read(pid, "status").decode().split(f"{field}:")[1].split()[0])


def descriptor_count(pid):
    return len(os.listdir(PROC / str(pid) / "fd"))


def copy_descriptors(pid):
    """Of those that it still has open when their turn comes. Skips the test if it may not."""
    libc, handle, copies = ctypes.CDLL(None, use_errno=True), os.pidfd_open(pid), []
    try:
        for name in os.listdir(f"/proc/{pid}/fd"):
            if (copy := libc.syscall(SYS_PIDFD_GETFD, handle, int(name), 0)) >= 0:
                copies.append(copy)
            elif ctypes.get_errno() != errno.EBADF:
                # Not pytest.skip(), since scripts/libraries uses this module without pytest.
                raise unittest.SkipTest(
                    f"cannot copy descriptors: {os.strerror(ctypes.get_errno())}")
    finally:
        os.close(handle)
    return copies


def descendants(ancestor):
    """Zombies included."""
    children = collections.defaultdict(list)
    for pid in _pids():
        children[parent(pid)].append(pid)
    found = list(children[ancestor])
    for pid in found:
        found += children[pid]
    return set(found)


class Sleeper:
    """A sleep(1) command for a cell to run, recognisable by an argument that no other has."""

    def __init__(self):
        self.argv = ["sleep", f"120.{secrets.randbelow(10**12):012d}"]
        self.command = " ".join(self.argv)

    def pids(self):
        return [pid for pid in _pids() if arguments(pid) == self.argv]

    def is_running(self):
        return bool(self.pids())

    def is_gone(self):
        return not self.pids()


def stop_listener(path, patience):
    """Ends the process, if any, that listens on a socket of the test's own."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(path))
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            pid = struct.unpack("3i", credentials)[0]
        except OSError:
            return
        if pid != os.getpid():
            stop(pid, patience)


def stop(pid, patience, first=signal.SIGTERM):
    """Ends a process that the test has started, though it is not the test's child."""
    try:
        handle = os.pidfd_open(pid)
    except OSError:
        return
    try:
        for how in (first, signal.SIGKILL):
            signal.pidfd_send_signal(handle, how)
            if select.select([handle], [], [], patience)[0]:
                break
    except ProcessLookupError:
        pass
    finally:
        os.close(handle)
