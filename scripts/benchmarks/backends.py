"""A cell on a live session, against one command through the same engine.

The engines are those of the tests, which scripts/engines installs.
"""
import contextlib
import importlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import product
from .measure import Report, median_seconds

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/system/support"))
engines = importlib.import_module("engines")


@contextlib.contextmanager
def connect(engine: Any) -> Iterator[product.Connection]:
    home = engine.root / "state"
    config = engine.write("bench.conf", f"[backend.b]\n{engine.section}\n"
                                        "[kernel.far]\nlanguage = python\nbackend = b\n")
    argv = [engine.prefix / "bin/supervisor", "--listen", "--home", home, "--config", config]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, env=engine.env, cwd=engine.root,
                          **engine.identity) as process:
        try:
            if not any(b"serving" in line for line in process.stderr or []):
                raise RuntimeError("the supervisor did not start")
            with engine.as_user():
                connection = product.Supervisor(process.pid, home).connect()
            yield connection
        finally:
            process.terminate()


def measure(report: Report, name: str, kind: Any, peer: str,
            command: Callable[[Any], list[object]]) -> None:
    what = f"round trip of x=1, {name}"
    try:
        with kind() as engine, connect(engine) as connection:
            session = connection.open(kernel="far")
            argv = command(engine)
            report.better(what, median_seconds(2000, lambda: connection.run(session, "x=1")),
                          peer, median_seconds(15, lambda: engine.run(*argv)), 20)
            first = median_seconds(5, lambda: connection.run(connection.open(kernel="far"), "1"))
            report.under(f"new session to first result, {name}", first)
    except engines.Unavailable as reason:
        report.skipped(what, str(reason))


def run(report: Report) -> None:
    measure(report, "ssh", engines.Ssh, "ssh host true", lambda ssh: list(ssh.one_command))
    measure(report, "Podman", engines.Podman, "podman exec",
            lambda podman: [podman.podman, "exec", podman.leftovers()[0], "true"])
