"""The session whose calls block."""
import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from . import _operations, _transfer
from ._events import Event
from ._exchange import Plan
from ._operations import SessionBase

P = ParamSpec("P")
T = TypeVar("T")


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
    operation: Callable[Concatenate[SessionBase, P], Plan[T]],
) -> Callable[Concatenate[SessionBase, P], T]:
    @functools.wraps(operation)
    def method(self: SessionBase, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _carry_out(operation(self, *args, **kwargs))

    return method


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

    run = _method(_operations.run)
    start = _method(_operations.start)
    attach = _method(_operations.attach)
    comm = _method(_operations.comm)
    listen = _method(_operations.listen)
    cancel = _method(_operations.cancel)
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
