"""The session whose calls block."""
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Concatenate, Literal, ParamSpec, TypeVar

from . import _operations, _process, _transfer
from ._events import Event
from ._exchange import Plan
from ._opening import Path
from ._operations import SessionBase
from ._process import ProcessBase, Pty

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner", bound=SessionBase | ProcessBase)


def _carry_out(plan: Plan[T]) -> T:
    try:
        exchange = next(plan)
        while True:
            try:
                response = exchange.wait()
            except Exception as error:
                exchange = plan.throw(error)
            else:
                exchange = plan.send(response)
    except StopIteration as end:
        value: T = end.value
        return value


def _method(
    operation: Callable[Concatenate[Owner, P], Plan[T]],
) -> Callable[Concatenate[Owner, P], T]:
    @functools.wraps(operation)
    def method(self: Owner, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _carry_out(operation(self, *args, **kwargs))

    return method


class Process(ProcessBase):
    """What Session.spawn() gives. The end of a `with` block cancels it.

    Iterating gives lines. All ways to read share one position in the output.
    """

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        _carry_out(_process.leave(self))

    def _iterate(self, read: Callable[[], Plan[T]]) -> Iterator[T]:
        with self._output.iterating():
            while piece := _carry_out(read()):
                yield piece

    def __iter__(self) -> Iterator[str]:
        return self._iterate(self._output.read_line)

    def iter_text(self) -> Iterator[str]:
        """The text of both streams as it comes, without waiting for the end of a line."""
        return self._iterate(self._output.read_text)

    def iter_bytes(self, stream: Literal["stdout", "stderr"] = "stdout") -> Iterator[bytes]:
        """The exact bytes of one stream as they come."""
        return self._iterate(lambda: self._output.read_bytes(stream))

    send = _method(_process.send_own)
    resize = _method(_process.resize_own)
    signal = _method(_process.signal_own)
    cancel = _method(_process.cancel_own)
    wait = _method(_process.wait)
    expect = _method(_process.expect)


class Session(SessionBase):
    """Opens a session, or joins the one of that name. Any thread may use it.

    The keywords are those of `open` in cellar-protocol(7). At the end of a `with` block an unnamed
    session is closed, and a named one goes on.
    """

    def _begin(self) -> None:
        _carry_out(_operations.open_session(self))

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        _carry_out(_operations.leave(self))

    def fork(self, name: str | None = None, *, snapshot: str | None = None,
             checkpoint: str | None = None, files: bool = True, reseed: bool = False,
             isolate: bool = False, on_event: Callable[[Event], object] | None = None) -> "Session":
        """A new session with a copy of this one's memory and managed workspace.

        With `isolate` it has its own sandbox, and its own copy of any workspace.
        """
        return _carry_out(_operations.fork(
            self, name, isolate, on_event, snapshot=snapshot, checkpoint=checkpoint, files=files,
            reseed=reseed))

    def spawn(self, command: str | Sequence[Path] | None = None, *,
              argv: Sequence[Path] | None = None, cwd: Path | None = None,
              env: Mapping[str, str] | None = None, stdin: bool = False, pty: Pty = False,
              timeout: float | None = None, run_id: str | None = None) -> Process:
        """Starts a process beside the kernel: a command for bash, or a program's arguments."""
        return _carry_out(_process.spawn(
            Process, self, command, argv, cwd, env, stdin, pty, timeout, run_id))

    run = _method(_operations.run)
    start = _method(_operations.start)
    attach = _method(_operations.attach)
    comm = _method(_operations.comm)
    listen = _method(_operations.listen)
    cancel = _method(_operations.cancel)
    send = _method(_process.send)
    resize = _method(_process.resize)
    signal = _method(_process.send_signal)
    forward = _method(_process.forward)
    interrupt = _method(_operations.interrupt)
    restart = _method(_operations.restart)
    close = _method(_operations.close)
    snapshot = _method(_operations.snapshot)
    checkpoint = _method(_operations.checkpoint)
    restore = _method(_operations.restore)
    drop = _method(_operations.drop)
    undo = _method(_operations.undo)
    changes = _method(_operations.changes)
    merge = _method(_operations.merge)
    read_file = _method(_operations.read_file)
    write_file = _method(_operations.write_file)
    make_dir = _method(_operations.make_dir)
    list_dir = _method(_operations.list_dir)
    put = _method(_transfer.put)
    get = _method(_transfer.get)
    tool = _method(_operations.tool)
    request = _method(_operations.request)
