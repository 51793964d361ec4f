"""Forks: new sessions with their parent's memory, and their own files and life."""
import os

import pytest

import common
import harness
import probes
import processes
from copying import (
    SEGFAULT, await_copies, await_file, background, fork, guard_text, guards, kill_between_cells,
    restore, snapshot, stall_next_copy)
from harness import fails, ok, wait_until

with_own_files = pytest.mark.parametrize("isolation", ["namespaces", "none"])


def start(lab, isolation="namespaces", **fields):
    return probes.start(probes.serve(lab, isolation), isolation, **fields)


def write(session, text, name="file"):
    ok(session.run(f"Path({name!r}).write_text({text!r})"))


def read(session, name="file"):
    return session.stdout(f"print(Path({name!r}).read_text(), end='')")


def stored(lab, name):
    return [folder for folder, _, files in os.walk(lab.home) if name in files]


@with_own_files
def test_it_has_its_own_memory_files_and_output(lab, isolation):
    parent = start(lab, isolation)
    write(parent, "old")
    ok(parent.run("items = [1]\nos.mkdir('inner')\nos.chdir('inner')"))
    child = fork(parent)
    assert (child.opened["workspace"] == "/workspace") == (isolation == "namespaces")
    assert child.stdout("items.append(2); print(os.getcwd())") == (
        child.opened["workspace"] + "/inner\n")
    assert read(child, "../file") == "old"
    write(child, "new", "../file")
    assert child.stdout("os.system('cat ../file'); print(items)") == "new[1, 2]\n"
    assert parent.stdout("os.system('cat ../file'); print(items)") == "old[1]\n"


@with_own_files
def test_open_and_mapped_files_become_its_own(lab, isolation):
    parent = start(lab, isolation)
    write(parent, "....", "mapped")
    ok(parent.run("import mmap\nwith open('mapped', 'r+b') as f: view = mmap.mmap(f.fileno(), 0)\n"
                  "log = open('log', 'w')\nlog.write('both, ')"))
    child = fork(parent)
    for session, word in ((child, "left"), (parent, "stay")):
        ok(session.run(f"log.write('{word}'); log.close(); view[:] = b'{word}'"))
    assert (read(child, "log"), read(child, "mapped")) == ("both, left", "left")
    assert (read(parent, "log"), read(parent, "mapped")) == ("both, stay", "stay")


def test_an_ordinary_users_fork_has_every_kind_of_file(lab, monkeypatch):
    options = common.ordinary_user(lab, monkeypatch)
    parent = probes.start(lab.serve(**options), "namespaces")
    ok(parent.run("""
os.makedirs('a/b'); Path('a/b/c').write_text('deep'); Path('run').touch(0o755)
os.symlink('/etc/passwd', 'link'); os.symlink('absent', 'dangling'); os.mkfifo('fifo')
with open('sparse', 'w') as f: f.seek(1 << 33); f.write('end')
os.utime('run', (5, 5)); os.chmod('a/b/c', 0); os.chmod('a', 0o500)
def survey():
    return [(str(p), s.st_mode, s.st_size * p.is_file(), s.st_blocks < 999,
             p.is_file() and not p.is_symlink() and s.st_mtime_ns)
            for p in sorted(Path().rglob('*')) for s in [p.lstat()]]"""))
    grandchild = fork(fork(parent))
    assert grandchild.value("survey()") == parent.value("survey()")
    assert grandchild.value("os.chmod('a/b/c', 0o400); Path('a/b/c').read_text()") == "'deep'"


@pytest.mark.parametrize("copy", [
    lambda session: session.ask("fork"), lambda session: session.ask("fork", isolate=True),
    lambda session: session.ask("snapshot"),
    lambda session: session.ask("attach", run=background(session, "1"))],
    ids=["fork", "isolated fork", "snapshot", "background run"])
def test_a_copy_says_that_the_kernel_had_died(supervisor, copy):
    session = supervisor.open()
    ok(session.run("1"))
    kill_between_cells(supervisor, session.name)
    assert "variables are lost" in guard_text(ok(copy(session)), "kernel")
    assert guards(ok(session.run("1", protect=True))) == ["kernel"]
    assert "kernel" not in guards(ok(copy(session)))


def test_it_is_as_confined_as_its_parent(lab):
    parent = start(lab)
    status = ("[line for line in open('/proc/self/status') if line.startswith(('Cap', 'NoNew', "
              "'Seccomp', 'SigBlk', 'Name'))], os.getuid(), sorted(os.listdir('/proc/self/fd'))")
    child = fork(parent)
    assert child.value(status) == parent.value(status)
    fails(child.run(f"check(libc.unshare({probes.CLONE_NEWUSER}))"), "exception", "not permitted")


def test_random_state_is_the_parents_unless_reseeded(session):
    ok(session.run("import numpy, random\nrandom.random(), numpy.random.rand()"))
    sessions = [fork(session), fork(session, reseed=True), fork(session, reseed=True),
                fork(session, snapshot=snapshot(session), reseed=True), session]
    for draw in ("random.random()", "numpy.random.rand()"):
        drawn = [each.value(draw) for each in sessions]
        assert drawn[0] == drawn[-1] and len(set(drawn)) == 4


def test_from_a_snapshot_it_has_that_memory_and_todays_files(lab):
    parent = start(lab)
    ok(parent.run("x = 1"))
    taken = snapshot(parent)
    write(parent, "later")
    fails(parent.run(SEGFAULT), "kernel_died")
    child = fork(parent, snapshot=taken)
    assert (child.value("x"), read(child)) == ("1", "later")
    own = snapshot(child)
    write(child, "mine")
    ok(parent.ask("close"))
    restore(child, own)
    assert read(child) == "mine"


def test_it_says_what_it_lacks(session):
    ok(session.run("import threading\nthreading.Timer(100, print).start()"))
    assert guards(fork(session, files=False).opened) == ["threads"]


@with_own_files
@pytest.mark.parametrize("leaver", [0, 1])
@pytest.mark.parametrize("how", ["close", "restart", "crash"])
def test_either_side_can_go_without_the_other_noticing(lab, isolation, leaver, how):
    parent = start(lab, isolation)
    write(parent, "kept")
    ok(parent.run("import tempfile\nscratch = tempfile.TemporaryDirectory()"))
    sessions, sleepers = [parent, fork(parent)], [processes.Sleeper(), processes.Sleeper()]
    for session, sleeper in zip(sessions, sleepers):
        ok(session.run(f"os.system('setsid {sleeper.command} &')"))
        wait_until(sleeper.is_running, "its child starts")
    gone, survivor = sessions.pop(leaver), sessions[0]
    if how == "crash":
        fails(gone.run(SEGFAULT), "kernel_died")
    else:
        ok(gone.ask(how))
    assert sleepers[leaver].is_gone() and sleepers[1 - leaver].is_running()
    assert survivor.value("os.path.isdir(scratch.name)") == "True"
    assert read(survivor) == read(fork(survivor)) == "kept"
    ok(survivor.run("scratch.cleanup()"))


@with_own_files
def test_a_restarted_fork_keeps_its_own_files(lab, isolation):
    parent = start(lab, isolation)
    write(parent, "parent's")
    child = fork(parent)
    write(child, "child's")
    assert ok(child.ask("restart"))["generation"] == 2
    ok(child.run(probes.PRELUDE))
    assert (read(child), read(fork(child)), read(parent)) == ("child's", "child's", "parent's")


def test_forks_of_forks_to_the_limit_and_nothing_is_left(lab, supervisor):
    line = [probes.start(supervisor, "namespaces")]
    write(line[0], "0")
    for depth in range(1, 25):
        line.append(fork(line[-1]))
        assert read(line[-1]) == str(depth - 1)
        write(line[-1], str(depth))
    fails(line[-1].ask("fork"), "limit", "24")
    for _ in range(10):
        line.append(fork(line[-1], files=False))
    assert [read(session) for session in line] == [str(min(n, 24)) for n in range(35)]
    for session in line[:-1]:
        ok(session.ask("close"))
    assert read(line[-1]) == "24" and len(stored(lab, "file")) == 1
    ok(line[-1].ask("close"))
    assert stored(lab, "file") == []
    await_copies(supervisor, 0)


@pytest.mark.parametrize("is_host", [False, True])
def test_a_workspace_can_be_shared(lab, is_host):
    parent = start(lab, workspace=str(lab.workspace) if is_host else None)
    child = fork(parent, files=is_host)
    write(child, "shared")
    assert read(parent) == "shared"
    ok(parent.ask("close"))
    assert read(child) == "shared"
    ok(child.ask("close"))
    assert (lab.workspace / "file").exists() == is_host and stored(lab, "file") == []


@probes.needs_landlock
def test_under_landlock_it_can_only_share(lab):
    parent = start(lab, "landlock")
    write(parent, "shared")
    fails(parent.ask("fork"), "unsupported", '"files": false')
    assert read(fork(parent, files=False)) == "shared"


def test_an_unnamed_fork_ends_if_its_client_left_while_it_was_made(lab, supervisor):
    parent = supervisor.open(session="parent", workspace=str(lab.workspace))
    stall_next_copy(parent)
    leaver = supervisor.connect()
    leaver.send("fork", session="parent")
    await_file(lab, "stalled")
    leaver.close()
    wait_until(lambda: common.ask_admin(supervisor, "status")["connections"] == 2, "it has gone")
    lab.write("go", "")
    ok(parent.run("1"))
    await_copies(supervisor, 0)
    assert list(parent.client.sessions()) == ["parent"]


@pytest.mark.parametrize("ending", ["restart", "close"])
def test_an_ending_while_the_files_are_copied(lab, supervisor, ending):
    parent = probes.start(supervisor, "namespaces")
    client = parent.client
    write(parent, "data")
    requests = [client.request(kind, session=parent.name) for kind in ("fork", ending)]
    client.write(b"".join(map(harness.encode, requests)))
    fails(client.response(requests[0]["id"]), "aborted")
    ok(client.response(requests[1]["id"]))
    wait_until(lambda: len(stored(lab, "file")) == (ending == "restart"), "the copy is removed")


def test_files_that_cannot_be_copied_cost_only_the_fork(lab):
    parent = start(lab)
    write(parent, "data")
    ok(parent.run("os.makedirs('d/' * 401)"))
    fails(parent.ask("fork"), "storage_failed", "400 deep")
    wait_until(lambda: len(stored(lab, "file")) == 1, "the copy is removed")
    assert read(parent) == "data"
