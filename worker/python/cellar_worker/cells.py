"""Runs cells in __main__, and keeps what carries over from one to the next."""
from __future__ import annotations

import builtins
import sys
from types import CodeType, ModuleType

from . import compiler, imports, mime, sources, usercode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _ast import Module
    from typing import Any

_CO_COROUTINE = 0x80

# Code that needs a running loop without awaiting anything, unless it runs a loop of its own.
_NEEDS_LOOP = frozenset({"create_task", "get_running_loop"})
_RUNS_LOOP = frozenset({"run", "run_until_complete", "run_forever"})
# Code that may look for the thread's current loop.
_FINDS_LOOP = frozenset({"asyncio", "ensure_future", "gather", "get_event_loop"})

_RECENT_NAMES = "_", "__", "___"
_RELEASED = object()

_main = ModuleType("__main__")
namespace: dict[str, Any] = vars(_main)

_compiler = compiler.Compiler()
recursion_limit = usercode.RecursionLimit()
_counts: dict[str, int] = {}
_recent_values: list[object] = []
_shell: object = None


def install() -> None:
    """Gives cells a __main__ of their own, where pickle finds what they define."""
    namespace.update(__builtins__=builtins, __loader__=builtins.__loader__)
    sys.modules["__main__"] = _main


def warm_up() -> None:
    """Does what the compiler and the printer do on first use, and leaves no trace in __main__."""
    cell = compiler.Compiler().compile("x = 1\n[x, 'x']", "<warm-up>")
    mime.render(_evaluate(cell, {}, {}))


def next_filename(kind: str, count: int = 0) -> str:
    """`count` is the client's number for the cell, which is ahead after an undo."""
    _counts[kind] = max(_counts.get(kind, 0) + 1, count)
    return f"<{kind} {_counts[kind]}>"


def run(text: str, filename: str, names: dict[str, Any] = namespace,
        local_names: dict[str, Any] = namespace) -> object:
    """Returns the value of the trailing expression, or None."""
    text = compiler.dedent(text)
    sources.remember(filename, text)
    cell = _compiler.compile(text, filename)
    # After globals().clear(), eval() would supply this package's private copy of the builtins.
    namespace.setdefault("__builtins__", builtins)
    namespace.setdefault("__name__", "__main__")
    if cell.needs_shell:
        # Magics use the first name, since a cell may put the second to another use.
        names["__get_ipython__"] = get_ipython
        names.setdefault("get_ipython", get_ipython)

    parts = [code for code in (cell.statements, cell.expression) if code]
    needs_loop = _needs_loop(parts)
    if needs_loop or ("asyncio" in sys.modules and _mentions(parts, _FINDS_LOOP)):
        with imports.standard_library():
            from . import awaiting
        if needs_loop:
            with recursion_limit:
                return awaiting.run(_evaluate_in_loop(cell, names, local_names))
        awaiting.restore_loop()
    with recursion_limit:
        return _evaluate(cell, names, local_names)


def get_ipython() -> object:
    """The object through which magics run."""
    global _shell
    if not _shell:
        with imports.standard_library():
            from .magics import dispatch
        _shell = dispatch.Shell()
    return _shell


def compile_again(statements: Module, filename: str) -> CodeType:
    """Compiles part of an earlier cell, under the session's `from __future__` imports."""
    return _compiler.compile_tree(statements, filename)


def keep_result(value: object) -> None:
    """Sets _, __ and ___, unless the user has put one of them to another use, as gettext does."""
    known = dict(zip(_RECENT_NAMES, _recent_values))
    for name in _RECENT_NAMES:
        if name in namespace and (name not in known or namespace[name] is not known[name]):
            return
    # Only a callable counts: doctest and sys.displayhook() leave results in builtins._.
    if callable(getattr(builtins, "_", None)):
        for name in known:
            namespace.pop(name, None)
        return
    older = [None if old is _RELEASED else old for old in _recent_values]
    _recent_values[:] = [value, *older][:len(_RECENT_NAMES)]
    namespace.update(zip(_RECENT_NAMES, _recent_values))


def release_results() -> None:
    """Releases each result whose name the user has deleted or assigned to."""
    for index, value in enumerate(_recent_values):
        if namespace.get(_RECENT_NAMES[index], _RELEASED) is not value:
            _recent_values[index] = _RELEASED


def _needs_loop(parts: list[CodeType]) -> bool:
    for code in parts:
        if code.co_flags & _CO_COROUTINE:
            return True
    return _mentions(parts, _NEEDS_LOOP) and not _mentions(parts, _RUNS_LOOP)


def _mentions(parts: list[CodeType], names: frozenset[str]) -> bool:
    for code in parts:
        if not names.isdisjoint(code.co_names):
            return True
    return False


def _evaluate(cell: compiler.Cell, names: dict[str, Any], local_names: dict[str, Any]) -> object:
    if cell.statements:
        exec(cell.statements, names, local_names)
    return eval(cell.expression, names, local_names) if cell.expression else None


async def _evaluate_in_loop(cell: compiler.Cell, names: dict[str, Any],
                            local_names: dict[str, Any]) -> object:
    value = None
    for code in filter(None, (cell.statements, cell.expression)):
        value = eval(code, names, local_names)
        if code.co_flags & _CO_COROUTINE:
            value = await value
    return value
