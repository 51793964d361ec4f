"""The session's event loop, which runs between jobs and during cells that `await`.

The loop stands still during other cells, which leaves them free to call asyncio.run().
"""
from __future__ import annotations

import asyncio
import contextvars
import inspect
import signal
import traceback
import warnings
from collections.abc import Awaitable

from . import _native, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_loop: asyncio.AbstractEventLoop | None = None
_is_idling = False
_waiting: list[asyncio.Future[None]] = []
find_current_loop = asyncio.get_event_loop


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
    loop = session_loop()
    outcome = _Outcome()
    task = loop.create_task(outcome.await_cell(cell), name="cell")
    try:
        loop.run_until_complete(task)
    except BaseException as interruption:
        _report_ended_task(interruption)
        # The cell must not resume during a later cell. Cancelling also gives its traceback.
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))
        if outcome.error:
            interruption.__traceback__ = outcome.error.__traceback__
        raise
    finally:
        # A task has its own copy of context variables, such as the precision of `decimal`.
        for variable, value in (outcome.context or {}).items():
            variable.set(value)
    if outcome.error:
        raise outcome.error
    return outcome.value


def _report_ended_task(interruption: BaseException) -> None:
    """The cell's own task catches everything, so a coroutine in the traceback is another task's."""
    for frame, _ in traceback.walk_tb(interruption.__traceback__):
        if frame.f_code.co_flags & inspect.CO_COROUTINE:
            streams.complain(f"{type(interruption).__name__} has ended the task "
                             f"{frame.f_code.co_name}(), which was running at that moment\n")
            return


def has_loop() -> bool:
    return _loop is not None and not _loop.is_closed()


def has_time() -> bool:
    """Whether there is a loop to run, and no job to take."""
    return _loop is not None and not (_loop.is_closed() or _loop.is_running()
                                      or _native.job_is_waiting())


def run_until_job(channel: int) -> None:
    """Runs the tasks that cells have left, and sleeps while they do."""
    global _is_idling
    while has_time() and (loop := _loop):
        loop.add_reader(channel, loop.stop)
        try:
            _is_idling = True
            loop.run_forever()
        finally:
            _is_idling = False
            loop.remove_reader(channel)
            while _waiting:
                if not (waiter := _waiting.pop()).done():
                    waiter.set_result(None)


async def cell_begins() -> None:
    """For a task that needs a cell's client: between cells, waits until a cell runs the loop."""
    while _is_idling and asyncio.get_running_loop() is _loop:
        _waiting.append(waiter := _loop.create_future())
        await waiter


def event_loop() -> asyncio.AbstractEventLoop:
    """What asyncio.get_event_loop() should give the main thread. Its tasks run between cells."""
    global _loop
    if not (loop := _current_loop()) or loop.is_closed():
        return session_loop()
    if not _loop or _loop.is_closed():
        _loop = loop
    return loop


def restore_loop() -> None:
    """For a cell that does not await. A loop that a thread runs stays current."""
    if (loop := _current_loop()) is None or loop.is_closed():
        session_loop()


def keep_loop() -> None:
    """After a fork, at which asyncio from 3.12 forgets the current loop and its signals."""
    loop: Any = _loop
    if loop and not loop.is_closed() and not loop.is_running():
        asyncio.set_event_loop(loop)
        if getattr(loop, "_signal_handlers", None):
            signal.set_wakeup_fd(loop._csock.fileno())


def session_loop() -> asyncio.AbstractEventLoop:
    """The loop that has the session's tasks, or else the current one. It is made current."""
    global _loop
    current = _current_loop()
    has_tasks = _loop and _loop is not current and asyncio.all_tasks(_loop)
    usable = (loop for loop in ((_loop, current) if has_tasks else (current, _loop))
              if loop and not loop.is_closed() and not loop.is_running())
    _loop = next(usable, None) or asyncio.new_event_loop()
    asyncio.set_event_loop(_loop)
    return _loop


def loop_beside_cell() -> asyncio.AbstractEventLoop:
    """For another thread than the cell's. What it schedules runs once the loop does."""
    global _loop
    if not _loop or _loop.is_closed():
        _loop = asyncio.new_event_loop()
    return _loop


def _current_loop() -> asyncio.AbstractEventLoop | None:
    """The loop on which earlier cells may have scheduled work, as with ensure_future()."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            return find_current_loop()
        except RuntimeError:
            return None
