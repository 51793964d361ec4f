"""A session whose copies are timed. Each method makes one, and returns the seconds that it took."""
import time

from . import product
from .measure import seconds

# Until the child has answered, as a copy has to.
BARE_FORK = """
import os, time
reader, writer = os.pipe()
began = time.perf_counter()
if (child := os.fork()) == 0:
    os.write(writer, b"1")
    os._exit(0)
os.read(reader, 1)
took = time.perf_counter() - began
os.waitpid(child, 0), os.close(reader), os.close(writer)
took
"""


class Kernel:
    def __init__(self, supervisor: product.Supervisor, setup: str) -> None:
        self._connection = supervisor.connect()
        self._session = self._connection.open()
        self._kept = None
        self.run(setup)

    def _ask(self, kind: str, **fields: object) -> product.Frame:
        return self._connection.ask(kind, session=self._session, **fields)

    def run(self, code: str, **fields: object) -> product.Frame:
        return self._ask("execute", code=code, **fields)

    def bare_fork(self) -> float:
        return float(self.run(BARE_FORK)["result"])

    def snapshot(self) -> float:
        began = time.perf_counter()
        taken = self._ask("snapshot")["snapshot"]
        took = time.perf_counter() - began
        self._ask("drop", snapshot=taken)
        return took

    def restore(self) -> float:
        self._kept = self._kept or self._ask("snapshot")["snapshot"]
        return seconds(lambda: self._ask("restore", snapshot=self._kept))

    def protected_cell(self) -> float:
        return seconds(lambda: self.run("x=1", protect=True))

    def undo(self) -> float:
        self.protected_cell()
        return seconds(lambda: self._ask("undo"))

    def fork(self) -> float:
        began = time.perf_counter()
        child = self._ask("fork", files=False)["session"]
        took = time.perf_counter() - began
        self._connection.ask("close", session=child)
        return took
