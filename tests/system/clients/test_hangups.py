"""What the commands keep when their terminal, their reader or their supervisor goes away."""
import json
import os
import resource
import select
import signal
import subprocess

import nbformat
import pytest
from nbformat import v4

from harness import CELLAR, PATIENCE, ok, wait_until

# Prints, and then waits for the test to let it go on.
GATE = ("import os, time\nprint('so far')\ndisplay('sent')\nopen('begun', 'w').close()\n"
        "while not os.path.exists('go'): time.sleep(0.01)\n")
RUN = (CELLAR, "run", "in.ipynb", "-o", "out.ipynb")


@pytest.fixture
def start(lab):
    """Starts a command on a notebook of three cells, and returns once the second one runs."""
    def start(*argv, ending="", **popen):
        cells = map(v4.new_code_cell, ["print('hours of work')", GATE + ending, "print('last')"])
        lab.write("in.ipynb", nbformat.writes(v4.new_notebook(cells=list(cells))))
        child = lab.spawn(*argv, **{"stdin": subprocess.DEVNULL} | popen)
        resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
        wait_until((lab.workspace / "begun").exists, "the second cell runs")
        return child
    return start


class Pty:
    """A terminal that can be hung up."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)

    def type_after(self, prompt, keys=b""):
        seen = b""
        while prompt not in seen:
            assert select.select([self.master], [], [], PATIENCE)[0], seen
            seen += os.read(self.master, 4096)
        os.write(self.master, keys)

    def hang_up(self):
        os.close(self.slave)
        os.close(self.master)


def saved_outputs(lab):
    notebook = nbformat.read(lab.workspace / "out.ipynb", 4)
    nbformat.validate(notebook)
    assert notebook.cells[0].outputs[0].text == "hours of work\n"
    return [cell.outputs for cell in notebook.cells[1:]]


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2])
def test_a_signal_that_ends_run_leaves_the_notebook(lab, start, how):
    child = start(*RUN)
    child.send_signal(how)
    assert child.wait(PATIENCE) == -how
    cut, unrun = saved_outputs(lab)
    assert (cut[0].text, cut[-1].ename, unrun) == ("so far\n", "KeyboardInterrupt", [])


def test_closing_its_terminal_leaves_the_notebook(lab, start):
    lab.env["TERM"] = "xterm"
    terminal = Pty()
    child = start("setsid", "--ctty", *RUN, **terminal.streams)
    terminal.hang_up()
    assert child.wait(PATIENCE) == -signal.SIGHUP
    assert saved_outputs(lab)[0][0].text == "so far\n"


@pytest.mark.parametrize("through", [["setsid", "--ctty", "nohup"], []], ids=["nohup", "disowned"])
def test_a_run_that_is_spared_the_signal_outlives_its_terminal(lab, start, through):
    lab.env["TERM"] = "xterm"
    terminal = Pty()
    child = start(*through, *RUN, **terminal.streams)
    terminal.hang_up()
    lab.write("go", "")
    assert child.wait(PATIENCE) == 0
    assert saved_outputs(lab)[1][0].text == "last\n"


def test_a_closed_pipe_leaves_the_notebook(lab, start):
    child = start(*RUN, ending="1 / 0", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    child.stdout.close()
    lab.write("go", "")
    assert child.wait(PATIENCE) == -signal.SIGPIPE
    assert saved_outputs(lab)[0][-1].ename == "ZeroDivisionError"


def test_a_hang_up_leaves_a_named_sessions_cell_running(lab, supervisor, start):
    child = start(*RUN, "--home", lab.home, "-s", "a", ending="finished = True")
    child.send_signal(signal.SIGHUP)
    assert child.wait(PATIENCE) == -signal.SIGHUP
    assert saved_outputs(lab)[0][-1].ename == "unfinished"
    lab.write("go", "")
    assert supervisor.open(session="a").value("finished") == "True"


def test_a_supervisor_that_dies_leaves_the_notebook_with_its_cell_marked(lab, supervisor, start):
    child = start(*RUN, "--home", lab.home)
    supervisor.stop(signal.SIGKILL)
    assert child.wait(PATIENCE) == 1
    cut, unrun = saved_outputs(lab)
    assert (cut[0].text, unrun) == ("so far\n", []) and "supervisor" in cut[-1].evalue


def test_a_stalled_supervisor_does_not_cost_the_notebook(lab, supervisor, start):
    child = start(*RUN, "--home", lab.home)
    supervisor.process.send_signal(signal.SIGSTOP)
    try:
        child.terminate()
        assert child.wait(PATIENCE) == -signal.SIGTERM
    finally:
        supervisor.process.send_signal(signal.SIGCONT)
    assert saved_outputs(lab)[0][-1].ename == "unfinished"


def test_exec_waits_for_a_cell_that_is_slow_to_clean_up(lab, start):
    lab.serve(config="[limits]\ngrace = 9\n")
    code = f"try: exec({GATE!r})\nfinally: time.sleep(5.5); print('clean')"
    child = start(CELLAR, "--home", lab.home, "exec", "--json", code, stdout=subprocess.PIPE)
    child.send_signal(signal.SIGINT)
    assert child.wait(PATIENCE) == 130
    assert json.load(child.stdout)["stdout"].endswith("clean\n")


def test_get_leaves_no_draft(lab, supervisor):
    session = supervisor.open(session="a")
    ok(session.run("open('large', 'w').truncate(2 ** 32)"))
    child = lab.spawn(CELLAR, "--home", lab.home, "get", "a", "large")
    wait_until(lambda: os.listdir(lab.workspace), "the draft is begun")
    child.send_signal(signal.SIGHUP)
    assert (child.wait(PATIENCE), os.listdir(lab.workspace)) == (-signal.SIGHUP, [])


@pytest.mark.parametrize("through", [["setsid", "--ctty"], []], ids=["signalled", "unsignalled"])
def test_the_repl_keeps_its_history_and_runs_no_half_typed_block(lab, supervisor, through):
    terminal = Pty()
    child = lab.spawn(*through, CELLAR, "--home", lab.home, "-s", "a", **terminal.streams)
    terminal.type_after(b">>> ", b"x = 6 * 7; x\r")
    terminal.type_after(b"42", b"if True:\r    x = 0\r# more\r# to come")
    terminal.type_after(b"# to come")
    terminal.hang_up()
    child.wait(PATIENCE)
    assert supervisor.open(session="a").value("x") == "42"
    history = (lab.home / "history.python").read_text()
    assert "7;" in history and "True" not in history
