"""Warms an interpreter up, and forks a worker from it for each session.

As much as possible is done here, where it costs a session no time and its memory stays shared.
"""
from __future__ import annotations

import gc
import os
import sys
import warnings  # noqa: F401 (until this is loaded, a warning shows no source line)

from . import (
    _native, bytecode, cells, concurrency, environment, failures, fonts, notebook, package, prompts,
    session, shutdown, sources, streams)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(words: list[str]) -> None:
    """Takes --ipython or --ipython=auto, if either is wanted, and then the modules to preload."""
    choice = words[0] if words and words[0].startswith("--ipython") else None
    preloads = words[bool(choice):]
    # Collecting would slow the imports, and leave gaps in shared pages for sessions to fill.
    gc.disable()
    sys.argv[:] = [""]
    # Before the preloads, which may keep what they find in sys.stdout or __main__.
    streams.install()
    prompts.install()
    sources.install()
    cells.install()
    concurrency.install()
    bytecode.begin_recording()
    ipython, warning = _install_shell(choice)
    environment.prepare_template()
    fonts.install()
    for name in preloads:
        _preload(name)
    shutdown.prepare()
    (ipython.rehearse if ipython else cells.warm_up)()
    bytecode.end_recording()
    package.read_unloaded()
    streams.flush()
    # Named, since a worker that freed the list would copy every page that the list points into.
    paths = (ipython.settings_files if ipython else []) + _sources(preloads)
    gc.freeze()
    gc.enable()

    _native.serve_forks(paths)

    environment.enter_session(has_ipython=ipython is not None)
    concurrency.enter_session()
    session.serve(ipython, warning)


def _install_shell(choice: str | None) -> tuple[Any, str]:
    """Gives the module that runs cells in IPython, or None; and a warning for the first cell."""
    warning = ""
    if choice:
        from .interactive import loading
        is_usable, warning = loading.load(is_required=choice == "--ipython")
        if is_usable:
            from .interactive import kernel
            kernel.install()
            return kernel, ""
    notebook.install()
    return None, warning


def _preload(name: str) -> None:
    try:
        __import__(name)
    except BaseException as error:
        streams.complain(f"cannot preload {name}: {failures.describe(error).traceback}")
        # Not sys.exit(), which would wait for any threads that the preloads have started.
        os._exit(1)


def _sources(preloads: list[str]) -> list[str]:
    """The files and folders whose change makes this template stale, the likeliest first.

    Installing or removing a package changes its folder, so the files within come last.
    """
    cwd = os.getcwd()
    # Python lists a folder again when it changes, and a project's own folder changes all the time.
    folders = [path for path in sys.path if os.path.isdir(path) and not _lies_in(cwd, [path])]
    installed = [path for path in folders if path.endswith("-packages")]
    fixed = [os.path.dirname(os.__file__), os.path.dirname(__file__)]
    # Looking at a lazy module, which is of another type, would load it.
    files = {name: vars(module).get("__file__") for name, module in list(sys.modules.items())
             if type(module) is type(sys)}
    loaded = [path for path in files.values() if isinstance(path, str) and os.path.exists(path)
              and (_lies_in(path, installed) or not _lies_in(path, fixed))]
    named = [path for path in loaded if path in map(files.get, preloads)]
    own = [path for path in loaded if not _lies_in(path, installed)]
    return list(dict.fromkeys([*folders, *named, *own, *loaded]))


def _lies_in(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)
