"""Processes beside the kernel: their input, output, terminals and ends."""
import base64
import hashlib
import random

import pytest

from harness import CELL_FIELDS, fails, ok
from spawning import Spawned, exact_bytes, guard_messages, output_of

EVERY_BYTE = bytes(range(256))


def encoded(data):
    return base64.b64encode(data).decode()


def test_a_process_runs_beside_a_busy_cell(managed):
    cell = managed.start_running("import time; time.sleep(600)")
    process = Spawned(managed, "read a; echo $a $B $$; echo bad >&2; exit 255", env={"B": "two"},
                      stdin=True)
    process.send("one\n")
    ended = fails(process.wait(), "exit_status", "the process exited with status 255")
    assert not CELL_FIELDS - set(ended)
    assert (ended["stdout"], ended["stderr"]) == (f"one two {process.pid}\n", "bad\n")
    assert (ended["exit_code"], ended["state"], ended["input_read"]) == (255, "exited", 4)
    ok(managed.ask("interrupt"))
    fails(managed.finish(cell), "interrupted")


def test_a_process_has_the_sessions_files_and_variables(client):
    session = client.open(env={"GREETING": "hello", "OMP_NUM_THREADS": "3"})
    ok(session.run("import os; os.mkdir('sub'); open('sub/a', 'w').write('A')"))
    assert output_of(session, "cat a; echo $GREETING$OMP_NUM_THREADS", cwd="sub") == "Ahello3\n"
    assert output_of(session, None, argv=["printf", "%s|", "a b", "$HOME", ""]) == "a b|$HOME||"
    assert output_of(session, "cat; echo $HOME") == session.stdout("print(os.environ['HOME'])")


def test_bad_requests_name_their_cause(managed):
    fails(managed.ask("spawn"), "bad_request", '"command" or "argv"')
    fails(managed.ask("spawn", command="true", argv=["true"]), "bad_request", "not both")
    fails(managed.ask("spawn", argv=[]), "bad_request", "a program's name")
    fails(managed.ask("spawn", command="x" * 200_000), "bad_request", "write it to a file")
    fails(managed.ask("spawn", command="true", pty={"rows": 0}), "bad_request", "from 1 to 10000")
    fails(managed.ask("spawn", argv=["no-such-program"]), "not_found", "no-such-program")
    fails(managed.ask("spawn", command="true", cwd="nowhere"), "not_found", "nowhere")
    assert ok(managed.ask("runs"))["runs"] == []

    process = Spawned(managed, "sleep 600")
    fails(process.ask("send", text="a"), "bad_request", '"stdin" or "pty"')
    fails(process.ask("resize", rows=1, cols=1), "bad_request", "no terminal")
    fails(process.ask("signal", signal="INT"), "bad_request", "SIGINT")
    fails(managed.ask("signal", run=ok(managed.run("1"))["run"], signal="SIGINT"), "bad_request",
          "is a cell")
    fails(managed.ask("send", run="none", text="a"), "unknown_run")


@pytest.mark.parametrize("fields", [{"command": "exit; rm -rf /"},
                                    {"command": "exit\n" + "#" * 20_000 + "\nrm -rf /"},
                                    {"argv": ["bash", "-c", "exit; rm -rf /"]}],
                         ids=["short", "long", "argv"])
def test_a_catastrophic_command_is_blocked(managed, fields):
    fails(managed.ask("spawn", **fields), "blocked_command")


def test_requests_may_follow_a_spawn_at_once(client):
    def send(kind, **fields):
        return client.send(kind, session="new", **fields)

    command = "read a; echo $a; stty size"
    ids = [send("open"), send("spawn", run="r", command=command, pty={}),
           send("spawn", run="r", command=command, pty={}),
           send("resize", run="r", rows=5, cols=7)]
    _, first, again, _ = (ok(client.response(each)) for each in ids)
    assert first["pid"] == again["pid"]
    ok(client.response(send("send", run="r", text="x\r")))
    assert ok(client.response(send("attach", run="r")))["stdout"] == "x\r\nx\r\n5 7\r\n"
    fails(client.response(send("spawn", run="r", command="other")), "exists")

    ids = [send("spawn", run="missing", argv=["no-such-program"], stdin=True),
           send("attach", run="missing")]
    assert not any(client.response(each)["ok"] for each in ids)


def test_any_bytes_cross_exactly(client):
    session = client.open(max_output=100)
    data = EVERY_BYTE + "é€😀".encode() * 50_000 + random.Random(1).randbytes(2_000_000) + b"\xe2"
    process = Spawned(session, "cat", stdin=True, lossless=True)
    fails(process.ask("send", data="not base64!"), "bad_request", "base64")
    for start in range(0, len(data), 700_001):
        process.send(data=encoded(data[start:start + 700_001]))
    process.send(eof=True)
    fails(process.ask("send", text="late"), "aborted")
    ended = ok(process.wait())
    assert hashlib.sha256(exact_bytes(client.frames)).digest() == hashlib.sha256(data).digest()
    assert client.streamed() == data.decode(errors="replace")
    ok(process.ask("attach", exact=True))
    assert exact_bytes(client.frames) == data
    assert not any(frame["text"] for frame in client.frames if "data" in frame)
    assert ended["omitted"]["stdout"] == len(data.decode(errors="replace")) - 100


def test_an_unfinished_character_is_not_held_back(managed):
    process = Spawned(managed, r"printf 'a\xc3'; read; printf '\xa9'", stdin=True)
    process.expect("a")
    ok(process.ask("attach", wait=0))
    assert exact_bytes(managed.client.frames) == b"a\xc3"
    process.send("\n")
    assert ok(process.wait())["stdout"] == managed.client.streamed() == "aé"


def test_a_flood_is_capped_as_a_cells_is(client):
    process = Spawned(client.open(max_output=1000), "yes | head -c 5000000")
    ended = ok(process.wait())
    assert ended["omitted"]["stdout"] == 5_000_000 - 1000
    assert sum(len(frame["text"]) + frame.get("skipped", 0) for frame in client.frames) == 5_000_000
    assert len(client.streamed()) < 1_000_000


def test_a_terminal(managed):
    process = Spawned(managed, "echo $TERM; stty -echo; read -p 'word?' a </dev/tty; "
                      "stty size; echo got $a; "
                      "trap 'stty size; exec cat' WINCH; echo waiting; "
                      "while :; do sleep 0.05; done",
                      pty={"rows": 24, "cols": 80})
    assert process.expect("word?") == "xterm-256color\r\n"
    process.send("secret\r")
    assert process.expect("waiting\r\n") == "24 80\r\ngot secret\r\n"
    ok(process.ask("resize", rows=30, cols=100))
    process.expect("30 100")
    assert process.row()["pty"] == {"rows": 30, "cols": 100}
    process.send("to cat\r")
    process.expect("to cat\r\n")
    process.send("\x03")
    ended = process.wait()
    assert (ended["exit_code"], ended["state"]) == (130, "killed")
    fails(process.ask("resize", rows=1, cols=1), "aborted")


def test_eof_on_a_terminal_ends_an_unfinished_line_too(managed):
    process = Spawned(managed, "stty -echo; echo ready; wc -c; wc -c", pty={})
    process.expect("ready")
    process.send("ab\t", eof=True)
    process.send("a\r", eof=True)
    assert ok(process.wait())["stdout"].split() == ["ready", "3", "2"]


def test_a_signal_reaches_the_whole_command(managed):
    process = Spawned(managed, "trap : TERM; (echo ready; exec sleep 600); echo $?")
    process.expect("ready")
    ok(process.ask("signal", signal="SIGTERM"))
    assert ok(process.wait())["stdout"] == "ready\n143\n"
    fails(process.ask("signal", signal="SIGTERM"), "aborted")


def test_a_signal_reaches_a_terminals_foreground_job(managed):
    shell = Spawned(managed, None, argv=["bash", "--norc", "-i"], pty={})
    shell.send("(echo $((6 * 7)); exec sleep 600); echo status $?\r")
    shell.expect("42")
    ok(shell.ask("signal", signal="SIGTERM"))
    shell.expect("status 143")


def test_a_timeout_interrupts_and_then_kills(managed):
    ended = fails(Spawned(managed, None, argv=["sleep", "600"], timeout=0.05).wait(), "timeout")
    assert (ended["exit_code"], ended["interrupted"]) == (124, True)


def test_what_a_process_leaves_running_stays_until_cancel(managed):
    process = Spawned(managed, "mkfifo in out; (read a <in; echo dropped; echo $a >out; "
                      "exec 3>held; sleep 600) &")
    assert "`cancel`" in guard_messages(ok(process.wait()), "processes")[0]
    assert process.row()["left_running"]
    assert output_of(managed, "mkfifo held; echo alive >in; cat out") == "alive\n"
    holder = Spawned(managed, "exec <held; echo open; cat")
    holder.expect("open")
    ok(process.ask("cancel"))
    ok(holder.wait())
    assert "left_running" not in process.row()


def test_cancel_and_close_end_processes(managed):
    cancelled, closed = (Spawned(managed, "trap '' TERM HUP INT; sleep 600") for _ in range(2))
    ok(cancelled.ask("cancel"))
    assert fails(cancelled.wait(), "aborted", "cancelled")["state"] == "killed"
    follower = managed.client.send("attach", session=managed.name, run=closed.run)
    ok(managed.ask("close"))
    fails(managed.client.response(follower), "aborted")


def test_a_process_outlives_its_kernels(client):
    session = client.open(protect=True)
    snapshot = ok(session.ask("snapshot"))["snapshot"]
    ok(session.run("x = 1"))
    process = Spawned(session, "cat", stdin=True)
    for number, step in enumerate([
        lambda: ok(session.ask("undo")),
        lambda: fails(session.run("import ctypes; ctypes.string_at(0)"), "kernel_died"),
        lambda: ok(session.ask("restore", snapshot=snapshot)),
        lambda: ok(session.ask("restart")),
        lambda: fails(session.run("import os; os._exit(1)", protect=False), "kernel_died"),
    ]):
        step()
        process.send(f"line {number}\n")
        process.expect(f"line {number}\n")
        assert output_of(session, "echo new") == "new\n"


@pytest.mark.parametrize("kernel, code", [
    ("python", "import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())"),
    ("python", "import os; os.system('sha256sum')"),
    ("bash", "sha256sum"),
], ids=["python", "subprocess", "bash"])
def test_a_cell_reads_a_pipe(client, kernel, code):
    session = client.open(kernel=kernel, protect=True)
    data = EVERY_BYTE * 10_000
    cell = session.start(code, run="r", pipe=True)
    ok(session.ask("send", run="r", data=encoded(data), eof=True))
    ended = ok(session.finish(cell))
    assert ended["stdout"].split()[0] == hashlib.sha256(data).hexdigest()
    assert ended["input_read"] == len(data)
    assert session.stdout(code).split()[0] == hashlib.sha256(b"").hexdigest()


def test_a_cell_takes_only_the_input_that_it_reads(client):
    session = client.open(kernel="bash")
    cell = session.start("read a; echo $a", run="r", pipe=True)
    fails(session.ask("send", run="r", text="one\ntwo\n", drain=True), "aborted")
    ended = ok(session.finish(cell))
    assert (ended["stdout"], ended["input_read"]) == ("one\n", 4)

    cell = session.start("read a; read b; echo $a$b", run="s", pipe=True)
    ok(session.ask("send", run="s", text="one\n", drain=True))
    ok(session.ask("send", run="s", text="two\nthree\n", eof=True))
    assert ok(session.finish(cell))["input_read"] == 8
    fails(session.run("cat", pipe=True), "bad_request", '"run"')


def test_input_and_getpass_read_the_pipe(managed):
    code = "import getpass, sys; input('a? '), getpass.getpass('b? '), next(sys.stdin)"
    cell = managed.start(code, run="r", pipe=True)
    ok(managed.ask("send", run="r", text="1\r\n2\n3\nunread\n", eof=True))
    ended = ok(managed.finish(cell))
    assert (ended["result"], ended["stderr"]) == ("('1', '2', '3\\n')", "a? b? ")
    assert managed.value("sys.stdin.read()") == "''"


@pytest.mark.parametrize("kernel, code", [("python", "print(input())"),
                                          ("bash", "read a; echo $a")])
def test_the_clock_stops_only_while_a_cell_waits_for_its_pipe(client, kernel, code):
    session = client.open(kernel=kernel)

    def outlasts(timeout):
        cell = session.start(code, run=f"reads{timeout}", pipe=True, timeout=timeout)
        session.ask("attach", run=f"reads{timeout}", wait=1.3 * timeout)
        session.ask("send", run=f"reads{timeout}", text="late\n")
        ended = session.finish(cell)
        return ended["ok"] and ended["stdout"] == "late\n"

    # On a busy machine, a short timeout may pass before the cell reads.
    assert any(map(outlasts, (0.25, 2, 16)))
    spin = "while :; do :; done" if kernel == "bash" else "while True: pass"
    fails(session.run(spin, run="spins", pipe=True, timeout=0.05), "timeout")


def test_a_child_that_waits_for_the_pipe_does_not_stop_the_clock(client):
    fails(client.open(kernel="bash").run("(read a)", run="r", pipe=True, timeout=0.2), "timeout")


def test_input_for_an_undo_cell_is_refused(client):
    session = client.open(protect=True)
    ok(session.run("x = 1"))
    cell = session.start("%undo", run="r", pipe=True)
    fails(session.ask("send", run="r", text="a", drain=True), "aborted")
    ok(session.finish(cell))


def test_a_cells_pipe_ends_when_its_client_has_gone(supervisor):
    session, feeder = supervisor.open(session="a", kernel="bash"), supervisor.connect()
    feeder.send("execute", session="a", code="read a; read b; echo $a $?", run="r", pipe=True)
    ok(feeder.ask("send", session="a", run="r", text="one\n"))
    feeder.close()
    assert ok(session.ask("attach", run="r"))["stdout"] == "one 1\n"


def test_a_reader_that_has_gone_does_not_set_the_pace(supervisor):
    session = supervisor.open(session="a", max_output=1000)
    process = Spawned(session, "echo up; read; head -c 40M /dev/zero | tr '\\0' x", stdin=True,
                      lossless=True)
    gone, slow = supervisor.connect(), supervisor.connect()
    for reader in gone, slow:
        following = reader.send("attach", session="a", run=process.run)
        assert reader.frame(following)["text"] == "up\n"
    gone.close()
    process.send("\n")
    assert ok(process.ask("attach", wait=1, **{"from": 2**52}))["state"] == "running"
    ok(slow.response(following))
    assert len(slow.streamed()) == 40 * 2**20
