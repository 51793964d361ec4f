"""Finds the file objects that may hold text which is not written out yet.

Only the garbage collector can list them, which is slow in a large session. So the collector is
asked only about descriptors that are open for writing, and once for each.
"""
from __future__ import annotations

import gc
import io
import os
from _weakref import ref

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUFFERED = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom
_GENERATIONS = range(3)

# By descriptor and inode.
_known: dict[tuple[int, int], list[ref[Any]]] = {}


def flush_all() -> None:
    for file in _files_among(gc.get_objects()):
        _flush(file)


def flush_additions() -> None:
    """Flushes the files that are written at their end, or a copy would append the same text again.
    """
    _bring_up_to_date()
    for files in _known.values():
        for weak in files:
            if _is_at_end(file := weak()):
                _flush(file)


def _bring_up_to_date() -> None:
    global _known
    keys = _native.open_for_writing()
    sought = {key[0]: key for key in keys if not _is_current(key)}
    _known = {key: [] if key[0] in sought else _known[key] for key in keys}
    # The youngest generation first, since a newly opened file is usually there.
    for generation in _GENERATIONS:
        if all(_known[key] for key in sought.values()):
            break
        for file in _files_among(gc.get_objects(generation)):
            if key := sought.get(_descriptor(file)):
                _known[key].append(ref(file))


def _is_current(key: tuple[int, int]) -> bool:
    return key in _known and all(_descriptor(weak()) == key[0] for weak in _known[key])


def _files_among(things: list[Any]) -> list[Any]:
    # Not isinstance(), which would ask a proxy for its __class__.
    return [thing for thing in things if issubclass(type(thing), _BUFFERED)]


def _descriptor(file: Any) -> int:
    try:
        return int(file.fileno())
    except Exception:
        return -1


def _is_at_end(file: Any) -> bool:
    try:
        descriptor = file.fileno()
        return ("a" in str(getattr(file, "mode", ""))
                or os.lseek(descriptor, 0, os.SEEK_CUR) >= os.fstat(descriptor).st_size)
    except Exception:
        return False


def _flush(file: Any) -> None:
    try:
        file.flush()
    except Exception:
        pass  # The file's owner gets the same error at the next write.
