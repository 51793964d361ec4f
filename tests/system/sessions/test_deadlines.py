"""What came in time is not taken for late because the supervisor was."""
import contextlib
import os
import signal
import time

import pytest

import common
import harness
import processes
from harness import fails, ok, wait_until
from tool_calls import grant, serve_with_grants, start_tool

SECONDS = 2


@contextlib.contextmanager
def stopped_past_the_deadline(pid):
    """The body runs while the process is stopped, and so does the rest of a deadline just set."""
    due = time.monotonic() + SECONDS + 0.5
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: processes.state(pid) == "T", "the process stops")
        yield
        wait_until(lambda: time.monotonic() > due, "the deadline has passed")
    finally:
        os.kill(pid, signal.SIGCONT)


def let_finish(lab):
    lab.write("go", "")
    wait_until((lab.workspace / "finished").exists, "the cell finishes")


FINISHING = common.awaiting("go") + "open('finished', 'w').close()\n"


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("size", [1, 900_000])
def test_a_cell_that_finished_in_time_has_its_result(lab, supervisor, client, size, durable):
    session = client.open(session="s", workspace=str(lab.workspace), durable=durable)
    cell = session.start_running(FINISHING + f"'x' * {size}", timeout=SECONDS)
    pid = common.durable_supervisor_pid(lab) if durable else supervisor.pid
    with stopped_past_the_deadline(pid):
        let_finish(lab)
    assert ok(session.finish(cell))["result"] == repr("x" * size)
    assert common.counts(supervisor)["timeouts"] == 0


def test_a_cell_that_has_not_finished_still_times_out(supervisor, session):
    cell = session.start_running(common.ENDLESS, timeout=SECONDS)
    with stopped_past_the_deadline(supervisor.pid):
        pass
    fails(session.finish(cell), "timeout")


def test_a_cell_that_stopped_within_its_grace_keeps_its_kernel(lab):
    supervisor = lab.serve(config=f"[limits]\ngrace = {SECONDS}\n")
    session = supervisor.open(workspace=str(lab.workspace))
    ok(session.run(f"def tidy():\n    exec({FINISHING!r})"))
    cell = session.start("import time\ntry:\n    print()\n    time.sleep(99)\n"
                         "finally:\n    print()\n    tidy()", stream=True)
    session.client.frame(cell)
    ok(session.ask("interrupt"))
    session.client.frame(cell)
    with stopped_past_the_deadline(supervisor.pid):
        let_finish(lab)
    assert fails(session.finish(cell), "interrupted")["generation"] == 1


@pytest.mark.parametrize("durable", [False, True])
def test_a_session_that_was_used_in_time_does_not_expire(supervisor, client, durable):
    ok(client.open(session="s", idle_timeout=SECONDS, durable=durable).run("x = 1"))
    with stopped_past_the_deadline(supervisor.pid):
        newcomer = supervisor.connect()
        cell = newcomer.send("execute", session="s", code="x")
    assert ok(newcomer.response(cell))["result"] == "1"


def test_an_approval_that_came_in_time_counts(lab):
    grant(lab, "ask", "write_file", "ask")
    supervisor = serve_with_grants(lab, f"[approvals]\nttl_ms = {SECONDS * 1000}\n")
    session = supervisor.open()
    call = start_tool(session, "write_file", path="a", content="")
    approval = session.client.frame(call)["approval"]
    with contextlib.closing(harness.Client(common.admin_socket(lab.home))) as admin:
        with stopped_past_the_deadline(supervisor.pid):
            approving = admin.send("approve", approval=approval)
        ok(admin.response(approving))
    ok(session.client.response(call))


def test_a_wait_sees_a_run_that_ended_in_time(lab, supervisor, session):
    run = ok(session.ask("execute", code=FINISHING, background=True))["run"]
    wait = session.client.send("attach", session=session.name, run=run, wait=SECONDS)
    ok(session.run("1"))  # Its turn comes once the run has begun.
    with stopped_past_the_deadline(supervisor.pid):
        let_finish(lab)
    assert ok(session.client.response(wait))["state"] == "exited"


def test_a_client_that_came_in_time_keeps_an_idle_supervisor(lab):
    supervisor = lab.serve("--exit-idle", SECONDS)
    with stopped_past_the_deadline(supervisor.pid):
        newcomer = supervisor.connect()
    ok(newcomer.open().run("1"))


def test_an_idle_durable_supervisor_wakes_once_a_period(lab, client):
    def wakes():
        return processes.status_kib(pid, "\nvoluntary_ctxt_switches")

    def wakes_a_period():
        began, before = time.monotonic(), wakes()
        time.sleep(1)
        return (wakes() - before) / ((time.monotonic() - began) / 0.1)

    client.open(session="s", durable=True)
    pid = common.durable_supervisor_pid(lab)
    wait_until(lambda: wakes_a_period() < 1.3, "the process has settled")
