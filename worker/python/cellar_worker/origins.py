"""Tells the user's own code, in cells and in the project's files, from that of libraries."""
from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

_LIBRARY_PREFIXES = tuple(os.path.dirname(file) + "/" for file in (os.__file__, __file__))


def is_own(code: CodeType) -> bool:
    file = code.co_filename
    if file.startswith("<"):
        # The others are generated or frozen.
        return "cell" in file or file.startswith(("<ipython-input-", "<timed ", "<magic-"))
    return not (file.startswith(_LIBRARY_PREFIXES) or "/site-packages/" in file
                or "/dist-packages/" in file)


def is_called_by_user(through: tuple[str, ...] = ()) -> bool:
    """For a hook: whether its caller is the user's code, once the modules `through` are skipped."""
    frame = sys._getframe(1).f_back
    while frame and frame.f_globals.get("__name__") in through:
        frame = frame.f_back
    return bool(frame and is_own(frame.f_code))


def replace(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Replaces a function with `hook`, which takes over the function's name and help."""
    original = getattr(owner, name)
    for attribute in "__module__", "__name__", "__qualname__", "__doc__":
        setattr(hook, attribute, getattr(original, attribute, None))
    # pickle looks for a function in its __module__.
    if isinstance(owner, type(sys)):
        hook.__module__ = owner.__name__
    setattr(hook, "__wrapped__", original)
    setattr(owner, name, hook)
