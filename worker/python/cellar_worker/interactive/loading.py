"""Decides whether a template gets IPython."""
from __future__ import annotations

import os
import sys

from .. import failures, streams

OLDEST_VERSION = 8


def load(is_required: bool) -> tuple[bool, str]:
    """Imports IPython. Gives whether it can be used, and a warning for the first cell, or "".

    Ends the process if IPython is required and cannot be used.
    """
    is_missing = False
    try:
        version = __import__("IPython").version_info[0]
        if version >= OLDEST_VERSION:
            return True, ""
        cause = f"has IPython {version}, and Cellar needs {OLDEST_VERSION} or later"
    except Exception as error:
        is_missing = isinstance(error, ModuleNotFoundError) and error.name == "IPython"
        cause = ("has no IPython" if is_missing
                 else f"cannot import IPython ({failures.describe(error).message})")
    advice = f"{sys.executable} {cause}; run: {sys.executable} -m pip install -U ipython"
    if is_required:
        streams.complain(f"{advice}\nor leave out --ipython\n")
        os._exit(1)
    # The built-in shell adapts these modules as they are loaded.
    for name in [name for name in sys.modules if name.partition(".")[0] == "IPython"]:
        del sys.modules[name]
    return False, "" if is_missing else f"cellar: cells run without IPython, since {advice}\n"
