"""A run's frames: live, replayed by `attach`, and for a client that reads slowly."""
import pytest

import processes
from common import ENDLESS, awaiting
from copying import background
from harness import fails, ok, wait_until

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


def without_id(frames):
    return [{**frame, "id": None} for frame in frames]


def test_lines_arrive_while_the_cell_runs(lab, session):
    cell = session.start("print('first')\n" + awaiting("go") + "print('last')", stream=True)
    text = ""
    while text != "first\n":
        text += session.client.frame(cell)["text"]
    lab.write("go", "")
    assert ok(session.finish(cell))["stdout"] == "first\nlast\n"
    assert session.client.streamed() == "last\n"


def test_frames_count_from_zero_and_come_only_on_request(session):
    code = "import sys\nfor i in range(500): print(i); print(-i, file=sys.stderr)"
    for _ in range(2):
        response = ok(session.run(code, stream=True))
        frames = session.client.frames
        assert [frame["seq"] for frame in frames] == list(range(len(frames)))
        assert session.client.streamed("stdout") == response["stdout"]
        assert session.client.streamed("stderr") == response["stderr"]
    assert ok(session.run(code))["stdout"] == response["stdout"]
    assert session.client.frames == []


def test_output_between_cells_comes_first(lab, session):
    lab.write("late.sh", "until [ -e go ]; do sleep 0.01; done; echo between; touch done")
    ok(session.run("import subprocess\nchild = subprocess.Popen(['sh', 'late.sh'])"))
    lab.write("go", "")
    wait_until((lab.workspace / "done").exists, "the child has written")
    assert ok(session.run("print('during')", stream=True))["stdout"] == "between\nduring\n"
    assert session.client.streamed() == "between\nduring\n"


def test_a_slow_reader_loses_nothing_and_stalls_nobody(lab, supervisor, session):
    cell = session.start("for i in range(100_000): print(i, flush=True)\nopen('done', 'w').close()",
                         stream=True)
    wait_until((lab.workspace / "done").exists, "the cell has written it all")
    assert supervisor.open().value("1") == "1"
    written = "".join(f"{i}\n" for i in range(100_000))
    intact = ok(session.finish(cell))["stdout"] == session.client.streamed() == written
    assert intact


def test_a_replay_has_the_same_frames_and_response(session):
    client = session.client
    first = ok(session.run(STEPS + "7", lambda frame: session.answer_input(frame, ""),
                           stream=True, stdin=True))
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


def test_the_sender_gets_every_display_and_a_replay_only_the_newest(session):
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


def test_a_run_has_many_subscribers_and_a_stalled_one_delays_no_other(lab, supervisor, session):
    run = background(session, awaiting("go") + "for n in range(900): print(f'{n:999}')")
    subscribers = [supervisor.connect() for _ in range(3)]
    sent = [client.send("attach", session="a", run=run) for client in subscribers]
    for client in subscribers:
        client.sync()
    subscribers.pop().close()
    lab.write("go", "")
    expected = ok(session.ask("attach", run=run))["stdout"]
    assert len(expected) == 900_000
    for client, request_id in zip(subscribers, sent):
        assert ok(client.response(request_id))["stdout"] == client.streamed() == expected


@pytest.mark.own_supervisor
def test_subscribers_that_leave_cost_nothing(supervisor, session):
    run = background(session, ENDLESS)
    ok(session.ask("attach", run=run, wait=0.2))
    before = processes.descriptor_count(supervisor.pid)
    for _ in range(20):
        client = supervisor.connect()
        client.send("attach", session="a", run=run)
        client.sync()
        client.close()
    wait_until(lambda: processes.descriptor_count(supervisor.pid) <= before, "they are closed")
    assert ok(session.ask("attach", run=run, wait=0))["state"] == "running"
