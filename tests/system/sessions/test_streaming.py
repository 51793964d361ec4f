"""Frames before the response: live output, requests for input, and readers who lag."""
import pytest

import common
from harness import fails, ok, wait_until


def test_lines_arrive_while_the_cell_runs(lab, session):
    cell = session.start("print('first')\n" + common.awaiting("go") + "print('last')", stream=True)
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


def test_past_the_cap_the_newest_text_comes_once_a_second(lab, client):
    session = client.open(workspace=str(lab.workspace), max_output=100)
    code = "import os, time\nn = 0\nwhile not os.path.exists('go'): n += 1; print(n)\nprint('end')"
    response = ok(session.run(
        code, stream=True, on_frame=lambda frame: "skipped" in frame and lab.write("go", "")))
    late = [frame for frame in client.frames if "skipped" in frame]
    assert sum(len(frame["text"]) for frame in client.frames if frame not in late) == 100
    assert 2 <= len(late) <= response["usage"]["wall_s"] + 1
    assert client.streamed().endswith("end\n")
    total = len(client.streamed()) + sum(frame["skipped"] for frame in late)
    assert total == 100 + response["omitted"]["stdout"]


def test_a_slow_reader_loses_nothing_and_stalls_nobody(lab, supervisor, session):
    cell = session.start("for i in range(100_000): print(i, flush=True)\nopen('done', 'w').close()",
                         stream=True)
    wait_until((lab.workspace / "done").exists, "the cell has written it all")
    assert supervisor.open().value("1") == "1"
    written = "".join(f"{i}\n" for i in range(100_000))
    intact = ok(session.finish(cell))["stdout"] == session.client.streamed() == written
    assert intact


@pytest.mark.measures_memory
def test_a_reader_who_stays_behind_costs_little_more_than_its_backlog(supervisor, session):
    cells = []
    for count in range(1, 201):
        cells.append(session.start("print('x' * 849_999)"))
        wait_until(lambda: common.counts(supervisor)["cells"] == count, "the cell ends")
        if len(cells) > 18:
            assert len(ok(session.finish(cells.pop(0)))["stdout"]) == 850_000
    assert supervisor.peak_mib() < 48


@pytest.mark.measures_memory
def test_cells_wait_for_a_reader_who_is_far_behind(supervisor, session):
    cells = [session.start("print('x' * 999_999)") for _ in range(100)]
    watcher = supervisor.connect()
    wait_until(lambda: common.counts(supervisor)["cells"] > 16
               and watcher.sessions()[session.name]["state"] == "idle", "the session pauses")
    assert common.counts(supervisor)["cells"] < 25
    assert [len(ok(session.finish(cell))["stdout"]) for cell in cells] == [1_000_000] * 100
    assert supervisor.peak_mib() < 64


def test_a_named_session_carries_on_when_its_slow_reader_leaves(supervisor):
    session = supervisor.open(session="s")
    for _ in range(30):
        session.start("n = globals().get('n', 0) + 1\nprint('x' * 999_999)", stream=True)
    wait_until(lambda: common.counts(supervisor)["cells"] > 8, "answers pile up")
    session.client.close()
    assert supervisor.open(session="s").value("n") == "30"


def test_text_is_streamed_before_the_input_request_that_follows_it(session):
    seen = []

    def answer(frame):
        seen.append(frame.get("text", "?"))
        if frame["type"] == "input_request":
            session.client.write({"type": "input_response", "call": frame["call"], "text": "a\0é"})

    code = "[(print(i), input())[1] for i in range(50)] == ['a\\0é'] * 50"
    assert ok(session.run(code, answer, stream=True, stdin=True))["result"] == "True"
    assert "".join(seen) == "".join(f"{i}\n?" for i in range(50))


def test_input_ends_when_the_client_stops_sending(session):
    response = session.run("input()", lambda _: session.client.half_close(), stdin=True)
    assert fails(response, "exception")["error"]["name"] == "EOFError"


def test_a_late_answer_does_not_reach_the_next_call(session):
    client = session.client
    cell = session.start("input()", stdin=True)
    stale = client.frame(cell)["call"]
    ok(session.ask("interrupt"))
    fails(session.finish(cell), "interrupted")
    cell = session.start("input()", stdin=True)
    for call, text in [(stale, "stale"), (client.frame(cell)["call"], "fresh")]:
        client.write({"type": "input_response", "call": call, "text": text})
    assert ok(session.finish(cell))["result"] == "'fresh'"
