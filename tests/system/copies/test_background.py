"""Background runs: cells that run in a copy of the kernel."""
import pytest

import probes
import processes
from common import ENDLESS, UNINTERRUPTIBLE, awaiting
from copying import (
    SEGFAULT, await_copies, await_file, background, every_isolation, filling, guards, restore,
    snapshot, stall_next_copy)
from harness import fails, ok, wait_until

CREEPING = """
import mmap, os, time
open('began', 'w').close()
while not os.path.exists('go'):
    mmap.mmap(-1, 4096)[0] = 1
    time.sleep(0.01)"""

GROWING = """
import time
blocks = []
for _ in range(1000):
    blocks.append(b'x' * (1 << 20))
    time.sleep(0.005)"""


def detaching(sleeper):
    return f"import subprocess\nsubprocess.run('setsid {sleeper.command} &', shell=True)\n"


@pytest.mark.parametrize("code, error, state, exit_code", [
    ("1 / 0", "exception", "exited", 1),
    ("raise SystemExit(3)", "exit_status", "exited", 3),
    ("input()", "exception", "exited", 1),
    ("import os; os._exit(4)", "kernel_died", "exited", 4),
    (SEGFAULT, "kernel_died", "killed", 139),
])
def test_its_failure_is_its_own(session, code, error, state, exit_code):
    ok(session.run("x = 1"))
    ended = fails(session.ask("attach", run=background(session, code, stdin=True)), error)
    assert (ended["state"], ended["exit_code"], ended["generation"]) == (state, exit_code, 1)
    assert session.value("x") == "1"


@pytest.mark.parametrize("code", [ENDLESS, UNINTERRUPTIBLE])
def test_it_has_a_watchdog(lab, code):
    session = lab.serve(config="[limits]\ngrace = 0.2").open()
    ended = fails(session.ask("attach", run=background(session, code, timeout=0.1)), "timeout")
    assert (ended["exit_code"], ended["generation"]) == (124, 1)


def test_its_output_is_capped(client):
    session = client.open(max_output=100)
    ended = ok(session.ask("attach", run=background(session, "print('x' * 99_999)")))
    assert ended["omitted"]["stdout"] == 99_900
    assert len(client.streamed()) <= 200


@every_isolation
def test_cancel_ends_all_its_descendants_and_only_those(lab, isolation):
    session = probes.start(probes.serve(lab, isolation), isolation)
    own, doomed, sibling = (processes.Sleeper() for _ in range(3))
    ok(session.run(detaching(own)))
    run = background(session, "print('start')\n" + detaching(doomed) + UNINTERRUPTIBLE)
    background(session, detaching(sibling) + ENDLESS)
    wait_until(lambda: all(s.is_running() for s in (own, doomed, sibling)), "all three start")
    ok(session.ask("cancel", run=run))
    assert doomed.is_gone() and own.is_running() and sibling.is_running()
    ended = fails(session.ask("attach", run=run), "aborted", "cancelled")
    assert (ended["state"], ended["stdout"]) == ("killed", "start\n")
    ok(session.ask("cancel", run=run))
    ok(session.ask("close"))
    assert own.is_gone() and sibling.is_gone()


def test_what_it_started_ends_with_it(session):
    sleeper = processes.Sleeper()
    ok(session.ask("attach", run=background(session, detaching(sleeper))))
    assert sleeper.is_gone()


def test_it_writes_out_its_own_files_and_not_again_what_the_session_wrote(lab, session):
    ok(session.run("import tempfile\nscratch = tempfile.TemporaryDirectory(dir='.')\n"
                   "log = open('log', 'a')\nlog.write('once ')"))
    ok(session.ask("attach", run=background(session, "f = open('own', 'w'); f.write('all')")))
    ok(session.run("log.close()\nlog = open('log', 'a')\nlog.write('only')"))
    ok(session.ask("attach", run=background(session, "pass")))
    assert session.value("import os; log.close(); os.path.isdir(scratch.name)") == "True"
    assert [(lab.workspace / name).read_text() for name in ("log", "own")] == ["once only", "all"]


def test_it_says_what_its_copy_lacks(session):
    ok(session.run("import threading\nthreading.Timer(100, print).start()"))
    assert guards(ok(session.ask("attach", run=background(session, "1")))) == ["threads"]


def test_sixteen_run_at_once(session):
    runs = [background(session, ENDLESS) for _ in range(16)]
    fails(session.ask("execute", code="1", background=True, run="late"), "limit", "16")
    ok(session.ask("cancel", run=runs[0]))
    assert ok(session.ask("attach", run=background(session, "1", run="late")))["result"] == "1"


def test_it_outlasts_an_interrupt_a_restore_and_a_crash_of_the_kernel(lab, session):
    taken = snapshot(session)
    run = background(session, awaiting("go") + "'done'")
    cell = session.start_running(ENDLESS)
    ok(session.ask("interrupt"))
    fails(session.finish(cell), "interrupted")
    fails(session.run(SEGFAULT), "kernel_died")
    restore(session, taken)
    lab.write("go", "")
    assert ok(session.ask("attach", run=run))["result"] == "'done'"


def test_a_shutdown_answers_those_who_follow_it(supervisor, session):
    run = background(session, "print()\n" + ENDLESS)
    attached = session.client.send("attach", session=session.name, run=run)
    assert session.client.frame(attached)["type"] == "stream"
    assert supervisor.stop() == 0
    fails(session.finish(attached), "shutting_down")


def test_one_cancelled_while_its_copy_is_made_never_runs(lab, supervisor, session):
    stall_next_copy(session)
    sent = session.start("open('ran', 'w')", background=True, run="job")
    await_file(lab, "stalled")
    ok(session.ask("cancel", run="job"))
    lab.write("go", "")
    fails(session.finish(sent), "aborted", "cancelled")
    await_copies(supervisor, 0)
    assert not (lab.workspace / "ran").exists()


@pytest.mark.measures_memory
def test_it_counts_toward_the_sessions_memory(client):
    session = client.open(memory_mb=150)
    ok(session.run(filling(80)))
    run = background(session, filling(100, "more") + ENDLESS)
    fails(session.ask("attach", run=run), "out_of_memory")
    assert session.value("len(block) >> 20") == "80"


@pytest.mark.measures_memory
def test_a_child_that_has_yet_to_exec_does_not_count_the_kernels_memory_again(client):
    session = client.open(memory_mb=150)
    ok(session.run(filling(80)))
    # posix_spawn() uses vfork(), and the actions keep each child from its exec for a while.
    ok(session.run("import os\nactions = [(os.POSIX_SPAWN_OPEN, 9, '/dev/null', 0, 0)] * 500\n"
                   "for _ in range(500):\n"
                   "    os.waitpid(os.posix_spawn('/bin/true', ['true'], {}, file_actions=actions),"
                   " 0)"))


@pytest.mark.measures_memory
def test_a_cell_that_grows_a_little_does_not_pay_for_a_run_that_grows_a_lot(lab, client):
    session = client.open(memory_mb=150, workspace=str(lab.workspace))
    ok(session.run(filling(80)))
    run = background(session, awaiting("began") + filling(100, "more") + ENDLESS)
    cell = session.start(CREEPING)
    fails(session.ask("attach", run=run), "out_of_memory", "memory_mb at 150")
    lab.write("go", "")
    ok(session.finish(cell))
    assert session.value("len(block) >> 20") == "80"


@pytest.mark.measures_memory
def test_the_kernel_does_not_pay_for_a_run_that_is_too_large_when_first_seen(client):
    session = client.open(memory_mb=150)
    ok(session.run(filling(80) + f"""
import os
os.register_at_fork(after_in_child=lambda: exec({filling(100, "more")!r}, globals()))"""))
    run = background(session, ENDLESS)
    assert session.value("len(block) >> 20") == "80"
    fails(session.ask("attach", run=run), "out_of_memory")


@pytest.mark.measures_memory
def test_a_run_that_grows_a_little_does_not_pay_for_a_cell_that_grows_a_lot(lab, client):
    session = client.open(memory_mb=150, workspace=str(lab.workspace))
    run = background(session, CREEPING)
    await_file(lab, "began")
    fails(session.run(GROWING), "out_of_memory")
    lab.write("go", "")
    ok(session.ask("attach", run=run))


@pytest.mark.measures_memory
def test_a_cell_and_a_run_that_both_grow_cannot_each_leave_it_to_the_other(client):
    session = client.open(memory_mb=150)
    run = background(session, GROWING)
    fails(session.run(GROWING), "out_of_memory")
    fails(session.ask("attach", run=run), "out_of_memory")
