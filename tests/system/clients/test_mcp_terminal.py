"""What a model sees of a terminal, and the real programs that it drives on one."""
import json
import os
import re
import shlex
import signal
import sys

import pytest

import mcp_hosts
from mcp_hosts import Started

connect, host = mcp_hosts.connect, mcp_hosts.host
pytestmark = pytest.mark.time_limit(300)

DONE = "[exit code: 0]\n"
NUMBERS = "".join(f"{n}\n" for n in range(200))
TEXTS = {
    "\033[1;31mred\033[0m \033]0;a title\a\033]8;;http://a\033\\link\033]8;;\033\\\n": "red link\n",
    "10%\r50%\r100%\n": "100%\n",
    "a: 0\nb: 0\n\033[2A\033[Ka: 1\n\033[Kb: 1\n": "a: 1\nb: 1\n",
    "helo\b\033[@l\n" "gone\033[2K\rabXc\033[2D\033[P\n": "hello\nabc\n",
    "a\n\n\nb\tc\n": "a\n\n\nb       c\n",
    "日本 e\u0301 😀\n": "日本 e\u0301 😀\n",
    "word " * 100 + "end\n": "word " * 100 + "end\n",
    "x" * 120 + "\nnext\n": "x" * 120 + "\nnext\n",
    "x" + "日" * 3000 + "\n": "x" + "日" * 3000 + "\n",
    NUMBERS: NUMBERS,
    "\033[1;39r\0337\033[40Hstatus\0338" + NUMBERS: NUMBERS + "\nstatus\n",
    "before\n\033[H\033[2Jafter\n": "before\nafter\n",
    "before\n\033[?1049hhidden\033[?1049lafter\n": "before\nafter\n",
    "\033[?1049h\033[2;3Hmenu\033[4Hlast\033[2;4H":
        '[the whole screen; the cursor is at row 2, column 4, in "  menu"]\n\n  menu\n\nlast\n',
}


def showing(lab, host, output):
    lab.write("output", output)
    return Started(host, "cat output", pty=True).first


def test_output_becomes_the_lines_that_a_person_would_see(lab, connect):
    host = connect("--no-track-files")
    for output, text in TEXTS.items():
        assert showing(lab, host, output) == text + DONE


def test_a_line_comes_again_only_if_it_has_changed(host):
    process = Started(host, r"stty -echo; printf 'one\ntwo 1%%'; read; printf '\rtwo 99%%\n3';"
                            r" read; printf '\nfour'", "1%", pty=True)
    assert process.first == "one\ntwo 1%\n"
    assert process.send("\n", "3") == "two 99%\n3\n"
    assert process.send("\n") == "four\n" + DONE


def test_queries_are_answered_and_keys_follow_the_programs_mode(host):
    process = Started(host, r"""stty -echo -icanon -icrnl; stty size
printf 'ab\033[6n'; read -d R place; printf ' %q;\n' $place
read -rN 6 keys; printf '%q\033[?1h;;\n' "$keys"; read -rN 5 keys; printf '%q\n' "$keys"
""", ";\n", pty=True)
    assert process.first == "40 120\nab $'\\E[2;3';\n"
    assert process.send(keys=["Up", "Alt-x", "Ctrl-A"], until=";;\n") == "$'\\E[A\\Ex\\001';;\n"
    assert process.send(keys=["Up", "Tab", "Escape"]) == "$'\\EOA\\t\\E'\n" + DONE


def test_output_that_breaks_the_emulator_is_still_shown(lab, host):
    """libvterm overflows an array on the one sequence, and loops on the other."""
    for sequence in "\033[" + "1;" * 500 + "m", "\r\u0301\033[5b":
        lab.write("output", f"{sequence}after\n")
        process = Started(host, "echo before; read; cat output; read; printf 'ab\\bc'", "before\n",
                          pty=True)
        assert "after\n" in process.send("\n", "after\n")
        assert "ac\n" in process.send("\n")


def test_the_emulator_is_confined_and_its_loss_is_told(host):
    process = Started(host, "stty -echo; echo up; cat", "up\n", pty=True)
    [emulator] = host.descendants("screen")
    with open(f"/proc/{emulator}/status") as status:
        assert "Seccomp:\t2" in status.read()
    os.kill(emulator, signal.SIGKILL)
    assert re.match(r"one\n\[the terminal's emulator failed", process.send("one\n", "one\n"))
    assert process.send("two\n", "two\n") == "two\n"


def test_until_passes_over_the_echo(host):
    for flag, text, until, keys in [("", "echo DONE\n", "DONE", None),
                                    ("--noediting", "echo DONE\n", "DONE\n", None),
                                    ("", "seq 30000; echo DONE", "DONE", ["Enter"])]:
        process = Started(host, f"PS1='ready> ' bash --norc {flag}", "ready> ", pty=True)
        assert "\nDONE\n" in process.send(f"sleep 0.3; {text}", until, keys)


def test_a_password_is_not_shown(host):
    code = "import getpass; print(len(getpass.getpass()))"
    process = Started(host, f"{sys.executable} -c {shlex.quote(code)}", "Password: ", pty=True)
    assert process.send("hunter2\n") == "7\n" + DONE


def test_a_repl_with_line_editing(host):
    process = Started(host, f"{sys.executable} -q", ">>> ", pty=True)
    assert process.send("6 * 7\n", "42\n>>> ") == ">>> 6 * 7\n42\n>>>\n"
    assert process.send(keys=["Up", "Backspace", "8", "Enter"], until="48\n>>> ") == (
        ">>> 6 * 8\n48\n>>>\n")
    assert "a terminal cuts a line at 4095 bytes" in process.send(f"len('{'a' * 5000}')\n", "5000")
    process.send("print('rea' + 'dy')\n", "ready\n>>> ")
    assert process.send(keys=["Ctrl-D"]).endswith(DONE)


def test_an_interactive_rebase_in_vim(lab, host):
    host.ok("execute", language="bash", code="""git init -q /tmp/repo; cd /tmp/repo
git config user.name a; git config user.email a@localhost
for name in one two three; do touch $name; git add $name; git commit -qm $name; done""")
    process = Started(host, "GIT_EDITOR='vim -u NONE -N' git rebase -i HEAD~2", "# Commands:",
                      pty=True, cwd="/tmp/repo")
    [last] = re.findall(r"whole screen; .*\]\npick \w+ two\npick (\w+) three\n", process.first)
    assert f" two\nfixup {last} three\n" in process.send(
        "jcwfixup", f"fixup {last} three", keys=["Escape"])
    assert "Successfully rebased" in process.send(":wq\n")
    assert host.ok("execute", language="bash", code="git log --format=%s") == "two\none\n"


def test_npm_init(lab, host):
    process = Started(host, "npm init --offline --no-update-notifier", "package name: (", pty=True)
    process.send("made\n", "version: (")
    text = ""
    while "Is this OK?" not in text:
        text = process.send("\n", ": " if "license" not in text and "type:" not in text else " (")
    assert "[files: added package.json]" in process.send("yes\n")
    assert json.loads((lab.workspace / "package.json").read_text())["name"] == "made"
