"""Describes an exception as Python would, but with none of the worker's own frames."""
from __future__ import annotations

import os
import sys
from types import TracebackType

from . import imports, sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_OWN_FOLDER = os.path.dirname(__file__) + "/"
_UNPRINTABLE = "<exception str() failed>"
_FEW_FRAMES = 4
_IPYTHONS_NAMES = r"In|Out|_i{1,3}|_[iod]h|_i?[0-9]+"


class Failure:
    def __init__(self, name: str, message: str, traceback: str) -> None:
        self.name = name
        self.message = message
        self.traceback = traceback


def describe(error: BaseException) -> Failure:
    """Runs the exception's __str__, and so users' code."""
    for related in _related(error):
        drop_own_frames(related)
    try:
        message = str(error)
    except Exception:
        message = _UNPRINTABLE
    try:
        return Failure(type(error).__name__, message, _format(error))
    except Exception:
        # A cell can break the traceback module, or use up the descriptors needed to load it.
        return describe_plainly(error, message)


def is_plain_interrupt(error: BaseException) -> bool:
    """Whether the traceback module, which is slow to load and to run, would add only carets."""
    if (type(error) is not KeyboardInterrupt or error.args or vars(error) or error.__context__
            or error.__cause__):
        return False
    drop_own_frames(error)
    files = [entry.tb_frame.f_code.co_filename for entry in _entries(error)]
    return len(files) <= _FEW_FRAMES and sources.texts.keys() >= set(files)


def describe_plainly(error: BaseException, message: str = _UNPRINTABLE) -> Failure:
    """Runs no code of the user's or of the standard library's."""
    drop_own_frames(error)
    name = type(error).__name__
    lines = ["Traceback (most recent call last):\n"] if error.__traceback__ else []
    for entry in _entries(error):
        code = entry.tb_frame.f_code
        lines.append(f'  File "{code.co_filename}", line {entry.tb_lineno}, in {code.co_name}\n')
        if source := sources.line(code.co_filename, entry.tb_lineno or 0):
            lines.append(f"    {source.strip()}\n")
    lines.append(f"{name}: {message}\n" if message else f"{name}\n")
    return Failure(name, message, "".join(lines))


def line_in(filename: str, error: BaseException) -> int:
    """The line of that cell which is nearest to where the exception arose, or 0.

    The body of a cell magic has the cell's file name with the magic's after it.
    """
    for related in _related(error):
        lines = [entry.tb_lineno for entry in _entries(related)
                 if entry.tb_frame.f_code.co_filename.startswith(filename)]
        if isinstance(related, SyntaxError) and str(related.filename).startswith(filename):
            return related.lineno or 0
        if lines:
            return max(lines[-1] or 0, 0)
    return 0


def keep_for_debugger(error: BaseException) -> None:
    """Sets what pdb.pm() and traceback.print_last() read."""
    vars(sys).update(last_type=type(error), last_value=error, last_exc=error,
                     last_traceback=error.__traceback__)


def _format(error: BaseException) -> str:
    # For errors found after parsing, such as a misplaced `return`, Python looks for a real file.
    if isinstance(error, SyntaxError) and error.text is None and error.filename and error.lineno:
        error.text = sources.line(error.filename, error.lineno)
    with imports.standard_library():
        import traceback
        return "".join(traceback.format_exception(error)) + _advice(error)


def _advice(error: BaseException) -> str:
    """For a name from IPython's history of cells, if the built-in shell ran the code."""
    if type(error) is not NameError:
        return ""
    import re
    in_ipython = any("_oh" in entry.tb_frame.f_globals for entry in _entries(error))
    if in_ipython or not re.fullmatch(_IPYTHONS_NAMES, str(error.name)):
        return ""
    from . import needs_ipython
    return needs_ipython.sentence(f"`{error.name}`") + "\n"


def _entries(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry:
        yield entry
        entry = entry.tb_next


def drop_own_frames(error: BaseException) -> None:
    kept = None
    for entry in reversed(list(_entries(error))):
        if not entry.tb_frame.f_code.co_filename.startswith(_OWN_FOLDER):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno or 0)
    # Not by assignment, which an exception that is a frozen dataclass refuses.
    BaseException.with_traceback(error, kept)


def _related(error: BaseException) -> list[BaseException]:
    """The exception, its causes and contexts, and the members of any groups among them."""
    found = [error]
    seen = {id(error)}
    for current in found:
        linked = [current.__cause__, current.__context__]
        if sys.version_info >= (3, 11) and isinstance(current, BaseExceptionGroup):  # noqa: F821
            linked += current.exceptions
        for other in linked:
            if other is not None and id(other) not in seen:
                seen.add(id(other))
                found.append(other)
    return found
