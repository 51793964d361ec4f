"""The session's event loop, which runs between jobs and during cells that `await`.

The loop stands still during other cells, which leaves them free to call asyncio.run().
"""
from __future__ import annotations

import asyncio
import contextvars
import signal
import threading
import warnings
from collections.abc import Awaitable, Coroutine

from . import _native, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_loop: asyncio.AbstractEventLoop | None = None
_is_in_cell = False
_find_current_loop = asyncio.get_event_loop


class _Outcome:
    """Carries a cell's exception past asyncio, which would add its own frames to it."""

    value: object = None
    error: BaseException | None = None
    context: contextvars.Context | None = None

    async def await_cell(self, cell: Awaitable[object]) -> None:
        try:
            self.value = await cell
        except BaseException as error:
            self.error = error
        self.context = contextvars.copy_context()


def run(cell: Awaitable[object]) -> object:
    global _is_in_cell
    loop = _session_loop()
    outcome = _Outcome()
    task = loop.create_task(outcome.await_cell(cell), name="cell")
    try:
        _is_in_cell = True
        loop.run_until_complete(task)
    except BaseException as interruption:
        # The cell must not resume during a later cell. Cancelling also gives its traceback.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))
        if outcome.error:
            interruption.__traceback__ = outcome.error.__traceback__
        raise
    finally:
        _is_in_cell = False
        # A task has its own copy of context variables, such as the precision of `decimal`.
        for variable, value in (outcome.context or {}).items():
            variable.set(value)
    if outcome.error:
        raise outcome.error
    return outcome.value


def run_until_job(channel: int) -> None:
    """Runs the tasks that cells have left, and sleeps while they do."""
    while (loop := _loop) and not (loop.is_closed() or loop.is_running()
                                   or _native.job_is_waiting()):
        loop.add_reader(channel, loop.stop)
        try:
            loop.run_forever()
        finally:
            loop.remove_reader(channel)


def running_loop() -> asyncio.AbstractEventLoop | None:
    """For another thread: the loop, if a cell is awaiting on it."""
    return _loop if _is_in_cell else None


def offer_loop() -> None:
    """Lets code find the loop that it expects in a notebook, where one is always running.

    A library that asks for the running loop still finds none, and so may run its own.
    """
    global _find_current_loop
    events: Any = asyncio.events
    policy = (vars(events).get("_get_event_loop_policy") or events.get_event_loop_policy)()
    _find_current_loop = policy.get_event_loop
    get_running_loop, create_task = asyncio.get_running_loop, asyncio.create_task

    def needs_loop() -> bool:
        return (events._get_running_loop() is None and _native.is_worker()
                and threading.current_thread() is threading.main_thread())

    def get_event_loop() -> asyncio.AbstractEventLoop:
        global _loop
        if not needs_loop():
            return _find_current_loop()
        if not (loop := _current_loop()) or loop.is_closed():
            return _session_loop()
        if not _loop or _loop.is_closed():
            _loop = loop
        return loop

    def get_session_loop() -> asyncio.AbstractEventLoop:
        is_for_cell = needs_loop() and origins.is_called_by_user()
        return _session_loop() if is_for_cell else get_running_loop()

    def create_session_task(coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        return (_session_loop().create_task if needs_loop() else create_task)(coro, **options)

    policy.get_event_loop = get_event_loop
    origins.replace(asyncio, "get_running_loop", get_session_loop)
    origins.replace(asyncio, "create_task", create_session_task)


def restore_loop() -> None:
    """For a cell that does not await. A loop that a thread runs stays current."""
    if (loop := _current_loop()) is None or loop.is_closed():
        _session_loop()


def keep_loop() -> None:
    """After a fork, at which asyncio from 3.12 forgets the current loop and its signals."""
    loop: Any = _loop
    if loop and not loop.is_closed() and not loop.is_running():
        asyncio.set_event_loop(loop)
        if getattr(loop, "_signal_handlers", None):
            signal.set_wakeup_fd(loop._csock.fileno())


def _session_loop() -> asyncio.AbstractEventLoop:
    """The thread's current loop, which is put back if asyncio.run() has left it without one."""
    global _loop
    usable = (loop for loop in (_current_loop(), _loop)
              if loop and not loop.is_closed() and not loop.is_running())
    _loop = next(usable, None) or asyncio.new_event_loop()
    asyncio.set_event_loop(_loop)
    return _loop


def _current_loop() -> asyncio.AbstractEventLoop | None:
    """The loop on which earlier cells may have scheduled work, as with ensure_future()."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            return _find_current_loop()
        except RuntimeError:
            return None
