"""The only entry point to users' code: a cell, a __repr__ or a property."""
from __future__ import annotations

import os
import sys

from . import _native, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn, TypeVar

    T = TypeVar("T")

# Python's default: enough to compile a cell, and to import what reports on it.
_WORKER_RECURSION_LIMIT = 1000


def call(function: Callable[..., T], *args: object) -> T:
    """Calls `function` where an interrupt can reach it. Never returns in a forked child."""
    try:
        result = _native.interruptible(function, *args)
    except BaseException as error:
        if not _native.is_worker():
            _end_child(error)
        raise
    if not _native.is_worker():
        _end_child(None)
    return result


def exit_status(request: SystemExit) -> int:
    """Acts on sys.exit()'s argument as Python does, except that 256 does not become success."""
    if request.code is None:
        return 0
    if isinstance(request.code, int):
        return request.code % 256 or int(request.code != 0)
    try:
        streams.complain(f"{request.code}\n")
    except Exception:
        pass  # Python, too, shows nothing for an argument that cannot be printed.
    return 1


def _end_child(error: BaseException | None) -> NoReturn:
    """Ends a forked child as a script would end, but without the session's atexit handlers."""
    status = 1
    try:
        if error is None:
            status = 0
        elif isinstance(error, SystemExit):
            status = exit_status(error)
        else:
            from . import failures
            streams.complain(failures.describe(error).traceback)
        streams.flush()
    finally:
        os._exit(status)


class RecursionLimit:
    """A context for running cells. A low limit that a cell sets holds only inside the context."""

    def __init__(self) -> None:
        self._lowered_to: int | None = None

    def __enter__(self) -> None:
        if self._lowered_to:
            sys.setrecursionlimit(self._lowered_to)

    def __exit__(self, *exception: object) -> None:
        limit = sys.getrecursionlimit()
        self._lowered_to = limit if limit < _WORKER_RECURSION_LIMIT else None
        if self._lowered_to:
            sys.setrecursionlimit(_WORKER_RECURSION_LIMIT)
