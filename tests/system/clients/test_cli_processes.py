"""The commands for processes, without a terminal: shell, spawn, attach, signal and runs."""
import json
import random
import signal

import pytest

import commands
import harness
from commands import follow
from common import ENDLESS
from frame_proxy import rewriting, without_features

WAITING = "echo begun; while [ ! -e go ]; do sleep 0.01; done"

cellar = commands.cellar


def spawn(cellar, *words):
    status, stdout, stderr = cellar("spawn", "a", *words)
    assert (status, stderr) == (0, "")
    return stdout.strip()


def newest(cellar):
    return json.loads(cellar("runs", "a", "--json")[1])["runs"][-1]


@pytest.mark.parametrize("words, cause", [
    ("shell", "needs NAME"),
    ("shell a ls", "put -- before"),
    ("shell a ls -- -l", "put -- before"),
    ("shell a --stdin", "does not take --stdin"),
    ("shell a -- cat \udcff", "not UTF-8"),
    ("spawn a", "needs NAME -- COMMAND"),
    ("spawn -s a --", "needs NAME -- COMMAND"),
    ("signal a 1", "needs NAME RUN SIGNAL"),
    ("signal a 1 SIGH", "is no signal"),
    ("signal a 1 0", "is no signal"),
])
def test_bad_usage(lab, words, cause):
    done = lab.cellar(*words.split(), errors="replace")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_shell_makes_the_session_and_passes_on_both_streams_and_the_status(cellar):
    assert cellar("shell", "a", "-k", "bash", "--env", "B=two", "--", "sh", "-c",
                  "cat; echo $B; echo 3 >&2; echo kept >/tmp/a; exit 3") == (3, "two\n", "3\n")
    assert cellar("exec", "-s", "a", "cat /tmp/a") == (0, "kept\n", "")
    assert cellar("shell", "-s", "a", input="cat /tmp/a; exit 4") == (4, "kept\n", "")
    assert cellar("shell", "a", "--pty", "--", "stty", "size", text=False)[1] == b"24 80\r\n"
    status, _, stderr = cellar("shell", "a", "--", "no-such-program")
    assert status == 127 and "no-such-program" in stderr
    assert cellar("shell", "a", "--timeout", "0.05", "--", "sleep", "100")[0] == 124
    assert "bash -c" in cellar("shell", "a", "--", "ls | wc -l")[2]


def test_a_process_gets_a_folder_and_variables_of_its_own(lab, cellar):
    lab.write("web/page", "")
    show = "--", "sh", "-c", "echo $B; ls -d page"
    assert cellar("shell", "a", "--env", "B=one", "--cwd", "web", *show) == (0, "one\npage\n", "")
    run = spawn(cellar, "--env", "B=two", "--cwd", "web", *show)
    assert cellar("attach", "a", run) == (0, "two\npage\n", "")
    assert cellar("shell", "a", *show)[1] == "one\n"
    assert "cannot enter" in cellar("shell", "a", "--cwd", "missing", *show)[2]


def test_a_shutdown_tells_how_to_return_to_a_durable_process(lab, supervisor, client):
    child = follow(lab, "shell", "a", "--durable", "--", "sh", "-c", WAITING)
    run = client.ask("runs", session="a")["runs"][0]["run"]
    supervisor.stop()
    assert child.wait() == 1 and f"cellar attach a {run}" in child.stderr.read()
    assert lab.serve().connect().ask("close", session="a")["ok"]


def test_bytes_cross_exactly_and_far_past_the_cap(cellar):
    data = random.Random(1).randbytes(6_000_000) + "é€".encode() * 100_000 + b"\xe2\x82"
    status, stdout, stderr = cellar("shell", "a", "--", "cat", input=data, text=False)
    assert (status, stderr, stdout == data) == (0, b"", True)


def test_a_loop_keeps_the_input_that_the_command_does_not_read(lab, cellar):
    script = 'seq 3 | while read n; do "$0" --home "$1" shell a -- echo $n; done'
    assert lab.run("bash", "-c", script, harness.CELLAR, lab.home).stdout == "1\n2\n3\n"


def test_shell_does_not_wait_for_a_cell(lab, cellar):
    busy = follow(lab, "exec", "-s", "a", "print('begun')\n" + ENDLESS)
    assert cellar("shell", "a", "--", "sh", "-c", "echo 1; false") == (1, "1\n", "")
    assert cellar("shell", "a", "--env", "B=2", "--", "printenv", "B") == (0, "2\n", "")
    assert busy.poll() is None


def test_a_failed_command_gets_its_hint(lab, cellar):
    notes = lab.write("../data/notes", "").resolve()
    for _ in "new", "live":
        assert f"give --read {notes} to a new" in cellar("shell", "a", "--", "cat", notes)[2]


def test_an_interrupt_goes_to_the_command(lab, cellar):
    child = follow(lab, "shell", "a", "--", "sh", "-c", f"trap 'exit 7' INT; {WAITING}")
    child.send_signal(signal.SIGINT)
    assert child.wait() == 7


def test_a_command_that_ignores_the_clients_end_is_cancelled(lab, cellar):
    child = follow(lab, "shell", "a", "--", "sh", "-c", f"trap '' TERM; {WAITING}")
    child.terminate()
    assert child.wait() == -signal.SIGTERM and newest(cellar)["state"] == "killed"


@pytest.mark.parametrize("end, number", [(lambda child: child.stdout.close(), signal.SIGPIPE),
                                         (lambda child: child.terminate(), signal.SIGTERM)])
def test_a_flood_ends_with_a_reader_that_has_gone_or_stalled(lab, cellar, end, number):
    child = follow(lab, "shell", "a", "--", "yes", "begun")
    end(child)
    assert child.wait() == -number
    assert newest(cellar)["state"] != "running"


def test_the_loss_of_the_supervisor_is_reported(lab, supervisor):
    child = follow(lab, "shell", "a", "--", "sh", "-c", WAITING)
    supervisor.stop(signal.SIGKILL)
    assert child.wait() == 1 and "closed the connection" in child.stderr.read()


def test_a_spawned_process_is_listed_followed_and_signalled(lab, cellar):
    run = spawn(cellar, "--", "sh", "-c", f"trap 'echo ended; exit 3' USR1; {WAITING}")
    heading, row = [line.split() for line in cellar("runs", "a")[1].splitlines()]
    assert heading == ["RUN", "STATE", "EXIT", "PID", "CHILDREN", "COMMAND"]
    assert row[:3] == [run, "running", "-"] and row[4:7] == ["-", "sh", "-c"]
    assert cellar("exec", "-s", "a", "--background", "1")[::2] == (0, "")

    child = follow(lab, "attach", "a", run)
    child.send_signal(signal.SIGINT)
    assert child.wait() == -signal.SIGINT and "which goes on" in child.stderr.read()
    for name in "cont", "SIGCONT", str(signal.SIGCONT.value), "USR1":
        assert cellar("signal", "a", run, name) == (0, "", "")
    assert cellar("attach", "a", run)[:2] == (3, "begun\nended\n")
    assert json.loads(cellar("attach", "a", run, "--json")[1])["stdout"] == "begun\nended\n"
    assert cellar("signal", "a", run, "TERM")[0] == 1


def test_cancel_ends_a_process_and_its_reader(lab, cellar):
    run = spawn(cellar, "--", "sh", "-c", WAITING)
    child = follow(lab, "attach", "a")
    assert cellar("cancel", "a", run) == (0, "", "")
    assert child.wait() > 128 and newest(cellar)["state"] == "killed"


def test_attach_passes_on_input_if_the_process_takes_any(lab, cellar):
    run = spawn(cellar, "--stdin", "--", "sh", "-c", "echo begun; tr a-z A-Z")
    follow(lab, "attach", "a", run).kill()  # Its /dev/null must not end the process's input.
    assert cellar("attach", "a", run, input="one\n") == (0, "begun\nONE\n", "")
    run = spawn(cellar, "--pty", "--", "sh", "-c", "read a; echo got $a")
    assert cellar("attach", "a", run, input="y\n") == (0, "y\ngot y\n", "")
    assert cellar("attach", "a", spawn(cellar, "--", "cat"), input="one\n") == (0, "", "")


def test_attach_tells_of_output_that_is_no_longer_kept(lab, supervisor, cellar):
    run = spawn(cellar, "--", "echo", "kept")
    late = rewriting(lab, supervisor, "if 'seq' in frame: frame['seq'] += 5")
    done = lab.cellar("--socket", late, "attach", "a", run)
    assert done.stdout == "kept\n" and done.stderr.count("no longer kept") == 1


def test_what_a_command_leaves_running_is_named_once(cellar):
    status, _, stderr = cellar("shell", "a", "--", "sh", "-c", "sleep 100 >/dev/null 2>&1 &")
    assert status == 0 and stderr.startswith("cellar: ") and stderr.count("\n") == 1
    assert cellar("runs", "a")[1].splitlines()[1].split()[4] == "left"


def test_an_older_supervisor_is_named_before_a_session_is_made(lab, supervisor, client):
    older = without_features(lab, supervisor, "spawn", "signal")
    for words in "shell a", "spawn a -- true", "signal a 1 INT":
        done = lab.cellar("--socket", older, *words.split())
        assert done.returncode == 1 and "needs a newer supervisor" in done.stderr
    assert not client.sessions()
