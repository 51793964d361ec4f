"""Interrupts, timeouts, and the death of a kernel."""
import pytest

from common import ENDLESS, LONG_STEP, awaiting, outlast_the_grace
from harness import fails, ok


@pytest.fixture
def impatient(lab, serve):
    """A session whose cells are killed soon after an interrupt."""
    return serve(config="[limits]\ngrace = 0.2\n").open(workspace=str(lab.workspace))


def start_step(session, **fields):
    cell = session.start(LONG_STEP, stream=True, **fields)
    assert session.client.frame(cell)["text"] == "stepping\n"
    return cell


def test_an_interrupt_from_any_connection_keeps_variables_and_the_queue(supervisor, session):
    cell = session.start("x = 1\nprint()\n" + ENDLESS, stream=True)
    queued = session.start("x")
    session.client.frame(cell)
    ok(supervisor.connect().ask("interrupt", session=session.name))
    response = fails(session.finish(cell), "interrupted")
    assert (response["exit_code"], response["generation"]) == (130, 1) and response["interrupted"]
    assert ok(session.finish(queued))["result"] == "1"


def test_without_kill_a_cell_is_left_to_heed_the_signal(lab, impatient):
    assert "interrupt_kill" in ok(impatient.client.ask("hello"))["features"]
    cell = start_step(impatient)
    ok(impatient.ask("interrupt", kill=False))
    outlast_the_grace(impatient.client)
    lab.write("go", "")
    response = fails(impatient.finish(cell), "interrupted")
    assert (response["error"]["name"], response["exit_code"]) == ("KeyboardInterrupt", 130)
    assert impatient.value("done") == "[1]"


@pytest.mark.parametrize("second", [{}, {"kill": True}])
def test_a_later_interrupt_kills(impatient, second):
    cell = start_step(impatient)
    ok(impatient.ask("interrupt", kill=False))
    ok(impatient.ask("interrupt", **second))
    ok(impatient.ask("interrupt", kill=False))
    assert fails(impatient.finish(cell), "interrupted", "SIGKILL")["generation"] == 2


def test_the_timeout_still_kills(impatient):
    cell = start_step(impatient, timeout=1)
    ok(impatient.ask("interrupt", kill=False))
    response = fails(impatient.finish(cell), "timeout", "SIGKILL")
    assert response["generation"] == 2 and response["usage"]["wall_s"] >= 1


def test_an_interrupt_hits_its_own_cell_and_no_other(session):
    for _ in range(35):
        ok(session.ask("interrupt"))
        cell = session.start("1")
        ok(session.ask("interrupt"))
        response = session.finish(cell)
        assert response["ok"] or response["error"]["code"] == "interrupted"
        assert session.value("sum(range(10_000))") == "49995000"
        cell = session.start(ENDLESS)
        ok(session.ask("interrupt"))
        assert fails(session.finish(cell), "interrupted")["generation"] == 1


def test_the_nearest_timeout_holds(serve):
    client = serve(config="[limits]\ntimeout = 0.05\n").connect()
    fails(client.open().run(ENDLESS), "timeout", "0.05")
    session = client.open(timeout=0.07)
    fails(session.run(ENDLESS), "timeout", "0.07")
    ok(session.run("import time\ntime.sleep(0.2)", timeout=0))


def test_a_death_is_named_and_aborts_the_queue(lab, session):
    cell = session.start(awaiting("go") + "print('last words')\nos.abort()")
    queued = session.start("1")
    ok(session.ask("runs"))
    lab.write("go", "")
    response = fails(session.finish(cell), "kernel_died", "SIGABRT")
    assert (response["stdout"], response["exit_code"]) == ("last words\n", 134)
    fails(session.finish(queued), "aborted")
    assert ok(session.run("1"))["generation"] == session.client.sessions()["a"]["generation"] == 2


def test_a_cell_that_will_not_stop_costs_the_kernel_and_the_queue(impatient):
    cell, queued = start_step(impatient), impatient.start("1")
    ok(impatient.ask("interrupt"))
    response = fails(impatient.finish(cell), "interrupted", "variables are lost")
    assert response["generation"] == fails(impatient.finish(queued), "aborted")["generation"] == 2
