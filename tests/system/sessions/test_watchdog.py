"""Hangs and deaths end in an answer that names the cause."""
import os
import signal

import pytest

import common
import processes
from common import ENDLESS, UNINTERRUPTIBLE
from harness import fails, ok, wait_until
from processes import Sleeper


@pytest.fixture
def impatient(lab):
    return lab.serve(config="[limits]\ngrace = 0.2\n")


def test_a_timeout_keeps_output_and_variables(supervisor, session):
    response = session.run("x = 1\nprint('so far')\nwhile True: pass", timeout=0.5)
    fails(response, "timeout", "0.5")
    assert (response["stdout"], response["exit_code"]) == ("so far\n", 124)
    assert (response["interrupted"], response["generation"]) == (True, 1)
    assert response["usage"]["wall_s"] >= 0.5
    assert session.value("x") == "1"
    assert common.counts(supervisor) == {
        "cells": 2, "timeouts": 1, "crashes": 0, "replaced_frames": 0}


def test_interrupts_work_whatever_signals_were_inherited(lab):
    def deafen():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    supervisor = lab.serve(preexec_fn=deafen)
    session = supervisor.open()
    cell, queued = session.start_running(ENDLESS), session.start("2")
    ok(supervisor.connect().ask("interrupt", session=session.name))
    response = fails(session.finish(cell), "interrupted")
    assert (response["exit_code"], response["generation"]) == (130, 1) and response["interrupted"]
    assert ok(session.finish(queued))["result"] == "2"


def test_an_interrupt_ends_foreground_children_only(session):
    earlier, foreground = Sleeper(), Sleeper()
    ok(session.run(f"import os, subprocess\nchild = subprocess.Popen({earlier.argv})"))
    cell = session.start(f"os.system({foreground.command!r})")
    wait_until(foreground.is_running, "the child starts")
    ok(session.ask("interrupt"))
    assert fails(session.finish(cell), "interrupted")["generation"] == 1
    wait_until(foreground.is_gone, "the child ends")
    assert session.value("child.poll() is None") == "True"


@pytest.mark.parametrize("code", [
    UNINTERRUPTIBLE,
    "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n" + ENDLESS,
    "import time\nwhile True:\n    try: time.sleep(9)\n    except KeyboardInterrupt: pass",
], ids=["in C", "ignoring", "catching"])
def test_a_cell_that_will_not_stop_is_killed(impatient, code):
    session, other, sleeper = impatient.open(), impatient.open(), Sleeper()
    ok(session.run(f"import subprocess\nc = subprocess.Popen({sleeper.argv}, start_new_session=1)"))
    cell, queued = session.start("print('so far')\n" + code, timeout=0.5), session.start("1")
    assert other.value("1") == "1"
    response = fails(session.finish(cell), "timeout", "variables are lost")
    assert (response["stdout"], response["exit_code"]) == ("so far\n", 124)
    assert response["generation"] == fails(session.finish(queued), "aborted")["generation"] == 2
    assert sleeper.is_gone()
    assert session.value("'c' in globals()") == "False"


def test_a_stopped_kernel_still_times_out(session):
    os.kill(common.pid_of(session), signal.SIGSTOP)
    assert fails(session.run(ENDLESS, timeout=0.1), "timeout")["generation"] == 1


@pytest.mark.parametrize("code, cause, exit_code", [
    ("os.kill(os.getpid(), 11)", "SIGSEGV", 139),
    ("os.killpg(0, 9)", "SIGKILL", 137),
    ("os._exit(7)", "status 7", 7),
    ("os._exit(0)", "status 0", 0),
    ("os.execvp('sh', ['sh', '-c', 'exit 3'])", "status 3", 3),
])
def test_a_death_is_named_and_aborts_the_queue(lab, supervisor, session, code, cause, exit_code):
    cell = session.start(common.awaiting("go") + "print('last words')\n" + code)
    queued = session.start("1")
    session.client.sync()
    lab.write("go", "")
    response = fails(session.finish(cell), "kernel_died", cause)
    assert (response["stdout"], response["exit_code"]) == ("last words\n", exit_code)
    fails(session.finish(queued), "aborted")
    assert ok(session.run("1"))["generation"] == 2
    assert common.counts(supervisor)["crashes"] == 1


def test_a_death_between_cells_is_told_to_the_next(session):
    os.kill(common.pid_of(session), signal.SIGKILL)
    wait_until(lambda: session.client.sessions()[session.name]["generation"] == 2, "it is noticed")
    ok(session.ask("interrupt"))
    response = ok(session.run("1"))
    assert response["generation"] == 2 and "SIGKILL" in response["guards"][0]["message"]
    assert ok(session.run("1"))["guards"] == []


def test_a_killed_keeper_takes_its_session_along(session):
    sleeper = Sleeper()
    keeper = processes.parent(common.pid_of(session))
    cell = session.start(f"import os\nos.system({sleeper.command!r})")
    wait_until(sleeper.is_running, "the child starts")
    os.kill(keeper, signal.SIGKILL)
    fails(session.finish(cell), "kernel_died", "keeper")
    wait_until(sleeper.is_gone, "the child ends")
    assert session.value("2") == "2"


@pytest.mark.parametrize("deed", [
    "os.write(fd, b'\\xff' * 99)", "os.write(fd, b'\\0' * 99)", "os.write(fd, b'A')",
    "os.close(fd)"])
def test_a_cell_that_spoils_its_channel_costs_only_itself(impatient, deed):
    session, other = impatient.open(), impatient.open()
    response = session.run(
        f"import os\nfor fd in range(3, 100):\n    try: {deed}\n    except OSError: pass",
        timeout=0.5)
    assert response["error"]["code"] in ("kernel_died", "timeout")
    assert (other.value("1"), session.value("2")) == ("1", "2")


def test_no_process_outlives_a_killed_supervisor(supervisor, session):
    sleeper = Sleeper()
    session.start(f"import os\nos.system('setsid {sleeper.command} &')\n{UNINTERRUPTIBLE}")
    wait_until(sleeper.is_running, "the child starts")
    family = supervisor.descendants()
    supervisor.stop(signal.SIGKILL)
    common.await_gone(family)
