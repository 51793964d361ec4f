"""Keeps a copy, or the fork of a pool's worker, from coming in the middle of subprocess.Popen().

Inside Popen() the kernel has both ends of the child's pipes. A copy would treat both as its own,
and be cut off from the child. A worker would hold them open, and the thread would wait for their
end forever.
"""
from __future__ import annotations

import os
import time
from _thread import get_ident

_POLL_SECONDS = 0.001
_LAUNCH_SECONDS = 2
_PAUSE_SECONDS = 10

# By thread: the time after which other threads stop waiting for it.
_launches: dict[int, float] = {}
_pauses: dict[int, float] = {}


def _has_others(threads: dict[int, float]) -> bool:
    return any(thread != get_ident() and time.monotonic() < deadline
               for thread, deadline in threads.copy().items())


def begin() -> None:
    while True:
        _launches[get_ident()] = time.monotonic() + _LAUNCH_SECONDS
        if not _pauses or not _has_others(_pauses):
            return
        end()
        time.sleep(_POLL_SECONDS)


def end() -> None:
    _launches.pop(get_ident(), None)


def pause() -> None:
    """Waits for other threads' launches, and holds new ones back until resume()."""
    _pauses[get_ident()] = time.monotonic() + _PAUSE_SECONDS
    while _launches and _has_others(_launches):
        time.sleep(_POLL_SECONDS)


def resume() -> None:
    _pauses.pop(get_ident(), None)


def install() -> None:
    os.register_at_fork(after_in_child=_launches.clear)
    os.register_at_fork(after_in_child=_pauses.clear)
