"""input(), getpass() and sys.stdin, which ask the client, or read the pipe that it feeds."""
from __future__ import annotations

import builtins
import io
import os
import sys
from _thread import allocate_lock
from types import ModuleType

from . import _native, imports, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

# Held by whichever thread reads the channel, for a line or for the next job.
channel_lock = allocate_lock()

_client_answers = _is_piped = False
_refuse: Callable[[str], NoReturn] | None = None
_stdin: streams.StandardStream


def install() -> None:
    global _stdin
    _stdin = streams.StandardStream("stdin", _open_stdin)
    for function, name, module in (_input, "input", "builtins"), (_getpass, "getpass", "getpass"):
        function.__name__ = function.__qualname__ = name
        function.__module__ = module
    setattr(builtins, "input", _input)
    imports.when_imported("getpass", _adapt_getpass)
    imports.when_imported("pdb", adapt_pdb)


def begin_cell(flags: int, refuse: Callable[[str], NoReturn] | None = None) -> None:
    """With no client to answer, input() and getpass() call `refuse` with the calling module."""
    global _client_answers, _is_piped, _refuse
    _client_answers, _is_piped = bool(flags & _native.STDIN), bool(flags & _native.PIPED)
    _refuse = None if _is_piped else refuse
    _stdin.repair()  # exit() closes it


def end_cell() -> None:
    global _client_answers, _is_piped
    was_piped = _is_piped
    _client_answers = _is_piped = False
    # What has been read ahead is not the next cell's.
    if was_piped:
        _stdin.replace()


def _can_ask() -> bool:
    return _client_answers and _native.is_worker()


def _read_piped_line(prompt: str) -> str | None:
    streams.flush()
    os.write(2, prompt.encode(errors="replace"))
    line = _stdin.file.readline()
    return line.removesuffix("\n").removesuffix("\r") if line else None


def _ask(prompt: str, password: bool = False) -> str | None:
    if _is_piped:
        return _read_piped_line(prompt)
    if not _can_ask():
        return None
    streams.flush()
    with channel_lock:
        return _native.ask_input(prompt, password) if _can_ask() else None


def _require(line: str | None) -> str:
    if line is None:
        raise EOFError("EOF when reading a line")
    return line


def _input(prompt: object = "") -> str:
    """Read a line from standard input, without its newline. Raise EOFError if there is none."""
    if sys.stdin is _stdin.file and (_is_piped or _can_ask()):
        return _require(_ask(str(prompt)))
    if sys.stdin is _stdin.file and _refuse:
        _refuse(sys._getframe(1).f_globals.get("__name__", ""))
    return input(prompt)


def _getpass(prompt: str = "Password: ", stream: object = None, **options: object) -> str:
    """Ask for a password, which the client does not show. Raise EOFError if there is none."""
    if _refuse and not _can_ask():
        _refuse("getpass")
    return _require(_ask(str(prompt), password=True))


def _adapt_getpass(module: ModuleType) -> None:
    setattr(module, "getpass", _getpass)


def adapt_pdb(module: ModuleType) -> None:
    """After `continue`, a debugger would turn a timeout's SIGINT into another prompt."""
    if hasattr(module, "Pdb"):  # or else it is some other module of that name
        module.Pdb.nosigint = property(lambda debugger: True, lambda debugger, wanted: None)


class _ClientLines(io.RawIOBase):
    name = "<stdin>"
    _unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Any) -> int:
        if _is_piped:
            _native.await_piped_input()
            return os.readv(0, [buffer])
        if not self._unread and (line := _ask("")) is not None:
            self._unread = memoryview(f"{line}\n".encode())
        count = min(len(buffer), len(self._unread))
        buffer[:count] = self._unread[:count]
        self._unread = self._unread[count:]
        return count


def _open_stdin() -> io.TextIOWrapper:
    file = io.TextIOWrapper(io.BufferedReader(_ClientLines()), "utf-8", "surrogateescape", "\n")
    setattr(file, "mode", "r")
    return file
