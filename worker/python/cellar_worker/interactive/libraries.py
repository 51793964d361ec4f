"""Makes the shell pass for ipykernel's with libraries, whether or not ipykernel is installed."""
from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from .. import _native, environment, imports, notebook, origins, prompts
from . import output
from .shell import ZMQInteractiveShell

# A notebook shows colours, and has no pager.
_NOTEBOOK_VARIABLES = {"TERM": "xterm-color", "CLICOLOR": "1", "FORCE_COLOR": "1",
                       "CLICOLOR_FORCE": "1", "PAGER": "cat", "GIT_PAGER": "cat"}


def install(shell: Any) -> None:
    # IPython has this only while a cell runs, but a preload or a widget's handler looks too.
    setattr(builtins, "get_ipython", shell.get_ipython)
    shell.events.register("post_run_cell", _notice_installs)
    imports.when_imported("IPython.core.interactiveshell", _adapt_commands)
    imports.when_imported("matplotlib", _adapt_matplotlib)
    imports.when_imported("pdb", _adapt_pdb)
    imports.when_imported("asyncio", _adapt_asyncio)
    imports.when_imported("tqdm.notebook", _adapt_tqdm)
    imports.when_imported("plotly.io._renderers", _adapt_plotly)
    imports.when_imported("comm", _adapt_comm)
    imports.when_imported("ipykernel.comm", _adapt_ipykernel_comm)
    imports.when_imported("ipykernel.ipkernel", _adapt_comm)  # It installs its own comms.


def enter_notebook() -> None:
    """Only a notebook shows widgets, which libraries choose when they find these modules."""
    for name, value in _NOTEBOOK_VARIABLES.items():
        os.environ.setdefault(name, value)
    module = ModuleType("ipykernel.zmqshell")
    vars(module).update(ZMQInteractiveShell=ZMQInteractiveShell,
                        ZMQDisplayPublisher=output.Publisher)
    sys.modules.setdefault(module.__name__, module)
    if "ipykernel" not in sys.modules and (spec := importlib.util.find_spec("ipykernel")):
        sys.modules["ipykernel"] = _load_on_use(spec)
        setattr(sys.modules["ipykernel"], "zmqshell", module)


def _load_on_use(spec: Any) -> ModuleType:
    """ipykernel takes a third of a second to import, and most code only asks whether it is there.

    Not importlib's lazy loader, which a traceback's look at each module's __file__ would set off.
    """
    package = importlib.util.module_from_spec(spec)

    def __getattr__(name: str) -> object:
        if name in ("version_info", "__version__"):
            return getattr(importlib.import_module("ipykernel._version"), name)
        if name.startswith("_"):
            raise AttributeError(name)
        del vars(package)["__getattr__"]
        spec.loader.exec_module(package)
        return getattr(package, name)

    vars(package)["__getattr__"] = __getattr__
    return package


def _notice_installs(result: Any) -> None:
    if result and result.info and "pip" in (result.info.raw_cell or ""):
        environment.notice_path_files()


def _adapt_commands(module: Any) -> None:
    """IPython runs a `!command` on a pseudo-terminal, and Landlock's sandbox allows none."""
    run_on_terminal = module.system

    def system(command: str) -> int:
        try:
            for end in os.openpty():
                os.close(end)
        except OSError:
            return int(os.waitstatus_to_exitcode(os.system(command)))
        return int(run_on_terminal(command))

    module.system = system


def _adapt_matplotlib(module: Any) -> None:
    """Not by setting MPLBACKEND, since another Python in a subprocess could not load that."""
    if hasattr(module, "rcParams"):  # or else it is a cell's own module of that name
        backend = os.environ.get("MPLBACKEND") or "module://matplotlib_inline.backend_inline"
        module.use(backend)
        module.rcParamsOrig["backend"] = backend  # for a bare %matplotlib


def _adapt_pdb(module: Any) -> None:
    def set_trace(*, header: str | None = None, **options: object) -> None:
        from IPython.core.debugger import InterruptiblePdb
        if header:
            print(header)
        InterruptiblePdb().set_trace(sys._getframe(1))

    prompts.adapt_pdb(module)
    if hasattr(module, "set_trace"):
        origins.replace(module, "set_trace", set_trace)


def _adapt_asyncio(module: Any) -> None:
    from . import loops
    loops.install()


def _adapt_tqdm(module: Any) -> None:
    if module.IProgress is None or (not output.State.is_notebook and _native.is_worker()):
        notebook.adapt_tqdm(module)


def _adapt_plotly(module: Any) -> None:
    if not output.State.is_notebook and _native.is_worker():
        from .. import plotly_figures
        plotly_figures.adapt(module)


def _adapt_comm(module: Any) -> None:
    if hasattr(package := sys.modules.get("comm"), "base_comm"):
        from . import comms
        setattr(package, "create_comm", comms.Comm)
        setattr(package, "get_comm_manager", lambda: comms.manager)


def _adapt_ipykernel_comm(module: Any) -> None:
    """Older libraries make this class themselves."""
    if importlib.util.find_spec("comm"):
        from . import comms
        module.Comm = comms.Comm
