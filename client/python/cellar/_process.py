"""Processes beside the kernel, as plans that both kinds of session carry out."""
import os
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from signal import Signals
from typing import Literal, TypeVar

from . import _input, _operations
from ._errors import Error
from ._events import Event
from ._exchange import Plan
from ._opening import Path
from ._operations import SessionBase, ask_if_supported
from ._output import Output
from ._result import Result

# An `attach` from here gets no frames.
_PAST_EVERY_FRAME = 2 ** 52

Pty = bool | Mapping[Literal["rows", "cols"], int]


class ProcessBase:
    def __init__(self, session: SessionBase, run: str, pid: int) -> None:
        self.run = run  # The id that the session's attach(), cancel() and send() take.
        self.pid = pid  # As the sandbox sees it.
        self.before = ""  # The text that the last expect() passed over.
        self._session = session
        # The connection holds the output, and must not keep a forgotten session open.
        weak: SessionBase = weakref.proxy(session)
        self._output = Output(lambda seq: weak._exchange(
            "attach", {"run": run, "from": seq, "exact": True}))

    def __repr__(self) -> str:
        return f"<cellar.{type(self).__name__} {self.run} pid={self.pid}>"


Made = TypeVar("Made", bound=ProcessBase)


def spawn(kind: type[Made], session: SessionBase, command: str | Sequence[Path] | None,
          argv: Sequence[Path] | None, cwd: Path | None, env: Mapping[str, str] | None, stdin: bool,
          pty: Pty, timeout: float | None, run_id: str | None) -> Plan[Made]:
    if (command is None) == (argv is None) or isinstance(argv, str):
        raise TypeError("give either a command, or a list as argv")
    if command is not None and not isinstance(command, str):
        command, argv = None, command
    response = yield from ask_if_supported(
        session, "spawn", command=command,
        argv=None if argv is None else [os.fspath(word) for word in argv],
        cwd=cwd and os.fspath(cwd), env=env and dict(env), stdin=stdin or None,
        pty=dict(pty) if isinstance(pty, Mapping) else {} if pty else None, timeout=timeout,
        run=run_id, lossless=True)
    return kind(session, response["run"], response["pid"])


def send(self: SessionBase, run_id: str, text: str | bytes = "", *, data: bytes = b"",
         eof: bool = False) -> Plan[None]:
    """Gives input of any size to a process, or to a cell that was run with `pipe`."""
    for fields in _input.pieces(text, data, eof):
        yield from ask_if_supported(self, "send", run=run_id, **fields)


def resize(self: SessionBase, run_id: str, rows: int, cols: int) -> Plan[None]:
    """Changes the size of a process's terminal."""
    yield from ask_if_supported(self, "resize", run=run_id, rows=rows, cols=cols)


def send_signal(self: SessionBase, run_id: str, signal: str | int) -> Plan[None]:
    """Sends a signal, such as "SIGINT" or signal.SIGINT, to a process's group."""
    name = signal if isinstance(signal, str) else Signals(signal).name
    yield from ask_if_supported(self, "signal", run=run_id, signal=name)


def forward(self: SessionBase, port: int, host_port: int | None = None) -> Plan[int]:
    """Listens on this machine's 127.0.0.1 for a port of the session's. Gives the port here."""
    response = yield from ask_if_supported(self, "forward", port=port, host_port=host_port)
    return int(response["host_port"])


# The methods of Process and AsyncProcess.

def send_own(self: ProcessBase, text: str | bytes = "", *, data: bytes = b"",
             eof: bool = False) -> Plan[None]:
    """Writes to its input or its terminal, and with `eof` then ends the input."""
    return send(self._session, self.run, text, data=data, eof=eof)


def resize_own(self: ProcessBase, rows: int, cols: int) -> Plan[None]:
    """Changes the size of its terminal."""
    return resize(self._session, self.run, rows, cols)


def signal_own(self: ProcessBase, signal: str | int) -> Plan[None]:
    """Sends a signal, such as "SIGINT" or signal.SIGINT, to its group."""
    return send_signal(self._session, self.run, signal)


def cancel_own(self: ProcessBase) -> Plan[None]:
    """Kills it, and all that it started."""
    return _operations.cancel(self._session, self.run)


def leave(self: ProcessBase) -> Plan[None]:
    try:
        yield from cancel_own(self)
    except Error as error:
        if error.code not in ("no_session", "unknown_run"):
            raise


def wait(self: ProcessBase, timeout: float | None = None, *,
         on_event: Callable[[Event], object] | None = None) -> Plan[Result]:
    """Its outcome, with its output from the start. After `timeout`, `exit_code` is None."""
    return _operations.attach(self._session, self.run, wait=timeout, on_event=on_event,
                              from_seq=0 if on_event else _PAST_EVERY_FRAME)


def expect(self: ProcessBase, pattern: str | re.Pattern[str],
           timeout: float | None = 30) -> Plan[re.Match[str]]:
    """Reads up to a text, or a compiled pattern. `before` is then what came before that."""
    found = yield from self._output.expect(
        re.compile(re.escape(pattern)) if isinstance(pattern, str) else pattern, timeout)
    self.before = found.string[:found.start()]
    return found
