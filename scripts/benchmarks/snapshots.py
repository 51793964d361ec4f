"""Copies of a session that holds 500 MB, against a bare fork of the same process."""
import os
import time

from . import product
from .copying import Kernel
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
        kernel = Kernel(supervisor, HOLDINGS[held])
        floor = median_of(SAMPLES, kernel.bare_fork, REST_SECONDS)
        for what, sampler, target in [("snapshot", kernel.snapshot, 2),
                                      ("a protected x=1 after a pause", kernel.protected_cell, 0),
                                      ("restore", kernel.restore, 3)]:
            report.within(f"{what}, {held}", median_of(SAMPLES, sampler, REST_SECONDS),
                          "a bare fork", floor, target)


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
