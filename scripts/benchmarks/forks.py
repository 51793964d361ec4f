"""The CPU time that many live forks of one session cost, which must be linear in their number."""
import contextlib
import os
import pathlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from . import product
from .measure import Report
from .scale import LINEAR

COUNTS = [100, 200, 400, 800, 1000]
IDLE_SECONDS = 2
# A build that is this far from linear would swamp the machine at the next count.
RUNAWAY = 3


class Costs(NamedTuple):
    """CPU seconds, in the supervisor and all its descendants."""
    making: float
    idling: float
    closing: float


def with_descendants(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from with_descendants(int(child))


def cpu_seconds(root: int) -> float:
    """Of a process tree, including the processes that it has reaped."""
    total = 0.0
    for pid in with_descendants(root):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            folder = pathlib.Path(f"/proc/{pid}")
            reaped_ticks = (folder / "stat").read_text().rpartition(")")[2].split()[13:15]
            total += sum(map(int, reaped_ticks)) / os.sysconf("SC_CLK_TCK")
            # In nanoseconds. Most of these processes have run for less than a tick.
            total += int((folder / "schedstat").read_text().split()[0]) / 1e9
    return total


def measure(count: int) -> Costs:
    with product.serve() as supervisor, contextlib.closing(supervisor.connect()) as connection:
        parent = connection.open()
        connection.run(parent, "x = 1")
        start = cpu_seconds(supervisor.pid)
        forks = []
        for _ in range(count):
            forks.append(connection.ask("fork", session=parent)["session"])
            connection.run(forks[-1], "x += 1")
        made = cpu_seconds(supervisor.pid)
        time.sleep(IDLE_SECONDS)
        idled = cpu_seconds(supervisor.pid)
        for fork in forks:
            connection.send("close", session=fork)
        for _ in forks:
            connection.response()
        return Costs(made - start, idled - made, cpu_seconds(supervisor.pid) - idled)


def run(report: Report) -> None:
    first = 0.0
    for count in COUNTS:
        costs = measure(count)
        first = first or sum(costs) / count
        report.within(f"CPU for {count:,} live forks", sum(costs),
                      f"{count // COUNTS[0]} times {COUNTS[0]}", count * first, LINEAR)
        report.under("  to make them, and run a cell in each", costs.making)
        report.under(f"  to leave them idle for {IDLE_SECONDS} s", costs.idling)
        report.under("  to close them all at once", costs.closing)
        if sum(costs) > RUNAWAY * count * first:
            report.skipped("more forks", "the cost is far from linear")
            break
