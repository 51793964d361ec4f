"""asyncio, threads and processes in Python cells."""
import pytest

from harness import fails, ok, wait_until

TWICE = "import asyncio\nasync def twice(n):\n    await asyncio.sleep(0)\n    return 2 * n"


def test_await_and_asyncio_run_can_alternate(session):
    ok(session.run(TWICE))
    for _ in range(2):
        assert session.value("x = await twice(1)\nawait twice(x)") == "4"
        assert session.value("asyncio.run(twice(3))") == "6"
        assert session.value("asyncio.get_event_loop().run_until_complete(twice(4))") == "8"
    assert session.value("[await twice(n) for n in (1, 2)]") == "[2, 4]"


def test_a_trailing_coroutine_is_not_awaited(session):
    assert session.value(f"{TWICE}\ntwice(1)").startswith("<coroutine object twice")


def test_tasks_last_from_cell_to_cell(session):
    ok(session.run(f"{TWICE}\nqueue = asyncio.Queue()\nfirst = asyncio.create_task(queue.get())"))
    ok(session.run("asyncio.run(twice(0))"))
    ok(session.run("second = asyncio.ensure_future(twice(2))"))
    assert session.value("await queue.put(1)\nawait first, await second") == "(1, 4)"


def test_a_traceback_through_await_has_only_the_users_frames(session):
    response = fails(session.run(f"{TWICE}\nawait twice(None)"), "exception", "NoneType")
    assert response["error"]["traceback"].count("  File ") == 2
    assert response["error_lineno"] == 4


def test_an_interrupted_await_never_resumes(session):
    ok(session.run("import asyncio\ngate = asyncio.Event()\nresumed = False"))
    cell = session.start_running("await gate.wait()\nresumed = True")
    ok(session.ask("interrupt"))
    fails(session.finish(cell), "interrupted")
    assert session.value("gate.set()\nawait asyncio.sleep(0.01)\nresumed") == "False"


def test_a_thread_runs_between_cells(session, lab):
    ok(session.run("""
import os, threading
os.mkfifo('gate')
def relay():
    with open('gate') as gate: print(gate.read())
    os.remove('gate')
threading.Thread(target=relay).start()"""))
    (lab.workspace / "gate").write_text("between")
    wait_until(lambda: not (lab.workspace / "gate").exists(), "the thread has printed")
    assert session.stdout("print('cell')") == "between\ncell\n"


def test_a_threads_traceback_has_source_lines(session):
    stderr = ok(session.run("""
import threading
def work():
    raise KeyError('in a thread')
thread = threading.Thread(target=work, name='helper')
thread.start()
thread.join()"""))["stderr"]
    assert stderr.startswith("Exception in thread helper:\n")
    assert stderr.endswith("    raise KeyError('in a thread')\nKeyError: 'in a thread'\n")


def test_what_cells_define_can_be_pickled(session):
    ok(session.run("import dataclasses\n@dataclasses.dataclass\nclass P:\n    x: int\ndef f(): 0"))
    assert session.value("import pickle\npickle.loads(pickle.dumps([P(1), f])) == [P(1), f]") == (
        "True")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pools_run_what_cells_define(session, lab, method):
    lab.write("helper.py", "OFFSET = 100")
    ok(session.run("""
import collections, dataclasses, functools, multiprocessing, threading, xml.sax.saxutils
import helper
print('an effect, which no child repeats')
lock = threading.Lock()
Pair = collections.namedtuple('Pair', 'number text')
def scale(n): return 'replaced below'
def locked():
    with lock: pass"""))
    ok(session.run("""
@dataclasses.dataclass
class Settings:
    factor: int
settings = Settings(2)
shift = lambda n: n + helper.OFFSET
if __name__ == '__main__':
    @functools.cache
    def scale(n): return n * settings.factor
def work(n): return Pair(shift(scale(n)), xml.sax.saxutils.escape('<'))
def fail(): raise KeyError('in a child')"""))
    fails(session.run("1 / 0\ndef work(n): return 'never defined'"), "exception")
    response = ok(session.run(f"""
settings.factor = 3
pool = multiprocessing.get_context({method!r}).Pool(1)
pool.map(work, [1, 2])"""))
    assert response["result"] == "[Pair(number=103, text='&lt;'), Pair(number=106, text='&lt;')]"
    assert (response["stdout"], response["stderr"]) == ("", "")
    response = fails(session.run("with pool: pool.apply(fail)"), "exception", "in a child")
    assert "def fail(): raise KeyError" in response["error"]["traceback"]


def test_a_spawned_child_lacks_only_what_is_too_large(session):
    response = session.run("""
import concurrent.futures, multiprocessing
small, large = bytes(1 << 20), bytes(65 << 20)
def small_size(): return len(small)
def large_size(): return len(large)
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
    print(pool.submit(small_size).result())
    pool.submit(large_size).result()""")
    assert fails(response, "exception", "'large' is not defined")["stdout"] == "1048576\n"


def test_a_forked_child_ends_with_the_cell(session):
    ok(session.run("import os"))
    for ending, status in ("pass", 0), ("raise SystemExit(7)", 7), ("1 / 0", 1):
        response = ok(session.run(f"""
if (pid := os.fork()) == 0:
    print('child')
    {ending}
os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) if pid else 'from the child'"""))
        assert (response["stdout"], response["result"]) == ("child\n", str(status))
