"""What a copy of a kernel knows of that kernel's child processes."""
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
from children import CRASHES, STARTERS, crash, start, undo
from copying import KEEPS_STATUS, TAKEOVERS, await_file, copied, every_isolation, fork, said
from harness import fails, ok, wait_until

METHODS = "fork", "spawn", "forkserver"
AWAIT_GO = "until [ -e go ]; do sleep 0.01; done"

needs_status = pytest.mark.skipif(not KEEPS_STATUS, reason="Linux is older than 6.15")


def inherited(status):
    return str(status if KEEPS_STATUS else 255)


@pytest.fixture
def scientist(lab):
    supervisor = lab.serve(python=pythons.science())
    return supervisor.open(workspace=str(lab.workspace), protect=True, timeout=30)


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
