"""snapshot, restore and drop, and what a copy of a Python kernel has and lacks."""
import ctypes.util
import shutil
import signal

import pytest

import common
import probes
import processes
from copying import (
    await_copies, await_file, copies, every_isolation, filling, guards, restore, snapshot,
    stall_next_copy)
from harness import fails, ok, wait_until

OPENMP = """
#include <omp.h>
int team(void) {
    int size = 0;
    #pragma omp parallel num_threads(3) reduction(+: size)
    size++;
    return size;
}
"""

# A thread that blocks every signal cannot be stopped, so the copies are plain forks.
UNSTOPPABLE = """
import ctypes, os, threading
def block():
    number = {'x86_64': 14, 'aarch64': 135}[os.uname().machine]
    ctypes.CDLL(None).syscall(number, 2, ctypes.byref(ctypes.c_long(-1)), None, 8)
    blocked.set()
    threading.Event().wait()
blocked = threading.Event()
threading.Thread(target=block, daemon=True).start()
blocked.wait()
"""
with_and_without_threads = pytest.mark.parametrize("setup", ["pass", UNSTOPPABLE],
                                                   ids=["threads", "plain"])


def there_and_back(session):
    return restore(session, snapshot(session))


@every_isolation
def test_any_number_of_times_in_any_order(lab, isolation):
    session = probes.start(probes.serve(lab, isolation), isolation)
    ok(session.run("counter = (n for n in range(99))"))
    taken = []
    for _ in range(3):
        taken.append(snapshot(session))
        ok(session.run("next(counter)"))
    for index in (1, 0, 2, 2, 0, 1):
        assert restore(session, taken[index])["generation"] == 1
        assert session.stdout("print(next(counter))") == f"{index}\n"


def test_random_state_comes_back(session):
    draw = "random.random(), random.gauss(0, 1), numpy.random.rand(), own.random()"
    ok(session.run(f"import random, numpy\nown = numpy.random.default_rng()\n{draw}"))
    taken = snapshot(session)
    first = session.value(draw)
    restore(session, taken)
    assert session.value(draw) == first != session.value(draw)


def test_open_files_are_where_they_were(lab, session):
    lab.write("data", "0123456789")
    ok(session.run("import tempfile\nread = open('data', 'rb', 0)\nread.read(2)\n"
                   "unnamed = tempfile.TemporaryFile(buffering=0)\nunnamed.write(b'abc')\n"
                   "unnamed.seek(1)\nlog = open('log', 'a')\nlog.write('once')"))
    taken = snapshot(session)
    for _ in range(3):
        assert session.value("log.close(); read.read(3), unnamed.read()") == "(b'234', b'bc')"
        restore(session, taken)
    assert (lab.workspace / "log").read_text() == "once"


def test_output_reaches_the_client_by_every_route_after_a_restore(session):
    ok(session.run("import logging, os\nlogging.basicConfig()\nsaved = os.dup(1)"))
    there_and_back(session)
    reply = ok(session.run("os.write(saved, b'a'); os.system('echo b'); logging.error('c')"))
    assert (reply["stdout"], reply["stderr"]) == ("ab\n", "ERROR:root:c\n")


def test_a_restored_kernel_can_be_interrupted_and_asked_for_input(client, session):
    there_and_back(session)
    cell = session.start_running("x = 1\n" + common.ENDLESS)
    ok(session.ask("interrupt"))
    assert fails(session.finish(cell), "interrupted")["generation"] == 1
    reply = session.run("input()", stdin=True, on_frame=lambda frame: client.write(
        {"type": "input_response", "call": frame["call"], "text": "yes"}))
    assert ok(reply)["result"] == "'yes'"


def test_guards_say_what_a_copy_lacks(session):
    sleeper = processes.Sleeper()
    assert guards(ok(session.ask("snapshot"))) == []
    ok(session.run(f"import socket, subprocess, threading\nsubprocess.Popen({sleeper.argv})\n"
                   "threading.Timer(100, print).start()\n"
                   "server = socket.create_server(('127.0.0.1', 0))\n"
                   "client = socket.create_connection(server.getsockname())"))
    taken = ok(session.ask("snapshot"))
    assert guards(taken) == ["processes", "sockets"]
    assert guards(restore(session, taken["snapshot"])) == ["sockets", "threads"]
    assert sleeper.is_running()
    assert session.value("threading.active_count()") == "2"
    assert guards(ok(session.ask("snapshot"))) == ["processes"]


def test_a_snapshot_holds_no_lock_and_no_pipe_open(session):
    ok(session.run("import fcntl, subprocess\nheld = open('lock', 'w')\n"
                   "fcntl.flock(held, fcntl.LOCK_EX)\ncat = subprocess.Popen('cat', stdin=-1)"))
    snapshot(session)
    assert session.value("held.close()\ncat.stdin.close()\n"
                         "fcntl.flock(open('lock'), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
                         "cat.wait()") == "0"


@with_and_without_threads
def test_numpy_works_on_both_sides(session, setup):
    ok(session.run(setup))
    product = "int((ones @ ones).sum())"
    ok(session.run(f"import numpy\nones = numpy.ones((200, 200))\n{product}"))
    taken = snapshot(session)
    assert session.value(product) == "8000000"
    restore(session, taken)
    assert session.value(product) == "8000000"


@pytest.mark.skipif(not (shutil.which("gcc") and ctypes.util.find_library("gomp")),
                    reason="there is no GCC with OpenMP")
@with_and_without_threads
def test_openmp_works_on_both_sides(lab, session, setup):
    ok(session.run(setup))
    lab.run("gcc", "-shared", "-fPIC", "-fopenmp", "-o", "team.so", lab.write("team.c", OPENMP),
            check=True)
    assert session.value("import ctypes\nteam = ctypes.CDLL('./team.so').team\nteam()") == "3"
    taken = snapshot(session)
    assert session.value("team()") == "3"
    restore(session, taken)
    assert session.value("team()") == "3"


@with_and_without_threads
def test_pools_work_after_a_restore(session, setup):
    ok(session.run(setup))
    ok(session.run("import concurrent.futures, multiprocessing\n"
                   "pool = concurrent.futures.ThreadPoolExecutor(1)\n"
                   "def spawned():\n"
                   "    with multiprocessing.get_context('forkserver').Pool(1) as children:\n"
                   "        return children.apply(abs, [-2])\n"
                   "pool.submit(abs, -1).result(), spawned()"))
    there_and_back(session)
    assert session.value("pool.submit(abs, -1).result(), spawned()") == "(1, 2)"


def test_asyncio_tasks_go_on_and_connections_end(session):
    ok(session.run("""
import asyncio
queue = asyncio.Queue()
task = asyncio.create_task(queue.get())
accepted = []
server = await asyncio.start_server(lambda *ends: accepted.append(ends), '127.0.0.1')
reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
await asyncio.to_thread(print)"""))
    taken = snapshot(session)
    finish = "queue.put_nowait(5)\nawait task, await asyncio.to_thread(abs, -1)"
    assert session.value(finish) == "(5, 1)"
    restore(session, taken)
    reply = ok(session.run(finish + ", await reader.read()"))
    assert (reply["result"], reply["stderr"]) == ("(5, 1, b'')", "")
    assert session.value("asyncio.run(asyncio.sleep(0, 3))") == "3"


def test_a_patched_module_does_not_stop_a_copy(session):
    ok(session.run("import random\nrandom.getstate = None\nx = 1"))
    there_and_back(session)
    assert session.value("x") == "1"


def test_the_limit_and_drop(supervisor, session):
    taken = [snapshot(session) for _ in range(128)]
    fails(session.ask("snapshot"), "limit", "128")
    ok(session.ask("drop", snapshot=taken[0]))
    await_copies(supervisor, 127)
    fails(session.client.open().ask("restore", snapshot=taken[1]), "not_found")
    there_and_back(session)
    ok(session.ask("close"))
    await_copies(supervisor, 0)


@every_isolation
def test_copies_die_with_a_supervisor_that_is_killed(lab, isolation):
    supervisor = probes.serve(lab, isolation)
    there_and_back(probes.start(supervisor, isolation))
    everything = supervisor.descendants()
    assert len(copies(supervisor)) == 2
    supervisor.stop(signal.SIGKILL)
    common.await_gone(everything)


@pytest.mark.measures_memory
def test_snapshots_count_toward_memory_but_shared_pages_only_once(client):
    session = client.open(memory_mb=150)
    ok(session.run(filling(80)))
    taken = [snapshot(session) for _ in range(4)]
    ok(session.run(filling(10, "more")))
    ok(session.run("del block"))
    fails(session.run(filling(80)), "out_of_memory")
    restore(session, taken[0])
    for each in taken:
        ok(session.ask("drop", snapshot=each))
    ok(session.run("del block\n" + filling(80)))


def test_a_kernel_with_no_descriptor_to_spare_says_so_and_lives(session):
    ok(session.run("import os, resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))\n"
                   "held = []\ntry:\n    while True: held.append(os.dup(0))\nexcept OSError: pass"))
    assert "files open" in session.ask("snapshot")["error"]["message"]
    ok(session.run("for each in held: os.close(each)"))
    there_and_back(session)


@pytest.mark.parametrize("ending", ["restart", "close"])
@pytest.mark.parametrize("kind, fields", [
    ("snapshot", {}), ("fork", {}), ("execute", {"code": "1", "background": True}),
    ("execute", {"code": "1", "protect": True})])
def test_an_ending_while_a_copy_is_made(lab, supervisor, client, session, kind, fields, ending):
    stall_next_copy(session)
    sent = client.send(kind, session=session.name, **fields)
    await_file(lab, "stalled")
    ended = client.send(ending, session=session.name)
    client.sync()
    lab.write("go", "")
    fails(client.response(sent), "aborted")
    ok(client.response(ended))
    await_copies(supervisor, 0)
    assert len(client.sessions()) == (ending == "restart")


def test_a_kernel_that_dies_while_it_is_copied(session):
    ok(session.run("import os\nos.register_at_fork(before=os.abort)"))
    fails(session.ask("snapshot"), "kernel_died")
    wait_until(lambda: common.pid_of(session) is None, "its death is known")
    assert ok(session.run("1"))["generation"] == 2


@pytest.mark.measures_memory
def test_pages_that_are_changed_in_place_count_twice(client):
    session = client.open(memory_mb=150)
    ok(session.run(filling(100) + "import ctypes\nstart = ctypes.c_char.from_buffer(block)"))
    wipe = "ctypes.memset(ctypes.addressof(start), 0, len(block))"
    for _ in range(3):
        taken = snapshot(session)
        ok(session.run("1"))
        ok(session.ask("drop", snapshot=taken))
        ok(session.run(wipe))
    snapshot(session)
    ok(session.run("1"))
    fails(session.run(wipe), "out_of_memory")
