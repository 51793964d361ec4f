"""Help on the name at the cursor, or else on the call around it."""
from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from . import variables
from .fragments import MISSING, Fragment

MAX_CHARACTERS = 100_000


def describe(text: str, cursor: int, namespace: dict[str, Any]) -> str:
    """Empty if there is nothing there that the session knows."""
    end = cursor
    while end < len(text) and f"_{text[end]}".isidentifier():
        end += 1
    fragment = Fragment(text[:end])
    value = MISSING
    if end and f"_{fragment.code[-1]}".isidentifier():
        value = fragment.value_before(end, namespace)
    if value is MISSING:
        value = fragment.callee(end, namespace)
    return "" if value is MISSING else describe_value(value)


def describe_value(value: object) -> str:
    lines = [f"{label}: {fact}" for label, find in _FACTS.items() if (fact := _try(find, value))]
    if docstring := _try(inspect.getdoc, value):
        lines += "", docstring
    return "\n".join(lines)[:MAX_CHARACTERS]


def _try(find: Callable[[Any], str | None], value: object) -> str | None:
    try:
        return find(value)
    except Exception:
        return None


def _signature(value: Any) -> str:
    return f"{getattr(value, '__name__', '')}{inspect.signature(value)}"


def _preview(value: object) -> str | None:
    return None if callable(value) or inspect.ismodule(value) else variables.preview(value)


_FACTS: dict[str, Callable[[Any], str | None]] = {
    "Signature": _signature,
    "Type": variables.type_name,
    "Value": _preview,
    "File": inspect.getfile,
}
