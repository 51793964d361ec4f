"""The store program: chains, instances, and what it does about damage, kills and a full disk."""
import contextlib
import json
import os
import pathlib
import random
import select
import sqlite3
import subprocess
import time

import pytest

from harness import fails, ok
from store_program import Store, picture, settle

KILLS = int(os.environ.get("CELLAR_KILLS", 20))


@pytest.fixture
def store(lab):
    return Store(lab)


def test_a_chain_grows_only_at_its_head(store):
    assert store.chain() == []
    fails(store("checkpoint", parent="0" * 32), "stale_head")
    first = store.save()
    second = store.save(parent=first)
    fails(store("checkpoint", parent=first), "stale_head", second)
    listed = ok(store("list"))["checkpoints"]
    assert [(c["checkpoint"], c["parent"]) for c in listed] == [(first, None), (second, first)]
    assert abs(listed[0]["created"] - time.time()) < 600


@pytest.mark.parametrize("history", ["", "\0\0", "é\0\n" * 50000, "x" * 2**24], ids=len)
def test_resume_gives_the_latest_record(store, history):
    store.save(history="old", options={"old": 1})
    options = {"env": {"A": "\0'"}, "n": 2**70}
    head = store.save(history=history, options=options, epoch=3, generation=9)
    assert store("resume") == {"ok": True, "checkpoint": head, "history": history, "epoch": 3,
                               "generation": 9, "set_aside": []}
    assert ok(store("start"))["sessions"] == [{"session": "s", "options": options}]


def test_only_the_head_is_dropped_and_its_blobs_go_with_it(store, lab):
    lab.write("kept", "1")
    first, before, size = store.save(), picture(lab.workspace), store.stored_bytes()
    lab.write("big", os.urandom(10**6))
    second = store.save()
    fails(store("drop", checkpoint=first), "stale_head")
    fails(store("drop", checkpoint="nope"), "not_found")
    assert ok(store("drop", checkpoint=second))["left"] == 1
    assert (store.stored_bytes(), store.resumed()) == (size, before)
    assert store.file.stat().st_size < 10**5
    assert ok(store("drop", checkpoint=first))["left"] == 0
    assert store.sql("SELECT * FROM sessions") == store.sql("SELECT * FROM blobs") == []


def test_a_fork_shares_blobs_and_outlives_its_source(store, lab):
    lab.write("a", "1")
    chain, before = [store.save(), store.save(history="two")], picture(lab.workspace)
    lab.write("a", "2")
    store.save()
    size = store.stored_bytes()
    fails(store("fork", checkpoint="nope", name="f"), "not_found")
    ok(store("fork", checkpoint=chain[1], name="f", options={"k": 1}))
    for taken in "fs":
        fails(store("fork", checkpoint=chain[0], name=taken), "exists")
    assert store.stored_bytes() == size
    ok(store("delete"))
    ok(store("delete"))
    assert (store.chain("f"), store.resumed(session="f")) == (chain, before)
    assert ok(store("start"))["sessions"] == [{"session": "f", "options": {"k": 1}}]
    store.assert_sound()


def test_the_reaper_takes_temporary_sessions_that_are_not_live(store, lab):
    store.save(session="named")
    store.save(session="live", temporary=True)
    lab.write("big", os.urandom(10**6))
    store.save(session="dead", temporary=True)
    assert len(ok(store("start", reap=False))["sessions"]) == 3
    for _ in range(2):
        left = ok(store("start", reap=True, live=["live"]))["sessions"]
        assert [each["session"] for each in left] == ["live", "named"]
        assert store.file.stat().st_size < 10**5
    store.assert_sound()


def test_instances_are_kept_between_runs(store):
    record = {"key": "k", "provider": "ssh", "sandbox_id": "b", "thread_id": "t"}
    ok(store("instance_put", **record, snapshot_id="s", run_id="r"))
    assert ok(store("instance_get", key="k"))["instance"]["run_id"] == "r"
    ok(store("instance_put", **record))
    [found] = ok(store("start", reap=True))["instances"]
    assert abs(found.pop("updated_at") - time.time()) < 600 and found == record
    ok(store("instance_delete", key="k"))
    assert ok(store("instance_get", key="k"))["instance"] is None


def test_bad_requests_name_their_cause(store, lab):
    fails(json.loads(lab.run(*store.argv, input="{").stdout), "bad_request")
    fails(store("dance"), "unknown_type", "dance")
    fails(store("list", session=1), "bad_request", "session")
    fails(store("delete", session="s\0x"), "bad_request", "NUL")
    fails(store("checkpoint", folder="here"), "bad_request", "absolute")
    fails(store("checkpoint", protected={"paths": ["here"]}), "bad_request", "absolute")
    fails(store("checkpoint", folder=lab.root / "gone"), "storage_failed", "gone")
    fails(store("checkpoint", history="x" * (2**24 + 1)), "storage_failed", "16 MiB")
    assert store.chain() == []


def test_many_at_once_make_one_store(store, lab):
    lab.write("a", os.urandom(10**5))
    children = [store.begin("checkpoint", session=f"s{n}") for n in range(16)]
    for child in children:
        ok(store.finish(child))
    assert len(ok(store("start"))["sessions"]) == 16
    store.assert_sound()


def test_a_writer_waits_for_the_lock_and_readers_do_not(store):
    first = store.save()
    with contextlib.closing(sqlite3.connect(store.file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writer = store.begin("checkpoint")
        assert ok(store("resume"))["checkpoint"] == first
        ok(store("delete", session="unknown"))
        assert writer.poll() is None
    ok(store.finish(writer))


DAMAGE = {
    "changed": "UPDATE contents SET data = x'00' WHERE data = CAST('second' AS BLOB)",
    "emptied": "DELETE FROM contents WHERE data = CAST('second' AS BLOB)",
    "lost": "DELETE FROM blobs WHERE id IN "
            "(SELECT blob FROM contents WHERE data = CAST('second' AS BLOB))",
    "rootless": "DELETE FROM blobs WHERE id = (SELECT max(blob) FROM checkpoints)",
    "missing": "DELETE FROM checkpoints WHERE parent NOT NULL",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_head_is_set_aside(store, lab, damage):
    lab.write("a", "first")
    first, before = store.save(history="one"), picture(lab.workspace)
    lab.write("a", "second")
    second = store.save()
    store.sql(DAMAGE[damage])
    lab.write("extra", "precious")
    now = picture(lab.workspace)
    code = "not_found" if damage == "missing" else "storage_failed"
    for op in ("verify", "restore"):
        fails(store(op, checkpoint=second), code)
    assert picture(lab.workspace) == now

    resumed = ok(store("resume"))
    [sentence] = resumed["set_aside"]
    assert second in sentence and (resumed["checkpoint"], resumed["history"]) == (first, "one")
    assert picture(lab.workspace) == before
    ok(store("start", reap=True))
    assert ok(store("resume"))["set_aside"] == [] and store.chain() == [first]
    kept = store.sql("SELECT checkpoint FROM checkpoints WHERE set_aside NOT NULL")
    assert kept == ([] if damage == "missing" else [(second,)])
    store.save(parent=first)


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_next_checkpoint_mends_what_it_needs(store, lab, damage):
    store.save()
    settle(lab.write("a", "second"))
    store.save()
    store.sql(DAMAGE[damage])
    # A lost blob is noticed when its page changes; the others, when the file is read again.
    lab.write(*(("b", "") if damage == "lost" else ("a", "second")))
    ok(store("verify", checkpoint=store.save()))
    ok(store("start", reap=True))
    assert store.resumed() == picture(lab.workspace)


def test_with_every_checkpoint_damaged_the_folder_starts_empty(store, lab):
    lab.write("a", "second")
    store.save()
    store.save(epoch=4)
    store.sql(DAMAGE["changed"])
    resumed = ok(store("resume", folder=lab.root / "new/deep"))
    assert (resumed["checkpoint"], len(resumed["set_aside"]), resumed["epoch"]) == (None, 2, 4)
    assert os.listdir(lab.root / "new/deep") == ok(store("start"))["sessions"] == []


@pytest.mark.parametrize("spoil", [
    lambda data: b"not a database" * 1000,
    lambda data: b"x",
    lambda data: data[:len(data) // 2],
    lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
], ids=["text", "stub", "cut", "pages"])
def test_a_damaged_file_is_refused_untouched(store, spoil):
    store.save()
    store.file.write_bytes(spoiled := spoil(store.file.read_bytes()))
    for op in ("start", "checkpoint", "resume", "delete"):
        refusal = fails(store(op, reap=True), "storage_failed", f"{store.file} is damaged")
        assert refusal["error"]["message"].endswith("#store-unusable")
    assert store.file.read_bytes() == spoiled


def test_a_newer_store_is_refused_untouched_even_with_its_log_left_behind(store):
    store.save()
    with contextlib.closing(sqlite3.connect(store.file, isolation_level=None)) as newer:
        newer.execute("PRAGMA user_version = 1000")
        files = {path: path.read_bytes() for path in (store.file, store.folder / "store.db-wal")}
    for path, data in files.items():
        path.write_bytes(data)
    fails(store("start", reap=True), "storage_failed", f"{store.file} is from a newer Cellar")
    assert {path: path.read_bytes() for path in files} == files


def test_a_kill_at_any_instant_leaves_all_or_nothing(store, lab):
    dice = random.Random(1)
    for n in range(100):
        lab.write(f"d{n % 5}/{n}", dice.randbytes(5000))
    began = time.monotonic()
    first = store.save()
    span = time.monotonic() - began
    pictures = {first: picture(lab.workspace)}
    for turn in range(KILLS):
        before = store.chain()
        op = dice.choice(["checkpoint", "checkpoint", "fork", "drop" if before[1:] else "start"])
        lab.write(f"d0/{turn % 7}", dice.randbytes(300000))
        child = store.begin(op, checkpoint=before[-1], name="f", reap=True)
        select.select([child.stdout], [], [], dice.uniform(0, span) / dice.choice([1, 2, 4]))
        child.kill()
        with child:
            answer = child.stdout.read()

        after, forked = store.chain(), store.chain("f")
        is_done = {"checkpoint": after[:-1] == before, "drop": after == before[:-1],
                   "fork": after == forked == before, "start": after == before}[op]
        assert is_done or (after, forked, answer) == (before, [], b""), (turn, op)
        pictures.setdefault(after[-1], picture(lab.workspace))
        assert store.resumed(session="f" if forked else "s") == pictures[after[-1]]
        ok(store("delete", session="f"))
    store.assert_sound()


@pytest.fixture
def small_disk(lab):
    """A store on 4 MiB of tmpfs, and that disk as the test sees it."""
    disk = lab.root / "disk"
    disk.mkdir()
    first = lab.spawn("unshare", "--map-root-user", "--mount", "sh", "-c",
                      'mount -t tmpfs -o size=4m,nr_inodes=500 none "$0" && echo mounted'
                      ' && read _', disk,
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if not first.stdout.readline():
        pytest.skip("this user cannot mount a tmpfs in a namespace")
    enter = ["nsenter", "--target", first.pid, "--user", "--mount", "--preserve-credentials"]
    return Store(lab, disk / "store", enter), pathlib.Path(f"/proc/{first.pid}/root{disk}")


@pytest.mark.parametrize("size", [5 * 2**20, 5 * 2**19], ids=["at all", "beside its log"])
def test_a_checkpoint_that_does_not_fit_damages_nothing(small_disk, lab, size):
    store, _ = small_disk
    lab.write("a", "1")
    first, before = store.save(), picture(lab.workspace)
    big = lab.write("big", os.urandom(size))
    fails(store("checkpoint"), "storage_failed", "No space left")
    assert (store.chain(), store.resumed()) == ([first], before)
    big.write_bytes(os.urandom(2**20))
    store.save(parent=first)


def test_a_full_disk_can_be_read_and_freed(small_disk, lab):
    store, disk = small_disk
    lab.write("big", os.urandom(2**20))
    first = store.save()
    with open(disk / "filler", "wb", buffering=0) as filler, pytest.raises(OSError):
        while True:
            filler.write(b"x" * 4096)
    fails(store("checkpoint", history=os.urandom(50000).hex()), "storage_failed", "No space left")
    assert (store.chain(), store.resumed()) == ([first], picture(lab.workspace))
    ok(store("delete"))
    lab.write("big", os.urandom(400000))
    store.save()


def test_a_disk_without_inodes_is_called_full(small_disk):
    store, disk = small_disk
    store.save()
    with pytest.raises(OSError, match="No space left"):
        for number in range(1000):
            (disk / str(number)).touch()
    fails(store("checkpoint"), "storage_failed", "No space left")
