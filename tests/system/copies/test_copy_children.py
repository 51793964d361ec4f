"""What becomes of a kernel's child processes when it is copied, or a copy takes its place."""
import errno
import os
import re
import shutil
import signal

import pytest

import common
import probes
import processes
import pythons
from copying import (KEEPS_STATUS, SEGFAULT, TAKEOVERS, await_copies, await_file, copied, copies,
                     every_isolation, filling, fork, restore, said, snapshot)
from harness import fails, ok, wait_until
from processes import Sleeper

# Each starts the command that it is given, and leaves it running.
STARTERS = {
    "Popen": ("python", "import subprocess; p = subprocess.Popen('{}'.split())"),
    "shell escape": ("python", "!{} > /dev/null 2>&1 &"),
    "daemon": ("python", "import os; os.system('(setsid nohup {} > /dev/null 2>&1 &)')"),
    "Process": ("python", "import multiprocessing as m, os\n"
                          "m.get_context('fork').Process(target=os.system, args=['{}']).start()"),
    "bash": ("bash", "{} &"),
    "R": ("r", "system('{}', wait=FALSE)"),
}
METHODS = "fork", "spawn", "forkserver"
CRASHES = {"python": SEGFAULT, "bash": "kill -KILL $$", "r": "tools::pskill(Sys.getpid(), 9)"}
AWAIT_GO = "until [ -e go ]; do sleep 0.01; done"

needs_status = pytest.mark.skipif(not KEEPS_STATUS, reason="Linux is older than 6.15")


def inherited(status):
    return str(status if KEEPS_STATUS else 255)


def start(session, starter="Popen", **fields):
    sleeper = Sleeper()
    ok(session.run(STARTERS[starter][1].format(sleeper.command), **fields))
    wait_until(sleeper.is_running, "the process runs")
    return sleeper


def undo(session):
    return ok(session.ask("undo"))


def crash(session, code=SEGFAULT):
    response = fails(session.run(code), "kernel_died")
    assert response["recovered"]
    return response


@pytest.fixture
def protected(lab, client):
    return client.open(workspace=str(lab.workspace), protect=True, timeout=30)


@pytest.fixture
def scientist(lab):
    supervisor = lab.serve(python=pythons.science())
    return supervisor.open(workspace=str(lab.workspace), protect=True, timeout=30)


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
    five = "import os, time; os.system('sleep 99 & ' * 5)"
    ok(session.run(five))
    crash(session)
    assert fails(session.run(five + "; time.sleep(20)"), "limit", "8 processes")["recovered"]


# What the copy knows of them.

def test_popen_tells_the_truth_about_a_survivor(protected):
    server = start(protected)
    assert said(crash(protected), "processes") == ""
    assert protected.value("p.poll() is None") == "True"
    fails(protected.run("p.wait(0.05)"), "exception", "timed out")
    response = ok(protected.run("p.terminate(); p.wait()"))
    assert server.is_gone() and response["result"] == inherited(-15)
    assert ("is unknown" in said(response, "processes")) != KEEPS_STATUS
    assert said(crash(protected), "processes") == ""


def test_the_pipes_to_a_survivor_stay_connected(protected):
    ok(protected.run("from subprocess import PIPE, Popen\n"
                     "cat = Popen('cat', stdin=PIPE, stdout=PIPE)"))
    crash(protected)
    crash(protected)
    assert protected.value("cat.communicate(b'still here')[0]") == "b'still here'"


def test_a_thread_that_waits_for_a_survivor_goes_on_waiting(protected):
    start(protected)
    ok(protected.run("import threading; ends = []\n"
                     "waiter = threading.Thread(target=lambda: ends.append(p.wait()))\n"
                     "waiter.start()"))
    crash(protected)
    assert protected.value("waiter.join(0.1); ends") == "[]"
    assert protected.value("p.terminate(); waiter.join(); ends") == f"[{inherited(-15)}]"


def test_a_child_that_the_undone_cell_ended_is_named(protected):
    start(protected)
    ok(protected.run("p.kill(); p.wait()"))
    assert "sleep (pid" in said(undo(protected), "processes")
    assert protected.value("p.poll()") == inherited(-9)


@needs_status
@every_isolation
@pytest.mark.parametrize("status", [0, 3])
def test_a_survivor_has_its_true_status(lab, isolation, status):
    session = probes.start(probes.serve(lab, isolation), isolation, protect=True)
    ok(session.run(f"import subprocess; p = subprocess.Popen('read x; exit {status}', shell=True,"
                   " stdin=subprocess.PIPE)"))
    crash(session)
    crash(session)
    response = ok(session.run("p.stdin.close(); p.wait()"))
    assert (response["result"], response["guards"]) == (str(status), [])


@needs_status
@pytest.mark.parametrize("way", TAKEOVERS)
@pytest.mark.parametrize("wait", [
    "p.wait()", "os.waitid(os.P_PID, p.pid, os.WEXITED | os.WNOWAIT)"])
def test_a_child_that_succeeded_during_the_lost_cell_is_not_missed(protected, way, wait):
    ok(protected.run(f"import os, subprocess; p = subprocess.Popen({AWAIT_GO!r}, shell=True)"))
    _, response = copied(protected, way, f"open('go', 'w').close(); {wait}")
    assert response["guards"] == []
    assert crash(protected)["guards"] == []
    assert protected.value("p.wait()") == "0"


def run_between_cells(lab, session, arguments=""):
    """Has a thread call subprocess.run() once its cell is over. The child ends at `go`."""
    ok(session.run(f"""
import concurrent.futures, subprocess
def work():
    exec({common.awaiting('begin')!r})
    return subprocess.run('touch begun; {AWAIT_GO}; echo hi', shell=True, check=True, {arguments})
job = concurrent.futures.ThreadPoolExecutor().submit(work)"""))
    (lab.workspace / "begin").touch()
    await_file(lab, "begun")


@needs_status
def test_a_threads_checked_run_succeeds_after_a_takeover(lab, protected):
    run_between_cells(lab, protected, "capture_output=True")
    assert "sh (pid" in said(fork(protected).opened, "processes")
    assert said(crash(protected), "processes") == ""
    assert protected.value("open('go', 'w').close(); job.result().stdout") == r"b'hi\n'"


@needs_status
def test_output_that_went_with_the_undone_cell_is_named(lab, protected):
    run_between_cells(lab, protected, "capture_output=True")
    ok(protected.run("open('go', 'w').close(); job.result()"))
    assert re.search(r"may lack output from .*sh \(pid", said(undo(protected), "processes"))


@pytest.mark.parametrize("script, read", [("echo a; touch said; exec sleep 99", "readline"),
                                          (f"touch said; {AWAIT_GO}; echo a", "read")])
def test_output_that_the_undone_cell_read_is_named(lab, protected, script, read):
    ok(protected.run(f"import subprocess; p = subprocess.Popen({script!r}, shell=True, stdout=-1)"))
    await_file(lab, "said")
    assert crash(protected)["guards"] == []
    ok(protected.run(f"open('go', 'w').close(); p.stdout.{read}(); {read == 'read'} and p.wait()"))
    assert "(pid" in said(undo(protected), "processes")


def test_the_output_of_a_child_that_ended_before_the_copy_can_be_read_again(protected):
    ok(protected.run("import os, subprocess; p = subprocess.Popen('echo', stdout=-1)\n"
                     "os.waitid(os.P_PID, p.pid, os.WEXITED | os.WNOWAIT)"))
    for _ in range(2):
        assert protected.value("p.stdout.read()") == r"b'\n'"
        assert undo(protected)["guards"] == []


def test_a_copy_waits_for_a_thread_that_is_starting_a_child(lab, protected):
    ok(protected.run("""
import concurrent.futures, os, subprocess, sys, time
class Slow(subprocess.Popen):
    def _close_pipe_fds(self, *fds):
        open('forked', 'w').close()
        time.sleep(0.5)
        super()._close_pipe_fds(*fds)
job = concurrent.futures.ThreadPoolExecutor().submit(Slow, 'cat', stdin=-1, stdout=-1)"""))
    await_file(lab, "forked")
    crash(protected)
    assert protected.value("job.result().communicate(b'hi')[0]") == "b'hi'"


@pytest.mark.parametrize("starter, wait", [("Popen", "p.kill(); print(p.wait())"),
                                           ("bash", "kill %1; wait %1; echo $?")])
def test_a_status_that_linux_does_not_keep_has_a_guard(lab, starter, wait):
    kernel = STARTERS[starter][0]
    supervisor = lab.serve(preexec_fn=probes.refusing(["pidfd_open"], errno.ENOSYS))
    session = supervisor.open(kernel=kernel, protect=True, timeout=30)
    start(session, starter)
    crash(session, CRASHES[kernel])
    response = ok(session.run(wait))
    assert response["stdout"] == "255\n" and "is unknown" in said(response, "processes")
    assert ok(session.run("true=1"))["guards"] == []


def test_watching_children_leaves_no_descriptors(protected):
    def count():
        ok(protected.run("import subprocess; p = subprocess.Popen('cat', stdin=-1)"))
        crash(protected)
        ok(protected.run("p.communicate()"))
        ok(protected.run("pass"))
        return processes.descriptor_count(common.pid_of(protected))

    assert count() == count()


def test_a_fork_leaves_its_parents_children_alone(protected):
    server = start(protected)
    child = fork(protected)
    assert "sleep (pid" in said(child.opened, "processes")
    assert said(crash(child), "processes") == ""
    assert child.value("p.kill(); p.wait()") == "255"
    ok(child.ask("close"))
    assert server.is_running() and protected.value("p.poll() is None") == "True"


def test_a_fork_cannot_signal_its_parents_child_by_its_pid(protected):
    server = start(protected)
    fails(fork(protected).run("import os; os.kill(p.pid, 9)"), "exception", "No such process")
    assert server.is_running()


@pytest.mark.parametrize("python", ["oldest", "newest"])
def test_a_child_of_asyncio_stays_with_the_kernel_and_outlives_a_takeover(lab, python):
    session = lab.serve(python=pythons.find(python)).open(protect=True, timeout=10)
    ok(session.run("import asyncio\n"
                   "p = await asyncio.create_subprocess_exec('cat', stdin=-1, stdout=-1)"))
    end = "if p.returncode is None: p.kill()\nawait p.wait()"
    assert fork(session).value(end) == "255"
    crash(session)
    assert session.value("p.stdin.write(b'a'); await p.stdout.read(1)") == "b'a'"
    assert session.value(end) == inherited(-9)


@pytest.mark.parametrize("script, status", [("exit 0", "0"), ("exit 3", "3"), ("kill $$", "-15")])
def test_a_child_that_ended_before_the_copy_keeps_its_status(protected, script, status):
    ok(protected.run(f"import os, subprocess; p = subprocess.Popen({script!r}, shell=True)\n"
                     "os.waitid(os.P_PID, p.pid, os.WEXITED | os.WNOWAIT)"))
    assert fork(protected).value("p.wait()") == status
    crash(protected)
    response = ok(protected.run("p.wait()"))
    assert (response["result"], response["guards"]) == (status, [])


def test_the_functions_that_wait_can_still_be_pickled(session):
    assert session.value("import os, pickle, subprocess\n"
                         "pickle.loads(pickle.dumps(os.waitpid)) is os.waitpid") == "True"


@pytest.fixture
def bash(client):
    session = client.open(kernel="bash", protect=True, timeout=30)
    session.server = start(session, "bash")
    return session


def test_bash_keeps_its_jobs_in_a_takeover(bash):
    crash(bash, CRASHES["bash"])
    assert "Running" in bash.stdout("jobs")
    assert bash.stdout("(exit 3) & wait $!; echo $?") == "3\n"
    fails(bash.run("wait", timeout=0.2), "timeout")
    assert bash.stdout("kill %1; wait %1; echo $?; jobs -r") == f"{inherited(143)}\n"
    assert bash.server.is_gone()


def test_bash_keeps_a_coprocess_in_a_takeover(bash):
    ok(bash.run("coproc cat"))
    crash(bash, CRASHES["bash"])
    assert bash.stdout("echo hi >&${COPROC[1]}; read -ru ${COPROC[0]} w; echo $w") == "hi\n"


def test_bash_sees_the_end_of_an_inherited_job(bash):
    crash(bash, CRASHES["bash"])
    os.kill(*bash.server.pids(), signal.SIGKILL)
    wait_until(bash.server.is_gone, "the job ends")
    assert bash.stdout("jobs -r") == ""


@needs_status
@pytest.mark.parametrize("undone", [":", "touch go; wait"])
def test_bash_has_the_status_of_a_job_that_succeeds(lab, client, undone):
    session = client.open(kernel="bash", workspace=str(lab.workspace), protect=True, timeout=30)
    ok(session.run(f"({AWAIT_GO}) &"))
    ok(session.run(undone))
    assert undo(session)["guards"] == []
    response = ok(session.run("touch go; wait $!; echo $?"))
    assert (response["stdout"], response["guards"]) == ("0\n", [])


def test_a_job_that_ended_before_the_copy_is_not_missed(bash):
    os.kill(*bash.server.pids(), signal.SIGKILL)
    wait_until(bash.server.is_gone, "the job ends")
    assert crash(bash, CRASHES["bash"])["guards"] == []


def test_a_fork_of_bash_has_no_running_jobs(bash):
    assert fork(bash).stdout("jobs -r; kill %1; wait; echo done") == "done\n"
    assert bash.server.is_running() and "Running" in bash.stdout("jobs")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("way", ["undo", "fork"])
@pytest.mark.parametrize("make, use, remedy", [
    ("cl <- makeCluster(1)", "clusterEvalQ(cl, 7)[[1]]", "makeCluster() again"),
    ("cl <- makeForkCluster(1)", "clusterEvalQ(cl, 7)[[1]]", "makeCluster() again"),
    ("job <- mcparallel(7)", "mccollect(job)[[1]]", "run them again")])
def test_r_names_the_parallel_workers_that_a_copy_lacks(client, way, make, use, remedy):
    session = client.open(kernel="r", protect=True, timeout=30)
    ok(session.run("library(parallel)"))
    assert copied(session, way, "1")[1]["guards"] == []
    ok(session.run(make))
    copy, response = copied(session, way, "1")
    assert remedy in said(response, "processes")
    assert remedy not in said(copied(copy, way, "1")[1], "processes")
    assert copy.value(f"{make}; {use}") == "[1] 7"
    if way == "fork":
        assert session.value(use) == "[1] 7"


# Noise.

def test_the_child_of_an_earlier_cells_job_is_not_this_cells(lab, client):
    session = client.open(kernel="bash", workspace=str(lab.workspace), timeout=30)
    ok(session.run(f"({AWAIT_GO}; sleep 99 & touch begun; wait) &"))
    assert ok(session.run(f"touch go; {AWAIT_GO.replace('go', 'begun')}"))["guards"] == []


def test_a_librarys_threads_and_workers_get_no_warning(scientist):
    assert ok(scientist.run("""
import concurrent.futures as futures, multiprocessing, joblib, tqdm
list(tqdm.tqdm(range(3)))
joblib.Parallel(2)(joblib.delayed(abs)(n) for n in range(4))
pools = [futures.ThreadPoolExecutor(2), futures.ProcessPoolExecutor(2),
         multiprocessing.get_context('forkserver').Pool(2)]
[list(pool.map(abs, range(4))) for pool in pools]"""))["guards"] == []


@pytest.mark.parametrize("method", METHODS)
def test_the_cells_own_process_and_thread_are_reported(session, method):
    response = ok(session.run(f"""
import multiprocessing, threading, time
context = multiprocessing.get_context({method!r})
jobs = context.Queue()
context.Process(target=jobs.get, daemon=True).start()
threading.Thread(target=time.sleep, args=[99], name='mine', daemon=True).start()"""))
    assert "left 1 process running" in said(response, "processes")
    assert said(response, "threads") == "the cell left 1 thread running: mine"
