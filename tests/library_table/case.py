"""A row of the table: a library, how to use it, and how to tell that it has worked."""
import dataclasses
import sys
from collections.abc import Callable

from .outcomes import WRONG, Fault

WAYS = UNDO, RECOVERY, FORK, BACKGROUND = "undo", "recovery", "fork", "background run"

# In each pool, however few cores there are.
THREADS = 4


@dataclasses.dataclass(frozen=True)
class Remedy:
    """What a user is to do when a guard of this kind, whose message has this text, has come."""
    kind: str
    naming: str
    code: str
    # Code for the source, before and after a copy that runs beside it, if the two cannot share.
    release: str = ""
    resume: str = ""

    def is_called_for(self, guards):
        return any(guard["kind"] == self.kind and self.naming in guard["message"]
                   for guard in guards)


@dataclasses.dataclass
class Case:
    """`setup` defines work(n), which is to return answer(n). No n comes twice, to defeat caches."""
    name: str
    title: str
    version: str  # an expression, for after the setup
    setup: str
    answer: Callable[[int], int] = lambda n: n
    threads: int = THREADS  # the least that the kernel must have when it is copied
    remedy: Remedy | None = None
    ways: tuple[str, ...] = WAYS
    python: str = sys.executable
    has_host_workspace: bool = False
    # The cell that an undo takes back, or that then crashes.
    lost: str = "work({n})"

    def begin(self, lab):
        """Called for each new session."""

    def lost_cell(self, n, way):
        return self.lost.format(n=n)

    def check(self, session, n, response):
        """Judges a cell that ran print(work(n)), and may have raised."""
        if response["ok"] and response["stdout"] != f"{self.answer(n)}\n":
            raise Fault(WRONG, f"wanted {self.answer(n)}, and got {response['stdout']!r:.200}")

    def forked(self, parent, child):
        """Called for each fork."""

    def disturb(self, session):
        """Does what another program might, between a copy's making and its use."""

    def inspect(self, session):
        """Judges from outside what a session has left."""
