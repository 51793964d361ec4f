"""Tells a cell of the built-in shell how to get IPython, when it uses what only IPython has."""
from __future__ import annotations

import sys

from . import imports


def sentence(subject: str) -> str:
    install = "" if _is_installed() else f"install it for {sys.executable}, and "
    return (f"{subject} needs IPython: {install}start the session with --ipython, or with "
            "`ipython` in open.")


def warn(subject: str, instead: str = "It has no effect here.") -> None:
    """For a cell that can go on without it."""
    print(sentence(subject), instead, file=sys.stderr)


def _is_installed() -> bool:
    with imports.standard_library():
        from importlib.util import find_spec
    return "IPython" in sys.modules or find_spec("IPython") is not None
