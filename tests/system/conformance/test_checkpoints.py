"""Checkpoints: taking, restoring, resuming and forking. A backend has none."""
import pytest

from checkpointing import (
    await_store, chain, checkpoint, count_rows, count_stores, damage, files, history, put, stalled)
from copying import fork, guards
from harness import fails, ok, wait_until

pytestmark = pytest.mark.kinds("local", "durable")


def test_the_chain_grows_and_shrinks_only_at_its_head(client, managed):
    fails(managed.ask("checkpoint", parent="none"), "stale_head")
    first = checkpoint(managed)
    second = checkpoint(managed, parent=first)
    fails(managed.ask("checkpoint", parent=first), "stale_head")
    assert [(row["checkpoint"], row["parent"]) for row in managed.ask("checkpoints")["checkpoints"]
            ] == [(first, None), (second, first)]
    fails(managed.ask("drop", checkpoint=first), "stale_head")
    fails(managed.ask("drop", checkpoint="none"), "not_found")
    ok(managed.ask("drop", checkpoint=second))
    assert chain(client, "a") == [first]


def test_restore_brings_files_and_a_fresh_kernel_and_leaves_the_head(client, managed):
    put(managed, one="1")
    first = checkpoint(managed)
    put(managed, one="2", two="2")
    second = checkpoint(managed)
    fails(managed.ask("restore", checkpoint="none"), "not_found")
    assert managed.value("text") == "'2'"
    assert ok(managed.ask("restore", checkpoint=first))["generation"] == 2
    fails(managed.run("text"), "exception")
    assert (files(managed), chain(client, "a")) == ({"one": "1"}, [first, second])


@pytest.mark.own_supervisor
def test_keep_stores_files_history_and_options(serve, supervisor, client, managed):
    ok(managed.run("open('one', 'w').write('1')", run="once"))
    ok(managed.ask("close", keep=True))
    assert (list(client.sessions(stopped=True)), client.sessions()) == (["a"], {})
    fails(managed.run("1"), "no_session", "stopped")
    assert supervisor.stop() == 0
    again = serve().open(session="a", create=False, durable=None)
    assert (again.opened["origin"], again.opened["durable"]) == (
        "checkpoint", managed.opened["durable"])
    assert again.opened["generation"] > 1
    assert (files(again), history(again)) == ({"one": "1"}, ["open('one', 'w').write('1')"])
    fails(again.run("open('one', 'w').write('1')", run="once"), "unknown_run")


def test_keep_has_what_a_kernel_writes_as_it_ends(client, managed):
    ok(managed.run("file = open('buffered', 'w'); file.write('late')"))
    ok(managed.ask("close", keep=True))
    assert files(client.open(session="a")) == {"buffered": "late"}


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.own_supervisor
def test_close_deletes_all_that_was_stored(lab, client, managed, stopped):
    put(managed, one="1")
    checkpoint(managed)
    if stopped:
        ok(managed.ask("close", keep=True))
    ok(managed.ask("close"))
    assert (client.sessions(stopped=True), count_rows(lab.home, "blobs")) == ({}, 0)
    again = client.open(session="a")
    assert (again.opened["origin"], files(again)) == ("new", {})


def test_a_deleted_name_leaves_no_options_and_is_free_for_a_fork(client):
    other = client.open(session="other")
    for name in ("a", "b"):
        client.open(session=name, kernel="bash").ask("close", keep=True)
        ok(client.ask("close", session=name))
    assert client.open(session="a").opened["kernel"] == "python"
    assert fork(other, name="b").value("1") == "1"


def test_racing_opens_resume_once(supervisor, client):
    session = client.open(session="a")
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
@pytest.mark.own_supervisor
def test_a_damaged_checkpoint_is_named_and_skipped(lab, client, managed, spoiled, origin, left):
    put(managed, one="1")
    checkpoint(managed)
    put(managed, one="2")
    ok(managed.ask("close", keep=True))
    taken = chain(client, "a")
    for name in taken[-spoiled:]:
        damage(lab.home, name)
    again = client.open(session="a")
    assert (again.opened["origin"], files(again)) == (origin, left)
    assert guards(again.opened) == ["checkpoint"] * spoiled
    assert taken[-1] in again.opened["guards"][0]["message"]
    assert chain(client, "a") == taken[:-spoiled]


@pytest.mark.own_supervisor
def test_a_damaged_checkpoint_is_neither_restored_nor_forked(lab, client, managed):
    checkpoint(managed)
    put(managed, one="1")
    spoiled = checkpoint(managed)
    damage(lab.home, spoiled)
    fails(managed.ask("restore", checkpoint=spoiled), "storage_failed")
    assert (managed.value("text"), files(managed)) == ("'1'", {"one": "1"})
    fails(managed.ask("fork", checkpoint=spoiled, name="b"), "storage_failed")
    fails(client.ask("open", session="b", create=False), "no_session")
    wait_until(lambda: count_rows(lab.home, "sessions") == 1, "the fork's chain is deleted")


def test_a_host_workspace_is_never_overwritten_unasked(lab, client):
    path = lab.write("one", "1")
    session = client.open(session="a", workspace=str(lab.workspace))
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


def test_what_the_sandbox_protects_is_neither_stored_nor_restored(lab, serve):
    guarded = [lab.write(".env", "old"), lab.write("shown/data", "old")]
    lab.write("plain", "old")
    supervisor = serve(home=lab.workspace / "h",
                       config=f"[sandbox]\nread_only = {lab.workspace}/shown\n")
    session = supervisor.open(session="a", workspace=str(lab.workspace))
    taken = checkpoint(session)
    assert files(fork(session, checkpoint=taken)) == {"plain": "old"}
    for path in guarded:
        path.write_text("new")
    ok(session.ask("restore", checkpoint=taken, overwrite=True))
    assert [path.read_text() for path in guarded] == ["new", "new"]
    assert chain(supervisor.connect(), "a") == [taken]


def test_a_snapshot_with_files_rolls_both_back(client, managed):
    put(managed, one="1")
    taken = ok(managed.ask("snapshot", files=True))
    assert chain(client, "a") == [taken["checkpoint"]]
    for _ in range(2):
        put(managed, one="2", two="2")
        child = fork(managed, snapshot=taken["snapshot"])
        assert ok(managed.ask("restore", snapshot=taken["snapshot"]))["generation"] == 1
        for session in (managed, child):
            assert (session.value("text"), files(session)) == ("'1'", {"one": "1"})


def test_a_fork_from_a_checkpoint_stands_alone(client, managed):
    put(managed, one="1")
    first, cells = checkpoint(managed), history(managed)
    put(managed, one="2")
    checkpoint(managed)
    child = fork(managed, checkpoint=first, name="b")
    assert (history(child), chain(client, "b")) == (cells, [first])
    fails(child.run("text"), "exception")
    fails(managed.ask("fork", checkpoint=first, name="b"), "exists")
    ok(child.ask("close", keep=True))
    fails(managed.ask("fork", checkpoint=first, name="b"), "exists")
    fails(managed.ask("fork", checkpoint="none", name="c"), "not_found")
    ok(managed.ask("close"))
    assert files(client.open(session="b")) == {"one": "1"}
    assert (list(client.sessions()), client.sessions(stopped=True)) == (["b"], {})


@pytest.mark.own_supervisor
def test_a_fork_that_its_parents_close_cuts_short_leaves_nothing(supervisor, client, managed):
    taken = checkpoint(managed)
    with stalled(supervisor):
        forking = client.send("fork", session="a", checkpoint=taken, name="b")
        await_store(supervisor)
        closing = client.send("close", session="a")
        wait_until(lambda: count_stores(supervisor) == 2, "the parent's are being deleted")
    fails(client.response(forking), "aborted")
    ok(client.response(closing))
    wait_until(lambda: count_stores(supervisor) == count_rows(supervisor.home, "sessions") == 0,
               "no chain is left")
    assert client.open(session="b").opened["origin"] == "new"


@pytest.mark.own_supervisor
def test_an_ordinary_cell_never_waits_for_a_stalled_store(supervisor, client, managed):
    with stalled(supervisor):
        waiting = client.send("checkpoint", session="a")
        await_store(supervisor)
        for fields in ({"durable": False}, {"session": "b"}):
            other = client.open(**fields)
            assert other.value("6 * 7") == "42"
            ok(other.ask("restart"))
            ok(other.ask("close"))
        assert client.sessions()["a"]["state"] == "busy"
    assert [ok(client.response(waiting))["checkpoint"]] == chain(client, "a")


@pytest.mark.own_supervisor
def test_a_refused_checkpoint_does_not_hide_one_that_was_aborted(supervisor, client, managed):
    with stalled(supervisor):
        aborted = client.send("checkpoint", session="a")
        ok(managed.ask("restart"))
        fails(client.response(aborted), "aborted")
    fails(managed.ask("checkpoint", parent="none"), "stale_head")
    assert len(chain(client, "a")) == 1
    ok(managed.ask("close"))
    assert count_rows(supervisor.home, "checkpoints") == 0


@pytest.mark.own_supervisor
def test_an_open_behind_a_close_finds_nothing(supervisor, client):
    old = client.open(session="a", durable=False)
    put(old, one="1")
    ok(old.ask("close", keep=True))
    with stalled(supervisor):
        closed, opened = (client.send("close", session="a"),
                          client.send("open", session="a"))
        assert client.open(session="b").value("1") == "1"
    ok(client.response(closed))
    assert (ok(client.response(opened))["origin"], files(old)) == ("new", {})


def test_a_restart_waits_for_files_that_are_being_restored(client, managed):
    ok(managed.run("for number in range(1500): open(str(number), 'w').close()"))
    taken = checkpoint(managed)
    ok(managed.run("import os\nfor name in os.listdir(): os.remove(name)"))
    restoring = client.send("restore", session="a", checkpoint=taken)
    wait_until(lambda: client.sessions()["a"]["generation"] > 1, "the kernel is given up")
    ok(managed.ask("restart"))
    assert len(files(managed)) == 1500
    ok(client.response(restoring))


@pytest.fixture
def cramped(lab, serve):
    """A supervisor whose store is on 3 MiB of tmpfs, in a mount namespace of its own."""
    store = lab.home / "store"
    store.mkdir(parents=True)
    enter = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c",
             'mount -t tmpfs -o size=3m,mode=700 none "$0" && exec "$@"', store]
    if lab.run(*enter, "true").returncode != 0:
        pytest.skip("this user cannot mount a tmpfs in a namespace")
    return serve("--sandbox", "off", through=enter)


def test_a_full_disk_fails_the_request_and_damages_nothing(cramped):
    session = cramped.open(session="a")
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
