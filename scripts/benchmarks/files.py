"""What tracking costs a cell, and what an isolated fork costs, in a workspace of 50,000 files."""
import contextlib
import functools
import os
import pathlib
import tempfile
import time

from . import product
from .measure import REST_SECONDS, Report, as_size, medians_in_turn, seconds, side_by_side
from .scale import LINEAR

FOLDERS, FILES_IN_FOLDER, FILE_BYTES = 2500, 20, 1000
WRITE = "open('0/0/0', 'a').write('x')"


def fill(workspace: pathlib.Path) -> None:
    for number in range(FOLDERS):
        folder = workspace / str(number % 50) / str(number // 50)
        folder.mkdir(parents=True)
        for name in range(FILES_IN_FOLDER):
            (folder / str(name)).write_bytes(os.urandom(FILE_BYTES))


def disk_bytes(folder: pathlib.Path) -> int:
    return sum(os.lstat(os.path.join(parent, name)).st_blocks * 512
               for parent, folders, files in os.walk(folder) for name in folders + files)


def track(report: Report, connection: product.Connection, workspace: str) -> None:
    plain = connection.open(workspace=workspace)
    began = time.perf_counter()
    tracked = connection.open(workspace=workspace, track_files=True)
    connection.run(tracked, "1")
    report.under("a tracked session, to its first result", time.perf_counter() - began)
    for what, code, limit in ("changes nothing", "1", 0.001), ("changes a file", WRITE, 0.01):
        without, with_tracking = side_by_side(
            10, 30, *(functools.partial(connection.run, session, code)
                      for session in (plain, tracked)))
        report.under(f"tracking adds to a cell that {what}", with_tracking - without, limit)
    connection.run(tracked, "import shutil; shutil.rmtree('1')", protect=True)
    report.under("undo, with 1,000 deleted files",
                 seconds(lambda: connection.ask("undo", session=tracked, files=True)))
    for session in plain, tracked:
        connection.ask("close", session=session)


def fork_once(connection: product.Connection, parent: str, **fields: object) -> float:
    began = time.perf_counter()
    fork = connection.ask("fork", session=parent, **fields)["session"]
    taken = time.perf_counter() - began
    connection.ask("close", session=fork)
    return taken


def open_and_close(supervisor: product.Supervisor, connection: product.Connection, parent: str,
                   count: int) -> tuple[float, int]:
    """The seconds that this takes, and the bytes that the forks add to the disk."""
    forks: list[str] = []
    before = disk_bytes(supervisor.home)
    taken = seconds(lambda: forks.extend(
        connection.ask("fork", session=parent, isolate=True)["session"] for _ in range(count)))
    added = disk_bytes(supervisor.home) - before
    return taken + seconds(lambda: [connection.ask("close", session=f) for f in forks]), added


def isolate(report: Report, supervisor: product.Supervisor, connection: product.Connection,
            workspace: str) -> None:
    parent = connection.open(workspace=workspace)
    connection.run(parent, "x = 1")
    report.under("the first isolated fork", fork_once(connection, parent, isolate=True))
    shared, isolated = medians_in_turn(
        40, REST_SECONDS, lambda: fork_once(connection, parent, files=False),
        lambda: fork_once(connection, parent, isolate=True))
    report.within("a later isolated fork", isolated, "a fork without files", shared, 3)
    hundred, added = open_and_close(supervisor, connection, parent, 100)
    report.under("disk for 100 isolated forks", added, 50e6, as_size)
    thousand, _ = open_and_close(supervisor, connection, parent, 1000)
    report.within("1,000 opened, and then closed", thousand, "10 times 100", 10 * hundred, LINEAR)


def run(report: Report) -> None:
    with (tempfile.TemporaryDirectory(prefix="cellar-") as workspace,
          product.serve() as supervisor, contextlib.closing(supervisor.connect()) as connection):
        fill(pathlib.Path(workspace))
        track(report, connection, workspace)
        isolate(report, supervisor, connection, workspace)
