"""The proxy program: tunnels, direct connections, names, and the user's own proxy."""
import contextlib
import ctypes
import fcntl
import queue
import socket
import ssl
import struct

import pytest

import harness
import sites
from proxy_program import Proxy, placeholder, read_all, read_until


@pytest.fixture
def site(authority):
    with sites.Site(tls=authority.server("a.localhost", "127.0.0.1")) as made:
        yield made


@pytest.fixture
def own_network():
    """Puts the test in a network with only a loopback, where any port can be had."""
    libc, new_network, set_flags, is_up = ctypes.CDLL(None), 0x40000000, 0x8914, 1
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(new_network) != 0:
            pytest.skip("a network namespace needs root")
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", is_up))
            yield
        finally:
            assert libc.setns(before.fileno(), new_network) == 0


def client_hello(name):
    written = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
    return written.read()


def in_small_records(hello):
    pieces = [hello[at:at + 7] for at in range(5, len(hello), 7)]
    return [hello[:3] + struct.pack("!H", len(piece)) + piece for piece in pieces]


def look_up(proxy, name, kind=1):
    """The answer's code, and its address if it has one."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        head = struct.pack("!6H", 7, 256, 1, 0, 0, 0)
        client.sendto(head + labels + struct.pack("!xHH", kind, 1), proxy.name_server)
        answer = client.recv(512)
    return answer[3] & 15, socket.inet_ntoa(answer[-4:]) if answer[7] else None


def greet_and_echo(peer):
    peer.sendall(b"hello\n")
    peer.sendall(read_all(peer))


def test_https_passes_untouched(lab, authority, site):
    with Proxy(lab, [site.at, f"a.localhost:{site.port}"]) as proxy:
        for url in site.url, site.url_as("A.localhost."):
            assert proxy.curl("--cacert", authority.certificate, url) == "42"
        answer, other = proxy.curl("-v", site.url_as("b.localhost")), f"b.localhost:{site.port}"
    assert f"403 Cellar: {other} is not an allowed host; to allow it, give --allow-host" in answer


def test_a_whole_https_url_is_fetched_in_tls(lab, authority, site):
    with Proxy(lab, [site.at], variables=[f"SSL_CERT_FILE={authority.certificate}"]) as proxy:
        assert proxy.exchange(f"GET {site.url}/ HTTP/1.0\r\n\r\n").endswith("\r\n\r\n42")


@pytest.mark.parametrize("name, saying", [
    ("a.localhost", None), ("b.localhost", "names b.localhost in TLS"), (None, "names no host")])
def test_a_hello_must_name_the_host_however_it_is_cut_up(lab, name, saying):
    with sites.Server(greet_and_echo) as server, Proxy(
            lab, [server.at, f"*.localhost:{server.port}"]) as proxy:
        hello = client_hello(name)
        for pieces in [hello], in_small_records(hello):
            peer = proxy.tunnel(f"a.localhost:{server.port}")
            assert read_until(peer, b"\n") == b"hello\n"
            for piece in pieces:
                peer.sendall(piece)
            peer.shutdown(socket.SHUT_WR) if not saying else proxy.expect("name", saying)
            assert read_all(peer) == (b"\x15\3\3\0\2\2\x31" if saying else b"".join(pieces))


@pytest.mark.parametrize("text", [b"", b"PING", b"GET key\r\n", b"GET", b"SSH-2.0-x\r\n"])
def test_other_protocols_pass_with_the_server_first(lab, text):
    with sites.Server(greet_and_echo) as server, Proxy(lab, [server.at]) as proxy:
        peer = proxy.tunnel(server.at)
        assert read_until(peer, b"\n") == b"hello\n"
        peer.sendall(text)
        peer.shutdown(socket.SHUT_WR)
        assert read_all(peer) == text


def test_a_server_that_closes_its_half_first_still_gets_the_clients_data(lab):
    heard = queue.Queue()

    def serve(peer):
        peer.sendall(b"hi")
        peer.shutdown(socket.SHUT_WR)
        heard.put(read_all(peer))

    with sites.Server(serve) as server, Proxy(lab, [server.at]) as proxy:
        peer = proxy.tunnel(server.at)
        assert read_all(peer) == b"hi"
        peer.sendall(b"\0upload")
        peer.shutdown(socket.SHUT_WR)
        assert heard.get(timeout=harness.PATIENCE) == b"\0upload"


def test_http_in_a_tunnel_must_name_the_host(lab):
    with sites.Site() as site, Proxy(lab, [site.at]) as proxy:
        assert proxy.curl("-p", "-H", "Host: a.localhost", site.url) == "42"
        assert "names b.test" in proxy.curl("-p", "-H", "Host: b.test", site.url)
        assert len(site.requests) == 1


def test_a_name_leads_a_direct_connection_to_its_host(lab):
    with sites.Site() as site:
        rules = [site.at, f"a.localhost:{site.port}", f"*.b.localhost:{site.port}"]
        with Proxy(lab, rules) as proxy:
            places = {name: (look_up(proxy, name)[1], site.port)
                      for name in ("a.localhost", "c.b.localhost", "other.test")}
            assert look_up(proxy, "a.localhost", kind=28) == (0, None)
            assert look_up(proxy, "no name") == (3, None)
        with Proxy(lab, rules, direct=places.values()) as proxy:
            assert "look the name up again" in proxy.exchange(
                "GET / HTTP/1.0\r\n\r\n", places["other.test"])
            proxy.expect("name")
            for name, place in places.items():
                assert look_up(proxy, name.upper()) == (0, place[0])
                answer = proxy.exchange(f"GET / HTTP/1.0\r\nHost: {name}\r\n\r\n", place)
                assert answer.endswith(f"{name}:{site.port}\n" if name == "other.test" else "42")
            assert proxy.expect("unlisted")["host"] == "other.test"
            with pytest.raises(ssl.SSLError, match="ACCESS_DENIED"):
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(
                    proxy.connect(places["other.test"]), server_hostname="other.test")


def test_the_users_proxy_is_used_with_its_password(lab, authority, site):
    with sites.Site() as plain, sites.UpstreamProxy("me:p@ss") as upstream:
        rules = [site.at, plain.at, f"*.localhost:{site.port}", f"*.localhost:{plain.port}"]
        variables = [f"https_proxy={upstream.url}", f"HTTP_PROXY={upstream.url}",
                     "no_proxy=10.0.0.0/8, .b.localhost"]
        with Proxy(lab, rules, variables=variables) as proxy:
            for url in (site.url_as("a.localhost"), plain.url_as("ab.localhost"),
                        plain.url_as("c.b.localhost"), plain.url):
                assert proxy.curl("--cacert", authority.certificate, url) == "42"
        assert upstream.asked == [f"CONNECT a.localhost:{site.port}",
                                  f"GET http://ab.localhost:{plain.port}/"]


def test_the_password_is_masked_if_the_users_proxy_quotes_a_request(lab, site):
    def quote(peer):
        head = read_until(peer)
        peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))

    named = f"a.localhost:{site.port}"
    with sites.Server(quote) as upstream, Proxy(
            lab, [site.at, named],
            variables=[f"http_proxy=http://me:hunter2@{upstream.at}"]) as proxy:
        peer = proxy.connect()
        peer.sendall(f"TRACE http://{named}/ HTTP/1.1\r\nConnection: close\r\n\r\n".encode())
        assert b"\r\nProxy-Authorization: " + b"*" * 22 + b"\r\n" in read_all(peer)


def test_a_socks_proxy_loses_nothing_that_the_server_says_first(lab):
    with sites.Server(greet_and_echo) as server, sites.UpstreamProxy() as upstream:
        name = f"a.localhost:{server.port}"
        variables = [f"all_proxy=socks5h://{upstream.at}"]
        with Proxy(lab, [name, server.at], variables=variables) as proxy:
            assert read_until(proxy.tunnel(name), b"\n") == b"hello\n"
        assert upstream.asked == [f"SOCKS {name}"]


@pytest.mark.parametrize("value, is_named, reason, saying", [
    ("http://me:hunter2@{}", True, "unreachable", "407"),
    ("ftp://me:hunter2@{}", True, "unreachable", "all_proxy is not the URL"),
    ("http://me:p@{}", False, "private", "127.0.0.1"),
])
def test_a_failure_with_the_users_proxy_is_explained(lab, value, is_named, reason, saying):
    with sites.Site() as site, sites.UpstreamProxy("me:p") as upstream:
        rules = [f"a.localhost:{site.port}", *[site.at] * is_named]
        with Proxy(lab, rules, variables=["all_proxy=" + value.format(upstream.at)]) as proxy:
            for flags in [], ["-p"]:
                answer = proxy.curl(*flags, "-v", site.url_as("a.localhost"))
                assert proxy.expect(reason, saying)["message"] in answer and "hunter2" not in answer
        assert site.connections == 0


def test_a_name_that_means_nothing_here_is_left_to_the_users_proxy(lab, own_network):
    with sites.Site(port=80), sites.UpstreamProxy() as upstream:
        with Proxy(lab, ["a.test"], variables=[f"http_proxy={upstream.url}"]) as proxy:
            assert proxy.curl("http://a.test/") == proxy.curl("-p", "http://a.test/") == "42"
            assert "resolve host: a.test" in proxy.curl("-v", "https://a.test/")
        assert upstream.asked == ["GET http://a.test/"] * 2


def test_the_web_ports_carry_only_what_can_be_checked(lab, own_network):
    with sites.Server(greet_and_echo, port=443), Proxy(lab, ["127.0.0.1"]) as proxy:
        for port in 80, 443:
            proxy.tunnel(f"127.0.0.1:{port}").sendall(b"PRI * HTTP/2.0\r\n\r\n")
            assert proxy.expect("protocol")["port"] == port
        peer = proxy.tunnel("127.0.0.1:443")
        peer.sendall(b"SSH-2.0-x\r\n")
        peer.shutdown(socket.SHUT_WR)
        assert read_all(peer) == b"hello\nSSH-2.0-x\r\n"


def test_a_secret_is_not_sent_in_the_clear_to_a_web_port(lab, own_network):
    with sites.Site(port=80) as site, Proxy(lab, [], {"A": ("hunter2", ["127.0.0.1"])}) as proxy:
        assert proxy.curl("-H", f"Authorization: {placeholder('A')}", site.url) == "42"
        proxy.expect("placeholder", "use https")
        assert site.heard() == [placeholder("A")]


def test_a_port_with_no_listener_is_reported(lab, own_network):
    with Proxy(lab, ["a.test"], sees_resets=True) as proxy:
        with socket.socket() as client, pytest.raises(ConnectionRefusedError):
            client.settimeout(harness.PATIENCE)
            client.connect((look_up(proxy, "a.test")[1], 5432))
        proxy.confirm("sync", "synced")
        assert proxy.reports.qsize() == 1
        proxy.expect("unlisted", "--allow-host a.test:5432")
