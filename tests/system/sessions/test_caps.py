"""Texts are capped in characters, frames in bytes, and neither costs the supervisor memory."""
import pytest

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


@pytest.mark.measures_memory
def test_runaway_output_takes_constant_memory(supervisor, session):
    for stream in (False, True):
        response = ok(session.run("for _ in range(200): print('x' * 10**6, end='')\nprint()",
                                  stream=stream))
        assert response["omitted"]["stdout"] == 200_000_001 - CAP
    fails(session.run("raise ValueError('x' * 50_000_000)"), "exception")
    assert supervisor.peak_mib() < 64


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
