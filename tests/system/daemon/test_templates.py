"""Templates: started once, shared, replaced when they die, and clear about why they will not."""
import os
import shutil
import signal
import sys
import time

import pytest

import common
import processes
from harness import fails, ok, wait_until


def test_sessions_share_a_template_and_its_preloads(lab):
    python = common.Interpreter(lab)
    client = lab.serve("--preload", "colorsys,wave", python=python.path).connect()
    for _ in range(5):
        session = client.open()
        ok(session.ask("restart"))
        assert session.value("import sys\n{'colorsys', 'wave'} <= set(sys.modules)") == "True"
    assert python.starts() == 1


def test_only_variables_that_act_at_start_need_another_template(lab):
    python = common.Interpreter(lab)
    client = lab.serve(python=python.path).connect()
    client.open(env={"PLAIN": "1"})
    assert python.starts() == 1
    for _ in range(2):
        session = client.open(env={"PYTHONOPTIMIZE": "1"})
        assert session.value("import sys\nsys.flags.optimize") == "1"
    assert python.starts() == 2


def test_the_supervisors_environment_stays_its_own(lab):
    lab.env.update(API_TOKEN="secret", SHARED_ONE="1")
    session = lab.serve(config="[sandbox]\npass_env = SHARED_*\n").open()
    seen = session.stdout("import os\nprint(os.environ, open('/proc/self/environ').read())")
    assert "SHARED_ONE" in seen and "API_TOKEN" not in seen


@pytest.mark.parametrize("python, saying", [
    ("/absent/python", "No such file"), ("absent-python", "on PATH"), ("/dev/null", "denied"),
    ("/bin/true", "status 0 before it was ready"),
])
def test_a_bad_interpreter_is_named(lab, python, saying):
    client = lab.serve(python=python).connect()
    opening = client.send("open", session="s")
    cell = client.send("execute", session="s", code="1")
    assert python in fails(client.response(opening), "no_kernel", saying)["error"]["message"]
    fails(client.response(cell), "no_session")
    assert client.sessions() == {}


def test_a_failing_preload_gives_its_own_error_and_spares_other_kernels(lab):
    supervisor = lab.serve(config="[kernel.broken]\npreload = no_such_module\n")
    client = supervisor.connect()
    fails(client.ask("open", kernel="broken"), "no_kernel", "No module named 'no_such_module'")
    assert "runbook.md#kernel-will-not-start" in supervisor.log()
    assert client.open().value("1") == "1"


def test_a_template_that_floods_is_quoted_by_its_last_words(lab):
    python = common.Interpreter(lab, "seq 200000; printf '\\033[2Jbad\\nnews\\n' >&2; exit 3")
    supervisor = lab.serve(python=python.path)
    response = fails(supervisor.connect().ask("open"), "no_kernel", "status 3")
    assert response["error"]["message"].endswith("200000\n\x1b[2Jbad\nnews")
    assert "\\x1b[2Jbad\\nnews" in supervisor.log()
    assert all(line.startswith("supervisor: ") for line in supervisor.log().splitlines())


def test_a_failing_template_is_tried_once_a_second_until_it_works(lab):
    python, began = common.Interpreter(lab, "exit 1"), time.monotonic()
    client = lab.serve(python=python.path).connect()
    for _ in range(200):
        fails(client.ask("open"), "no_kernel")
    assert python.starts() <= time.monotonic() - began + 1
    python.rewrite("")
    wait_until(lambda: client.ask("open")["ok"], "the mended interpreter is used")


def test_sessions_outlive_their_template_and_it_is_replaced(lab, supervisor, session):
    ok(session.run("x = 1"))
    [template] = common.templates(supervisor)
    os.kill(template, signal.SIGKILL)
    assert supervisor.open(workspace=str(lab.workspace)).value("2") == "2"
    assert session.value("x") == "1"
    assert ok(session.ask("restart"))["generation"] == 2


def test_an_order_that_a_template_lost_goes_to_its_successor(lab):
    # One that is killed may drop an order while its socket still takes the next.
    loser = lab.root / "loser.py"
    loser.write_text("import os\nos.unlink(__file__)\n"
                     "os.write(3, bytes(1))\nwhile os.read(3, 1): pass\n")
    python = common.Interpreter(lab, f"[ -e {loser} ] && exec {sys.executable} {loser}")
    supervisor = lab.serve("--sandbox", "off", python=python.path)
    assert supervisor.open().value("2") == "2"
    assert python.starts() == 2
    assert "lost an order" in supervisor.log()


@pytest.mark.parametrize("then", ["exit 1", ""], ids=["failing", "working"])
def test_what_a_template_started_ends_with_it(lab, then):
    sleeper = processes.Sleeper()
    python = common.Interpreter(lab, f"{sleeper.command} &\n{then}")
    supervisor = lab.serve(python=python.path)
    assert supervisor.connect().ask("open")["ok"] == (not then)
    assert then or sleeper.is_running()
    assert supervisor.stop() == 0
    wait_until(sleeper.is_gone, "its child ends")


def test_the_number_of_templates_is_limited(lab):
    python = common.Interpreter(lab).hold()
    client = lab.serve(python=python.path).connect()
    for number in range(33):
        client.send("open", env={"OMP_NUM_THREADS": str(number)})
    # Their plans may be ready in any order. Only an open that is refused is answered.
    fails(client.read(), "limit", "interpreters")


def test_many_projects_in_turn_each_keep_their_own_view(lab, client):
    names = [f"project{number}" for number in range(12)]
    for name in names:
        lab.write(f"{name}/mark", name)
    for name in names * 2:
        session = client.open(workspace=str(lab.workspace / name))
        assert session.value("import glob; glob.glob('../*/mark')") == repr([f"../{name}/mark"])
        ok(session.ask("close"))


def test_a_template_exits_once_its_interpreter_has_been_upgraded(lab):
    python = common.Interpreter(lab)
    supervisor = lab.serve(python=python.path)
    session = supervisor.open()
    old = common.templates(supervisor)
    python.rewrite("")
    assert supervisor.open().value("1") == "1"
    assert old and python.starts() == 2
    common.await_gone(old)
    assert session.value("2") == "2"


def test_a_retired_template_exits_when_its_last_order_is_withdrawn(supervisor, session):
    [template] = common.templates(supervisor)
    [builder] = (pid for pid in processes.descendants(processes.parent(template))
                 if processes.name(pid) == "cellar-builder")
    os.kill(builder, signal.SIGSTOP)
    try:
        # There is at most one spare, so an order is left waiting for the builder.
        client = session.client
        opens = [client.send("open", session=name) for name in "ab"]
        assert "b" in client.sessions()
        wait_until(lambda: "cellar-job" not in map(processes.name, supervisor.descendants()),
                   "the plan is made")
        ok(common.ask_admin(supervisor, "reload"))
        for name in "ab":
            ok(client.ask("close", session=name))
        assert not client.response(opens[1])["ok"]
        common.await_gone([template])
    finally:
        os.kill(builder, signal.SIGCONT)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_a_session_that_is_closed_as_it_is_forked_does_not_stall_its_template(supervisor, client):
    """R's BLAS has threads, so its fork() takes locks. The pauses vary the instant."""
    client.open(kernel="r")
    for step in range(60):
        opening = client.send("open", kernel="r", session="brief", env={"STEP": str(step)})
        time.sleep(step % 20 / 1000)
        client.ask("close", session="brief")
        client.response(opening)
        ok(client.open(kernel="r", env={"NEXT": str(step)}).ask("close"))
        assert "made no progress" not in supervisor.log()
