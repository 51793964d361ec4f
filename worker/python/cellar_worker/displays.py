"""display() and related functions, with the signatures of IPython.display."""
from __future__ import annotations

import sys
from os import urandom

from . import _native, worker_calls, imports, mime, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Mapping
    from typing import Any

# While this is not empty, displays are added to its last list and not sent: see %%capture.
collectors: list[list[mime.Forms]] = []


class DisplayHandle:
    """An output that can be replaced later."""

    def __init__(self, display_id: str) -> None:
        self.display_id = display_id

    def __repr__(self) -> str:
        return f"<DisplayHandle display_id={self.display_id}>"

    def display(self, obj: object, **options: Any) -> None:
        display(obj, display_id=self.display_id, **options)

    def update(self, obj: object, **options: Any) -> None:
        display(obj, display_id=self.display_id, update=True, **options)


def display(*objs: Any, include: Container[str] | None = None,
            exclude: Container[str] | None = None, metadata: Mapping[str, object] | None = None,
            transient: Mapping[str, object] | None = None, display_id: object = None,
            raw: bool = False, clear: bool = False, update: bool = False) -> DisplayHandle | None:
    """Show each object in all of its forms: text, HTML, an image and so on."""
    handle = None
    if display_id:
        handle = DisplayHandle(urandom(16).hex() if display_id is True else str(display_id))
        transient = {"display_id": handle.display_id}
        if not objs:
            objs, raw = ({},), True  # a place for updates to fill
    if update and "display_id" not in (transient or {}):
        raise TypeError("an update needs a display_id")
    if clear:
        clear_output(wait=True)
    for obj in objs:
        if raw:
            publish_display_data(obj, metadata, transient=transient, update=update)
        elif (forms := mime.forms_of(obj, include, exclude)) and forms.data:
            publish_display_data(forms.data, _merged(forms.metadata, metadata or {}),
                                 transient=transient, update=update)
    return handle


def publish_display_data(data: Mapping[str, object], metadata: Mapping[str, object] | None = None,
                         source: object = None, *, transient: Mapping[str, object] | None = None,
                         update: bool = False) -> None:
    """Show a dict from MIME type to data."""
    for name, given in ("data", data), ("metadata", metadata or {}):
        if not isinstance(given, dict):
            raise TypeError(f"a display's {name} must be a dict, not {type(given).__name__}")
    if collectors:
        collectors[-1].append(mime.Forms(dict(data), dict(metadata or {})))
        return
    fields: dict[str, object] = {"data": mime.encodable(data, "the display"),
                                 "metadata": mime.encodable(metadata or {}, "the metadata")}
    if transient and "display_id" in transient:
        fields.update(display_id=str(transient["display_id"]), update=bool(update))
    try:
        _send(_native.DISPLAY, fields)
    except worker_calls.Failed as failure:
        # As from a thread, between cells: text can wait for the next cell, but a display cannot.
        print(data.get("text/plain", f"<a display that was not shown: {failure}>"), file=sys.stdout)


def clear_output(wait: bool = False) -> None:
    """Clear the cell's output: at once, or with `wait` when there is more to show."""
    if collectors:
        collectors[-1].clear()
        return
    try:
        _send(_native.CLEAR_OUTPUT, {"wait": bool(wait)})
    except worker_calls.Failed:
        pass  # No cell is running, so there is no output to clear.


def _merged(own: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
    merged = dict(own)
    for key, value in given.items():
        before = merged.get(key)
        both = isinstance(before, dict) and isinstance(value, dict)
        merged[key] = _merged(before, value) if both else value  # type: ignore[arg-type]
    return merged


def _send(kind: int, fields: Mapping[str, object]) -> None:
    with imports.standard_library():
        from . import jsontext
    streams.flush()
    worker_calls.run(kind, jsontext.encode(fields))
