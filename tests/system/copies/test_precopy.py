"""An idle session makes its next cell's protective copy ahead, and uses it only if it is right."""
import os
import signal
import sqlite3
import time

import pytest

import common
import probes
import processes
from copying import (
    SEGFAULT, await_copies, await_file, await_precopy, every_isolation, filling, parked,
    stall_next_copy)
from harness import fails, ok, wait_until

# Longer than the supervisor's timers for a precopy of a quiet kernel.
PAUSE = 0.15


def pause(session):
    """Idles as a person does. The request lets the supervisor run the timers that are due."""
    for _ in range(3):
        time.sleep(PAUSE / 3)
        session.client.sessions()


def got_after_an_undo(lab, session):
    """Waits for the idle kernel to fill `got`, and then undoes a cell that empties that list."""
    await_file(lab, "done")
    ok(session.run("got.clear()"))
    ok(session.ask("undo"))
    return session.value("got")


@every_isolation
@pytest.mark.parametrize("way", ["undo", "recovery"])
def test_a_precopy_protects_the_next_cell(lab, isolation, way):
    supervisor = probes.serve(lab, isolation)
    session = probes.start(supervisor, isolation, protect=True)
    ok(session.run("x = 1"))
    precopy = await_precopy(supervisor, 2)
    pause(session)
    cell = session.start_running("x = 2\ninput()\n" + (SEGFAULT if way == "recovery" else ""),
                                 stdin=True)
    assert parked(supervisor)[2:] == [precopy]
    reply = session.finish(cell, lambda frame: session.answer_input(frame, ""))
    assert reply["recovered"] if way == "recovery" else ok(session.ask("undo"))["undone"]
    assert session.value("x") == "1"


@pytest.mark.parametrize("fields, setting, showing", [
    ({"ipython": True}, "x = {}", "print(x)"),
    ({"kernel": "bash"}, "x={}", "echo $x"),
    ({"kernel": "r"}, "x <- {}", "cat(x, '\\n', sep = '')")])
def test_cells_at_a_persons_pace_keep_their_steps(supervisor, client, fields, setting, showing):
    session = client.open(protect=True, undo_steps=3, **fields)
    for n in range(1, 6):
        ok(session.run(setting.format(n)))
        precopy = await_precopy(supervisor, min(n, 3))
    fails(session.ask("undo", steps=4), "not_found", "undo_steps is 3")
    ok(session.ask("undo", steps=3))
    assert not processes.is_alive(precopy)
    assert session.stdout(showing) == "2\n"


def test_a_precopy_is_used_beside_threads_that_wait(supervisor, protected):
    ok(protected.run("import concurrent.futures, threading\n"
                     "pool = concurrent.futures.ThreadPoolExecutor(); pool.submit(int).result()\n"
                     "threading.Thread(target=threading.Event().wait, daemon=True).start()"))
    await_precopy(supervisor, 1)
    ok(protected.run("x = 1"))
    precopy = await_precopy(supervisor, 2)
    ok(protected.run("x = 2"))
    await_precopy(supervisor, 3)
    assert parked(supervisor)[2] == precopy
    ok(protected.ask("undo"))
    assert protected.value("pool.submit(lambda: x).result()") == "1"


@pytest.mark.parametrize("waiting", [
    "os.read(gate, 1)", "select.select([gate], [], [])",
    "poller = select.epoll(); poller.register(gate, select.EPOLLIN); poller.poll()",
    "while not os.path.exists('go'): threading.Event().wait(0.3)"],
    ids=["read", "select", "epoll", "futex"])
def test_what_a_thread_did_while_idle_survives_an_undo(lab, protected, waiting):
    os.mkfifo(lab.workspace / "gate")
    ok(protected.run(f"""import os, select, threading
got = []
def work():
    gate = os.open('gate', os.O_RDWR)
    {waiting}
    got.append(1)
    open('done', 'w').close()
threading.Thread(target=work).start()"""))
    pause(protected)
    lab.write("go", "")
    (lab.workspace / "gate").write_text("x")
    assert got_after_an_undo(lab, protected) == "[1]"


def test_a_kernel_with_a_signal_handler_makes_no_precopy(supervisor, protected):
    ok(protected.run("import signal; signal.signal(signal.SIGALRM, print)"))
    pause(protected)
    await_copies(supervisor, 1)


def test_what_a_fork_hooks_thread_did_while_idle_survives_an_undo(lab, protected):
    os.mkfifo(lab.workspace / "gate")
    ok(protected.run("""import os, threading
got = []
def work():
    got.append(open('gate').read())
    open('done', 'w').close()
    threading.Event().wait()
thread = threading.Thread(target=work, daemon=True)
os.register_at_fork(after_in_parent=lambda: thread.ident or thread.start())"""))
    (lab.workspace / "gate").write_text("news")
    assert got_after_an_undo(lab, protected) == "['news']"


def test_what_a_task_did_while_idle_survives_an_undo(lab, protected):
    ok(protected.run("import asyncio\ngot = []\nawait asyncio.sleep(0)\n"
                     "asyncio.get_running_loop().call_later("
                     "0.2, lambda: (got.append(1), open('done', 'w').close()))"))
    assert got_after_an_undo(lab, protected) == "[1]"


@pytest.mark.parametrize("kind, fields", [
    ("execute", {"code": "x = 2", "silent": True}), ("complete", {"code": "x", "cursor": 1})])
def test_the_precopy_is_made_again_after_another_job(supervisor, protected, kind, fields):
    ok(protected.run("x = 1"))
    precopy = await_precopy(supervisor, 1)
    ok(protected.ask(kind, **fields))
    common.await_gone([precopy])
    await_precopy(supervisor, 1)


@pytest.mark.parametrize("opening, reading", [
    ("file = open('data')", "file.seek(0); file.read()"),
    ("import ctypes, os\nmap = ctypes.CDLL(None).mmap; map.restype = ctypes.c_void_p\n"
     "fd = os.open('data', os.O_RDONLY); at = map(None, 3, 1, 1, fd, 0); os.close(fd)",
     "ctypes.string_at(at, 3).decode()")], ids=["open", "mapped"])
def test_a_file_that_was_rewritten_while_idle_is_not_stale(
        lab, supervisor, protected, opening, reading):
    lab.write("data", "old")
    ok(protected.run(opening))
    await_precopy(supervisor, 1)
    pause(protected)
    lab.write("data", "new")
    assert ok(protected.run("x = 1"))["guards"] == []
    assert ok(protected.ask("undo"))["guards"] == []
    assert protected.value(reading) == "'new'"


def test_a_log_that_was_rotated_while_idle_gives_no_guard(lab, supervisor, protected):
    ok(protected.run("log = open('log', 'a')"))
    await_precopy(supervisor, 1)
    (lab.workspace / "log").rename(lab.workspace / "log.1")
    assert fails(protected.run(SEGFAULT), "kernel_died")["guards"] == []


def test_an_unprotected_cell_survives_the_undo_of_the_next(supervisor, protected):
    ok(protected.run("x = 1"))
    await_precopy(supervisor, 1)
    ok(protected.run("x = 2", protect=False))
    ok(protected.run("x = 3"))
    ok(protected.ask("undo"))
    assert protected.value("x") == "2"


def test_a_database_that_another_process_wrote_while_idle_is_not_stale(lab, protected):
    ok(protected.run("import sqlite3\ndb = sqlite3.connect('a.db', isolation_level=None)\n"
                     "db.execute('create table t(n)')"))
    pause(protected)
    other = sqlite3.connect(lab.workspace / "a.db", isolation_level=None)
    other.execute("insert into t values (7)")
    other.close()
    ok(protected.run("x = 1"))
    assert ok(protected.ask("undo"))["guards"] == []
    assert protected.value("db.execute('select n from t').fetchall()") == "[(7,)]"


@pytest.mark.parametrize("starting", ["start()", "threading.Timer(0.01, start).start()"])
def test_a_process_that_began_while_idle_survives_an_undo(lab, protected, starting):
    sleeper = processes.Sleeper()
    os.mkfifo(lab.workspace / "gate")
    ok(protected.run("import os, threading\n"
                     f"def start(): os.system('(cat gate; setsid -f {sleeper.command}) &')\n"
                     + starting))
    pause(protected)
    (lab.workspace / "gate").write_text("")
    wait_until(sleeper.is_running, "the process starts")
    ok(protected.run("x = 1"))
    ok(protected.ask("undo"))
    assert sleeper.is_running()


def test_a_cell_that_arrives_during_the_precopy_waits_for_it(lab, supervisor, protected):
    stall_next_copy(protected)
    await_file(lab, "stalled")
    cell = protected.start("x = 1")
    protected.client.sessions()
    lab.write("go", "")
    assert ok(protected.finish(cell))["guards"] == []
    await_precopy(supervisor, 2)
    ok(protected.ask("undo"))
    assert protected.value("'x' in globals()") == "False"


def test_an_undo_during_the_precopy_does_not_wait_for_it(lab, supervisor, protected):
    ok(protected.run("import socket; x = 1; server = socket.create_server(('127.0.0.1', 0))"))
    stall_next_copy(protected)
    await_file(lab, "stalled")
    ok(protected.ask("undo"))
    assert protected.value("x") == "1" and "has not ended" not in supervisor.log()


@pytest.mark.parametrize("ending", ["restart", "close"])
def test_an_ending_during_the_precopy(lab, supervisor, protected, ending):
    stall_next_copy(protected)
    await_file(lab, "stalled")
    ok(protected.ask(ending))
    await_copies(supervisor, 0)


def test_a_cell_is_protected_though_its_precopy_was_killed(supervisor, protected):
    ok(protected.run("x = 1"))
    os.kill(await_precopy(supervisor, 1), signal.SIGKILL)
    await_copies(supervisor, 1)
    assert ok(protected.run("x = 2"))["guards"] == []
    ok(protected.ask("undo"))
    assert protected.value("x") == "1"


@pytest.mark.measures_memory
def test_the_budget_counts_a_cell_whose_precopy_was_not_used(supervisor, client):
    session = client.open(protect=True, memory_mb=600)
    ok(session.run(filling(160)))
    ok(session.run("block[::4096] = bytes(len(block) // 4096)"))
    await_precopy(supervisor, 2)
    ok(session.ask("complete", code="blo", cursor=3))
    ok(session.run("x = 1"))
    fails(session.ask("undo", steps=2), "not_found", "memory budget")


@pytest.mark.measures_memory
def test_the_budget_does_not_count_what_only_an_unused_precopy_had(supervisor, client):
    session = client.open(protect=True, memory_mb=600)
    for code in filling(160), "x = 1", filling(160, "more"):
        ok(session.run(code))
    precopy = await_precopy(supervisor, 3)
    ok(session.ask("complete", code="blo", cursor=3))
    common.await_gone([precopy])
    ok(session.run("x = 2"))
    ok(session.ask("undo", steps=4))


@pytest.mark.measures_memory
def test_a_cell_after_a_precopy_takes_few_page_faults(supervisor, client):
    def faults(pace):
        counts = []
        for _ in range(5):
            pace()
            before = processes.page_faults(pid)
            ok(session.run("x = 1"))
            counts.append(processes.page_faults(pid) - before)
        return min(counts)

    session = client.open(protect=True, ipython=True)
    pid = common.pid_of(session)
    without = faults(lambda: ok(session.run("1", protect=False)))
    assert faults(lambda: pause(session)) < without / 5
