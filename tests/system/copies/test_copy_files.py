"""A copy holds the kernel's locks, and has no stale view of a file."""
import contextlib
import fcntl
import threading

import pytest

import probes
from copying import (
    SEGFAULT, TAKEOVERS, background, copied, every_isolation, every_takeover, fork, guard_text,
    guards, restore, snapshot)
from harness import fails, ok, wait_until

LOCKS = {
    "flock": "fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)",
    "process": "fcntl.lockf(held, fcntl.LOCK_EX | fcntl.LOCK_NB)",
    "description": "fcntl.fcntl(held, fcntl.F_OFD_SETLK, struct.pack('hhqqi', 1, 0, 0, 0, 0))",
}
every_lock = pytest.mark.parametrize("kind", LOCKS)


def take_lock(session, kind):
    ok(session.run(f"import fcntl, struct\nheld = open('lock', 'w+b', 0)\n{LOCKS[kind]}"))


def is_free(lab, kind, start=0, length=0):
    with open(lab.workspace / "lock", "r+b") as file:
        try:
            if kind == "flock":
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            else:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
        except BlockingIOError:
            return False
    return True


@contextlib.contextmanager
def contending(lab, kind):
    """Tries for the lock all the time, and must never get it."""
    outcomes, done = set(), threading.Event()

    def contend():
        while not done.is_set():
            outcomes.add(is_free(lab, kind))

    (thread := threading.Thread(target=contend)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert outcomes == {False}


@every_isolation
@every_lock
def test_a_lock_is_never_free_during_a_takeover(lab, isolation, kind):
    session = probes.start(probes.serve(lab, isolation), isolation, workspace=str(lab.workspace))
    take_lock(session, kind)
    with contending(lab, kind):
        for way in TAKEOVERS * 3:
            assert guards(copied(session, way)[1]) == []
    ok(session.run("held.write(b'x'); held.close()", protect=True))
    assert is_free(lab, kind)


@every_lock
def test_parked_copies_keep_no_lock_past_a_restart_or_a_crash(lab, session, kind):
    take_lock(session, kind)
    taken = snapshot(session)
    for end in (lambda: ok(session.ask("restart")), lambda: session.run(SEGFAULT)):
        assert not is_free(lab, kind)
        snapshot(session)
        end()
        wait_until(lambda: is_free(lab, kind), "the lock is free")
        assert guards(restore(session, taken)) == []


@every_lock
def test_undo_gives_up_a_lock_and_takes_one_back(lab, session, kind):
    take_lock(session, kind)
    ok(session.run("held.close()", protect=True))
    ok(session.run("held = open('lock', 'w+b', 0)", protect=True))
    ok(session.run(LOCKS[kind], protect=True))
    ok(session.run("pass", protect=True))
    for was_free in (False, True, True, False):
        assert guards(ok(session.ask("undo"))) == []
        assert is_free(lab, kind) == was_free


def test_a_crashed_cells_further_locks_are_given_up(lab, session):
    ok(session.run("import fcntl\nheld = open('lock', 'w+b', 0)\n"
                   "fcntl.lockf(held, fcntl.LOCK_EX, 10, 10)"))
    with contending(lab, "process"):
        fails(session.run(f"second = open('lock')\nfcntl.lockf(held, fcntl.LOCK_EX)\n{SEGFAULT}",
                          protect=True), "kernel_died")
    assert [is_free(lab, "process", start, 10) for start in (0, 10, 20)] == [True, False, True]


@pytest.mark.parametrize("kind, wait", [("process", fcntl.lockf), ("flock", fcntl.flock)])
def test_a_crashed_cells_further_descriptors_let_no_waiter_in(lab, session, kind, wait):
    take_lock(session, kind)
    more = "import os; more = [(open('lock'), os.dup(held.fileno())) for _ in range(5)]"
    with open(lab.workspace / "lock", "r+b") as file:
        (waiter := threading.Thread(target=wait, args=(file, fcntl.LOCK_EX))).start()
        try:
            for _ in range(20):
                _, reply = copied(session, "recovery", more)
                assert guards(reply) == [] and waiter.is_alive()
        finally:
            ok(session.ask("restart"))
            waiter.join()


@every_lock
def test_a_lock_that_the_parent_holds_is_stale_in_a_fork(lab, session, kind):
    take_lock(session, kind)
    branch = fork(session)
    assert "locked" in guard_text(branch.opened, "files")
    fails(branch.run("held.write(b'x')"), "exception", "Bad file descriptor")
    ok(branch.run("held.close()"))
    assert not is_free(lab, kind)
    ok(session.run("held.write(b'x'); held.close()"))
    assert is_free(lab, kind)


def test_a_mapping_in_a_parked_copy_keeps_no_lock(lab, session):
    take_lock(session, "flock")
    ok(session.run("import mmap\nheld.write(b'x')\narea = mmap.mmap(held.fileno(), 1)"))
    ok(session.run("area.close(); held.close()", protect=True))
    assert is_free(lab, "flock")


@every_takeover
@pytest.mark.parametrize("mode, change, use, result", [
    ("r+", "f.write(b'AB')", "f.write(b'!')", None),
    ("r+", "f.seek(0, 2); f.write(b'more')", "f.write(b'!')", None),
    ("r+", "os.unlink('data')", "f.write(b'!')", None),
    ("r+", "f.close(); os.rename('data', 'backup')", "f.write(b'!')", None),
    ("r+", "f.read(); f.close()", "f.write(b'!'), f.read()", "(1, b'3456789')"),
    ("r", "Path('data').write_text('abcdefghij')", "f.read()", None),
    ("r", "Path('data').write_text('abcdefghij and more')", "f.read()", None),
    ("r", "open('data', 'a').write('+')", "f.read()", "b'23456789+'"),
    ("r", "os.rename('data', 'old'); Path('data').write_text('new')", "f.read()", "b'23456789'"),
    ("a+", "f.write(b'+')", "f.write(b'!'); Path('data').read_text()", "'0123456789+!'"),
], ids=("overwritten extended deleted renamed closed rewritten longer grown replaced "
        "appended").split())
def test_a_descriptor_is_stale_just_when_it_could_do_harm(lab, session, way, mode, change, use,
                                                          result):
    ok(session.run("import os\nfrom pathlib import Path\nPath('data').write_text('0123456789')\n"
                   f"f = open('data', '{mode}b', 0)\nf.read(2)"))
    _, reply = copied(session, way, change)
    if result:
        assert (guards(reply), session.value(use)) == ([], result)
        return
    assert "data" in guard_text(reply, "files") and "open it again" in guard_text(reply, "files")
    fails(session.run(use), "exception", "Bad file descriptor")
    ok(session.run("f.close()"))
    assert not any(b"!" in path.read_bytes() for path in lab.workspace.iterdir())


def test_the_remedy_for_a_file_that_was_being_written_does_not_empty_it(session):
    ok(session.run("f = open('log', 'wb', 0)"))
    reply = copied(session, "undo", "f.write(b'x')")[1]
    assert "/log; close that, then open the file again to append" in guard_text(reply, "files")


@pytest.mark.parametrize("lines", [1, 3], ids=["renamed", "deleted"])
def test_a_log_that_was_rotated_away_is_named(session, lines):
    ok(session.run("import logging.handlers\nlog = logging.getLogger('a')\n"
                   "log.addHandler(logging.handlers.RotatingFileHandler('log', 'a', 10, 1))"))
    assert guards(copied(session, "undo", "log.error('1')")[1]) == []
    reply = copied(session, "undo", f"for _ in range({lines}): log.error('a long line')")[1]
    assert "what is appended to it is not at its path" in guard_text(reply, "files")


def test_a_stale_journal_is_not_named_as_a_log_too(session):
    ok(session.run("import fcntl, os\nheld = open('db', 'wb', 0); held.write(b'x')\n"
                   "fcntl.lockf(held, fcntl.LOCK_EX); journal = open('db.wal', 'a')"))
    reply = copied(session, "undo", "os.unlink('db.wal')")[1]
    assert guard_text(reply, "files").count("db.wal") == 1


def test_a_journal_that_is_written_just_after_the_copy_is_noticed(session):
    # Linux's clock for files lags by some milliseconds. Nothing stats the journal beforehand,
    # since newer versions then use a finer one.
    for number in range(60):
        ok(session.run(f"import fcntl, os, time\nheld = open('{number}', 'wb', 0)\n"
                       "held.write(b'x'); fcntl.lockf(held, fcntl.LOCK_EX)\n"
                       f"os.mknod('{number}.wal'); time.sleep(0.01)"))
        write = f"os.write(os.open('{number}.wal', os.O_WRONLY), b'x')"
        assert "changed since" in guard_text(copied(session, "undo", write)[1], "files")


def test_each_of_many_stale_files_is_named(session):
    ok(session.run("files = [open(f'file-{n}-\\udcff', 'wb', 0) for n in range(60)]"))
    text = guard_text(copied(session, "undo", "[f.write(b'x') for f in files]")[1], "files")
    assert all(f"/file-{n}-?" in text for n in range(60))


def test_duplicates_still_share_their_position(lab, session):
    lab.write("data", "0123")
    ok(session.run("import os\na, c = os.open('data', 0), os.open('data', 0)\nb = os.dup(a)"))
    copied(session, "undo")
    assert session.value("[os.read(fd, 1) for fd in (a, b, c)]") == "[b'0', b'1', b'0']"


@pytest.mark.parametrize("keeps_descriptor", [True, False])
def test_a_stale_mapping_can_never_write(lab, session, keeps_descriptor):
    lab.write("data", "0123")
    ok(session.run("import mmap, os\nwith open('data', 'r+b') as f: area = mmap.mmap(f.fileno(), 0)"
                   "\nnumber = os.dup(0) + 1; os.close(number - 1)\narea[:1] = b'a'"))
    if not keeps_descriptor:
        ok(session.run("os.close(number)"))
    assert guards(copied(session, "undo")[1]) == []
    assert session.value("area[:]") == "b'a123'"
    change = "area[1:2] = b'b'" if keeps_descriptor else (
        "import time; time.sleep(0.02); open('data', 'r+b', 0).write(b'ab')")
    assert "data" in guard_text(copied(session, "undo", change)[1], "files")
    crash = fails(session.run("area[:1] = b'!'", protect=True), "kernel_died")
    assert "data" in guard_text(crash, "files")
    assert guards(copied(session, "undo", "pass")[1]) == ["files"]
    assert (lab.workspace / "data").read_text() == "ab23"
    ok(session.run("area.close()" if keeps_descriptor else "del area"))
    assert guards(copied(session, "undo")[1]) == []


def test_a_write_through_a_mapping_is_seen_on_tmpfs(session):
    ok(session.run("import mmap, os\nos.mkdir('/dev/shm/a')\n"
                   "f = open('/dev/shm/a/data', 'w+b', 0)\n"
                   "f.write(b'0123'); area = mmap.mmap(f.fileno(), 0)"))
    assert guards(copied(session, "undo")[1]) == []
    assert "data" in guard_text(copied(session, "undo", "area[1] = area[0]")[1], "files")


def test_a_private_mapping_is_stale_once_its_file_is_rewritten(lab, session):
    lab.write("data", "0123")
    ok(session.run("import mmap\nwith open('data') as f:\n"
                   "    area = mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)"))
    assert guards(copied(session, "undo", "open('data', 'a').write('+')")[1]) == []
    assert session.value("area[:]") == "b'0123'"
    _, reply = copied(session, "undo", "open('data', 'w').write('ab')")
    assert "data" in guard_text(reply, "files")
    fails(session.run("area[:]", protect=True), "kernel_died")


def test_a_private_mapping_moves_to_a_forks_own_file(client):
    session = client.open()
    ok(session.run("import mmap\nopen('data', 'w').write('old')\nwith open('data') as f:\n"
                   "    area = mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)"))
    branch, reply = copied(session, "fork", "open('data', 'w').write('new')")
    assert (guards(reply), branch.value("area[:]")) == ([], "b'old'")


def test_a_copy_beside_its_source_cannot_write_through_its_mapping(lab, session):
    lab.write("data", "0123")
    ok(session.run("import mmap\nwith open('data', 'r+b') as f: area = mmap.mmap(f.fileno(), 0)"))
    branch = fork(session)
    assert "data" in guard_text(branch.opened, "files")
    assert branch.value("area[:]") == "b'0123'"
    fails(branch.run("area[:1] = b'!'", protect=True), "kernel_died")
    ok(branch.run("with open('data', 'r+b') as f: mmap.mmap(f.fileno(), 0)[1:2] = b'b'"))
    assert session.value("area[2:3] = b'c'; area[:]") == "b'0bc3'"


def test_a_copy_of_a_fork_sees_a_change_that_the_fork_has_not_looked_for(lab, session):
    lab.write("data", "0123")
    ok(session.run("f = open('data', 'rb', 0); f.read(2)"))
    branch, _ = copied(session, "fork", "open('data', 'w').write('abc')")
    twig = fork(branch)
    assert "data" in guard_text(twig.opened, "files")
    fails(twig.run("f.read()"), "exception", "Bad file descriptor")


@every_takeover
@pytest.mark.parametrize("child_writes_first", [False, True])
def test_nothing_overwrites_a_surviving_childs_log(lab, session, way, child_writes_first):
    ok(session.run("""
import subprocess as sp
log = open('log', 'w+b', 0)
child = sp.Popen(['sh', '-c', 'while read line; do echo $line >&2; echo; done'],
                 stdin=sp.PIPE, stdout=sp.PIPE, stderr=log, bufsize=0)
def say(line): child.stdin.write(line + b'\\n'); child.stdout.readline()
say(b'one')"""))
    copied(session, way, "say(b'two')" if child_writes_first else "log.seek(0)")
    ok(session.run("say(b'3')"))
    assert session.run("log.write(b'end')")["ok"] != child_writes_first
    assert (lab.workspace / "log").read_text().split() == (
        ["one", "two", "3"] if child_writes_first else ["one", "3", "end"])


@every_lock
def test_a_crashed_cells_first_lock_on_an_open_file_is_given_up(lab, session, kind):
    ok(session.run("import fcntl, struct\nheld = open('lock', 'w+b', 0)"))
    copied(session, "recovery", LOCKS[kind])
    assert is_free(lab, kind)


@pytest.mark.parametrize("way", ["undo", "fork"])
@pytest.mark.parametrize("limit, count", [(32, 1), (256, 235)])
def test_a_copy_is_not_held_to_the_cells_limit_on_open_files(session, way, limit, count):
    ok(session.run(f"import resource as r\nfiles = [open(str(n), 'a') for n in range({count})]\n"
                   f"r.setrlimit(r.RLIMIT_NOFILE, ({limit}, r.getrlimit(r.RLIMIT_NOFILE)[1]))"))
    copy, _ = copied(session, way)
    for each in (session, copy):
        assert each.value("r.getrlimit(r.RLIMIT_NOFILE)[0]") == str(limit)


def test_a_device_is_held_by_the_live_kernel_alone(session):
    ok(session.run("import fcntl, os\nmaster, port = os.openpty(); name = os.ttyname(port)\n"
                   "fcntl.flock(port, fcntl.LOCK_EX); null = open('/dev/null', 'wb', 0)"))
    branch = fork(session)
    lacks = guard_text(branch.opened, "files")
    assert "/dev/pts/" in lacks and "/dev/null" not in lacks
    fails(branch.run("os.write(port, b'fork')"), "exception")
    for way in TAKEOVERS:
        assert guards(copied(session, way)[1]) == []
        assert session.value("os.write(port, b'x'); os.read(master, 9)") == "b'x'"
    ok(session.run("os.close(port)\nport = os.open(name, os.O_RDWR | os.O_NOCTTY)\n"
                   "fcntl.flock(port, fcntl.LOCK_EX | fcntl.LOCK_NB)", protect=True))


def test_shared_memory_stays_shared(session):
    ok(session.run("import multiprocessing as mp, multiprocessing.shared_memory as shared\n"
                   "value, block = mp.Value('i'), shared.SharedMemory(create=True, size=1)"))
    assert "files" not in guards(copied(session, "undo", "value.value = block.buf[0] = 5")[1])
    assert session.value("value.value, block.buf[0]") == "(5, 5)"


def test_a_fork_is_told_that_it_shares_a_mapped_temporary_file(session):
    ok(session.run("import mmap, multiprocessing, tempfile\nn = multiprocessing.Value('i')"))
    assert guards(fork(session, files=False).opened) == []
    ok(session.run("f = tempfile.TemporaryFile(); f.truncate(9); m = mmap.mmap(f.fileno(), 9)"))
    assert "changes it there too" in guard_text(fork(session).opened, "files")


def test_files_that_come_back_with_the_memory_are_not_stale(client):
    session = client.open()
    ok(session.run("import os\nfiles = [open(name, 'w+') for name in 'ab']\n"
                   "for f in files: f.write('one ')"))
    taken = ok(session.ask("snapshot", files=True))["snapshot"]
    ok(session.run("for f in files: f.write('two '); f.flush()\nos.unlink('b')"))
    use = "for f in files: f.write('3'); f.flush()\n[open(name).read() for name in 'ab']"
    branch = fork(session, snapshot=taken)
    assert guards(branch.opened) == guards(restore(session, taken)) == []
    assert branch.value(use) == session.value(use) == "['one 3', 'one 3']"


def test_a_copy_beside_its_source_cannot_overwrite_and_stops_reading_at_a_change(lab, session):
    ok(session.run("f = open('data', 'w+b', 0); f.write(b'one '); log = open('log', 'ab', 0)"))
    reply = fails(session.ask("attach", run=background(session, "log.write(b'a'); f.write(b'!')")),
                  "exception")
    assert "data" in guard_text(reply, "files") and "log" not in guard_text(reply, "files")
    branch = fork(session)
    assert branch.value("f.seek(0); f.read()") == "b'one '"
    copied(branch, "undo")
    ok(session.run("f.write(b'two'); log.write(b'b')"))
    assert "data" in guard_text(fails(branch.run("f.read()"), "exception"), "files")
    ok(branch.run("f.close(); f = open('data', 'r+b', 0); log.write(b'c')"))
    ok(session.run("f.write(b'+')"))
    assert branch.value("f.read(), open('log').read()") == "(b'one two+', 'abc')"


def test_a_copy_beside_its_source_is_not_told_to_reopen_the_sources_output(session):
    ok(session.run("out = open('scores', 'w')"))
    advice = guard_text(fork(session).opened, "files")
    assert "scores; write to another file" in advice and "open it again" not in advice
