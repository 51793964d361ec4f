"""Magics that list, describe and forget variables."""
from __future__ import annotations

import builtins
import fnmatch
import inspect

from .. import descriptions, imports, needs_ipython, variables
from .calls import Call, Magic


def describe(call: Call, with_source: bool) -> None:
    try:
        value = eval(call.line, call.globals, call.locals)
    except (NameError, AttributeError, LookupError, SyntaxError):
        print(f"Object `{call.line}` not found.")
        return
    with imports.standard_library():
        text = descriptions.describe_value(value)
        if with_source:
            try:
                text += f"\n\nSource:\n{inspect.getsource(value).rstrip()}"
            except (OSError, TypeError, SyntaxError):
                text += "\n\nIts source is not available."
    print(text)


def _search(call: Call) -> None:
    """PATTERN? or %psearch PATTERN: the names that match, as in str.*find*?"""
    owner, dot, pattern = call.line.rpartition(".")
    found = (dir(eval(owner, call.globals, call.locals)) if owner
             else [*call.globals, *vars(builtins)])
    for name in sorted(set(fnmatch.filter(found, pattern))):
        if pattern.startswith("_") or not name.startswith("_"):
            print(owner + dot + name)


def _own_names(call: Call) -> list[str]:
    return [name for name in call.globals if not name.startswith("_") and name != "get_ipython"]


def _who_list(call: Call) -> list[str]:
    """%who_ls [TYPE ...]: the names of the variables, or of those with these types."""
    types = call.parse("")[1]
    return sorted(name for name in _own_names(call)
                  if not types or variables.type_name(call.globals[name]) in types)


def _who(call: Call) -> None:
    """%who [TYPE ...]: print the names of the variables. %whos adds their types and values."""
    names = _who_list(call)
    if not names:
        print("No variables match your requested type." if call.line
              else "Interactive namespace is empty.")
    elif call.name == "%who":
        print("".join(name + ("\t \n" if at % 9 == 8 else "\t ") for at, name in enumerate(names)))
    else:
        rows = [("Variable", "Type", "Data/Info")] + [
            (name, variables.type_name(call.globals[name]), variables.preview(call.globals[name]))
            for name in names]
        widths = [max(len(row[column]) for row in rows) + 3 for column in (0, 1)]
        lines = [name.ljust(widths[0]) + kind.ljust(widths[1]) + info for name, kind, info in rows]
        print(lines[0], "-" * len(lines[0]), *lines[1:], sep="\n")


def _reset(call: Call) -> None:
    """%reset -f: delete all variables."""
    flags, operands = call.parse("fs")
    if "-f" not in flags or operands:
        call.refuse("`%reset -f` deletes all variables. "
                    + needs_ipython.sentence("Any other form"))
    for name in list(call.globals):
        if name != "get_ipython" and not (len(name) > 4 and name[:2] == name[-2:] == "__"):
            del call.globals[name]


MAGICS: dict[str, Magic] = {
    "%who": _who, "%whos": _who, "%who_ls": _who_list, "%psearch": _search, "%reset": _reset,
}
