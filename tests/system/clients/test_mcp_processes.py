"""The tools `start` and `send` of `cellar mcp`, and `wait` and `cancel` for their processes."""
import re
import signal

import pytest

import mcp_hosts
import processes
from common import awaiting
from harness import PATIENCE, wait_until
from mcp_hosts import Started, answers, call, text_of, with_both_clients

connect, host = mcp_hosts.connect, mcp_hosts.host
pytestmark = pytest.mark.time_limit(300)

ECHO = "echo ready; while read line; do echo got $line; done; echo bye >&2; exit 3"
GATE = "until [ -e {} ]; do sleep 0.01; done".format


@with_both_clients
def test_each_call_gives_what_is_new_and_the_last_the_exit_code(host):
    process = Started(host, ECHO, "ready\n")
    assert (process.first, process.has_ended) == ("ready\n", False)
    assert process.send("é\n", "é\n") == "got é\n"
    assert process.send("b", "b c\n", keys=["Space", "c", "enter"]) == "got b c\n"
    assert host.ok("wait", run=process.run, timeout=0) == (
        f"[no new output]\n[the run {process.run} is still running]\n")
    assert process.send(keys=["Ctrl-D"]) == "bye\n[exit code: 3]\n" and process.is_error
    assert process.wait() == "[no new output]\n[exit code: 3]\n"
    assert "[send failed: " in process.send("late\n")


def test_a_call_returns_when_the_process_is_quiet_or_the_time_is_up(lab, host):
    run = re.search(r"python/\d+", host.ok("start", command="cat", timeout=3600))[0]
    assert "the text did not end with a newline" in host.ok(
        "send", run=run, text="a prompt", timeout=3600)
    assert '[the time ran out, and the new output lacks "never"]' in host.ok(
        "send", run=run, text="\n", until="never", timeout=0.05)
    assert host.ok("start", command="while echo; do sleep 0.01; done", timeout=0.1).endswith(
        " is still running]\n")
    assert host.ok("start", command="true", until="never", timeout=3600).endswith(" has ended]\n")


def test_sends_of_one_turn_each_get_their_own_output(host):
    run = Started(host, ECHO, "ready\n").run
    sent = [host.start("send", run=run, text=f"{n}\n", until=f"{n}\n") for n in range(3)]
    assert [host.text(number).split("[")[0] for number in sent] == [f"got {n}\n" for n in range(3)]


def test_sends_of_one_turn_fail_with_their_start(host):
    number = int(Started(host, "true").run.split("/")[1])
    for number in range(number + 1, number + 11):
        calls = [host.start("start", command="cat", cwd="missing"),
                 *(host.start("send", run=f"python/{number}", text="x\n") for _ in range(3))]
        results = [host.result(each) for each in calls]
        assert all(result["isError"] for result in results)
        assert "cannot enter" in text_of(results[0])
        assert all(f"python/{number}" in text_of(result) for result in results[1:])


def test_wait_finds_a_text_that_much_unread_output_has_followed(lab, host):
    process = Started(host, f"echo begun; {GATE('go')}; echo READY; seq 200000; touch done; cat",
                      "begun\n")
    lab.write("go", "")
    wait_until((lab.workspace / "done").exists, "it has written all")
    assert process.wait("READY").startswith("READY\n")


def test_start_follows_a_write_and_passes_a_cell(host):
    host.ok("execute", code="1")
    cell = host.start("execute", code=awaiting("go"))
    assert Started(host, "touch go").has_ended
    host.text(cell)

    cell = host.start("execute", code="import time; time.sleep(1.2)")
    host.start("write_file", path="made", content="first")
    assert Started(host, "cat made").first.startswith("first\n")


def test_changes_are_named_and_in_the_diff(lab, host):
    lab.write("in/old", "one\n")
    process = Started(host, "echo two > new; echo made; read", "made", cwd="in")
    assert "+++ b/in/new\n@@ -0,0 +1,1 @@\n+two\n" in host.ok("diff")
    assert "[files: added in/new]" in process.send("\n")


def test_output_over_the_cap_is_counted_and_a_cursor_gives_it(connect):
    host = connect("--max-output", "1000")
    whole = "".join(f"{n}\n" for n in range(1, 1001))
    for pty in False, True:
        process = Started(host, "seq 1000", pty=pty)
        assert process.first == (
            f"{whole[:400]}\n... ({len(whole) - 1000} characters omitted) ...\n{whole[-600:]}"
            '[a result holds 1000 characters; wait with the cursor "start" gives the output in '
            "pieces]\n[exit code: 0]\n")
        page = host.ok("wait", run=process.run, cursor="start")
        assert page.startswith(whole[:500]) and "there is more output" in page
    bar = Started(host, r"printf '\r\033[1m%s\033[0m of 30000' $(seq 30000); printf '\n\377'")
    assert bar.first == "30000 of 30000\n\ufffd\n[exit code: 0]\n"


def test_a_cursor_says_when_the_start_of_the_output_is_gone(host):
    process = Started(host, "yes $(seq 1000) | head -c 40000000")
    assert "no longer keeps some earlier output" in host.ok("wait", run=process.run, cursor="start")


def test_a_flood_holds_up_no_other_call(host):
    floods = [Started(host, "yes", "y", pty=pty) for pty in (False, True)]
    assert host.ok("execute", code="6 * 7") == "42\n"
    for flood in floods:
        assert host.ok("cancel", run=flood.run).endswith(" has ended]\n")


def test_ctrl_c_and_cancel_end_a_process(host):
    for pty in False, True:
        # bash would put off a trap whose signal came just before it began to read.
        process = Started(host, f"exec sh -c \"trap 'exit 7' INT; echo up; {GATE('never')}\"", "up",
                          pty=pty)
        assert process.send(keys=["Ctrl+c"]).endswith("[exit code: 7]\n")
    process = Started(host, "echo up; read; echo unread; touch /tmp/said; sleep 600", "up\n")
    sent = host.start("send", run=process.run, text="\n", until="never", timeout=PATIENCE)
    host.ok("execute", code=awaiting("/tmp/said"))
    host.abort(sent)
    last = host.ok("cancel", run=process.run)
    assert last.startswith("unread\n") and last.endswith(" has ended]\n")


def test_a_process_outlives_undo_and_restart_and_its_end_is_told(lab, host):
    process = Started(host, ECHO, "ready\n")
    host.ok("execute", code="x = 1")
    host.ok("undo")
    assert f"[the run {process.run} is still running; cancel ends it]" in host.ok("restart")
    assert process.send("still\n", "still\n") == "got still\n"

    server = Started(host, f"echo up; {GATE('go')}; echo crashed; exit 1", "up\n")
    lab.write("go", "")
    note = f"[meanwhile, the run {server.run} has failed; wait gives its last output]"
    wait_until(lambda: note in host.ok("execute", code="1"), "its end is told")
    assert "meanwhile" not in host.ok("execute", code="1")
    assert server.wait().startswith("crashed\n")


def test_cancelling_start_or_ending_the_server_leaves_nothing(lab, connect):
    host = connect()
    starting = host.start("start", command="echo up; sleep 600", pty=True, until="never",
                          timeout=600)
    while host.next(starting)["progress"].get("message") != "up":
        pass

    def left():
        return host.descendants("sleep", "screen")

    wait_until(lambda: len(left()) == 2, "the process and its emulator run")
    host.abort(starting)
    wait_until(lambda: not left(), "both have ended")

    Started(host, "echo up; sleep 600", "up", pty=True)
    wait_until(lambda: len(left()) == 2, "the process and its emulator run")
    pids = left()
    host.process.stdin.close()
    wait_until(lambda: not any(map(processes.is_alive, pids)), "both have ended")


def test_a_call_is_answered_after_the_hosts_input_has_ended(lab):
    [answer] = answers(lab, call(1, "start", command="echo done", until="never"))
    assert text_of(answer["result"]).startswith("done\n[exit code: 0]\n")


def test_processes_go_with_the_supervisor(lab, supervisor, connect):
    host = connect("--socket", supervisor.socket_path)
    process = Started(host, ECHO, "ready", pty=True)
    waiting = host.start("wait", run=process.run, timeout=600)
    host.ok("execute", code="1")
    supervisor.stop(signal.SIGKILL)
    assert "supervisor has gone" in host.text(waiting, is_error=True)
    lab.serve()
    assert Started(host, "echo again").first == "again\n[exit code: 0]\n"
    assert "not a process" in host.fails("send", run=process.run, text="a")


def test_bad_calls_name_their_cause(host):
    run = Started(host, ECHO, "ready").run
    for cause, tool, arguments in [
        ("not_found", "start", dict(command="true", cwd="missing")),
        ('needs "text" or "keys"', "send", dict(run=run, text="")),
        ('no key "Retrun"; give Enter, ', "send", dict(run=run, text="lost", keys=["Retrun"])),
        ("needs a terminal", "send", dict(run=run, keys=["Up"])),
        ("an array of at most 100", "send", dict(run=run, keys="Enter")),
        ("an array of at most 100", "send", dict(run=run, keys=["a"] * 101)),
        ("not a process", "send", dict(run=host.background("1"), text="a")),
        ("without a cursor", "wait", dict(run=run, cursor="start", until="a")),
    ]:
        assert cause in host.fails(tool, **arguments)
    assert host.ok("send", run=run, text="\n", until="got").startswith("got\n")


def test_a_hint_comes_once_and_while_the_process_runs(host):
    process = Started(host, "cat /srv/a.csv; read; exit 1", "directory\n")
    assert "[hint: if the user has /srv/a.csv" in process.first
    assert "hint" not in process.send("\n")
