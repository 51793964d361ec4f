"""The event loop for cells that use `await` at their top level.

The loop runs only during those cells, which leaves other cells free to call asyncio.run(). The loop
lasts from cell to cell, so their tasks, queues and connections do too.
"""
from __future__ import annotations

import asyncio
import contextvars
import signal
import warnings
from collections.abc import Awaitable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_loop: asyncio.AbstractEventLoop | None = None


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
    loop = _session_loop()
    outcome = _Outcome()
    task = loop.create_task(outcome.await_cell(cell), name="cell")
    try:
        loop.run_until_complete(task)
    except BaseException as interruption:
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
            return asyncio.get_event_loop()
        except RuntimeError:
            return None
