"""A worker's main loop: takes one job at a time from the supervisor, and answers it."""
from __future__ import annotations

import os
import sys

from . import (
    _native, cells, children, copies, environment, failures, guards, imports, mime, notebook,
    outcomes, prompts, shutdown, streams, usercode)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The arguments of _native.finish(): the outcome, the exit code, and the line in the cell.
Ending = tuple[int, int, int]

_SUCCESS = _native.OK, 0, 0
_AWAITING = f"{__package__}.awaiting"

_ipython: Any = None  # the module interactive.kernel, if IPython runs the cells
_first_warning = ""
_runs_tasks = True


def serve(ipython: Any, first_warning: str) -> None:
    global _ipython, _first_warning
    _ipython, _first_warning = ipython, first_warning
    _native.ready(ipython is not None)
    _native.repeat(_take_job)


def _warm_up() -> None:
    """A first cell's time goes into copying the template's pages, which a spare can do ahead."""
    environment.apply("CELLAR_WARM_UP=1\0CELLAR_WARM_UP\0")
    streams.repair()
    if _ipython:
        usercode.call(_ipython.rehearse)
    else:
        usercode.call(cells.run, "None", "<rehearsal>")
        cells.warm_up()
    streams.flush()


def _take_job() -> None:
    global _runs_tasks
    where = "an asyncio task"
    try:
        if _runs_tasks and (awaiting := sys.modules.get(_AWAITING)) and awaiting.has_time():
            usercode.call(awaiting.run_until_job, _native.begin_idling())
        where = "a signal handler"
        with prompts.channel_lock:
            kind, text, cwd, flags, cursor, context = _native.next_job()
    except BaseException as error:
        traceback = failures.describe(error).traceback
        streams.complain(f"Exception ignored in {where}, between cells:\n{traceback}")
        return
    if kind == _native.ENVIRONMENT:
        environment.apply(text)
        # Only a worker that has run no cell gets this job.
        if _native.is_idle():
            _warm_up()
    elif kind == _native.FINISH:
        try:
            shutdown.run(shared=bool(flags & _native.SHARED))
            if flags & _native.SHARED:
                children.clean_up()
        finally:
            os._exit(0)
    elif kind == _native.COPY:
        # A fork's tasks wait for its first cell, as do those of a copy that runs only one.
        _runs_tasks &= not copies.make()
        children.await_pools()
    elif kind == _native.COMM:
        _native.finish(*_take_comm(text))
    elif kind != _native.EXECUTE:
        _native.finish(*_answer(kind, text, cursor, flags))
    else:
        _runs_tasks = True
        cell = text, flags, cursor, context
        _native.finish(*(_execute(*cell) if cwd is None else _execute_in(cwd, cell)))


def _execute_in(folder: str, cell: tuple[str, int, int, bytes]) -> Ending:
    try:
        before = os.getcwd()
    except OSError:
        before = None  # The folder has been deleted, so there is nowhere to go back to.
    try:
        os.chdir(folder)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        _native.put(_native.ERROR_MESSAGE, f"cannot enter the cwd {folder}: {reason}")
        return _native.REFUSED, 1, 0
    try:
        return _execute(*cell)
    finally:
        try:
            os.chdir(before or ".")
        except OSError as error:
            streams.complain(f"cannot return to {before}: {error.strerror}\n")


def _execute(text: str, flags: int, count: int, context: bytes) -> Ending:
    global _first_warning
    if _first_warning and not flags & _native.SILENT:
        streams.complain(_first_warning)
        _first_warning = ""
    environment.notice_installs()
    ending: Ending = (_ipython.execute if _ipython else _execute_built_in)(
        text, flags, count, context)
    return ending


def _execute_built_in(text: str, flags: int, count: int, context: bytes) -> Ending:
    silent = bool(flags & _native.SILENT)
    is_numbered = not silent and (count > 0 or not flags & _native.COUNTED)
    filename = cells.next_filename("cell" if is_numbered else "silent cell", count)
    try:
        rendered = usercode.call(_run_cell, text, filename, silent, flags)
    except SystemExit as request:
        ending = _native.EXITED, usercode.exit_status(request), 0
    except BaseException as error:
        outcomes.put_error(error)
        failures.keep_for_debugger(error)
        ending = _native.RAISED, 1, failures.line_in(filename, error)
    else:
        ending = _SUCCESS
        if rendered:
            _native.put(_native.RESULT, rendered.text)
            if rendered.data:
                _native.put(_native.RESULT_DATA, rendered.data)
            if rendered.metadata:
                _native.put(_native.RESULT_METADATA, rendered.metadata)
    guards.report()
    return ending


def _run_cell(text: str, filename: str, silent: bool, flags: int) -> mime.Rendered | None:
    interrupted = False
    try:
        streams.repair()
        prompts.begin_cell(flags)
        value = cells.run(text, filename)
        if value is None or silent or not _native.is_worker():
            return None
        cells.keep_result(value)
        return mime.render(value)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        cells.release_results()
        prompts.end_cell()
        streams.flush()
        notebook.end_cell(interrupted)


def _answer(kind: int, text: str, cursor: int, flags: int) -> Ending:
    try:
        if _ipython:
            answer = usercode.call(_ipython.answer, kind, text, cursor, flags)
        else:
            with imports.standard_library():
                from . import queries
            answer = usercode.call(queries.answer, kind, text, cursor, cells.namespace)
    except BaseException as error:
        outcomes.put_error(error)
        return _native.RAISED, 1, 0
    _native.put(_native.ANSWER, answer)
    return _SUCCESS


def _take_comm(text: str) -> Ending:
    try:
        usercode.call(_ipython.take_comm, text)
    except BaseException as error:
        outcomes.put_error(error)
        return _native.RAISED, 1, 0
    _native.put(_native.ANSWER, "{}")
    return _SUCCESS
