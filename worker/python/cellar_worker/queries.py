"""Answers the requests that ask about a session without running a cell."""
from __future__ import annotations

from typing import Any

from . import _native, completeness, completion, descriptions, imports, jsontext, variables


def answer(kind: int, text: str, cursor: int, namespace: dict[str, Any]) -> str:
    """The fields of the response, as a JSON object."""
    with imports.standard_library():
        return jsontext.encode(_fields(kind, text, cursor, namespace))


def _fields(kind: int, text: str, cursor: int, namespace: dict[str, Any]) -> dict[str, object]:
    if kind == _native.INSPECT:
        return {"variables": variables.summarize(namespace)}
    if kind == _native.COMPLETE:
        matches, start = completion.complete(text[:cursor], namespace)
        return {"matches": matches, "start": start, "end": cursor}
    if kind == _native.DESCRIBE:
        return {"text": descriptions.describe(text, cursor, namespace)}
    if kind == _native.IS_COMPLETE:
        status, indent = completeness.classify(text)
        return {"status": status, "indent": indent}
    raise ValueError(f"this kernel has no job of kind {kind}")
