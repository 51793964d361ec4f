"""A large write lets others have their turn, and the store stays sound."""
import os
import signal

import pytest

import processes
from checkpointing import checkpoint, count_stores, files, put, stalled
from harness import ok, wait_until
from store_program import Store, picture

MIB = 2**20


@pytest.fixture
def store(lab):
    store = Store(lab)
    store.save(session="other", folder=None)
    return store


def bytes_read(pid):
    with open(f"/proc/{pid}/io") as counts:
        return int(counts.readline().split()[1])


def begin_large(store, lab):
    """A checkpoint that is past the file "n", and far from its end."""
    lab.write("n", os.urandom(4 * MIB))
    # The same chunk again and again takes time to hash, and no room in the store.
    large = lab.write("o", b"x" * (16 * MIB))
    for number in range(200):
        os.link(large, lab.workspace / f"o{number}")
    child = store.begin("checkpoint")
    wait_until(lambda: bytes_read(child.pid) > 8 * MIB, "the checkpoint is under way")
    return child


def finish_large(store, lab, child):
    """Removes the files that are still to come, which only kept the checkpoint busy."""
    for path in lab.workspace.glob("o*"):
        path.unlink()
    return store.finish(child)


def test_a_small_checkpoint_and_a_deletion_overtake_a_large_checkpoint(store, lab):
    large = begin_large(store, lab)
    store.save(session="small", folder=None)
    ok(store("delete", session="other"))
    assert store.chain() == [] and store.stored_bytes() > 4 * MIB
    head = ok(finish_large(store, lab, large))["checkpoint"]
    ok(store("verify", checkpoint=head))
    # Had the deletion taken the new blobs, the checkpoint would have begun again.
    assert store.sql("SELECT max(id) - count(*) FROM blobs")[0][0] < 10
    store.assert_sound()


def test_a_checkpoint_outlasts_the_deletion_of_a_blob_that_it_shares(store, lab):
    lab.write("a", "shared")
    store.save(session="other")
    large = begin_large(store, lab)
    ok(store("delete", session="other"))
    assert store.sql("SELECT 1 FROM contents WHERE data = CAST('shared' AS BLOB)") == []
    ok(store("verify", checkpoint=ok(finish_large(store, lab, large))["checkpoint"]))
    assert store.sql("SELECT id FROM blobs WHERE refs = 0") == []
    store.assert_sound()


def test_a_checkpoint_that_fails_after_a_yield_leaves_nothing(store, lab):
    before = store.stored_bytes()
    os.makedirs(lab.workspace / "/".join("z" * 402))
    large = begin_large(store, lab)
    store.save(session="other", folder=None)
    assert store.stored_bytes() > 4 * MIB
    assert not finish_large(store, lab, large)["ok"]
    assert store.stored_bytes() == before
    store.assert_sound()


def test_a_checkpoint_that_is_killed_after_a_yield_is_not_there(store, lab):
    large = begin_large(store, lab)
    store.save(session="other", folder=None)
    large.send_signal(signal.SIGKILL)
    wait_until(lambda: not processes.is_alive(large.pid), "it has died")
    assert store.chain() == [] and store.stored_bytes() > 4 * MIB
    store.assert_sound()
    for path in lab.workspace.glob("o*"):
        path.unlink()
    store.save()
    assert store.resumed() == picture(lab.workspace)
    ok(store("delete"))
    assert store.stored_bytes() < 1000


def test_a_resume_does_not_wait_behind_checkpoints(supervisor, client):
    kept = client.open(session="kept")
    put(kept, one="1")
    ok(kept.ask("close", keep=True))
    others = [client.open() for _ in range(20)]
    with stalled(supervisor):
        waiting = [client.send("checkpoint", session=other.name) for other in others]
        wait_until(lambda: count_stores(supervisor) >= 16, "checkpoints are at their usual limit")
        resumed = supervisor.open(session="kept")
        assert files(resumed) == {"one": "1"}
    for request in waiting:
        ok(client.response(request))
    checkpoint(resumed)


def test_a_checkpoint_does_not_queue_until_long_ones_end(supervisor, client):
    sessions = [client.open() for _ in range(20)]
    with stalled(supervisor):
        waiting = [client.send("checkpoint", session=session.name) for session in sessions]
        wait_until(lambda: count_stores(supervisor) == 20, "every checkpoint has started")
    for request in waiting:
        ok(client.response(request))
