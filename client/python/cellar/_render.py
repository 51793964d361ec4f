"""A cell's response as one text, by the rules of client/render.h."""
import re
from collections.abc import Mapping
from typing import Any

# An ECMA-48 sequence, or a lone ESC: one that is cut short hides no text.
_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])?")


def cell_error(response: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Why the cell failed or was refused. A response that was too large is no failure."""
    error: dict[str, Any] | None = response.get("error")
    if error and error["code"] == "frame_too_large" and "exit_code" in response:
        return error.get("cause")
    return error


def _cleaned(text: str | None) -> str:
    lines = _SEQUENCE.sub("", text or "").split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _whole_lines(text: str) -> str:
    return text + "\n" if text and not text.endswith("\n") else text


def render(response: Mapping[str, Any]) -> str:
    error = cell_error(response) or {}
    message = None if error.get("code") == "exit_status" else error.get("message")
    explanation = _cleaned(error.get("traceback") or message)
    complaints = _whole_lines(_cleaned(response.get("stderr"))) + explanation
    exit_code = response.get("exit_code")

    text = _cleaned(response.get("stdout"))
    for part in (_cleaned(response.get("result")),
                 complaints and f"[stderr]\n{complaints}",
                 f"[exit code: {exit_code}]" if exit_code else ""):
        if part:
            text = _whole_lines(text) + _whole_lines(part)
    return text
