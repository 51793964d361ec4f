"""IPython's answers to the requests that ask about code."""
from __future__ import annotations

from typing import Any

from .. import _native, variables
from . import encoding, output

MAX_MATCHES = 1000


def answer(shell: Any, kind: int, text: str, cursor: int, flags: int) -> str:
    """The fields of the response, as a JSON object."""
    if kind == _native.COMPLETE:
        fields = _complete(shell, text, cursor)
    elif kind == _native.DESCRIBE:
        fields = _describe(shell, text, cursor, bool(flags & _native.DETAILED))
    elif kind == _native.IS_COMPLETE:
        status, indent = shell.input_transformer_manager.check_complete(text)
        fields = {"status": status, "indent": " " * (indent or 0)}
    else:
        hidden = shell.user_ns_hidden
        fields = {"variables": variables.summarize(
            {name: value for name, value in list(shell.user_ns.items())
             if name not in hidden or hidden[name] is not value})}
    return encoding.encode(fields)


def _complete(shell: Any, text: str, cursor: int) -> dict[str, object]:
    from IPython.core.completer import provisionalcompleter, rectify_completions

    with provisionalcompleter():
        found = list(rectify_completions(text, shell.Completer.completions(text, cursor)))
    del found[MAX_MATCHES:]
    return {"matches": [match.text for match in found],
            "start": found[0].start if found else cursor, "end": found[0].end if found else cursor,
            "types": [{"type": match.type, "signature": match.signature} for match in found]}


def _describe(shell: Any, text: str, cursor: int, is_detailed: bool) -> dict[str, object]:
    from IPython.utils.tokenutil import token_at_cursor

    try:
        data = shell.object_inspect_mime(token_at_cursor(text, cursor), int(is_detailed))
    except KeyError:
        return {"text": ""}
    if not shell.enable_html_pager:
        data.pop("text/html", None)
    return {"text": output.without_colours(data.get("text/plain", "")), "data": data}
