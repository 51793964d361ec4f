"""What a magic is given, and the means to read it."""
from __future__ import annotations

import getopt
import re
import shlex
import string
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from .. import cells, needs_ipython, sources

# Within single quotes a name is the shell's.
_DOLLAR = re.compile(r"\$(\$|[^\W\d]\w*(?:\.[^\W\d]\w*)*)(?=(?:[^']*'[^']*')*[^']*$)")


class UsageError(Exception):
    """A magic is unknown, or is used wrongly."""

    __module__ = "builtins"  # so that a traceback gives only its name


class Call:
    def __init__(self, name: str, line: str, body: str | None, caller: FrameType) -> None:
        self.name = name  # with its % or %%
        self.line = line
        self.body = body
        self.globals = caller.f_globals
        self.locals = caller.f_locals
        self._place = caller.f_code.co_filename, caller.f_lineno

    def refuse(self, reason: str) -> NoReturn:
        raise UsageError(f"{self.name}: {reason}") from None

    def expanded(self) -> str:
        """The line, with values for `{expression}` and `$name`.

        As in IPython, if any of them has none, the whole line is taken to be the shell's.
        """
        try:
            return "".join(self._expand(*piece) for piece in string.Formatter().parse(self.line))
        except Exception:
            return self.line

    def words(self) -> list[str]:
        try:
            return shlex.split(self.expanded(), comments=False)
        except ValueError as error:
            self.refuse(str(error).lower())

    def parse(self, letters: str, *names: str) -> tuple[dict[str, str], list[str]]:
        """The flags and the operands, by getopt's rules. A comment may follow."""
        words = self.words()
        if "#" in words:
            del words[words.index("#"):]
        try:
            flags, operands = getopt.getopt(words, letters, list(names))
        except getopt.GetoptError as error:
            if error.msg.endswith("not recognized"):
                self.refuse(f"{error.msg}. {needs_ipython.sentence('Any other option')}")
            self.refuse(error.msg)
        return dict(flags), operands

    def run(self, code: str) -> object:
        """Runs Python where the magic stands. Gives the value of its trailing expression."""
        return cells.run(code, cells.next_filename(self.name), self.globals, self.locals)

    def run_body(self) -> object:
        """Like run(), for the cell's body, whose lines keep their numbers."""
        filename, lineno = self._place
        if not (sources.line(filename, lineno) or "").lstrip().startswith("%%"):
            return self.run(self.body or "")  # The body is an argument of run_cell_magic().
        return cells.run("\n" * lineno + (self.body or ""), f"{filename} {self.name}",
                         self.globals, self.locals)

    def _expand(self, text: str, field: str | None, spec: str | None, form: str | None) -> str:
        text = _DOLLAR.sub(lambda found: "$" if found[1] == "$" else str(self._value(found[1])),
                           text)
        if field is None:
            return text
        value = self._value(field)
        if form:
            value = string.Formatter().convert_field(value, form)
        return text + format(value, spec or "")

    def _value(self, expression: str) -> Any:
        return eval(expression, self.globals, self.locals)


Magic = Callable[[Call], object]
