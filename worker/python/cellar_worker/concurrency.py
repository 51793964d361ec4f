"""Adapts threading and multiprocessing to code that is in cells, not in a file."""
from __future__ import annotations

import os
import sys

from . import children, failures, guards, imports, listeners

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install() -> None:
    imports.when_imported("threading", _adapt_threading)
    imports.when_imported("multiprocessing.spawn", _adapt_spawn)
    imports.when_imported("multiprocessing.process", children.adapt_processes)
    imports.when_imported("multiprocessing.util", children.adapt_multiprocessing)
    imports.when_imported("subprocess", children.adapt_subprocess)
    imports.when_imported("socket", listeners.adapt_socket)


def enter_session() -> None:
    children.enter_session()
    # A preloaded multiprocessing has noted the template's folder, and made a key in it.
    if process := sys.modules.get("multiprocessing.process"):
        setattr(process, "ORIGINAL_DIR", os.getcwd())
        process.current_process().authkey = os.urandom(32)


def _adapt_threading(threading: Any) -> None:
    def excepthook(args: Any, /) -> None:
        """Report an exception that ends a thread."""
        if not issubclass(args.exc_type, SystemExit) and sys.stderr:
            name = args.thread.name if args.thread else threading.get_ident()
            traceback = failures.describe(args.exc_value or args.exc_type()).traceback
            sys.stderr.write(f"Exception in thread {name}:\n{traceback}")
            sys.stderr.flush()

    guards.note_own_threads(threading)
    # Before 3.13, its hook shows source lines only from real files.
    if sys.version_info < (3, 13) and threading.excepthook is threading.__excepthook__:
        threading.excepthook = threading.__excepthook__ = excepthook


def _adapt_spawn(spawn: Any) -> None:
    prepare = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, object]:
        data: dict[str, object] = prepare(name)
        # With a __file__, as under `cellar run`, the child runs that script as usual.
        if "init_main_from_path" not in data and "init_main_from_name" not in data:
            with imports.standard_library():
                from . import spawning
            data["cellar_definitions"] = spawning.Parcel()
        return data

    spawn.get_preparation_data = get_preparation_data
