"""Bash sessions, against starting a bash for each command."""
import shutil
import subprocess
import time

from . import product
from .measure import REST_SECONDS, Report, median_of, median_seconds

BASH = [shutil.which("bash") or "bash", "-c", ":"]
BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev",
         "--tmpfs", "/tmp"]
NEW_SESSION = "new sandboxed session to first result"


def command_seconds(argv: list[str], rest: float = 0) -> float:
    return median_seconds(50, lambda: subprocess.run(argv, check=True), rest)


def first_result(connection: product.Connection) -> float:
    began = time.perf_counter()
    session = connection.open(kernel="bash")
    connection.run(session, ":")
    took = time.perf_counter() - began
    connection.ask("close", session=session)
    return took


def run(report: Report) -> None:
    with product.serve() as supervisor:
        connection = supervisor.connect()
        opened = connection.ask("open", kernel="bash")
        report.better("round trip of a builtin",
                      median_seconds(5000, lambda: connection.run(opened["session"], ":")),
                      "bash -c", command_seconds(BASH), 4)
        if opened["isolation"] != "namespaces":
            report.skipped(NEW_SESSION, "this machine allows no namespaces")
        elif not shutil.which(BWRAP[0]):
            report.skipped(NEW_SESSION, "bwrap is not installed")
        else:
            report.better(NEW_SESSION,
                          median_of(50, lambda: first_result(connection), REST_SECONDS),
                          "bwrap", command_seconds(BWRAP + BASH, REST_SECONDS), 1)
