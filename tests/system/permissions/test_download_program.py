"""lib/cellar/download, driven as the supervisor drives it, against servers on loopback."""
import base64
import contextlib
import http.server
import json
import os
import ssl
import subprocess
import threading

import pytest

import harness
import sites
from harness import fails, ok

PROGRAM = harness.BUILD / "lib/cellar/download"
BODY = bytes(range(256)) * 1000
WHOLE = {"Content-Length": len(BODY)}
PAGES = {
    "/file": (200, WHOLE, BODY),
    "/unmeasured": (200, {}, BODY),
    "/empty": (200, {}, b""),
    "/cut": (200, WHOLE, BODY[:1000]),
    "/stalled": (200, WHOLE, BODY[:1000]),
    "/part": (206, WHOLE, BODY),
    "/missing": (404, WHOLE, BODY),
    "/old/moved": (302, {"Location": "../file"}, b"moved"),
    "/nowhere": (302, {}, b""),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        status, headers, body = PAGES[self.path]
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        with contextlib.suppress(OSError):
            self.end_headers()
            self.wfile.write(body)
            if self.path == "/stalled":
                self.rfile.read()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as made:
        yield made


def request(lab, op, url, **fields):
    return json.dumps({"op": op, "url": url, "root": str(lab.workspace), "path": "f", "seconds": 30,
                       "addresses": ["127.0.0.1"], "max_bytes": len(BODY), **fields})


def ask(lab, op, url, **fields):
    return json.loads(lab.run(PROGRAM, input=request(lab, op, url, **fields), check=True).stdout)


@pytest.mark.parametrize("given, url, host", [
    ("HTTPS://me:hunter2@Example.ORG.:443/a/../B?c", "https://example.org./B?c", "example.org"),
    ("http://token@example.org:8080", "http://example.org:8080/", "example.org"),
    ("http://example.org#@example.com/", "http://example.org/#@example.com/", "example.org"),
    ("http://ex%41mple.org/", "http://example.org/", "example.org"),
    ("http://[0:0::1]:81/", "http://[::1]:81/", "::1"),
    ("http://0x7f.1/", "http://127.0.0.1/", "127.0.0.1"),
])
def test_urls_are_normalised_and_lose_their_credentials(lab, given, url, host):
    assert ask(lab, "parse", given) == {"ok": True, "url": url, "host": host}


def test_a_host_is_judged_in_ascii_or_not_at_all(lab):
    for name, host in {"ｅxample.org": "example.org", "bücher.test": "xn--bcher-kva.test"}.items():
        answer = ask(lab, "parse", f"http://{name}/")
        assert not answer["ok"] or answer["host"] == host


def test_bad_urls_are_refused_without_being_quoted(lab):
    for url in ("ftp://me:hunter2@example.org/", "file:///hunter2", "me:hunter2@example.org", "",
                "http://me:hunter2@", "http://me:hunter2/@example.org", "http://a..b/hunter2",
                "http://me:hunter2@example.org/\r\nX: y", "http://a/" + "hunter2" * 3000):
        assert "hunter2" not in str(fails(ask(lab, "parse", url), "tool_failed"))
    fails(ask(lab, "fetch", lab.write("own", "x").as_uri()), "tool_failed", "http")


@pytest.mark.parametrize("page", ["/file", "/unmeasured", "/empty"])
def test_a_file_arrives_whole(lab, server, page):
    body = PAGES[page][2]
    assert ok(ask(lab, "fetch", server.url + page, path="a/f"))["result"] == {"bytes": len(body)}
    assert (lab.workspace / "a/f").read_bytes() == body


@pytest.mark.parametrize("page, fields, code, saying", [
    ("/missing", {}, "tool_failed", "404"),
    ("/part", {}, "tool_failed", "206"),
    ("/nowhere", {}, "tool_failed", "302"),
    ("/cut", {}, "tool_failed", "cannot download"),
    ("/file", {"max_bytes": len(BODY) - 1}, "limit", "bytes"),
    ("/unmeasured", {"max_bytes": len(BODY) - 1}, "limit", "bytes"),
    ("/stalled", {"seconds": 0.2}, "limit", "seconds"),
    ("/file", {"path": "."}, "tool_failed", "Is a directory"),
    ("/file", {"path": "../f"}, "tool_failed", "leads out"),
])
def test_a_failure_leaves_the_old_file(lab, server, page, fields, code, saying):
    old = lab.write("f", "mine")
    url = server.url.replace("//", "//me:hunter2@") + page
    assert "hunter2" not in str(fails(ask(lab, "fetch", url, **fields), code, saying))
    assert (os.listdir(lab.workspace), old.read_text()) == (["f"], "mine")


def test_nothing_shows_midway_or_after_a_kill(lab, server):
    def has_draft():
        with contextlib.suppress(FileNotFoundError):
            return any(os.readlink(fd).startswith(f"{lab.workspace}/")
                       for fd in os.scandir(f"/proc/{child.pid}/fd"))

    child = lab.spawn(PROGRAM, stdin=subprocess.PIPE, text=True)
    with child.stdin:
        child.stdin.write(request(lab, "fetch", server.url + "/stalled"))
    harness.wait_until(has_draft, "the download has begun")
    assert os.listdir(lab.workspace) == []
    child.kill()
    child.wait()
    assert os.listdir(lab.workspace) == []


def test_a_redirect_is_given_and_not_followed(lab, server):
    answer = ask(lab, "fetch", server.url + "/old/moved", path="a/f")
    assert answer == {"ok": True, "redirect": server.url + "/file"}
    assert (len(server.requests), os.listdir(lab.workspace)) == (1, [])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_loopback_is_forbidden_unless_its_address_is_named(lab, server, host):
    url = f"http://{host}:{server.server_port}/file"
    fails(ask(lab, "fetch", url, addresses=["localhost"]), "forbidden", "not a public address")
    assert server.requests == []
    if "[" not in host:  # The machine may have no IPv6.
        ok(ask(lab, "fetch", url))


def test_the_users_proxy_is_used_for_allowed_addresses_only(lab, server):
    url = server.url.replace("127.0.0.1", "a.localhost") + "/file"
    with sites.UpstreamProxy("me:hunter2") as proxy:
        variables = [f"http_proxy={proxy.url}"]
        fails(ask(lab, "fetch", url, variables=variables, addresses=[]), "forbidden", "127.0.0.1")
        ok(ask(lab, "fetch", url, variables=[*variables, "no_proxy=localhost"]))
        assert proxy.asked == []
        ok(ask(lab, "fetch", url, variables=variables))
        assert (lab.workspace / "f").read_bytes() == BODY
        lab.env.update(http_proxy=proxy.url.replace("me:", "you:"), no_proxy="", NO_PROXY="")
        assert "hunter2" not in str(fails(ask(lab, "fetch", url), "tool_failed", proxy.at))
        assert proxy.asked == [f"GET {url}"] * 2


def test_loopback_needs_no_proxy_and_netrc_is_ignored(lab, server):
    (lab.root / "user/.netrc").write_text("default login me password other\n")
    with serving() as proxy:
        lab.env.update(http_proxy=proxy.url, all_proxy=proxy.url, no_proxy="", NO_PROXY="")
        ok(ask(lab, "fetch", server.url + "/file"))
        ok(ask(lab, "fetch", server.url.replace("//", "//me:hunter2@") + "/file"))
    assert proxy.requests == []
    assert [each["Authorization"] for each in server.requests] == [
        None, "Basic " + base64.b64encode(b"me:hunter2").decode()]


def test_tls_is_verified(lab):
    certificate, key = lab.root / "certificate", lab.root / "key"
    lab.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
            "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key,
            check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as server:
        url = server.url + "/file"
        fails(ask(lab, "fetch", url), "tool_failed", "certificate")
        lab.env["SSL_CERT_FILE"] = str(certificate)
        fails(ask(lab, "fetch", url.replace("127.0.0.1", "localhost")), "tool_failed", "name")
        assert server.requests == []
        ok(ask(lab, "fetch", url))
