"""Reads code that is still being typed, and so does not parse."""
from __future__ import annotations

import ast
import builtins
import re
import warnings
from typing import Any

MISSING = object()

# How far back from the cursor an expression may begin.
MAX_EXPRESSION = 1000

_COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]*
      | (?P<quote> '{3} | "{3} | ' | " )""", re.VERBOSE)
_FILLER = "\0"


class Fragment:
    """`code` is the text with the insides of strings, and all of comments, blanked out."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.ends_in_comment = False
        self.open_string: int | None = None  # where an unclosed string's contents begin
        parts: list[str] = []
        done = 0
        while found := _COMMENT_OR_STRING.search(text, done):
            if quote := found["quote"]:
                end = _string_end(text, found.end(), quote)
                closer = quote if text.startswith(quote, end) else ""
                parts += text[done:found.end()], _FILLER * (end - found.end()), closer
                done = end + len(closer)
                self.open_string = found.end() if end == len(text) else None
            else:
                parts += text[done:found.start()], " " * len(found[0])
                done = found.end()
                self.ends_in_comment = done == len(text)
        self.code = "".join(parts) + text[done:]

    def open_bracket(self, end: int) -> int | None:
        """The innermost bracket that is open at `end`."""
        depth = 0
        for at in reversed(range(end)):
            depth += (self.code[at] in ")]}") - (self.code[at] in "([{")
            if depth < 0:
                return at
        return None

    def value_before(self, end: int, namespace: dict[str, Any]) -> Any:
        """The value of the expression that ends there, such as `a.b["c"]`, or MISSING.

        It looks up names, attributes and constant subscripts, but makes no calls.
        """
        start: int | None = end
        while start and end - start < MAX_EXPRESSION:
            last = self.code[start - 1]
            if last in ")]}":
                start = self.open_bracket(start - 1)
            elif last in f"._'\"{_FILLER}" or last.isalnum():
                start -= 1
            else:
                break
        if start is None:
            return MISSING
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return _look_up(ast.parse(self.text[start:end], mode="eval").body, namespace)
        except Exception:
            return MISSING

    def callee(self, end: int, namespace: dict[str, Any]) -> Any:
        """What is being called, if the innermost open bracket at `end` is that of a call."""
        bracket = self.open_bracket(end)
        if bracket is None or self.code[bracket] != "(":
            return MISSING
        return self.value_before(bracket, namespace)

    def subscripted(self, start: int, namespace: dict[str, Any]) -> tuple[Any, int]:
        """What the key that begins at `start` is for, or MISSING; and the commas before the key.

        The key may be in a list, as in `table.loc[:, ["a", "b"]]`.
        """
        for _ in range(2):  # The innermost bracket, and then the one around a list.
            bracket = self.open_bracket(start)
            if (bracket is None or self.code[bracket] != "["
                    or not self.code[:start].rstrip().endswith(("[", ",", ":"))):
                break
            if (container := self.value_before(bracket, namespace)) is not MISSING:
                return container, self._commas(bracket + 1, start)
            start = bracket
        return MISSING, 0

    def _commas(self, start: int, end: int) -> int:
        """Counts those that are in no further brackets."""
        depth = count = 0
        for char in self.code[start:end]:
            depth += (char in "([{") - (char in ")]}")
            count += char == "," and depth == 0
        return count


def _string_end(text: str, start: int, quote: str) -> int:
    stops = re.compile(r"\\.|" + quote + ("|\n" if len(quote) == 1 else ""), re.DOTALL)
    ends = (stop.start() for stop in stops.finditer(text, start) if stop[0][0] != "\\")
    return next(ends, len(text))


def _look_up(node: ast.expr, namespace: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return namespace[node.id] if node.id in namespace else getattr(builtins, node.id)
    if isinstance(node, ast.Attribute):
        return getattr(_look_up(node.value, namespace), node.attr)
    if isinstance(node, ast.Subscript):
        container, key = _look_up(node.value, namespace), _look_up(node.slice, namespace)
        # A defaultdict would gain the key.
        if isinstance(container, dict) and key not in container:
            raise KeyError(key)
        return container[key]
    return ast.literal_eval(node)
