"""Following a run, replaying it, and sending it again under the client's own id."""
import processes
from common import ENDLESS, awaiting
from copying import background
from harness import Session, fails, ok, wait_until

# A question ends a frame, so there is at least one for each step.
STEPS = "for n in range(3):\n    print(n)\n    input()\n"

# Asks for a display as any kernel does.
SHOW = """
import json, os
from cellar_worker import _native
def show(text):
    fields = json.dumps({'data': {'text/plain': text}, 'seq': -1}).encode()
    with open(_native.send_worker_call(_native.DISPLAY, fields), 'rb') as answer:
        assert answer.read() == b'+'
"""


def named(lab, supervisor):
    return supervisor.open(session="work", workspace=str(lab.workspace))


def without_id(frames):
    return [{**frame, "id": None} for frame in frames]


def answer_at_once(client):
    def on_frame(frame):
        if frame["type"] == "input_request":
            client.write({"type": "input_response", "call": frame["call"], "text": ""})
    return on_frame


def test_a_replay_has_the_same_frames_and_response(lab, supervisor):
    session = named(lab, supervisor)
    client = session.client
    first = ok(session.run(STEPS + "7", answer_at_once(client), stream=True, stdin=True))
    frames = without_id(frame for frame in client.frames if "seq" in frame)
    assert len(frames) >= 3 and [frame["seq"] for frame in frames] == list(range(len(frames)))
    for start in (0, 2, len(frames), 10**15):
        again = ok(session.ask("attach", run=first["run"], **{"from": start}))
        assert without_id(client.frames) == frames[start:]
        assert without_id([again]) == without_id([{**first, "state": "exited"}])


def test_displays_keep_their_place_among_the_text(session):
    run = background(session, SHOW + "for n in range(200): print(end=f'{n}'); show(str(n))")
    ok(session.ask("attach", run=run))
    text = "".join(frame.get("text") or f"[{frame['data']['text/plain']}]"
                   for frame in session.client.frames)
    assert text == "".join(f"{n}[{n}]" for n in range(200))
    assert [frame["seq"] for frame in session.client.frames] == list(range(400))


def test_the_sender_gets_every_display_and_a_replay_only_the_newest(lab, supervisor):
    session = named(lab, supervisor)
    run = ok(session.run(SHOW + "for n in range(40): show('x' * 1_000_000)"))["run"]
    assert [frame["seq"] for frame in session.client.frames] == list(range(40))
    fails(session.ask("attach", run=run), "limit", "before seq 7")
    ok(session.ask("attach", run=run, **{"from": 7}))
    assert len(session.client.frames) == 33


def test_wait_gives_the_output_so_far(lab, session):
    run = background(session, f"print('a')\n{awaiting('go')}print('b')")
    wait_until(lambda: session.ask("attach", run=run, wait=0)["stdout"] == "a\n", "it prints")
    so_far = ok(session.ask("attach", run=run, wait=0.05))
    assert (so_far["state"], so_far["stdout"], so_far["exit_code"]) == ("running", "a\n", None)
    following = session.client.frames[-1]["seq"] + 1
    lab.write("go", "")
    assert ok(session.ask("attach", run=run, wait=80, **{"from": following}))["state"] == "exited"
    assert session.client.streamed() == "b\n"


def test_many_follow_one_run_and_a_stalled_one_holds_up_none(lab, supervisor):
    session = named(lab, supervisor)
    run = background(session, awaiting("go") + "for n in range(900): print(f'{n:999}')")
    followers = [supervisor.connect() for _ in range(3)]
    sent = [client.send("attach", session="work", run=run) for client in followers]
    for client in followers:
        ok(client.ask("hello"))
    followers.pop().close()
    lab.write("go", "")
    expected = ok(session.ask("attach", run=run))["stdout"]
    assert len(expected) == 900_000
    for client, request_id in zip(followers, sent):
        assert ok(client.response(request_id))["stdout"] == client.streamed() == expected


def test_a_cell_sent_again_after_a_lost_connection_runs_once(lab, supervisor):
    session = named(lab, supervisor)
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


def test_the_last_64_are_kept_and_older_ids_still_do_not_run_twice(lab, supervisor):
    session = named(lab, supervisor)
    early = background(session, "'early'")
    ok(session.ask("attach", run=early))
    ok(session.run("x = 0", run="first"))
    runs = [ok(session.run("x += 1; x"))["run"] for _ in range(64)]
    assert [row["run"] for row in ok(session.ask("runs"))["runs"]] == [early, *runs]
    assert ok(session.ask("attach", run=runs[0]))["result"] == "1"
    fails(session.ask("execute", code="x = 0", run="first"), "unknown_run", "no longer kept")
    ok(session.ask("restart"))
    assert ok(session.ask("attach", run=early))["result"] == "'early'"


def test_unknown_runs_and_sessions(client, session):
    unlisted = [ok(session.run("1"))["run"] for _ in range(9)][0]
    for kind in ("attach", "cancel"):
        fails(session.ask(kind, run=unlisted), "unknown_run", unlisted)
        fails(client.ask(kind, session="absent", run="job"), "no_session")
    fails(session.ask("execute", code="1", run="x" * 257), "bad_request", "256")


def test_followers_that_leave_cost_nothing(lab, supervisor):
    session = named(lab, supervisor)
    run = background(session, ENDLESS)
    ok(session.ask("attach", run=run, wait=0.2))
    before = processes.descriptor_count(supervisor.pid)
    for _ in range(20):
        client = supervisor.connect()
        client.send("attach", session="work", run=run)
        ok(client.ask("hello"))
        client.close()
    wait_until(lambda: processes.descriptor_count(supervisor.pid) <= before, "they are let go")
    assert ok(session.ask("attach", run=run, wait=0))["state"] == "running"
