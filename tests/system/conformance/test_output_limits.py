"""Texts are capped in characters, and frames in bytes."""
import pytest

from harness import fails, ok

CAP = 1_000_000
SMALL_FRAME_CAP = 2_001_800


@pytest.fixture
def small(serve):
    """A supervisor whose frames are capped at SMALL_FRAME_CAP."""
    return serve("--max-output", 100)


def test_a_session_cannot_raise_the_cap(small):
    fails(small.connect().ask("open", max_output=101), "bad_request", "100")


@pytest.mark.parametrize("char", ["\x01", "😀"], ids=ascii)
def test_three_full_texts_fit_in_a_frame(session, char):
    response = fails(session.run(
        f"import sys\nc = {char!r} * {CAP}\nsys.stdout.write(c)\nsys.stderr.write(c)\n"
        "raise ValueError(c)"), "exception")
    assert len(session.client.last_line) <= 20_000_001
    untouched = response["stdout"] == response["stderr"] == char * CAP
    assert untouched and response["omitted"] == {"stdout": 0, "stderr": 0}
    assert CAP - 1000 < response["error"]["traceback"].count(char) < CAP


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


def test_an_oversized_response_loses_only_its_result_data(small):
    session = small.open()
    response = fails(session.run(
        "print('kept')\nclass Big:\n    def _repr_html_(self): return 'x' * 3_000_000\n"
        "    def __repr__(self): return 'big'\nBig()"), "frame_too_large", str(SMALL_FRAME_CAP))
    assert (response["stdout"], response["result"]) == ("kept\n", "big")
    assert (response["result_data"], response["generation"]) == (None, 1)
    assert session.value("Big.__name__") == "'Big'"


def test_an_oversized_answer_fails_its_call(small):
    session = small.open()
    response = session.run("input()", stdin=True, on_frame=lambda frame: session.client.write(
        {"type": "input_response", "text": "x" * 3_000_000, "call": frame["call"]}))
    assert fails(response, "exception")["error"]["name"] == "EOFError"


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
