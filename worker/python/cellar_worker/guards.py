"""Warnings about what a cell left behind. Each thing is reported once, unless it is a library's."""
from __future__ import annotations

import _thread
import sys

from . import _native, children, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_MAX_NAMED = 8
_MARK = "_cellar_reported"
_OWN = "_cellar_own"


def note_own_threads(threading: Any) -> None:
    start = threading.Thread.start

    def start_and_note(self: Any) -> None:
        if origins.is_called_by_user():
            vars(self)[_OWN] = True
        start(self)

    origins.replace(threading.Thread, "start", start_and_note)


def report(only_processes: bool = False) -> None:
    if not only_processes and _thread._count():
        _warn("threads", "thread", "running", _threads)
    if not only_processes and "matplotlib._pylab_helpers" in sys.modules:
        _warn("figures", "figure", "open", _figures)
    try:
        children.report()
    except Exception:
        pass  # As in _warn().


def report_copied_threads(is_takeover: bool) -> None:
    """In a new copy: names the copied threads that run the user's code."""
    if not _thread._count() or not (threading := sys.modules.get("threading")):
        return
    frames = sys._current_frames()
    del frames[_thread.get_ident()]  # A cycle would keep our callers' variables alive.
    names = [str(thread.name) for thread in threading.enumerate()
             if thread is not threading.main_thread()
             and (_OWN in vars(thread) or _runs_own_code(frames.get(thread.ident)))]
    if not names:
        return
    fate, remedy = (("went back with the variables", "check what has been written or sent since")
                    if is_takeover else
                    ("will go on both here and in the original kernel",
                     "stop a thread before the copy if that would do harm"))
    _native.guard("threads", f"{_count(names, 'thread')} {fate}, and so may do a job twice: "
                  f"{_list(names)}; {remedy}")


def _runs_own_code(frame: FrameType | None) -> bool:
    while frame and not origins.is_own(frame.f_code):
        frame = frame.f_back
    return frame is not None


def _threads() -> list[tuple[Any, str]]:
    threads = sys.modules["threading"].enumerate()
    return [(thread, thread.name) for thread in threads if _OWN in vars(thread)]


def _figures() -> list[tuple[Any, str]]:
    managers = sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers()
    return [(manager, f"Figure {manager.num}") for manager in managers]


def _warn(kind: str, noun: str, state: str, find: Callable[[], list[tuple[Any, str]]]) -> None:
    names = []
    try:
        for leftover, name in find():
            # Marked rather than listed: a list would keep the object alive.
            if _MARK not in vars(leftover):
                vars(leftover)[_MARK] = True
                names.append(str(name))
    except Exception:
        return  # The module is absent, half loaded or patched. A warning is not worth a failure.
    if names:
        _native.guard(kind, f"the cell left {_count(names, noun)} {state}: {_list(names)}")


def _count(names: list[str], noun: str) -> str:
    return f"{len(names)} {noun}{'s' if len(names) > 1 else ''}"


def _list(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + (", ..." if len(names) > _MAX_NAMED else "")
