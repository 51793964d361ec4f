"""Sandboxed notebook sessions, as a client of cellar-protocol(7).

    with cellar.Session() as session:
        print(session.run("1 + 2").result)

The names here are the whole interface; docs/client.md describes them.
"""
import sys
from typing import TYPE_CHECKING

if sys.hexversion < 0x030A0000:
    raise ImportError(f"cellar needs Python 3.10 or later, but {sys.executable} is "
                      f"{sys.version.split()[0]}")

from ._blocking import Process, Session
from ._changes import Change, Changes, Undone
from ._errors import Conflict, Disconnected, Error, GuardWarning
from ._events import ClearOutput, Comm, Display, Event, PendingApproval, Progress, Stream
from ._result import Result
from ._supervisor import Supervisor

__all__ = [
    "AsyncProcess", "AsyncSession", "Change", "Changes", "ClearOutput", "Comm", "Conflict",
    "Disconnected", "Display", "Error", "Event", "GuardWarning", "PendingApproval", "Process",
    "Progress", "Result", "Session", "Stream", "Supervisor", "Undone",
]

if TYPE_CHECKING:
    from ._asyncio import AsyncProcess, AsyncSession
else:
    def __getattr__(name: str) -> object:
        # Importing asyncio takes longer than opening a session.
        if name not in ("AsyncProcess", "AsyncSession"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _asyncio
        return getattr(_asyncio, name)
