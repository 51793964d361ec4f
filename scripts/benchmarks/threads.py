"""Copies of a kernel with 16 threads, against its bare fork, and against a kernel with one."""
from . import product
from .copying import Kernel
from .measure import Report, medians_in_turn
from .snapshots import HOLDINGS, REST_SECONDS, SAMPLES

THREADS = 16
TARGET = 1.5

# They wait for work, as a pool's do between cells.
START = f"""
import os, queue, threading
jobs, done = queue.SimpleQueue(), queue.SimpleQueue()
for _ in range({THREADS - 1}):
    threading.Thread(target=lambda: done.put(jobs.get()), daemon=True).start()
"""
FINISH = f"[jobs.put(1) or done.get(timeout=10) for _ in range({THREADS - 1})]"


def copying(report: Report, held: str, setup: str) -> None:
    with product.serve() as supervisor:
        many = Kernel(supervisor, setup + START)
        one = Kernel(supervisor, setup + "\nimport os, queue, threading")
        # A snapshot only stops the threads. The other two also start them in the copy.
        for what, sample in [("snapshot", Kernel.snapshot), ("fork", Kernel.fork),
                             ("restore", Kernel.restore)]:
            ours, floor, single = medians_in_turn(
                SAMPLES, REST_SECONDS, lambda: sample(many), many.bare_fork, lambda: sample(one))
            report.within(f"{what}, {THREADS} threads, {held}", ours, "a bare fork", floor, TARGET)
            report.within("", ours, "one thread", single)
        # A copy that had fallen back to one thread would have been quicker, and fails here.
        many.run(FINISH)


def run(report: Report) -> None:
    copying(report, "500 MB", HOLDINGS["one array"])
    copying(report, "empty", "")
