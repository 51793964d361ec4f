"""The kernel's child processes, as a copy sees them.

A copy is not their parent, so waitpid() denies that they exist, and subprocess takes that for an
exit status of 0. Here os.waitpid() answers for them instead. After a takeover a child runs until
it ends. In a fork or a background run it counts as ended at once, so that nothing signals it.

The hooks are in place before any copy is made, since a copy's threads may run before settle().
"""
from __future__ import annotations

import _thread
import os
import sys
import time

from . import _native, imports, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

UNKNOWN_STATUS = 255  # as in multiprocessing and asyncio

_POLL_SECONDS = 0.005
_SETTLE_SECONDS = 10

_waitpid = os.waitpid
_main_thread = _thread.get_ident()
_settled_pid = 0
_unknown: list[int] = []  # the children that have been given UNKNOWN_STATUS
unreaped: dict[int, Child] = {}


def read_stat(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on, or none if there is no such process."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


class Child:
    def __init__(self, pid: int, parent: int) -> None:
        self.pid = pid
        self.parent = parent
        self.is_lost = False  # it belongs to another live kernel
        self._start_time = read_stat(pid)[19:20]

    def is_running(self) -> bool:
        stat = [] if self.is_lost else read_stat(self.pid)
        if not stat or stat[19:20] != self._start_time:
            return False
        # A process whose main thread has ended shows as a zombie too.
        return stat[0] != b"Z" or int(stat[17]) > 1


def enter_session() -> None:
    global _settled_pid
    _settled_pid = os.getpid()


def await_settled() -> None:
    """Holds another thread of a new copy back until settle() has run."""
    if not _native.is_worker() or _thread.get_ident() == _main_thread:
        return
    deadline = time.monotonic() + _SETTLE_SECONDS
    while _settled_pid != os.getpid() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _wait_for_any_child(pid: int, options: int, /) -> tuple[int, int]:
    try:
        result = _waitpid(pid, options)
    except ChildProcessError:
        child = unreaped.get(pid)
        if not child or child.parent == os.getpid() or not _native.is_worker():
            raise
    else:
        if result[0] and not os.WIFSTOPPED(result[1]) and not os.WIFCONTINUED(result[1]):
            unreaped.pop(result[0], None)
        return result
    await_settled()
    while child.is_running():
        if options & os.WNOHANG:
            return 0, 0
        time.sleep(_POLL_SECONDS)
    if unreaped.pop(pid, None) and not child.is_lost:
        _unknown.append(pid)
    return pid, UNKNOWN_STATUS << 8


def adapt_waitpid() -> None:
    if os.waitpid is _waitpid:
        origins.replace(os, "waitpid", _wait_for_any_child)


def adapt_subprocess(subprocess: Any) -> None:
    popen, execute = subprocess.Popen, subprocess.Popen._execute_child

    def execute_child(self: Any, *args: object, **keywords: object) -> None:
        parent = os.getpid()
        execute(self, *args, **keywords)
        unreaped[self.pid] = Child(self.pid, parent)

    adapt_waitpid()
    origins.replace(popen, "_execute_child", execute_child)
    # The module has kept the original, in one place or the other.
    if hasattr(subprocess, "_del_safe"):
        subprocess._del_safe.waitpid = _wait_for_any_child
    popen._internal_poll.__defaults__ = tuple(
        _wait_for_any_child if value is _waitpid else value
        for value in popen._internal_poll.__defaults__)


def _pools() -> Any:
    return sys.modules.get(f"{__package__}.process_pools")


def adapt_multiprocessing(util: Any) -> None:
    with imports.standard_library():
        from . import process_pools
    adapt_waitpid()
    process_pools.install(util)


def settle(beside: bool) -> None:
    """In each copy that goes live, before it is ready. `beside` is false only for a takeover."""
    try:
        for child in unreaped.copy().values():
            child.is_lost |= beside
        if pools := _pools():
            pools.settle(beside)
    finally:
        enter_session()


def await_pools() -> None:
    """Once a copy is ready: waits until its pools have noticed that their workers are gone."""
    if pools := _pools():
        pools.await_recovery()


def leave() -> None:
    """At an exit that runs no exit handlers."""
    if pools := _pools():
        pools.leave()


def report() -> None:
    """At the end of a cell."""
    if pools := _pools():
        pools.note_helpers()
    if _unknown:
        pids = [str(_unknown.pop(0)) for _ in range(len(_unknown))]
        _native.guard("processes", f"the exit status of pid {', '.join(pids)} is unknown, because "
                      f"an earlier kernel was the parent; {UNKNOWN_STATUS} stands for it")
