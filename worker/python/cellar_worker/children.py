"""The kernel's child processes, as a copy sees them.

A copy is not their parent, so waitpid() denies that they exist, and subprocess takes that for an
exit status of 0. Here os.waitpid() and os.waitid() answer for them instead. After a takeover a
child runs until it ends. In a fork or a background run it counts as ended, and loses its pid.

The hooks are in place before any copy is made, since a copy's threads may run before settle().
"""
from __future__ import annotations

import _signal  # type: ignore[import]
import _thread
import os
import sys
import time
from _weakref import ref

from . import _native, imports, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_UNKNOWN_STATUS = 255  # as in multiprocessing and asyncio
_NO_PID = 2**31 - 1  # above any pid_max
_POLL_SECONDS = 0.005
_SETTLE_SECONDS = 10

_waitpid, _waitid = os.waitpid, os.waitid
_main_thread = _thread.get_ident()
_settled_pid = 0
_unknown: list[int] = []  # the children that have been given _UNKNOWN_STATUS
unreaped: dict[int, Child] = {}


def read_stat(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on, or none if there is no such process."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


class Child:
    """`popen` is of subprocess or multiprocessing, and has a `pid` and a `returncode`."""

    def __init__(self, pid: int, parent: int, popen: object = None) -> None:
        self.pid = pid
        self.parent = parent
        self.is_lost = False  # it belongs to another live kernel
        self.end: os.waitid_result | None = None  # if that came before the copy
        self._popen: ref[Any] | None = ref(popen) if popen is not None else None
        self._start_time = read_stat(pid)[19:20]

    def is_running(self) -> bool:
        stat = [] if self.is_lost else read_stat(self.pid)
        if not stat or stat[19:20] != self._start_time:
            return False
        # A process whose main thread has ended shows as a zombie too.
        return stat[0] != b"Z" or int(stat[17]) > 1

    def exit_code(self) -> int:
        if not self.end:
            return _UNKNOWN_STATUS
        return self.end.si_status if self.end.si_code == os.CLD_EXITED else -self.end.si_status

    def disown(self, exit_code: int) -> None:
        """Pools, asyncio and cells all send signals by the pid."""
        self.is_lost = True
        if self._popen and (popen := self._popen()) is not None:
            popen.pid, popen.returncode = _NO_PID, exit_code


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


def _earlier_child(pid: int) -> Child | None:
    child = unreaped.get(pid)
    return child if child and child.parent != os.getpid() and _native.is_worker() else None


def _await_end(child: Child, options: int) -> bool:
    await_settled()
    while child.is_running():
        if options & os.WNOHANG:
            return False
        time.sleep(_POLL_SECONDS)
    reaped = None if options & os.WNOWAIT else unreaped.pop(child.pid, None)
    if reaped and not child.is_lost and not child.end:
        _unknown.append(child.pid)
    return True


def _waitpid_of_any(pid: int, options: int, /) -> tuple[int, int]:
    try:
        result = _waitpid(pid, options)
    except ChildProcessError:
        if not (child := _earlier_child(pid)):
            raise
    else:
        if result[0] and not os.WIFSTOPPED(result[1]) and not os.WIFCONTINUED(result[1]):
            unreaped.pop(result[0], None)
        return result
    if not _await_end(child, options):
        return 0, 0
    code = child.exit_code()
    return pid, code << 8 if code >= 0 else -code


def _waitid_of_any(idtype: int, pid: int, options: int, /) -> os.waitid_result | None:
    try:
        return _waitid(idtype, pid, options)
    except ChildProcessError:
        if idtype != os.P_PID or not options & os.WEXITED or not (child := _earlier_child(pid)):
            raise
    if not _await_end(child, options):
        return None
    return child.end or os.waitid_result(
        (pid, os.getuid(), _signal.SIGCHLD, _UNKNOWN_STATUS, os.CLD_EXITED))


def _adapt_waits() -> None:
    if os.waitpid is _waitpid:
        origins.replace(os, "waitpid", _waitpid_of_any)
    if os.waitid is _waitid:
        origins.replace(os, "waitid", _waitid_of_any)


def adapt_subprocess(subprocess: Any) -> None:
    popen, execute = subprocess.Popen, subprocess.Popen._execute_child

    def execute_child(self: Any, *args: object, **keywords: object) -> None:
        parent = os.getpid()
        execute(self, *args, **keywords)
        unreaped[self.pid] = Child(self.pid, parent, self)

    _adapt_waits()
    origins.replace(popen, "_execute_child", execute_child)
    # The module has kept the original, in one place or the other.
    if hasattr(subprocess, "_del_safe"):
        subprocess._del_safe.waitpid = _waitpid_of_any
    popen._internal_poll.__defaults__ = tuple(
        _waitpid_of_any if value is _waitpid else value
        for value in popen._internal_poll.__defaults__)


def _pools() -> Any:
    return sys.modules.get(f"{__package__}.process_pools")


def adapt_multiprocessing(util: Any) -> None:
    with imports.standard_library():
        from . import process_pools
    _adapt_waits()
    process_pools.install(util)


def note() -> None:
    """In the source, just before a copy."""
    for child in unreaped.copy().values():
        if child.parent == os.getpid():
            try:
                child.end = _waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                unreaped.pop(child.pid, None)
    if pools := _pools():
        pools.note()


def settle(beside: bool) -> None:
    """In each copy that goes live, before it is ready. `beside` is false only for a takeover."""
    try:
        if pools := _pools():
            pools.settle(beside)
    finally:
        for child in unreaped.copy().values():
            if beside and not child.is_lost:
                child.disown(child.exit_code())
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
                      f"an earlier kernel was the parent; {_UNKNOWN_STATUS} stands for it")
