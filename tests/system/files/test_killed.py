"""A kill in the middle of an undo or a merge leaves the folder whole, or the next session does.

CELLAR_SOAK sets the number of kills, and CELLAR_SEED the first seed. See scripts/soak.
"""
import itertools
import os
import random
import signal
import subprocess

import pytest

import common
from copying import fork, guard_text
from harness import fails, ok
from projects import on_host
from tracking import contents, tracked, trackers

KILLS = int(os.environ.get("CELLAR_SOAK", 24))
FIRST_SEED = int(os.environ.get("CELLAR_SEED", 0))
CASES = list(itertools.product(["undo", "merge"], ["supervisor", "tracker", "both"]))

PROJECT = """mkdir gone moved; ln -s a link; echo 1 > file; echo 1 > one; ln one two
for n in 1 2 3 4 5 6; do echo $n > gone/$n; echo $n > moved/$n; echo $n > edited$n; done"""
DAMAGE = """rm -r gone file link; mv moved here; mkdir -p file/new; echo 22 > one; ln -s b link
for n in 1 2 3 4 5 6; do echo more >> edited$n; echo $n > file/new/$n; done"""

# Each is made at least this often by either request, from the staging to the clean-up.
CALLS = {"pwrite64": 12, "unlinkat": 12, "/^renameat": 18, "mkdirat": 2, "flock": 1}


def stop_at(lab, pid, call, count):
    """Returns a function that waits until the process has stopped at that call."""
    tracer = lab.spawn("strace", "-p", pid, "-e", f"trace={call}", "-e",
                       f"inject={call}:signal=STOP:when={count}", stderr=subprocess.PIPE, text=True)
    assert "attached" in tracer.stderr.readline()

    def wait():
        assert any("stopped by SIGSTOP" in line for line in tracer.stderr)
        tracer.kill()
        tracer.wait()

    return wait


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + KILLS))
def test_the_folder_ends_up_whole(lab, supervisor, seed):
    kind, victim = CASES[seed % len(CASES)]
    dice = random.Random(seed)
    call = dice.choice(list(CALLS))
    on_host(lab, PROJECT)
    on_host(lab, f"cp -a . ../damaged; cd ../damaged; {DAMAGE}")
    session = tracked(supervisor, lab)
    session = fork(session, isolate=True) if kind == "merge" else session
    # A fork's hard links are separate files.
    ok(session.run(DAMAGE + "; echo 22 > two"))
    whole = [contents(lab.workspace), contents(lab.root / "damaged")]
    if kind == "undo":
        on_host(lab, f"mkdir ../first; cd ../first; {PROJECT}")
        whole[1] = contents(lab.root / "first")

    (tracker,) = trackers(supervisor)
    await_stop = stop_at(lab, tracker, call, dice.randint(1, CALLS[call]))
    request = session.client.send(kind, session=session.name,
                                  **({"files": True} if kind == "undo" else {}))
    await_stop()
    if victim != "tracker":
        supervisor.stop(signal.SIGKILL)
    try:
        os.kill(tracker, signal.SIGCONT if victim == "supervisor" else signal.SIGKILL)
    except ProcessLookupError:
        assert victim != "supervisor"
    common.await_gone([tracker])

    was_whole = contents(lab.workspace) in whole
    if victim == "tracker":
        fails(session.client.response(request), "storage_failed", "tracker")
        reply = ok(session.ask(kind, **({"files": True} if kind == "undo" else {})))
    else:
        assert was_whole or victim == "both"
        reply = ok(tracked(lab.serve(), lab).run("true"))
    assert contents(lab.workspace) in whole
    assert "left" not in guard_text(reply, "files")
    assert not list(lab.root.glob("user/.local/state/cellar/undo/1/????????????????-*"))
