"""What a request reports before its response."""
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
    """Rich output by MIME type, with binary types in base64."""

    data: dict[str, Any]
    metadata: dict[str, Any]
    display_id: str | None
    update: bool
    seq: int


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


Event = Stream | Display | ClearOutput | PendingApproval


def event_from(frame: Frame) -> Event | None:
    """None for a frame that is no event."""
    kind = frame["type"]
    if kind in ("stream", "display") and frame.get("error"):
        notice = f"[some output is lost: {frame['error']['message']}]"
        return Display(data={"text/plain": notice}, metadata={}, display_id=None, update=False,
                       seq=frame["seq"])
    if kind == "stream":
        return Stream(name=frame["name"], text=frame["text"], skipped=frame.get("skipped", 0),
                      seq=frame["seq"])
    if kind == "display":
        return Display(data=frame["data"], metadata=frame.get("metadata") or {},
                       display_id=frame.get("display_id"), update=bool(frame.get("update")),
                       seq=frame["seq"])
    if kind == "clear_output":
        return ClearOutput(wait=bool(frame.get("wait")), seq=frame["seq"])
    if kind == "pending_approval":
        return PendingApproval(approval=frame["approval"], tool=frame["tool"],
                               target=frame["target"], destination=frame.get("destination"))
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
        elif isinstance(event, (Display, Stream)):
            if self._clear_next:
                self.displays, self._clear_next = [], False
            if isinstance(event, Display):
                self.displays.append(event)
