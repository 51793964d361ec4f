"""Keeps `destroy` from missing a sandbox whose `create` was interrupted.

A request to make a sandbox takes effect even if its sender is killed, and perhaps only after
`destroy` has looked. So the request is sent by a process that outlives the helper, and holds the
instance's lock until it has the answer. `destroy` is run until it has had that lock.
"""

import contextlib
import fcntl
import json
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from .base import Failure, cache_folder

# How long a request may go on without its helper.
ANSWER_SECONDS = 600
TERM_SECONDS = 2


class Creation:
    """Each instance has a file in the cache while it is being made, which is its lock."""

    def __init__(self, instance: str) -> None:
        self._instance = instance
        self.may_exist = False  # whether there may be anything to destroy

    def _path(self, suffix: str) -> Path:
        return cache_folder("creating") / (self._instance + suffix)

    def _open_lock(self) -> int:
        return os.open(self._path(".lock"), os.O_RDWR | os.O_CREAT, 0o600)

    def create(self, operation: Callable[[], str]) -> str:
        """Runs a backend's `create`, which sets `may_exist` unless it uses `request`."""
        fcntl.flock(self._open_lock(), fcntl.LOCK_EX)
        self._path(".nothing").unlink(missing_ok=True)
        try:
            sandbox_id = operation()
        finally:
            # With a wrong key or host, `destroy` would fail too, and raise a false alarm.
            if not self.may_exist:
                self._path(".nothing").touch()
        self._path(".lock").unlink(missing_ok=True)
        return sandbox_id

    def request(self, send: Callable[[], str], seconds: float = ANSWER_SECONDS) -> str:
        """Calls `send` in another process, which has `seconds` more if this one is ended."""
        ours, theirs = socket.socketpair()
        existed, self.may_exist = self.may_exist, True
        with ours, theirs:
            if (child := os.fork()) == 0:
                ours.close()
                _serve(send, theirs, seconds)
            theirs.close()
            with ours.makefile("rb") as stream:
                line = stream.readline()
            os.waitpid(child, 0)
        if not line:
            raise Failure("the process that was making the sandbox ended without an answer")
        answer = json.loads(line)
        if "result" in answer:
            return str(answer["result"])
        failure = Failure(answer["message"])
        failure.status = answer["status"]
        self.may_exist = existed or not answer["had_no_effect"]
        raise failure

    def destroy(self, operation: Callable[[], None]) -> None:
        """Runs a backend's `destroy`. Doing so early too ends a request that waits in a queue."""
        lock, pause = self._open_lock(), 0.05
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                with contextlib.suppress(Failure):
                    operation()
                time.sleep(pause := min(2 * pause, 2))
        self._path(".lock").unlink(missing_ok=True)
        try:
            self._path(".nothing").unlink()
        except FileNotFoundError:
            operation()


def _end_after(helper: socket.socket, seconds: float) -> None:
    with contextlib.suppress(OSError):
        helper.recv(1)
    for pause, number in (seconds, signal.SIGTERM), (TERM_SECONDS, signal.SIGKILL):
        time.sleep(pause)
        os.killpg(os.getpid(), number)


def _serve(send: Callable[[], str], helper: socket.socket, seconds: float) -> NoReturn:
    try:
        os.setsid()
        threading.Thread(target=_end_after, args=[helper, seconds], daemon=True).start()
        answer: dict[str, object]
        try:
            answer = {"result": send()}
        except Failure as failure:
            answer = {"message": str(failure), "status": failure.status,
                      "had_no_effect": failure.had_no_effect}
        helper.sendall(json.dumps(answer).encode() + b"\n")
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(0)
