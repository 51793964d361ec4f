"""Sessions that outlive their supervisor."""
import contextlib
import json
import os
import signal

import pytest

import harness
import processes
from checkpointing import (
    await_stopped, await_store, chain, checkpoint, count_rows, files, kill_durable_supervisors,
    put, stalled, store_unreachable)
from common import ENDLESS, ask_admin, await_gone, awaiting, durable_supervisor_pid
from copying import await_file, fork, restore, snapshot
from harness import Session, fails, ok, wait_until


@pytest.fixture
def durable(lab, client):
    return client.open(session="a", durable=True, workspace=str(lab.workspace))


def successor(lab, supervisor):
    """Kills a supervisor, and gives the session "a" as the next one has it, without opening it."""
    supervisor.stop(signal.SIGKILL)
    return Session(lab.serve().connect(), {"session": "a"})


def test_a_durable_session_needs_a_name_and_a_home(lab, client):
    fails(client.ask("open", durable=True), "bad_request", "name")
    request = {"type": "open", "id": 1, "session": "a", "durable": True}
    done = lab.run(harness.SUPERVISOR, "--stdio", input=json.dumps(request))
    fails(json.loads(done.stdout), "unsupported", "--home")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_cell_its_output_and_its_queue_survive(lab, supervisor, client, durable, how):
    client.open(session="plain")
    taken = snapshot(durable)
    cell = durable.start_running(f"print('before')\n{awaiting('go')}print('after'); x = 6", run="r")
    durable.start("x *= 7")
    ok(durable.ask("runs"))
    supervisor.stop(how)
    if how == signal.SIGTERM:
        fails(durable.finish(cell), "shutting_down")
    again = Session(lab.serve().connect(), durable.opened)
    assert {name: row["state"] for name, row in again.client.sessions().items()} == {"a": "busy"}
    lab.write("go", "")
    assert ok(again.ask("attach", run="r"))["stdout"] == "before\nafter\n"
    assert again.client.streamed() == "before\nafter\n"
    assert [frame["seq"] for frame in again.client.frames] == list(range(len(again.client.frames)))
    assert (again.value("x"), ok(again.ask("open"))["origin"]) == ("42", "live")
    restore(again, taken)
    fails(again.run("x"), "exception")


def test_the_deadline_holds_while_there_is_no_supervisor(lab, supervisor, durable):
    durable.start_running("import time\ntry: time.sleep(60)\nfinally: open('stopped', 'w').close()",
                          timeout=0.5, run="r")
    supervisor.stop(signal.SIGKILL)
    await_file(lab, "stopped")
    fails(lab.serve().connect().ask("attach", session="a", run="r"), "timeout")


def test_named_forks_survive_and_unnamed_ones_do_not(lab, supervisor, client):
    parent = client.open(session="a", durable=True)
    put(parent, one="1")
    fork(parent, name="b")
    fork(parent, name="c", checkpoint=checkpoint(parent))
    assert fork(parent).value("text") == "'1'"
    again = successor(lab, supervisor).client
    assert sorted(again.sessions()) == ["a", "b", "c"]
    ok(again.ask("close", session="a"))
    assert again.open(session="b").value("text") == "'1'"
    assert files(again.open(session="c")) == {"one": "1"}


def test_a_fork_that_was_still_queued_leaves_its_name_free(lab, supervisor, client, durable):
    taken = checkpoint(durable)
    durable.start_running(awaiting("go"))
    client.send("fork", session="a", name="b")
    client.send("fork", session="a", name="c", checkpoint=taken)
    ok(durable.ask("runs"))
    again = successor(lab, supervisor)
    lab.write("go", "")
    assert [fork(again, name=name).value("1") for name in "bc"] == ["1", "1"]


def test_a_keep_that_outlasts_its_supervisor_is_found(lab, supervisor, client):
    session = client.open(session="a", durable=True)
    put(session, one="1")
    with stalled(supervisor):
        client.send("close", session="a", keep=True)
        await_store(supervisor)
        supervisor.stop(signal.SIGKILL)
    again = lab.serve().connect()
    await_stopped(again, "a")
    assert files(again.open(session="a")) == {"one": "1"}


def test_an_adopted_session_still_expires(lab, supervisor, client):
    client.defer("open", session="a", durable=True, idle_timeout=0.3)
    put(Session(client, {"session": "a"}), one="1")
    again = successor(lab, supervisor).client
    await_stopped(again, "a")
    assert files(again.open(session="a", idle_timeout=0)) == {"one": "1"}


def test_an_unadopted_session_ends_itself(lab):
    supervisor = lab.serve(config="[limits]\norphan_timeout = 0.2\n")
    session = supervisor.open(session="a", durable=True)
    put(session, one="1")
    checkpoint(session)
    session.start_running(ENDLESS)
    everything = supervisor.descendants()
    supervisor.stop(signal.SIGKILL)
    await_gone(everything)
    again = lab.serve().open(session="a")
    assert (again.opened["origin"], files(again)) == ("checkpoint", {"one": "1"})


def test_an_empty_durable_supervisor_leaves_with_its_supervisor(supervisor, durable):
    ok(durable.ask("close"))
    everything = supervisor.descendants()
    assert supervisor.stop() == 0
    await_gone(everything)


def test_a_killed_durable_supervisor_costs_its_kernels_and_no_checkpoint(lab, client):
    session, plain = client.open(session="a", durable=True), client.open()
    client.open(session="never-stored", durable=True)
    put(session, one="1")
    taken = checkpoint(session)
    cell = session.start_running(ENDLESS)
    kill_durable_supervisors(lab.home)
    fails(session.finish(cell), "kernel_died", "durable")
    again = client.open(session="a")
    assert (again.opened["origin"], again.opened["durable"]) == ("checkpoint", True)
    assert (files(again), chain(client, "a"), plain.value("1")) == ({"one": "1"}, [taken], "1")
    fails(client.ask("open", session="never-stored", create=False), "no_session")


def test_no_session_is_sent_to_a_durable_supervisor_that_was_reported_lost(lab, client):
    """A dying process closes one descriptor at a time. The test keeps the older ones open."""
    ok(client.open(session="first", durable=True).ask("close"))
    pid = durable_supervisor_pid(lab)
    with contextlib.ExitStack() as stack:
        for fd in processes.copy_descriptors(pid):
            stack.callback(os.close, fd)
        session = client.open(session="a", durable=True)
        cell = session.start_running(ENDLESS)
        os.kill(pid, signal.SIGKILL)
        fails(session.finish(cell), "kernel_died", "durable")
        assert client.open(session="a", durable=True).value("1") == "1"


@contextlib.contextmanager
def answer_lost(lab, supervisor, checkpoints):
    """What is asked for within is stored, but its answer is lost and the store cannot be asked."""
    pid = durable_supervisor_pid(lab)
    try:
        with stalled(supervisor):
            yield
            await_store(supervisor)
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: count_rows(lab.home, "checkpoints") == checkpoints, "it is stored")
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    with store_unreachable(supervisor):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: 'cannot run the program "store"' in supervisor.log(), "it is asked")


def test_close_deletes_a_checkpoint_whose_answer_was_lost(lab, supervisor, client):
    client.open(session="a", durable=True)
    with answer_lost(lab, supervisor, checkpoints=1):
        request = client.send("checkpoint", session="a")
    fails(client.response(request), "kernel_died")
    ok(client.ask("close", session="a"))
    assert (count_rows(lab.home, "checkpoints"), client.sessions(stopped=True)) == (0, {})


def test_a_fork_whose_answer_was_lost_can_be_opened(lab, supervisor, client):
    session = client.open(session="a", durable=True)
    put(session, one="1")
    taken = checkpoint(session)
    with answer_lost(lab, supervisor, checkpoints=2):
        request = client.send("fork", session="a", name="b", checkpoint=taken)
    fails(client.response(request), "kernel_died")
    assert files(client.open(session="b", create=False)) == {"one": "1"}


def test_an_unnamed_forks_checkpoint_can_be_closed_after_its_supervisor_dies(lab, client):
    session = client.open(session="a", durable=True)
    child = fork(session, checkpoint=checkpoint(session))
    kill_durable_supervisors(lab.home)
    await_stopped(client, child.name)
    ok(client.ask("close", session=child.name))
    assert count_rows(lab.home, "sessions") == 1


def test_a_reload_gives_later_sessions_the_new_settings(lab):
    supervisor = lab.serve(config="")
    old = supervisor.open(session="a", durable=True)
    (lab.root / "cellar.conf").write_text("[kernel.late]\nlanguage = python\n")
    ok(ask_admin(supervisor, "reload"))
    assert supervisor.open(session="b", durable=True, kernel="late").value("1") == old.value("1")
    assert sorted(successor(lab, supervisor).client.sessions()) == ["a", "b"]


def test_start_up_removes_what_dead_sessions_left_and_nothing_live(lab, supervisor, client):
    client.open(session="dead", durable=True)
    kill_durable_supervisors(lab.home)
    live, unnamed = client.open(session="a", durable=True), client.open()
    put(live, one="1")
    put(unnamed, two="2")
    checkpoint(unnamed)
    for _ in range(2):
        supervisor.stop(signal.SIGKILL)
        supervisor = lab.serve()
        wait_until(lambda: [len(list((lab.home / folder).iterdir()))
                            for folder in ("durable", "run/held", "sessions")] == [1, 1, 1],
                   "only what is live is left")
        assert (count_rows(lab.home, "sessions"), count_rows(lab.home, "blobs")) == (0, 0)
        assert files(supervisor.open(session="a")) == {"one": "1"}


def test_a_durable_supervisor_out_of_reach_is_reported_and_left_alone(lab, supervisor, durable):
    durable.value("x = 42")
    supervisor.stop()
    (socket,) = (lab.home / "run/held").iterdir()
    pid = durable_supervisor_pid(lab)
    os.kill(pid, signal.SIGSTOP)  # It would make the socket again.
    hidden = socket.rename(socket.with_name("moved.sock"))
    try:
        blind = lab.serve()
    finally:
        hidden.rename(socket)
        os.kill(pid, signal.SIGCONT)
    assert "runbook.md#not-adopted" in blind.log()
    assert successor(lab, blind).value("x") == "42"


@pytest.mark.measures_memory
def test_a_result_of_very_many_values_passes_through_the_relay(supervisor, durable):
    ok(durable.run("class Grid:\n    def _repr_json_(self): return [[0] * 1000] * 1000\n"
                   "    def __repr__(self): return 'a \"grid\"'"))
    assert ok(durable.run("Grid()"))["result_data"] == {"application/json": [[0] * 1000] * 1000}
    assert supervisor.peak_mib() < 50


def test_a_session_survives_a_successor_with_a_lower_cap(lab, supervisor, durable):
    ok(durable.run("x = 1"))
    supervisor.stop(signal.SIGKILL)
    again = Session(lab.serve("--max-output", "100").connect(), durable.opened)
    assert "omitted" in again.stdout("print('\\0' * 900_000)")
    large = again.run("class Page:\n    def _repr_html_(self): return 'x' * 3_000_000\nPage()")
    assert fails(large, "frame_too_large")["result"] and large["result_data"] is None
    assert again.value("x") == "1"


def test_a_stopped_durable_supervisor_is_reported_and_its_sessions_resume(lab, client, durable):
    ok(durable.run("x = 42"))
    # Under another supervisor, a cell that is merely silent for as long must not fail.
    silent = lab.serve(home=lab.root / "other").open(
        session="b", durable=True, workspace=str(lab.workspace))
    cell = silent.start_running(awaiting("go"))
    pid = durable_supervisor_pid(lab)
    client.socket.settimeout(25)  # The stated time is at most 20 seconds.
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: processes.state(pid) == "T", "the process stops")
        sent = [durable.start("x"), client.send("interrupt", session="a"),
                client.send("runs", session="a"), client.send("fork", session="a", name="late")]
        assert client.open().value("1") == "1"
        assert [client.response(request_id)["ok"] for request_id in sent] == [False] * 4
        fails(client.ask("open", session="late"), "exists", "a fork is being made")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert wait_until(lambda: durable.ask("execute", code="x").get("result"), "a cell runs") == "42"
    assert client.open(session="late", create=False).value("x") == "42"
    lab.write("go", "")
    ok(silent.finish(cell))
