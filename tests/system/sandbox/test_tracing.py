"""Under namespaces a cell can debug its own processes, and not a keeper."""
import pytest

import common
import probes
from copying import fork, snapshot
from harness import fails, ok

PTRACE_SEIZE = 0x4206

# Gives the number of keepers, and the pids of those that let the cell in.
TRY_THE_KEEPERS = f"""
keepers = [int(path.parent.name) for path in Path('/proc').glob('[0-9]*/comm')
           if path.read_text() == 'cellar-keeper\\n']
def lets_in(pid):
    try: open(f'/proc/{{pid}}/mem', 'rb').close()
    except PermissionError: return libc.ptrace({PTRACE_SEIZE}, pid, None, None) == 0
    return True
len(keepers), list(filter(lets_in, keepers))
"""


@pytest.fixture
def shell(lab, client):
    lab.write("a.c", "#include <stdlib.h>\nint main(int argc, char **argv) {\n"
                     "void *p = malloc(7); if (argc == 1) free(p); p = 0; return 0; }\n")
    return client.open(kernel="bash", workspace=str(lab.workspace))


def test_address_sanitizer_passes_a_sound_program_and_finds_a_leak(shell):
    ok(shell.run("gcc -fsanitize=address a.c -o a && ./a"))
    assert "7 byte(s) leaked" in shell.stdout("./a leak 2>&1 | tail -n 1")


def test_gdb_stops_at_a_breakpoint(shell):
    assert "$1 = 3\n" in shell.stdout(
        "gcc -g a.c -o a && gdb -nx -batch -ex 'break main' -ex 'run x y' -ex 'print argc' a")


@pytest.mark.parametrize("as_ordinary_user", [False, True])
def test_a_cell_can_trace_its_child_but_not_the_keepers(lab, monkeypatch, as_ordinary_user):
    options = common.ordinary_user(lab, monkeypatch) if as_ordinary_user else {}
    session = probes.start(lab.serve(**options), "namespaces")
    ok(session.run(f"child = subprocess.Popen('cat', stdin=subprocess.PIPE)\n"
                   f"check(libc.ptrace({PTRACE_SEIZE}, child.pid, None, None))"))
    snapshot(session)
    copy = fork(session)
    assert session.value(TRY_THE_KEEPERS) == "(3, [])"
    snapshot(copy)
    assert copy.value(TRY_THE_KEEPERS) == "(4, [])"


def test_a_tracer_cannot_follow_a_fork_into_a_keeper(supervisor):
    session = probes.start(supervisor, "namespaces")
    ok(session.run("libc.prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER\n"
                   "tracer = subprocess.Popen(f'strace -fo /dev/null -p {os.getpid()}'.split(),\n"
                   "                          stderr=subprocess.PIPE)\n"
                   "assert b'attached' in tracer.stderr.readline()"))
    fails(session.ask("snapshot"), "limit", "end the tracer first")
    ok(session.run("tracer.kill(); tracer.wait()"))
    snapshot(session)


def test_a_kernel_that_asks_to_be_traced_goes_on(supervisor):
    session = probes.start(supervisor, "namespaces")
    assert session.stdout("check(libc.ptrace(0, 0, None, None))\n"
                          "signal.signal(signal.SIGUSR1, lambda *_: print('handled'))\n"
                          "signal.raise_signal(signal.SIGUSR1)") == "handled\n"
    assert ok(session.run("1"))["generation"] == 1
