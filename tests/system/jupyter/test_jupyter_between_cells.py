"""What a kernel does while no cell runs."""
import os

import pytest

import processes
from harness import wait_until


@pytest.fixture(params=["--ipython", "--no-ipython"])
def kernel(request, start):
    return start(request.param)


def release(lab):
    with open(lab.workspace / "gate", "w"):
        pass


@pytest.fixture(autouse=True)
def gate(lab):
    os.mkfifo(lab.workspace / "gate")


def test_a_thread_reaches_the_page_as_it_writes(lab, kernel):
    cell = kernel.client.execute(
        "import threading\ndef work(): open('gate').read(); print('text'); display(6 * 7)\n"
        "threading.Thread(target=work).start()")
    kernel.finish(cell)
    release(lab)
    assert kernel.receive("iopub", cell)["content"]["text"] == "text\n"
    assert kernel.receive("iopub", cell)["content"]["data"] == {"text/plain": "42"}
    assert kernel.run("1").text() == ""


def test_a_task_runs_between_cells(lab, kernel):
    cell = kernel.client.execute(
        "import asyncio\nasync def work():\n"
        "    await asyncio.to_thread(lambda: open('gate').read())\n    print('done')\n"
        "task = asyncio.create_task(work())")
    kernel.finish(cell)
    release(lab)
    assert kernel.receive("iopub", cell)["content"]["text"] == "done\n"


def test_a_tasks_output_goes_to_its_own_cell(start):
    kernel = start()
    first = kernel.client.execute("import asyncio\ngo = asyncio.Event()\n"
                                  "async def work(): await go.wait(); print('mine')\n"
                                  "task = asyncio.create_task(work())")
    kernel.finish(first)
    assert kernel.run("go.set(); await task; print('later')").text() == "later\n"
    assert kernel.receive("iopub", first)["content"]["text"] == "mine\n"


def test_a_task_that_blocks_can_be_interrupted(lab, kernel):
    first = kernel.client.execute("import asyncio\nx = 1\nasync def spin():\n"
                                  "    await asyncio.to_thread(lambda: open('gate').read())\n"
                                  "    print('spinning')\n    while True: pass\n"
                                  "task = asyncio.create_task(spin())")
    kernel.finish(first)
    release(lab)
    kernel.receive("iopub", first)
    held_up = kernel.client.execute("x = 2")
    next(kind for kind, _ in kernel.published(held_up) if kind == "execute_input")
    kernel.manager.interrupt_kernel()
    assert kernel.finish(held_up).reply["status"] == "error"
    assert kernel.run("x").value == "1"


def test_an_interrupt_names_the_task_that_it_ends(kernel):
    cell = kernel.start("import asyncio\nasync def spin():\n    print('running')\n"
                        "    while True: pass\n"
                        "task = asyncio.create_task(spin())\nawait asyncio.sleep(100)")
    kernel.manager.interrupt_kernel()
    assert "has ended the task spin()" in kernel.finish(cell).text("stderr")


def test_tasks_outlast_a_new_current_loop(kernel):
    kernel.run("import asyncio\ngo = asyncio.Event()\ntask = asyncio.create_task(go.wait())")
    kernel.run("asyncio.set_event_loop(asyncio.new_event_loop())")
    assert kernel.run("go.set()\nawait task").value == "True"


def test_a_crash_between_cells_is_shown_at_once(lab, kernel):
    kernel.run("x = 1")
    cell = kernel.client.execute(
        "import ctypes, threading\ndef work(): open('gate').read(); ctypes.string_at(0)\n"
        "threading.Thread(target=work).start()")
    kernel.finish(cell)
    release(lab)
    text = kernel.receive("iopub", cell)["content"]["text"]
    assert "SIGSEGV" in text and "%undo" in text
    kernel.run("%undo")
    assert kernel.run("x").value == "1"


def test_prints_and_log_lines_keep_their_order(kernel):
    outcome = kernel.run("import logging\nfor i in range(500): print(i); logging.warning(i)")
    assert [part["name"] for part in outcome.all("stream")] == ["stdout", "stderr"] * 500


def test_an_idle_kernel_is_never_woken(kernel):
    kernel.run("import asyncio\ntask = asyncio.create_task(asyncio.sleep(1000))")
    pids = [kernel.process.pid, *processes.descendants(kernel.process.pid)]
    workers = [pid for pid in pids if processes.name(pid).startswith(("python", "jupyter"))]
    counts = []

    def has_been_still():
        counts.append([processes.status_kib(pid, "voluntary_ctxt_switches") for pid in workers])
        return len(counts) > 100 and counts[-1] == counts[-100]

    assert len(workers) > 1
    wait_until(has_been_still, "no process has run for a hundred polls")
