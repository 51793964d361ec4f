"""Displays and host calls pass through the supervisor checked, but not parsed."""
import pytest

from checkpointing import local_and_durable
from harness import ok

RECORDS = "[dict(a=i, b=i, c=i) for i in range(400_000)]"

# Asks for a display as any kernel does, but with any bytes.
SEND = """
from cellar_worker import _native
with open(_native.send_worker_call(_native.DISPLAY, {!r}), 'rb') as answer:
    answer.read()
"""


def records():
    return [dict(a=i, b=i, c=i) for i in range(400_000)]


def displayed(session, text):
    ok(session.run(SEND.format(text)))
    [frame] = session.client.frames
    return frame


@pytest.mark.measures_memory
@local_and_durable
def test_a_display_of_many_records(supervisor, durable):
    session = supervisor.open(session="a", durable=durable)
    ok(session.run(f"display({{'application/json': {RECORDS}}}, raw=True)"))
    assert session.client.frames[0]["data"] == {"application/json": records()}
    assert supervisor.peak_mib() < 100


@pytest.mark.measures_memory
@local_and_durable
def test_a_host_call_with_many_records_each_way(supervisor, durable):
    session = supervisor.open(session="a", durable=durable, host_functions=["echo"])

    def answer(call):
        session.client.write({"type": "host_response", "call": call["call"],
                              "result": call["args"][0]})

    assert ok(session.run(f"v = {RECORDS}\nhost.echo(v) == v", answer))["result"] == "True"
    assert supervisor.peak_mib() < 100


def test_line_breaks_in_a_display_do_not_split_its_frame(session):
    frame = displayed(session, b'{"data":{\n"a":\r\n[1,\n"\\n"]},"metadata":[\n]}')
    assert (frame["data"], frame["metadata"]) == ({"a": [1, "\n"]}, {})
    assert ok(session.ask("history"))["cells"][0]["displays"][0]["data"] == frame["data"]


def test_a_bad_display_becomes_an_error(session):
    for value, cause in ((b'"\xff"', "invalid UTF-8"), (b'"\n"', "control character"),
                         (b"NaN", "NaN"), (b"[1,]", "expected a JSON value"),
                         (b'{"k":1,"\\u006b":2}', 'duplicate key "k"'),
                         (b"[" * 199 + b"]" * 199, "deeper than 200")):
        frame = displayed(session, b'{"data":{"a":%s},"display_id":"d"}' % value)
        assert cause in frame["error"]["message"] and "data" not in frame
