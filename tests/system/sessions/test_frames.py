"""Lines and ids: whatever a client sends is answered once, and the connection goes on."""
import json
import random
import subprocess
import sys

import pytest

from harness import SUPERVISOR, decode, encode, fails, ok, wait_until
from processes import Sleeper

BAD_LINES = [
    (b"nonsense", None),
    (b"[]", None),
    (b'"hello"', None),
    (b"{}", None),
    (b"\x00", None),
    (b"[" * 100_000, None),
    (b'{"type":"hello"}', None),
    (b'{"type":"hello","id":null}', None),
    (b'{"type":"hello","id":1.5}', None),
    (b'{"type":"hello","id":true}', None),
    (b'{"type":"hello","id":{"id":1}}', None),
    (b'{"type":"hello","id":"\xff"}', None),
    (b'{"type":"hello","id":"' + b"x" * 257 + b'"}', None),
    (b'{"type":"hello","id":1} junk', 1),
    (b'{"type":"hello","id":2,"id":3}', 2),
    (b'{"TYPE":"hello","id":4}', 4),
    (b'{"type":7,"id":5}', 5),
    (b'{"id":6,"type":"hel', 6),
    (b'{"type":"open","session":"\xc0\x80","id":7}', 7),
    (b'{"type":"open","env":' + b"[" * 201 + b"]" * 201 + b',"id":8}', 8),
    (b'{"type":"open","timeout":NaN,"id":9}', 9),
]


def test_bad_lines_are_answered_and_harm_nothing(supervisor, session):
    client = supervisor.connect()
    ok(session.run("x = 1"))
    for line, request_id in BAD_LINES:
        client.write(line + b"\n")
        assert fails(client.read(), "bad_request")["id"] == request_id, line[:60]
    assert session.value("x") == "1"


def test_bad_fields_are_named(client):
    for kind, fields, saying in [
        ("open", {"timeuot": 1}, 'did you mean "timeout"'),
        ("open", {"session": "../up"}, "session"),
        ("open", {"session": "s" * 65}, "session"),
        ("open", {"session": "a\0b"}, "session"),
        ("open", {"timeout": -1}, "timeout"),
        ("open", {"truncate": "start"}, "truncate"),
        ("open", {"max_output": 0}, "max_output"),
        ("open", {"workspace": "relative"}, "absolute"),
        ("open", {"env": {"A=B": "c"}}, "env"),
        ("open", {"env": {"A": 1}}, "env"),
        ("execute", {"session": "s"}, "code"),
        ("execute", {"session": "s", "code": 1}, "code"),
        ("execute", {"session": "s", "code": "\ud800"}, "surrogate"),
        ("execute", {"session": "s", "code": "", "stream": "yes"}, "stream"),
        ("close", {}, "session"),
    ]:
        fails(client.ask(kind, **fields), "bad_request", saying)
    fails(client.ask("exectue"), "unknown_type", 'did you mean "execute"')
    fails(client.ask("x" * 100_000), "unknown_type")
    assert client.sessions() == {}


def test_ids_come_back_as_they_were_written(client):
    for written in (b"0", b"-1", b"9007199254740993", b"18446744073709551617", b"9" * 256, b'""',
                    b'"null"', b'"a\\u0000b"', b'"\\u4e2e"', '"中"'.encode(), b'"\\"\\\\"',
                    b'"' + b"x" * 256 + b'"'):
        client.write(b'{"type":"hello","id":' + written + b"}\n")
        ok(client.read())
        assert b'"id":' + written + b"," in client.last_line


def test_blank_lines_crlf_and_a_missing_last_newline(client):
    client.write(b'\r\n\n  \t\n{"type":"hello","id":1}\r\n {"type" : "hello", "id" : 2}')
    client.half_close()
    assert [ok(frame)["id"] for frame in iter(client.read, None)] == [1, 2]


def test_a_request_may_come_byte_by_byte(supervisor, session):
    other = supervisor.connect()
    request = session.client.request("execute", session=session.name, code="'é中😀'")
    for byte in json.dumps(request, ensure_ascii=False).encode() + b"\n":
        session.client.write(bytes([byte]))
        ok(other.ask("hello"))
    assert session.finish(request["id"])["result"] == "'é中😀'"


def test_each_damaged_line_gets_one_response(client):
    chance = random.Random(1)
    whole = b'{"type":"execute","id":"a","session":"none","code":"\\u00e9","timeout":1.5}'
    for _ in range(2000):
        line = bytearray(whole)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(line))
            line[at:at + chance.randint(0, 3)] = chance.choices(b'{}[]":,\\\x00\xff0e-u ', k=1)
        client.write(bytes(line) + b"\n")
    client.half_close()
    with client.socket.makefile("rb") as answers:
        assert [decode(line)["ok"] for line in answers] == [False] * 2000


def test_an_answer_to_no_call_is_dropped(client):
    client.write({"type": "input_response", "call": 7, "text": "late"})
    request_id = client.send("hello")
    assert client.read()["id"] == request_id


def test_pipelined_cells_are_answered_in_order_after_a_half_close(client):
    ids = [client.send("open", session="s"), client.send("execute", session="s", code="n = 0")]
    for _ in range(100):
        ids.append(client.send("execute", session="s", code="n += 1\nn"))
        ids.append(client.send("complete", session="s", code="n"))
        ids.append(client.send("open", session="s"))
    client.half_close()
    responses = [ok(frame) for frame in iter(client.read, None)]
    assert [response["id"] for response in responses] == ids
    assert [response["result"] for response in responses[2::3]] == list(map(str, range(1, 101)))


STDIO = [SUPERVISOR, "--stdio", "--python", sys.executable]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def script(*cells, **fields):
    requests = [{"type": "open", "session": "s"}]
    requests += [{"type": "execute", "session": "s", "code": code, **fields} for code in cells]
    return b"".join(encode({**request, "id": n}) for n, request in enumerate(requests))


@pytest.fixture
def private(lab):
    """The folder where a supervisor without a home keeps its state."""
    (lab.root / "tmp").mkdir()
    lab.env["TMPDIR"] = str(lab.root / "tmp")
    return lab.root / "tmp"


def test_stdio_answers_everything_and_leaves_nothing(lab, private):
    done = lab.run(*STDIO, text=False, input=script(
        "import os\nopen('f', 'w').close()\nos.system('echo hi; cat')", "input()", stdin=True))
    frames = [decode(line) for line in done.stdout.splitlines()]
    assert (done.returncode, done.stderr) == (0, b"")
    assert [frame["id"] for frame in frames] == [0, 1, 2]
    assert frames[1]["stdout"] == "hi\n"
    assert fails(frames[2], "exception")["error"]["name"] == "EOFError"
    assert not list(private.iterdir()) and not (lab.root / "state").exists()


def test_stdio_works_on_plain_files(lab):
    answers = lab.workspace / "answers"
    with open(lab.write("requests", script("6 * 7")), "rb") as source, open(answers, "wb") as sink:
        assert lab.run(*STDIO, stdin=source, stdout=sink).returncode == 0
    assert decode(answers.read_bytes().splitlines()[-1])["result"] == "42"
    assert lab.run(*STDIO).returncode == 0


def test_stdio_supervisors_run_side_by_side_and_obey_their_owners(lab):
    pair = [lab.spawn(*STDIO, **PIPES) for _ in range(2)]
    for kind in ("open", "status", "shutdown"):
        for process in pair:
            process.stdin.write(encode({"type": kind, "id": kind}))
            process.stdin.flush()
            assert ok(decode(process.stdout.readline()))["id"] == kind
    assert [process.wait() for process in pair] == [0, 0]


def test_stdio_ends_its_cell_when_the_client_goes(lab, private):
    sleeper = Sleeper()
    process = lab.spawn(*STDIO, **PIPES)
    process.stdin.write(script(f"import os\nos.system({sleeper.command!r})"))
    process.stdin.close()
    wait_until(sleeper.is_running, "the cell runs")
    process.stdout.close()
    assert process.wait() == 0
    assert sleeper.is_gone() and not list(private.iterdir())


def test_a_killed_stdio_supervisor_leaves_no_files(lab, private):
    process = lab.spawn(*STDIO, **PIPES)
    process.stdin.write(script())
    process.stdin.flush()
    ok(decode(process.stdout.readline()))
    assert list(private.iterdir())
    process.kill()
    wait_until(lambda: not list(private.iterdir()), "its state is removed")
