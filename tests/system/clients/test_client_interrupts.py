"""An interrupt that does not kill: in the package, in Jupyter and in the REPL."""
import signal

import pytest

import cellar
from common import ENDLESS, LONG_STEP, outlast_the_grace, without_field
from jupyter_frontend import Frontend
from terminal import PROMPT, Terminal

CONFIG = "[limits]\ngrace = 0.1\n"

WARNING = "cellar: the cell has not stopped yet; interrupt again to kill it and lose its work"


@pytest.fixture
def supervisor(lab):
    return lab.serve(config=CONFIG)


def test_the_package(lab, supervisor, client):
    def on_event(event):
        session.interrupt(kill=False)
        outlast_the_grace(client)
        lab.write("go", "")

    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        session = cellar.Session(supervisor=place, workspace=lab.workspace)
        assert session.run(LONG_STEP, on_event=on_event).error.name == "KeyboardInterrupt"
        assert session.run("done").result == "[1]"
        (lab.workspace / "go").unlink()
        killed = session.run(LONG_STEP, on_event=lambda _: session.interrupt())
        assert killed.response["generation"] == 2


@pytest.fixture
def kernel(lab, supervisor):
    made = Frontend(lab, "cellar-python", "--home", str(lab.home))
    yield made
    made.close()


def press_stop(kernel):
    """Not by the manager, whose message ids repeat the client's."""
    kernel.send("interrupt_request", {}, "control")


def await_warning(kernel, request):
    assert next(kernel.published(request)) == ("stream", {"name": "stderr", "text": WARNING + "\n"})


def test_in_jupyter_the_first_interrupt_of_each_cell_only_signals(lab, kernel):
    quick = kernel.start("print()\n" + ENDLESS)
    press_stop(kernel)
    outcome = kernel.finish(quick)
    assert [kind for kind, _ in outcome.published] == ["error"]
    assert outcome.reply["ename"] == "KeyboardInterrupt"
    kernel.ask("interrupt_request", "control")

    slow = kernel.start(LONG_STEP)
    press_stop(kernel)
    await_warning(kernel, slow)
    lab.write("go", "")
    assert kernel.finish(slow).reply["ename"] == "KeyboardInterrupt"
    assert kernel.run("done").value == "[1]"


def test_in_jupyter_the_second_interrupt_kills(kernel):
    kernel.run("done = 'before'")
    request = kernel.start(LONG_STEP)
    kernel.manager.signal_kernel(signal.SIGINT)
    await_warning(kernel, request)
    press_stop(kernel)
    assert "SIGKILL" in kernel.finish(request).reply["evalue"]
    assert kernel.run("done").value == "'before'"


@pytest.fixture
def terminal(lab):
    made = Terminal(lab)
    yield made
    made.close()


def step_in_repl(lab, terminal):
    lab.write("step.py", LONG_STEP)
    terminal.enter("exec(open('step.py').read())")
    terminal.expect("stepping")
    terminal.press("C-c")


def test_in_the_repl_the_first_interrupt_signals_and_the_second_kills(lab, supervisor, terminal):
    terminal.command("cellar", "--home", lab.home)
    terminal.expect(">>>")
    step_in_repl(lab, terminal)
    terminal.expect("^C", WARNING)
    terminal.press("C-c")
    terminal.expect("cellar: the session has recovered: only that cell is lost", ">>>")

    step_in_repl(lab, terminal)
    terminal.expect("^C", WARNING)
    lab.write("go", "")
    terminal.expect("KeyboardInterrupt", ">>>")
    terminal.enter("done")
    terminal.expect("[1]", ">>>")
    terminal.enter("exit")
    terminal.expect(PROMPT)


@pytest.fixture
def released(lab, supervisor):
    """The socket of a supervisor that refuses `kill`."""
    return without_field(lab, supervisor, "kill")


def test_jupyter_still_interrupts_where_kill_is_unknown(lab, released):
    kernel = Frontend(lab, "cellar-python", "--socket", released)
    try:
        request = kernel.start("print()\n" + ENDLESS)
        press_stop(kernel)
        assert kernel.finish(request).reply["ename"] == "KeyboardInterrupt"
    finally:
        kernel.close()


def test_the_repl_still_interrupts_where_kill_is_unknown(lab, released, terminal):
    terminal.command("cellar", "--socket", released)
    terminal.expect(">>>")
    step_in_repl(lab, terminal)
    terminal.expect("cellar: the session has recovered: only that cell is lost", ">>>")
    assert WARNING not in terminal.screen()
    terminal.enter("exit")
    terminal.expect(PROMPT)
