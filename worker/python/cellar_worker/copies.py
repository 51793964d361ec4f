"""What Python needs around a copy of the worker: see worker/copies.h."""
from __future__ import annotations

import _thread
import os
import sys

from . import _native, buffers, children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_modules: Any = sys.modules
_absent_threads = 0  # CPython goes on counting those that a fork left behind


class _Source:
    """What a fork loses, noted before it."""

    random_state: object = None
    workspace = ""
    pools: tuple[Any, ...] = ()

    def note(self) -> None:
        self.workspace = _cwd()
        # CPython reseeds this in every child.
        if hasattr(random := _modules.get("random"), "getstate"):
            self.random_state = random.getstate()
        if _thread._count() and "concurrent.futures.thread" in _modules:
            self.pools = _thread_pools()


def make() -> None:
    """Returns in the source, and in each copy that is to run cells."""
    source = _Source()
    # A cell may have patched any module, or left a signal handler that raises. The supervisor
    # waits for the copy all the same.
    try:
        source.note()
        buffers.flush_additions()
    finally:
        if (flags := _native.copy(_thread._count() - _absent_threads)) is not None:
            try:
                _settle_in(source, flags)
            finally:
                _native.ready()


def _settle_in(source: _Source, flags: int) -> None:
    global _absent_threads
    _absent_threads = _thread._count()
    if not flags & _native.RESEED:
        if source.random_state is not None:
            _modules["random"].setstate(source.random_state)
    elif "numpy.random" in _modules:
        _modules["numpy.random"].seed()
    if source.workspace in sys.path and _cwd() != source.workspace:
        sys.path[sys.path.index(source.workspace)] = _cwd()
    children.settle(beside=not flags & _native.TAKE_OVER)
    for pool in source.pools:
        _forget_threads(pool)
    if awaiting := _modules.get(f"{__package__}.awaiting"):
        awaiting.mend_loop()


def _cwd() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _thread_pools() -> tuple[Any, ...]:
    """Each thread of a ThreadPoolExecutor has a weak reference to it as its first argument."""
    threads = list(_modules["concurrent.futures.thread"]._threads_queues)
    pools = {arguments[0]() for thread in threads if (arguments := getattr(thread, "_args", ()))}
    return tuple(pools - {None})


def _forget_threads(pool: Any) -> None:
    """Has a pool start threads afresh, where it would wait for those of the source."""
    pool._threads = set()
    pool._idle_semaphore = type(pool._idle_semaphore)(0)
    pool._work_queue = type(pool._work_queue)()
