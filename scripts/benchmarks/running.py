"""Cells on a live Python session: round trips, output and interrupts."""
import contextlib
import statistics
import subprocess
import sys
import time

import cellar

from . import floors, jupyter, product
from .measure import (
    REST_SECONDS, Report, as_size, median_of, median_seconds, proc_bytes, side_by_side)

PRINTS = "for n in range(100_000): print(n)"
FLOOD = 'print("x" * 200_000_000)'
BUSY = 'print("busy", flush=True)\nwhile True: pass'

Peers = dict[str, jupyter.Kernel]


def round_trips(report: Report, supervisor: product.Supervisor, session: cellar.Session,
                peers: Peers) -> None:
    report.beats("round trip of x=1", median_seconds(5000, lambda: session.run("x=1")),
                 {peer: median_seconds(300, lambda: kernel.run("x=1"))
                  for peer, kernel in peers.items()}, 15)
    with floors.relay() as relay, contextlib.closing(supervisor.connect()) as raw:
        name = raw.open()
        ours, floor = side_by_side(20, 500, lambda: raw.run(name, "x=1"),
                                   lambda: relay.run(name, "x=1"))
        report.within("the same on the raw socket", ours, "a bare relay", floor, 2)


def output(report: Report, what: str, code: str, target: float, session: cellar.Session,
           peers: Peers) -> None:
    ours = median_seconds(7, lambda: session.run(code, on_event=lambda _: None).check())
    report.beats(what, ours, {peer: median_seconds(3, lambda: kernel.run(code))
                              for peer, kernel in peers.items()}, target)
    report.within("the same", ours, "Python into /dev/null",
                  median_of(7, lambda: floors.plain_python_seconds(code)))


def interrupt_seconds(session: cellar.Session) -> float:
    times: list[float] = []

    def interrupt(_: cellar.Event) -> None:
        if not times:
            time.sleep(REST_SECONDS)
            times.append(time.perf_counter())
            session.interrupt()

    if session.run(BUSY, on_event=interrupt).exit_code != 130:
        raise RuntimeError("the cell was not interrupted")
    return time.perf_counter() - times[0]


def interrupts(report: Report, client: cellar.Supervisor) -> None:
    """Not against xeus-python, which does not answer one."""
    ours, theirs = [], []
    for _ in range(7):
        with cellar.Session(supervisor=client) as session:
            ours.append([interrupt_seconds(session) for _ in range(4)])
        with jupyter.start() as kernel:
            theirs.append([kernel.interrupt_seconds(BUSY) for _ in range(4)])
    for what, part, target in ("interrupting a busy loop", slice(1), 30), (
            "the same again, in that session", slice(1, None), 0):
        here, there = (statistics.median(took for times in rounds for took in times[part])
                       for rounds in (ours, theirs))
        report.beats(what, here, {jupyter.MAIN_PEER: there}, target)


def command(report: Report, supervisor: product.Supervisor) -> None:
    def quietly(*argv: object) -> None:
        subprocess.run(list(map(str, argv)), check=True, stdout=subprocess.DEVNULL)

    ours, theirs = side_by_side(
        10, 10,
        lambda: quietly(product.BIN / "cellar", "--home", supervisor.home, "exec", "-s", "live",
                        "1+1"),
        lambda: quietly(sys.executable, "-c", "1+1"))
    report.better("cellar exec -s NAME '1+1'", ours, "python3 -c '1+1'", theirs, 3)


def run(report: Report) -> None:
    with contextlib.ExitStack() as stack:
        supervisor = stack.enter_context(product.serve())
        session = cellar.Session(supervisor=stack.enter_context(supervisor.client()))
        peers = {peer: stack.enter_context(jupyter.start(name))
                 for peer, name in jupyter.peers(report).items()}
        round_trips(report, supervisor, session, peers)
        output(report, "100,000 print calls", PRINTS, 2, session, peers)
        output(report, FLOOD, FLOOD, 10, session, peers)
        report.under("the supervisor's peak memory meanwhile",
                     proc_bytes(supervisor.pid, "status", "VmHWM"), 64 * 2**20, as_size)
        interrupts(report, session.supervisor)
        command(report, supervisor)
