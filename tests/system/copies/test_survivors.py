"""Which processes survive when a copy takes a kernel's place, and the limits on them."""
import os
import shutil
import signal

import pytest

import common
import probes
import processes
from children import CRASHES, STARTERS, crash, start, undo
from copying import (SEGFAULT, await_copies, await_file, copies, every_isolation, filling, fork,
                     restore, said, snapshot)
from harness import fails, ok, wait_until
from processes import Sleeper


# The order of a takeover.

def test_the_old_kernel_is_dead_before_the_copy_is_made(protected):
    taken = snapshot(protected)
    old = common.pid_of(protected)
    ok(protected.run(filling(200), protect=False))
    restore(protected, taken)
    assert not processes.is_alive(old)


def test_a_snapshot_that_is_dropped_meanwhile_is_still_restored(supervisor, session):
    ok(session.run("x = 1"))
    taken = snapshot(session)
    ok(session.run("x = 2"))
    sent = [session.client.send(kind, session=session.name, snapshot=taken)
            for kind in ("restore", "drop")]
    for request_id in sent:
        ok(session.client.response(request_id))
    assert session.value("x") == "1"
    await_copies(supervisor, 1)


def stop_parked(supervisor):
    (keeper,) = copies(supervisor)
    (parked,) = processes.descendants(keeper)
    os.kill(parked, signal.SIGSTOP)
    return parked


def test_a_takeover_that_fails_says_that_the_kernel_is_gone(supervisor, session):
    ok(session.run("x = 1"))
    taken, old = snapshot(session), common.pid_of(session)
    parked = stop_parked(supervisor)
    restoring = session.client.send("restore", session=session.name, snapshot=taken)
    queued = session.start("x")
    session.client.sync()
    common.await_gone([old])
    os.kill(parked, signal.SIGKILL)
    fails(session.client.response(restoring), "kernel_died", "the old kernel is gone")
    fails(session.finish(queued), "aborted")
    assert fails(session.run("x"), "exception", "'x'")["generation"] == 2


@pytest.mark.parametrize("kind", ["restart", "close"])
def test_a_takeover_can_be_abandoned(supervisor, session, kind):
    server = start(session)
    taken, old = snapshot(session), common.pid_of(session)
    parked = stop_parked(supervisor)
    restoring = session.client.send("restore", session=session.name, snapshot=taken)
    common.await_gone([old])
    ending = session.client.send(kind, session=session.name)
    fails(session.client.response(restoring), "aborted")
    if kind == "restart":
        os.kill(parked, signal.SIGCONT)
    assert ok(session.client.response(ending)).get("generation", 2) == 2
    assert server.is_gone()


LOCK = "import fcntl; file = open('lock', 'a'); fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)"


@pytest.mark.parametrize("end", ["restore", "restart", "crash"])
def test_parked_copies_release_a_lock_that_no_kernel_inherits(protected, end):
    before = snapshot(protected)
    ok(protected.run(LOCK))
    snapshot(protected)
    ok(protected.run("pass"))
    if end == "restore":
        restore(protected, before)
    elif end == "restart":
        ok(protected.ask("restart"))
    else:
        fails(protected.run(SEGFAULT, protect=False), "kernel_died")
    ok(protected.run(LOCK))


# Which processes survive.

@every_isolation
@pytest.mark.parametrize("starter", STARTERS)
def test_only_the_processes_of_earlier_cells_survive(lab, isolation, starter):
    kernel, code = STARTERS[starter]
    if kernel == "r" and not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    session = probes.serve(lab, isolation).open(kernel=kernel, protect=True)
    assert session.opened["isolation"] == isolation
    server = start(session, starter)
    pids, undone = server.pids(), start(session, starter)
    undo(session)
    assert server.pids() == pids and undone.is_gone()

    second, crashed = start(session, starter), Sleeper()
    crash(session, f"{code.format(crashed.command)}\n{CRASHES[kernel]}")
    assert server.pids() == pids and second.is_running() and crashed.is_gone()
    ok(session.ask("close"))
    assert server.is_gone() and second.is_gone()


def test_going_further_back_kills_the_survivors_that_began_since(protected):
    first = start(protected)
    taken = snapshot(protected)
    second = start(protected)
    ok(protected.run("pass"))
    ok(protected.run("%undo"))
    assert first.is_running() and second.is_running()
    restore(protected, taken)
    assert first.is_running() and second.is_gone()


def test_survivors_outlive_a_cell_that_has_to_be_killed(lab):
    session = lab.serve(config="[limits]\ngrace = 0.1").open(protect=True)
    server = start(session)
    stubborn = "import signal; signal.signal(2, signal.SIG_IGN); signal.pause()"
    assert fails(session.run(stubborn, timeout=0.3), "timeout")["recovered"]
    assert server.is_running()


@pytest.mark.parametrize("end", ["restart", "unprotected crash", "restore with files"])
def test_survivors_end_with_a_kernel_that_is_lost(client, end):
    session = client.open(protect=True)
    old = start(session)
    crash(session)
    new = start(session)
    ok(session.run("pass"))
    if end == "restart":
        ok(session.ask("restart"))
    elif end == "restore with files":
        restore(session, ok(session.ask("snapshot", files=True))["snapshot"])
    else:
        fails(session.run(SEGFAULT, protect=False), "kernel_died")
        assert new.is_gone()
        ok(session.run("pass"))
    assert old.is_gone() and new.is_gone()


@every_isolation
def test_survivors_end_with_a_supervisor_that_is_killed(lab, isolation):
    supervisor = probes.serve(lab, isolation)
    session = probes.start(supervisor, isolation, protect=True)
    for _ in range(2):
        start(session, "daemon")
        crash(session)
    everything = supervisor.descendants()
    supervisor.stop(signal.SIGKILL)
    common.await_gone(everything)


def test_a_keeper_leaves_with_its_last_survivor(supervisor, session):
    restore(session, snapshot(session))
    server = start(session)
    restore(session, snapshot(session))
    await_copies(supervisor, 4)
    os.kill(*server.pids(), signal.SIGKILL)
    await_copies(supervisor, 3)
    assert session.value("1") == "1"


def test_closing_a_session_leaves_the_survivors_of_its_fork(protected):
    ours = start(protected)
    crash(protected)
    child = fork(protected)
    theirs = start(child)
    crash(child)
    ok(protected.ask("close"))
    assert ours.is_gone() and theirs.is_running()
    ok(child.ask("close"))
    assert theirs.is_gone()


def when_told(code):
    """A cell that starts a process, which runs `code` once the file `go` exists."""
    program = f"{common.awaiting('go')}\n{code}\nopen('done', 'w').close(); time.sleep(600)"
    return f"import subprocess, sys; p = subprocess.Popen([sys.executable, '-c', {program!r}])"


def test_a_survivor_can_still_write_to_the_session(lab, protected):
    ok(protected.run(when_told("import os; os.write(1, b'out'); os.write(2, b'err')")))
    crash(protected)
    (lab.workspace / "go").touch()
    await_file(lab, "done")
    response = ok(protected.run("pass"))
    assert (response["stdout"], response["stderr"]) == ("out", "err")


# Limits.

def limited(lab, limits):
    supervisor = lab.serve(config=f"[limits]\n{limits}")
    return supervisor.open(workspace=str(lab.workspace), protect=True, timeout=30)


@pytest.mark.measures_memory
def test_a_survivor_counts_toward_memory_and_outlives_the_cell_that_passes_it(lab):
    session = limited(lab, "memory_mb = 300")
    (lab.workspace / "go").touch()
    ok(session.run(when_told(filling(170))))
    await_file(lab, "done")
    for _ in range(2):
        assert fails(session.run(filling(170) + "import time; time.sleep(20)"),
                     "out_of_memory")["recovered"]
        assert session.value("import os; os.kill(p.pid, 0); 'alive'") == "'alive'"


@pytest.mark.parametrize("was_taken_over", [False, True])
@pytest.mark.parametrize("limits, excess", [
    pytest.param("memory_mb = 200", filling(300), marks=pytest.mark.measures_memory),
    ("processes = 8", "os.system('sleep 99 & ' * 12 + 'wait')")], ids=["memory", "processes"])
def test_a_process_that_breaks_a_limit_does_not_survive(lab, limits, excess, was_taken_over):
    session = limited(lab, limits)
    ok(session.run(when_told(excess)))
    (culprit,) = processes.descendants(common.pid_of(session))
    if was_taken_over:
        crash(session)
        (lab.workspace / "go").touch()
        common.await_gone([culprit])
        wait_until(lambda: "its limit" in said(ok(session.run("pass")), "kernel"), "it is said")
    else:
        assert session.run("open('go', 'w').close(); import time; time.sleep(20)")["recovered"]
        assert not processes.is_alive(culprit)
    assert session.value("p.pid > 0") == "True"


def test_survivors_count_toward_processes(lab):
    session = limited(lab, "processes = 8")
    sleeps = "import os, time; os.system('sleep 99 & ' * {})".format
    # Under half the limit, so that the kernel has more processes whenever the sum is too high.
    ok(session.run(sleeps(3)))
    crash(session)
    assert fails(session.run(sleeps(5) + "; time.sleep(20)"), "limit", "8 processes")["recovered"]
