"""What Python needs around a copy of the worker: see worker/copies.h."""
from __future__ import annotations

import os
import sys

from . import _native, buffers, children, guards, listeners

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_modules: Any = sys.modules


class _Source:
    """The state that a fork loses, noted beforehand."""

    random_state: object = None
    workspace = ""
    pools: tuple[Any, ...] = ()
    runs_when_idle = True

    def note(self) -> None:
        self.workspace = _cwd()
        awaiting = _modules.get(f"{__package__}.awaiting")
        self.runs_when_idle = bool(awaiting and awaiting.has_loop()) or _has_signal_handler()
        # CPython reseeds this after a fork.
        if hasattr(random := _modules.get("random"), "getstate"):
            self.random_state = random.getstate()
        # Each thread of a ThreadPoolExecutor has a weak reference to it as its first argument.
        if executors := _modules.get("concurrent.futures.thread"):
            self.pools = tuple(arguments[0] for thread in list(executors._threads_queues)
                               if (arguments := getattr(thread, "_args", ())))


def _has_signal_handler() -> bool:
    signal = _modules["_signal"]
    return any(callable(handler) and handler is not signal.default_int_handler
               for handler in map(signal.getsignal, range(1, signal.NSIG)))


def make() -> bool:
    """Returns in the source, and in each copy that is to run cells.

    True in a copy whose source lives on.
    """
    source = _Source()
    semaphores: tuple[list[object], list[object]] = [], []
    # A cell may have patched any module, or left a signal handler that raises. The supervisor
    # waits for the copy all the same.
    try:
        source.note()
        buffers.flush_additions()
        semaphores = children.note()
    finally:
        if made := _native.copy(*semaphores, source.runs_when_idle):
            try:
                _adapt_copy(source, *made)
            finally:
                _native.copy_is_ready()
                children.enter_session()
    return made is not None and not made[0] & _native.TAKE_OVER


def _adapt_copy(source: _Source, flags: int, has_threads: bool) -> None:
    if source.workspace in sys.path and _cwd() != source.workspace:
        sys.path[sys.path.index(source.workspace)] = _cwd()
    if not flags & _native.TAKE_OVER:
        listeners.disown()
    children.adapt_to_copy(beside=not flags & _native.TAKE_OVER)
    if has_threads:
        _renumber_threads()
        _keep_inner_addresses()
        guards.report_copied_threads(bool(flags & _native.TAKE_OVER))
    else:
        _forget_threads(source.pools)
        if awaiting := _modules.get(f"{__package__}.awaiting"):
            awaiting.keep_loop()
    if flags & _native.RESEED:
        for name in ("random", "numpy.random"):
            if hasattr(module := _modules.get(name), "seed"):
                module.seed()
    elif not has_threads and source.random_state is not None:
        _modules["random"].setstate(source.random_state)


def _cwd() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _renumber_threads() -> None:
    if threading := _modules.get("threading"):
        for thread in list(threading._active.values()):
            if thread._native_id:
                thread._native_id = _native.new_thread_id(thread._native_id) or os.getpid()


def _keep_inner_addresses() -> None:
    """The addresses in dask's in-process cluster hold the pid. With a new pid, dask would hang."""
    inproc = _modules.get("distributed.comm.inproc")
    if not hasattr(inproc, "global_manager"):
        return

    def check_all_but_pid(address: str) -> None:
        host, _, number = address.split("/")
        inproc.Manager.validate_address(inproc.global_manager, f"{host}/{os.getpid()}/{number}")

    inproc.global_manager.validate_address = check_all_but_pid


def _forget_threads(pools: tuple[Any, ...]) -> None:
    """Where threads could not be copied: has each pool start new threads."""
    for pool in {reference() for reference in pools} - {None}:
        pool._threads = set()
        pool._idle_semaphore = type(pool._idle_semaphore)(0)
        pool._work_queue = type(pool._work_queue)()
