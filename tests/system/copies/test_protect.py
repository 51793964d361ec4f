"""Protected cells: undo, and recovery from the loss of the kernel."""
import pytest

import common
import probes
import processes
from copying import (
    SEGFAULT, await_copies, await_file, await_precopy, copies, every_isolation, filling, guards,
    stall_next_copy)
from harness import fails, is_sanitized, ok, wait_until

SHORT_GRACE = "[limits]\ngrace = 0.2"


@pytest.fixture
def protected(lab, client):
    return client.open(workspace=str(lab.workspace), protect=True)


def peek(session, code):
    return ok(session.run(code, protect=False))["result"]


def test_undo_goes_back_eight_cells_one_at_a_time(supervisor, protected):
    for n in range(12):
        assert ok(protected.run(f"x = {n}"))["recovered"] is False
    for n in range(10, 2, -1):
        assert ok(protected.ask("undo"))["generation"] == 1
        assert peek(protected, "x") == str(n)
    fails(protected.ask("undo"), "not_found", "nothing to undo")
    await_copies(supervisor, 1)


def test_only_protected_cells_are_steps(session, protected):
    ok(protected.run("x = 1"))
    ok(protected.run("x = 2"))
    ok(protected.run("x = 3", silent=True))
    ok(protected.ask("undo"))
    assert peek(protected, "x") == "1"
    ok(protected.ask("restart"))
    fails(protected.ask("undo"), "not_found")

    assert "recovered" not in ok(session.run("x = 1"))
    fails(session.ask("undo"), "not_found")
    fails(session.run("x = 2; 1 / 0", protect=True), "exception")
    assert session.value("x") == "2"
    ok(session.ask("undo"))
    assert session.value("x") == "1"


@every_isolation
def test_a_lost_kernel_costs_one_cell(lab, isolation):
    supervisor = probes.serve(lab, isolation, config=SHORT_GRACE)
    session = probes.start(supervisor, isolation, protect=True)
    ok(session.run("x = 1"))
    for code, error in [(SEGFAULT, "kernel_died"), ("os._exit(0)", "kernel_died"),
                        (common.UNINTERRUPTIBLE, "timeout")]:
        lost = session.start(f"x = 2\nprint('said')\n{code}", timeout=int(error == "timeout"))
        queued = session.start("x")
        reply = fails(session.finish(lost), error, "as they were")
        assert (reply["recovered"], reply["generation"], reply["stdout"]) == (True, 1, "said\n")
        assert ok(session.finish(queued))["result"] == "1"


def test_an_interrupt_that_is_heeded_undoes_nothing(protected):
    cell = protected.start("x = 1\nprint()\n" + common.ENDLESS, stream=True)
    protected.client.frame(cell)
    ok(protected.ask("interrupt"))
    assert fails(protected.finish(cell), "interrupted")["recovered"] is False
    assert protected.value("x") == "1"


def test_a_cell_that_succeeds_keeps_its_process_threads_children_and_pipes(protected):
    ok(protected.run("""
import os, queue, socket, subprocess, threading
cat = subprocess.Popen('cat', stdin=-1, stdout=-1, bufsize=0)
near, far = socket.socketpair()
threading.Thread(target=lambda: [far.send(byte) for byte in iter(lambda: far.recv(1), b'')]).start()
"""))
    pid = common.pid_of(protected)
    for _ in range(12):
        reply = ok(protected.run("cat.stdin.write(b'a'); near.send(b'b')\n"
                                 "cat.stdout.read(1) + near.recv(1)"))
        assert (reply["result"], reply["guards"]) == ("b'ab'", [])
    assert protected.value("cat.stdin.close(); cat.wait()") == "0"
    fails(protected.run("os.wait()"), "exception", "No child")
    assert common.pid_of(protected) == pid
    assert guards(fails(protected.run(SEGFAULT), "kernel_died")) == ["threads"]
    assert protected.value("near.send(b'c'); near.recv(1)") == "b'c'"


def test_a_thread_that_is_in_openblas_is_not_disturbed(protected):
    ok(protected.run("import hashlib, numpy, threading\nones = numpy.ones((300, 300))"))
    if protected.value("'openblas' in open('/proc/self/maps').read()") != "True":
        pytest.skip("this NumPy does not use OpenBLAS")
    ok(protected.run("""
sums, stop = set(), False
def multiply():
    while not stop: sums.add(int((ones @ ones).sum()))
(thread := threading.Thread(target=multiply)).start()"""))
    for _ in range(10):
        ok(protected.run("thread.join(0.01)"))
    assert protected.value("stop = True; thread.join(); sums") == "{27000000}"

    ok(protected.run("threading.Thread(target=hashlib.pbkdf2_hmac,\n"
                     "                 args=('sha1', b'', b'', 10**9)).start()"))
    assert guards(ok(protected.ask("snapshot"))) == []


@pytest.mark.measures_memory
def test_running_out_of_memory_costs_one_cell(client):
    session = client.open(protect=True, memory_mb=150)
    ok(session.run(filling(50)))
    reply = session.run("hoard = []\nwhile True: hoard.append(bytearray(b'x') * (1 << 20))")
    assert fails(reply, "out_of_memory")["recovered"] is True
    assert session.value("len(block) >> 20, 'hoard' in globals()") == "(50, False)"


@pytest.mark.measures_memory
def test_making_a_copy_is_not_mistaken_for_using_more_memory(client):
    session = client.open(protect=True, memory_mb=300)
    # A slow fork handler holds the moment for the keeper to see.
    ok(session.run(filling(200) + """
import ctypes
libc = ctypes.PyDLL(None)
linger = ctypes.PYFUNCTYPE(None)(lambda: libc.usleep(1_000_000) and None)
libc['__register_atfork'](linger, None, None, None)"""))
    assert session.value("len(block) >> 20") == "200"


def test_an_interrupt_while_the_copy_is_made_stops_the_cell(lab, session):
    stall_next_copy(session)
    cell = session.start("x = 1", protect=True)
    await_file(lab, "stalled")
    ok(session.ask("interrupt"))
    lab.write("go", "")
    fails(session.finish(cell), "interrupted")
    assert session.value("'x' in globals()") == "False"


def test_a_cell_runs_and_says_so_if_it_cannot_be_protected(protected):
    ok(protected.run("import os, resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))\n"
                     "held = []\ntry:\n    while True: held.append(os.dup(0))\n"
                     "except OSError: pass"))
    assert guards(ok(protected.run("for each in held: os.close(each)"))) == ["protect"]
    fails(protected.ask("undo"), "not_found")


def test_a_recovery_that_fails_gives_a_fresh_kernel(protected):
    ok(protected.run("import os\nos.register_at_fork(after_in_child=os.abort)"))
    reply = fails(protected.run(SEGFAULT), "kernel_died", "variables are lost")
    assert (reply["recovered"], reply["generation"], guards(reply)) == (False, 2, ["protect"])
    assert protected.value("'os' in globals()") == "False"


@pytest.mark.parametrize("ending", ["restart", "close"])
def test_an_ending_during_a_recovery(lab, supervisor, protected, ending):
    ok(protected.run("import os, time\nos.register_at_fork(\n"
                     "    after_in_child=lambda: (open('stalled', 'w'), time.sleep(100)))"))
    cell = protected.start(SEGFAULT)
    await_file(lab, "stalled")
    ok(protected.ask(ending))
    assert fails(protected.finish(cell), "kernel_died")["recovered"] is False
    await_copies(supervisor, 0)


def test_a_thousand_cells_leave_nothing_behind(supervisor, protected):
    def settle(cells):
        for n in range(cells):
            ok(protected.run(f"x = {n}"))
        await_precopy(supervisor, 8)
        return [supervisor.pid, common.pid_of(protected)]

    def counts(pids):
        return [len(supervisor.descendants()), *map(processes.descriptor_count, pids)]

    pids = settle(100)
    before, sizes = counts(pids), [processes.status_kib(pid, "RssAnon") for pid in pids]
    assert settle(1000) == pids
    wait_until(lambda: all(now <= then for now, then in zip(counts(pids), before)), "all is flat")
    assert len(copies(supervisor)) == 9
    if not is_sanitized():
        for pid, size in zip(pids, sizes):
            assert processes.status_kib(pid, "RssAnon") < size + 1024
