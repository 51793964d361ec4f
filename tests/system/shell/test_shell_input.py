"""Bash's `read`, `select` and `mapfile` ask the client, when they read the cell's own input."""
import contextlib

import pytest

from harness import fails, ok
from jupyter_frontend import Frontend
from terminal import PROMPT, Terminal


@pytest.fixture
def shell(lab, client):
    return client.open(kernel="bash", workspace=str(lab.workspace))


def converse(shell, code, *lines):
    """Answers with each of the lines; None is the end of the input. Gives stdout and questions."""
    left = list(lines)
    response = ok(shell.run(code, lambda frame: shell.answer_input(frame, left.pop(0)), stdin=True))
    assert left == []
    return response["stdout"], [(frame["prompt"], frame["password"])
                                for frame in shell.client.frames]


def test_the_options_give_the_prompt_and_hide_a_password(shell):
    code = """read -p 'né? ' a; read -rsp key: b; read -ps c; read -d s -r -- d; read e
              echo $a $b $c $d $e"""
    assert converse(shell, code, "Zoë", "2", "3", "4s", "5") == ("Zoë 2 3 4 5\n", [
        ("né? ", False), ("key:", True), ("s", False), ("", False), ("", False)])


@pytest.mark.parametrize("code, lines, printed", [
    ('read a b; echo "$b|$a"', [" 1 2  3 "], "2  3|1"),
    ('read -r a; read b; echo "$a $b"', [r"a\b", "c\\", "d"], r"a\b cd"),
    ("IFS=: read -a a; echo ${a[1]}", ["x:y"], "y"),
    ("read -n 1 a; read -n 1 b; read -N 3 c; echo $a$b $c", ["éa", "", "x", "yz"], "é x y"),
    ("read a; echo ${#a}", ["x" * 100_000], "100000"),
    ("while read a; do n+=$a; done; echo $n", ["1", "2", None], "12"),
    ("mapfile -t a; echo ${a[@]}", ["1", "2", None], "1 2"),
    ("select a in x y; do break; done; echo $a", ["2"], "y"),
    ("f() { command read a; }; f; echo $a", ["1"], "1"),
    ("f() { read a; echo $a; }; b=$(f); (f) | tr '\\n' ' '; read c; echo $b $c", "123", "2 1 3"),
    ("while read a; do read -u 3 b; echo $a$b; done 3<&0 <<<x", ["y"], "xy"),
    ("read -t 60 a; echo $? $a", ["1"], "0 1"),
    ("set -o posix; read a; echo $a", ["1"], "1"),
])
def test_bash_parses_the_answers(shell, code, lines, printed):
    assert converse(shell, code, *lines)[0] == printed + "\n"


@pytest.mark.parametrize("code, printed", [
    ("echo 1 >f; while read a; do echo $a; done <f", "1"),
    ("echo 1 | while read a; do echo $a; done", "1"),
    ("read a </dev/null; echo $?", "1"),
    ("exec </dev/null; read a; echo $?", "1"),
    ("read -t 0; echo $?", "1"),
    ("read -z 2>&1 | grep -c invalid", "1"),
    ("cat; bash -c 'read a'; echo $?", "1"),
    ("read a <&0 & wait $!; echo $?", "1"),
    ("{ echo $( (read a); echo $?); } <&0 & wait", "1"),
    ("cat <(read a; echo $?)", "1"),
])
def test_other_input_and_background_jobs_do_not_ask(shell, code, printed):
    assert converse(shell, code) == (printed + "\n", [])


def test_only_a_cell_with_stdin_asks(shell):
    assert converse(shell, "read a", "1")[0] == ""
    assert shell.stdout("read -p 'a? ' a; echo $?") == "1\n" and shell.client.frames == []


@pytest.mark.parametrize("code", [
    "read b", "read -t 60 b", "b=$(read c)", "trap '' INT; (read c)", "trap : INT; read b",
    "b=$(trap : INT; while :; do read c || exit; done)", "select b in x; do :; done"])
def test_an_interrupt_ends_the_question(shell, code):
    cell = shell.start(f"a=kept; {code}; echo went on", stdin=True)
    stale = shell.client.frame(cell)
    ok(shell.ask("interrupt"))
    assert fails(shell.finish(cell), "interrupted")["stdout"] == ""
    shell.answer_input(stale, "stale")
    assert converse(shell, "read b; echo $a $b", "fresh")[0] == "kept fresh\n"


@pytest.mark.parametrize("code", ["read -t 0.05 a", "TMOUT=0.05 read a", "(read -t 0.05 a)"])
def test_a_read_that_times_out_starts_the_watchdog_again(shell, code):
    response = shell.run(f"{code}; echo $?; while :; do :; done", stdin=True, timeout=1)
    assert fails(response, "timeout")["stdout"] == "142\n"


def test_a_trap_runs_during_a_question_which_is_then_asked_again(lab, shell):
    cell = shell.start("""mkfifo go; trap 'echo trapped' USR1; { read <go; kill -USR1 $$; } &
                          read -p 'a? ' a; echo $a""", stdin=True)
    shell.client.frame(cell)
    (lab.workspace / "go").write_text("\n")
    again = shell.client.frame(cell)
    shell.answer_input(again, again["prompt"])
    assert ok(shell.finish(cell))["stdout"] == "trapped\na?\n"


def test_a_copy_asks_too(shell):
    ok(shell.ask("restore", snapshot=ok(shell.ask("snapshot"))["snapshot"]))
    assert converse(shell, "read a; echo $a", "1")[0] == "1\n"


def test_jupyter_is_asked(lab):
    with contextlib.closing(Frontend(lab, "cellar-bash")) as kernel:
        request = kernel.client.execute("read -sp 'key? ' a; echo $a")
        assert kernel.receive("stdin", request)["content"] == dict(prompt="key? ", password=True)
        kernel.client.input("Zoë")
        assert kernel.finish(request).text() == "Zoë\n"


def test_the_repl_asks_and_hides_a_password(lab):
    with contextlib.closing(Terminal(lab)) as terminal:
        terminal.command("cellar", "repl", "-k", "bash")
        terminal.expect(">>>")
        terminal.enter("read -p 'name? ' a; read -sp 'key? ' b; echo; echo $a ${#b}")
        terminal.expect("name?")
        terminal.enter("Zoë")
        terminal.expect("name? Zoë", "key?")
        terminal.enter("secret")
        terminal.expect("Zoë 6", ">>>")
        assert "secret" not in terminal.screen()
        terminal.press("C-d")
        terminal.expect(PROMPT)
