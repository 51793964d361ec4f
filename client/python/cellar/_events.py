"""What a request reports before its response."""
import binascii
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._connection import Frame


@dataclass(frozen=True, kw_only=True)
class Stream:
    """Text on "stdout" or "stderr". Past `max_output`, `skipped` characters came before it."""

    name: str
    text: str
    skipped: int
    seq: int


@dataclass(frozen=True, kw_only=True)
class Display:
    """Rich output by MIME type, with binary types in base64. If `lost`, a note that says why."""

    data: dict[str, Any]
    metadata: dict[str, Any]
    display_id: str | None
    update: bool
    seq: int
    lost: bool = False


@dataclass(frozen=True, kw_only=True)
class ClearOutput:
    wait: bool
    seq: int


@dataclass(frozen=True, kw_only=True)
class PendingApproval:
    """A tool waits for the operator's answer. `destination` is the file, if `target` is not."""

    approval: int
    tool: str
    target: str
    destination: str | None


@dataclass(frozen=True, kw_only=True)
class Comm:
    """A widget's message. `action` is "open", "message" or "close"."""

    action: str
    comm_id: str
    target_name: str | None
    data: dict[str, Any]
    metadata: dict[str, Any]
    buffers: list[bytes]
    seq: int


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The request waits for a large workspace to be listed, stored or copied."""

    message: str


Event = Stream | Display | ClearOutput | PendingApproval | Comm | Progress


def loss_note(error: Mapping[str, Any], seq: int, display_id: str | None = None,
              update: bool = False) -> Display:
    """What stands in for output that was over a limit."""
    remedy = ("make it smaller, save it to a file, or raise the supervisor's max_output"
              if error["code"] == "frame_too_large" else "make it smaller, or save it to a file")
    return Display(data={"text/plain": f"[some output is lost: {error['message']}; {remedy}]"},
                   metadata={}, display_id=display_id, update=update, seq=seq, lost=True)


def event_from(frame: Frame) -> Event | None:
    """None for a frame that is no event."""
    kind = frame["type"]
    if kind in ("stream", "display", "comm") and frame.get("error"):
        return loss_note(frame["error"], frame["seq"], frame.get("display_id"),
                         bool(frame.get("update")))
    if kind == "stream":
        return Stream(name=frame["name"], text=frame["text"], skipped=frame.get("skipped", 0),
                      seq=frame["seq"])
    if kind == "display":
        return Display(data=frame["data"], metadata=frame.get("metadata") or {},
                       display_id=frame.get("display_id"), update=bool(frame.get("update")),
                       seq=frame["seq"])
    if kind == "clear_output":
        return ClearOutput(wait=bool(frame.get("wait")), seq=frame["seq"])
    if kind == "comm":
        return Comm(action=frame["action"], comm_id=frame["comm_id"], seq=frame["seq"],
                    target_name=frame.get("target_name"), data=frame.get("data", {}),
                    metadata=frame.get("metadata", {}),
                    buffers=list(map(binascii.a2b_base64, frame.get("buffers", ()))))
    if kind == "pending_approval":
        return PendingApproval(approval=frame["approval"], tool=frame["tool"],
                               target=frame["target"], destination=frame.get("destination"))
    if kind == "progress":
        return Progress(message=frame["message"])
    return None


class Screen:
    """The displays that a notebook would show, after updates and clearings."""

    def __init__(self) -> None:
        self.displays: list[Display] = []
        self._clear_next = False

    def show(self, event: Event) -> None:
        if isinstance(event, ClearOutput):
            self._clear_next = event.wait
            if not event.wait:
                self.displays = []
        elif isinstance(event, Display) and event.update:
            self.displays = [event if shown.display_id == event.display_id else shown
                             for shown in self.displays]
            if event.lost and event not in self.displays:
                self.displays.append(event)
        elif isinstance(event, (Display, Stream)):
            if self._clear_next:
                self.displays, self._clear_next = [], False
            if isinstance(event, Display):
                self.displays.append(event)
