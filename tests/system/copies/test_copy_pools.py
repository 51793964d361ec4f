"""Pools of processes in a copy: they make new workers or fail, and leave a parent's alone."""
import ast

import pytest

import common
import processes
import pythons
from copying import KEEPS_STATUS, SEGFAULT, TAKEOVERS, background, copied, fork, said
from harness import fails, ok, wait_until

METHODS = "fork", "spawn", "forkserver"
PRELUDE = """
import concurrent.futures as futures, multiprocessing, os, threading, time
context = multiprocessing.get_context({!r})
def workers(): return sorted(process.pid for process in multiprocessing.active_children())
"""
POOLS = {"Pool": "context.Pool(2)", "executor": "futures.ProcessPoolExecutor(2, context)"}
SEMAPHORES = "len(os.listdir('/dev/shm'))"
USE = "sum(pool.map(abs, range(-5, 0)))"


def begin(lab, method="fork", python=None):
    supervisor = lab.serve(python=pythons.find(python)) if python else lab.serve()
    session = supervisor.open(workspace=str(lab.workspace), protect=True, timeout=30)
    session.supervisor = supervisor
    ok(session.run(PRELUDE.format(method)))
    return session


def quietly(response):
    assert response["guards"] == [] and response.get("stderr", "") == ""
    return response


def undo(session):
    ok(session.run("pass"))
    return ok(session.ask("undo"))


def works_in_every_copy(session, use, result):
    def check(kernel):
        assert quietly(ok(kernel.run(use)))["result"] == result

    check(session)
    quietly(undo(session))
    check(session)
    assert quietly(fails(session.run(SEGFAULT), "kernel_died"))["recovered"]
    check(session)

    before = session.value("workers()")
    child = fork(session, files=False)
    quietly(child.opened)
    check(child)
    ok(child.ask("close"))
    assert quietly(ok(session.ask("attach", run=background(session, use))))["result"] == result
    check(session)
    assert set(ast.literal_eval(before)) <= set(ast.literal_eval(session.value("workers()")))


@pytest.mark.parametrize("python", [None, "oldest", "newest"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", POOLS)
def test_an_idle_pool_makes_new_workers(lab, kind, method, python):
    session = begin(lab, method, python)
    quietly(ok(session.run(f"pool = {POOLS[kind]}")))
    works_in_every_copy(session, USE, "15")
    ok(session.run(f"with pool: {USE}"))
    assert session.value("workers()") == "[]"


@pytest.mark.parametrize("method", METHODS)
def test_old_workers_do_not_pile_up(lab, method):
    session = begin(lab, method)
    ok(session.run(f"pool = context.Pool(2); {USE}"))

    def count():
        undo(session)
        assert session.value(USE) == "15"
        return sum(processes.arguments(pid)[:1] != ["cellar-keeper"]
                   for pid in session.supervisor.descendants())

    def use_without_keeping_steps():
        ok(session.ask("undo"))
        return count()

    first = count()
    descriptors = processes.descriptor_count(common.pid_of(session))
    semaphores = int(session.value(SEMAPHORES))
    ok(session.ask("undo"))
    for _ in range(4):
        use_without_keeping_steps()
    wait_until(lambda: use_without_keeping_steps() <= first, "the old workers have ended")
    assert processes.descriptor_count(common.pid_of(session)) <= descriptors
    # An undo that kills a kernel as it names its semaphores leaves those few behind.
    left = int(session.value(SEMAPHORES))
    assert left <= 3 * semaphores
    ok(session.ask("attach", run=background(session, USE)))
    assert int(session.value(SEMAPHORES)) <= left


@pytest.mark.parametrize("kind", POOLS)
def test_new_workers_do_not_hold_the_pipes_of_a_thread_in_popen(lab, kind):
    session = begin(lab)
    ok(session.run(f"""
import subprocess
pool = {POOLS[kind]}; {USE}
turns = threading.Semaphore(0)
class Slow(subprocess.Popen):
    def _execute_child(self, *args):
        time.sleep(0.05)
        super()._execute_child(*args)
def loop():
    while True:
        Slow('cat', stdin=-1, stdout=-1).communicate(b'x')
        turns.release()
threading.Thread(target=loop, daemon=True).start()"""))
    for _ in range(3):
        undo(session)
        assert session.value(f"{USE}; turns = threading.Semaphore(0); turns.acquire(timeout=10)"
                             ) == "True"


@pytest.mark.parametrize("kind", POOLS)
def test_new_workers_hold_the_input_of_only_the_children_that_the_old_ones_did(lab, kind):
    session = begin(lab)
    ok(session.run(f"""
import subprocess
early = subprocess.Popen('cat', stdin=-1, stdout=-1)
def tell(text): os.write(early.stdin.fileno(), text)
pool = {POOLS[kind]}; {USE}
late = subprocess.Popen('cat', stdin=-1, stdout=-1)"""))
    for _ in range(2):
        undo(session)
        assert session.value("list(pool.map(tell, [b'a'])); early.stdout.read(1)") == "b'a'"
    assert session.value("late.communicate(b'b', timeout=10)[0]") == "b'b'"


@pytest.mark.parametrize("end", ["pool.terminate()", "pool.close()"])
def test_a_fork_can_end_its_pool_and_not_its_parents(lab, end):
    session = begin(lab)
    ok(session.run(f"pool = context.Pool(2); {USE}"))
    before = session.value("workers()")
    assert fork(session).value(f"{end}; pool.join(); workers()") == "[]"
    assert session.value(f"{USE}, workers()") == f"(15, {before})"
    ok(session.run(f"{end}; pool.join()"))
    quietly(undo(session))


@pytest.mark.parametrize("method", METHODS)
def test_the_unfinished_tasks_of_a_pool_fail(lab, method):
    session = begin(lab, method)
    ok(session.run("""
pool = context.Pool(2)
one, many = pool.apply_async(time.sleep, [99]), pool.map_async(time.sleep, [99] * 3)
lazy = pool.imap(len, [bytes(100_000)] * 9)
# A task that has not been sent yet fails with a broken pipe instead.
while not pool._taskqueue.empty(): time.sleep(0.001)"""))
    child = fork(session, files=False)
    for kernel, response in (child, child.opened), (session, undo(session)):
        assert "make the pool again" in said(response, "processes")
        for code in "one.get()", "many.get()":
            fails(kernel.run(code), "exception", "lost its workers")
        fails(kernel.run("list(lazy)"), "exception")
        fails(kernel.run(USE), "exception", "not running")
        quietly(ok(kernel.run("pool.terminate(); pool.join()")))
        assert kernel.value(f"pool = context.Pool(2); {USE}") == "15"


def test_the_unfinished_futures_of_an_executor_fail_only_in_the_copy(lab):
    session = begin(lab)
    ok(session.run(f"pool = {POOLS['executor']}\n"
                   f"slow = pool.submit(exec, {common.awaiting('go')!r})"))
    child = fork(session, files=False)
    assert "unfinished futures fail" in said(child.opened, "processes")
    fails(child.run("slow.result()"), "exception", "terminated abruptly")
    assert child.value(USE) == "15"
    (lab.workspace / "go").touch()
    ok(session.run("slow.result()"))


@pytest.mark.parametrize("way", TAKEOVERS)
@pytest.mark.parametrize("python", [None, "oldest", "newest"])
def test_a_takeover_says_that_an_earlier_cells_futures_are_lost(lab, way, python):
    session = begin(lab, python=python)
    ok(session.run(f"pool = {POOLS['executor']}; slow = pool.submit(time.sleep, 99)"))
    assert "futures fail" in said(copied(session, way)[1], "processes")


def test_the_undo_magic_says_that_futures_are_lost(lab):
    session = begin(lab)
    ok(session.run(f"pool = {POOLS['executor']}; slow = pool.submit(time.sleep, 99)"))
    ok(session.run("pass"))
    assert "futures fail" in said(ok(session.run("%undo")), "processes")


def test_a_subclass_of_the_executor_makes_new_workers(lab):
    session = begin(lab)
    ok(session.run("class Mine(futures.ProcessPoolExecutor):\n"
                   "    def __init__(self): super().__init__(2, context)\n"
                   "pool = Mine()"))
    works_in_every_copy(session, USE, "15")


@pytest.mark.parametrize("method", METHODS)
def test_an_executor_that_the_undone_cell_shut_down_works_again(lab, method):
    session = begin(lab, method, "newest")
    ok(session.run(f"pool = {POOLS['executor']}; {USE}"))
    for _ in range(5):
        ok(session.run("pool.shutdown()"))
        ok(session.ask("undo"))
        assert session.value(USE) == "15"


def test_a_pool_whose_watcher_goes_on_does_not_hold_up_the_next_cell(lab):
    session = begin(lab)
    library = """
asks, watching = context.Queue(), threading.Event()
hand = context.Process(target=asks.get, daemon=True); hand.start()
def watch(): hand.sentinel; watching.set(); time.sleep(99)
threading.Thread(target=watch, daemon=True).start(); watching.wait()"""
    ok(session.run(f"exec(compile({library!r}, '/site-packages/hands.py', 'exec'))"))
    undo(session)
    ok(session.run("pass", timeout=3, protect=False))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_queues_counts_go_back_with_its_contents(lab, method):
    session = begin(lab, method)
    ok(session.run("jobs = context.JoinableQueue(2); jobs.put(1); jobs._reader.poll(None)"))
    for undone in "jobs.get(); jobs.task_done()", "jobs.put(2)":
        ok(session.run(undone))
        ok(session.ask("undo"))
        assert session.value("jobs.qsize()") == "1"
    ok(session.run("jobs.get(); jobs.task_done(); jobs.join()"))


@pytest.mark.parametrize("holder", ["lock.acquire()", "pool.apply(hold)"])
def test_a_lock_whose_holder_a_takeover_killed_is_free(lab, holder):
    session = begin(lab)
    ok(session.run("lock, kept = context.Lock(), context.Lock(); kept.acquire()\n"
                   "def hold(): lock.acquire()\n"
                   "pool = context.Pool(1)"))
    fails(session.run(f"{holder}; {SEGFAULT}"), "kernel_died")
    assert session.value("lock.acquire(False), kept.acquire(False)") == "(True, False)"


def test_a_lock_that_a_survivor_holds_stays_held(lab):
    session = begin(lab)
    ok(session.run("lock, held = context.Lock(), context.Event()\n"
                   "def hold(): lock.acquire(); held.set(); time.sleep(99)\n"
                   "context.Process(target=hold, daemon=True).start(); held.wait()"))
    undo(session)
    assert session.value("lock.acquire(False)") == "False"


@pytest.mark.parametrize("kind", POOLS)
def test_an_undone_cells_results_never_arrive(lab, kind):
    session = begin(lab)
    ok(session.run(f"pool = {POOLS[kind]}; {USE}"))
    submit = "pool.map_async" if kind == "Pool" else "pool.map"
    fails(session.run(f"{submit}(abs, range(1000, 2000)); {SEGFAULT}"), "kernel_died")
    assert session.value(USE) == "15"


def test_joblib_and_scikit_learn_work_again(lab):
    session = begin(lab, python="science")
    ok(session.run("""
import joblib, numpy
from sklearn import dummy, model_selection
x, y = numpy.ones((200_000, 2)), numpy.arange(200_000) % 2"""))
    works_in_every_copy(session, "float(model_selection.cross_val_score("
                        "dummy.DummyClassifier(), x, y, cv=2, n_jobs=2).mean())", "0.5")


def test_a_fork_leaves_joblibs_temporary_files(lab):
    session = begin(lab, python="science")
    ok(session.run(f"""
import joblib, numpy
def slow(array):
    exec({common.awaiting('go')!r})
    return os.path.exists(array.filename)
results = joblib.Parallel(2, return_as='generator')(
    joblib.delayed(slow)(numpy.ones(200_000)) for _ in range(2))"""))
    fails(fork(session).run("list(results)"), "exception", "unexpectedly terminated")
    (lab.workspace / "go").touch()
    assert session.value("list(results)") == "[True, True]"


@pytest.mark.parametrize("method", METHODS)
def test_a_process_of_the_users_survives_and_can_be_ended(lab, method):
    session = begin(lab, method)
    ok(session.run("""
def echo(pipe):
    while True: pipe.send(pipe.recv())
ours, theirs = context.Pipe()
server = context.Process(target=echo, args=[theirs], daemon=True)
server.start(); theirs.close()"""))
    assert fork(session).value("server.kill(); server.join(); server.is_alive()") == "False"
    undone = "other = context.Process(target=time.sleep, args=[99]); other.start(); other.pid"
    other = session.value(undone)
    quietly(ok(session.ask("undo")))
    wait_until(lambda: session.value(f"os.path.exists('/proc/{other}')") == "False", "it is killed")
    assert session.value("ours.send(7); ours.recv(), server.is_alive()") == "(7, True)"
    assert session.value("server.terminate(); server.join(); server.exitcode") in ("255", "-15")


@pytest.mark.parametrize("method", METHODS)
def test_a_process_that_the_undone_cell_joined_has_its_status_or_a_guard(lab, method):
    session = begin(lab, method)
    ok(session.run(f"p = context.Process(target=exec, args=[{common.awaiting('go')!r}])\n"
                   "p.start()"))
    ok(session.run("open('go', 'w').close(); p.join()"))
    undone = ok(session.ask("undo"))
    response = ok(session.run("p.join(); p.exitcode"))
    if KEEPS_STATUS:
        assert quietly(undone) and quietly(response)["result"] == "0"
    else:
        assert "is unknown" in said(response, "processes")


def test_a_process_that_has_lost_its_queue_is_named(lab):
    session = begin(lab)
    ok(session.run("jobs = context.Queue()\n"
                   "p = context.Process(target=jobs.get, name='mine', daemon=True); p.start()"))
    assert "no longer lead to mine" in said(undo(session), "processes")
    assert session.value("jobs.put(1); jobs.get(), p.is_alive()") == "(1, True)"


@pytest.mark.parametrize("python", [None, "newest"])
def test_a_tracker_keeps_shared_memory_through_a_takeover(lab, python):
    session = begin(lab, python=python)
    ok(session.run("from multiprocessing.shared_memory import SharedMemory\n"
                   "block = SharedMemory(create=True, size=9)"))
    for _ in range(2):
        quietly(undo(session))
        assert quietly(ok(session.run("SharedMemory(block.name).size")))["result"] == "9"
    quietly(ok(session.run("block.unlink()")))


def test_a_pool_that_does_not_watch_its_workers_is_named_and_fails_at_once(lab):
    session = begin(lab)
    library = """
def work(asks, answers):
    while True: answers.put(asks.get())
asks, answers = context.Queue(), context.Queue()
context.Process(target=work, args=[asks, answers], name='hand', daemon=True).start()"""
    quietly(ok(session.run(f"exec(compile({library!r}, '/site-packages/hands.py', 'exec'))")))
    use = "asks.put(1); answers.get()"
    assert session.value(use) == "1"
    child = fork(session)
    assert fails(child.run(use), "exception")["error"]["name"] == "EOFError"
    assert session.value(use) == "1"
    for response in child.opened, undo(session):
        assert "lost its workers (hand)" in said(response, "processes")
    assert fails(session.run(use), "exception")["error"]["name"] == "EOFError"


def test_a_forks_threads_do_not_reconnect_to_its_parents_server(lab):
    session = begin(lab)
    ok(session.run("""
import socket
server = socket.create_server(('', 0)); address = 'localhost', server.getsockname()[1]
client = futures.ThreadPoolExecutor(1)
def connect(): client.submit(socket.create_connection, address).result().close()
connect()"""))
    fails(fork(session).run("connect()"), "exception", "was copied from")
    undo(session)
    ok(session.run("connect()"))


def test_a_manager_outlives_a_takeover(lab):
    session = begin(lab)
    ok(session.run("manager = context.Manager(); shared = manager.dict(a=1)"))
    undo(session)
    assert session.value("shared['a']") == "1"
    assert session.value("manager.shutdown(); workers()") == "[]"


def test_a_fork_cannot_change_the_objects_of_its_parents_manager(lab):
    session = begin(lab)
    ok(session.run("manager = context.Manager(); shared = manager.dict()"))
    child = fork(session, files=False)
    fails(child.run("shared['a'] = 1"), "exception")
    assert session.value("dict(shared)") == "{}"
    assert child.value("context.Manager().dict(b=2)['b']") == "2"


def test_a_copy_names_the_threads_that_may_do_a_job_twice(lab):
    session = begin(lab)
    ok(session.run("idle = futures.ThreadPoolExecutor(1, 'idle'); idle.submit(int).result()"))
    quietly(fork(session, files=False).opened)
    ok(session.run("""
threading.Thread(target=time.sleep, args=[99], name='mine', daemon=True).start()
began = threading.Event()
busy = futures.ThreadPoolExecutor(1, 'busy'); busy.submit(lambda: began.set() or time.sleep(99))
began.wait()"""))
    for response in fork(session).opened, ok(session.ask("attach", run=background(session, "1"))):
        assert "may do a job twice: mine, busy_0;" in said(response, "threads")
    assert "may do a job twice: mine, busy_0;" in said(undo(session), "threads")


def test_a_thread_that_is_using_a_queue_goes_on(lab):
    session = begin(lab)
    ok(session.run("""
queue, passed = context.SimpleQueue(), threading.Event()
def use():
    while True:
        queue.put(1); queue.get(); passed.set()
threading.Thread(target=use, daemon=True).start()"""))
    for _ in range(30):
        undo(session)
        assert session.value("passed.clear(); passed.wait(10)") == "True"
