"""The IPython shell of a session."""
from __future__ import annotations

import contextlib
import importlib.util
import itertools
import sys
import threading
from types import TracebackType
from typing import Any

from IPython.core import page
from IPython.core.compilerop import CachingCompiler
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets import Type

from .. import _native, failures, sources
from . import output, parents
from .magics import KernelMagics

# These need no loop of their own. The rest open windows, and a session has no screen.
_WINDOWLESS = None, "inline", "asyncio", "ipympl", "widget", "nbagg", "notebook", "webagg"

# The methods of IPython's that show a cell's own error.
_CELL_RUNNERS = "run_code", "run_ast_nodes", "run_cell_async", "_run_cell"

_timed_numbers = itertools.count(1)


class Compiler(CachingCompiler):  # type: ignore[misc]
    """Keeps cells' texts where the rest of the worker looks for them."""

    first_name: str | None = None  # since it was last cleared

    def cache(self, transformed_code: str, number: int = 0, raw_code: str | None = None) -> str:
        name: str = super().cache(transformed_code, number, raw_code)
        sources.remember(name, transformed_code)
        self.first_name = self.first_name or name
        return name

    def ast_parse(self, source: str, filename: str = "<unknown>", symbol: str = "exec") -> Any:
        """The code under %%time is in no cell's Python text, and a spawned child may need it."""
        if sys._getframe(1).f_code.co_name == "time":
            sources.remember(f"<timed {next(_timed_numbers)}>", source)
        return super().ast_parse(source, filename, symbol)


class Kernel:
    """The parts of ipykernel's kernel that libraries use."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell

    @property
    def comm_manager(self) -> Any:
        return importlib.import_module("comm").get_comm_manager()

    @property
    def _parent_header(self) -> dict[str, Any]:
        return self.get_parent()

    def get_parent(self, channel: str | None = None) -> dict[str, Any]:
        header = parents.current()
        return {**header, "header": header, "metadata": {}, "content": {}} if header else {}


class ZMQInteractiveShell(InteractiveShell):  # type: ignore[misc]
    """Libraries take a class of this name, from this module, to mean a notebook."""

    __module__ = "ipykernel.zmqshell"

    displayhook_class = Type(output.ResultHook)
    display_pub_class = Type(output.Publisher)
    compiler_class = Type(Compiler)
    ipython_dir = ""  # Not a trait, which would make the folder.
    _ends_cell = True  # of the traceback that is being shown

    def init_instance_attrs(self) -> None:
        super().init_instance_attrs()
        self.kernel = Kernel(self)

    def init_virtualenv(self) -> None:
        """The interpreter is the environment's own."""

    def init_hooks(self) -> None:
        super().init_hooks()
        self.set_hook("show_in_pager", page.as_hook(_page), 99)

    def init_magics(self) -> None:
        super().init_magics()
        self.register_magics(KernelMagics)

    def _tee(self, channel: str) -> contextlib.nullcontext[None]:
        """IPython 9 would keep all that is ever printed, with no cap."""
        return contextlib.nullcontext()

    @property
    def parent_header(self) -> dict[str, Any]:
        return self.kernel.get_parent()

    def get_parent(self) -> dict[str, Any]:
        return self.kernel.get_parent()

    def set_parent(self, parent: dict[str, Any]) -> None:
        """By this an Output widget keeps a thread's output while later cells run."""
        parents.adopt(parent.get("header"))

    def ask_exit(self) -> None:
        raise SystemExit

    def set_next_input(self, text: str, replace: bool = False) -> None:
        output.send_payload({"source": "set_next_input", "text": text, "replace": replace}, text)

    def enable_gui(self, gui: str | None = None) -> None:
        if gui not in _WINDOWLESS:
            raise UsageError(f"a session has no screen for {gui}'s windows; for figures, use "
                             "%matplotlib inline or %matplotlib widget")
        self.active_eventloop = gui

    def enable_matplotlib(self, gui: str | None = None) -> Any:
        if gui in ("widget", "ipympl") and not importlib.util.find_spec("ipympl"):
            print("Figures are inline, since ipympl is missing: %pip install ipympl",
                  file=sys.stderr)
            gui = "inline"
        return super().enable_matplotlib(gui)

    def show_usage_error(self, exc: UsageError) -> None:
        output.show_held_traceback()
        output.State.traceback = output.Traceback(exc, f"UsageError: {exc}")
        if output.State.is_notebook:
            super().show_usage_error(exc)
            output.State.traceback.is_shown = True

    def _get_exc_info(self, exc_tuple: Any = None) -> tuple[Any, Any, TracebackType | None]:
        kind, error, traceback = super()._get_exc_info(exc_tuple)
        held = output.State.traceback
        # An interrupt cancels a cell that awaits, and only the cancellation tells where that was.
        if kind is KeyboardInterrupt and held and not held.is_shown and _is_interrupt(held.error):
            traceback, output.State.traceback = held.error.__traceback__, None
        if isinstance(error, BaseException):
            BaseException.with_traceback(error, traceback)
            failures.drop_own_frames(error)
            traceback = error.__traceback__
        return kind, error, traceback

    def showtraceback(self, exc_tuple: Any = None, *args: object, **options: object) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        self._ends_cell = (sys._getframe(1).f_code.co_name in _CELL_RUNNERS and _native.is_worker()
                           and threading.current_thread() is threading.main_thread())
        # An interrupted cell has only `grace` to end in, and a full traceback can take seconds.
        mode = self.InteractiveTB.mode if _is_interrupt(error) else None
        if mode:
            self.InteractiveTB.set_mode("Plain")
        try:
            super().showtraceback(exc_tuple, *args, **options)
        finally:
            self._ends_cell = True
            if mode:
                self.InteractiveTB.set_mode(mode)
        held = output.State.traceback
        # IPython has printed this itself, as it does a group of exceptions.
        if error and output.State.is_notebook and not (held and held.error is error):
            output.show_held_traceback()
            output.State.traceback = output.Traceback(
                error, failures.describe(error).traceback, is_shown=True)

    def _showtraceback(self, etype: type, evalue: BaseException, stb: list[str]) -> None:
        if isinstance(evalue, KeyboardInterrupt):
            _close_figures()
        output.note_traceback(evalue, "\n".join(stb), self._ends_cell and not self.call_pdb)


def _is_interrupt(error: BaseException | None) -> bool:
    asyncio: Any = sys.modules.get("asyncio")
    return isinstance(error, (KeyboardInterrupt, getattr(asyncio, "CancelledError", ())))


def _page(content: str | dict[str, str], start: int = 0, screen_lines: int = 0) -> None:
    data = content if isinstance(content, dict) else {"text/plain": content}
    output.send_payload({"source": "page", "data": data, "start": max(start, 0)},
                        data.get("text/plain", ""))


def _close_figures() -> None:
    """Drawing them after an interrupt could outlast `grace`, and cost the session."""
    backend: Any = sys.modules.get("matplotlib_inline.backend_inline")
    if backend and backend.show._draw_called:
        backend.show._draw_called, backend.show._to_draw = False, []
        backend.Gcf.destroy_all()
