"""Takes widgets' messages while a cell runs, so that a button can stop a loop.

A thread asks the supervisor for them, and ends with the cell. There is such a thread only in a
session that has comms. If the cell awaits, the handlers run on its loop, and else in the thread.
"""
from __future__ import annotations

import _thread
import concurrent.futures
import json
import sys
import threading
from collections.abc import Awaitable
from typing import Any

from .. import _native, failures, streams, worker_calls
from . import parents

# Until then messages wait their turn, so that a message stays behind a quick cell. The
# Jupyter kernel waits as long: see client/jupyter/follow.c.
DELAY_SECONDS = 0.1


class _Receiver:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._ended = threading.Event()
        self._is_asking = self._is_handling = self._is_abandoned = False
        self._on_loop: concurrent.futures.Future[None] | None = None
        # Not a threading.Thread, which cells would see in threading.enumerate().
        self._ident = _thread.start_new_thread(self._run, ())

    def stop(self, was_interrupted: bool) -> None:
        """Waits for the handler that is running. A message that none has taken waits its turn."""
        with self._lock:
            self._stopping.set()
            if self._on_loop:
                self._on_loop.cancel()
            if self._is_asking:
                worker_calls.run(_native.NEXT_COMM, "{}")
        try:
            if was_interrupted:
                self._interrupt_handler()
            self._ended.wait()
        finally:
            self._is_abandoned = True  # After an interrupt, a late call would reach the next cell.
            self._interrupt_handler()

    def _interrupt_handler(self) -> None:
        with self._lock:
            if self._is_handling:
                _native.interrupt_thread(self._ident)

    def _run(self) -> None:
        try:
            if not self._stopping.wait(DELAY_SECONDS):
                handled = None
                while request := self._next(handled):
                    handled = self._deliver(request)
        except (worker_calls.Failed, OSError):
            pass  # The messages wait for the cell's end.
        except KeyboardInterrupt:
            pass  # The supervisor fails the message that was in hand.
        finally:
            self._ended.set()

    def _next(self, handled: bool | None) -> Any:
        if self._is_abandoned:
            return None
        with self._lock:
            self._is_asking = not self._stopping.is_set()
            call = json.dumps({"handled": handled, "wait": self._is_asking})
            socket = _native.send_worker_call(_native.NEXT_COMM, call.encode())
        return json.loads(worker_calls.finish(socket) or "null")

    def _deliver(self, request: dict[str, Any]) -> bool:
        from . import comms
        if not comms.is_expected(request):
            return False
        if not (loop := _cells_loop):
            try:
                self._is_handling = True
                _handle(request)
            finally:
                with self._lock:
                    self._is_handling = False
            return True
        with self._lock:
            if self._stopping.is_set():
                return False
            turn = self._on_loop = concurrent.futures.Future()
        loop.call_soon_threadsafe(_handle_in_turn, turn, request)
        try:
            turn.result()
        except concurrent.futures.CancelledError:
            return False
        return True


_is_cell_running = False
_has_comms = False
_receiver: _Receiver | None = None
_cells_loop: Any = None  # while the cell awaits
_local = threading.local()


def begin_cell() -> None:
    global _is_cell_running
    _is_cell_running = True
    if _has_comms:
        notice_comm()


def notice_comm() -> None:
    global _has_comms, _receiver
    _has_comms = True
    parents.expect_messages()
    if _is_cell_running and not _receiver:
        try:
            _receiver = _Receiver()
        except RuntimeError:
            pass  # The session is at its limit of processes, so messages wait their turn.


def end_cell(was_interrupted: bool) -> None:
    global _is_cell_running, _receiver
    receiver, _receiver, _is_cell_running = _receiver, None, False
    if receiver and _native.is_worker():
        receiver.stop(was_interrupted)


async def on_loop(cell: Awaitable[object]) -> object:
    """Awaits a cell, and meanwhile has the handlers run on its loop."""
    global _cells_loop
    _cells_loop = sys.modules["asyncio"].get_running_loop()
    try:
        return await cell
    finally:
        _cells_loop = None


def is_beside_cell() -> bool:
    return bool(getattr(_local, "is_handling", False))


def _handle(request: dict[str, Any]) -> None:
    from . import comms
    _local.is_handling = True
    try:
        with parents.handling(request.get("parent"), has_pipes=False):
            comms.take(request)
    except KeyboardInterrupt:
        raise  # It ends the cell on whose loop this handler runs, or else the receiver.
    except BaseException as error:
        streams.complain(failures.describe(error).traceback)
    finally:
        _local.is_handling = False


def _handle_in_turn(turn: concurrent.futures.Future[None], request: dict[str, Any]) -> None:
    if turn.set_running_or_notify_cancel():
        try:
            _handle(request)
        finally:
            turn.set_result(None)
