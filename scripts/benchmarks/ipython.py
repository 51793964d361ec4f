"""Sessions with IPython on, and Cellar as a Jupyter kernel, against ipykernel."""
import contextlib
import functools
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import cellar
from jupyter_client.manager import KernelManager

from . import jupyter, product
from .measure import REST_SECONDS, Report, medians_in_turn, seconds, side_by_side

# scripts/conda installs it, with today's IPython and ipykernel.
CURRENT = pathlib.Path(os.environ.get("CELLAR_PYTHONS", "/opt/cellar-pythons"), "lab/bin/python")
PYTHON = str(CURRENT) if CURRENT.exists() else sys.executable

PAUSE_SECONDS = 0.1
OURS, UNPROTECTED, THEIRS = "cellar-python", "unprotected", "peer"
VERSIONS = ("import IPython, ipykernel; print('  IPython', IPython.__version__,"
            "'and ipykernel', ipykernel.__version__)")


@contextlib.contextmanager
def installed_kernels() -> Iterator[None]:
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JUPYTER_DATA_DIR"] = folder
        subprocess.run([product.BIN / "cellar", "jupyter", "install", "--python", PYTHON],
                       check=True, stdout=subprocess.DEVNULL)
        kernels = pathlib.Path(folder, "kernels")
        unprotected = json.loads((kernels / OURS / "kernel.json").read_text())["argv"]
        unprotected.insert(unprotected.index("--"), "--no-protect")
        theirs = [PYTHON, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        for name, argv in (UNPROTECTED, unprotected), (THEIRS, theirs):
            (kernels / name).mkdir()
            (kernels / name / "kernel.json").write_text(
                json.dumps({"argv": argv, "display_name": name, "language": "python"}))
        os.chdir(tempfile.mkdtemp(dir=folder))
        try:
            yield
        finally:
            os.chdir(before)
            del os.environ["JUPYTER_DATA_DIR"]


def first_reply(name: str) -> float:
    """From the launch. Each kernel of Cellar's starts a supervisor and a template of its own."""
    manager = KernelManager(kernel_name=name)
    began = time.perf_counter()
    manager.start_kernel(stderr=subprocess.DEVNULL)
    client = manager.client()
    try:
        client.start_channels()
        if client.execute("1+1", reply=True, timeout=60)["content"]["status"] != "ok":
            raise RuntimeError(f"{name} cannot run a cell")
        return time.perf_counter() - began
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def first_result_when_ready(name: str) -> float:
    """The same after wait_for_ready(), which ends with 0.2 s of silence for any kernel."""
    began = time.perf_counter()
    with jupyter.start(name) as kernel:
        kernel.run("1+1")
        return time.perf_counter() - began


def paced_cells(*kernels: jupyter.Kernel) -> list[float]:
    """A person leaves a kernel idle before each cell."""
    return medians_in_turn(50, PAUSE_SECONDS, *(
        functools.partial(seconds, functools.partial(kernel.run, "x=1")) for kernel in kernels))


def new_session(client: cellar.Supervisor) -> float:
    time.sleep(REST_SECONDS)
    began = time.perf_counter()
    with cellar.Session(supervisor=client, interpreter=PYTHON, ipython=True) as session:
        session.run("1+1").check()
        return time.perf_counter() - began


def run(report: Report) -> None:
    subprocess.run([PYTHON, "-c", VERSIONS], check=True)
    with installed_kernels():
        ours, theirs, ours_ready, theirs_ready = medians_in_turn(
            9, 0.2, lambda: first_reply(OURS), lambda: first_reply(THEIRS),
            lambda: first_result_when_ready(OURS), lambda: first_result_when_ready(THEIRS))
        with jupyter.start(OURS) as kernel, jupyter.start(UNPROTECTED) as unprotected, \
                jupyter.start(THEIRS) as peer:
            cell, unprotected_cell, peers_cell = side_by_side(
                10, 50, lambda: kernel.run("x=1"), lambda: unprotected.run("x=1"),
                lambda: peer.run("x=1"))
            paced = paced_cells(kernel, peer)
            for each in kernel, peer:
                each.run("held = bytearray(b'x') * 500_000_000")
            paced_holding = paced_cells(kernel, peer)
    with product.serve() as supervisor, supervisor.client() as client:
        session = statistics.median(new_session(client) for _ in range(50))
    peers_name = jupyter.MAIN_PEER
    report.beats("new session to first result, with IPython", session, {peers_name: theirs}, 100)
    report.beats("a first Jupyter kernel, with IPython", ours, {peers_name: theirs}, 3)
    report.beats("the same, with wait_for_ready()", ours_ready, {peers_name: theirs_ready})
    report.beats("a protected Jupyter cell, at a person's pace", paced[0], {peers_name: paced[1]},
                 2.5)
    report.beats("the same, with 500 MB held", paced_holding[0], {peers_name: paced_holding[1]})
    report.beats("protected Jupyter cells, back to back", cell, {peers_name: peers_cell}, 2.5)
    report.beats("the same, with --no-protect", unprotected_cell, {peers_name: peers_cell}, 2.5)
