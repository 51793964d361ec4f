"""Checkpoints and history, for sessions that live in the supervisor and in a holder."""
import pytest

from checkpointing import (
    await_stopped, await_store, chain, checkpoint, count_rows, count_stores, damage, files,
    history, local_and_durable, put, stalled, store_unreachable)
from common import ask_admin, disconnect
from copying import fork, guards
from harness import fails, ok, wait_until


@pytest.fixture(params=[False, True], ids=["local", "durable"])
def named(client, request):
    return client.open(session="a", durable=request.param)


def test_the_chain_grows_and_shrinks_only_at_its_head(client, named):
    fails(named.ask("checkpoint", parent="none"), "stale_head")
    first = checkpoint(named)
    second = checkpoint(named, parent=first)
    fails(named.ask("checkpoint", parent=first), "stale_head")
    assert [(row["checkpoint"], row["parent"]) for row in named.ask("checkpoints")["checkpoints"]
            ] == [(first, None), (second, first)]
    fails(named.ask("drop", checkpoint=first), "stale_head")
    fails(named.ask("drop", checkpoint="none"), "not_found")
    ok(named.ask("drop", checkpoint=second))
    assert chain(client, "a") == [first]


def test_restore_brings_files_and_a_fresh_kernel_and_leaves_the_head(client, named):
    put(named, one="1")
    first = checkpoint(named)
    put(named, one="2", two="2")
    second = checkpoint(named)
    fails(named.ask("restore", checkpoint="none"), "not_found")
    assert named.value("text") == "'2'"
    assert ok(named.ask("restore", checkpoint=first))["generation"] == 2
    fails(named.run("text"), "exception")
    assert (files(named), chain(client, "a")) == ({"one": "1"}, [first, second])


def test_keep_stores_files_history_and_options(lab, supervisor, client, named):
    ok(named.run("open('one', 'w').write('1')", run="once"))
    ok(named.ask("close", keep=True))
    assert (list(client.sessions(stopped=True)), client.sessions()) == (["a"], {})
    fails(named.run("1"), "no_session", "stopped")
    assert supervisor.stop() == 0
    again = lab.serve().open(session="a", create=False)
    assert (again.opened["origin"], again.opened["durable"]) == (
        "checkpoint", named.opened["durable"])
    assert again.opened["generation"] > 1
    assert (files(again), history(again)) == ({"one": "1"}, ["open('one', 'w').write('1')"])
    fails(again.run("open('one', 'w').write('1')", run="once"), "unknown_run")


def test_keep_has_what_a_kernel_writes_as_it_ends(client, named):
    ok(named.run("file = open('buffered', 'w'); file.write('late')"))
    ok(named.ask("close", keep=True))
    assert files(client.open(session="a")) == {"buffered": "late"}


@pytest.mark.parametrize("stopped", [False, True])
def test_close_deletes_all_that_was_stored(lab, client, named, stopped):
    put(named, one="1")
    checkpoint(named)
    if stopped:
        ok(named.ask("close", keep=True))
    ok(named.ask("close"))
    assert (client.sessions(stopped=True), count_rows(lab.home, "blobs")) == ({}, 0)
    again = client.open(session="a", durable=named.opened["durable"])
    assert (again.opened["origin"], files(again)) == ("new", {})


@local_and_durable
def test_a_deleted_name_leaves_no_options_and_is_free_for_a_fork(client, durable):
    other = client.open(session="other", durable=durable)
    for name in ("a", "b"):
        client.open(session=name, durable=durable, kernel="bash").ask("close", keep=True)
        ok(client.ask("close", session=name))
    assert client.open(session="a", durable=durable).opened["kernel"] == "python"
    assert fork(other, name="b").value("1") == "1"


@local_and_durable
def test_racing_opens_resume_once(supervisor, client, durable):
    session = client.open(session="a", durable=durable)
    put(session, count="")
    ok(session.ask("close", keep=True))
    racers = [supervisor.connect() for _ in range(8)]
    sent = [(racer.send("open", session="a"), racer.send(
        "execute", session="a", code="with open('count', 'a') as file: file.write('x')"))
        for racer in racers]
    origins = [ok(racer.response(opened))["origin"] for racer, (opened, _) in zip(racers, sent)]
    for racer, (_, cell) in zip(racers, sent):
        ok(racer.response(cell))
    assert sorted(origins) == ["checkpoint"] + ["live"] * 7
    assert files(session) == {"count": "x" * 8}


@pytest.mark.parametrize("spoiled, origin, left", [(1, "checkpoint", {"one": "1"}), (2, "new", {})])
def test_a_damaged_checkpoint_is_reported_and_set_aside(lab, client, named, spoiled, origin, left):
    put(named, one="1")
    checkpoint(named)
    put(named, one="2")
    ok(named.ask("close", keep=True))
    taken = chain(client, "a")
    for name in taken[-spoiled:]:
        damage(lab.home, name)
    again = client.open(session="a")
    assert (again.opened["origin"], files(again)) == (origin, left)
    assert guards(again.opened) == ["checkpoint"] * spoiled
    assert taken[-1] in again.opened["guards"][0]["message"]
    assert chain(client, "a") == taken[:-spoiled]


def test_a_damaged_checkpoint_is_neither_restored_nor_forked(lab, client, named):
    checkpoint(named)
    put(named, one="1")
    spoiled = checkpoint(named)
    damage(lab.home, spoiled)
    fails(named.ask("restore", checkpoint=spoiled), "storage_failed")
    assert (named.value("text"), files(named)) == ("'1'", {"one": "1"})
    fails(named.ask("fork", checkpoint=spoiled, name="b"), "storage_failed")
    fails(client.ask("open", session="b", create=False), "no_session")
    wait_until(lambda: count_rows(lab.home, "sessions") == 1, "the fork's chain is deleted")


@local_and_durable
def test_expiry_checkpoints_a_managed_workspace(client, durable):
    client.send("open", session="a", durable=durable, idle_timeout=0.2)
    ok(client.ask("execute", session="a", code="open('one', 'w').write('1')"))
    await_stopped(client, "a")
    assert files(client.open(session="a", idle_timeout=0)) == {"one": "1"}


@local_and_durable
def test_expiry_keeps_the_checkpoints_of_a_host_workspace(lab, client, durable):
    client.send("open", session="a", durable=durable, idle_timeout=0.2,
                workspace=str(lab.workspace))
    taken = ok(client.ask("checkpoint", session="a"))["checkpoint"]
    await_stopped(client, "a")
    assert chain(client, "a")[0] == taken


@local_and_durable
def test_a_host_workspace_is_never_overwritten_unasked(lab, client, durable):
    path = lab.write("one", "1")
    session = client.open(session="a", durable=durable, workspace=str(lab.workspace))
    taken, both = checkpoint(session), ok(session.ask("snapshot", files=True))["snapshot"]
    path.write_text("2")
    fails(session.ask("restore", checkpoint=taken), "forbidden", "overwrite")
    fails(session.ask("restore", snapshot=both), "forbidden", "overwrite")
    assert files(fork(session, checkpoint=taken)) == {"one": "1"}
    ok(session.ask("close", keep=True))
    assert client.open(session="a").opened["workspace"] == str(lab.workspace)
    assert path.read_text() == "2"
    ok(session.ask("restore", checkpoint=taken, overwrite=True))
    assert path.read_text() == "1"


@local_and_durable
def test_what_the_sandbox_protects_is_neither_stored_nor_restored(lab, durable):
    guarded = [lab.write(".env", "old"), lab.write("shown/data", "old")]
    lab.write("plain", "old")
    supervisor = lab.serve(home=lab.workspace / "h",
                           config=f"[sandbox]\nread_only = {lab.workspace}/shown\n")
    session = supervisor.open(session="a", durable=durable, workspace=str(lab.workspace))
    taken = checkpoint(session)
    assert files(fork(session, checkpoint=taken)) == {"plain": "old"}
    for path in guarded:
        path.write_text("new")
    ok(session.ask("restore", checkpoint=taken, overwrite=True))
    assert [path.read_text() for path in guarded] == ["new", "new"]
    assert chain(supervisor.connect(), "a") == [taken]


def test_a_snapshot_with_files_rolls_both_back(client, named):
    put(named, one="1")
    taken = ok(named.ask("snapshot", files=True))
    assert chain(client, "a") == [taken["checkpoint"]]
    for _ in range(2):
        put(named, one="2", two="2")
        child = fork(named, snapshot=taken["snapshot"])
        assert ok(named.ask("restore", snapshot=taken["snapshot"]))["generation"] == 1
        for session in (named, child):
            assert (session.value("text"), files(session)) == ("'1'", {"one": "1"})


def test_a_fork_from_a_checkpoint_stands_alone(client, named):
    put(named, one="1")
    first, cells = checkpoint(named), history(named)
    put(named, one="2")
    checkpoint(named)
    child = fork(named, checkpoint=first, name="b")
    assert (history(child), chain(client, "b")) == (cells, [first])
    fails(child.run("text"), "exception")
    fails(named.ask("fork", checkpoint=first, name="b"), "exists")
    ok(child.ask("close", keep=True))
    fails(named.ask("fork", checkpoint=first, name="b"), "exists")
    fails(named.ask("fork", checkpoint="none", name="c"), "not_found")
    ok(named.ask("close"))
    assert files(client.open(session="b")) == {"one": "1"}
    assert (list(client.sessions()), client.sessions(stopped=True)) == (["b"], {})


def test_a_fork_that_its_parents_close_cuts_short_leaves_nothing(supervisor, client, named):
    taken = checkpoint(named)
    with stalled(supervisor):
        forking = client.send("fork", session="a", checkpoint=taken, name="b")
        await_store(supervisor)
        closing = client.send("close", session="a")
        wait_until(lambda: count_stores(supervisor) == 2, "the parent's are being deleted")
    fails(client.response(forking), "aborted")
    ok(client.response(closing))
    wait_until(lambda: count_stores(supervisor) == count_rows(supervisor.home, "sessions") == 0,
               "no chain is left")
    assert client.open(session="b", durable=named.opened["durable"]).opened["origin"] == "new"


@local_and_durable
def test_close_right_behind_the_first_open(client, durable):
    client.send("open", session="a", durable=durable, env={"OMP_NUM_THREADS": "1"})
    ok(client.ask("close", session="a"))
    assert (client.sessions(), client.sessions(stopped=True)) == ({}, {})


def test_an_unnamed_session_stores_nothing_past_its_connection(lab, supervisor, client):
    session = supervisor.open()
    fork(session, checkpoint=checkpoint(session))
    session.client.close()
    wait_until(lambda: count_rows(lab.home, "sessions") == 0, "the chains are deleted")
    assert (client.sessions(), client.sessions(stopped=True)) == ({}, {})


def leave_while_nothing_can_be_deleted(supervisor, session):
    with store_unreachable(supervisor):
        session.client.close()
        wait_until(lambda: f"delete what {session.name} stored" in supervisor.log(), "it fails")


def test_a_deletion_that_fails_with_no_client_to_tell_is_tried_again(lab, supervisor, client):
    session = supervisor.open()
    checkpoint(session)
    leave_while_nothing_can_be_deleted(supervisor, session)
    wait_until(lambda: count_rows(lab.home, "sessions") == 0, "the chain is deleted")
    assert client.sessions(stopped=True) == {}


def test_a_deletion_is_not_tried_again_on_a_name_that_is_back_in_use(lab, supervisor, client):
    first, witness = supervisor.open(), supervisor.open()
    checkpoint(first), checkpoint(witness)
    leave_while_nothing_can_be_deleted(supervisor, first)
    taken = checkpoint(client.open(session=first.name))
    # Its retry falls due after the first one's.
    leave_while_nothing_can_be_deleted(supervisor, witness)
    wait_until(lambda: count_rows(lab.home, "sessions") <= 1, "the witness's chain is deleted")
    assert chain(client, first.name)[-1:] == [taken]


def test_a_deletion_outwaits_a_session_that_takes_the_name_but_stores_nothing(
        lab, supervisor, client):
    first, witness = supervisor.open(), supervisor.open()
    checkpoint(first), checkpoint(witness)
    leave_while_nothing_can_be_deleted(supervisor, first)
    passing = client.open(session=first.name)
    leave_while_nothing_can_be_deleted(supervisor, witness)
    wait_until(lambda: count_rows(lab.home, "sessions") <= 1, "the witness's chain is deleted")
    ok(passing.ask("close"))
    wait_until(lambda: count_rows(lab.home, "sessions") == 0, "the first chain is deleted")


def test_an_unnamed_fork_is_not_made_for_a_client_that_has_gone(supervisor, client, named):
    taken, leaver = checkpoint(named), supervisor.connect()
    cell = named.start_running("import time; time.sleep(60)")
    leaver.send("fork", session="a", checkpoint=taken)
    ok(leaver.ask("hello"))
    leaver.close()
    wait_until(lambda: ask_admin(supervisor, "status")["connections"] == 2, "it has gone")
    ok(named.ask("interrupt"))
    fails(named.finish(cell), "interrupted")
    named.value("1")
    wait_until(lambda: list(client.sessions()) == ["a"], "no fork is left")


def test_history_has_outputs_and_comes_in_pages(named):
    named.run("print('out'); 6 * 7")
    named.run("hidden = 1", silent=True)
    named.run("1 / 0")
    for number in range(3):
        ok(named.run(f"#{number}" + "x" * 600_000))
    page = ok(named.ask("history"))
    first, second, third = page["cells"]
    assert (first["stdout"], first["result"]) == ("out\n", "42")
    assert (second["error"]["name"], third["code"][:2]) == ("ZeroDivisionError", "#0")
    last = ok(named.ask("history", **{"from": page["next"] + 1}))
    assert ([cell["code"][:2] for cell in last["cells"]], last["next"]) == (["#2"], None)


def test_an_ordinary_cell_never_waits_for_a_stalled_store(supervisor, client, named):
    with stalled(supervisor):
        waiting = client.send("checkpoint", session="a")
        await_store(supervisor)
        for fields in ({}, {"session": "b"}, {"session": "c", "durable": True}):
            other = client.open(**fields)
            assert other.value("6 * 7") == "42"
            ok(other.ask("restart"))
            ok(other.ask("close"))
        assert client.sessions()["a"]["state"] == "busy"
    assert [ok(client.response(waiting))["checkpoint"]] == chain(client, "a")


def test_a_refused_checkpoint_does_not_hide_one_that_was_aborted(supervisor, client, named):
    with stalled(supervisor):
        aborted = client.send("checkpoint", session="a")
        ok(named.ask("restart"))
        fails(client.response(aborted), "aborted")
    fails(named.ask("checkpoint", parent="none"), "stale_head")
    assert len(chain(client, "a")) == 1
    ok(named.ask("close"))
    assert count_rows(supervisor.home, "checkpoints") == 0


@local_and_durable
def test_an_open_behind_a_close_finds_nothing(supervisor, client, durable):
    old = client.open(session="a")
    put(old, one="1")
    ok(old.ask("close", keep=True))
    with stalled(supervisor):
        closed, opened = (client.send("close", session="a"),
                          client.send("open", session="a", durable=durable))
        assert client.open(session="b", durable=durable).value("1") == "1"
    ok(client.response(closed))
    assert (ok(client.response(opened))["origin"], files(old)) == ("new", {})


def test_a_restart_waits_for_files_that_are_being_restored(client):
    named = client.open(session="a")
    ok(named.run("for number in range(1500): open(str(number), 'w').close()"))
    taken = checkpoint(named)
    ok(named.run("import os\nfor name in os.listdir(): os.remove(name)"))
    restoring = client.send("restore", session="a", checkpoint=taken)
    wait_until(lambda: client.sessions()["a"]["generation"] > 1, "the kernel is given up")
    ok(named.ask("restart"))
    assert len(files(named)) == 1500
    ok(client.response(restoring))


@pytest.fixture
def cramped(lab):
    """A supervisor whose store is on 3 MiB of tmpfs, in a mount namespace of its own."""
    store = lab.home / "store"
    store.mkdir(parents=True)
    enter = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c",
             'mount -t tmpfs -o size=3m,mode=700 none "$0" && exec "$@"', store]
    if lab.run(*enter, "true").returncode != 0:
        pytest.skip("this user cannot mount a tmpfs in a namespace")
    return lab.serve("--sandbox", "off", through=enter)


@local_and_durable
def test_a_full_disk_fails_the_request_and_damages_nothing(cramped, durable):
    session = cramped.open(session="a", durable=durable)
    client = session.client
    put(session, one="1")
    first = checkpoint(session)
    ok(session.run("import os; open('big', 'wb').write(os.urandom(4 << 20))"))
    fails(session.ask("checkpoint"), "storage_failed", "No space left")
    fails(session.ask("snapshot", files=True), "storage_failed")
    # Those who wait to learn whether it has closed find it open.
    kinds = [("close", {"keep": True}), ("interrupt", {}), ("close", {"keep": True}),
             ("execute", {"code": "import os; os.path.getsize('big')"})]
    sent = [client.send(kind, session="a", **fields) for kind, fields in kinds]
    kept, interrupted, kept_again, cell = map(client.response, sent)
    fails(kept, "storage_failed")
    ok(interrupted)
    fails(kept_again, "storage_failed")
    assert (ok(cell)["result"], chain(client, "a")) == (str(4 << 20), [first])
    ok(session.ask("restore", checkpoint=first))
    assert files(session) == {"one": "1"}
    checkpoint(session, parent=first)


@local_and_durable
def test_an_unnamed_session_is_kept_though_its_client_does_not_wait(supervisor, client, durable):
    child = fork(supervisor.open(session="parent", durable=durable))
    put(child, note="kept")
    with stalled(supervisor):
        child.client.send("close", session=child.name, keep=True)
        await_store(supervisor)
        disconnect(supervisor, child.client)
    await_stopped(client, child.name)
    assert files(client.open(session=child.name)) == {"note": "kept"}
