"""What session.py calls, in place of the built-in shell. Importing this module makes the shell."""
from __future__ import annotations

import inspect
import json
import sys
import warnings
from collections.abc import Awaitable
from typing import Any, NoReturn

from IPython.core.error import StdinNotImplementedError

from .. import _native, cells, failures, guards, imports, mime, outcomes, prompts, streams, usercode
from . import delivery, encoding, libraries, output, parents
from .output import State
from .profile import Profile

_profile = Profile()
_shell = _profile.shell
_RUN_OPTIONS = inspect.signature(_shell.run_cell).parameters  # Each version adds some.
_has_started = _has_entered_notebook = False

settings_files = _profile.files


def install() -> None:
    _shell.loop_runner = _run_on_loop
    # IPython's advice after a sys.exit() is for terminals.
    warnings.filterwarnings("ignore", "To exit: use 'exit'")
    libraries.install(_shell)


def rehearse() -> None:
    """Does what a first cell does, and leaves no trace in the namespace or the history."""
    _profile.rehearse()
    with cells.recursion_limit:
        _shell.run_cell("None")
    _shell.push({}, interactive=False)
    _shell.displayhook.rehearse()


def execute(text: str, flags: int, count: int, context: bytes) -> tuple[int, int, int]:
    """Runs a cell, puts its answer, and gives the arguments of _native.finish()."""
    is_silent = bool(flags & _native.SILENT)
    State.is_numbered = not is_silent and (count > 0 or not flags & _native.COUNTED)
    was_notebook, State.is_notebook = State.is_notebook, bool(flags & _native.NOTEBOOK)
    given = json.loads(context) if context else {}
    parents.begin_cell(given.get("parent"), not State.is_numbered)
    try:
        error = usercode.call(_run_cell, text, flags, count, given.get("metadata") or {})
    except BaseException as escaped:
        error = escaped
    try:
        ending = _report(text, error)
        # A notebook shows what a thread writes, and a widget's figure is meant to stay open.
        guards.report(only_processes=State.is_notebook)
        return ending
    finally:
        State.result = State.result_error = State.traceback = None
        # Output between cells is for the client of the last real cell.
        State.is_notebook |= was_notebook and not State.is_numbered
        parents.end_job()


def answer(kind: int, text: str, cursor: int, flags: int) -> str:
    with imports.standard_library():
        from . import answers
    _start(is_seen=kind != _native.IS_COMPLETE)
    return answers.answer(_shell, kind, text, cursor, flags)


def take_comm(text: str) -> None:
    request = json.loads(text)
    comms = sys.modules.get(f"{__package__}.comms")
    with parents.handling(request.get("parent"), has_pipes=True):
        if comms:
            comms.take(request)
        elif request["action"] in ("open", "message"):
            output.send_closing(request["comm_id"])
        elif request["action"] == "sync":
            for comm_id in (request.get("data") or {}).get("comms", ()):
                output.send_closing(comm_id)
        output.show_held_traceback()
        streams.flush()


def _start(is_seen: bool) -> None:
    """Start-up files wait for a request that the user has made, so that their errors are seen."""
    global _has_started, _has_entered_notebook
    if State.is_notebook and not _has_entered_notebook:
        _has_entered_notebook = True
        libraries.enter_notebook()
    if is_seen and not _has_started:
        _has_started = True
        _profile.enter_session()
        output.show_held_traceback()


def _run_cell(text: str, flags: int, count: int, metadata: dict[str, Any]) -> BaseException | None:
    result = None
    try:
        streams.repair()
        prompts.begin_cell(flags, _refuse_input if State.is_notebook else None)
        _start(is_seen=not flags & _native.SILENT)
        if State.is_numbered:
            _skip_to(count)
        _shell.compile.first_name = None
        offered = {"cell_id": metadata.get("cellId"), "cell_meta": metadata}
        options = {name: offered[name] for name in offered if name in _RUN_OPTIONS}
        delivery.begin_cell()
        with cells.recursion_limit:
            result = _shell.run_cell(text, store_history=State.is_numbered,
                                     silent=bool(flags & _native.SILENT), **options)
    finally:
        prompts.end_cell()
        delivery.end_cell(not result or isinstance(result.error_in_exec, KeyboardInterrupt))
        streams.flush()
    error: BaseException | None = (
        result.error_in_exec if result.error_before_exec is None else result.error_before_exec)
    if error is not None and not _native.is_worker():
        raise error if isinstance(error, SystemExit) else SystemExit(1)
    return State.result_error if error is None else error


def _refuse_input(caller: str) -> NoReturn:
    """The error is also an EOFError, except for a debugger, which would take that for `quit`."""
    bases = (StdinNotImplementedError,) + (() if caller in ("cmd", "pdb") else (EOFError,))
    raise type("StdinNotImplementedError", bases, {})("this front end takes no input")


def _skip_to(count: int) -> None:
    """Leaves `In` empty at the numbers of cells that were undone or lost."""
    history = _shell.history_manager
    if count > _shell.execution_count:
        _shell.execution_count = count
        for inputs in history.input_hist_parsed, history.input_hist_raw:
            inputs.extend([""] * (count - len(inputs)))


def _run_on_loop(cell: Awaitable[object]) -> object:
    with imports.standard_library():
        import asyncio  # noqa: F401 (first, since its import hook needs all of `awaiting`)
        from .. import awaiting
    return awaiting.run(delivery.on_loop(cell))


def _report(text: str, error: BaseException | None) -> tuple[int, int, int]:
    held = State.traceback
    if held and held.error is not error:
        output.show_held_traceback()
        held = None
    if isinstance(error, SystemExit):
        return _native.EXITED, usercode.exit_status(error), 0
    if error is None:
        if State.result:
            _put_result(State.result)
        return _native.OK, 0, 0
    if held:
        outcomes.put_failure(failures.Failure(type(error).__name__, output.message_of(error),
                                              held.plain_text + "\n"))
    else:
        outcomes.put_error(error)
    line = failures.line_in(_shell.compile.first_name or "<no cell>", error)
    # IPython takes the blank lines off a cell's start.
    blank = text[:len(text) - len(text.lstrip())].count("\n")
    is_shown = State.is_notebook and held and held.is_shown
    return _native.SHOWN if is_shown else _native.RAISED, 1, line and line + blank


def _put_result(forms: mime.Forms) -> None:
    data: dict[str, Any] = dict(forms.data)
    _native.put(_native.RESULT, str(data.pop("text/plain", "")))
    if data:
        _native.put(_native.RESULT_DATA, encoding.encode(data))
    if data and forms.metadata:
        _native.put(_native.RESULT_METADATA, encoding.encode(forms.metadata))
