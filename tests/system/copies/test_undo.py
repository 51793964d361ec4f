"""How far undo goes and what it says, and the flags that set protection."""
import json
import re

import pytest

from copying import CONNECTED, SEGFAULT, SEVERED, await_copies
from harness import fails, ok


@pytest.fixture
def protected(client):
    return client.open(protect=True)


@pytest.fixture
def cellar(lab, supervisor):
    return lambda *words, **options: lab.cellar("--home", lab.home, *words, **options)


@pytest.mark.parametrize("kernel, assign, show", [
    ("python", "x = %d", "print(x)"), ("bash", "x=%d", "echo $x"),
    ("r", "x <- %d", "cat(x, fill = TRUE)")])
def test_an_undo_cell_takes_a_count_and_comments(client, kernel, assign, show):
    session = client.open(kernel=kernel, protect=True)
    for n in range(5):
        ok(session.run(assign % n))
    assert session.stdout("%undo  # it's wrong") == (
        f"undid the last cell, in memory only: {assign % 4}\n")
    reply = ok(session.run("# two more\n\n %undo\t2# of them\r\n# done\n", stream=True))
    assert reply["undone"] == [assign % 3, assign % 2]
    assert [frame["text"] for frame in client.frames] == [reply["stdout"]] == [
        f"undid the last 2 cells, in memory only:\n  {assign % 3}\n  {assign % 2}\n"]
    fails(session.run("%undo 3"), "not_found", "only 2 of the last 3")
    assert session.stdout(show) == "1\n"


def test_a_malformed_undo_cell_does_nothing(protected):
    ok(protected.run("x = 1"))
    for words in ("0", "-1", "65", "1.5", "two", "1 2", "9" * 30, "\0"):
        fails(protected.run(f"%undo {words}"), "bad_request", "from 1 to 64")
    fails(protected.run("%undo\nx = 2"), "bad_request", "only line")
    for steps in (0, 65, "1"):
        fails(protected.ask("undo", steps=steps), "bad_request", "steps")
    assert ok(protected.ask("undo"))["undone"] == ["x = 1"]
    fails(protected.run("%undone"), "exception", "%undone")


@pytest.mark.parametrize("code, title", [
    ("# why\n\n  \nx = 1  \n# so", "x = 1"), ("x = 1\ny = 2", "x = 1 ..."), ("# why", "(no code)"),
    (f"'{'é' * 100}'", f"'{'é' * 71} ..."), ("'\x1b[2J'", "'\\x1b[2J'")])
def test_a_cell_is_known_by_its_first_line(protected, code, title):
    ok(protected.run(code))
    assert ok(protected.ask("undo"))["undone"] == [title]


def test_unprotected_cells_that_go_too_are_counted(protected):
    ok(protected.run("x = 1"))
    ok(protected.run("y = 1", protect=False))
    ok(protected.run("z = 1", silent=True))
    summary = ok(protected.ask("undo"))["summary"]
    assert summary.endswith("\nand 1 later cell that was not protected")


def test_undo_steps_protects_later_commands_or_is_refused(client, cellar):
    cellar("exec", "-s", "a", "--undo-steps", "2", "x = 1")
    cellar("exec", "-s", "a", "x = 2")
    assert cellar("-s", "a", input="# oops\n%undo\nx\n").stdout == "1\n"
    assert "recovered" not in client.open(session="b", undo_steps=8, protect=False).run("1")
    client.open(session="b", undo_steps=8, protect=False)
    assert "does not protect" in cellar("exec", "-s", "b", "--undo-steps", "8", "1").stderr


def test_the_most_steps_can_all_be_undone(client):
    fails(client.ask("open", undo_steps=65), "bad_request", "undo_steps")
    session = client.open(kernel="bash", protect=True, undo_steps=64)
    for n in range(65):
        ok(session.run(f"x={n}"))
    ok(session.ask("undo", steps=64))
    assert session.stdout("echo $x") == "0\n"


def test_with_no_steps_a_crash_is_still_survived(supervisor, client):
    session = client.open(protect=True, undo_steps=0)
    ok(session.run("x = 1"))
    await_copies(supervisor, 0)
    assert fails(session.run(SEGFAULT), "kernel_died")["recovered"] is True
    fails(session.ask("undo"), "not_found", "undo_steps is 0")
    assert session.value("x") == "1"


def test_no_protect_overrules_the_command_and_the_session(client, cellar, lab):
    assert "variables are lost" in cellar("--no-protect", input=SEGFAULT).stderr
    session = client.open(session="a", protect=True)
    for words in (["exec", "x = 1"], ["run", lab.write("a.py", "x = 1")]):
        assert cellar(*words, "-s", "a", "--no-protect").returncode == 0
        fails(session.ask("undo"), "not_found")


def test_undo_steps_protects_the_cells_of_exec_and_run(cellar, lab):
    assert json.loads(cellar("exec", "--json", "--undo-steps", "0", SEGFAULT).stdout)["recovered"]
    script = lab.write("a.py", "".join(f"# %%\nx = {n}\n" for n in range(4)))
    assert cellar("run", "-s", "a", "--undo-steps", "2", script).returncode == 0
    assert "undo_steps is 2" in cellar("undo", "a", "3").stderr
    assert cellar("undo", "a", "2").returncode == 0
    assert cellar("exec", "-s", "a", "x").stdout == "1\n"
    for more in ([], ["--background"]):
        refused = cellar("exec", "-s", "a", "--undo-steps", "3", *more, "x")
        assert refused.returncode == 1 and "undo_steps is 2, not 3" in refused.stderr


def test_nothing_to_undo_has_a_remedy_only_if_a_cell_was_unprotected(cellar, lab):
    cellar("exec", "-s", "a", "x = 1")
    assert "--protect" in cellar("undo", "a").stderr
    cellar("restart", "a")
    cellar("run", "-s", "a", "--protect", lab.write("a.py", "x = 2"))
    assert "x = 2" in cellar("undo", "a").stderr
    assert "last restart" in cellar("undo", "a").stderr


def test_run_protects_a_file_that_has_an_undo_cell(cellar, lab):
    script = lab.write("a.py", "x = 1\n# %%\nx = 2\n# %%\n%undo\n# %%\nprint(x)\n")
    assert cellar("run", script).stdout.endswith("x = 2\n1\n")
    assert "leave out --no-protect" in cellar("run", "--no-protect", script).stderr


@pytest.mark.parametrize("words, cause", [
    ("--undo-steps 65", "from 0 to 64"), ("--undo-steps=", "from 0 to 64"),
    ("mcp --undo-steps 1 --no-protect", "contradicts --undo-steps"),
    ("exec --protect --no-protect 1", "contradicts --protect"), ("undo a 0", "from 1 to 64")])
def test_bad_usage(lab, words, cause):
    done = lab.cellar(*words.split())
    assert done.returncode == 2 and cause in done.stderr


def test_the_repl_undoes_code_and_not_comments(cellar):
    done = cellar(input="x = 1\nx = 2\nx = 3\n# oops\n%undo 2 # both\n%undo x\nx\n")
    assert done.stdout == "1\n"
    assert re.search("last 2 cells.*\n.*x = 3\n.*x = 2\n.*from 1 to 64", done.stderr)


@pytest.mark.parametrize("gap", ["", "\n", "# oops\n"])
def test_an_undo_in_a_pipe_ends_a_block_but_not_a_string(cellar, gap):
    done = cellar(input=f"x = 1\nif x:\n    x = 2\n{gap}%undo\nx\n'''\n%undo\n'''\n")
    assert (done.returncode, done.stdout) == (0, "1\n'\\n%undo\\n'\n")


def test_every_command_says_what_a_copy_lacks(cellar):
    def said(*words, **options):
        return cellar("-s", "a", *words, **options).stderr

    said("exec", CONNECTED)
    taken = cellar("snapshot", "a").stdout.strip()
    assert SEVERED.search(said("fork", "b"))
    assert SEVERED.search(said("exec", "--background", "import time; time.sleep(100)"))
    said("cancel", cellar("runs", "a").stdout.splitlines()[-1].split()[0])
    assert SEVERED.search(said("attach"))
    assert SEVERED.search(said("restore", taken))
    for words, options in [(["undo"], {}), (["exec", "%undo"], {}), ([], {"input": "%undo"})]:
        said("exec", CONNECTED)
        said("exec", "--protect", "1")
        assert SEVERED.search(said(*words, **options))
    said("exec", CONNECTED)
    recovery = said(input=SEGFAULT)
    assert SEVERED.search(recovery) and "not what is named above" in recovery
    assert "must be opened again" in recovery and "only that cell" not in recovery
