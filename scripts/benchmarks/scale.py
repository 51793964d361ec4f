"""What more of everything costs: sessions, neighbours, code, output and requests in flight."""
import contextlib
import json
import statistics
import subprocess
import threading
import time
from collections.abc import Callable

import cellar

from . import floors, product
from .measure import Report, as_size, proc_bytes, seconds, side_by_side
from .starting import bytes_each, open_many

FEW, MANY = 200, 2000
# Ten times the work may take this many times as long, for each piece, and still be called linear.
LINEAR = 1.5
FLOOD = 'while True: print("x" * 100_000)'


def many_sessions(report: Report) -> None:
    with (product.serve() as crowded, crowded.client() as client,
          product.serve() as empty, empty.client() as other):
        among, alone = open_many(client, 1)[0], open_many(other, 1)[0]
        at_first = proc_bytes(crowded.pid, "status", "RssAnon")
        sessions: list[cellar.Session] = []
        times, sizes = [], []
        for count in FEW, MANY:
            sessions += open_many(client, count - FEW - len(sessions))
            times.append(seconds(lambda: sessions.extend(open_many(client, FEW))) / FEW)
            grown = proc_bytes(crowded.pid, "status", "RssAnon") - at_first
            sizes.append(bytes_each(client) + grown / count)
            # Linux itself slows down as processes are added, so the target is set against that.
            if floor := floors.namespaces_seconds(FEW):
                report.within(f"opening each of the last {FEW} of {count:,}", times[-1],
                              "a bare fork into namespaces", floor, 2.5)
        report.within("the second of those", times[1], "the first", times[0])
        report.within(f"memory for each of {MANY:,} sessions", sizes[1], f"each of {FEW}",
                      sizes[0], LINEAR, as_size)
        ours, theirs = side_by_side(40, 250, lambda: among.run("x=1"), lambda: alone.run("x=1"))
        report.within(f"round trip among {MANY:,} live sessions", ours, "alone", theirs, 1.2)


def slowest_percent(session: cellar.Session) -> float:
    samples = [seconds(lambda: session.run("x=1")) for _ in range(5000)]
    return statistics.quantiles(samples, n=100)[98]


def flooding_neighbour(report: Report) -> None:
    quiet, loud = [], []
    with (product.serve() as supervisor, supervisor.client() as client,
          contextlib.closing(supervisor.connect()) as other):
        session, neighbour = cellar.Session(supervisor=client), other.open()
        for _ in range(5):
            quiet.append(slowest_percent(session))
            other.send("execute", session=neighbour, code=FLOOD)
            time.sleep(0.1)
            loud.append(slowest_percent(session))
            client.request("interrupt", session=neighbour)
            if other.read()["omitted"]["stdout"] == 0:
                raise RuntimeError("the neighbour did not flood")
    report.within("p99 round trip beside a flood of output", statistics.median(loud), "quiet",
                  statistics.median(quiet), 5)


def growth(report: Report, what: str, usual: int, work: Callable[[int], object]) -> None:
    small, large = side_by_side(7, 1, lambda: work(usual), lambda: work(10 * usual))
    report.within(f"{10 * usual:,} {what}", large, f"ten times {usual:,}", 10 * small, LINEAR)


def pipeline(connection: product.Connection, session: str, depth: int) -> None:
    def send() -> None:
        for _ in range(depth):
            connection.send("execute", session=session, code="x=1")

    sender = threading.Thread(target=send)
    sender.start()
    for _ in range(depth):
        connection.response()
    sender.join()


def update_displays(supervisor: product.Supervisor, count: int) -> None:
    code = (f"for handle in [display(n, display_id=True) for n in range({count})]:\n"
            "    handle.update('done')")
    notebook = supervisor.home / "displays.ipynb"
    notebook.write_text(json.dumps({"cells": [{"cell_type": "code", "source": code}]}))
    subprocess.run([product.BIN / "cellar", "--home", supervisor.home, "run", notebook, "-o", "-"],
                   check=True, stdout=subprocess.DEVNULL)


def run(report: Report) -> None:
    with product.serve() as supervisor, contextlib.closing(supervisor.connect()) as raw:
        name = raw.open()
        growth(report, "lines of code", 1000, lambda size: raw.run(name, "x = [1, 2]\n" * size))
        growth(report, "characters of output", 100_000,
               lambda size: raw.run(name, f"print('x' * {size})", stream=True))
        growth(report, "pipelined cells", 1000, lambda size: pipeline(raw, name, size))
        growth(report, "displays updated in cellar run -o", 1000,
               lambda size: update_displays(supervisor, size))
    flooding_neighbour(report)
    many_sessions(report)
