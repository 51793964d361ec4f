"""Warnings about the threads and figures that a cell left behind. Each is reported once."""
from __future__ import annotations

import _thread
import sys

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MOST_NAMED = 8
_MARK = "_cellar_reported"


def report() -> None:
    if _thread._count():
        _warn("threads", "thread", "running", _threads)
    if "matplotlib._pylab_helpers" in sys.modules:
        _warn("figures", "figure", "open", _figures)


def _threads() -> list[tuple[Any, str]]:
    threading = sys.modules["threading"]
    others = (thread for thread in threading.enumerate() if thread is not threading.main_thread())
    return [(thread, thread.name) for thread in others]


def _figures() -> list[tuple[Any, str]]:
    managers = sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers()
    return [(manager, f"Figure {manager.num}") for manager in managers]


def _warn(kind: str, noun: str, state: str, find: Callable[[], list[tuple[Any, str]]]) -> None:
    names = []
    try:
        for leftover, name in find():
            # Marked, not listed: a list would keep it in memory after its end.
            if _MARK not in vars(leftover):
                vars(leftover)[_MARK] = True
                names.append(str(name))
    except Exception:
        return  # The module is absent, half loaded or patched. A warning is not worth a failure.
    if names:
        counted = f"{len(names)} {noun}{'s' if len(names) > 1 else ''}"
        listed = ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
        _native.guard(kind, f"the cell left {counted} {state}: {listed}")
