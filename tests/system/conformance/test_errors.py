"""What each request gets when its session is missing, or ends before the request's turn."""
import pytest

from common import ENDLESS, awaiting
from harness import encode, fails, ok

# Each request about a session, with fields that make it well formed.
QUEUED = {
    "execute": {"code": "1"},
    "inspect": {},
    "complete": {"code": "x"},
    "describe": {"code": "x"},
    "tool": {"tool": "list_dir", "arguments": {"path": "."}},
    "snapshot": {},
    "restore": {"snapshot": "none"},
    "undo": {},
    "fork": {},
    "checkpoint": {},
}
IMMEDIATE = {
    "interrupt": {},
    "restart": {},
    "is_complete": {"code": "x"},
    "attach": {"run": "none"},
    "cancel": {"run": "none"},
    "runs": {},
    "drop": {"snapshot": "none"},
    "checkpoints": {},
    "history": {},
}
EVERY = QUEUED | IMMEDIATE | {"open": {"create": False}}


def send_each(client, requests):
    return {name: client.send(name, session="a", **fields) for name, fields in requests.items()}


def codes(client, sent):
    return {name: (client.response(request_id)["error"] or {"code": "ok"})["code"]
            for name, request_id in sent.items()}


def test_a_session_that_never_was_or_has_closed(client):
    for _ in range(2):
        for request_id in send_each(client, EVERY).values():
            fails(client.response(request_id), "no_session", '"a"')
        ok(client.ask("close", session="a"))
        assert (client.sessions(), client.sessions(stopped=True)) == ({}, {})
        ok(client.open(session="a").ask("close"))


def test_a_session_that_is_closing(lab, serve):
    client = serve(config="[limits]\ngrace = 60\n").connect()
    session = client.open(session="a", workspace=str(lab.workspace))
    ok(session.run(f"import atexit\natexit.register(exec, {awaiting('go')!r}, {{}})"))
    closes = [client.send("close", session="a") for _ in range(2)]
    sent = send_each(client, EVERY)
    ok(client.ask("hello"))
    lab.write("go", "")
    assert codes(client, sent) == dict.fromkeys(EVERY, "no_session")
    for request_id in closes:
        ok(client.response(request_id))


def test_an_open_right_behind_a_close_makes_a_new_session(client, managed):
    ok(managed.run("x = 1"))
    requests = [client.request("close", session="a"), client.request("open", session="a"),
                client.request("execute", session="a", code="'x' in globals()")]
    client.write(b"".join(map(encode, requests)))
    _, opened, cell = (ok(client.response(request["id"])) for request in requests)
    assert (opened["origin"], opened["generation"], cell["result"]) == ("new", 1, "False")


@pytest.mark.kinds("local", "durable")
def test_a_session_that_is_only_stored(client, managed):
    ok(managed.ask("close", keep=True))
    requests = QUEUED | IMMEDIATE
    assert codes(client, send_each(client, requests)) == (
        dict.fromkeys(requests, "no_session") | {"checkpoints": "ok"})


@pytest.mark.parametrize("ending", [
    "restart", "close", pytest.param("shutdown", marks=pytest.mark.own_supervisor)])
def test_requests_that_are_queued_at_an_ending(supervisor, client, kind, session, ending):
    requests = {name: fields for name, fields in QUEUED.items()
                if (kind, name) != ("remote", "checkpoint")}
    sent = {"running": session.start_running(ENDLESS)} | send_each(client, requests)
    ok(session.ask("runs"))
    if ending == "shutdown":
        assert supervisor.stop() == 0
    else:
        ok(session.ask(ending))
    expected = "shutting_down" if ending == "shutdown" else "aborted"
    assert codes(client, sent) == dict.fromkeys(sent, expected)


def test_what_a_live_session_lacks_is_named(session):
    for request in "attach", "cancel":
        fails(session.ask(request, run="absent"), "unknown_run", "absent")
    fails(session.ask("execute", code="1", run="x" * 257), "bad_request", "256")
    fails(session.ask("undo"), "not_found")
    fails(session.run("1", cwd="/absent"), "not_found", "/absent")
    assert session.value("1") == "1"


def test_an_open_that_fails_leaves_nothing(lab, client):
    sent = client.send("open", session="a", workspace=str(lab.root / "absent"))
    cell = client.send("execute", session="a", code="1")
    fails(client.response(sent), "not_found", "absent")
    assert client.response(cell)["error"]["code"] in ("not_found", "no_session")
    fails(client.ask("open", kernel="pyhton"), "no_kernel", 'did you mean "python"')
    fails(client.ask("open", workspace=str(lab.write("file", ""))), "not_found", "not a directory")
    assert client.sessions() == {}


@pytest.mark.kinds("remote")
def test_a_backend_refuses_what_needs_the_store(client, session):
    for request, fields in [("checkpoint", {}), ("checkpoints", {}), ("snapshot", {"files": True}),
                            *((name, {"checkpoint": "c"}) for name in ("restore", "fork", "drop"))]:
        fails(session.ask(request, **fields), "unsupported")
    for fields in {"durable": True}, {"documents": {}}:
        fails(client.ask("open", session="b", **fields), "unsupported")
    assert (list(client.sessions()), session.value("1")) == (["a"], "1")
