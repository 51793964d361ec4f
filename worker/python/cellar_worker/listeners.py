"""Keeps the threads of a fork or a background run from reconnecting to the original's servers.

A library that has both a server and its client in the kernel finds its connection ended in a copy,
and connects again. That would reach the original's server, under the name of the original's client.
"""
from __future__ import annotations

import errno
import sys
from _weakref import ref

from . import children, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_THIS_HOST = "0.0.0.0", "::", "", "localhost", "127.0.0.1", "::1"
_CAME_WITH_COPY = "_cellar_twin"

_ours: dict[Any, ref[Any]] = {}  # listening sockets, by address
_theirs: set[Any] = set()


def _key(address: Any) -> Any:
    return address[:2] if isinstance(address, tuple) else address


def adapt_socket(module: Any) -> None:
    socket, listen = module.socket, module.socket.listen

    def listen_and_note(self: Any, /, *args: object) -> None:
        listen(self, *args)
        # Only a kernel that has listened pays for the check.
        if "connect" not in vars(socket):
            _check_connections(socket)
        for address, listener in _ours.copy().items():
            if not _is_open(listener()):
                _ours.pop(address, None)
        _ours[address := _key(self.getsockname())] = ref(self)
        _theirs.discard(address)

    origins.replace(socket, "listen", listen_and_note)


def _is_open(listener: Any) -> bool:
    return listener is not None and listener.fileno() >= 0


def _check_connections(socket: Any) -> None:
    connect = socket.connect

    def check_and_connect(self: Any, address: Any, /) -> None:
        children.await_adapted()
        if _theirs and _is_theirs(_key(address)) and _came_with_copy():
            raise OSError(errno.ECONNREFUSED, "that server belongs to the kernel that this one "
                          "was copied from; start the server and its client again")
        connect(self, address)

    origins.replace(socket, "connect", check_and_connect)


def _is_theirs(address: Any) -> bool:
    if not isinstance(address, tuple) or len(address) < 2:
        return isinstance(address, (str, bytes)) and address in _theirs
    return any(isinstance(other, tuple) and other[1] == address[1]
               and (other[0] == address[0] or {other[0], address[0]} <= set(_THIS_HOST))
               for other in _theirs.copy())


def _came_with_copy() -> bool:
    threading = sys.modules.get("threading")
    return bool(threading and _CAME_WITH_COPY in vars(threading.current_thread()))


def disown() -> None:
    """In a new fork or background run."""
    _theirs.update(address for address, listener in _ours.copy().items() if _is_open(listener()))
    _ours.clear()
    if _theirs and (threading := sys.modules.get("threading")):
        for thread in threading.enumerate():
            if thread is not threading.main_thread():
                vars(thread)[_CAME_WITH_COPY] = True
