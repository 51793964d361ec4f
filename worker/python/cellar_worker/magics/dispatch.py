"""The table of magics, and the object that `get_ipython()` gives to cells."""
from __future__ import annotations

import difflib
import inspect
import sys
from typing import Any, NoReturn

from .. import cells, needs_ipython
from . import commands, files, names, output, timing
from .calls import Call, Magic, UsageError


def _undo(call: Call) -> None:
    """%undo [COUNT]: take the variables back to before the last protected cell, or cells."""
    # The supervisor does that, and never sends such a cell here.
    call.refuse("it has to be the only line of a cell that is not in the background")


def _list_magics(call: Call) -> None:
    """%lsmagic: list the magics."""
    print(*sorted(MAGICS, key=lambda name: (name.count("%"), name)))


def _help(call: Call) -> None:
    """name? or %pinfo NAME: describe an object or a magic. With ?? its source is shown."""
    if call.line.startswith("%"):
        print(inspect.getdoc(_find(call.line)))
    else:
        names.describe(call, with_source=call.name == "%pinfo2")


MAGICS: dict[str, Magic] = {
    "%undo": _undo, "%lsmagic": _list_magics, "%pinfo": _help, "%pinfo2": _help,
    **commands.MAGICS, **files.MAGICS, **names.MAGICS, **output.MAGICS, **timing.MAGICS,
}


def _find(name: str) -> Magic:
    if name in MAGICS:
        return MAGICS[name]
    bare = name.lstrip("%")
    other = [known for known in (f"%{bare}", f"%%{bare}") if known in MAGICS]
    close = other or difflib.get_close_matches(name, MAGICS, 1, 0.8)
    advice = f"did you mean {close[0]}?" if close else "%lsmagic lists those that there are."
    raise UsageError(f"there is no magic {name}; {advice} "
                     + needs_ipython.sentence("Any other magic"))


class Shell:
    """The part of IPython's shell that notebooks call, and scripts exported from them."""

    @property
    def user_ns(self) -> dict[str, Any]:
        return cells.namespace

    def __repr__(self) -> str:
        return "<Cellar's shell>"

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(needs_ipython.sentence(f"get_ipython().{name}"))

    def run_line_magic(self, magic_name: str, line: str) -> object:
        call = Call(f"%{magic_name}", line, None, sys._getframe(1))
        if magic_name.startswith("%"):
            call.refuse("a cell magic has to be the cell's first line, even before comments")
        return _find(call.name)(call)

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> object:
        call = Call(f"%%{magic_name}", line, cell, sys._getframe(1))
        return _find(call.name)(call)

    def magic(self, line: str) -> object:
        name, _, arguments = line.removeprefix("%").partition(" ")
        return _find(f"%{name}")(Call(f"%{name}", arguments, None, sys._getframe(1)))

    def system(self, cmd: str) -> None:
        commands.system(Call("!", cmd, None, sys._getframe(1)))

    def getoutput(self, cmd: str) -> commands.SList:
        return commands.get_output(Call("!", cmd, None, sys._getframe(1)))
