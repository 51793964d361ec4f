"""An interrupt that does not kill: in the protocol, in Jupyter and in the REPL."""
import signal

import pytest

import cellar
import engines
from backends import running, serve as serve_backend
from common import ENDLESS, awaiting, without_field
from harness import fails, ok
from jupyter_frontend import Frontend
from mock_backend import let_go, serve as serve_mock
from terminal import PROMPT, Terminal

CONFIG = "[limits]\ngrace = 0.1\n"

# Like a long call into C, it notices the signal only when the test makes the file "go".
LONG_STEP = ("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
             "done = [1]\nprint('stepping')\n" + awaiting("go")
             + "signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])\n" + ENDLESS)
WARNING = "cellar: the cell has not stopped yet; interrupt again to kill it and lose its work"


@pytest.fixture
def supervisor(lab):
    return lab.serve(config=CONFIG)


@pytest.fixture(params=[False, True], ids=["ordinary", "durable"])
def session(request, lab, client):
    return client.open(session="a", durable=request.param, workspace=str(lab.workspace))


def start_step(session, **fields):
    cell = session.start(LONG_STEP, stream=True, **fields)
    assert session.client.frame(cell)["text"] == "stepping\n"
    return cell


def outlast_the_grace(client):
    fails(client.open().run(ENDLESS, timeout=0.4), "timeout")


def test_without_kill_a_cell_is_left_to_heed_the_signal(lab, client, session):
    assert "interrupt_kill" in ok(client.ask("hello"))["features"]
    cell = start_step(session)
    ok(session.ask("interrupt", kill=False))
    outlast_the_grace(client)
    lab.write("go", "")
    response = fails(session.finish(cell), "interrupted")
    assert (response["error"]["name"], response["exit_code"]) == ("KeyboardInterrupt", 130)
    assert session.value("done") == "[1]"


@pytest.mark.parametrize("second", [{}, {"kill": True}])
def test_a_later_interrupt_kills(session, second):
    cell = start_step(session)
    ok(session.ask("interrupt", kill=False))
    ok(session.ask("interrupt", **second))
    ok(session.ask("interrupt", kill=False))
    assert fails(session.finish(cell), "interrupted", "SIGKILL")["generation"] == 2


def test_the_timeout_still_kills(session):
    cell = start_step(session, timeout=1)
    ok(session.ask("interrupt", kill=False))
    response = fails(session.finish(cell), "timeout", "SIGKILL")
    assert response["generation"] == 2 and response["usage"]["wall_s"] >= 1


@pytest.fixture(scope="module")
def engine():
    with running(engines.Command) as started:
        yield started


def test_on_a_backend(lab, monkeypatch, engine):
    session = serve_backend(lab, monkeypatch, engine).open(kernel="far")
    cell = session.start("import time\ntry: print(); time.sleep(60)\n"
                         "except KeyboardInterrupt: time.sleep(0.6)", stream=True)
    session.client.frame(cell)
    ok(session.ask("interrupt", kill=False))
    assert fails(session.finish(cell), "interrupted")["generation"] == 1


def test_only_an_interrupt_that_kills_gives_a_far_side_a_deadline(lab):
    client = serve_mock(lab).connect()
    left, cut = client.open(kernel="far"), client.open(kernel="far")
    slow = left.start("input(); respond(id=request['id'] + 1); wait(); respond()", timeout=0)
    ok(left.ask("interrupt", kill=False))
    fails(client.open().run(ENDLESS, timeout=1), "timeout")  # Its deadline would come first.
    stalled = cut.start("hang()", timeout=0)
    client.send("interrupt", session=cut.name)
    fails(client.response(stalled), "backend_failed", "did not answer in time")
    let_go(lab)
    ok(client.response(slow))


@pytest.mark.parametrize("kind, field, value, usual", [
    ("interrupt", "kill", False, {"kill": True}), ("undo", "steps", 2, {}),
    ("open", "undo_steps", 2, {})])
def test_a_far_side_that_does_not_know_a_field(lab, kind, field, value, usual):
    session = serve_mock(lab).open(kernel="far", session="a")
    handler = (f"respond(ok=False, error=dict(code='bad_request', message='no field {field}')) "
               f"if {field!r} in request else respond()")
    ok(session.run(f"handlers[{kind!r}] = {handler!r}; respond()"))
    fails(session.ask(kind, **{field: value}), "unsupported", "older version")
    ok(session.ask(kind, **usual))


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
