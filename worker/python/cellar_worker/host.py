"""Calls from a cell to the program that runs it: host functions, and the broker's tools."""
from __future__ import annotations

import builtins
import os

from . import _native, cells, imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Semaphore
    from collections.abc import Callable, Coroutine, Mapping
    from typing import Any

# Under the supervisor's limit on worker calls, which leaves room for threads and displays.
_MAX_AWAITED = 200

_names: list[str] = []
_limiter: tuple[AbstractEventLoop, Semaphore] | None = None
_codec: Any = None


class HostError(Exception):
    """A host function or a tool has failed.

    For a tool, `code` is the protocol's error code, and `errno` names any system error: "ENOENT".
    """

    __module__ = "builtins"
    code: str | None = None
    errno: str | None = None


class _Host:
    """host.NAME(...) calls a host function and waits. host.tool(NAME, ...) uses a tool."""

    def tool(self, name: str, /, **arguments: object) -> Any:
        try:
            return ask(_native.TOOL, {"tool": name, "arguments": arguments})
        except HostError as error:
            message, _, errno = str(error).partition("\0")
            code = message.partition(":")[0]
            error.args, error.errno = (message,), errno or None
            error.code = code if code.isidentifier() else None
            raise

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") and name not in _names:
            raise AttributeError(name)
        return lambda *args, **kwargs: ask(
            _native.HOST_CALL, {"name": name, "args": args, "kwargs": kwargs})

    def __dir__(self) -> list[str]:
        return ["tool", *_names]

    def __repr__(self) -> str:
        return f"<host with {', '.join(dir(self))}>"


def install() -> None:
    vars(builtins).update(host=_Host(), HostError=HostError)


def offer(names: list[str]) -> None:
    _names[:] = names
    cells.namespace.update({name: _async_function(name) for name in names})


def _async_function(name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
    async def function(*args: object, **kwargs: object) -> Any:
        return await ask_async(_native.HOST_CALL, {"name": name, "args": args, "kwargs": kwargs})

    function.__name__ = function.__qualname__ = name
    function.__module__ = "__main__"
    function.__doc__ = f"A host function. Await it, or call host.{name}(...)."
    return function


def ask(kind: int, fields: Mapping[str, object]) -> Any:
    """Makes a worker call, and gives its answer. Raises HostError."""
    from . import worker_calls
    try:
        return _decode(worker_calls.finish(_send(kind, fields)))
    except worker_calls.Failed as failure:
        raise HostError(*failure.args) from None


async def ask_async(kind: int, fields: Mapping[str, object]) -> Any:
    """Like ask(), but lets the event loop run meanwhile."""
    global _limiter
    with imports.standard_library():
        import asyncio
        import socket
    from . import awaiting, worker_calls
    loop = asyncio.get_running_loop()
    if not (limiter := _limiter) or limiter[0] is not loop:
        limiter = _limiter = loop, asyncio.Semaphore(_MAX_AWAITED)
    received = bytearray()
    async with limiter[1]:
        await awaiting.cell_begins()
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, _send(kind, fields)) as answer:
            answer.setblocking(False)
            try:
                while piece := await loop.sock_recv(answer, worker_calls.READ_SIZE):
                    received += piece
            except ConnectionResetError:
                pass
    try:
        return _decode(worker_calls.unwrap(received))
    except worker_calls.Failed as failure:
        raise HostError(*failure.args) from None


def _load_codec() -> Any:
    global _codec
    if not _codec:
        with imports.standard_library():
            import json
        encoder = json.JSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify)
        _codec = encoder.encode, json.JSONDecoder().decode
    return _codec


def _simplify(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON has no form for {type(value).__name__}")


def _send(kind: int, fields: Mapping[str, object]) -> int:
    try:
        # In JSON, as in Python, a lone surrogate is a backslash, a u and four digits.
        text = _load_codec()[0](fields).encode(errors="backslashreplace")
        return _native.send_worker_call(kind, text)
    except (TypeError, ValueError, RecursionError, OSError) as error:
        raise HostError(f"the call cannot be sent: {error}") from None


def _decode(answer: bytes) -> Any:
    try:
        return _load_codec()[1](answer.decode(errors="replace") or "null")
    except ValueError as error:
        raise HostError(f"the answer cannot be read: {error}") from None
