"""All that can be done with a session, as plans that Session and AsyncSession carry out."""
import binascii
import copy
import functools
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

from . import _input, _opening, _supervisor
from ._changes import Changes, Undone, changes_from, undone_from
from ._connection import Connection, Frame, Receiver
from ._errors import Disconnected, Error, disconnected, warn_of_guards
from ._events import Event, Screen
from ._exchange import Exchange, Plan, checked
from ._hints import hints
from ._opening import Path
from ._result import Result
from ._supervisor import Supervisor

# In base64, this fits the smallest frame cap that a supervisor can have.
CHUNK_BYTES = 1024 * 1024

# The guards of a cell that are about the user's files or the sandbox, and must not pass unseen.
_URGENT_GUARDS = ("sandbox", "git", "files", "network")

# So that `share` finds the supervisor from a name.
_open_sessions: "weakref.WeakValueDictionary[str, SessionBase]" = weakref.WeakValueDictionary()

Self = TypeVar("Self", bound="SessionBase")
HostFunctions = Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]]


def _given(**fields: object) -> Frame:
    return {key: value for key, value in fields.items() if value is not None}


def _by_name(functions: HostFunctions) -> dict[str, Callable[..., Any]]:
    if isinstance(functions, Mapping):
        return dict(functions)
    return {function.__name__: function for function in functions}


class SessionBase:
    name: str
    opened: dict[str, Any]  # The response to `open`.
    supervisor: Supervisor

    # Of a session that is open and unnamed, and so ends with this connection.
    _owner: Connection | None = None

    def __init__(
        self, name: str | None = None, *, supervisor: Supervisor | None = None,
        kernel: str | None = None, interpreter: Path | None = None, workspace: Path | None = None,
        env: Mapping[str, str] | None = None, network: Literal["none", "host"] | None = None,
        timeout: float | None = None, idle_timeout: float | None = None,
        max_output: int | None = None, truncate: Literal["middle", "end"] | None = None,
        memory_mb: int | None = None, protect: bool | None = None, durable: bool | None = None,
        takeover: bool | None = None, create: bool | None = None,
        host_functions: HostFunctions = (), documents: Mapping[str, str] | None = None,
        taint: Literal["public", "private", "secret"] | None = None, untrusted: bool | None = None,
        undo_steps: int | None = None, read: Path | Iterable[Path] = (),
        write: Path | Iterable[Path] = (), share: "SessionBase | str | None" = None,
        gpu: bool = False, trusted: bool = False, python: Path | None = None,
        repository: bool = False, hide_nested_env: bool = False, cwd: Path | None = None,
        ipython: bool | Literal["auto"] = False, track_files: bool | None = None,
        allow_hosts: str | Iterable[str] = (), secrets: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        self._is_named = name is not None
        other = _open_sessions.get(share) if isinstance(share, str) else share
        self.supervisor = supervisor or (
            other.supervisor if other else
            _supervisor.per_user if self._is_named or share else _supervisor.private)
        self._host_functions = _by_name(host_functions)
        # The functions that serve documents are not for the cell to call.
        names = [name for name in self._host_functions if not name.startswith("documents.")]
        if other and not (interpreter or python):
            is_python = other.opened.get("language") == "python"
            python = other._opening.get("interpreter" if is_python else "python")
        if kernel in (None, "python") and not interpreter:
            interpreter, python = python, None
        if not (interpreter or python or supervisor) and kernel in (None, "python", "bash", "r"):
            env = {**_opening.conda_variables(), **(env or {})} or None
        if trusted:
            env = {**_opening.whole_environment(), **(env or {})}
        self._address: Frame = {}
        self._opening: Frame = _given(
            session=name, kernel=kernel, interpreter=interpreter and _opening.program(interpreter),
            workspace=workspace and _opening.absolute(workspace), env=env and dict(env),
            network=network, timeout=timeout, idle_timeout=idle_timeout, max_output=max_output,
            truncate=truncate, memory_mb=memory_mb, protect=protect, durable=durable,
            takeover=takeover, create=create, host_functions=names or None,
            documents=documents and dict(documents), taint=taint, untrusted=untrusted,
            undo_steps=undo_steps, read=_opening.paths(read) or None,
            write=_opening.paths(write) or None, share=other.name if other else share,
            gpu=gpu or None, trusted=trusted or None, python=python and _opening.program(python),
            repository=repository or None, hide_nested_env=hide_nested_env or None,
            cwd=cwd and _opening.absolute(cwd), ipython=ipython or None, track_files=track_files,
            allow_hosts=_opening.hosts(allow_hosts) or None)
        # Apart from the other fields, which results keep for their hints.
        self._secrets = _given(secrets=_opening.secrets(secrets) or None)
        self._begin()

    def _begin(self) -> None:
        """Ends the constructor."""

    def __repr__(self) -> str:
        return f"<cellar.{type(self).__name__} {self._address.get('session', '(not open)')}>"

    def __del__(self) -> None:
        if self._owner:
            self._owner.postpone({"type": "close", **self._address})

    def _send(self, frame: Frame, receiver: Receiver | None) -> Connection:
        owner = self._owner
        if not owner:
            return self.supervisor._send(frame, receiver)
        if not owner.request(frame, receiver):
            raise disconnected(owner.cause_of_loss())
        return owner

    def _settle(self, opened: Frame) -> None:
        self.opened = opened
        self.name = opened["session"]
        self._address = {"session": self.name}
        _open_sessions[self.name] = self
        if self._is_named:
            self._address["epoch"] = opened["epoch"]
        else:
            self._owner = self.supervisor._connection

    def _exchange(self, type: str, fields: Frame) -> Exchange:
        if not self._address:
            raise RuntimeError("the session is not open: await it, or use `async with`")
        exchange = Exchange(self._send, {"type": type, **self._address, **fields})
        exchange.host_functions = self._host_functions
        return exchange


def _ask(session: SessionBase, type: str, /, **fields: object) -> Plan[Frame]:
    return checked((yield session._exchange(type, _given(**fields))))


def _hello(self: SessionBase) -> Plan[Frame]:
    connection = self.supervisor._connection
    if connection and connection.hello and not connection.lost:
        return connection.hello
    hello = checked((yield Exchange(self._send, {"type": "hello"})))
    if connection := self.supervisor._connection:
        connection.hello = hello
    return hello


def ask_if_supported(session: SessionBase, type: str, /, **fields: object) -> Plan[Frame]:
    """For a request whose name is also a word in `features`."""
    exchange = session._exchange(type, _given(**fields))
    _opening.require((yield from _hello(session)), type)
    return checked((yield exchange))


def _ask_about_files(self: SessionBase, type: str, feature: str | None,
                     on_event: Callable[[Event], object] | None, /,
                     **fields: object) -> Plan[Frame]:
    """For a request that may wait for the workspace, and may need a newer supervisor."""
    exchange = self._exchange(type, _given(**fields))
    exchange.on_event = on_event
    if feature:
        _opening.require((yield from _hello(self)), feature)
    return checked((yield exchange))


def open_session(self: SessionBase) -> Plan[None]:
    hello = yield from _hello(self)
    inherited = _opening.inherited(self._opening, hello)
    if self._secrets:
        _opening.require(hello, "secrets")

    def attempt(**more: object) -> Exchange:
        exchange = Exchange(
            self._send, {"type": "open", **self._opening, **self._secrets, **inherited, **more})
        exchange.host_functions = self._host_functions
        return exchange

    is_private = self.supervisor is _supervisor.private
    python = (_opening.own_python(self._opening, hello, is_private)
              if is_private or self.supervisor is _supervisor.per_user else {})
    # A session that exists keeps its Python.
    if python and self._is_named:
        response = yield attempt(create=False)
        if not response["ok"] and response["error"]["code"] == "no_session":
            response = yield attempt(**python)
            if not response["ok"] and response["error"]["code"] == "exists":
                response = yield attempt()
    else:
        response = yield attempt(**python)
    self._settle(checked(response))
    self._secrets = {}
    if response["origin"] == "new":
        self._opening.update(python)
    warn_of_guards(response)


def leave(self: SessionBase) -> Plan[None]:
    if self._owner:
        yield from close(self)


def close(self: SessionBase, *, keep: bool = False) -> Plan[None]:
    """Ends the session and deletes what it stored; or with `keep`, checkpoints it."""
    if not self._is_named and not self._owner:
        return
    try:
        yield from _ask(self, "close", keep=keep or None)
    except Disconnected:
        if self._is_named or keep:
            raise
    self._owner = None


def request(self: SessionBase, type: str, /, **fields: object) -> Plan[dict[str, Any]]:
    """Sends any request of cellar-protocol(7) about this session, and gives its response."""
    return checked((yield self._exchange(type, fields)))


def _follow(self: SessionBase, exchange: Exchange,
            on_event: Callable[[Event], object] | None) -> Plan[Result]:
    screen = exchange.screen = Screen()
    exchange.on_event = on_event
    response = yield exchange
    if response.get("recovered") or "undone" in response:
        warn_of_guards(response)
    elif response.get("guards"):
        warn_of_guards(response, _URGENT_GUARDS)
    # Only a cell that was accepted has an exit code.
    return Result(response if "exit_code" in response else checked(response), screen.displays,
                  functools.partial(hints, self._opening, self.opened, response))


def run(self: SessionBase, code: str, *, timeout: float | None = None,
        on_event: Callable[[Event], object] | None = None,
        on_input: Callable[[str, bool], object] | None = None, protect: bool | None = None,
        silent: bool | None = None, cwd: str | None = None,
        run_id: str | None = None, pipe: bool | str | bytes = False) -> Plan[Result]:
    """Runs a cell. If it fails, that is in the result; only a refusal raises.

    `on_event` gets its output as it comes. `on_input(prompt, is_password)` gives it a line, or
    None for the end of the input. A `run_id` that is sent again attaches, and runs nothing twice.
    The cell is cancelled if this call is. With `pipe`, its standard input is a real pipe: that has
    the given text or bytes, or for True whatever send() gives to the `run_id`.
    """
    if pipe is True and run_id is None:
        raise TypeError("pipe=True needs a run_id to send() to; or give the input itself as pipe")
    if run_id is None:
        run_id = os.urandom(8).hex()
    exchange = self._exchange("execute", _given(
        code=code, run=run_id, timeout=timeout, stream=True if on_event else None,
        stdin=True if on_input else None, protect=protect, silent=silent, cwd=cwd,
        pipe=None if pipe is False else True))
    if pipe is not False:
        _opening.require((yield from _hello(self)), "pipe")
    if not isinstance(pipe, bool):
        exchange.route = _input.feeding(exchange.route, {**self._address, "run": run_id}, pipe)
    exchange.on_input = on_input
    exchange.retraction = {"type": "cancel", **self._address, "run": run_id}
    return (yield from _follow(self, exchange, on_event))


def start(self: SessionBase, code: str, *, timeout: float | None = None, cwd: str | None = None,
          run_id: str | None = None) -> Plan[str]:
    """Starts a cell in a copy of the kernel, which leaves the session free. Gives the run's id."""
    response = yield from _ask(self, "execute", code=code, background=True, timeout=timeout,
                               cwd=cwd, run=run_id)
    warn_of_guards(response)
    return str(response["run"])


def attach(self: SessionBase, run_id: str, *, wait: float | None = None, from_seq: int = 0,
           on_event: Callable[[Event], object] | None = None) -> Plan[Result]:
    """Replays a run's events and follows it, to its end or for `wait` seconds."""
    fields = {"from": from_seq, **_given(run=run_id, wait=wait)}
    return _follow(self, self._exchange("attach", fields), on_event)


def comm(self: SessionBase, action: Literal["open", "message", "close"], comm_id: str,
         data: Mapping[str, object] | None = None, *, target_name: str | None = None,
         metadata: Mapping[str, object] | None = None, buffers: Iterable[bytes] = (),
         on_event: Callable[[Event], object] | None = None) -> Plan[None]:
    """Gives a widget a message, and waits for its handler. `on_event` gets that one's output."""
    exchange = self._exchange("comm", _given(
        action=action, comm_id=comm_id, target_name=target_name, data=data and dict(data),
        metadata=metadata and dict(metadata),
        buffers=[binascii.b2a_base64(part, newline=False).decode() for part in buffers]))
    exchange.on_event = on_event
    checked((yield exchange))


def listen(self: SessionBase, on_event: Callable[[Event], object]) -> Plan[None]:
    """Passes on what threads and tasks write and display between cells.

    Returns when the session ends, or another listener takes its place.
    """
    exchange = self._exchange("listen", {})
    exchange.on_event = on_event
    exchange.retraction = {"type": "listen", **self._address, "stop": True}
    checked((yield exchange))


def cancel(self: SessionBase, run_id: str) -> Plan[None]:
    """Ends a run."""
    yield from _ask(self, "cancel", run=run_id)


def interrupt(self: SessionBase, *, kill: bool = True) -> Plan[None]:
    """Interrupts the running cell, if there is one.

    A cell that has not stopped after the supervisor's `grace` is killed, unless `kill` is false.
    """
    # An older supervisor refuses the field.
    yield from _ask(self, "interrupt", kill=None if kill else False)


def restart(self: SessionBase) -> Plan[None]:
    """Starts a fresh kernel. The files stay."""
    yield from _ask(self, "restart")


def snapshot(self: SessionBase, *, files: bool = False) -> Plan[str]:
    """Keeps a copy of the kernel's memory, and optionally of the files. Gives its id."""
    response = yield from _ask(self, "snapshot", files=files)
    warn_of_guards(response, {"kernel"})
    return str(response["snapshot"])


def checkpoint(self: SessionBase) -> Plan[str]:
    """Stores the files and the history on disk. Gives the checkpoint's id."""
    return str((yield from _ask(self, "checkpoint"))["checkpoint"])


def restore(self: SessionBase, snapshot: str | None = None, *, checkpoint: str | None = None,
            overwrite: bool = False) -> Plan[None]:
    """Goes back to a snapshot or a checkpoint. A host workspace's files need `overwrite`."""
    warn_of_guards((yield from _ask(self, "restore", snapshot=snapshot, checkpoint=checkpoint,
                                    overwrite=overwrite)))


def drop(self: SessionBase, snapshot: str | None = None, *,
         checkpoint: str | None = None) -> Plan[None]:
    """Frees a snapshot, or the newest checkpoint."""
    yield from _ask(self, "drop", snapshot=snapshot, checkpoint=checkpoint)


def undo(self: SessionBase, steps: int = 1, *, files: bool = False,
         on_event: Callable[[Event], object] | None = None) -> Plan[Undone]:
    """Takes the memory back to before the last `steps` protected cells, all or none.

    With `files`, a tracked session also takes back what they did to the workspace. Gives their
    first lines, newest first.
    """
    # An older supervisor refuses these fields.
    response = yield from _ask_about_files(self, "undo", "undo_files" if files else None, on_event,
                                           steps=None if steps == 1 else steps, files=files or None)
    warn_of_guards(response)
    return undone_from(response)


def changes(self: SessionBase, *, patch: bool = False,
            on_event: Callable[[Event], object] | None = None) -> Plan[Changes]:
    """All that a tracked session or an isolated fork has changed; optionally for `git apply`."""
    response = yield from _ask_about_files(self, "changes", "changes", on_event, patch=patch)
    warn_of_guards(response)
    return changes_from(response)


def merge(self: SessionBase, *, on_event: Callable[[Event], object] | None = None) -> Plan[Changes]:
    """Writes this isolated fork's changes into its parent's workspace, or raises Conflict."""
    response = yield from _ask_about_files(self, "merge", "merge", on_event)
    warn_of_guards(response)
    return changes_from(response)


def fork(self: Self, name: str | None, isolate: bool, on_event: Callable[[Event], object] | None,
         **fields: object) -> Plan[Self]:
    opened = yield from _ask_about_files(self, "fork", "isolate" if isolate else None, on_event,
                                         name=name, isolate=isolate or None, **fields)
    forked = copy.copy(self)
    forked._owner = None
    forked._is_named = name is not None
    forked._settle(opened)
    warn_of_guards(opened)
    return forked


def tool(self: SessionBase, name: str, arguments: Mapping[str, object], *,
         on_event: Callable[[Event], object] | None = None,
         immediate: bool = False) -> Plan[dict[str, Any]]:
    """Calls one of the supervisor's tools, and gives its result.

    With `immediate`, here and in the file methods, the call does not wait for a running cell.
    """
    # An older supervisor refuses the field.
    exchange = self._exchange(
        "tool", _given(tool=name, arguments=dict(arguments), immediate=immediate or None))
    exchange.on_event = on_event
    response = yield exchange
    warn_of_guards(response)
    result: dict[str, Any] = checked(response)["result"]
    return result


def read_file(self: SessionBase, path: Path, *, immediate: bool = False) -> Plan[bytes]:
    """Reads a file of any size. A relative path is in the workspace."""
    content = bytearray()
    while True:
        part = yield from tool(self, "read_file", {
            "path": os.fspath(path), "encoding": "base64", "offset": len(content),
            "length": CHUNK_BYTES}, immediate=immediate)
        content += binascii.a2b_base64(part["content"])
        if len(content) >= part["size"]:
            return bytes(content)
        if not part["content"]:
            raise Error("tool_failed", f"{os.fspath(path)} is shorter than its size")


def write_file(self: SessionBase, path: Path, content: bytes | str, *,
               executable: bool | None = None, immediate: bool = False) -> Plan[None]:
    """Writes a file of any size, with text as UTF-8. Only `executable` changes its mode."""
    data = memoryview(content.encode() if isinstance(content, str) else content)
    for offset in range(0, len(data) or 1, CHUNK_BYTES):
        chunk = binascii.b2a_base64(data[offset:offset + CHUNK_BYTES], newline=False)
        yield from tool(self, "write_file", {
            "path": os.fspath(path), "content": chunk.decode(), "encoding": "base64",
            "append": offset > 0, **_given(executable=executable)}, immediate=immediate)


def make_dir(self: SessionBase, path: Path, *, immediate: bool = False) -> Plan[None]:
    """Makes a folder and those above it, unless they exist."""
    yield from tool(self, "make_dir", {"path": os.fspath(path)}, immediate=immediate)


def list_dir(self: SessionBase, path: Path = ".", *,
             immediate: bool = False) -> Plan[list[dict[str, Any]]]:
    """A folder's entries, each with `name`, `type`, `size` and `mtime`."""
    result = yield from tool(self, "list_dir", {"path": os.fspath(path)}, immediate=immediate)
    return list(result["entries"])
