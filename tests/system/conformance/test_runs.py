"""Runs: their ids, sending one again, cancelling, and the background."""
import pytest

from common import ENDLESS, awaiting
from copying import await_copies, background
from harness import Session, fails, ok


def test_a_cell_sent_again_after_a_lost_connection_runs_once(lab, supervisor, session):
    code = f"count += 1\nprint('begun')\n{awaiting('go')}count"
    ok(session.run("count = 0"))
    assert session.client.frame(session.start(code, run="job", stream=True))["type"] == "stream"
    session.client.close()

    session = Session(supervisor.connect(), session.opened)
    resent = session.start(code, run="job", stream=True)
    fails(session.ask("execute", code="other", run="job"), "exists", "job")
    lab.write("go", "")
    reply = ok(session.finish(resent))
    assert (reply["run"], reply["result"], session.client.streamed()) == ("job", "1", "begun\n")
    assert ok(session.run(code, run="job"))["result"] == session.value("count") == "1"


def test_a_run_sent_twice_while_it_is_queued_runs_once(lab, session):
    code = "open('log', 'a').write('x')"
    ahead = session.start_running(awaiting("go"))
    sent = [session.start(code, run=run, background=run == "back")
            for run in ("front", "front", "back", "back")]
    ok(session.ask("runs"))
    lab.write("go", "")
    assert [ok(session.client.response(each))["run"] for each in [ahead, *sent]][1:] == [
        "front", "front", "back", "back"]
    ok(session.ask("attach", run="back"))
    assert (lab.workspace / "log").read_text() == "xx"


def test_a_run_that_never_began_can_be_sent_again(session):
    ahead, queued = session.start_running(ENDLESS), session.start("6 * 7", run="job")
    attached = session.client.send("attach", session=session.name, run="job")
    ok(session.ask("restart"))
    for request_id in (ahead, queued, attached):
        fails(session.finish(request_id), "aborted")
    assert ok(session.run("6 * 7", run="job"))["result"] == "42"


def test_cancel_interrupts_a_cell_and_drops_a_queued_one(session):
    ok(session.run("x = 1"))
    running, queued = session.start_running(ENDLESS, run="one"), session.start("x = 2", run="two")
    ok(session.ask("cancel", run="two"))
    ok(session.ask("cancel", run="one"))
    fails(session.finish(running), "interrupted", "cancelled")
    fails(session.finish(queued), "aborted", "cancelled")
    assert session.ask("attach", run="one")["state"] == "killed"
    assert session.value("x") == "1"


def test_the_last_64_are_kept_and_older_ids_still_do_not_run_twice(session):
    early = background(session, "'early'")
    ok(session.ask("attach", run=early))
    ok(session.run("x = 0", run="first"))
    runs = [ok(session.run("x += 1; x"))["run"] for _ in range(64)]
    assert [row["run"] for row in ok(session.ask("runs"))["runs"]] == [early, *runs]
    assert ok(session.ask("attach", run=runs[0]))["result"] == "1"
    fails(session.ask("execute", code="x = 0", run="first"), "unknown_run", "no longer kept")
    ok(session.ask("restart"))
    assert ok(session.ask("attach", run=early))["result"] == "'early'"


def states(session):
    return {row["run"]: (row["state"], row["exit_code"]) for row in ok(session.ask("runs"))["runs"]
            if row["background"]}


def test_a_background_run_has_the_variables_and_leaves_the_session_free_and_unchanged(lab, session):
    ok(session.run("items = [1]"))
    reply = ok(session.ask("execute", background=True,
                           code=f"items.append(2)\nprint('a')\n{awaiting('go')}items"))
    assert set(reply) == {"type", "id", "ok", "error", "run", "guards"}
    assert states(session) == {reply["run"]: ("running", None)}
    assert session.stdout("print(items)") == "[1]\n"
    lab.write("go", "")
    ended = ok(session.ask("attach", run=reply["run"]))
    assert (ended["state"], ended["stdout"], ended["result"]) == ("exited", "a\n", "[1, 2]")
    assert states(session) == {reply["run"]: ("exited", 0)}
    assert ok(session.run("items"))["stdout"] == ""


@pytest.mark.parametrize("ending", ["restart", "close"])
def test_a_background_run_ends_with_a_restart_or_a_close(supervisor, session, ending):
    attached = session.client.send("attach", session=session.name, run=background(session, ENDLESS))
    ok(session.ask(ending))
    assert fails(session.finish(attached), "aborted")["state"] == "killed"
    await_copies(supervisor, 0)
