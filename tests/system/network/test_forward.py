"""`forward`: a session's server, reached from the host."""
import concurrent.futures
import contextlib
import hashlib
import os
import signal
import socket

import pytest
import websocket

import common
import harness
import probes
import sites
from harness import Session, fails, ok, wait_until
from networking import both_kinds, decisions, grant, helpers
from spawning import Spawned
from tool_calls import serve_with_grants, settling

PORT = 8000

# Answers with its name and the digest of all that it was sent, once the client has sent all.
SERVER = """
import hashlib, socket, sys, threading
def serve(peer):
    with peer:
        digest = hashlib.sha256(peer.makefile("rb").read()).hexdigest()
        peer.sendall(f"{sys.argv[1]} {digest}".encode())
family = socket.AF_INET6 if ":" in sys.argv[2] else socket.AF_INET
listener = socket.create_server((sys.argv[2], 8000), family=family, backlog=256)
print("listening")
while True:
    threading.Thread(target=serve, args=[listener.accept()[0]]).start()
"""


def serve_in(session, name="a", address="127.0.0.1"):
    server = Spawned(session, argv=["python3", "-c", SERVER, name, address])
    server.expect("listening")
    return server


def forward(session, port=PORT, **fields):
    return ok(session.ask("forward", port=port, **fields))["host_port"]


def who_answers(port, data=b""):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        name, digest = connection.makefile().read().split()
    assert digest == hashlib.sha256(data).hexdigest()
    return name


def is_turned_away(port):
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", port)) as peer:
        peer.recv(1)
    return True


@both_kinds
def test_it_lasts_from_before_the_server_to_the_sessions_end(supervisor, durable):
    session = supervisor.open(session="a", durable=durable)
    busy = session.start_running(common.ENDLESS)
    port = forward(session)
    assert forward(session) == forward(session, host_port=port) == port
    assert helpers(supervisor, "forward") == [] and is_turned_away(port)
    ok(session.ask("interrupt"))
    session.finish(busy)

    server = serve_in(session, "first")
    assert who_answers(port, os.urandom(20_000_000)) == "first"
    ok(session.ask("restart"))
    assert who_answers(port) == "first"
    ok(server.ask("cancel"))
    ok(session.ask("restart"))
    serve_in(session, "second", "::1")
    with concurrent.futures.ThreadPoolExecutor(50) as pool:
        assert set(pool.map(who_answers, [port] * 100)) == {"second"}

    killed, = helpers(supervisor, "forward")
    os.kill(killed, signal.SIGKILL)
    common.await_gone([killed])
    assert who_answers(port) == "second"
    ok(session.ask("close"))
    wait_until(lambda: not helpers(supervisor, "forward"), "the program has ended")
    assert port not in listeners_of(supervisor)


def listeners_of(supervisor):
    """The TCP ports on which it and its descendants listen on the host, each with its address."""
    inodes = set()
    for pid in [supervisor.pid, *supervisor.descendants()]:
        with contextlib.suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    inodes.add(os.readlink(f"/proc/{pid}/fd/{name}"))
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    return {int(row[1][-4:], 16): row[1][:-5] for row in rows[1:]
            if row[3] == "0A" and f"socket:[{row[9]}]" in inodes}


def test_it_binds_the_loopback_alone_and_a_busy_port_is_an_error(supervisor, session):
    assert {forward(session): "0100007F"} == listeners_of(supervisor)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        fails(session.ask("forward", port=PORT + 1, host_port=taken.getsockname()[1]), "exists",
              "choose another host port")
    for port in 0, 65536:
        fails(session.ask("forward", port=port), "bad_request")
    for port in range(1, 64):
        forward(session, PORT + port)
    fails(session.ask("forward", port=PORT + 64), "limit", "64")


def test_a_port_of_the_proxys_is_not_opened_to_the_host(supervisor):
    session = supervisor.open(
        allow_hosts=["localhost:5001", "*.localhost:5002", "[::1]:5003", "a.localhost:5004"])
    for port in 880, 443:
        fails(session.ask("forward", port=port), "unsupported", "below 1024")
    for port in 5001, 5002, 5003:
        fails(session.ask("forward", port=port), "unsupported", "proxy")
    assert forward(session, 5004)


def test_a_websocket_passes(lab, session):
    lab.write("sites.py", (harness.ROOT / "tests/system/support/sites.py").read_text())
    port = int(session.value("import sites\nsites.Site({'*': sites.websocket_echo}).port"))
    with contextlib.closing(
            websocket.create_connection(f"ws://127.0.0.1:{forward(session, port)}/")) as peer:
        for text in "one", "x" * 100_000:
            peer.send(text)
            assert peer.recv() == text


def test_sharers_have_one_server_and_an_isolated_fork_its_own(lab, monkeypatch):
    supervisor = lab.serve(python="/usr/bin/python3", **common.ordinary_user(lab, monkeypatch))
    client = probes.connect(supervisor)
    parent = client.open()
    fork = Session(client, ok(parent.ask("fork", isolate=True)))
    serve_in(parent, "parent")
    serve_in(fork, "fork")
    ports = [forward(one) for one in (parent, client.open(share=parent.name, kernel="bash"), fork)]
    assert list(map(who_answers, ports)) == ["parent", "parent", "fork"]
    programs = helpers(supervisor, "forward")
    supervisor.stop(signal.SIGKILL)
    common.await_gone(programs)


def test_a_durable_sessions_port_outlasts_the_supervisor(lab, supervisor):
    session = supervisor.open(session="a", durable=True)
    serve_in(session)
    port = forward(session)
    supervisor.stop(signal.SIGKILL)
    assert who_answers(port) == "a"
    assert forward(lab.serve().open(session="a")) == port


def test_with_the_hosts_network_the_port_is_the_hosts_already(client):
    session = client.open(network="host")
    with sites.Server(lambda peer: peer.sendall(b"hello")) as server, socket.socket() as reserved:
        assert forward(session, server.port) == server.port
        # Bound and not listening, the port is kept from others, but not from the supervisor.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        forward(session, server.port, host_port=reserved.getsockname()[1])
        with socket.create_connection(reserved.getsockname()) as connection:
            assert connection.makefile().read() == "hello"


@both_kinds
def test_it_needs_a_grant_and_a_close_ends_the_wait_for_one(lab, durable):
    grant(lab, "network", "ask")
    supervisor = serve_with_grants(lab)
    session = supervisor.open(session="a", durable=durable)
    assert forward(session, on_frame=settling(supervisor, "approve"))
    fails(session.ask("forward", port=1, on_frame=settling(supervisor, "deny")), "denied")
    fails(session.ask("forward", port=2, on_frame=lambda _: ok(session.ask("close"))), "aborted")
    assert ok(common.ask_admin(supervisor, "approvals"))["approvals"] == []
    assert [(row["target"], row["ok"]) for row in decisions(lab)][:2] == [
        ("forward:8000", True), ("forward:1", False)]
