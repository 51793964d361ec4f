"""Modal's managed mode, where the helper itself answers the requests."""
import pytest

from harness import fails, ok, wait_until
from standins.rig import Rig


@pytest.fixture
def rig(lab):
    made = Rig(lab, "gateway")
    yield made
    made.close()


@pytest.fixture
def shell(rig):
    return rig.serve().open(kernel="sh", network="host", env={"GIVEN": "it's $given"})


def start_sleeping(shell):
    request = shell.start("echo started; sleep 60", stream=True)
    assert shell.client.frame(request)["text"] == "started\n"
    return request


def sleepers(shell):
    return int(shell.stdout("cat /proc/[0-9]*/comm 2>/dev/null | grep -cx sleep || :"))


def test_state_lasts_from_cell_to_cell_until_a_restart(shell):
    ok(shell.run("mkdir -p 'a b/c'; cd 'a b'; export A=$'1\\n2'; b=(x y); f() { echo f$1; }"))
    shown = shell.stdout('echo "${PWD##*/} $A ${b[1]} $GIVEN"; f 1')
    assert shown == "a b 1\n2 y it's $given\nf1\n"
    assert ok(shell.run('echo "${PWD##*/}"', cwd="c"))["stdout"] == "c\n"
    response = fails(shell.run("A=3; echo out; echo err >&2; exit 7"), "exit_status")
    assert (response["exit_code"], response["stdout"]) == (7, "out\nerr\n")
    assert shell.stdout('printenv A; echo "${PWD##*/}"; cat') == "3\na b\n"
    assert ok(shell.ask("restart"))["generation"] == 2
    assert shell.stdout('echo "$A$GIVEN"; ls') == "it's $given\na b\n"


def test_a_cell_of_any_length_is_never_part_of_a_command(rig, shell):
    text = "telltale '\" $(é) " * 20_000
    assert shell.stdout(f"cat <<'END'\n{text}\nEND") == text + "\n"
    assert not any("telltale" in command for command in rig.service.commands)


def test_a_catastrophic_cell_is_blocked_in_its_turn(shell):
    running = start_sleeping(shell)
    blocked = shell.start("touch ran; if false; then mkfs /dev/sdzz; fi")
    interrupt = shell.client.send("interrupt", session=shell.name)
    frames = [shell.client.read() for _ in range(3)]
    answers = [frame for frame in frames if frame["id"] != interrupt]
    assert [(frame["id"], frame["error"]["code"]) for frame in answers] == [
        (running, "interrupted"), (blocked, "blocked_command")]
    assert shell.stdout("ls") == ""


def test_output_is_capped(rig):
    rig.service.shows_output_early = False
    shell = rig.serve().open(kernel="sh", network="host", max_output=10)
    response = ok(shell.run("printf abcdefghijklmnopqrstuvwxyz"))
    assert response["stdout"] == "abcd\n... (16 characters omitted) ...\nuvwxyz"
    assert response["omitted"]["stdout"] == 16


def test_a_cell_is_stopped_in_the_sandbox(shell):
    ok(shell.run("x=1"))
    assert fails(shell.run("sleep 60", timeout=0.2), "timeout")["exit_code"] == 124
    running, queued = start_sleeping(shell), shell.start("echo $x")
    fails(shell.ask("interrupt", kill=False), "unsupported")
    ok(shell.ask("interrupt"))
    assert fails(shell.finish(running), "interrupted")["stdout"] == "started\n"
    assert ok(shell.finish(queued))["stdout"] == "1\n"
    running, queued = start_sleeping(shell), shell.start("echo never")
    ok(shell.ask("restart"))
    fails(shell.finish(running), "aborted")
    assert fails(shell.finish(queued), "aborted")["stdout"] == ""
    assert sleepers(shell) == 0


def test_background_runs(shell):
    ok(shell.run("x=1"))
    code = "echo $x; x=2; until [ -e go ]; do :; done; echo done"
    assert ok(shell.ask("execute", code=code, background=True, run="job"))["run"] == "job"
    assert ok(shell.ask("attach", run="job", wait=0))["state"] == "running"
    ok(shell.run(": > go"))
    assert ok(shell.ask("attach", run="job"))["state"] == "exited"
    assert shell.client.streamed() == "1\ndone\n"
    assert ok(shell.run(code, run="job"))["stdout"] == "1\ndone\n"
    fails(shell.ask("execute", code="other", run="job"), "exists")
    fails(shell.ask("attach", run="other"), "unknown_run")
    assert shell.stdout("echo $x") == "1\n"

    run = ok(shell.ask("execute", code="sleep 60 & sleep 60", background=True))["run"]
    wait_until(lambda: sleepers(shell) == 2, "both sleep")
    ok(shell.ask("cancel", run=run))
    assert sleepers(shell) == 0
    assert {row["run"]: row["state"] for row in ok(shell.ask("runs"))["runs"]}[run] == "killed"


def test_files_are_synced(rig, lab):
    data = lab.write("data.txt", "first")
    shell = rig.serve(sync=[data]).open(kernel="sh", network="host")
    assert shell.stdout("cat data.txt") == "first"


def test_a_gateway_that_falters_fails_one_cell_at_most(rig, shell):
    rig.service.failing_polls = 2
    assert shell.stdout("echo one") == "one\n"
    rig.service.failing_polls = 4
    fails(shell.run("sleep 60"), "backend_failed", "HTTP 503")
    assert sleepers(shell) == 0


def test_the_rest_is_unsupported(rig, shell):
    for kind in "inspect", "snapshot", "fork":
        fails(shell.ask(kind), "unsupported")
    fails(shell.ask("tool", tool="list_dir", arguments={"path": "."}), "unsupported")
    fails(shell.client.ask("open", kernel="sh", network="host", protect=True), "unsupported")
    fails(shell.client.ask("open", kernel="sh", network="host", undo_steps=0), "unsupported")
    fails(shell.client.ask("open", kernel="sh", network="host", undo_steps=2), "unsupported")
    fails(shell.client.ask("open", kernel="py", network="host"), "unsupported", "python")
    fails(shell.client.ask("open", kernel="sh"), "unsupported", "network")
    ok(shell.ask("close"))
    wait_until(lambda: not rig.service.sandboxes(), "every sandbox is destroyed")


def test_auto_falls_back_to_the_gateway_and_direct_does_not(rig, lab):
    assert rig.serve(mode=None).open(kernel="sh", network="host").stdout("echo hi") == "hi\n"
    rig.supervisors[0].stop()
    fails(rig.serve(mode="direct").connect().ask("open", kernel="sh", network="host"),
          "backend_failed", "direct mode needs MODAL_TOKEN_ID and MODAL_TOKEN_SECRET")
    assert len(rig.service.created) == 1


def test_the_command_runs_a_cell(rig, lab):
    rig.serve()
    done = lab.cellar("--home", lab.home, "exec", "-k", "sh", "--network", "host", "echo a; exit 3")
    assert (done.returncode, done.stdout) == (3, "a\n"), done.stderr


def test_the_repl_runs_cells_though_it_cannot_protect_them(rig, lab):
    rig.serve()
    done = lab.cellar("--home", lab.home, "-k", "sh", "--network", "host", input="x=1\necho $x\n")
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert done.stderr.count("no cell can be undone") == 1
