"""A helper process that stalls is killed and replaced, and every request is answered.

Each wait takes the full limit of supervisor(1), so a test stalls several things at once.
"""
import os
import signal
import subprocess
import sys

import common
import processes
from checkpointing import chain, checkpoint, files, put, stalled
from harness import Session, fails, ok, wait_until


def children_running(supervisor, program):
    return [pid for pid in supervisor.descendants() if processes.parent(pid) == supervisor.pid
            and "".join(processes.arguments(pid)[:1]).endswith(f"/cellar/{program}")]


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: processes.state(pid) == "T", "it has stopped")
    return pid


def stop_the_only(supervisor, program):
    wait_until(lambda: len(children_running(supervisor, program)) == 1, f"one {program} runs")
    return stop(children_running(supervisor, program)[0])


def test_a_stopped_store_janitor_and_template_are_replaced(lab, supervisor, client):
    storing, closing, neighbour = (client.open() for _ in range(3))
    put(storing, one="1")
    put(closing, litter="")
    with stalled(supervisor):
        stored = client.send("checkpoint", session=storing.name)
        stopped = [stop_the_only(supervisor, "store")]
    stopped += [stop_the_only(supervisor, "janitor"), stop(*common.templates(supervisor))]
    kernel = common.pid_of(closing)
    family = [kernel, processes.parent(kernel)]
    closed = client.send("close", session=closing.name)
    opened = client.send("open", workspace=str(lab.workspace))

    # Only the removal that the stopped janitor was given waits for it.
    common.await_gone(family)
    checkpoint(neighbour)
    ok(neighbour.ask("close"))
    assert all(map(processes.is_alive, stopped))

    fails(client.response(stored), "storage_failed", "was stopped for 20 seconds")
    ok(client.response(closed))
    assert not list(lab.home.rglob("litter"))
    assert Session(client, ok(client.response(opened))).value("1") == "1"
    common.await_gone(stopped)
    assert "the template of" in supervisor.log() and "#helper-stalled" in supervisor.log()
    assert chain(client, storing.name) == []
    ok(storing.ask("restore", checkpoint=checkpoint(storing)))
    assert files(storing) == {"one": "1"}


def test_a_template_that_hangs_in_fork_or_is_stopped_while_it_starts(lab):
    hang = lab.root / "hang"
    hanging = common.Interpreter(lab, name="hanging", first=(
        f"exec {sys.executable} -c 'import ctypes, os, runpy, sys, time\n"
        f"def hang():\n"
        f"    if os.path.exists(\"{hang}\"): os.unlink(\"{hang}\"); time.sleep(1000)\n"
        f"hook = ctypes.CFUNCTYPE(None)(hang)\n"
        f"ctypes.CDLL(None).__register_atfork(hook, None, None, None)\n"
        f"del sys.argv[0]; sys.path.insert(0, os.path.dirname(sys.argv[0]))\n"
        f"runpy.run_path(sys.argv[0], run_name=\"__main__\")' \"$@\""))
    stopping = common.Interpreter(lab, "kill -STOP $$", name="stopping")
    supervisor = lab.serve("--sandbox", "off", config=(
        f"[kernel.hanging]\ninterpreter = {hanging.path}\n"
        f"[kernel.stopping]\ninterpreter = {stopping.path}\n"))
    client, fields = supervisor.connect(), {"kernel": "hanging", "workspace": str(lab.workspace)}
    client.open(**fields)
    hang.touch()
    hung, stopped = client.send("open", **fields), client.send("open", kernel="stopping")
    fails(client.response(stopped), "no_kernel", "was stopped for 20 seconds")
    assert Session(client, ok(client.response(hung))).value("1") == "1"
    assert hanging.starts() == 2 and "made no progress for 20 seconds" in supervisor.log()
    stopping.rewrite("")
    wait_until(lambda: client.ask("open", kernel="stopping")["ok"], "a new template is used")


def test_a_lock_is_waited_for_only_while_its_holder_works(lab):
    waits = {}
    for name, then in ("idle", "select.select([0], [], [])"), (
            "busy", "while not select.select([0], [], [], 0.2)[0]: pass"):
        supervisor = lab.serve(home=lab.root / name)
        session = supervisor.open()
        checkpoint(session)
        holder = lab.spawn(
            sys.executable, "-c", "import select, sqlite3, sys\n"
            "db = sqlite3.connect(sys.argv[1], isolation_level=None)\n"
            f"db.execute('BEGIN IMMEDIATE')\nprint(flush=True)\n{then}",
            supervisor.home / "store/store.db", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        holder.stdout.readline()
        waits[name] = session, holder
    # The busy holder's request is the older, so a plain deadline would end it first.
    (busy, worker), (idle, idler) = waits["busy"], waits["idle"]
    patient = busy.client.send("checkpoint", session=busy.name)
    wait_until(lambda: children_running(supervisor, "store"), "the store is called")
    fails(idle.ask("checkpoint"), "storage_failed", f"locked by process {idler.pid}")
    for holder in worker, idler:
        holder.stdin.close()
    ok(busy.client.response(patient))
    checkpoint(idle)


def test_a_stopped_janitor_does_not_keep_the_supervisor_from_stopping(lab, supervisor, client):
    put(client.open(session="a"), litter="")
    ok(client.ask("close", session="a"))
    janitor = stop_the_only(supervisor, "janitor")
    assert supervisor.stop() == 0
    assert not processes.is_alive(janitor) and not list(lab.home.glob("sessions/*"))
