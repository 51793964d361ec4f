"""A Python cell's standard output, error and input."""
import sys

import pytest

from harness import fails, ok


def answering(session, code, *lines):
    """Runs a cell that asks for exactly these lines. Returns its response and its requests."""
    asked = []

    def answer(frame):
        if frame["type"] == "input_request":
            reply = {"type": "input_response", "call": frame["call"], "text": lines[len(asked)]}
            session.client.write(reply)
            asked.append((frame["prompt"], frame["password"]))

    response = session.run(code, answer, stdin=True)
    assert len(asked) == len(lines)
    return response, asked


def test_the_streams_are_real_files(session):
    response = ok(session.run("""
import faulthandler, io, logging, subprocess, sys
faulthandler.enable()
sys.stdout.buffer.write(b'bytes\\n')
subprocess.run(['echo', 'child'], stdout=sys.stderr)
logging.warning('logged')
out = sys.stdout
isinstance(out, io.TextIOWrapper), out is sys.__stdout__, out.fileno(), out.isatty(), out.encoding
"""))
    assert response["result"] == "(True, True, 1, False, 'utf-8')"
    assert (response["stdout"], response["stderr"]) == ("bytes\n", "child\nWARNING:root:logged\n")


def test_python_c_and_subprocesses_keep_their_order(session):
    assert session.stdout("""
import ctypes, os, subprocess
libc = ctypes.CDLL(None)
for _ in range(10):
    print('a', end='')
    libc.printf(b'b')
    os.write(1, b'c')
    subprocess.run(['printf', 'd'])
    os.system(command='printf e')
""") == "abcde" * 10


def test_any_text_can_be_printed(session):
    code = "import os\nprint('é\\0😀\\r', '\\ud800')\nos.write(1, b'\\xff')"
    assert session.stdout(code) == "é\0😀\r \\ud800\n\ufffd"


def test_redirection_works_and_lasts(session):
    assert session.stdout("import io, sys\nsys.stdout = held = io.StringIO()\nprint(1)") == ""
    assert session.stdout("print(2)") == ""
    assert session.stdout("sys.stdout = sys.__stdout__\nprint(held.getvalue())") == "1\n2\n\n"


def test_a_cell_that_rewraps_stdout_can_be_run_again(session):
    code = "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8')\nprint('é')"
    assert [session.stdout(code) for _ in range(3)] == ["é\n"] * 3


def test_the_next_cell_has_its_streams_back(session):
    ok(session.run("import os, subprocess, sys"))
    for damage in (
        "sys.stdout.close(); sys.stderr.close(); sys.stdin.close()",
        "sys.stdout = sys.stderr = None",
        "del sys.stdout",
        "sys.stdout.detach()",
        "with open('log', 'w') as sys.stdout: pass",
        "os.close(1); os.close(2)",
        "with open(0) as file: file.read()",
    ):
        ok(session.run(damage))
        response = ok(session.run("print(1); print(2, file=sys.stderr); subprocess.call('cat')"))
        assert [response[key] for key in ("stdout", "stderr", "result")] == ["1\n", "2\n", "0"]


def test_input_and_getpass_ask_the_client(session):
    code = "import getpass\ninput('Name? '), getpass.getpass(), input(5)"
    response, asked = answering(session, code, "Zoë", "hunter2", "")
    assert asked == [("Name? ", False), ("Password: ", True), ("5", False)]
    assert (ok(response)["result"], response["stdout"]) == ("('Zoë', 'hunter2', '')", "")


def test_sys_stdin_asks_for_each_line(session):
    code = "import sys\nsys.stdin.readline(), next(sys.stdin)"
    assert answering(session, code, "one", "two")[0]["result"] == r"('one\n', 'two\n')"


def test_a_replaced_stdin_is_read_instead(session):
    code = "import io, sys\nsys.stdin = io.StringIO('canned\\n')\ninput()"
    assert answering(session, code)[0]["result"] == "'canned'"


def test_reads_get_eof_unless_the_client_offers_input(session):
    for code in "input()", "import getpass\ngetpass.getpass()":
        assert fails(session.run(code), "exception")["error"]["name"] == "EOFError"
    assert session.value("import sys\nsys.stdin.read()") == "''"
    assert answering(session, "sys.stdin.readline()", "later")[0]["result"] == r"'later\n'"


def test_the_debugger_works_after_a_failure(session):
    fails(session.run("def f(n):\n    return 1 / (n - 21)\nf(21)"), "exception")
    response, _ = answering(session, "import pdb\npdb.pm()", "p n * 2", "continue")
    assert "-> return 1 / (n - 21)\n42\n" in ok(response)["stdout"]


PRINTING = r"""
import contextlib, pickle, sys, unittest.mock
class Chatty:
    def __str__(self): print('inside', end='!'); return 'chatty'
class Broken:
    def __str__(self): raise ValueError
print(); print(1, 2.5, None, True, 'é', b'b', [1], sep='|', end='.\n', flush=True)
print('a', Chatty(), 'z'); print('x' * 70_000, 'é' * 70_000, 1); print(1, 2, sep=None, end=None)
print('to stderr', 1, file=sys.stderr); print('default', file=None)
for bad in (lambda: print('before', Broken()), lambda: print('n', 10**5000), lambda: print(sep=1),
            lambda: print(colour=1), lambda: print(1, file=1)):
    try: bad()
    except Exception as error: print(repr(error))
with unittest.mock.patch.object(sys.stdout, 'write') as write: print('a', 'b')
with contextlib.redirect_stdout(None): print('nowhere')
print(write.mock_calls, print, print.__module__, pickle.loads(pickle.dumps(print)) is print)
sys.stdout.reconfigure(encoding='ascii', errors='replace', newline='\r\n'); print('é')
"""


def test_print_does_what_the_builtin_does(lab, session):
    real = lab.run(sys.executable, "-Xutf8", "-c", PRINTING, text=False)
    response = ok(session.run(PRINTING))
    assert (response["stdout"].encode(), response["stderr"].encode()) == (real.stdout, real.stderr)


def test_lines_that_threads_print_stay_whole(session):
    printed = session.stdout("""
import concurrent.futures
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    pool.map(lambda n: [print(n, n, n) for _ in range(2000)], range(4))
""")
    assert set(printed.splitlines()) == {f"{n} {n} {n}" for n in range(4)}


@pytest.mark.parametrize("truncate", ["middle", "end"])
@pytest.mark.parametrize("unit", ["0123456", "aé中😀"])
def test_a_long_text_comes_out_as_if_all_of_it_were_written(client, truncate, unit):
    session = client.open(truncate=truncate, max_output=500_000)
    ok(session.run(f"import os, sys; text = {unit!r} * 2_000_000 + 'end'"))
    outcomes = []
    for code in ("print(text, end='', file=sys.stderr)", "sys.stderr.write(text)",
                 "with open(2, 'wb', closefd=False) as file: file.write(text.encode())"):
        response = ok(session.run(code, stream=True))
        skipped = sum(frame.get("skipped", 0) for frame in client.frames)
        streamed = client.streamed("stderr")
        outcomes.append((response["stderr"], response["omitted"], len(streamed) + skipped,
                         streamed[:500_000], streamed[-10_000:]))
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_long_text_is_whole_where_the_cell_has_redirected_it(session):
    assert session.value("""
import os, subprocess
print('x' * 5_000_000)
counter = subprocess.Popen(['wc', '-c'], stdin=-1, stdout=-1)
saved = os.dup(1); os.dup2(counter.stdin.fileno(), 1)
print('x' * 5_000_000)
os.dup2(saved, 1)
int(counter.communicate()[0])
""") == "5000001"
