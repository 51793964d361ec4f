"""Processes beside the kernel, against starting them with nothing in between."""
import itertools
import os
import shutil
import subprocess
import sys

from . import product
from .measure import Report, side_by_side

TRUE = shutil.which("true") or "/bin/true"
# This program has imported much, which makes its own fork slow.
BARE_FORKS = f"""
import os, sys
for _ in sys.stdin.buffer:
    if (pid := os.fork()) == 0:
        os.execv({TRUE!r}, ["true"])
    os.waitpid(pid, 0)
    os.write(1, b"\\n")
"""


def spawn_to_end(connection: product.Connection, session: str, run: str, **fields: object) -> None:
    connection.send("spawn", session=session, run=run, **fields)
    connection.send("attach", session=session, run=run)
    connection.response()
    connection.response()


def run(report: Report) -> None:
    with product.serve() as supervisor, subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", BARE_FORKS], bufsize=0, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE) as forker:
        connection = supervisor.connect()
        session, runs = connection.open(), map(str, itertools.count())

        def bare_fork() -> None:
            assert forker.stdin and forker.stdout
            forker.stdin.write(b"\n")
            forker.stdout.read(1)

        piped, in_terminal, forked, spawned = side_by_side(
            10, 50, lambda: spawn_to_end(connection, session, next(runs), argv=[TRUE]),
            lambda: spawn_to_end(connection, session, next(runs), argv=[TRUE], pty={}), bare_fork,
            lambda: os.waitpid(os.posix_spawn(TRUE, ["true"], os.environ), 0))
        report.within("spawn of true, to its end", piped, "a bare Python's fork and exec",
                      forked, 2)
        report.within("", piped, "posix_spawn", spawned)
        report.within("the same in a terminal", in_terminal, "that fork and exec", forked)
