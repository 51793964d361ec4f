"""Interrupts, timeouts and jobs in bash sessions."""
import pytest

from harness import fails, ok, wait_until
from processes import Sleeper


@pytest.fixture
def shell(client):
    return client.open(kernel="bash")


def interrupt(shell, request):
    ok(shell.ask("interrupt"))
    reply = fails(shell.finish(request), "interrupted")
    assert (reply["exit_code"], reply["generation"]) == (130, 1) and not reply.get("exited")
    return reply


@pytest.mark.parametrize("setup", ["", "set -euo pipefail; trap : EXIT", "trap : INT DEBUG"])
def test_an_interrupt_ends_the_cell_and_its_children(shell, setup):
    ok(shell.run(f"v=outer; {setup}"))
    for form in ("{}", "{} || echo no", "x=$({})", "{} | cat", "({}; echo no)", "exec {}",
                 "while :; do {}; done", "f() {{ local v=1; eval '{}'; }}; f >/dev/null",
                 "sh -c 'trap \"exit 0\" INT; {}'"):
        sleeper = Sleeper()
        request = shell.start(form.format(sleeper.command) + "; echo no\necho no")
        wait_until(sleeper.is_running, "the child starts")
        assert interrupt(shell, request)["stdout"] == "", form
        wait_until(sleeper.is_gone, "the child ends")
        assert shell.stdout("echo $? $v") == "130 outer\n", form


@pytest.mark.parametrize("command", ["echo -e", "printf '%(%c)T %q '"])
def test_what_an_interrupted_builtin_had_yet_to_write_shows_nowhere(shell, command):
    ok(shell.run("words=({1..200})"))
    for _ in range(40):
        reply = shell.run(f'while :; do {command} "${{words[@]}}" >/dev/null; done', timeout=0.01)
        assert fails(reply, "timeout")["stdout"] == ""
        assert shell.stdout("echo next") == "next\n"


def test_a_half_started_pipeline_does_not_give_the_next_cell_its_status(shell):
    pipeline = " | ".join(["false"] * 100)
    for _ in range(20):
        fails(shell.run(f"while :; do {pipeline}; done", timeout=0.01), "timeout")
        assert shell.stdout("echo next") == "next\n"


def test_an_interrupt_ends_a_builtin(shell):
    ok(shell.run("mkfifo fifo; sleep 100 &"))
    for code in ("while :; do :; done", "read <>fifo", "read -t 100 <>fifo", ": <fifo", "wait",
                 "wait -n", "mapfile <>fifo", "trap '' INT; for ((;;)); do :; done"):
        reply = fails(shell.run(f"{code}; echo no", timeout=0.1), "timeout")
        assert (reply["exit_code"], reply["stdout"], reply["generation"]) == (124, "", 1), code
    assert shell.stdout("jobs -r | wc -l") == "1\n"


def test_a_trap_runs_once_and_does_not_resume_the_cell(shell):
    sleeper = Sleeper()
    request = shell.start(f"trap '/bin/echo tidied $?' INT; {sleeper.command}; echo no")
    wait_until(sleeper.is_running, "the child starts")
    assert interrupt(shell, request)["stdout"] == "tidied 130\n"
    assert shell.stdout("echo next") == "next\n"


def test_an_interrupt_is_neither_lost_nor_passed_on(shell):
    for _ in range(100):
        interrupt(shell, shell.start("while :; do :; done"))
        request = shell.start(":")
        shell.client.send("interrupt", session=shell.name)
        following = shell.start("for i in {1..200}; do :; done; echo whole")
        shell.finish(request)
        reply = shell.finish(following)
        # The supervisor may have found the first cell over, and have begun this one.
        assert reply["stdout"] == "whole\n" or reply["interrupted"]


def test_a_job_does_not_hold_the_cell_open(shell):
    sleeper = Sleeper()
    reply = ok(shell.run(f"{sleeper.command} &"))
    assert [guard["kind"] for guard in reply["guards"]] == ["processes"]
    wait_until(sleeper.is_running, "the job starts")
    assert shell.stdout("kill %1; wait $! 2>/dev/null; echo $?") == "143\n"


def test_a_signal_to_the_whole_group_keeps_the_state(shell):
    reply = shell.run("v=1; sh -c 'kill -INT 0; sleep 100'; echo no")
    assert (reply["exit_code"], reply["stdout"]) == (130, "")
    assert shell.stdout("echo $v") == "1\n"
