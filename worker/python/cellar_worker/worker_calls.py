"""Asks something of the supervisor and waits for the answer: see protocol/worker_call.h."""
from __future__ import annotations

from os import close, read

from . import _native

READ_SIZE = 1 << 16


class Failed(Exception):
    """A worker call has failed, with the supervisor's reason."""


def run(kind: int, json: str) -> bytes:
    """Any thread or forked child may call this."""
    return finish(_native.send_worker_call(kind, json.encode(errors="replace")))


def finish(socket: int) -> bytes:
    """Waits for the answer to a call that has been sent, and closes its socket."""
    answer = bytearray()
    try:
        while piece := read(socket, READ_SIZE):
            answer += piece
    except ConnectionResetError:
        pass  # The supervisor left part of the request unread. Its answer still stands.
    finally:
        close(socket)
    return unwrap(answer)


def unwrap(answer: bytearray) -> bytes:
    if not answer:
        raise Failed("the supervisor gave no answer")
    if answer[:1] != b"+":
        raise Failed(answer[1:].decode(errors="replace"))
    return bytes(answer[1:])
