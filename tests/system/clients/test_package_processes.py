"""The Python package's processes, input and network, blocking and with asyncio."""
import asyncio
import hashlib
import inspect
import os
import pickle
import re
import signal
import socket
import threading
import traceback

import pytest

import cellar
from harness import wait_until
from sites import Site

MIB = 1024 * 1024


class Awaiting:
    """Gives an asyncio object the interface of the blocking one, so that one test serves both."""

    def __init__(self, wrapped, loop):
        self._wrapped, self._loop = wrapped, loop

    def _finish(self, value):
        if inspect.isasyncgen(value):
            return self._iterate(value)
        if inspect.isawaitable(value):
            async def awaited():
                return await value
            value = asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()
        is_ours = isinstance(value, (cellar.AsyncProcess, cellar.AsyncSession))
        return Awaiting(value, self._loop) if is_ours else value

    def _iterate(self, generator):
        try:
            while piece := self._finish(anext(generator, None)):
                yield piece
        finally:
            self._finish(generator.aclose())

    def __getattr__(self, name):
        found = getattr(self._wrapped, name)
        return (lambda *a, **k: self._finish(found(*a, **k))) if callable(found) else found

    def __iter__(self):
        return self._iterate(aiter(self._wrapped))

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *exception):
        self.__aexit__(*exception)


@pytest.fixture(params=["blocking", "asyncio"])
def open_session(request, supervisor):
    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        if request.param == "blocking":
            yield lambda **fields: cellar.Session(supervisor=place, **fields)
            return
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        yield lambda **fields: Awaiting(
            cellar.AsyncSession(supervisor=place, **fields), loop).__enter__()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture
def opened(open_session):
    return open_session(kernel="bash")


def refused(code, cause=""):
    return pytest.raises(cellar.Error, match=f"^{code}: .*{cause}")


def test_a_process_takes_input_and_gives_lines_and_a_result(opened):
    opened.make_dir("in")
    process = opened.spawn("echo $$ $A ${PWD##*/}; cat; printf 'no end\\377'; exit 3",
                           env={"A": "é"}, cwd="in", stdin=True)
    assert process.wait(0).exit_code is None
    process.send("one\n")
    opened.send(process.run, data=b"two\n", eof=True)
    assert list(process) == [f"{process.pid} é in\n", "one\n", "two\n", "no end\ufffd"]
    result = process.wait()
    assert (result.exit_code, result.stdout.count("\n"), list(process)) == (3, 3, [])
    with refused("aborted"):
        process.send("late")

    assert opened.spawn(["echo", "$A;"]).wait().check().stdout == "$A;\n"
    assert "".join(opened.spawn(argv=["ls", "/missing"]).iter_text()).startswith("ls: ")
    assert opened.spawn("sleep 600", timeout=0.05).wait().error.code == "timeout"
    with refused("not_found"):
        opened.spawn(["no-such-program"])
    with pytest.raises(TypeError, match="either a command"):
        opened.spawn(argv="echo a")


def test_a_terminal_is_driven_with_expect(opened):
    script = "read -sp 'Word: ' a; stty size; echo got $a; read"
    with opened.spawn(script, pty={"rows": 5, "cols": 50}) as process:
        with refused("timeout", "without 'never'"):
            process.expect("never", timeout=0.05)
        process.expect("Word: ")
        process.resize(30, 100)
        process.send("yes\n")
        assert process.expect(re.compile(r"got (\w+)\r"))[1] == "yes"
        assert process.before == "30 100\r\n"
        process.signal(signal.SIGTERM)
        with refused("aborted", r"has ended without 'more'; .* ends with '\\n'"):
            process.expect("more")
        assert process.wait().exit_code == 143
    with opened.spawn("sleep 600", pty=True) as process:
        pass
    assert process.wait().error.code == "aborted"


def test_bytes_cross_exactly(opened):
    content = b"start\xc3" + os.urandom(MIB) + "é😀".encode() * 100_000 + b"\xf0\x9f"
    process = opened.spawn("cat; echo other >&2", stdin=True)
    process.send(content, eof=True)
    process.expect("start")
    assert b"".join(process.iter_bytes()) == content[5:]

    process = opened.spawn(r"printf '\303'; read", stdin=True)
    assert next(process.iter_bytes()) == b"\xc3"


def test_a_process_waits_for_an_iterator_and_for_nothing_else(opened):
    size = 48 * MIB
    command = f"head -c {size} /dev/zero | tr '\\0' a; touch done"
    process = opened.spawn(f"echo -n a; read; {command}", stdin=True)
    pieces = process.iter_bytes()
    assert next(pieces) == b"a"
    process.send("\n")
    wait_until(lambda: process._output._is_paused, "the iterator is far behind")
    assert not opened.list_dir()
    assert sum(map(len, pieces)) == size

    process = opened.spawn(f"echo a; read; {command}", stdin=True)
    assert next(iter(process)) == "a\n"
    process.send("\n")
    process.wait().check()
    wait_until(lambda: process._output._response, "all has arrived")
    with refused("limit", "no longer kept"):
        next(process.iter_bytes())
    assert 30 * MIB < sum(map(len, process.iter_bytes())) <= 32 * MIB


def test_a_cell_reads_a_pipe(opened):
    content = os.urandom(3 * MIB)
    assert opened.run("md5sum", pipe=content).stdout[:32] == hashlib.md5(content).hexdigest()
    assert opened.run("head -c 1 >/dev/null", pipe=content).ok
    assert opened.run("wc -c", pipe="").stdout == "0\n"
    with refused("bad_request"):
        opened.run("cat", pipe="a", timeout=-1)
    with pytest.raises(TypeError, match="needs a run_id"):
        opened.run("cat", pipe=True)

    def answer(event):
        if event.text.startswith("?"):
            return opened._wrapped.send("asks", "y\n") if isinstance(opened, Awaiting) else (
                opened.send("asks", "y\n"))

    assert opened.run("echo '?'; read a; echo $a", pipe=True, run_id="asks",
                      on_event=answer).stdout == "?\ny\n"


def test_a_server_is_reached_through_forward(opened):
    opened.write_file("page", "42")
    opened.spawn("python3 -um http.server --bind 127.0.0.1 8000").expect("Serving HTTP")
    with socket.create_connection(("127.0.0.1", opened.forward(8000))) as connection:
        connection.sendall(b"GET /page HTTP/1.0\r\n\r\n")
        with connection.makefile() as answer:
            assert answer.read().endswith("\n\n42")


def test_hosts_are_allowed_and_secrets_are_never_shown(open_session, monkeypatch):
    value = os.urandom(8).hex()
    monkeypatch.setenv("INHERITED", value[::-1])
    with Site(address="127.0.0.2") as api, Site(address="127.0.0.3") as plain, \
            Site(address="127.0.0.4") as other:
        session = open_session(kernel="bash", allow_hosts=plain.at, secrets=[
            {"name": "GIVEN", "value": value, "hosts": [api.at]},
            {"name": "INHERITED", "hosts": api.at}])
        result = session.run(f'curl -sH "Authorization: $GIVEN $INHERITED" {api.url}\n'
                             f"curl -s {plain.url}")
        assert (result.stdout, api.heard()) == ("4242", [f"{value} {value[::-1]}"])
        advice = re.escape(f"; to change that, open the session with allow_hosts=['{other.at}']")
        with pytest.warns(cellar.GuardWarning, match=advice) as caught:
            failed = session.spawn(["curl", "-fs", other.url]).wait()
        assert "--allow-host" not in str(caught[0].message)
        with pytest.warns(cellar.GuardWarning, match=advice):
            assert list(session.spawn(f"curl -fs {other.url}; echo tried")) == ["tried\n"]
    assert value.encode() not in pickle.dumps([result, failed, session.opened])
    assert value not in repr(vars(getattr(session, "_wrapped", session)))


def test_no_error_shows_a_secret(supervisor):
    def shown(secrets):
        with pytest.raises((cellar.Error, TypeError, ValueError)) as raised:
            cellar.Session(supervisor=place, secrets=secrets)
        return raised.value

    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        for secrets in ({"A": "hidden"}, ["A=hidden"], [{"name": "UNSET", "hosts": "a.localhost"}],
                        [{"name": "A", "value": "hidden\n", "hosts": ["not a host"]}]):
            assert "hidden" not in "".join(traceback.format_exception(shown(secrets)))
