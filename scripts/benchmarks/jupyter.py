"""A Jupyter kernel, driven by Jupyter's own client."""
import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from jupyter_client.kernelspec import find_kernel_specs
from jupyter_client.manager import start_new_kernel

from .measure import REST_SECONDS, Report

MAIN_PEER = "ipykernel"


class Kernel:
    def __init__(self, manager: Any, client: Any) -> None:
        self.manager = manager
        self.client = client
        self.pid = int(manager.provisioner.pid)

    def run(self, code: str) -> None:
        reply = self.client.execute_interactive(code, output_hook=lambda _: None, allow_stdin=False)
        if reply["content"]["status"] != "ok":
            raise RuntimeError(reply["content"])

    def interrupt_seconds(self, code: str) -> float:
        """Interrupts the cell once it has printed."""
        times: list[float] = []

        def interrupt(message: Any) -> None:
            if message["msg_type"] == "stream" and not times:
                time.sleep(REST_SECONDS)
                times.append(time.perf_counter())
                self.manager.interrupt_kernel()

        self.client.execute_interactive(code, output_hook=interrupt)
        return time.perf_counter() - times[0]


def peers(report: Report) -> dict[str, str]:
    """The kernels to compare with, and their names in Jupyter."""
    if "xpython-raw" in find_kernel_specs():
        return {MAIN_PEER: "python3", "xeus-python": "xpython-raw"}
    report.skipped("xeus-python", "Jupyter knows no kernel xpython-raw")
    return {MAIN_PEER: "python3"}


@contextlib.contextmanager
def start(name: str = "python3") -> Iterator[Kernel]:
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # Only silences a warning.
    manager, client = start_new_kernel(kernel_name=name, stderr=subprocess.DEVNULL)
    try:
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
