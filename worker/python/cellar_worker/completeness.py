"""Decides whether Enter should run what has been typed, or start another line."""
from __future__ import annotations

import ast
import codeop
import warnings

from . import compiler, sources
from .fragments import Fragment

_STEP = "    "


def classify(text: str) -> tuple[str, str]:
    """The status, and for `incomplete` the indentation of the next line."""
    code = compiler.dedent(text)
    result = _classify_python(code, text)
    if result[0] != "invalid" or not (translation := compiler.translate(code)):
        return result
    last_line = text.rpartition("\n")[2].strip()
    if last_line.endswith("\\") or (translation.is_cell_magic and last_line):
        return "incomplete", ""
    return _classify_python(translation.python.removesuffix("\n" if last_line else ""), text)


def _classify_python(code: str, text: str) -> tuple[str, str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code) if _compiles(code) else None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return "invalid", ""

    if tree is None:
        return "incomplete", _next_indent(text)
    # A block could go on, until an empty line ends it.
    if text.rpartition("\n")[2].strip() and (last := _last_in_block(tree, sources.split(code))):
        return "incomplete", _indent_of(sources.split(text)[last.lineno - 1])
    return "complete", ""


def _compiles(code: str) -> bool:
    """False if more lines could make it compile. Raises if none could."""
    command_compiler = codeop.CommandCompiler()
    command_compiler.compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return command_compiler(code, "<input>", "exec") is not None


def _last_in_block(tree: ast.Module, lines: list[str]) -> ast.stmt | None:
    """The last statement that begins a line, if that line is indented."""
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    leading = (s for s in statements if s.col_offset == len(_indent_of(lines[s.lineno - 1])))
    last = max(leading, key=lambda statement: statement.lineno, default=None)
    return last if last and last.col_offset else None


def _next_indent(text: str) -> str:
    fragment = Fragment(text)
    if fragment.open_string is not None:
        return ""
    line = fragment.code.rstrip().rpartition("\n")[2]
    return _indent_of(line) + (_STEP if line.endswith((":", "(", "[", "{")) else "")


def _indent_of(line: str) -> str:
    return line[:len(line) - len(line.lstrip(" \t"))]
