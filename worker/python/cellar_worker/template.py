"""Warms an interpreter up, and forks a worker from it for each session.

As much as possible is done here, where it costs a session no time and its memory stays shared.
"""
from __future__ import annotations

import gc
import os
import sys
import warnings  # noqa: F401 (until this is loaded, a warning shows no source line)

from . import (
    _native, cells, concurrency, environment, failures, fonts, notebook, package, prompts, session,
    shutdown, sources, streams)


def main(preloads: list[str]) -> None:
    # Collecting would slow the imports, and leave gaps in shared pages for sessions to fill.
    gc.disable()
    sys.argv[:] = [""]
    # Before the preloads, which may keep what they find in sys.stdout or __main__.
    streams.install()
    prompts.install()
    sources.install()
    cells.install()
    concurrency.install()
    notebook.install()
    environment.prepare_template()
    for name in preloads:
        _preload(name)
    fonts.install()
    shutdown.prepare()
    cells.warm_up()
    package.read_unloaded()
    streams.flush()
    gc.freeze()
    gc.enable()

    _native.serve_forks(_needed_paths())

    environment.enter_session()
    concurrency.enter_session()
    session.serve()


def _preload(name: str) -> None:
    try:
        __import__(name)
    except BaseException as error:
        streams.complain(f"cannot preload {name}: {failures.describe(error).traceback}")
        # Not sys.exit(), which would wait for any threads that the preloads have started.
        os._exit(1)


def _needed_paths() -> list[str]:
    """The interpreter's paths, which a sandbox has to show."""
    named = [sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix, sys.executable,
             os.path.realpath(sys.executable), fonts.shared_folder(), *sys.path]
    return [path for path in dict.fromkeys(named) if os.path.isabs(path)]
