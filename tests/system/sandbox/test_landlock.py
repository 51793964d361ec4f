"""Where user namespaces are forbidden: the fallback, `strict`, and having no sandbox at all."""
import sys

import pytest

import probes
import processes
import pythons
from harness import fails, ok, wait_until

pytestmark = probes.needs_landlock


def change_another_processes_limits(scene):
    return f"import resource\nresource.prlimit({scene.bystander}, resource.RLIMIT_CORE, (0, 0))"


def empty_a_file_by_opening_it(scene):
    return f"os.open('{scene.outside}/shown', os.O_RDONLY | os.O_TRUNC)"


def signal_its_keeper(scene):
    return "os.kill(os.getppid(), 0)"


@pytest.mark.parametrize("probe", [
    *probes.UNDER_BOTH, probes.use_a_debuggers_call, change_another_processes_limits,
    empty_a_file_by_opening_it,
    pytest.param(probes.signal_another_process, marks=probes.needs_scopes),
    pytest.param(signal_its_keeper, marks=probes.needs_scopes),
])
def test_a_cell_cannot(lab, probe):
    probes.contrast(lab, "landlock", probe)


def test_the_network_comes_without_unix_sockets(lab):
    with probes.Scene(lab, "landlock", network="host") as scene:
        ok(scene.session.run(probes.reach_a_tcp_port(scene)))
        fails(scene.session.run(probes.reach_the_admin_socket(scene)), "exception", "family")


def test_the_fallback_is_announced_and_gives_a_session_its_own_folders(lab):
    supervisor = probes.serve(lab, "landlock")
    assert "using Landlock" in supervisor.log()
    first, second = probes.start(supervisor, "landlock"), probes.start(supervisor, "landlock")
    for folder in "os.getcwd()", "os.environ['HOME']", "os.environ['TMPDIR']":
        path = first.value(f"os.mkdir({folder} + '/sub')\nopen('new', 'w').close()\n"
                           f"os.rename('new', path := {folder} + '/sub/mark')\npath")
        fails(second.run(f"open({path})"), "exception", "Permission denied")


def test_cells_are_interrupted_and_their_processes_end(lab):
    session, sleeper = probes.start(probes.serve(lab, "landlock"), "landlock"), processes.Sleeper()
    fails(session.run("os.system('sleep 60')", timeout=0.1), "timeout")
    ok(session.run(f"os.system('setsid -f {sleeper.command}')"))
    wait_until(sleeper.is_running, "the child starts")
    ok(session.ask("close"))
    assert sleeper.is_gone()


def test_what_landlock_cannot_hide_is_unsupported(lab):
    lab.write(".env", "hunter2")
    client = probes.serve(lab, "landlock").connect()
    fails(client.ask("open", workspace=str(lab.workspace)), "unsupported", "hide_secrets")
    fails(client.ask("open", workspace=str(lab.root)), "unsupported", f"inside {lab.root}")
    willing = probes.serve(lab, "landlock", home=lab.root / "second",
                           config="[sandbox]\nhide_secrets = false\n")
    assert willing.open(workspace=str(lab.workspace)).value("open('.env').read()") == "'hunter2'"


def test_strict_accepts_only_namespaces(lab):
    refusing = lab.serve("--sandbox", "strict", preexec_fn=probes.forbid_namespaces)
    fails(refusing.connect().ask("open"), "sandbox_failed", "--sandbox auto")
    probes.start(lab.serve("--sandbox", "strict", home=lab.root / "second"), "namespaces")


def test_with_neither_nothing_runs_unless_the_sandbox_is_off(lab):
    bare = {"preexec_fn": probes.forbid_namespaces_and_landlock}
    client = lab.serve(**bare).connect()
    message = fails(client.ask("open"), "sandbox_failed")["error"]["message"]
    for part in "cannot make namespaces", "cannot use Landlock", "--sandbox off", "#no-sandbox":
        assert part in message
    assert not client.sessions()

    cell = "open('ran', 'w').close()"
    refused = lab.cellar("exec", cell, **bare)
    assert refused.returncode == 1 and "--sandbox off" in refused.stderr
    assert not (lab.workspace / "ran").exists()
    assert lab.cellar("exec", "--sandbox", "off", cell, **bare).returncode == 0
    assert (lab.workspace / "ran").exists()


@pytest.mark.parametrize("python", [lambda: sys.executable, pythons.lab], ids=["8", "9"])
def test_ipython_works_without_a_terminal(lab, python):
    session = probes.start(probes.serve(lab, "landlock"), "landlock", ipython=True,
                           interpreter=str(python()), workspace=str(lab.workspace))
    assert session.stdout("!echo hi; exit 3\nprint(_exit_code)") == "hi\n3\n"
    assert session.value("x = 5\n%store x\ndel x\n%store -r\nx") == "5"
