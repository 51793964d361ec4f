"""The parts of Python's shutdown that matter: exit handlers run, and files are flushed."""
from __future__ import annotations

import atexit
import gc

from . import _native, buffers, cells


def prepare() -> None:
    """In the template: drops the preloads' exit handlers, which act on things all sessions share.
    """
    getattr(atexit, "_clear")()


def run(shared: bool) -> None:
    """`shared` is for a kernel whose handlers and finalizers might delete what its copies use."""
    if not shared:
        getattr(atexit, "_run_exitfuncs")()
    # Tearing down a large session is slow, so it is done only if a file is open for writing.
    if not _native.open_for_writing():
        return
    if not shared:
        cells.namespace.clear()
        gc.collect()
    buffers.flush_all()
