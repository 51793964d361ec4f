"""The `checkpoint` request beside git, and what the extra hop costs a durable session."""
import os
import pathlib
import statistics
import subprocess
import tempfile

from . import product
from .measure import Report, median_seconds, seconds

FILES = 10_000
FOLDERS = 100
ROUNDS = 21
CELLS = 2000


def against_git(report: Report, connection: product.Connection, root: pathlib.Path) -> None:
    tree = root / "tree"
    paths = [tree / f"folder{n % FOLDERS}" / f"file{n}.txt" for n in range(FILES)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(os.urandom(500).hex())
    env = {"PATH": os.environ["PATH"], "GIT_DIR": str(root / "git"), "GIT_WORK_TREE": str(tree)}
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    session = connection.open(workspace=str(tree))

    def commit() -> None:
        for words in (["add", "-A"], ["commit", "-qm", "change"]):
            subprocess.run(git + words, env=env, cwd=tree, check=True)

    def checkpoint() -> None:
        connection.ask("checkpoint", session=session)

    subprocess.run(git + ["init", "-q"], env=env, check=True)
    report.better("the first checkpoint of 10,000 files", seconds(checkpoint),
                  "git", seconds(commit))
    os.sync()
    ours, theirs = [], []
    for path in paths[:ROUNDS]:
        path.write_text("changed")
        ours.append(seconds(checkpoint))
        theirs.append(seconds(commit))
    report.better("the next, with one changed", statistics.median(ours),
                  "git", statistics.median(theirs), 1)
    connection.ask("close", session=session)


def round_trip(connection: product.Connection, durable: bool) -> float:
    session = connection.open(session="bench", durable=durable)
    try:
        return median_seconds(CELLS, lambda: connection.run(session, "x=1"))
    finally:
        connection.ask("close", session=session)


def run(report: Report) -> None:
    # Not in /tmp, which may be memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        with product.serve(parent=root) as supervisor:
            connection = supervisor.connect()
            against_git(report, connection, pathlib.Path(root))
            report.within("round trip of x=1, durable", round_trip(connection, True),
                          "an ordinary session's", round_trip(connection, False))
