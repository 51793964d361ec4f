"""Recovers a copy's pools from the loss of their workers, before the next cell uses them."""
from __future__ import annotations

import sys
import threading
import time

from . import _native, semaphores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_RECOVERY_SECONDS = 5
_POLL_SECONDS = 0.001

_modules: Any = sys.modules
_recoveries: list[Callable[[float], None]] = []  # each takes a deadline
_executors: list[_Executor] = []  # those that had workers at the last copy


class _Executor:
    """An executor's state before the copy. In the copy, its thread may run ahead of plan()."""

    def __init__(self, watcher: Any) -> None:
        self.watcher = watcher
        self.was_busy = bool(watcher.pending_work_items)
        self.was_open = not getattr(watcher.executor_reference(), "_shutdown_thread", True)


def note() -> None:
    _executors[:] = [_Executor(thread) for thread in threading.enumerate()
                     if {"executor_reference", "pending_work_items"} <= vars(thread).keys()
                     and vars(thread).get("processes")]


def standard_pools() -> Iterator[Any]:
    """Each multiprocessing.Pool of processes that has not been terminated."""
    for finalizer in _modules["multiprocessing.util"]._finalizer_registry.copy().values():
        if (getattr(finalizer._callback, "__name__", "") == "_terminate_pool"
                and (pool := semaphores.owner_of(finalizer))
                and hasattr(pool._outqueue, "_reader")):
            yield pool


def plan(workers: list[Any]) -> None:
    """Call before the workers appear to have ended."""
    _recoveries.clear()
    for pool in standard_pools():
        _plan_for_pool(pool)
    for noted in _executors:
        _plan_for_executor(noted)
    if any(noted.was_busy for noted in _executors):
        _native.guard("processes", "an executor has lost its worker processes, and its unfinished "
                      "futures fail; submit them again")
    # A pool with no watcher notices the loss at once if its workers' result queues are closed.
    for started in workers:
        for queue in () if started.watcher else started.given():
            if getattr(queue, "_thread", True) is None:
                queue._writer.close()


def _plan_for_pool(pool: Any) -> None:
    """A multiprocessing.Pool replaces dead workers, but waits forever for their results."""
    old = list(pool._pool)
    threads = pool._worker_handler, pool._task_handler, pool._result_handler
    for process in old:
        if started := getattr(process._popen, "_cellar", None):
            started.watcher = pool._worker_handler

    def await_workers(deadline: float) -> None:
        while (pool._state == "RUN" and time.monotonic() < deadline
               and len(set(pool._pool).difference(old)) < pool._processes):
            time.sleep(_POLL_SECONDS)

    def fail_jobs(deadline: float) -> None:
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        for job in list(pool._cache.values()):
            # A job's error_callback is user code, and expects to run in another thread.
            _run_in_thread(lambda: _fail_job(job), deadline)

    if not pool._cache and (pool._state != "RUN" or pool._worker_handler.is_alive()):
        _recoveries.append(await_workers)
        return
    # The pool's pipes may hold half a message, so it can neither continue nor terminate normally.
    pool._terminate.cancel()
    for part in pool, *threads:
        part._state = "TERMINATE"
    pool._change_notifier.put(None)
    pool._inqueue._reader.close()
    pool._outqueue._writer.close()
    _recoveries.append(fail_jobs)
    _native.guard("processes", "a multiprocessing.Pool has lost its workers and is terminated, and "
                  "its unfinished tasks fail; make the pool again")


def _fail_job(job: Any) -> None:
    failure = False, _modules["multiprocessing"].ProcessError(
        "the pool lost its workers when the kernel was copied; make the pool again")
    if not hasattr(job, "_items"):
        _modules["multiprocessing.pool"].ApplyResult._set(job, 0, failure)
        return
    with job._cond:  # The job is from imap().
        job._items.append(failure)
        job._length = job._index
        job._cond.notify_all()


def _plan_for_executor(noted: _Executor) -> None:
    """The thread of an executor fails the pending futures, marks the executor broken, and ends."""
    watcher = noted.watcher
    executor = watcher.executor_reference()
    standard: Any = getattr(_modules.get("concurrent.futures.process"), "ProcessPoolExecutor", ())
    may_renew = noted.was_open and isinstance(executor, standard)

    def recover(deadline: float) -> None:
        watcher.join(max(0, deadline - time.monotonic()))
        # A copy that has no threads has to do the watcher's work itself.
        if not watcher.is_alive() and executor and watcher.processes and not _is_broken(executor):
            _run_in_thread(watcher.run, deadline)
        if may_renew and executor._broken and not watcher.is_alive():
            limit = getattr(executor, "_max_tasks_per_child", None)
            standard.__init__(executor, executor._max_workers, executor._mp_context,
                              executor._initializer, executor._initargs,
                              **{"max_tasks_per_child": limit} if limit else {})

    _recoveries.append(recover)


def _is_broken(executor: Any) -> bool:
    return bool(executor._flags.broken if hasattr(executor, "_flags") else executor._broken)


def _run_in_thread(function: Callable[[], object], deadline: float) -> None:
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    thread.join(max(0, deadline - time.monotonic()))


def finish() -> None:
    """Call once the copy is ready, and so its pipes to the workers have ended."""
    deadline = time.monotonic() + _RECOVERY_SECONDS
    while _recoveries:
        _recoveries.pop()(deadline)
