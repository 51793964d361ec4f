"""Where IPython's displays, results, tracebacks and pages go.

For a notebook each is a frame, in its place among the others. For any other client the last result
and the cell's own traceback go in the response, and the rest is displayed or printed.
"""
from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher

from .. import _native, mime, streams, worker_calls
from . import encoding, parents

Message = dict[str, Any]

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")

# Of the text that stands in for a result which was too large. It fits the smallest frame cap.
_MAX_RESULT_CHARS = 100_000


@dataclass
class Traceback:
    error: BaseException
    text: str
    is_shown: bool = False

    @property
    def plain_text(self) -> str:
        return without_colours(self.text)


class State:
    """Of the cell that is running, or that ran last."""

    is_notebook = False
    is_numbered = False
    result: mime.Forms | None = None  # held for the response
    result_error: BaseException | None = None  # from the result's __repr__
    traceback: Traceback | None = None  # the latest


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


def send_event(kind: str, **fields: object) -> bool:
    """False if nobody takes the frame, or it is too large, which the supervisor reports."""
    streams.flush()
    try:
        parents.send(_native.EVENT, {"type": kind, **fields})
    except worker_calls.Failed:
        return False
    return True


def send_closing(comm_id: str) -> None:
    """Tells the client that the kernel has no such comm."""
    send_event("comm", action="close", comm_id=comm_id, data={})


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def note_traceback(error: BaseException, text: str, may_wait: bool) -> None:
    """One that ends the cell `may_wait` for the response, which has more to say of an interrupt."""
    show_held_traceback()
    State.traceback = Traceback(error, text)
    if not may_wait or (State.is_notebook and isinstance(error, Exception)):
        show_held_traceback()


def show_held_traceback() -> None:
    held = State.traceback
    if not held or held.is_shown:
        return
    held.is_shown = True
    if not (State.is_notebook and send_event("traceback", name=type(held.error).__name__,
                                             message=message_of(held.error)[:10_000],
                                             text=held.text)):
        print(held.plain_text, file=sys.stderr)


def send_payload(payload: dict[str, object], text: str) -> None:
    """`text` stands in for the payload where there is no notebook."""
    if not (State.is_notebook and send_event("payload", data=payload)):
        print(without_colours(text))


def _sendable(parts: dict[str, Any], owner: str) -> dict[str, Any]:
    """Plain text needs no check. Another form that JSON cannot hold is left out, with a note."""
    return parts if all(type(part) is str for part in parts.values()) else mime.encodable(
        parts, owner)


class Publisher(DisplayPublisher):  # type: ignore[misc]
    """Has ipykernel's hooks, by which a library takes the displays of its own thread."""

    _threads = threading.local()

    @property
    def _hooks(self) -> list[Callable[[Message], Message | None]]:
        hooks: list[Callable[[Message], Message | None]] = vars(self._threads).setdefault("all", [])
        return hooks

    def register_hook(self, hook: Callable[[Message], Message | None]) -> None:
        self._hooks.append(hook)

    def unregister_hook(self, hook: Callable[[Message], Message | None]) -> bool:
        if found := hook in self._hooks:
            self._hooks.remove(hook)
        return found

    def publish(self, data: dict[str, Any], metadata: dict[str, Any] | None = None,
                source: object = None, *, transient: dict[str, Any] | None = None,
                update: bool = False, **options: object) -> None:
        self._validate_data(data, metadata)
        content = self._filter("update_display_data" if update else "display_data",
                               data=data, metadata=metadata or {}, transient=transient or {})
        if content is None:
            return
        fields = {"data": _sendable(content["data"], "the display"),
                  "metadata": _sendable(content["metadata"], "the metadata")}
        identity = ({"display_id": str(content["transient"]["display_id"]), "update": update}
                    if "display_id" in content["transient"] else {})
        try:
            parents.send(_native.DISPLAY, {**fields, **identity})
        except worker_calls.Failed as failure:
            print(data.get("text/plain", f"<a display that was not shown: {failure}>"))

    def clear_output(self, wait: bool = False) -> None:
        if (content := self._filter("clear_output", wait=bool(wait))) is None:
            return
        try:
            parents.send(_native.CLEAR_OUTPUT, content)
        except worker_calls.Failed:
            pass  # Nobody is listening, so there is no output to clear.

    def _filter(self, kind: str, **content: object) -> Message | None:
        streams.flush()
        message: Message | None = {"msg_type": kind, "header": {"msg_type": kind}, "metadata": {},
                                   "parent_header": parents.current() or {}, "content": content}
        for hook in self._hooks:
            message = message and hook(message)
        return message and message["content"]


class ResultHook(DisplayHook):  # type: ignore[misc]
    def rehearse(self) -> None:
        """Touches the memory that a result does, and keeps nothing."""
        super().quiet()
        encoding.encode(_sendable(self.compute_format_data([1, "x"])[0], "the result"))

    def quiet(self) -> bool:
        """IPython looks for the semicolon in its history, which lacks a cell with no number."""
        return not _native.is_worker() or (State.is_numbered and bool(super().quiet()))

    def update_user_ns(self, result: object) -> None:
        if State.is_numbered:
            super().update_user_ns(result)

    def compute_format_data(self, result: object) -> Any:
        """IPython only shows a formatter's error. Without even a text, the cell has failed."""
        before = State.traceback
        data, metadata = super().compute_format_data(result)
        if "text/plain" not in data and State.traceback and State.traceback is not before:
            State.result_error = State.traceback.error
        return data, metadata

    def log_output(self, format_dict: dict[str, Any]) -> None:
        """IPython 9 would keep every form of every result, with no cap."""
        super().log_output(format_dict)
        getattr(self.shell.history_manager, "outputs", {}).clear()

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any],
                          md_dict: dict[str, Any] | None = None) -> None:
        data = _sendable(dict(format_dict), "the result")
        metadata = _sendable(md_dict or {}, "the result's metadata")
        if not State.is_notebook:
            if earlier := State.result:
                self.shell.display_pub.publish(earlier.data, earlier.metadata)
            State.result = mime.Forms(data, metadata)
            return
        text = data.pop("text/plain", None)
        if not send_event("result", text=text, data=data, metadata=metadata) and text:
            send_event("result", text=text[:_MAX_RESULT_CHARS])

    def finish_displayhook(self) -> None:
        self._is_active = False
