"""Gives a copy its own semaphores for multiprocessing's queues, and for libraries' locks.

A semaphore is shared memory. A copy that shared a semaphore would wait for a lock that a dead
worker holds, or would stop the workers of a live parent. Locks that the user's code made stay
shared, as do the values that they guard.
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
_shared: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def install(util: Any) -> None:
    register = util.register_after_fork

    # Each kind of SemLock registers itself with this function.
    def register_after_fork(obj: Any, func: Any) -> None:
        if hasattr(obj, "_semlock"):
            (_shared if origins.is_called_by_user(through=_FACTORIES) else _private)[id(obj)] = obj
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
    """In a new copy. The names are kept unless `unlink`, since they may be a live parent's."""
    for finalizer in unlinkers():
        # The undone cell, or an earlier takeover, may have unlinked the name.
        if unlink and os.path.exists(f"/dev/shm/sem.{finalizer._args[0][1:]}"):
            finalizer._pid = os.getpid()
            finalizer()
        else:
            finalizer.cancel()


def _alive(semaphores: weakref.WeakValueDictionary[int, Any]) -> list[Any]:
    return [found for reference in semaphores.valuerefs() if (found := reference()) is not None]


def _is_lock(semaphore: object) -> bool:
    return any(kind.__name__ in ("Lock", "RLock") for kind in type(semaphore).__mro__)


def _native_of(semaphore: Any) -> Any:
    return getattr(semaphore._semlock, "native", semaphore._semlock)


def to_separate() -> tuple[list[object], list[object]]:
    """The arguments of _native.copy(), which works in place since threads keep bound methods."""
    private = _alive(_private)
    return ([_native_of(semaphore) for semaphore in private if _is_lock(semaphore)],
            [_native_of(semaphore) for semaphore in private if not _is_lock(semaphore)])


def rename() -> None:
    """Call in a new copy, whose semaphores are no longer reachable by the old names."""
    for semaphore in _alive(_private):
        if (native := _native_of(semaphore)).name:
            semaphore._semlock = _Renamed(native)


def reset_shared_locks() -> None:
    """For a takeover that leaves no process to release the locks that dead processes held."""
    for lock in filter(_is_lock, _alive(_shared)):
        _native.reset_lock(lock._semlock)


class _Renamed:
    """A semaphore that spawned children open by name. It gets a new name on first need."""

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
            _native.replace_semaphore(self.native, name)
            self._name = name
            resource_tracker.register(name, "semaphore")
            util.Finalize(self, getattr(synchronize.SemLock, "_cleanup"), (name,), exitpriority=0)
        return self._name
