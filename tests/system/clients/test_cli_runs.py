"""The commands for runs and snapshots, and the REPL's protection."""
import json
import signal

import pytest

import commands
from commands import follow
from copying import CONNECTED, SEVERED

GATED = ("import os, sys, time\nprint('begun')\n"
         "while not os.path.exists('go'): time.sleep(0.01)\nprint('ended'); sys.exit(3)")

cellar = commands.cellar


def line_of(outcome):
    status, stdout, stderr = outcome
    assert (status, stderr, stdout.count("\n")) == (0, "", 1)
    return stdout.strip()


def rows(cellar, name):
    return [line.split() for line in cellar("runs", name)[1].splitlines()[1:]]


@pytest.mark.parametrize("words, cause", [
    ("exec --background 1", "needs -s NAME"),
    ("exec -s a --background --text 1", "cellar attach"),
    ("exec -s a --background --protect 1", "nothing to --protect"),
    ("attach", "needs NAME [RUN]"),
    ("attach a --json --text", "not both"),
    ("cancel a", "needs NAME RUN"),
    ("restore -s a", "needs NAME ID"),
    ("undo -s a 1 b", "one word too many"),
    ("snapshot a/b", "a/b"),
    ("fork a b/c", "b/c"),
])
def test_bad_usage(lab, words, cause):
    done = lab.cellar(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("usage:") and cause in done.stderr


def test_a_missing_session_is_named_and_never_made(lab, cellar):
    for words in ("runs", "attach", "attach 1", "cancel 1", "snapshot", "restore 1", "drop 1",
                  "undo", "fork"):
        status, stdout, stderr = cellar("-s", "absent", *words.split())
        assert (status, stdout) == (1, "") and 'no session "absent"' in stderr
    assert "no supervisor is running" in lab.cellar("attach", "absent").stderr


def test_a_background_run_is_queued_behind_a_running_cell(lab, cellar):
    busy = follow(lab, "exec", "-s", "a", "x = 6\n" + GATED)
    status, run, stderr = cellar("exec", "-s", "a", "--background", "x * 7", timeout=20)
    assert status == 0 and "is busy" in stderr and busy.poll() is None
    lab.write("go", "")
    assert cellar("attach", "a", run.strip()) == (0, "42\n", "")
    status, stdout, stderr = cellar("exec", "-s", "a", "-k", "bash", "--background", ":")
    assert (status, stdout) == (1, "") and "its kernel is python" in stderr


def test_a_protected_cell_is_undone_and_survives_a_crash(cellar):
    cellar("exec", "-s", "a", "x = 1")
    cellar("exec", "-s", "a", "--protect", "x = 2")
    assert cellar("undo", "a") == (0, "", "cellar: undid the last cell, in memory only: x = 2\n")
    assert cellar("exec", "-s", "a", "--protect", "import ctypes; ctypes.string_at(0)")[0] == 139
    assert line_of(cellar("exec", "-s", "a", "x")) == "1"
    assert cellar("close", "-s", "a") == (0, "", "")
    assert 'no session "a"' in cellar("interrupt", "-s", "a")[2]


def test_a_background_run_is_followed_and_replayed(lab, cellar):
    run = line_of(cellar("exec", "-s", "a", "--background", GATED))
    assert rows(cellar, "a") == [[run, "running", "-"]]
    child = follow(lab, "attach", "a")
    assert cellar("exec", "-s", "a", "open('go', 'w').close()") == (0, "", "")
    assert (child.stdout.read(), child.wait()) == ("ended\n", 3)
    assert cellar("attach", "-s", "a", run) == (3, "begun\nended\n", "")
    assert cellar("attach", "a", run, "--text") == (3, "begun\nended\n[exit code: 3]\n", "")
    assert json.loads(cellar("runs", "a", "--json")[1])["runs"][0]["exit_code"] == 3


def test_the_default_is_the_newest_run_even_if_it_was_not_streamed(cellar, client):
    client.open(session="a")
    assert "has no runs" in cellar("attach", "a")[2]
    cellar("exec", "-s", "a", "print('old')")
    cellar("exec", "-s", "a", "--json", "import sys; print('new'); sys.stderr.write('e')")
    assert cellar("attach", "a") == (0, "new\n1\n", "e")
    status, _, stderr = cellar("attach", "a", "nonesuch")
    assert status == 1 and "nonesuch" in stderr


@pytest.mark.parametrize("background", [True, False])
def test_an_interrupt_only_detaches_and_cancel_ends_the_run(lab, cellar, background):
    if background:
        line_of(cellar("exec", "-s", "a", "--background", GATED))
    else:
        follow(lab, "exec", "-s", "a", GATED)
    child = follow(lab, "attach", "a")
    child.send_signal(signal.SIGINT)
    assert child.wait() == -signal.SIGINT and "detached" in child.stderr.read()
    [[run, state, _]] = rows(cellar, "a")
    assert state == "running"
    assert cellar("cancel", "a", run) == (0, "", "")
    assert rows(cellar, "a")[0][1] == "killed"
    status, stdout, _ = cellar("attach", "a")
    assert status != 0 and stdout == "begun\n"


def test_a_snapshot_is_restored_until_it_is_dropped(cellar):
    cellar("exec", "-s", "a", "x = 1")
    snapshot = line_of(cellar("snapshot", "a"))
    for _ in range(2):
        assert line_of(cellar("exec", "-s", "a", "x += 1; x")) == "2"
        assert cellar("restore", "-s", "a", snapshot) == (0, "", "")
    assert cellar("drop", "a", snapshot) == (0, "", "")
    status, _, stderr = cellar("restore", "a", snapshot)
    assert status == 1 and snapshot in stderr


def test_what_a_copy_lacks_is_said(cellar):
    cellar("exec", "-s", "a", CONNECTED)
    status, stdout, stderr = cellar("snapshot", "a")
    assert (status, stdout.count("\n")) == (0, 1) and SEVERED.search(stderr)


def test_a_fork_outlasts_the_command_and_its_parent(cellar):
    parent = "p" * 64
    cellar("exec", "-s", parent, "x = 1")
    status, stdout, stderr = cellar("fork", parent, "b")
    assert (status, stdout) == (0, "b\n") and "--isolate" in stderr
    assert cellar("fork", parent, "b")[0] == 1
    names = {cellar("fork", "-s", parent)[1].strip() for _ in range(2)}
    cellar("close", parent)
    assert [line_of(cellar("exec", "-s", name, "x += 1; x")) for name in names] == ["2", "2"]


def test_the_repl_protects_its_cells(cellar):
    assert cellar("repl", "-s", "a", input="x = 1\nx = 2\nx = 3\n%undo \nx\n")[:2] == (0, "2\n")
    for _ in range(2):
        assert cellar("undo", "a")[0] == 0
    assert line_of(cellar("exec", "-s", "a", "x")) == "1"


def test_a_crash_in_the_repl_costs_one_cell(cellar):
    status, stdout, stderr = cellar(input="x = 1\nimport os; x = 2; os.abort()\nx\n")
    assert (status, stdout) == (1, "1\n")
    assert "has recovered" in stderr and "variables are lost" not in stderr


def test_a_crash_that_is_not_protected_says_once_what_is_lost(cellar):
    assert cellar("exec", "-s", "a", "import os; os._exit(3)")[2].count("variables are lost") == 1


def test_nothing_to_undo_does_not_end_the_repl(cellar):
    status, stdout, stderr = cellar(input="%undo\n1\n")
    assert (status, stdout) == (1, "1\n") and "nothing to undo" in stderr
