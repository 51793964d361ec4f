"""What every type of backend must do, on its real engine. conformance/ covers the protocol.

To add a type, subclass BackendTests with a fixture `engine` that gives an Engine.
"""
import contextlib
import json
import os
import select
import signal

import pytest

import common
import engines
import harness
import processes
from backends import running, serve
from harness import fails, ok, wait_until

AWKWARD = "it's \"a, b\"; $(touch x) `y` é"


def links(supervisor):
    """The processes that `connect` has become, whatever they call themselves."""
    def is_link(pid):
        with contextlib.suppress(OSError):
            ends = {os.readlink(f"/proc/{pid}/fd/{fd}") for fd in (0, 1)}
            ours = any("/lib/cellar/store" in word for word in processes.arguments(pid))
            return len(ends) == 1 and ends.pop().startswith("socket:") and not ours
    return [pid for pid in supervisor.descendants()
            if processes.parent(pid) == supervisor.pid and is_link(pid)]


def start_sleeper(session):
    sleeper = processes.Sleeper()
    ok(session.run(f"import subprocess; subprocess.Popen({sleeper.argv}, start_new_session=True)"))
    wait_until(sleeper.is_running, "the cell's child runs")
    return sleeper


class BackendTests:
    awkward_folder = 'a, "b"'

    def owner(self, session, path):
        return path.stat().st_uid

    @pytest.fixture
    def start(self, lab, monkeypatch, engine):
        return lambda *flags, **options: serve(lab, monkeypatch, engine, *flags, **options)

    def test_a_session_behaves_as_it_does_here(self, start, engine):
        session = start("--max-output", "1000").open(kernel="far", env={"GIVEN": AWKWARD})
        assert (session.opened["isolation"] == "backend") == engine.is_boundary
        assert session.opened["isolation"] != "none"

        cell = ok(session.run("import os, sys, time\nx = 6\nprint('é\\0', file=sys.stderr)\nx * 7"))
        assert (cell["result"], cell["stderr"]) == ("42", "é\0\n")
        assert session.stdout("print(os.environ['GIVEN'], end='')") == AWKWARD
        assert "hunter2" not in session.value("[v for v in os.environ.values() if 'hunter' in v]")
        assert fails(session.run("1 / 0"), "exception")["error"]["name"] == "ZeroDivisionError"
        assert ok(session.run("print('y' * 2999)"))["omitted"]["stdout"] == 2000
        assert session.value(f"len({'z' * 300_000!r})") == "300000"
        ok(session.run("print('live')", stream=True))
        assert session.client.streamed() == "live\n"

        def answer(frame):
            if frame["type"] == "input_request":
                session.client.write({"type": "input_response", "call": frame["call"], "text": "a"})
        assert ok(session.run("input()", answer, stdin=True))["result"] == "'a'"

        fails(session.run("time.sleep(60)", timeout=0.1), "timeout")
        cell = session.start_running("time.sleep(60)")
        ok(session.ask("interrupt"))
        fails(session.finish(cell), "interrupted")
        snapshot = ok(session.ask("snapshot"))["snapshot"]
        ok(session.run("x = 0"))
        ok(session.ask("restore", snapshot=snapshot))
        fork = harness.Session(session.client, ok(session.ask("fork")))
        assert (session.value("x"), fork.value("x")) == ("6", "6")
        ok(fork.ask("close"))

        sleeper = processes.Sleeper()
        run = ok(session.ask("execute", code=f"os.system({sleeper.command!r})", background=True))
        wait_until(sleeper.is_running, "the background run has a child")
        ok(session.ask("cancel", run=run["run"]))
        wait_until(sleeper.is_gone, "cancel has ended it")

        assert fails(session.run("os.abort()"), "kernel_died")["generation"] == 2
        sleeper = start_sleeper(session)
        ok(session.ask("close"))
        wait_until(lambda: sleeper.is_gone() and not engine.leftovers(), "nothing is left")

    def test_shell_cells_and_file_tools_share_the_files(self, start):
        client = start().connect()
        session = client.open(kernel="farsh")
        ok(session.run("mkdir d && cd d && n=3"))
        assert fails(session.run("echo ${PWD##*/} $n; false"), "exit_status")["stdout"] == "d 3\n"
        fails(session.run("if false; then rm -rf /; fi"), "blocked_command")
        arguments = {"path": f"d/{AWKWARD}", "content": "text"}
        ok(session.ask("tool", tool="write_file", arguments=arguments))
        assert session.stdout("ls; cat -- *") == f"{AWKWARD}\ntext"
        fails(session.ask("tool", tool="read_file", arguments={"path": ".env"}), "secret_path")

    def test_a_lost_link_fails_one_cell(self, start):
        supervisor = start()
        session = supervisor.open(kernel="far", session="s")
        before = ok(session.run("open('kept', 'w').write('yes')"))["generation"]
        sleeper = start_sleeper(session)
        cell = session.start_running("import time; time.sleep(60)")
        [link] = links(supervisor)
        os.kill(link, signal.SIGKILL)
        assert fails(session.finish(cell), "backend_failed")["generation"] > before
        assert session.value("open('kept').read()") == "'yes'"
        wait_until(sleeper.is_gone, "what the lost kernel started has ended")

    def test_sync_follows_changes_and_leaves_secrets(self, lab, start, engine):
        if not engine.has_sync:
            pytest.skip("it has no sync")
        for name in (f"data/deep/{AWKWARD}", "data/.env", "data/.ssh/config", "listed.pem"):
            lab.write(name, "one")
        paths = f"sync = {lab.workspace}/data, {lab.workspace}/listed.pem"
        session = start(more=paths).open(kernel="farsh")
        assert session.stdout("find . -type f | sort") == f"./data/deep/{AWKWARD}\n./listed.pem\n"

        ok(session.run("echo mine >listed.pem; rm -r data/deep; mkdir t; ln -s ../t data/deep"))
        lab.write(f"data/deep/{AWKWARD}", "two ")
        assert session.stdout("cat data/deep/* listed.pem; ls t") == "two mine\n"

    def test_a_tool_passes_a_running_cell_and_names_errno(self, start):
        session = start().open(kernel="far")
        cell = session.start_running(common.awaiting("go"))
        missing = session.ask("tool", tool="read_file", arguments={"path": "go"}, immediate=True)
        assert fails(missing, "tool_failed")["error"]["errno"] == "ENOENT"
        ok(session.ask("tool", tool="make_dir", arguments={"path": "go"}, immediate=True))
        ok(session.finish(cell))

    def test_a_host_workspace_is_shown_or_refused(self, lab, start, engine):
        lab.workspace = lab.workspace / self.awkward_folder
        lab.write("given", "hello")
        lab.write(".env", "hunter2")
        lab.write(".aws/keys", "hunter2")
        lab.write("fixed/file", "as it was")
        fixed = json.dumps(str(lab.workspace / "fixed"))
        client = start(more=f"[sandbox]\nread_only = [{fixed}]").connect()
        opened = client.ask("open", kernel="farsh", workspace=str(lab.workspace))
        if not engine.sees_host:
            fails(opened, "unsupported", "cannot access host workspace path")
            done = lab.run(engine.prefix / "bin/cellar", "--home", lab.home, "exec", "-k", "farsh",
                           "ls", **engine.identity)
            assert (done.returncode, done.stdout) == (0, ""), done.stderr
            assert "cannot see" in done.stderr
            return
        session = harness.Session(client, ok(opened))
        assert session.stdout("cat given; echo made >made") == "hello"
        assert self.owner(session, lab.workspace / "made") == engine.user.pw_uid
        if opened["isolation"] != "landlock":
            assert session.run("cat .env .aws/keys; echo >fixed/file && echo done")["stdout"] == ""
        ok(session.ask("close"))
        assert (lab.workspace / "made").read_text() == "made\n"

    def test_the_supervisors_home_is_not_shown_in_a_workspace(self, lab, start, engine):
        lab.home = lab.write("state/file", "").with_name("home")
        client = start().connect()
        opened = client.ask("open", kernel="farsh", workspace=str(lab.workspace))
        if not engine.sees_host:
            fails(opened, "unsupported", "cannot access host workspace path")
            return
        session = harness.Session(client, ok(opened))
        assert session.run("ls -A state/home; mv state moved && echo moved")["stdout"] == ""

    def test_keep_resumes_or_is_refused(self, start, engine):
        supervisor = start()
        session = supervisor.open(kernel="farsh", session="s")
        ok(session.run("echo 1 >file"))
        if not engine.has_snapshots:
            fails(session.ask("close", keep=True), "unsupported")
        else:
            ok(session.ask("close", keep=True))
            assert not engine.leftovers()
            assert supervisor.stop() == 0
            session = start().open(session="s")
            assert session.opened["origin"] == "checkpoint"
        assert session.stdout("cat file") == "1\n"
        ok(session.ask("close"))

    def test_nothing_outlives_a_killed_supervisor(self, start, engine):
        supervisor = start()
        sleeper = start_sleeper(supervisor.open(kernel="far", session="s"))
        assert engine.leftovers()
        started = supervisor.descendants()
        supervisor.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(processes.is_alive, started)), "its processes have ended")
        wait_until(lambda: sleeper.is_gone() and not engine.leftovers(), "nothing is left")


def engine_fixture(kind):
    @pytest.fixture(scope="class")
    def engine(self):
        with running(kind) as started:
            yield started
    return engine


def delaying(lab, program, word):
    """A wrapper that, like a busy server, acts on the command with that word only once there is a
    file `go`, even if its caller has been killed by then. Other commands do not overlap that one,
    since a removal would make it fail half way."""
    locked = f"flock --close {lab.root}/engine.lock {program}"
    wrapper = lab.write(f"bin/{os.path.basename(program)}", f"""#!/bin/sh
        [ "$1" = {word} ] || exec {locked} "$@"
        exec setsid --fork --wait sh -c '
            touch {lab.root}/asked
            until [ -e {lab.root}/go ] || [ ! -d {lab.root} ]; do sleep 0.02; done
            {locked} "$@" >/dev/null 2>&1 && touch {lab.root}/made' sh "$@"
        """)
    wrapper.chmod(0o755)
    return wrapper


def check_a_late_sandbox_is_destroyed(lab, supervisor, engine):
    client = supervisor.connect()
    opening = client.send("open", kernel="farsh", session="s")
    wait_until((lab.root / "asked").exists, "the engine is asked")
    closing = client.send("close", session="s")
    fails(client.response(opening), "aborted")
    # Long enough for a `destroy` that does not wait to find nothing, and end.
    select.select([client.socket], [], [], 2)
    (lab.root / "go").touch()
    wait_until((lab.root / "made").exists, "the engine has acted")
    ok(client.response(closing))
    wait_until(lambda: not engine.leftovers(), "nothing is left")


def test_a_backend_of_the_type_local_is_this_machine(lab):
    client = lab.serve(config="[backend.here]\ntype = local\n[kernel.k]\nbackend = here").connect()
    session = client.open(kernel="k")
    assert client.sessions()[session.name]["pid"] and ok(session.ask("checkpoint"))["checkpoint"]


class TestCommand(BackendTests):
    engine = engine_fixture(engines.Command)


class TestSsh(BackendTests):
    engine = engine_fixture(engines.Ssh)

    def test_sessions_share_a_connection_and_a_bundle(self, start, engine):
        engine.hang_up()
        logins = engine.log.read_text().count("Accepted publickey")
        client = start().connect()
        for _ in range(2):
            ok(client.open(kernel="farsh").run(":"))
        assert engine.log.read_text().count("Accepted publickey") == logins + 1
        assert len(os.listdir(engine.root / "far/.cache/cellar/bundles")) == 1

    def test_an_unknown_host_key_is_refused(self, start, engine):
        supervisor = start(section=engine.section.replace("= far", "= stranger"))
        fails(supervisor.connect().ask("open", kernel="far"), "backend_failed",
              "Host key verification failed")
        assert supervisor.stop() == 0 and "left behind" not in supervisor.log()


class TestPodman(BackendTests):
    engine = engine_fixture(engines.Podman)

    def test_the_bundle_needs_only_a_c_library(self, start, engine):
        tools = ("bash", "sh", "sleep", "uname", "mkdir", "rm", "ln", "grep")
        image = engine.import_image(engine.image_folder("bare", tools))
        session = start(section=engine.section_for(image)).open(kernel="farsh")
        assert session.stdout("shopt -s nullglob; echo /usr/lib/*/lib{cap,ev}.so*") == "\n"
        assert session.stdout("echo /sys/class/net/*") == "/sys/class/net/lo\n"

    def test_an_image_that_cannot_run_it_says_why(self, start, engine):
        folder = engine.image_folder("foreign", ["busybox"])
        for tool in ("sh", "sleep", "uname"):
            (folder / "bin" / tool).symlink_to("busybox")
        client = start(section=engine.section_for(engine.import_image(folder))).connect()
        fails(client.ask("open", kernel="farsh"), "backend_failed", "no GNU C library")
        wait_until(lambda: not engine.leftovers(), "the container has gone")

    def test_a_container_that_appears_after_an_interrupt_is_destroyed(self, lab, start, engine):
        wrapper = delaying(lab, engine.podman, "run")
        section = engine.section.replace(str(engine.podman), str(wrapper))
        check_a_late_sandbox_is_destroyed(lab, start(section=section), engine)

    def test_a_snapshot_replaces_the_last_and_may_vanish(self, start, engine):
        client = start().connect()
        for lines in ("1\n", "1\n1\n"):
            session = client.open(kernel="farsh", session="s")
            assert session.stdout("echo 1 >>/etc/file; cat /etc/file") == lines
            ok(session.ask("close", keep=True))
        wait_until(lambda: len(engine.images("cellar-")) == 1, "one snapshot is left")
        engine.run(engine.podman, "rmi", *engine.images("cellar-"))
        session = client.open(session="s")
        assert session.opened["origin"] == "new"
        fails(session.run("test -e /etc/file"), "exit_status")


class TestApptainer(BackendTests):
    engine = engine_fixture(engines.Apptainer)


class TestSlurm(BackendTests):
    engine = engine_fixture(engines.Slurm)

    def test_a_job_that_appears_after_an_interrupt_is_cancelled(
            self, lab, monkeypatch, start, engine):
        wrapper = delaying(lab, engines.program("salloc"), "--no-shell")
        delaying(lab, engines.program("scancel"), "--no-shell")
        monkeypatch.setitem(engine.env, "PATH", f"{wrapper.parent}:{engine.env['PATH']}")
        check_a_late_sandbox_is_destroyed(lab, start(), engine)

    def test_a_job_that_waits_in_the_queue_is_cancelled(self, start, engine):
        supervisor = start(section=engine.section + ", --begin=now+1hour")
        supervisor.connect().send("open", kernel="farsh")
        wait_until(lambda: engine.run("squeue", "--noheader"), "the job is queued")
        started = supervisor.descendants()
        supervisor.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(processes.is_alive, started)), "its processes have ended")
        wait_until(lambda: not engine.leftovers(), "nothing is left")
