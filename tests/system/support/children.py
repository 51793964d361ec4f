"""Starts child processes in a kernel, and has a copy take that kernel's place."""
from copying import SEGFAULT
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
CRASHES = {"python": SEGFAULT, "bash": "kill -KILL $$", "r": "tools::pskill(Sys.getpid(), 9)"}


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
