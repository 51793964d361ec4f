"""Gives a copy its own semaphores for multiprocessing's queues, and for libraries' locks.

A semaphore is shared memory. A copy that kept it would wait for a lock that a dead worker holds,
or would stop the workers of a live parent. Locks that the user's code made stay shared, as do the
values that they guard.
"""
from __future__ import annotations

import os
import weakref

from . import _native, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FACTORIES = tuple(f"multiprocessing.{name}" for name in ("synchronize", "context", "sharedctypes"))

_private: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def install(util: Any) -> None:
    register = util.register_after_fork

    # Each kind of SemLock registers itself so.
    def register_after_fork(obj: Any, func: Any) -> None:
        if hasattr(obj, "_semlock") and not origins.is_called_by_user(through=_FACTORIES):
            _private[id(obj)] = obj
        register(obj, func)

    origins.replace(util, "register_after_fork", register_after_fork)


def separate() -> None:
    for reference in _private.valuerefs():
        if (lock := reference()) is None:
            continue
        native = getattr(lock._semlock, "native", lock._semlock)
        if any(kind.__name__ in ("Lock", "RLock") for kind in type(lock).__mro__):
            value = int(native._count() <= 0)  # Only this process's threads will release it.
        else:
            value = native._get_value()
        # In place, since threads have kept its bound methods.
        _native.replace_semaphore(native.handle, value, None)
        if native.name:
            lock._semlock = _Renamed(native)


class _Renamed:
    """A semaphore that spawned children open by name. It gets a new name when one first has to."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self._name = ""

    def __getattr__(self, attribute: str) -> object:
        return getattr(self.native, attribute)

    @property
    def name(self) -> str:
        if not self._name:
            from multiprocessing import resource_tracker, synchronize, util
            name = f"/mp-{os.urandom(8).hex()}"
            _native.replace_semaphore(self.native.handle, self.native._get_value(), name)
            self._name = name
            resource_tracker.register(name, "semaphore")
            util.Finalize(self, getattr(synchronize.SemLock, "_cleanup"), (name,), exitpriority=0)
        return self._name
