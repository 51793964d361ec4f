"""`flow` pauses some of a connection's requests, and `abandon` gives one up."""
import socket

from harness import encode, fails, ok


def send(client, name, **fields):
    client.write(encode({"type": "execute", "id": name, **fields}))


def test_only_requests_with_the_prefix_wait(client):
    first, second = client.open(), client.open()
    ok(client.ask("flow", prefix="slow:", paused=True))
    send(client, "slow:1", session=first.name, code="1")
    send(client, "quick:1", session=second.name, code="2")
    assert ok(client.read())["id"] == "quick:1"
    assert ok(client.ask("runs", session=first.name))["runs"] == []
    ok(client.ask("flow", prefix="slow:", paused=False))
    assert ok(client.response("slow:1"))["result"] == "1"


def test_a_pause_ends_with_the_clients_input(client):
    session = client.open()
    ok(client.ask("flow", prefix="slow:", paused=True))
    send(client, "slow:1", session=session.name, code="1")
    client.socket.shutdown(socket.SHUT_WR)
    assert ok(client.response("slow:1"))["result"] == "1"


def test_the_number_of_pauses_is_limited(client):
    for number in range(4096):
        ok(client.ask("flow", prefix=f"{number}:", paused=True))
    ok(client.ask("flow", prefix="0:", paused=True))
    fails(client.ask("flow", prefix="more", paused=True), "limit", "4096")
    ok(client.ask("flow", prefix="0:", paused=False))
    ok(client.ask("flow", prefix="more", paused=True))


def test_an_abandoned_request_ends_as_if_its_connection_had(client):
    session = client.open()
    for name in "1:1", "1:10":
        send(client, name, session=session.name, code="input()", run=name[2:], pipe=True)
    ok(client.ask("abandon", request="none"))
    ok(client.ask("abandon", request="1:1"))
    fails(client.response("1:1"), "exception", "EOF")
    ok(session.ask("send", run="10", text="a\n"))
    assert ok(client.response("1:10"))["result"] == "'a'"
