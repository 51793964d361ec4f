"""Comms, by which widgets talk to the page. This module is loaded with the package `comm`."""
from __future__ import annotations

import base64
import sys
from typing import Any

from comm.base_comm import BaseComm, CommManager
from IPython import get_ipython

from .. import _native
from . import delivery, output

_ACTIONS = {"comm_open": "open", "comm_msg": "message", "comm_close": "close"}
_TYPES = {action: kind for kind, action in _ACTIONS.items()}


class Comm(BaseComm):  # type: ignore[misc]
    def __init__(self, *args: Any, show_warning: bool = False, **options: Any) -> None:
        options.pop("kernel", None)
        self.kernel = get_ipython().kernel
        super().__init__(*args, **options)

    def publish_msg(self, msg_type: str, data: object = None, metadata: object = None,
                    buffers: list[Any] | None = None, **keys: object) -> None:
        output.send_event(
            "comm", action=_ACTIONS[msg_type], comm_id=self.comm_id,
            target_name=keys.get("target_name"), data=data or {}, metadata=metadata or {},
            buffers=[base64.b64encode(memoryview(part).tobytes()).decode()
                     for part in buffers or ()])

    def handle_msg(self, msg: dict[str, Any]) -> None:
        """Beside a cell there are no events, whose handlers would close its unfinished figures."""
        if not delivery.is_beside_cell():
            super().handle_msg(msg)
        elif self._msg_callback:
            self._msg_callback(msg)


class Manager(CommManager):  # type: ignore[misc]
    def register_comm(self, comm: Comm) -> str:
        if _native.is_worker():
            delivery.notice_comm()
        return str(super().register_comm(comm))


manager = Manager()


def is_expected(request: dict[str, Any]) -> bool:
    """Whether the request's comm or target exists yet. A cell that is running may still make it."""
    if request["action"] == "open":
        return request.get("target_name") in manager.targets
    return request["action"] != "sync" and request["comm_id"] in manager.comms


def take(request: dict[str, Any]) -> None:
    if request["action"] == "sync":
        _sync(set((request.get("data") or {}).get("comms", ())))
        return
    if not is_expected(request):
        if request["action"] != "close":
            output.send_closing(request["comm_id"])
        return
    kind, header = _TYPES[request["action"]], request.get("parent") or {}
    content = {"comm_id": request["comm_id"], "target_name": request.get("target_name"),
               "data": request.get("data") or {}}
    getattr(manager, kind)(None, None, {
        "msg_type": kind, "msg_id": header.get("msg_id"), "header": header, "parent_header": {},
        "content": content, "metadata": request.get("metadata") or {},
        "buffers": [memoryview(base64.b64decode(part)) for part in request.get("buffers") or ()]})


def _sync(known: set[str]) -> None:
    """Brings a client that has the comms `known` into line with this kernel, as after an undo."""
    for comm_id in known - manager.comms.keys():
        output.send_closing(comm_id)
    module = sys.modules.get("ipywidgets.widgets.widget")
    if not module:
        return
    # In the order of their making, so that a widget comes after those that it refers to.
    widgets = vars(module).get("_instances") or vars(module.Widget).get("widgets", {})
    for comm_id, widget in list(widgets.items()):
        if comm_id in known:
            widget.send_state()
            if type(widget).__module__.startswith("ipympl.") and hasattr(widget, "draw_idle"):
                widget._force_full = True  # A canvas's picture is no part of its state.
                widget.draw_idle()
        elif widget.comm:
            state, paths, buffers = module._remove_buffers(widget.get_state())
            widget.comm.open(data={"state": state, "buffer_paths": paths}, buffers=buffers,
                             metadata={"version": module.__protocol_version__})
