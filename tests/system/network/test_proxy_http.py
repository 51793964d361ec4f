"""The proxy program: plain HTTP, its decisions and its limits."""
import hashlib
import os
import socket
import threading

import pytest
import websocket

import harness
import sites
from proxy_program import PROGRAM, Proxy, read_all, read_until

LARGE = os.urandom(1 << 20) * 12


@pytest.fixture
def site():
    with sites.Site() as made:
        yield made


@pytest.fixture
def proxy(lab, site):
    with Proxy(lab, [site.at, f"*.localhost:{site.port}"]) as made:
        yield made


def get(client, url, method="GET", body=None, **headers):
    client.request(method, url, body, headers)
    response = client.getresponse()
    return response.status, response.read()


def until_the_end(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + LARGE)
    handler.close_connection = True


def test_bodies_of_every_framing_pass_on_one_connection(proxy, site):
    site.pages.update({
        "/counted": LARGE, "/open": until_the_end,
        "/chunks": lambda handler: handler.answer_in_chunks([b"a", LARGE]),
        "/same": lambda handler: handler.wfile.write(
            b"HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n"),
        "/sum": lambda handler: handler.answer(hashlib.sha1(handler.body).digest())})
    client = proxy.client()
    assert get(client, f"{site.url}/counted") == (200, LARGE)
    assert get(client, f"{site.url}/counted", "HEAD") == (200, b"")
    assert get(client, f"{site.url}/same") == (304, b"")
    assert get(client, f"{site.url}/chunks") == (200, b"a" + LARGE)
    for body in LARGE, iter([LARGE[:5], LARGE[5:]]):
        assert get(client, f"{site.url}/sum", "PUT", body) == (200, hashlib.sha1(LARGE).digest())
    assert get(client, f"{site.url}/open") == (200, LARGE)
    assert (site.connections, proxy.asked) == (1, [site.at])


def test_each_request_on_a_connection_is_judged(proxy, site):
    with sites.Site() as other:
        client = proxy.client()
        assert get(client, site.url_as("a.localhost") + "?q") == (200, b"42")
        assert get(client, site.url) == (200, b"42")
        status, body = get(client, other.url)
        assert status == 403 and f"--allow-host {other.at}".encode() in body
        assert other.connections == 0
    assert proxy.asked == [f"a.localhost:{site.port}", site.at]
    assert [request.path for request in site.requests] == ["/?q", "/"]
    event = proxy.expect("unlisted")
    assert (event["event"], event["host"], event["port"]) == ("refused", "127.0.0.1", other.port)


def test_pipelined_requests_are_answered_after_a_half_close(proxy, site):
    peer = proxy.connect()
    peer.sendall(f"GET {site.url}/ HTTP/1.1\r\nProxy-Authorization: a\r\n\r\n".encode() * 50)
    peer.shutdown(socket.SHUT_WR)
    assert read_all(peer).count(b"\r\n\r\n42") == 50
    assert set(site.heard("Host")) == {site.at} and set(site.heard("Proxy-Authorization")) == {None}


def test_a_body_may_wait_for_100_continue(proxy, site):
    peer = proxy.connect()
    peer.sendall(f"PUT {site.url}/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
                 .encode())
    assert read_until(peer).startswith(b"HTTP/1.1 100 ")
    peer.sendall(b"hi")
    assert read_until(peer).startswith(b"HTTP/1.1 200 ") and site.requests[0].body == b"hi"


def test_an_upgrade_becomes_a_tunnel(proxy, site):
    site.pages["/"] = sites.websocket_echo
    link = websocket.create_connection(f"ws://{site.at}/", socket=proxy.tunnel(site.at))
    link.send("hello")
    assert link.recv() == "hello"


def test_an_answer_that_is_cut_short_fails(proxy, site):
    def cut(handler):
        handler.answer("part", headers={"Content-Length": 99})
        handler.close_connection = True

    site.pages["/"] = cut
    assert proxy.run("curl", site.url).returncode != 0
    proxy.expect("unreachable", "cut short")


@pytest.mark.parametrize("request_text, status, reason", [
    ("GET {url}/ HTTP/1.1\r\nHost: other.test", 403, "name"),
    ("GET {url}/ HTTP/1.1\r\nHost: {at}\r\nHost: other.test", 400, "protocol"),
    ("GET {url}/ HTTP/1.1\r\nHost : other.test", 400, "protocol"),
    ("PUT {url}/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", 400, "protocol"),
    ("PUT {url}/ HTTP/1.1\r\nTransfer-Encoding: gzip, chunked", 400, "protocol"),
    ("GET / HTTP/1.1\r\nHost: {at}", 400, "protocol"),
    ("GET http://0x7f.1/ HTTP/1.1", 400, "protocol"),
    ("CONNECT a.localhost HTTP/1.1", 400, "protocol"),
    ("what is this", 400, "protocol"),
    pytest.param("GET {url}/ HTTP/1.1\r\nA: " + "a" * (128 << 10), 431, "limit", id="large"),
])
def test_a_bad_request_reaches_nobody(proxy, site, request_text, status, reason):
    answer = proxy.exchange(request_text.format(url=site.url, at=site.at) + "\r\n\r\n")
    assert answer.startswith(f"HTTP/1.1 {status} Cellar: {proxy.expect(reason)['message']}\r\n")
    assert site.connections == 0


def test_a_private_address_must_be_named_with_its_port(lab, site):
    name = f"a.localhost:{site.port}"
    with Proxy(lab, [name, "127.0.0.1"]) as proxy:
        assert f"--allow-host {site.at} too" in proxy.curl(f"http://{name}/")
        proxy.expect("private", name)
        assert site.connections == 0
        proxy.answer["addresses"] = ["127.0.0.1"]
        assert proxy.curl(f"http://{name}/") == "42"


def test_a_server_that_is_down_is_named(lab):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        at = "%s:%d" % closed.getsockname()
        with Proxy(lab, [at]) as proxy:
            assert f"cannot reach {at}: Connection refused" in proxy.curl(f"http://{at}/")
            assert proxy.expect("unreachable")["event"] == "notice"


def test_nothing_is_reached_before_a_yes(lab, site):
    with Proxy(lab, [], answer=None, asks_unlisted=True) as proxy:
        for allows in False, True:
            client = proxy.client()
            client.request("GET", site.url)
            asked = proxy.asks.get(timeout=harness.PATIENCE)
            assert site.connections == 0
            proxy.send("decide", id=asked, allow=allows, remember=allows, message="not\r\nnow")
            assert client.getresponse().status == (200 if allows else 403)
        proxy.expect("denied", "not??now")
        assert proxy.curl(site.url) == "42" and len(proxy.asked) == 2


def test_a_forgotten_decision_is_made_again_for_open_connections(lab, site):
    heard, ended = [], threading.Event()

    def echo(peer):
        try:
            while data := peer.recv(99):
                heard.append(data)
                peer.sendall(data)
        finally:
            ended.set()

    with sites.Server(echo) as server, Proxy(
            lab, [server.at, site.at], answer={"remember": True}) as proxy:
        peer, client = proxy.tunnel(server.at), proxy.client()
        assert get(client, site.url)[0] == 200
        for word in b"1", b"2":
            peer.sendall(word)
            assert peer.recv(9) == word
            proxy.answer = None
            proxy.confirm("forget", "forgotten")
            asked = proxy.asks.get(timeout=harness.PATIENCE)
            if word == b"2":
                peer.sendall(b"3")
            proxy.send("decide", id=asked, allow=word == b"1")
        assert read_all(peer) == b"" and ended.wait(harness.PATIENCE) and heard == [b"1", b"2"]
        proxy.answer = {"allow": False}
        assert get(client, site.url)[0] == 403


def test_many_connections_are_served_at_once(proxy, site):
    together = threading.Barrier(200)
    site.pages["/"] = lambda handler: handler.answer(str(together.wait(harness.PATIENCE)))
    clients = [proxy.client() for _ in range(together.parties)]
    for client in clients:
        client.request("GET", site.url)
    assert {int(client.getresponse().read()) for client in clients} == set(range(len(clients)))


def test_connections_have_a_limit(lab, site):
    with Proxy(lab, [site.at], limits={"connections": 2}) as proxy:
        first, _ = proxy.tunnel(site.at), proxy.tunnel(site.at)
        assert "may have 2 connections" in proxy.curl(site.url)
        proxy.expect("limit")
        first.close()
        harness.wait_until(lambda: proxy.curl(site.url) == "42", "there is room again")


def test_slow_and_idle_connections_are_ended(lab, site):
    with Proxy(lab, [site.at], limits={"head_seconds": 0.05}) as proxy:
        assert proxy.exchange("GET http").startswith("HTTP/1.1 408 ")
        proxy.expect("limit", "0.05 seconds")
    with sites.Server(read_all) as server:
        name, address = f"a.localhost:{server.port}", ("127.128.0.1", server.port)
        with Proxy(lab, [name, server.at], direct=[address],
                   limits={"idle_seconds": 0.05}) as proxy:
            assert read_all(proxy.connect()) == b""
            assert proxy.exchange("\0", address) == ""
            proxy.expect("limit", f"{name} was closed after 0.05 idle seconds")


def test_a_flood_of_refusals_is_counted_with_no_later_event(proxy):
    count = 0
    while not proxy.dropped:
        assert "400" in proxy.exchange("what is this\r\n")
        proxy.close_clients()
        count += 1
    harness.wait_until(lambda: proxy.reports.qsize() + proxy.dropped == count, "all are counted")
    assert proxy.reports.qsize() >= 200


def test_the_program_gives_up_what_it_does_not_need(proxy, site):
    assert proxy.curl(site.url) == "42"
    with open(f"/proc/{proxy.process.pid}/status") as file:
        status = dict(line.split(":\t") for line in file.read().splitlines() if ":\t" in line)
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, "1")
    assert status["Seccomp"] == "2" or harness.is_sanitized()


def test_a_bad_line_ends_the_program_and_is_not_quoted(lab):
    secret = {"name": "A", "value": "hunter2\n", "placeholder": "p" * 16, "hosts": []}
    for line in b"hunter2\n", harness.encode({"op": "start", "secrets": [secret], "authority": {}}):
        done = lab.run(PROGRAM, input=line.decode())
        assert done.returncode == 1 and done.stderr and "hunter2" not in done.stderr
