"""sys.stdout and sys.stderr: real files on descriptors 1 and 2, which the supervisor reads.

They are unbuffered, so their text keeps its order with that of C code and of subprocesses, and
survives a crash.
"""
from __future__ import annotations

import io
import sys
from types import MethodType

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class StandardStream:
    """One of sys.stdin, sys.stdout and sys.stderr. A cell may replace it, but not lose it."""

    def __init__(self, name: str, open_file: Callable[[], io.TextIOWrapper]) -> None:
        self._name = name
        self._open_file = open_file
        self._reopen()
        setattr(sys, name, self.file)

    def _reopen(self) -> None:
        self.file = self._open_file()
        setattr(sys, f"__{self._name}__", self.file)

    def replace(self) -> None:
        """Begins a new file. The old one is not closed, since a thread may be waiting in it."""
        is_current = getattr(sys, self._name, None) is self.file
        self._reopen()
        if is_current:
            setattr(sys, self._name, self.file)

    def repair(self) -> None:
        if _is_closed(self.file):
            self._reopen()
        current = getattr(sys, self._name, None)
        if current is not self.file and (current is None or _is_closed(current)):
            setattr(sys, self._name, self.file)

    def flush(self) -> None:
        """Flushes any buffered file with which a cell has replaced this stream."""
        try:
            getattr(sys, self._name).flush()
        except Exception:
            pass  # The file may be any object, and the cell's outcome matters more.


_outputs: list[StandardStream] = []


def install() -> None:
    _outputs.append(StandardStream("stdout", lambda: _open_output(1, "<stdout>")))
    _outputs.append(StandardStream("stderr", lambda: _open_output(2, "<stderr>")))


def repair() -> None:
    for output in _outputs:
        output.repair()


def flush() -> None:
    for output in _outputs:
        output.flush()


def complain(text: str) -> None:
    """Writes to the session's standard error, whatever has become of sys.stderr."""
    try:
        _native.write_all(2, text.encode(errors="backslashreplace"))
    except OSError:
        pass  # There is no other stream on which to report the failure.


def _open_output(descriptor: int, name: str) -> io.TextIOWrapper:
    raw = io.FileIO(descriptor, "w", closefd=False)
    raw.name = name
    # TextIOWrapper would drop the rest of a write that a signal cut short.
    setattr(raw, "write", MethodType(_native.write_all, descriptor))
    # A cell's own wrapper around sys.stdout.buffer closes it when dropped, as by a second run.
    setattr(raw, "close", lambda: None)
    file = io.TextIOWrapper(raw, "utf-8", "backslashreplace", "\n", write_through=True)
    setattr(file, "mode", "w")
    _native.gather_prints(descriptor, file)
    for method in "reconfigure", "detach":
        setattr(file, method, _disabling_fast_print(descriptor, getattr(file, method)))
    return file


def _disabling_fast_print(descriptor: int, method: Callable[..., object]) -> Callable[..., object]:
    """Once a file has been changed, print() must go through it."""
    def call(*args: object, **options: object) -> object:
        _native.gather_prints(descriptor, None)
        return method(*args, **options)

    return call


def _is_closed(file: object) -> bool:
    try:
        return getattr(file, "closed", False) is True
    except Exception:
        return True  # A file whose buffer was detached raises.
