"""A copy has the kernel's threads, and what they wait on; and the source is not disturbed."""
import pathlib
import shutil
import subprocess

import pytest

import common
import probes
import pythons
from copying import (
    WAYS, background, copied, every_isolation, fork, guard_text, guards, restore, snapshot)
from harness import fails, ok, wait_until

every_way = pytest.mark.parametrize("way", WAYS)

SERVER = """
import queue, threading
asks, answers = queue.Queue(), queue.Queue()
def serve():
    while True: answers.put(asks.get() * 2)
server = threading.Thread(target=serve, daemon=True)
server.start()
"""
ASK = "asks.put(21); answers.get()"


@pytest.fixture(scope="module")
def rig_library(tmp_path_factory):
    built = tmp_path_factory.mktemp("rig") / "rig.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", built,
                    pathlib.Path(__file__).with_name("native_threads.c")], check=True)
    return built


@pytest.fixture
def rigged(lab, session, rig_library):
    shutil.copy(rig_library, lab.workspace / "rig.so")
    ok(session.run("import ctypes, os\nrig = ctypes.CDLL('./rig.so')\n"
                   "rounds = ctypes.c_long.in_dll(rig, 'rounds')"))
    return session


@every_isolation
def test_a_thread_goes_on_in_copies_of_copies(lab, isolation):
    session = probes.start(probes.serve(lab, isolation), isolation, workspace=str(lab.workspace))
    ok(session.run(SERVER))
    for way in WAYS * 2:
        session, _ = copied(session, way)
        assert session.value(ASK) == "42"
        assert ok(session.ask("attach", run=background(session, ASK)))["result"] == "42"
    assert session.value("import os; sorted(map(int, os.listdir('/proc/self/task'))) == "
                         "sorted(each.native_id for each in threading.enumerate())") == "True"


@pytest.mark.parametrize("version", ["oldest", "3.12", "newest"])
def test_a_busy_event_loop_and_a_pool_go_on_in_each_python(client, version):
    session = client.open(interpreter=str(pythons.find(version)))
    ok(session.run("""
import asyncio, concurrent.futures, threading
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
async def spin():
    while True:
        asyncio.get_running_loop()
        await asyncio.sleep(0)
spinning = asyncio.run_coroutine_threadsafe(spin(), loop)
pool, gate = concurrent.futures.ThreadPoolExecutor(1), threading.Event()
submitted = pool.submit(gate.wait)
await asyncio.sleep(0)"""))
    for way in WAYS:
        session, _ = copied(session, way)
        assert session.value("asyncio.run_coroutine_threadsafe(asyncio.sleep(0.001, 5), loop)"
                             ".result(), spinning.done(), await asyncio.to_thread(abs, -1)"
                             ) == "(5, False, 1)"
    assert session.value("gate.set(); submitted.result()") == "True"


def test_hello_says_so(client):
    assert "copy_threads" in ok(client.ask("hello"))["features"]


def test_a_parked_copy_runs_nothing(lab, session):
    ok(session.run("import threading, time\nlog = open('log', 'ab', 0)\nwrites = 0\n"
                   "def write():\n    global writes\n"
                   "    while running: writes += log.write(b'x'); time.sleep(0.001)\n"
                   "running = True\n(thread := threading.Thread(target=write)).start()"))
    for _ in range(5):
        snapshot(session)
        ok(session.run("before = writes\nwhile writes < before + 5: pass"))
    assert int(session.value("running = False; thread.join(); writes")) == (
        lab.workspace / "log").stat().st_size


def test_sleeps_are_neither_cut_short_nor_started_afresh(rigged):
    count = rigged.value("rig.start_naps(1000)")
    # Each look makes a copy, so a sleep that started afresh would never end.
    wait_until(lambda: ok(rigged.run("rounds.value", protect=True))["result"] == count, "all wake")
    assert rigged.value("rig.finish()") == "0"


@every_way
def test_sleeps_end_in_the_copy(rigged, way):
    ok(rigged.run("rig.start_naps(1000)"))
    snapshot(rigged)
    assert copied(rigged, way)[0].value("rig.finish()") == "0"


@every_way
def test_threads_that_have_ended_can_be_joined_in_the_copy(rigged, way):
    ok(rigged.run("rig.start_naps(1)\nwhile len(os.listdir('/proc/self/task')) > 1: pass"))
    assert copied(rigged, way)[0].value("rig.finish()") == "0"


def test_a_python_thread_that_has_ended_can_be_joined_in_the_copy(client):
    """From 3.13, Python's threads are joinable."""
    session = client.open(interpreter=str(pythons.find("newest")))
    for way in WAYS:
        ok(session.run("import os, threading\n(thread := threading.Thread()).start()\n"
                       "while len(os.listdir('/proc/self/task')) > 1: pass"))
        session, reply = copied(session, way)
        assert not guards(reply)
        assert session.value("thread.join(); thread.is_alive()") == "False"


def test_many_copies_do_not_deepen_a_sleeping_threads_stack(rigged):
    ok(rigged.run("import os, threading\n"
                  "threading.stack_size(max(1 << 16, os.sysconf('SC_THREAD_STACK_MIN')))\n"
                  "threading.Thread(target=ctypes.CDLL(None).sleep, args=[999]).start()"))
    for _ in range(100):
        ok(rigged.run("pass", protect=True))
    assert rigged.value("threading.active_count()") == "2"


def test_a_signal_still_ends_a_sleep(rigged):
    ok(rigged.run("import signal, threading\nsignal.signal(signal.SIGUSR1, lambda *_: None)\n"
                  "(thread := threading.Thread(target=ctypes.CDLL(None).sleep, args=[999])).start()"
                  ))
    snapshot(rigged)
    ok(rigged.run("while thread.is_alive():\n"
                  "    signal.pthread_kill(thread.ident, signal.SIGUSR1); thread.join(0.01)"))


@every_way
def test_a_long_write_and_a_long_read_are_whole(session, way):
    ok(session.run("""
import concurrent.futures, os, select, socket
data, (reader, writer), (near, far) = os.urandom(1 << 20), os.pipe(), socket.socketpair()
pool = concurrent.futures.ThreadPoolExecutor(2)
near.send(b'ab')
written = pool.submit(os.write, writer, data)
received = pool.submit(far.recv, 4, socket.MSG_WAITALL)
select.select([reader], [], [])
while select.select([far], [], [], 0)[0]: pass"""))
    snapshot(session)
    copy, _ = copied(session, way)
    for each in {session, copy}:
        assert each.value("near.send(b'cd')\nopen(reader, 'rb').read(len(data)) == data, "
                          "written.result(), received.result()") == "(True, 1048576, b'abcd')"


@every_way
@pytest.mark.parametrize("start", ["start_lock_holder", "start_settings_keeper"])
def test_a_thread_keeps_its_mutexes_and_settings(rigged, way, start):
    ok(rigged.run(f"rig.{start}()"))
    copy, _ = copied(copied(rigged, way)[0], way)
    assert copy.value("rig.finish()") == "0"


def test_threads_that_are_busy_in_malloc_locks_and_creation(lab, client, rig_library):
    shutil.copy(rig_library, lab.workspace / "rig.so")
    session = client.open(workspace=str(lab.workspace))
    ok(session.run("import ctypes\nctypes.CDLL(None).mallopt(-8, 1)  # M_ARENA_MAX\n"
                   "rig = ctypes.CDLL('./rig.so')\nrig.start_churn()"))
    for way in ["undo", "recovery", "restore"] * 5:
        assert guards(copied(session, way)[1]) == []
        assert ok(session.ask("attach", run=background(session, "rig.finish()")))["result"] == "0"
    assert session.value("rig.finish()") == "0"


def test_a_fork_with_its_own_files_has_the_threads_and_no_privileges(client):
    session = client.open()
    ok(session.run(SERVER))
    branch = fork(fork(session))
    assert branch.value(ASK) == "42"
    assert branch.value("{line.split()[1] for line in open(f'/proc/self/task/{server.native_id}/"
                        "status') if line.startswith('Cap')}") == "{'0000000000000000'}"


def test_reseed_holds_with_threads(session):
    draw = "random.random(), numpy.random.rand()"
    ok(session.run(f"{SERVER}import numpy, random\n{draw}"))
    same, fresh = fork(session).value(draw), fork(session, reseed=True).value(draw)
    assert same == session.value(draw)
    assert not set(eval(same)) & set(eval(fresh))


@pytest.mark.parametrize("make, wake, look, found", [
    ("a, b = os.pipe(); os.write(b, b'old')", "os.write(b, b'new')", "os.read(a, 9)", "b'oldnew'"),
    ("x, y = socket.socketpair(); y.send(b'old'); a = x.fileno()", "y.send(b'new')", "x.recv(9)",
     "b'oldnew'"),
    ("x, y = socket.socketpair(type=socket.SOCK_SEQPACKET); a = x.fileno()\n"
     "y.send(b'1'); y.send(b'22')", "y.send(b'333')", "x.recv(9), x.recv(9), x.recv(9)",
     "(b'1', b'22', b'333')"),
    ("a = os.eventfd(3); b = os.dup(a)", "os.eventfd_write(b, 4)", "os.eventfd_read(a)", "7"),
    ("a = os.eventfd(2, os.EFD_SEMAPHORE)", "pass", "os.eventfd_read(a), os.eventfd_read(a)",
     "(1, 1)"),
    ("libc = ctypes.CDLL(None); a = libc.timerfd_create(1, 0)\n"
     "libc.timerfd_settime(a, 0, (ctypes.c_long * 4)(0, 10**7, 0, 10**7), None)", "os.read(a, 8)",
     "len(os.read(a, 8))", "8"),
], ids=["pipe", "pair", "packets", "eventfd", "semaphore", "timerfd"])
def test_what_a_kernel_wakes_itself_with_is_made_anew(session, make, wake, look, found):
    ok(session.run(f"import ctypes, os, select, socket\n{make}\nwatch = select.epoll()\n"
                   "twin = select.epoll.fromfd(os.dup(watch.fileno()))\nwatch.register(a)"))
    taken = snapshot(session)
    use = f"{wake}\nassert [fd for fd, _ in twin.poll()] == [a]\n{look}"
    branch = fork(session, files=False)
    assert branch.opened["guards"] == []
    assert branch.value(use) == session.value(use) == found
    assert restore(session, taken)["guards"] == []
    assert session.value(use) == found
    assert session.value("twin.unregister(a); watch.poll(0)") == "[]"


@every_way
def test_a_thread_that_waits_in_epoll_is_woken(rigged, way):
    ok(rigged.run("event = os.eventfd(0); rig.start_epoll(event)"))
    copy, _ = copied(rigged, way)
    for each in {rigged, copy}:
        assert each.value("os.eventfd_write(event, 1); rig.finish()") == "0"


@pytest.mark.parametrize("way", ["undo", "recovery", "restore"])
def test_a_server_on_a_thread_keeps_its_port(session, way):
    get = "urllib.request.urlopen(f'http://127.0.0.1:{port}').status"
    ok(session.run("""
import http.server, socket, threading, urllib.request
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
port = server.server_port
threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()"""))
    for _ in range(2):
        assert guards(copied(session, way)[1]) == ["threads"]
        assert session.value(get) == "200"
        wait_until(lambda: session.value("threading.active_count()") == "2",
                   "the request's thread has closed its connection")
    branch = fork(session, files=False)
    assert session.value("port") in guard_text(branch.opened, "sockets")
    ok(branch.run("server.shutdown(); server.server_close()"))
    assert session.value(get) == "200"
    ok(session.run("server.shutdown(); server.server_close()", protect=True))
    ok(session.run("socket.create_server(('127.0.0.1', port))"))


def test_nobody_comes_to_a_forks_listener_and_waiting_on_it_does_not_fail(session):
    ok(session.run("import socket\nserver = socket.create_server(('127.0.0.1', 0))\n"
                   "server.setblocking(False)"))
    branch = fork(session, files=False)
    fails(branch.run("socket.create_connection(server.getsockname())"), "exception", "refused")
    fails(branch.run("server.accept()"), "exception", "Resource temporarily unavailable")
    assert guards(fork(branch, files=False).opened) == []


@every_way
def test_a_connection_is_named_and_ends_only_in_the_copy(session, way):
    ok(session.run("import socket\nserver = socket.create_server(('127.0.0.1', 0))\n"
                   "near = socket.create_connection(server.getsockname())\n"
                   "far = server.accept()[0]"))
    address = f"127.0.0.1:{session.value('server.getsockname()[1]')}"
    copy, reply = copied(session, way)
    assert address in guard_text(reply, "sockets") and "connect again" in str(reply["guards"])
    assert copy.value("near.recv(1)") == "b''"
    if copy is not session:
        assert session.value("near.send(b'a'); far.recv(1)") == "b'a'"


def test_a_thread_that_cannot_be_stopped_is_named_and_costs_only_the_threads(rigged):
    ok(rigged.run("x = 1; rig.start_masked()"))
    for _ in range(2):
        branch = fork(rigged)
        assert "the thread masked" in guard_text(branch.opened, "threads")
        assert branch.value("x") == "1"
    assert rigged.value("rig.finish()") == "0"
    ok(rigged.run(SERVER))
    assert fork(rigged).value(ASK) == "42"


def test_busy_threads_that_cannot_be_copied_refuse_the_copy(rigged):
    ok(rigged.run("rig.start_masked(); rig.start_churn()"))
    fails(rigged.ask("snapshot"), "limit", "blocks every signal")
    assert rigged.value("rig.finish()") == "0"


def test_memory_that_a_fork_leaves_out_is_reported(session):
    ok(session.run(f"{SERVER}import mmap\narea = mmap.mmap(-1, 1 << 24, mmap.MAP_PRIVATE)\n"
                   "area.madvise(mmap.MADV_DONTFORK)"))
    assert "MADV_DONTFORK" in guard_text(fork(session).opened, "memory")


def test_a_copy_with_threads_can_be_interrupted(session):
    ok(session.run(SERVER))
    copied(session, "recovery")
    cell = session.start_running(common.ENDLESS)
    ok(session.ask("interrupt"))
    fails(session.finish(cell), "interrupted")
    assert session.value(ASK) == "42"
