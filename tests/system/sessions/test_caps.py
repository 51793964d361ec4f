"""Texts are capped in characters, frames in bytes, and neither costs the supervisor memory."""
import pytest

import common
from harness import encode, fails, ok

CAP = 1_000_000
SMALL_FRAME_CAP = 2_001_800


@pytest.fixture
def small(lab):
    """A supervisor whose frames are capped at SMALL_FRAME_CAP."""
    return lab.serve("--max-output", 100)


def writing(text):
    return f"import sys\n_ = sys.stdout.write({text})"


def test_the_frame_cap_follows_from_max_output(lab):
    for flags, caps in [((), (CAP, 20_000_000)), (("--max-output", 100), (100, SMALL_FRAME_CAP))]:
        hello = ok(lab.serve(*flags, home=lab.root / str(caps[0])).connect().ask("hello"))
        assert (hello["max_output"], hello["max_frame_bytes"]) == caps
        assert hello["protocol"] == 1 and "python" in hello["kernels"]


def test_a_session_cannot_raise_the_cap(small):
    fails(small.connect().ask("open", max_output=101), "bad_request", "100")


@pytest.mark.parametrize("char", ["中", "\x01", "😀"], ids=ascii)
def test_three_full_texts_fit_in_a_frame(session, char):
    response = fails(session.run(
        f"import sys\nc = {char!r} * {CAP}\nsys.stdout.write(c)\nsys.stderr.write(c)\n"
        "raise ValueError(c)"), "exception")
    assert len(session.client.last_line) <= 20_000_001
    untouched = response["stdout"] == response["stderr"] == char * CAP
    assert untouched and response["omitted"] == {"stdout": 0, "stderr": 0}
    assert CAP - 1000 < response["error"]["traceback"].count(char) < CAP


def test_truncation_at_its_edges(client):
    text = "aб中😀" * 5
    for cap in (1, 2, 7, 19, 20):
        head, cut = cap * 4 // 10, len(text) - cap
        for how, kept in [
            ("middle", f"{text[:head]}\n... ({cut} characters omitted) ...\n{text[head + cut:]}"),
            ("end", f"{text[:cap]}\n... (output truncated)"),
        ]:
            session = client.open(max_output=cap, truncate=how)
            response = ok(session.run(writing(repr(text))))
            assert response["stdout"] == (kept if cut else text)
            assert response["omitted"] == {"stdout": cut, "stderr": 0}


def test_each_text_and_each_cell_has_its_own_cap(client):
    session = client.open(max_output=5, truncate="end")
    marker = "\n... (output truncated)"
    response = ok(session.run("import os\nos.write(1, b'o' * 6)\nos.write(2, b'e' * 7)\n10**9"))
    assert [response[name] for name in ("stdout", "stderr", "result")] == [
        "ooooo" + marker, "eeeee" + marker, "10000" + marker]
    response = fails(session.run("print('abc')\n1/0"), "exception", "division by zero")
    assert (response["stdout"], response["omitted"]["stdout"]) == ("abc\n", 0)
    assert response["error"]["traceback"][5:] == marker


def test_any_bytes_become_text(session):
    code = "import os\nfor b in b'a\\0\\xff\\xe4\\xb8\\xad\\xe4\\xb8': os.write(1, bytes([b]))"
    assert session.stdout(code) == "a\0\ufffd中\ufffd"
    assert session.stdout("print('next')") == "next\n"


@pytest.mark.measures_memory
def test_runaway_output_takes_constant_memory(supervisor, session):
    for stream in (False, True):
        response = ok(session.run("for _ in range(200): print('x' * 10**6, end='')\nprint()",
                                  stream=stream))
        assert response["omitted"]["stdout"] == 200_000_001 - CAP
    fails(session.run("raise ValueError('x' * 50_000_000)"), "exception")
    assert supervisor.peak_mib() < 64


def test_an_oversized_response_loses_only_its_result_data(small):
    session = small.open()
    response = fails(session.run(
        "print('kept')\nclass Big:\n    def _repr_html_(self): return 'x' * 3_000_000\n"
        "    def __repr__(self): return 'big'\nBig()"), "frame_too_large", str(SMALL_FRAME_CAP))
    assert (response["stdout"], response["result"]) == ("kept\n", "big")
    assert (response["result_data"], response["generation"]) == (None, 1)
    assert session.value("Big.__name__") == "'Big'"
    assert common.counts(small)["replaced_frames"] == 1


def test_a_request_may_fill_the_cap_exactly(small):
    client = small.connect()
    for excess, ending in [(0, b"\n"), (0, b"\r\n"), (1, b"\n")]:
        request = client.request("hello")
        client.write(encode(request).rstrip().ljust(SMALL_FRAME_CAP + excess) + ending)
        response = client.response(request["id"])
        if excess:
            fails(response, "frame_too_large", str(SMALL_FRAME_CAP + 1))
        else:
            ok(response)


def test_an_oversized_request_is_answered_wherever_its_id_stands(small):
    client = small.connect()
    bulk = b'"code":"\\"id\\":7 ' + b"#" * 3_000_000 + b'"'
    for line, request_id in [(b'{"id":"first",%b}', "first"), (b'{%b,"id":"last"}', "last"),
                             (b'{"env":{"id":8},%b}', None)]:
        client.write(line % bulk + b"\n")
        assert fails(client.read(), "frame_too_large")["id"] == request_id
    ok(client.ask("hello"))


@pytest.mark.measures_memory
def test_an_oversized_request_is_not_held(supervisor, client):
    client.write(b'{"type":"execute","code":"' + b"#" * 100_000_000 + b'","id":"last"}\n')
    fails(client.response("last"), "frame_too_large")
    assert supervisor.peak_mib() < 64


def test_an_oversized_answer_fails_its_call(small):
    session = small.open()
    response = session.run("input()", stdin=True, on_frame=lambda frame: session.client.write(
        {"type": "input_response", "text": "x" * 3_000_000, "call": frame["call"]}))
    assert fails(response, "exception")["error"]["name"] == "EOFError"
