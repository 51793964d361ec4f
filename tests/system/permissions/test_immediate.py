"""Tool calls with `immediate`, which run beside a session's queue."""
import pytest

import common
import harness
from harness import fails, ok, wait_until
from tool_calls import grant, records, serve_with_grants, settling, tool


def send(session, name, /, **arguments):
    return session.client.send("tool", session=session.name, tool=name, arguments=arguments,
                               immediate=True)


def ask(session, name, /, **arguments):
    return session.client.response(send(session, name, **arguments))


def approvals(supervisor):
    return common.ask_admin(supervisor, "approvals")["approvals"]


@pytest.fixture
def supervisor(lab):
    """Here list_dir waits for an approval, which keeps a call under way."""
    for name in "read_file", "write_file":
        grant(lab, name, name, session_paths=["/tmp"])
    grant(lab, "list", "list_dir", "ask")
    return serve_with_grants(lab)


@pytest.fixture(params=[False, True], ids=["local", "durable"])
def session(request, client):
    return client.open(session="s", durable=request.param)


def test_it_passes_a_running_cell_and_the_queue(session):
    cell = session.start_running("open('/tmp/log', 'w', buffering=1).write('so far\\n')\n"
                                 "print('logged')\n" + common.awaiting("/tmp/go"))
    wait_until(lambda: ask(session, "read_file", path="/tmp/log").get("result", {}).get("content"),
               "the log can be read")
    queued = session.client.send("tool", session="s", tool="read_file",
                                 arguments={"path": "late"}, immediate=False)
    ok(ask(session, "write_file", path="late", content="overtook"))
    ok(ask(session, "write_file", path="/tmp/go", content=""))
    ok(session.finish(cell))
    assert ok(session.client.response(queued))["result"]["content"] == "overtook"


@pytest.mark.parametrize("durable", [False, True])
def test_it_may_follow_an_open_or_a_restart_at_once(client, durable):
    opening = client.send("open", session="s", durable=durable)
    session = harness.Session(client, {"session": "s"})
    ok(ask(session, "write_file", path="/tmp/a", content=""))
    ok(client.response(opening))
    restart = client.send("restart", session="s")
    ok(ask(session, "write_file", path="/tmp/b", content=""))
    ok(client.response(restart))
    assert session.value("import os\n{'a', 'b'} & {*os.listdir('/tmp')}") == "{'b'}"


def test_an_interrupt_and_a_restart_leave_it_alone(supervisor, session):
    cell = session.start_running(common.ENDLESS)
    call = send(session, "list_dir", path=".")
    pending = session.client.frame(call)
    ok(session.ask("interrupt"))
    fails(session.finish(cell), "interrupted")
    ok(session.ask("interrupt"))
    ok(session.ask("restart"))
    assert session.value("1") == "1"
    settling(supervisor, "approve")(pending)
    ok(session.client.response(call))


def test_eight_run_at_once_and_the_rest_wait(supervisor, session):
    calls = [send(session, "list_dir", path=str(number)) for number in range(9)]
    pending = [session.client.frame(call) for call in calls[:8]]
    # A call that has begun after the ninth has now taken more steps than that one would need.
    ok(tool(session, "write_file", path="a", content=""))
    assert len(approvals(supervisor)) == 8
    settling(supervisor, "deny")(pending[0])
    assert session.client.frame(calls[8])["target"] == "8"


@pytest.mark.parametrize("ending", ["close", "keep", "shutdown"])
def test_the_end_of_the_session_answers_them_all(lab, supervisor, session, ending):
    calls = [send(session, "list_dir", path=".") for _ in range(10)]
    wait_until(lambda: len(approvals(supervisor)) == 8, "eight have begun")
    if ending == "shutdown":
        assert supervisor.stop() == 0
    else:
        ok(session.ask("close", keep=ending == "keep"))
    for call in calls:
        fails(session.client.response(call), "shutting_down" if ending == "shutdown" else "aborted")
    wait_until(lambda: [r["error"] for r in records(lab)] == ["aborted"] * 8, "all are recorded")


@pytest.mark.parametrize("durable", [False, True])
def test_it_keeps_a_session_from_expiring(supervisor, client, durable):
    opening = client.defer("open", session="s", durable=durable, idle_timeout=0.5)
    call = send(harness.Session(client, {"session": "s"}), "list_dir", path=".")
    pending = client.frame(call)
    ok(client.response(opening))
    client.open(session="later", durable=durable, idle_timeout=1)
    wait_until(lambda: "later" not in client.sessions(), "a later session has expired")
    settling(supervisor, "approve")(pending)
    ok(client.response(call))
    wait_until(lambda: "s" not in client.sessions(), "it has expired too")
