"""Snapshots, undo, recovery and forks."""
import pytest

import common
from checkpointing import files, put
from copying import SEGFAULT, await_copies, fork, restore, snapshot
from harness import encode, fails, ok


@pytest.fixture
def protected(client):
    return client.open(protect=True)


def test_a_snapshot_outlasts_a_crash_and_a_restart(session):
    ok(session.run("x = 1"))
    taken = snapshot(session)
    fails(session.run(SEGFAULT), "kernel_died")
    assert restore(session, taken)["generation"] == 2
    assert session.value("x") == "1"
    ok(session.ask("restart"))
    assert restore(session, taken)["generation"] == 3
    assert session.value("x") == "1"


def test_snapshot_and_restore_take_their_turn(client, session):
    taken = snapshot(session)
    sent = [session.start("x = 1"), client.send("snapshot", session=session.name),
            client.send("restore", session=session.name, snapshot=taken),
            session.start("'x' in globals()")]
    replies = [ok(client.read()) for _ in sent]
    assert [reply["id"] for reply in replies] == sent and replies[3]["result"] == "False"
    restore(session, replies[1]["snapshot"])
    assert session.value("x") == "1"


def test_a_dropped_snapshot_is_not_found(supervisor, session):
    taken = snapshot(session)
    ok(session.ask("drop", snapshot=taken))
    await_copies(supervisor, 0)
    for request in "restore", "drop", "fork":
        fails(session.ask(request, snapshot=taken), "not_found", taken)


def test_an_undo_cell_that_is_sent_again_undoes_no_more(protected):
    for n in range(3):
        ok(protected.run(f"x = {n}"))
    for _ in range(2):
        assert ok(protected.run("%undo", run="once"))["undone"] == ["x = 2"]
    assert protected.value("x") == "1"


def test_undo_steps_is_the_most_that_are_kept(client):
    assert "undo_steps" in ok(client.ask("hello"))["features"]
    parent = client.open(session="a", undo_steps=2)
    for session in parent, fork(parent, name="b"):
        assert session.opened["undo_steps"] == 2
        for n in range(4):
            ok(session.run(f"x = {n}"))
        fails(session.ask("undo", steps=3), "not_found", "undo_steps is 2")
        assert ok(session.ask("undo", steps=2))["undone"] == ["x = 3", "x = 2"]
        assert session.value("x") == "1"
    fails(client.ask("open", session="a", undo_steps=3), "exists", "undo_steps is 2, not 3")


@pytest.mark.kinds("local", "durable")
def test_a_resumed_session_keeps_its_undo_steps(client):
    ok(client.open(session="a", undo_steps=2).ask("close", keep=True))
    resumed = client.open(session="a")
    assert resumed.opened["undo_steps"] == 2 and "recovered" in resumed.run("1")


def test_a_protected_cell_that_crashes_costs_only_itself(protected):
    ok(protected.run("x = 1"))
    lost, queued = protected.start(f"x = 2\n{SEGFAULT}"), protected.start("x")
    response = fails(protected.finish(lost), "kernel_died")
    assert (response["recovered"], response["generation"]) == (True, 1)
    assert ok(protected.finish(queued))["result"] == "1"


def test_a_fork_has_its_own_memory_and_files_and_outlives_its_parent(managed):
    put(managed, one="1")
    taken = snapshot(managed)
    put(managed, one="2")
    live, earlier = fork(managed, name="b"), fork(managed, snapshot=taken)
    put(managed, one="3")
    ok(managed.ask("close"))
    assert (live.value("text"), files(live)) == ("'2'", {"one": "2"})
    assert (earlier.value("text"), files(earlier)) == ("'1'", {"one": "2"})


def test_a_fork_inherits_its_parents_options(client):
    child = fork(client.open(max_output=10, protect=True, timeout=0.5, env={"WORD": "yes"}))
    assert ok(child.run("print('x' * 19)"))["omitted"]["stdout"] == 10
    assert fails(child.run(common.ENDLESS), "timeout")["recovered"] is False
    ok(child.ask("restart"))
    assert child.value("import os; os.environ['WORD']") == "'yes'"


def test_a_queued_fork_and_an_open_never_both_make_a_name(lab, client, session):
    session.start_running(common.awaiting("go"))
    forking = client.send("fork", session="a", name="b")
    opened = client.ask("open", session="b")
    lab.write("go", "")
    refused, made = sorted([opened, client.response(forking)], key=lambda each: each["ok"])
    fails(refused, "exists")
    assert (ok(made)["session"], made["origin"]) == ("b", "new")


def test_forks_that_are_asked_for_at_once_keep_to_max_sessions(serve):
    client = serve(config="[limits]\nmax_sessions = 3\n").connect()
    client.open(session="other")
    client.open(session="a")
    forks = [client.request("fork", session="a") for _ in range(2)]
    client.write(b"".join(map(encode, forks)))
    ok(first := client.read())
    fails(client.read(), "limit", "max_sessions")
    assert first["id"] == forks[0]["id"]


def test_an_error_names_an_unnamed_fork_as_its_client_knows_it(session):
    child = fork(session)
    fails(child.ask("attach", run="absent"), "unknown_run", child.name)
