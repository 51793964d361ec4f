"""Gives a copy its own semaphores for multiprocessing's queues, and for libraries' locks.

A semaphore is shared memory. A copy that kept it would wait for a lock that a dead worker holds,
or would stop the workers of a live parent. Locks that the user's code made stay shared, as do the
values that they guard.
"""
from __future__ import annotations

import os
import sys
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


def owner_of(finalizer: Any) -> Any:
    reference = getattr(finalizer, "_weakref", None)
    return reference() if reference else None


def unlinkers() -> list[Any]:
    """The finalizers that delete these semaphores' names, which no copy needs."""
    found = []
    for finalizer in sys.modules["multiprocessing.util"]._finalizer_registry.copy().values():
        owner = owner_of(finalizer)
        if isinstance(owner, _Renamed) or (owner is not None and id(owner) in _private):
            found.append(finalizer)
    return found


def drop_old_names(unlink: bool) -> None:
    """In a new copy. They are left alone unless `unlink`, since they may be a live parent's."""
    for finalizer in unlinkers():
        # The undone cell, or an earlier takeover, may have done it.
        if unlink and os.path.exists(f"/dev/shm/sem.{finalizer._args[0][1:]}"):
            finalizer._pid = os.getpid()
            finalizer()
        else:
            finalizer.cancel()


def separate() -> None:
    for reference in _private.valuerefs():
        if (lock := reference()) is None:
            continue
        native = getattr(lock._semlock, "native", lock._semlock)
        is_lock = any(kind.__name__ in ("Lock", "RLock") for kind in type(lock).__mro__)
        # In place, since threads have kept its bound methods.
        _native.replace_semaphore(native, None, is_lock)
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
            _native.replace_semaphore(self.native, name, False)
            self._name = name
            resource_tracker.register(name, "semaphore")
            util.Finalize(self, getattr(synchronize.SemLock, "_cleanup"), (name,), exitpriority=0)
        return self._name
