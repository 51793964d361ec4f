"""The session whose calls are coroutines."""
import asyncio
import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Mapping, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from . import _operations, _process, _transfer
from ._connection import Connection, Frame
from ._errors import disconnected
from ._events import Event
from ._exchange import Arrival, Exchange, Plan, Question
from ._opening import Path
from ._operations import SessionBase
from ._process import ProcessBase, Pty

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner", bound=SessionBase | ProcessBase)

# A frame; None if the connection is lost; or what a callback raised.
Inbox = asyncio.Queue[Frame | Exception | None]


async def _answer(question: Question, connection: Connection, inbox: Inbox) -> None:
    call = functools.partial(question.function, *question.args, **question.kwargs)
    try:
        try:
            is_async = inspect.iscoroutinefunction(question.function)
            value = call() if is_async else await asyncio.to_thread(call)
            answer = question.answer(await value if inspect.isawaitable(value) else value)
        except Exception as error:
            answer = question.failure(error)
        connection.write(answer)
    except Exception as error:
        inbox.put_nowait(error)


async def _wait(exchange: Exchange) -> Frame:
    loop, inbox = asyncio.get_running_loop(), Inbox()
    answering: set[asyncio.Task[None]] = set()

    def receive(frame: Frame | None) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody waits.
            loop.call_soon_threadsafe(inbox.put_nowait, frame)

    connection = exchange.route(exchange.request, receive)
    connection.start_reader()
    try:
        while frame := await inbox.get():
            if isinstance(frame, Exception):
                raise frame
            if frame["type"] == "response":
                return frame
            news = exchange.interpret(frame)
            if isinstance(news, Question):
                answering.add(task := loop.create_task(_answer(news, connection, inbox)))
                task.add_done_callback(answering.discard)
            elif news and exchange.on_event:
                if inspect.isawaitable(done := exchange.on_event(news)):
                    await done
    except BaseException:
        exchange.abandon(connection)
        raise
    finally:
        for task in answering:
            task.cancel()
    raise disconnected(connection.cause_of_loss())


async def _arrive(arrival: Arrival) -> Frame:
    loop, woken = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody waits.
            loop.call_soon_threadsafe(woken.set)

    arrival.subscribe(wake)
    timer = None if arrival.seconds is None else loop.call_later(arrival.seconds, woken.set)
    try:
        await woken.wait()
    finally:
        if timer:
            timer.cancel()
    return {}


async def _carry_out(owner: SessionBase | ProcessBase, plan: Plan[T]) -> T:
    session = owner._session if isinstance(owner, ProcessBase) else owner
    try:
        exchange = next(plan)
        while True:
            try:
                if not session._owner and not session.supervisor._is_connected():
                    await asyncio.to_thread(session.supervisor._connect)
                response = await (
                    _arrive(exchange) if isinstance(exchange, Arrival) else _wait(exchange))
            except Exception as error:
                exchange = plan.throw(error)
            else:
                exchange = plan.send(response)
    except StopIteration as end:
        value: T = end.value
        return value


def _method(
    operation: Callable[Concatenate[Owner, P], Plan[T]],
) -> Callable[Concatenate[Owner, P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: Owner, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _carry_out(self, operation(self, *args, **kwargs))

    return method


class AsyncProcess(ProcessBase):
    """Process, for asyncio."""

    async def __aenter__(self) -> "AsyncProcess":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await _carry_out(self, _process.leave(self))

    async def _iterate(self, read: Callable[[], Plan[T]]) -> AsyncIterator[T]:
        with self._output.iterating():
            while piece := await _carry_out(self, read()):
                yield piece

    def __aiter__(self) -> AsyncIterator[str]:
        return self._iterate(self._output.read_line)

    def iter_text(self) -> AsyncIterator[str]:
        """The text of both streams as it comes, without waiting for the end of a line."""
        return self._iterate(self._output.read_text)

    def iter_bytes(self, stream: Literal["stdout", "stderr"] = "stdout") -> AsyncIterator[bytes]:
        """The exact bytes of one stream as they come."""
        return self._iterate(lambda: self._output.read_bytes(stream))

    send = _method(_process.send_own)
    resize = _method(_process.resize_own)
    signal = _method(_process.signal_own)
    cancel = _method(_process.cancel_own)
    wait = _method(_process.wait)
    expect = _method(_process.expect)


class AsyncSession(SessionBase):
    """Session, for asyncio. It opens when it is awaited, or entered with `async with`."""

    async def __aenter__(self) -> "AsyncSession":
        if not self._address:
            await _carry_out(self, _operations.open_session(self))
        return self

    def __await__(self) -> Generator[Any, None, "AsyncSession"]:
        return self.__aenter__().__await__()

    async def __aexit__(self, *exception: object) -> None:
        await _carry_out(self, _operations.leave(self))

    async def fork(self, name: str | None = None, *, snapshot: str | None = None,
                   checkpoint: str | None = None, files: bool = True, reseed: bool = False,
                   isolate: bool = False,
                   on_event: Callable[[Event], object] | None = None) -> "AsyncSession":
        """A new session with a copy of this one's memory and managed workspace.

        With `isolate` it has its own sandbox, and its own copy of any workspace.
        """
        return await _carry_out(self, _operations.fork(
            self, name, isolate, on_event, snapshot=snapshot, checkpoint=checkpoint, files=files,
            reseed=reseed))

    async def spawn(self, command: str | Sequence[Path] | None = None, *,
                    argv: Sequence[Path] | None = None, cwd: Path | None = None,
                    env: Mapping[str, str] | None = None, stdin: bool = False, pty: Pty = False,
                    timeout: float | None = None, run_id: str | None = None) -> AsyncProcess:
        """Starts a process beside the kernel: a command for bash, or a program's arguments."""
        return await _carry_out(self, _process.spawn(
            AsyncProcess, self, command, argv, cwd, env, stdin, pty, timeout, run_id))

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
