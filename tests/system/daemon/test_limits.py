"""Limits on sessions and queues, and running out of descriptors or processes."""
import resource
import subprocess
import sys
import threading
import time

import pytest

import common
import harness
from harness import encode, fails, ok, wait_until

MAX_OPEN_REQUESTS = 16384


def send_all(client, requests):
    """From a thread, since the supervisor stops reading from a client that does not read."""
    sender = threading.Thread(
        target=client.write, args=[b"".join(map(encode, requests))], daemon=True)
    sender.start()
    return [request["id"] for request in requests]


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


def test_max_sessions(lab):
    client = lab.serve(config="[limits]\nmax_sessions = 2\n").connect()
    first, _ = client.open(session="a"), client.open()
    fails(client.ask("open", session="b"), "limit", "max_sessions")
    assert client.open(session="a").opened["origin"] == "live"
    ok(first.ask("close"))
    client.open(session="b", idle_timeout=0.05)
    wait_until(lambda: client.ask("open", session="c")["ok"], "expiry makes room")


def test_many_sessions_open_at_once_past_the_soft_descriptor_limit(lab):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    client = lab.serve(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard))).connect()
    for n in range(100):
        client.send("open", session=f"s{n}")
    cells = [client.send("execute", session=f"s{n}", code=str(n)) for n in range(100)]
    assert [ok(client.response(cell))["result"] for cell in cells] == list(map(str, range(100)))


def test_a_long_pipeline_that_moves_is_not_refused(session):
    client = session.client
    cells = send_all(client, [client.request("execute", session=session.name, code="")
                              for _ in range(MAX_OPEN_REQUESTS + 2000)])
    assert [ok(client.read())["id"] for _ in cells] == cells


@pytest.mark.parametrize("count, code", [(MAX_OPEN_REQUESTS + 10, "1"), (40, "#" * 1_000_000)],
                         ids=["requests", "bytes"])
def test_a_full_queue_refuses_more_and_can_still_be_restarted(supervisor, session, count, code):
    client = session.client
    session.start_running(common.ENDLESS)
    cells = send_all(client, [client.request("execute", session=session.name, code=code)
                              for _ in range(count)])
    fails(client.response(cells[-1]), "limit", "unanswered")
    assert supervisor.open().value("1") == "1"
    ok(session.ask("restart"))
    codes = [client.response(cell)["error"]["code"] for cell in cells[:-1]]
    assert codes == sorted(codes) and set(codes) == {"aborted", "limit"}
    assert session.value("2") == "2"


def test_restarts_cannot_pile_up(lab):
    client = lab.serve(python=common.Interpreter(lab).hold().path).connect()
    client.send("open", session="s")
    restarts = send_all(client, [client.request("restart", session="s")
                                 for _ in range(MAX_OPEN_REQUESTS + 10)])
    fails(client.response(restarts[-1]), "limit")
    ok(client.ask("close", session="s"))
    fails(client.response(restarts[0]), "aborted")


@pytest.mark.measures_memory
def test_a_client_that_only_sends_is_made_to_wait(supervisor, client):
    client.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            client.write(b'{"type":"hello","id":1}\n' * 2000)
    ok(supervisor.connect().ask("hello"))
    assert supervisor.peak_mib() < 64


def test_the_supervisor_sleeps_while_a_slow_cell_runs(supervisor, session):
    ok(session.run("import time"))
    before = common.cpu_seconds(supervisor.pid)
    ok(session.run("time.sleep(0.5)"))  # The period over which it must do nothing.
    assert common.cpu_seconds(supervisor.pid) - before < 0.1


def test_too_many_clients_wait_without_a_spin_and_shut_nobody_out(lab):
    supervisor = lab.serve(preexec_fn=few_descriptors)
    session = supervisor.open()
    crowd = [supervisor.connect() for _ in range(150)]
    last = crowd[-1].send("hello")
    wait_until(lambda: "#out-of-resources" in supervisor.log(), "it runs out")
    before = common.cpu_seconds(supervisor.pid)
    time.sleep(0.5)  # The period over which it must do nothing.
    assert common.cpu_seconds(supervisor.pid) - before < 0.1
    ok(common.ask_admin(supervisor, "status"))
    ok(session.ask("restart"))
    assert session.value("1") == "1"
    for client in crowd[:-1]:
        client.close()
    ok(crowd[-1].response(last))
    assert supervisor.log().count("#out-of-resources") == 1


@pytest.mark.parametrize("pipelined", [False, True], ids=["one by one", "pipelined"])
def test_sessions_that_take_every_descriptor_leave_the_rest_working(lab, pipelined):
    supervisor = lab.serve(preexec_fn=few_descriptors)
    session = supervisor.open()
    client = session.client
    if pipelined:
        for request_id in [client.send("open") for _ in range(40)]:
            response = client.response(request_id)
            assert response["ok"] or response["error"]["code"] == "limit"
    while (response := client.ask("open"))["ok"]:
        pass
    fails(response, "limit", "Too many open files")
    ok(common.ask_admin(supervisor, "status"))
    ok(session.ask("restart"))
    assert session.value("1") == "1"
    for name in client.sessions():
        ok(client.ask("close", session=name))
    assert supervisor.open().value("2") == "2"


def test_running_out_of_processes_is_a_limit_that_passes(lab, monkeypatch):
    user = common.ordinary_user(lab, monkeypatch)
    process = lab.spawn(harness.SUPERVISOR, "--stdio", "--python", sys.executable, **user,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(kind, **fields):
        process.stdin.write(encode({"type": kind, "id": 1, **fields}))
        process.stdin.flush()
        return harness.decode(process.stdout.readline())

    def limit_processes(soft):
        for pid in [process.pid, *common.templates(process)]:
            lab.run("prlimit", f"--pid={pid}", f"--nproc={soft}:", check=True, **user)

    usual = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    ok(ask("open", session="s"))
    limit_processes(1)
    fails(ask("open", workspace=str(lab.workspace)), "limit", "#out-of-resources")
    fails(ask("open", env={"OMP_NUM_THREADS": "1"}), "limit", "#out-of-resources")
    ok(ask("execute", session="s", code="1"))
    fails(ask("restart", session="s"), "limit")
    limit_processes("unlimited" if usual == resource.RLIM_INFINITY else usual)
    ok(ask("execute", session="s", code="1"))
    process.stdin.close()
    assert process.wait() == 0


def test_a_start_without_a_process_to_spare_leaves_nothing(lab, monkeypatch):
    user = common.ordinary_user(lab, monkeypatch)
    lab.env["TMPDIR"] = str(lab.workspace)
    lab.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # That check needs a process of its own.
    done = lab.run("prlimit", "--nproc=1", harness.SUPERVISOR, "--stdio", **user)
    assert done.returncode == 1 and "runbook.md#out-of-resources" in done.stderr
    assert not list(lab.workspace.iterdir())
