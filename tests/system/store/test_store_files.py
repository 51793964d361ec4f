"""What the store keeps of a folder, and what a restore does to one."""
import mmap
import os
import shutil
import socket
import sys

import pytest

import common
import probes
from harness import fails, ok
from store_program import Store, picture, settle

CHUNK = 65536
PR_SET_DUMPABLE = 4


@pytest.fixture
def store(lab):
    return Store(lab)


def fill(lab):
    for size in (0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK):
        lab.write(f"sizes/{size}", os.urandom(size))
        lab.write(f"zeros/{size}", bytes(size))
    lab.write("gap", b"a" * CHUNK + bytes(CHUNK) + b"z")
    for name in ("new\nline", "-", " ", "'; --", "\udcff\udc80", "é", "n" * 255):
        lab.write(name, os.fsencode(name))
    lab.write("run.sh", "true").chmod(0o751)
    os.utime(lab.write("old", "x"), ns=(0, -123456789))
    (lab.workspace / "empty/inner").mkdir(parents=True, mode=0o1750)
    (lab.workspace / "out").symlink_to(lab.root)
    (lab.workspace / "dangling").symlink_to("no\udcfewhere")
    os.mkfifo(lab.workspace / "fifo")


def test_a_folder_comes_back_as_it_was(store, lab):
    fill(lab)
    store.save()
    assert store.resumed() == picture(lab.workspace)
    assert (lab.root / "resumed").stat().st_mode & 0o777 == 0o700


def test_restore_turns_any_kind_into_any_other_and_follows_no_link(store, lab):
    outside = lab.root / "outside"
    outside.mkdir()
    (outside / "inner").write_text("outside")
    kinds = {
        "file": lambda path: path.write_text("text"),
        "folder": lambda path: (path.mkdir(), (path / "inner").write_text("inside")),
        "link": lambda path: path.symlink_to(outside),
        "filelink": lambda path: path.symlink_to(outside / "inner"),
        "fifo": os.mkfifo,
        "none": lambda path: None,
    }

    def lay_out(side):
        shutil.rmtree(lab.workspace)
        lab.workspace.mkdir()
        for pair in ((a, b) for a in kinds for b in kinds):
            kinds[pair[side]](lab.workspace / "-".join(pair))

    lay_out(0)
    checkpoint, before, untouched = store.save(), picture(lab.workspace), picture(outside)
    lay_out(1)
    ok(store("restore", checkpoint=checkpoint))
    assert (picture(lab.workspace), picture(outside)) == (before, untouched)


def test_restore_works_in_place(store, lab):
    fill(lab)
    same, linked = lab.write("same", "same"), lab.write("linked", "old")
    checkpoint, before = store.save(), picture(lab.workspace)
    stamp = same.stat().st_ctime_ns
    linked.write_text("new")
    os.link(linked, lab.root / "elsewhere")
    for name in before:
        if name.startswith(("gap", "zeros/", "sizes/")):
            lab.write(name, b"?" * (2 * CHUNK + 9))
    with open(lab.workspace / "gap", "rb") as held, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(lab.workspace / "socket"))
        ok(store("restore", checkpoint=checkpoint))
        assert held.read() == before["gap"][2]
    (lab.workspace / "socket").unlink()
    assert picture(lab.workspace) == before
    assert (same.stat().st_ctime_ns, (lab.root / "elsewhere").read_text()) == (stamp, "new")


def test_a_checkpoint_without_a_folder_leaves_files_alone(store, lab):
    checkpoint = store.save(folder=None)
    lab.write("a", "1")
    ok(store("restore", checkpoint=checkpoint))
    ok(store("resume"))
    assert os.listdir(lab.workspace) == ["a"]


def bytes_read(child):
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    with open(f"/proc/{child.pid}/io") as counters:
        return int(counters.readline().split()[1])


@pytest.mark.skipif(os.geteuid() != 0 or not os.path.exists("/proc/self/io"),
                    reason="only root may read the I/O counters of a process that has ended")
def test_an_unchanged_file_is_not_read_again(store, lab):
    settle(lab.write("big", os.urandom(2**23)))
    first = store.begin("checkpoint")
    assert bytes_read(first) > 2**23 and ok(store.finish(first))
    second = store.begin("checkpoint")
    assert bytes_read(second) < 2**21 and ok(store.finish(second))


def test_one_more_file_in_a_large_folder_costs_a_page(store, lab):
    for n in range(3000):
        last = lab.write(f"file{n}", str(n))
    settle(last)
    store.save()
    size = store.stored_bytes()
    lab.write("a", "first of all")
    store.save()
    assert store.stored_bytes() - size < size / 8
    assert store.resumed() == picture(lab.workspace)


def test_a_change_that_keeps_size_and_mtime_is_seen(store, lab):
    settle(path := lab.write("a", "one"))
    stamp = path.stat().st_mtime_ns
    first = store.save()
    path.write_text("two")
    os.utime(path, ns=(stamp, stamp))
    store.save()
    assert store.resumed()["a"][2] == b"two"
    ok(store("restore", checkpoint=first))
    assert path.read_text() == "one"


def test_a_change_through_a_mapping_is_seen(store, lab):
    path = lab.write("a", "000")
    with open(path, "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    with mapping:
        mapping[:] = b"one"
        settle(path)
        store.save()
        mapping[:] = b"two"
        store.save()
    assert store.resumed()["a"][2] == b"two"


@pytest.mark.measures_memory
def test_large_and_sparse_files_need_little_memory(lab):
    store = Store(lab, prefix=["prlimit", f"--data={16 * 2**20}"])
    dense = lab.write("dense", os.urandom(40 * 2**20))
    with open(lab.workspace / "sparse", "wb") as file:
        file.seek(2**39)
        file.write(b"middle")
        file.truncate(2**40)
    store.save()
    ok(store("resume", folder=lab.root / "copy"))
    assert (lab.root / "copy/dense").read_bytes() == dense.read_bytes()
    with open(lab.root / "copy/sparse", "rb") as file:
        status = os.fstat(file.fileno())
        assert os.pread(file.fileno(), 8, 2**39 - 1) == b"\0middle\0"
    assert status.st_size == 2**40 and status.st_blocks < 1000


def test_depth_has_a_limit_that_a_restore_can_undo(store, lab):
    deepest = lab.write("d/" * 400 + "f", "deep")
    checkpoint = store.save()
    (deepest.parent / "d/d").mkdir(parents=True)
    fails(store("checkpoint"), "storage_failed", "400 deep")
    deepest.unlink()
    ok(store("restore", checkpoint=checkpoint))
    assert os.listdir(deepest.parent) == ["f"]


def test_protected_paths_are_neither_stored_nor_restored(lab):
    store = Store(lab, lab.workspace / "state/store")
    guarded = [".ENV", ".ssh/config", "conf/real", "venv/lib/site.py", "later/made"]
    for name in guarded[:-1] + ["sub/.env", "conf/plain"]:
        lab.write(name, "hush" if name in guarded else "plain")
    (lab.workspace / "link.pem").symlink_to("conf/real")
    (lab.workspace / "via").symlink_to("venv")
    (lab.root / "alias").symlink_to(lab.workspace)
    protected = {"secrets": True, "paths": [
        lab.root, lab.root / "alias/via/../via/lib", lab.workspace / "later/made"]}
    checkpoint = store.save(protected=protected)
    assert set(store.resumed()) == {"conf", "conf/plain", "state", "sub", "sub/.env", "venv"}
    assert b"hush" not in store.file.read_bytes()

    everything = store.save()
    for each in (checkpoint, everything):
        for name in guarded + ["later/extra", "conf/plain"]:
            lab.write(name, "newer")
        ok(store("restore", checkpoint=each, protected=protected))
        assert {(lab.workspace / name).read_text() for name in guarded} == {"newer"}
        assert (lab.workspace / "via").is_symlink() and (lab.workspace / "link.pem").is_symlink()
        assert os.listdir(lab.workspace / "later") == ["made"]
        assert (lab.workspace / "conf/plain").read_text() == "plain"


def test_a_restore_plants_no_link_on_the_way_to_a_protected_path(store, lab):
    (lab.workspace / "lib").symlink_to(lab.root)
    checkpoint = store.save()
    (lab.workspace / "lib").unlink()
    ok(store("restore", checkpoint=checkpoint, protected={"paths": [lab.workspace / "lib/x"]}))
    assert os.listdir(lab.workspace) == []


def user_with_namespaces(lab, monkeypatch):
    user = common.ordinary_user(lab, monkeypatch)
    if lab.run("unshare", "--map-current-user", "true", **user).returncode != 0:
        pytest.skip("an ordinary user cannot make a user namespace")
    return user


def test_an_ordinary_user_keeps_files_that_it_cannot_read(lab, monkeypatch):
    locked = lab.write("shut/locked", "old")
    user = user_with_namespaces(lab, monkeypatch)
    store = Store(lab, **user)

    def lock_with(text):
        locked.write_text(text)
        locked.chmod(0)
        locked.parent.chmod(0)

    def unlock():
        for path, mode in ((locked.parent, 0o700), (locked, 0o600)):
            assert path.stat().st_mode & 0o777 == 0
            path.chmod(mode)
        return locked.read_text()

    lock_with("old")
    checkpoint = store.save()
    unlock()
    lock_with("new")
    ok(store("restore", checkpoint=checkpoint))
    assert unlock() == "old"


def forbid_namespaces():
    probes.libc.prctl(PR_SET_DUMPABLE, 1)  # A change of user has given /proc/self to root.
    probes.forbid_namespaces()


def test_read_only_files_are_restored_without_a_user_namespace(lab, monkeypatch):
    path = lab.write("shut/a", "old")
    user = user_with_namespaces(lab, monkeypatch)
    store = Store(lab, preexec_fn=forbid_namespaces, **user)
    path.parent.chmod(0o500)
    checkpoint, before = store.save(), picture(lab.workspace)
    path.write_text("new")
    path.chmod(0)
    fails(store("checkpoint"), "storage_failed", f"{path}: Permission denied")
    ok(store("restore", checkpoint=checkpoint))
    assert picture(lab.workspace) == before


CHURN = """
import os, shutil, sys
while True:
    os.mkdir("x"); open("x/f", "w").write("x" * 200000); shutil.rmtree("x")
    os.symlink(sys.argv[1], "x"); os.unlink("x")
    os.mkfifo("x"); os.unlink("x")
"""


def test_a_folder_that_is_changing_is_still_stored(store, lab):
    (lab.root / "outside").mkdir()
    (lab.root / "outside/f").write_text("beyond the workspace")
    churn = lab.spawn(sys.executable, "-c", CHURN, lab.root / "outside")
    for _ in range(25):
        ok(store("verify", checkpoint=store.save()))
    assert churn.poll() is None and b"beyond the workspace" not in store.file.read_bytes()
