"""The proxy program: secrets in requests, masked echoes, and the sandbox's authority."""
import base64
import gzip
import json
import socket
import ssl
import sys
import threading
import urllib.parse

import pytest
import websocket

import harness
import sites
from proxy_program import Proxy, make_authority, placeholder, read_all, read_until

VALUE = "s3cr+t/value?>~ 1"
TOKEN = placeholder("TOKEN")
BEARER = f"Authorization: Bearer {TOKEN}"
MASK = "*" * len(VALUE)
# Where a client that ignores the variables finds the first host.
DIRECT = "127.128.0.1"


@pytest.fixture
def api(authority):
    with sites.Site(tls=authority.server("a.api.localhost", "127.0.0.1")) as made:
        made.named = made.url_as("a.api.localhost")
        yield made


@pytest.fixture
def proxy(lab, authority, api):
    with Proxy(lab, [f"a.api.localhost:{api.port}"],
               {"TOKEN": (VALUE, [api.at, f"*.api.localhost:{api.port}"])},
               [f"SSL_CERT_FILE={authority.certificate}"], [(DIRECT, api.port)]) as made:
        yield made


def secure(proxy, api, name="a.api.localhost"):
    context = ssl.create_default_context(cafile=proxy.bundle)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context.wrap_socket(proxy.tunnel(f"{name}:{api.port}"), server_hostname=name)


def test_the_value_goes_into_headers_and_basic_credentials(proxy, api):
    assert proxy.curl("-H", BEARER, "-H", f"Key: {TOKEN},{TOKEN}", api.named, api.url) == "4242"
    assert proxy.curl("-u", f"me:{TOKEN}", api.named) == "42"
    assert api.heard() == [f"Bearer {VALUE}"] * 2 + [sites.basic(f"me:{VALUE}")]
    assert api.heard("Key")[0] == f"{VALUE},{VALUE}"


@pytest.mark.parametrize("name", ["a.api.localhost", "127.0.0.1"])
def test_certificates_pass_strict_checks(proxy, api, name):
    with secure(proxy, api, name) as peer:
        peer.sendall(f"GET / HTTP/1.0\r\n{BEARER}\r\n\r\n".encode())
        assert read_all(peer).endswith(b"42") and api.heard() == [f"Bearer {VALUE}"]


def test_git_clones_with_a_placeholder(lab, proxy, api):
    lab.run("git", "init", "-q", "origin", check=True)
    lab.run("git", "-C", "origin", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm",
            "first", "--allow-empty", check=True)
    api.pages = sites.git_pages(lab.workspace, f"me:{VALUE}")
    for folder, url in enumerate([api.named, api.url]):
        done = proxy.run("git", "clone", url.replace("//", f"//me:{TOKEN}@") + "/origin", folder)
        assert done.returncode == 0, done.stderr
        assert "first" in lab.run("git", "-C", folder, "log").stdout


def test_pip_downloads_with_a_placeholder(lab, proxy, api):
    api.pages = sites.index_pages("thing", "")
    done = proxy.run(sys.executable, "-m", "pip", "download", "thing",
                     "-i", api.named.replace("//", f"//me:{TOKEN}@") + "/simple",
                     PIP_CONFIG_FILE="/dev/null", PIP_DISABLE_PIP_VERSION_CHECK="1")
    assert done.returncode == 0, done.stderr
    assert set(api.heard()) == {sites.basic(f"me:{VALUE}")}


def test_node_connects_directly(proxy, api):
    done = proxy.run("node", "-e", f"""
        const lookup = dns.lookup;
        dns.lookup = (name, ...rest) => lookup("{DIRECT}", ...rest);
        fetch("{api.named}", {{headers: {{authorization: "{TOKEN}"}}}})
            .then(response => response.text()).then(console.log)""")
    assert (done.stdout, api.heard()) == ("42\n", [VALUE]), done.stderr


def test_a_placeholder_that_stays_is_reported(lab):
    with sites.Site() as api, sites.Site() as other, Proxy(
            lab, [other.at], {"TOKEN": (VALUE, [api.at])}) as proxy:
        proxy.curl("-u", f"me:{TOKEN}", other.url)
        proxy.expect("placeholder", f"--secret TOKEN@{other.at}")
        for words in [f"{api.url}/?key={TOKEN}"], ["-d", TOKEN, api.url]:
            proxy.curl("-H", BEARER, *words)
            proxy.expect("placeholder", "only into headers")
        assert other.heard() == [sites.basic(f"me:{TOKEN}")]
        assert api.heard() == [f"Bearer {VALUE}"] * 2
        assert (api.requests[0].path, api.requests[1].body) == (f"/?key={TOKEN}", TOKEN.encode())


def test_the_real_server_must_prove_its_name(lab, proxy, api):
    assert "hostname mismatch" in proxy.curl("-H", BEARER, api.url_as("b.api.localhost"))
    proxy.expect("certificate")
    with Proxy(lab, [], {"TOKEN": (VALUE, [api.at])}) as distrustful:
        assert "SSL_CERT_FILE" in distrustful.curl("-H", BEARER, api.url)
        distrustful.expect("certificate")
    assert api.requests == []


def test_a_request_in_tls_must_name_the_host(proxy, api):
    assert "names b.api" in proxy.curl("-H", BEARER, "-H", "Host: b.api.localhost", api.named)
    assert api.requests == []


def test_a_client_that_cannot_be_served_is_reported(proxy, authority, api):
    assert "certificate" in proxy.curl("--cacert", authority.certificate, api.named)
    proxy.expect("untrusted", "$SSL_CERT_FILE")
    context = ssl.create_default_context(cafile=proxy.bundle)
    context.set_alpn_protocols(["h2"])
    with pytest.raises(ssl.SSLError):
        context.wrap_socket(proxy.tunnel(api.at), server_hostname="127.0.0.1")
    proxy.expect("protocol", "gRPC")
    proxy.tunnel(api.at).sendall(b"\0\0\0\x08")
    proxy.expect("protocol", "only HTTP/1 and HTTPS")


def test_echoes_are_masked_in_place(proxy, api):
    forms = [VALUE, urllib.parse.quote(VALUE, safe=""), urllib.parse.quote_plus(VALUE, safe="/"),
             json.dumps(VALUE)[1:-1].replace("/", "\\/").replace(">", "\\u003e")]
    text = "\n".join(forms).encode()
    api.pages = {
        "/whole": lambda handler: handler.answer(text, headers={"Echo": f"a{VALUE}b"}),
        "/bytes": lambda handler: handler.answer_in_chunks([bytes([byte]) for byte in text]),
        "/basic": lambda handler: handler.answer(handler.headers["Authorization"])}
    masked = "\n".join("*" * len(form) for form in forms)
    answer = proxy.curl("-i", f"{api.named}/whole")
    assert f"Echo: a{MASK}b\n" in answer and answer.endswith("\n\n" + masked)
    proxy.expect("masked")
    assert proxy.curl(f"{api.named}/bytes") == masked
    for user in "a", "ab", "abc":
        echo = proxy.curl("-u", f"{user}:{TOKEN}", f"{api.named}/basic")
        assert echo.count("*") >= len(base64.b64encode(VALUE.encode())) - 4


def test_events_are_not_held_back(proxy, api):
    seen = threading.Event()

    def events():
        yield b"data: " + VALUE[:5].encode()
        yield VALUE[5:].encode() + b"\n\n"
        seen.wait()

    api.pages["/"] = lambda handler: handler.answer_in_chunks(events())
    with secure(proxy, api) as peer:
        peer.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert read_until(peer, b"\n\n").endswith(MASK.encode() + b"\n\n")
        seen.set()


def test_large_bodies_pass_both_ways(lab, proxy, api):
    text = "".join(f"{number} {VALUE[:number % len(VALUE)]}\n" for number in range(400_000))
    api.pages["/"] = lambda handler: handler.answer(handler.body + VALUE.encode())
    assert proxy.curl("--data-binary", f"@{lab.write('body', text)}", api.named) == text + MASK


def test_a_compressed_answer_is_refused(proxy, api):
    api.pages["/"] = lambda handler: handler.answer(
        gzip.compress(VALUE.encode()), headers={"Content-Encoding": "gzip"})
    assert "cannot be searched" in proxy.curl("--compressed", api.named)
    assert api.heard("Accept-Encoding") == ["identity"]
    proxy.expect("encoding")


def test_a_websocket_works_and_is_masked(proxy, api):
    api.pages["/"] = sites.websocket_echo
    link = websocket.create_connection(
        api.named.replace("https", "wss"), socket=secure(proxy, api),
        header=[BEARER, "Sec-WebSocket-Extensions: permessage-deflate"])
    assert (api.heard(), api.heard("Sec-WebSocket-Extensions")) == ([f"Bearer {VALUE}"], [None])
    for text in "", "s3", "a" * 70_000 + VALUE:
        link.send(text)
        assert link.recv() == text.replace(VALUE, MASK)
    link.send_frame(websocket.ABNF.create_frame(VALUE[:6], websocket.ABNF.OPCODE_TEXT, fin=0))
    link.send_frame(websocket.ABNF.create_frame(VALUE[6:], websocket.ABNF.OPCODE_CONT))
    assert link.recv() == MASK
    link.ping(VALUE)
    assert link.recv_frame().data == MASK.encode()
    link.close()


def test_a_server_that_has_closed_is_reached_again(proxy, api):
    closed = threading.Event()

    def once(handler):
        handler.answer("42")
        handler.connection.shutdown(socket.SHUT_WR)
        read_all(handler.connection)
        closed.set()

    api.pages["/once"] = once
    with secure(proxy, api) as peer:
        for path in "/once", "/":
            peer.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
            read_until(peer, b"\r\n\r\n42")
            assert closed.wait(harness.PATIENCE)
    assert api.connections == 2


def test_the_bundle_has_certificates_and_nothing_else(lab, authority):
    theirs = authority.certificate.read_text()
    both = lab.write("both.pem", (authority.folder / "authority.key").read_text() + theirs)
    made = make_authority(lab, ["*.example.org", "[2001:db8::1]:8"], [
        f"SSL_CERT_FILE={both}", f"SSL_CERT_DIR={authority.folder}", "PIP_CERT=/dev/zero"])
    assert made["bundle"] == made["certificate"] + theirs
    text = lab.run("openssl", "x509", "-noout", "-text", input=made["bundle"]).stdout
    assert "DNS:example.org" in text and "IP:2001:DB8:0:0:0:0:0:1/FFFF" in text
    assert make_authority(lab, [])["bundle"].count("BEGIN CERTIFICATE") > 10
