"""`cellar shell` and `cellar attach` in a real terminal, with real full-screen programs."""
import contextlib
import json
import os
import signal

import pytest

import harness
import processes
from terminal import PROMPT, Terminal

INSIDE = "inside$"


@pytest.fixture
def terminal(lab, supervisor):
    with contextlib.closing(Terminal(lab)) as made:
        made.enter(f"alias cellar='cellar --home {lab.home}'; echo ready")
        made.expect("ready", PROMPT)
        yield made


@pytest.fixture
def shell(terminal):
    terminal.enter("cellar shell a -k bash")
    terminal.await_text("\n(a) /")
    terminal.enter(f"PS1='{INSIDE} '")
    terminal.expect(INSIDE)
    return terminal


def runs(lab):
    return json.loads(lab.cellar("--home", lab.home, "runs", "a", "--json").stdout)["runs"]


def test_a_shell_has_the_terminal_and_gives_it_back(terminal):
    before = terminal.settings()
    terminal.enter("TERM=xterm cellar shell a; echo status $?")
    terminal.await_text("\n(a) /")
    terminal.enter("echo $TERM $(stty size) ${PAGER-none} ${GIT_EDITOR-none}; exit 3")
    terminal.expect("xterm 100 120 none none", "exit", "status 3", PROMPT)
    assert terminal.settings() == before
    terminal.enter("TERM=only-in-my-home cellar shell a -- printenv TERM")
    terminal.expect("xterm-256color", PROMPT)


def test_a_pipeline_at_a_terminal_is_exact(terminal):
    terminal.enter(r"cellar shell a -- printf 'a\n\377' | od -An -tx1")
    terminal.expect(" 61 0a ff", PROMPT)


def test_the_size_follows_the_window(shell):
    shell.enter("sh -c 'trap \"stty size; exit\" WINCH; echo set; while sleep 0.01; do :; done'")
    shell.expect("set")
    shell.resize(rows=30, columns=100)
    shell.expect("30 100", INSIDE)


def test_vim(lab, shell):
    shell.enter("vim --clean notes")
    shell.await_text('"notes" [New]')
    shell.enter(":normal ihéllo")
    shell.await_text("\nhéllo\n~")
    shell.press("C-z")
    shell.await_text("Stopped")
    shell.enter("fg")
    shell.await_text("\nhéllo\n~")
    shell.enter(":wq")
    shell.expect(INSIDE)
    assert (lab.workspace / "notes").read_text() == "héllo\n"


def test_less(shell):
    shell.enter("seq 1000 | less")
    shell.expect("99", ":")
    shell.press("Down")
    shell.expect("100", ":")
    shell.press("G")
    shell.expect("1000", "(END)")
    shell.press("q")
    shell.expect(INSIDE)


def test_top_shows_the_sandbox(shell):
    shell.enter("top; echo status $?")
    assert "tmux" not in shell.await_text(" top\n")
    shell.press("q")
    shell.expect("status 0", INSIDE)


def test_ctrl_c_ends_a_flood_and_not_the_shell(shell):
    shell.enter("yes flood")
    shell.await_text("flood\nflood\n")
    shell.press("C-c")
    shell.expect(INSIDE)
    shell.enter("echo status $?")
    shell.expect("status 130", INSIDE)


def test_a_big_paste_of_every_byte_is_exact_while_it_is_echoed(lab, shell):
    data = bytes(range(1, 256)).replace(b"\n", b"") * 6000
    shell.enter(f"stty raw opost -echo; echo set; head -c {len(data)} | tee pasted | base64")
    shell.expect("set")
    shell.paste(data)
    shell.expect(INSIDE)
    assert (lab.workspace / "pasted").read_bytes() == data


def test_a_signal_restores_the_terminal_and_hangs_up(lab, terminal):
    before = terminal.settings()
    # An interactive shell would repair the settings itself.
    terminal.command("sh", "-c", f"cellar --home {lab.home} shell a -- vim --clean; echo $?; cat")
    terminal.await_text("~\n~")
    os.kill(terminal.find("cellar"), signal.SIGTERM)
    terminal.expect("143")
    assert terminal.settings() == before and "~\n~" not in terminal.screen()
    assert runs(lab)[-1]["state"] != "running"


def test_a_stopped_client_lends_the_terminal_back(shell):
    os.kill(shell.find("cellar"), signal.SIGTSTP)
    shell.expect(PROMPT)
    shell.resize(rows=30, columns=100)
    shell.enter("fg")
    harness.wait_until(lambda: "-isig" in shell.settings(), "the terminal is raw again")
    shell.enter("stty size")
    shell.expect("30 100", INSIDE)


def test_closing_the_window_ends_the_shell(lab, supervisor):
    with contextlib.closing(Terminal(lab)) as window:
        window.command("cellar", "--home", lab.home, "shell", "a")
        window.await_text("\n(a) /")
        client = window.find("cellar")
    harness.wait_until(lambda: not processes.is_alive(client), "the client ends")
    assert runs(lab)[-1]["state"] != "running"


def test_attach_detach_and_attach_again(lab, terminal):
    before = terminal.settings()
    terminal.enter("cellar spawn a --pty -- python3 -q; cellar attach a; echo status $?")
    terminal.expect(">>>")
    terminal.enter("import os; x = tuple(os.get_terminal_size()); print('set')")
    terminal.expect("set", ">>>")
    terminal.press("C-\\")
    terminal.expect(f"cellar: detached from the run {runs(lab)[-1]['run']}, which goes on",
                    "status 0", PROMPT)
    assert terminal.settings() == before
    terminal.enter("cellar attach a; echo status $?")
    terminal.expect("set", ">>>")
    terminal.enter("print(x); os._exit(3)")
    terminal.expect("(120, 100)", "status 3", PROMPT)


def test_answers_to_replayed_questions_are_not_typed_into_the_process(lab, terminal):
    code = r'printf "\33[c\33[6n\33[>qasked\n"; read -r a; printf "%q\n" "$a"'
    lab.cellar("--home", lab.home, "spawn", "a", "--pty", "--", "bash", "-c", code, check=True)
    with contextlib.closing(harness.Client(lab.home / "run/client/supervisor.sock")) as client:
        harness.wait_until(lambda: "asked" in client.ask(
            "attach", session="a", run=runs(lab)[-1]["run"], wait=0)["stdout"], "it has asked")
    terminal.enter("cellar attach a")
    terminal.expect("asked")
    terminal.enter("typed")
    terminal.expect("typed", "typed", PROMPT)


def test_answers_to_an_ended_process_are_not_typed_into_the_shell(lab, terminal):
    cellar = harness.CELLAR, "--home", lab.home
    lab.run(*cellar, "spawn", "a", "--pty", "--", "printf", r"\33[c\33[6nasked\n", check=True)
    lab.run(*cellar, "attach", "a", check=True)
    terminal.enter('cellar attach a; echo reading; read -r a; printf "got %q\\n" "$a"')
    terminal.await_text("\nreading\n")
    terminal.enter("typed")
    terminal.expect("got typed", PROMPT)
