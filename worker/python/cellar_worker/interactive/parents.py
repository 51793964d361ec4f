"""Which request an output belongs to. A parent is the `parent` of that request, or None.

Code belongs to the request that started it, and an asyncio task inherits that. Other threads belong
to the latest cell. Text goes through the pipes if its parent is that of the job in hand, and
otherwise in a frame that names the parent.
"""
from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

from .. import _native, worker_calls
from . import encoding

Parent = dict[str, Any] | None

_own: contextvars.ContextVar[Parent] = contextvars.ContextVar("parent", default=None)
_of_cell: Parent = None
_of_pipes: Parent = None
_expects_messages = False


def current() -> Parent:
    return _own.get() or _of_cell


def begin_cell(parent: Parent, is_silent: bool) -> None:
    """A silent request is a front end's own, and so is no place for a thread's output."""
    global _of_cell, _of_pipes
    adopt(parent)
    _of_pipes = parent
    if not is_silent:
        _of_cell = parent


def end_job() -> None:
    _own.set(None)
    _release_pipes()


def expect_messages() -> None:
    global _expects_messages
    _expects_messages = True


def _release_pipes() -> None:
    """The supervisor gives the pipes to a comm's message before this process knows of that."""
    global _of_pipes
    _of_pipes = None if _expects_messages else _of_cell


@contextlib.contextmanager
def handling(parent: Parent, has_pipes: bool) -> Iterator[None]:
    """For a comm's message. `has_pipes` is false beside a cell."""
    global _of_pipes
    token = adopt(parent)
    if has_pipes:
        _of_pipes = current()
    try:
        yield
    finally:
        _own.reset(token)
        if has_pipes:
            _release_pipes()


def send(kind: int, fields: dict[str, object]) -> None:
    """Makes a worker call that becomes a frame. Raises worker_calls.Failed."""
    if (parent := current()) and parent != _of_pipes:
        fields["parent"] = parent
    worker_calls.run(kind, encoding.encode(fields))


def adopt(parent: Parent) -> contextvars.Token[Parent]:
    """Makes that the parent of this thread's or task's output."""
    if parent:
        _native.route_output(_route)
    return _own.set(parent)


def _route(descriptor: int, data: bytes) -> bool:
    if (parent := current()) == _of_pipes or not parent or not _native.is_worker():
        return False
    try:
        send(_native.EVENT, {"type": "stream", "name": "stdout" if descriptor == 1 else "stderr",
                             "text": data.decode(errors="replace")})
    except (worker_calls.Failed, OSError):
        return False
    return True
