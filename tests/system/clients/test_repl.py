"""The REPL, at a terminal and from a pipe."""
import os
import signal
import subprocess
import termios

import pytest

import harness
from terminal import PROMPT, Terminal


@pytest.fixture
def terminal(lab):
    made = Terminal(lab)
    yield made
    made.close()


@pytest.fixture
def repl(terminal):
    """A terminal at the REPL's prompt. It is left cleanly, so that sanitizers have their say."""
    terminal.command("cellar")
    terminal.expect(">>>")
    yield terminal
    terminal.enter("exit")
    terminal.expect(">>> exit", PROMPT)
    terminal.enter("echo $?")
    terminal.expect("0", PROMPT)


def answer(repl, code, *lines):
    repl.enter(code)
    repl.expect(f">>> {code}", *lines, ">>>")


def continue_after(repl, line, shown=None):
    repl.enter(line)
    repl.expect(shown or f">>> {line}", "...")


def test_a_block_is_indented_and_ends_at_an_empty_line(repl):
    continue_after(repl, "def f(x):")
    continue_after(repl, "if x:", "...     if x:")
    continue_after(repl, "return 1", "...         return 1")
    repl.press("BSpace")
    continue_after(repl, "return 2", "...     return 2")
    repl.press("Enter")
    repl.expect("...", ">>>")
    answer(repl, "f(1), f(0)", "(1, 2)")


def test_lines_that_an_editor_sends_keep_their_own_indentation(repl):
    repl.enter("for i in 1, 2:\r    print(i)\r    print('in')\rprint('out')")
    repl.expect("1", "in", "2", "in", "out", ">>>")


def test_history_holds_whole_cells_and_outlasts_the_repl(lab, repl):
    repl.enter("for c in 'é':\r    print(c * 2)\r")
    repl.expect("éé", ">>>")
    repl.press("C-d")
    repl.expect(PROMPT)
    assert (lab.root / "state/cellar/history.python").stat().st_mode & 0o777 == 0o600

    repl.command("cellar")
    repl.expect(">>>")
    repl.press("Up", "Enter")
    repl.expect(">>> for c in 'é':", "    print(c * 2)", "...")
    repl.press("Enter")
    repl.expect("...", "éé", ">>>")


def test_history_is_searched(repl):
    answer(repl, "100 + 1", "101")
    answer(repl, "2", "2")
    repl.press("C-r", "100", "Enter")
    repl.expect("101", ">>>")


def test_a_paste_is_one_cell_and_waits_for_enter(repl):
    repl.paste("def g():\n    a = 1\n\n    return a\n\nprint('ran', g())\n")
    repl.expect("...     return a", "...", "... print('ran', g())", "...")
    repl.press("Enter")
    repl.expect("...", "ran 1", ">>>")


def test_tab_completes_and_lists(repl):
    answer(repl, "größe_a = größe_b = 7")
    repl.type("'日本' and grö\t")
    repl.expect(">>> '日本' and größe_")
    repl.press("Tab")
    repl.expect("größe_a  größe_b", ">>> '日本' and größe_")
    repl.enter("b")
    repl.expect("7", ">>>")


def test_tab_completes_keys_that_have_spaces(repl):
    answer(repl, "d = {'größe in cm': 1, 'größe in m': 2}")
    repl.type('d["\t')
    repl.expect('>>> d["größe in')
    repl.press("Tab")
    repl.expect("größe in cm  größe in m", '>>> d["größe in')
    repl.type('"]')
    repl.press("Left", "Left")
    repl.enter("c\t")
    repl.expect('>>> d["größe in cm"]', "1", ">>>")


def test_editing_goes_by_characters(repl):
    repl.type("'日本語é'")
    repl.press("Left", "Left", "BSpace", "Enter")
    repl.expect("'日本é'", ">>>")


def test_output_is_live_and_ctrl_c_ends_only_the_cell(repl):
    repl.enter("import time; x = 5; print('begun'); time.sleep(60)")
    repl.expect("begun")
    repl.press("C-c")
    repl.expect("KeyboardInterrupt", ">>>")
    answer(repl, "x", "5")


def test_ctrl_c_drops_what_was_typed(repl):
    continue_after(repl, "if 1:")
    repl.type("y = 1")
    repl.expect("...     y = 1")
    repl.press("C-c")
    repl.expect("...     y = 1^C", ">>>")
    answer(repl, "'y' in dir()", "False")


def test_ctrl_z_keeps_the_line(repl):
    repl.type("40 +")
    repl.expect(">>> 40 +")
    repl.press("C-z")
    repl.expect(PROMPT)
    repl.enter("fg")
    repl.expect(">>> 40 +")
    repl.enter(" 2")
    repl.expect("42", ">>>")


def test_input_reads_a_line_or_its_end(repl):
    repl.enter("input('name? ')")
    repl.expect("name?")
    repl.enter("Zoë")
    repl.expect("name? Zoë", "'Zoë'", ">>>")
    repl.enter("input('more? ')")
    repl.expect("more?")
    repl.press("C-d")
    repl.expect("EOFError: EOF when reading a line", ">>>")


def echoes(tty):
    fd = os.open(tty, os.O_RDONLY | os.O_NOCTTY)
    try:
        return termios.tcgetattr(fd)[3] & termios.ECHO
    finally:
        os.close(fd)


def test_a_password_is_not_shown_even_after_ctrl_z(lab, repl):
    repl.enter("import getpass; len(getpass.getpass())")
    repl.expect("Password:")
    repl.press("C-z")
    repl.expect(PROMPT)
    repl.enter("tty > tty; fg")
    repl.expect("cellar")
    tty = (lab.workspace / "tty").read_text().strip()
    harness.wait_until(lambda: not echoes(tty), "the echo is off again")
    repl.enter("hunter2")
    repl.expect("7", ">>>")
    assert "hunter2" not in repl.screen()
    assert "hunter2" not in (lab.root / "state/cellar/history.python").read_text()


def test_the_repl_outlives_its_kernel(repl):
    answer(repl, "x = 1")
    repl.enter("import os; os._exit(3)")
    repl.expect("cellar: the session has recovered: only that cell is lost", ">>>")
    answer(repl, "x, 'os' in dir()", "(1, False)")
    assert "variables are lost" not in repl.screen()


def test_undo_takes_back_the_last_cell(repl):
    answer(repl, "x = 1")
    answer(repl, "x = 2")
    answer(repl, "%undo", "cellar: undid the last cell, in memory only: x = 2")
    answer(repl, "x", "1")


@pytest.mark.parametrize("setting, coloured", [("A=1", True), ("NO_COLOR=1", False),
                                               ("TERM=dumb", False)])
def test_colour(terminal, setting, coloured):
    terminal.command("env", setting, "cellar", "exec", "1/0")
    terminal.expect("ZeroDivisionError: division by zero", PROMPT)
    assert ("\033[31m" in terminal.screen(colours=True)) == coloured


def test_run_shows_progress_and_erases_it(lab, terminal):
    lab.write("s.py", "# %%\nprint('one')\n# %%\nimport os, time\n"
                      "while not os.path.exists('go'): time.sleep(0.01)\n")
    terminal.command("cellar", "run", "s.py")
    terminal.expect("one", "running cell 2 of 2")
    lab.write("go", "")
    terminal.expect("one", PROMPT)


def test_bash_completes_a_command_line(lab, terminal):
    lab.write("my folder/a script.py", "print('found')")
    lab.write("my folder/a text.txt", "")
    terminal.command("source", harness.ROOT / "scripts/cellar.bash")
    terminal.enter("cellar run --netw\t\b=no\tmy\t\t")
    terminal.expect(PROMPT + r" cellar run --network=none my\ folder/a\ script.py", "found", PROMPT)


@pytest.mark.parametrize("code, printed", [
    ("x = 6\nx * 7\nx\n", "42\n6\n"),
    ("\ufeffx = 'é'\r\nx", "'é'\n"),
    ("def f():\n    a = 1\n\n\n    return a\n\nf()\n", "1\n"),
    ("for i in 1, 2:\n    print(i)\n\n    print('again')\n", "1\nagain\n2\nagain\n"),
    ("if 0:\n    pass\n\nelse:\n    print('else')\n\n", "else\n"),
    ("x = input()\nhello\nx\n", "'hello'\n"),
    ("1\nexit()\n2\n", "1\n"),
    ("", ""),
])
def test_piped_code(lab, code, printed):
    done = lab.cellar(input=code)
    assert (done.returncode, done.stdout, done.stderr) == (0, printed, "")


def test_piped_code_goes_on_after_a_failure(lab):
    done = lab.cellar("repl", input="1/0\n2\n")
    assert (done.returncode, done.stdout) == (1, "2\n")
    assert "ZeroDivisionError" in done.stderr and "\033" not in done.stderr


def test_piped_code_stops_at_a_line_that_is_not_utf8(lab):
    done = lab.cellar(input=b"1\nif 0:\n    '\xe9'\n    print('guarded')\n", text=False)
    assert (done.returncode, done.stdout) == (1, b"1\n")
    assert b"standard input:3: the byte 0xe9" in done.stderr


def test_piped_code_is_answered_line_by_line_until_sigterm(lab):
    repl = lab.spawn(harness.CELLAR, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    repl.stdin.write(b"6 * 7\nif 1:\n    print('unfinished')\n")
    assert repl.stdout.readline() == b"42\n"
    repl.terminate()
    assert (repl.stdout.read(), repl.wait()) == (b"", -signal.SIGTERM)


def test_the_repl_has_no_timeout_unless_asked(lab):
    lab.serve(config="[limits]\ntimeout = 0.05\n")
    nap = "import time; time.sleep(0.3)\n"
    assert lab.cellar("--home", lab.home, input=nap).returncode == 0
    assert "timed out" in lab.cellar("--home", lab.home, "--timeout", "0.05", input=nap).stderr
