"""A session with many live forks: each fork costs the same, and is held to its limits."""
import pathlib

import pytest

import common
import probes
import processes
from copying import await_copies, filling, fork
from harness import fails, is_sanitized, ok

FORKS = 60


@pytest.fixture
def supervisor(lab):
    return lab.serve(config="[limits]\nprocesses = 8\n")


@pytest.fixture
def family(lab, client):
    """A session, and then its forks."""
    parent = client.open(workspace=str(lab.workspace), memory_mb=100)
    ok(parent.run("import os, signal, subprocess"))
    return [parent, *(fork(parent) for _ in range(FORKS))]


def read_calls(pids):
    return sum(int(pathlib.Path(f"/proc/{pid}/io").read_text().split("syscr:")[1].split()[0])
               for pid in pids)


@pytest.mark.skipif(not pathlib.Path("/proc/thread-self/children").exists(),
                    reason="this Linux does not list a process's children")
@common.needs_root
@pytest.mark.parametrize("member", [0, FORKS], ids=["parent", "fork"])
def test_checking_one_session_does_not_read_the_others(family, member):
    session = family[member]
    worker = common.pid_of(session)
    both = worker, processes.parent(worker)
    # With a child running, the worker and its keeper each list the processes after every cell.
    ok(session.run("child = subprocess.Popen(['sleep', '100'])"))
    counts = []
    for _ in range(20):
        before = read_calls(both)
        ok(session.run("1"))
        counts.append(read_calls(both) - before)
    assert 0 < min(counts) < FORKS


@pytest.mark.parametrize("member", [0, FORKS], ids=["parent", "fork"])
@pytest.mark.parametrize("code, error", [
    (filling(200), "out_of_memory"),
    ("for _ in range(12): subprocess.Popen(['setsid', '-f', 'sleep', '100']).wait()\n", "limit"),
], ids=["memory", "processes"])
def test_a_limit_ends_only_the_session_that_passes_it(family, member, code, error):
    fails(family.pop(member).run(code + "signal.pause()"), error)
    assert {session.value("os.sep") for session in family} == {"'/'"}


def test_a_process_with_a_keepers_name_counts_toward_the_family(client):
    parent = client.open(memory_mb=40)
    kernel = common.pid_of(parent)
    fails(fork(parent).run(f"""
import os, pathlib, signal
if os.fork() == 0:
    os.setsid()
    pathlib.Path('/proc/self/comm').write_text('cellar-keeper')
    {filling(200)}
signal.pause()""", timeout=20), "kernel_died")
    common.await_gone([kernel])


def test_they_can_all_be_closed_at_once(supervisor, client, family):
    sleeper = processes.Sleeper()
    for session in family:
        ok(session.run(f"os.system('setsid -f {sleeper.command}')"))
    for request in [client.send("close", session=session.name) for session in family]:
        ok(client.response(request))
    assert sleeper.is_gone()
    await_copies(supervisor, 0)


def test_a_thousand_forks_each_keep_their_state_and_close_at_once(supervisor, client):
    # A sanitized keeper is many times larger.
    count = 100 if is_sanitized() else 1000
    parent = client.open(kernel="bash")
    forks = []
    for number in range(count):
        ok(parent.run(f"number={number}"))
        forks.append(fork(parent, files=False))
    assert [ok(session.run("echo $number"))["stdout"] for session in forks] == [
        f"{number}\n" for number in range(count)]
    for request in [client.send("close", session=session.name) for session in forks]:
        ok(client.response(request))
    await_copies(supervisor, 0)
    assert ok(parent.run("echo $number"))["stdout"] == f"{count - 1}\n"


def test_an_ordinary_users_forks_share_one_limit_on_threads(lab, monkeypatch):
    parent = probes.start(lab.serve(**common.ordinary_user(lab, monkeypatch)), "namespaces")
    ok(parent.run("""
import threading
threading.stack_size(256 << 10)
for _ in range(900): threading.Thread(target=threading.Event().wait, daemon=True).start()"""))
    # Four kernels of this size fit under the limit of 4,096.
    forks = [fork(parent) for _ in range(3)]
    fails(parent.ask("fork"), "limit", "out-of-resources")
    ok(forks.pop().ask("close"))
    forks.append(fork(parent))
    assert {session.value("threading.active_count()") for session in [parent, *forks]} == {"901"}
