"""Connects to a supervisor: private, per-user, or listening at a given socket."""
import os
import socket
import subprocess
import tempfile
import warnings
from collections.abc import Sequence

from . import _programs
from ._connection import Connection
from ._errors import disconnected

_LOG_EXCERPT_BYTES = 4096
_SECONDS_TO_STOP = 30
_LEFT_BEHIND = "may be left behind"  # as in protocol/errors.h


class PrivateConnection(Connection):
    """A connection to a private supervisor, which ends when this process does."""

    def __init__(self, flags: Sequence[str]) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        self._log: int | None = None
        self._process: subprocess.Popen[bytes] | None = None
        with theirs:
            program = _programs.find("supervisor")
            try:
                # Not a memfd: conda's Python has no os.memfd_create.
                with tempfile.TemporaryFile() as log:
                    self._log = os.dup(log.fileno())
                # In its own session, so that a terminal's ^C does not reach it.
                self._process = subprocess.Popen(
                    [program, "--stdio", *flags], stdin=theirs.fileno(), stdout=theirs.fileno(),
                    stderr=self._log, start_new_session=True)
            except OSError as error:
                raise disconnected(f"cannot start {program}: {error.strerror}") from error

    def cause_of_loss(self) -> str:
        if self._log is None or not self._process:
            return super().cause_of_loss()
        start = max(0, os.fstat(self._log).st_size - _LOG_EXCERPT_BYTES)
        excerpt = os.pread(self._log, _LOG_EXCERPT_BYTES, start).decode(errors="replace")
        return f"{super().cause_of_loss()}\n{excerpt}".rstrip()

    def close(self) -> None:
        super().close()
        process, self._process = self._process, None
        if not process:
            return
        try:
            process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        self._warn_of_undeleted_sandboxes()

    def _warn_of_undeleted_sandboxes(self) -> None:
        if self._log is None:
            return
        log = os.pread(self._log, os.fstat(self._log).st_size, 0).decode(errors="replace")
        for line in log.splitlines():
            if _LEFT_BEHIND in line:
                warnings.warn(line, RuntimeWarning)

    def disown(self) -> None:
        super().disown()
        if self._process:
            self._process.poll()  # Finds that it is no child of ours, and so forgets it.
        self._process = None

    def __del__(self) -> None:
        super().__del__()
        if self._log is not None:
            os.close(self._log)


def connect(path: str) -> Connection:
    connected = socket.socket(socket.AF_UNIX)
    connection = Connection(connected)
    try:
        connected.connect(path)
    except OSError as error:
        raise disconnected(f"no supervisor answers at {path}: {error.strerror or error}") from error
    return connection


def connect_per_user(home: str | None) -> Connection:
    """The command knows where a user's supervisor lives, and how to start it."""
    argv = [_programs.find("cellar"), "socket", *(["--home", home] if home else [])]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise disconnected(done.stderr.decode(errors="replace").strip())
    return connect(os.fsdecode(done.stdout.removesuffix(b"\n")))
