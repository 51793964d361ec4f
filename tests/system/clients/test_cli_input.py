"""`cellar exec` gives a cell its standard input, and takes no more of that than the cell reads."""
import contextlib
import hashlib
import os
import random
import socket
import subprocess

import pytest

import harness
import processes
from common import awaiting, without_field
from frame_proxy import without_features

DATA = random.Random(1).randbytes(3_000_000)
DIGEST = hashlib.md5(DATA).hexdigest()


@pytest.fixture
def execute(lab, supervisor):
    def run(kernel, code, **options):
        done = lab.cellar("--home", lab.home, "exec", "-k", kernel, code, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout
    return run


@contextlib.contextmanager
def holding(lab, kind, data):
    """A descriptor from which this much can be read, and then the end."""
    if kind == "file":
        source = os.open(lab.write("../input", data), os.O_RDONLY)
    else:
        source, sink = os.pipe() if kind == "pipe" else (s.detach() for s in socket.socketpair())
        os.write(sink, data)
        os.close(sink)
    with open(source, "rb", 0) as opened:
        yield opened


@pytest.mark.parametrize("kernel, code", [
    ("bash", "read a; echo $a"),
    ("bash", "head -1"),
    ("python", "print(input())"),
    ("python", "import os; os.system('head -1');"),
    ("r", "writeLines(readLines(file('stdin'), 1))"),
    ("r", "writeLines(readLines(stdin(), 1))"),
    ("r", "writeLines(readline())"),
    ("r", "system('head -1')"),
])
def test_a_line_reaches_the_cell_and_its_children(execute, kernel, code):
    assert execute(kernel, code, input="y\n") == "y\n"


@pytest.mark.parametrize("kernel, code", [
    ("bash", "md5sum"),
    ("python", "import hashlib, sys; print(hashlib.md5(sys.stdin.buffer.read()).hexdigest())"),
    ("r", "writeBin(readBin(file('stdin', 'rb'), 'raw', 1e7), 'a'); cat(tools::md5sum('a'))"),
])
def test_binary_data_arrives_exactly(lab, execute, kernel, code):
    assert execute(kernel, code, input=DATA, text=False).decode().startswith(DIGEST)
    with holding(lab, "file", DATA) as source:
        assert execute(kernel, code, stdin=source).startswith(DIGEST)
        assert source.read() == b""


@pytest.mark.parametrize("kind", ["pipe", "socket", "file"])
def test_what_a_cell_does_not_read_is_left_for_the_next_command(lab, execute, kind):
    with holding(lab, kind, b"one\ntwo\nthree\n") as source:
        assert source.read(4) == b"one\n"
        assert execute("python", "1", stdin=source) == "1\n"
        assert execute("bash", "read a; echo $a", stdin=source) == "two\n"
        assert execute("bash", "echo", stdin=source) == "\n"
        assert source.read() == b"three\n"
        assert execute("bash", "wc -c", stdin=source) == "0\n"


def test_a_file_is_left_after_the_last_byte_that_was_read(lab, execute):
    with holding(lab, "file", DATA) as source:
        execute("bash", "dd bs=1000 count=200 iflag=fullblock of=/dev/null", stdin=source)
        assert source.tell() == 200_000


def test_a_device_is_input_too(execute):
    with open("/dev/zero", "rb") as source:
        assert execute("bash", "head -c 3", stdin=source) == "\0\0\0"


def test_input_comes_as_it_is_written_and_need_not_end(lab, supervisor):
    child = lab.spawn(harness.CELLAR, "--home", lab.home, "exec", "-k", "bash",
                      "echo 0; read a; echo $a; read a; echo $a", bufsize=0,
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for line in b"1\n", b"2\n":
        child.stdout.readline()
        child.stdin.write(line)
    assert (child.stdout.read(), child.wait()) == (b"2\n", 0)


def test_input_passes_a_flood_of_output(execute):
    code = "yes >&2 & read a; kill $!; echo $a"
    assert execute("bash", code, input="y\n") == "y\n"


@pytest.mark.measures_memory
def test_endless_input_waits_for_a_cell_that_has_stopped_reading(lab, supervisor):
    endless = lab.spawn("cat", "/dev/zero", stdout=subprocess.PIPE)
    code = "import sys; print(len(sys.stdin.buffer.read(50_000_000)))\n" + awaiting("go")
    child = lab.spawn(harness.CELLAR, "--home", lab.home, "exec", code, stdin=endless.stdout,
                      stdout=subprocess.PIPE)
    assert child.stdout.readline() == b"50000000\n"
    harness.wait_until(lambda: processes.state(endless.pid) == processes.state(child.pid) == "S",
                       "the input waits")
    assert processes.status_kib(child.pid, "VmHWM") < 20_000 and supervisor.peak_mib() < 40
    lab.write("go", "")
    assert child.wait() == 0


@pytest.mark.parametrize("older", [without_features, without_field])
def test_an_older_supervisor_still_asks_for_lines(lab, supervisor, older):
    done = lab.cellar("--socket", older(lab, supervisor, "pipe"), "exec", "input()", input="y\n")
    assert (done.stdout, done.stderr) == ("'y'\n", "")
