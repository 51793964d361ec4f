"""What matters of a script's end: exit handlers run, and files are written out."""
from __future__ import annotations

import atexit
import gc

from . import _native, buffers, cells


def prepare() -> None:
    """In the template. What its preloads registered is about things that all sessions share."""
    getattr(atexit, "_clear")()


def tidy_up(shared: bool) -> None:
    """`shared` is for a kernel whose handlers and finalizers might delete what its copies use."""
    if not shared:
        getattr(atexit, "_run_exitfuncs")()
    # Taking a large session apart is slow, so it is done only if something may come of it.
    if not _native.open_for_writing():
        return
    if not shared:
        cells.namespace.clear()
        gc.collect()
    buffers.flush_all()
