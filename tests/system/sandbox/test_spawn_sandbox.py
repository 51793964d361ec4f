"""A spawned process is confined, limited and cleaned up as a cell is, and in the cell's sandbox."""
import os
import signal
import sys

import pytest

import probes
import processes
import projects
from harness import Session, fails, ok, wait_until
from spawning import Spawned, output_of

LANDLOCK = pytest.param("landlock", marks=probes.needs_landlock)
SERVE = ("import socket; server = socket.create_server(('127.0.0.1', 8000)); print('listening')\n"
         "while True: server.accept()[0].sendall(b'42')")
FETCH = "import socket; socket.create_connection(('127.0.0.1', 8000)).recv(2)"


def python(session, code, **fields):
    return Spawned(session, argv=["python3", "-c", code], **fields)


def fork(session, **fields):
    return Session(session.client, ok(session.ask("fork", **fields)))


def named(supervisor, argument):
    return [pid for pid in supervisor.descendants() if argument in processes.arguments(pid)[1:]]


# That probe leaves part of its work in the kernel.
PROBES = [probe for probe in probes.UNDER_BOTH if probe is not probes.make_a_socket_linger]


@pytest.mark.parametrize("isolation", ["namespaces", LANDLOCK])
def test_a_process_cannot_do_what_a_cell_cannot(lab, isolation):
    with probes.Scene(lab, "none") as scene:
        for probe in probes.read_outside, probes.reach_a_tcp_port, probes.keep_privileges:
            ok(python(scene.session, probes.PRELUDE + probe(scene)).wait())
    with probes.Scene(lab, isolation) as scene:
        for probe in PROBES:
            ended = python(scene.session, f"{probes.PRELUDE}print('ran')\n{probe(scene)}").wait()
            assert (ended["exit_code"], ended["stdout"]) == (1, "ran\n"), probe.__name__
            assert "NameError" not in ended["stderr"]
        assert scene.file.read_text() == "mine"
        assert "hunter2" not in output_of(scene.session, "env")
        assert output_of(scene.session, "ls /proc/self/fd").split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("isolation", ["namespaces", LANDLOCK, "none"])
def test_terminals_and_clean_up_under_each_isolation(lab, isolation):
    supervisor = probes.serve(lab, isolation)
    session = probes.start(supervisor, isolation, session="a")
    asker = Spawned(session, "read a </dev/tty; echo got $a >$(tty)", pty={})
    asker.send("y\r")
    assert "got y" in ok(asker.wait())["stdout"]

    ok(Spawned(session, "setsid sleep 600.1 & exit 0").wait())
    Spawned(session, "sleep 600.1; :")
    wait_until(lambda: len(named(supervisor, "600.1")) == 2, "both sleep")
    sleepers = named(supervisor, "600.1")
    ok(session.ask("close"))
    assert not any(map(processes.is_alive, sleepers))


@pytest.mark.parametrize("isolation", ["namespaces", "none"])
def test_no_process_outlives_a_killed_supervisor(lab, isolation):
    supervisor = probes.serve(lab, isolation)
    Spawned(supervisor.open(), "setsid sleep 600.1 & wait")
    [sleeper] = wait_until(lambda: named(supervisor, "600.1"), "it sleeps")
    supervisor.stop(signal.SIGKILL)
    wait_until(lambda: not processes.is_alive(sleeper), "it has ended")


def test_a_process_that_kills_its_keeper_ends_and_the_session_goes_on(session):
    process = Spawned(session, "read; kill -9 $PPID; sleep 600", stdin=True)
    process.send("\n")
    fails(process.wait(), "kernel_died", "keeper")
    assert (session.value("1"), output_of(session, "echo 2")) == ("1", "2\n")


def test_a_command_runs_once_however_soon_its_keeper_is_killed(session):
    sent = [session.client.send("spawn", session=session.name, run=f"r{number}",
                                argv=["sh", "-c", "echo >>count; kill -9 $PPID"])
            for number in range(30)]
    for started in map(session.client.response, sent):
        fails(session.ask("attach", run=started["run"]) if started["ok"] else started,
              "kernel_died", "keeper")
    assert output_of(session, "wc -l <count") == "30\n"


def test_every_later_kernel_reaches_the_server(client):
    session = client.open(session="a")
    ok(session.run("open('kept', 'w').close()"))
    checkpoint = ok(session.ask("checkpoint"))["checkpoint"]
    python(session, SERVE).expect("listening")
    assert session.value(FETCH) == "b'42'"
    ok(session.ask("restart"))
    assert session.value(FETCH) == "b'42'"
    fails(session.run("import os; os._exit(1)"), "kernel_died")
    assert session.value(FETCH) == "b'42'"
    ok(session.run("import os; os.remove('kept')"))
    ok(session.ask("restore", checkpoint=checkpoint))
    assert (session.value(FETCH), output_of(session, "ls")) == ("b'42'", "kept\n")


@pytest.mark.parametrize("fields", [{}, {"isolate": True}], ids=["plain", "isolated"])
def test_a_forks_process_has_the_forks_files(client, fields):
    parent = client.open()
    ok(parent.run("open('mark', 'w').write('parent')"))
    child = fork(fork(parent, **fields), **fields)
    ok(child.run("open('mark', 'w').write('child')"))
    assert (output_of(child, "cat mark"), output_of(parent, "cat mark")) == ("child", "parent")
    assert python(child, probes.PRELUDE + probes.keep_privileges(None)).wait()["exit_code"] == 1

    python(child, SERVE).expect("listening")
    ok(child.ask("restart"))
    assert child.value(f"{FETCH}, open('mark').read()") == "(b'42', 'child')"
    assert output_of(child, "cat mark") == "child"
    assert parent.run(FETCH)["ok"] == (not fields)


def test_a_sharer_sees_the_process_until_its_session_closes(client):
    first = client.open(session="first")
    second = client.open(share="first")
    python(first, SERVE).expect("listening")
    assert second.value(FETCH) == "b'42'"
    ok(first.ask("close"))
    fails(second.run(FETCH), "exception", "refused")
    assert output_of(second, "echo 1") == "1\n"


def test_a_secret_that_the_host_replaces_stays_hidden(lab, client):
    lab.write(".env", "old")
    session = client.open(workspace=str(lab.workspace))
    os.rename(lab.write("new", "hunter2"), lab.workspace / ".env")
    assert "hunter2" not in Spawned(session, "cat .env").wait()["stdout"]


def test_a_cell_imports_what_a_process_has_installed(lab, client):
    projects.make_wheel(lab.workspace)
    lab.run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages",
            lab.root / "venv", check=True)
    for fields in {}, {"interpreter": str(lab.root / "venv/bin/python")}:
        session = client.open(workspace=str(lab.workspace), **fields)
        output_of(session, "python3 -m pip install --no-index --no-compile *.whl")
        place = session.stdout("import fox; print(fox.__file__)")
        assert place.startswith("/home/cellar/.local/")
        found = output_of(session, "python3 -c 'import fox; print(fox.__file__)'; fox")
        assert found == place + "42\n"


class TestLimits:
    def test_processes_count_together(self, lab):
        session = lab.serve(config="[limits]\nprocesses = 20\n").open()
        small = Spawned(session, "for i in {1..7}; do sleep 600 & done; echo ready; wait")
        small.expect("ready")
        large = Spawned(session, "for i in {1..14}; do sleep 600 & done; wait")
        fails(large.wait(), "limit", "20 processes")
        assert (small.row()["state"], session.value("1")) == ("running", "1")

    @pytest.mark.measures_memory
    def test_the_process_that_grows_is_killed_and_not_the_kernel(self, client):
        session = client.open(memory_mb=300)
        ok(session.run("held = b'x' * 150_000_000"))
        process = python(session, "import time; more = b'x' * 220_000_000; time.sleep(600)")
        fails(process.wait(), "out_of_memory", "the process was killed")
        assert session.value("len(held)") == "150000000"

    def test_many_start_at_once_up_to_a_limit(self, client):
        session = client.open()
        ok(Spawned(session, "sleep 600 &").wait())
        sent = [client.send("spawn", session=session.name, argv=["sleep", "600"])
                for _ in range(128)]
        *started, refused = map(client.response, sent)
        assert len({ok(each)["pid"] for each in started}) == 127
        fails(refused, "limit", "128")
        ok(session.ask("cancel", run=started[0]["run"]))
        assert output_of(session, "echo room") == "room\n"

    def test_a_process_keeps_its_session_from_expiring(self, client):
        busy = client.open(session="busy", idle_timeout=3)
        process = Spawned(busy, "cat", stdin=True)
        client.open(session="idle", idle_timeout=3.2)
        wait_until(lambda: "idle" not in client.sessions(), "the idle session has expired")
        assert "busy" in client.sessions()
        ok(process.ask("cancel"))
