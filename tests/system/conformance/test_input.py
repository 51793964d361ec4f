"""A cell that reads from its client."""
from common import ENDLESS
from harness import fails, ok


def test_input_is_asked_for_only_with_stdin(session):
    assert fails(session.run("input()"), "exception")["error"]["name"] == "EOFError"
    assert session.client.frames == []
    response = session.run("import getpass\ninput('a') + getpass.getpass('b')", stdin=True,
                           on_frame=lambda frame: session.answer_input(frame, frame["prompt"] * 2))
    assert ok(response)["result"] == "'aabb'"
    assert [frame["password"] for frame in session.client.frames] == [False, True]


def test_input_ends_when_the_client_goes_away(supervisor, session):
    leaving = supervisor.open(session="a")
    cell = leaving.start("try: input()\nexcept EOFError: ended = True", stdin=True)
    assert leaving.client.frame(cell)["type"] == "input_request"
    leaving.client.close()
    assert session.value("ended") == "True"


def test_input_ends_when_the_client_stops_sending(session):
    response = session.run("input()", lambda _: session.client.half_close(), stdin=True)
    assert fails(response, "exception")["error"]["name"] == "EOFError"


def test_text_is_streamed_before_the_input_request_that_follows_it(session):
    seen = []

    def answer(frame):
        seen.append(frame.get("text", "?"))
        session.answer_input(frame, "a\0é")

    code = "[(print(i), input())[1] for i in range(50)] == ['a\\0é'] * 50"
    assert ok(session.run(code, answer, stream=True, stdin=True))["result"] == "True"
    assert "".join(seen) == "".join(f"{i}\n?" for i in range(50))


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


def test_the_clock_runs_neither_in_the_queue_nor_during_input(client):
    asking, pacer = client.open(), client.open()
    first = asking.start("input()\nprint('answered')\n" + ENDLESS, stdin=True, timeout=0.5)
    second = asking.start("2", timeout=0.5)
    call = client.frame(first)["call"]
    fails(pacer.run(ENDLESS, timeout=0.6), "timeout")
    client.write({"type": "input_response", "call": call, "text": ""})
    assert fails(asking.finish(first), "timeout")["stdout"] == "answered\n"
    assert ok(asking.finish(second))["result"] == "2"
