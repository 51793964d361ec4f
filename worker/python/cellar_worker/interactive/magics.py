"""The magics that a kernel adds to IPython's, or that must differ where there is no terminal."""
from __future__ import annotations

import os
import shlex

from IPython.core import page
from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class
from IPython.utils import openpy


@magics_class
class KernelMagics(Magics):  # type: ignore[misc]
    @line_magic  # type: ignore[misc]
    def undo(self, line: str) -> None:
        """%undo [COUNT]: take the variables back to before the last cell, or cells."""
        raise UsageError("%undo must be the only line of its cell")

    @line_magic  # type: ignore[misc]
    def clear(self, line: str) -> None:
        """Clear the cell's output."""
        self.shell.display_pub.clear_output()

    @line_magic  # type: ignore[misc]
    def less(self, line: str) -> None:
        """Show a file in the pager."""
        if not line:
            raise UsageError("name a file")
        path = os.path.expanduser(line)
        if path.endswith(".py"):
            page.page(self.shell.pycolorize(openpy.read_py_file(path, skip_encoding_cookie=False)))
            return
        with open(path, errors="replace") as file:
            page.page(file.read())

    more = line_magic("more")(less)

    @line_magic  # type: ignore[misc]
    def man(self, line: str) -> None:
        """Show a manual page in the pager."""
        page.page(self.shell.getoutput(f"man {shlex.join(line.split())} | col -b", split=False))

    @line_magic  # type: ignore[misc]
    def edit(self, line: str) -> None:
        """A session has no terminal for an editor."""
        raise UsageError("a session has no terminal for an editor; use %load and %%writefile")

    @line_magic  # type: ignore[misc]
    def autosave(self, line: str) -> None:
        """Does nothing: the interval is among the front end's own settings."""
