"""Turns a cell's text into code: its statements, and apart from them its trailing expression."""
from __future__ import annotations

import __future__
import _ast
import gc
from types import CodeType

from . import imports, sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .magics.syntax import Translation

_FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_LONG_CELL = 2000  # characters


class Cell:
    def __init__(self, statements: CodeType | None, expression: CodeType | None,
                 needs_shell: bool) -> None:
        self.statements = statements
        self.expression = expression
        self.needs_shell = needs_shell


class Compiler:
    """Remembers `from __future__` imports, like the interactive interpreter."""

    def __init__(self) -> None:
        self._flags: int = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

    def compile(self, text: str, filename: str) -> Cell:
        """Compiles all of the cell, so that none of it runs if any of it is wrong."""
        if len(text) < _LONG_CELL or not gc.isenabled():
            return self._compile(text, filename)
        # A tree has no cycles, and repeated collections as it grows would be worse than linear.
        try:
            gc.disable()
            return self._compile(text, filename)
        finally:
            gc.enable()

    def _compile(self, text: str, filename: str) -> Cell:
        translation = None
        try:
            tree = self._parse(text, filename)
        except SyntaxError:
            if not (translation := translate(text)):
                raise
        if translation:
            text = translation.python
            tree = self._parse(text, filename)
        last = tree.body[-1] if tree.body else None
        has_result = isinstance(last, _ast.Expr) and not _ends_in_semicolon(text, last)
        if translation:
            translation.place(tree)
        trailing = None
        if has_result:
            trailing = _ast.Expression(tree.body.pop().value)
        statements = self.compile_tree(tree, filename) if tree.body else None
        expression = self.compile_tree(trailing, filename) if trailing else None
        return Cell(statements, expression, needs_shell="get_ipython" in text)

    def compile_tree(self, tree: _ast.Module | _ast.Expression, filename: str) -> CodeType:
        mode = "exec" if isinstance(tree, _ast.Module) else "eval"
        code: CodeType = compile(tree, filename, mode, self._flags, dont_inherit=True)
        self._flags |= code.co_flags & _FUTURE_FLAGS
        return code

    def _parse(self, text: str, filename: str) -> Any:
        return compile(text, filename, "exec", self._flags | _ast.PyCF_ONLY_AST, dont_inherit=True)


def translate(text: str) -> Translation | None:
    """For a text that is not Python. None if it has none of IPython's syntax either."""
    with imports.standard_library():
        from .magics.syntax import Translation
    translation = Translation(text)
    return translation if translation.changes_anything else None


def dedent(text: str) -> str:
    """Takes off the indentation of the first line of code, as from a block that was pasted."""
    if not text.startswith((" ", "\t", "\n", "\r", "#")):
        return text
    lines = sources.split(text)
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    margin = first[:len(first) - len(first.lstrip(" \t"))]
    return "".join(line.removeprefix(margin) for line in lines) if margin else text


def _ends_in_semicolon(text: str, last: _ast.stmt) -> bool:
    if ";" not in text or last.end_lineno is None:
        return False
    # The tree counts columns in bytes.
    rest = "".join(sources.split(text)[last.end_lineno - 1:]).encode()[last.end_col_offset:]
    return rest.lstrip(b" \t\f\\\n").startswith(b";")
