"""Copies of a session that holds 500 MB, against a bare fork of the same process."""
import os
import time

from . import product
from .measure import (
    Report, as_size, median_of, median_seconds, parent_of, proc_bytes, seconds)

HOLDINGS = {
    "one array": "held = bytearray(b'x') * 500_000_000",
    "small objects": "held = [str(n).zfill(42) for n in range(4_800_000)]",
}
SAMPLES = 31
FORKS = 200

# Long enough for the last sample's process to have given back its memory.
REST_SECONDS = 0.1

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


def kernel_pids(connection: product.Connection) -> list[int]:
    return [row["pid"] for row in connection.ask("sessions")["sessions"]]


def footprint(connection: product.Connection, supervisor: product.Supervisor) -> int:
    """Of every session's kernel and keeper, and the supervisor, with their page tables."""
    kernels = kernel_pids(connection)
    others = [supervisor.pid, *map(parent_of, kernels)]
    return (sum(proc_bytes(pid, "smaps_rollup", "Pss") + proc_bytes(pid, "status", "VmPTE")
                for pid in kernels)
            + sum(proc_bytes(pid, "status", "RssAnon", "VmPTE") for pid in others))


def copying(report: Report, held: str) -> None:
    with product.serve() as supervisor:
        connection = supervisor.connect()
        session = connection.open()
        connection.run(session, HOLDINGS[held])

        def bare() -> float:
            return median_of(SAMPLES, lambda: float(connection.run(session, BARE_FORK)["result"]),
                             REST_SECONDS)

        def snapshot() -> float:
            began = time.perf_counter()
            taken = connection.ask("snapshot", session=session)["snapshot"]
            took = time.perf_counter() - began
            connection.ask("drop", session=session, snapshot=taken)
            return took

        floor = bare()
        report.within(f"snapshot, {held}", median_of(SAMPLES, snapshot, REST_SECONDS),
                      "a bare fork", floor, 2)
        report.within(f"a protected x=1, {held}", median_seconds(
            SAMPLES, lambda: connection.run(session, "x=1", protect=True), REST_SECONDS),
            "a bare fork", floor)
        taken = connection.ask("snapshot", session=session)["snapshot"]
        report.within(f"restore, {held}", median_seconds(
            SAMPLES, lambda: connection.ask("restore", session=session, snapshot=taken),
            REST_SECONDS), "a bare fork", floor, 3)


def forking(report: Report, held: str) -> None:
    with product.serve() as supervisor:
        connection = supervisor.connect()
        session = connection.open()
        connection.run(session, HOLDINGS[held])
        before = footprint(connection, supervisor)
        report.under(f"fork with its own files, {held}",
                     median_seconds(FORKS, lambda: connection.ask("fork", session=session)))
        report.under(f"{FORKS} idle forks add, {held}", footprint(connection, supervisor) - before,
                     10**9, as_size)


def protecting(report: Report) -> None:
    with product.serve() as supervisor:
        connection = supervisor.connect()
        session = connection.open(protect=True)

        def run(cells: int) -> list[float]:
            return [seconds(lambda: connection.run(session, "x=1")) for _ in range(cells)]

        def descriptors() -> int:
            time.sleep(REST_SECONDS)
            return sum(len(os.listdir(f"/proc/{pid}/fd"))
                       for pid in [supervisor.pid, *kernel_pids(connection)])

        run(100)
        opened, size = descriptors(), footprint(connection, supervisor)
        report.under("a protected x=1, empty session", sorted(run(1000))[500])
        report.under("descriptors gained in 1,000 protected cells", descriptors() - opened, 1, str)
        report.under("memory gained in them", footprint(connection, supervisor) - size, 2**20,
                     as_size)


def run(report: Report) -> None:
    for held in HOLDINGS:
        copying(report, held)
        forking(report, held)
    protecting(report)
