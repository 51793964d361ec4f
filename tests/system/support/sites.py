"""Servers on loopback for a session to reach: HTTP, TLS, raw TCP, git, and a user's own proxy.

Each is a context manager. Cellar takes every name under .localhost for 127.0.0.1 and asks no name
server, so `api.localhost` serves as a host name whose address is private.
"""
import base64
import collections
import contextlib
import hashlib
import http.client
import http.server
import io
import ipaddress
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import urllib.parse
import zipfile

Request = collections.namedtuple("Request", "method path headers body")


class Authority:
    """A certificate authority of the test's own. `certificate` is the file to trust."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.certificate, self._key = self._make("authority", "keyUsage=critical,keyCertSign")

    def _make(self, name, *extensions, signer=()):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", f"/O=Test {name}", "-out", certificate, "-keyout", key, *signer,
             *(word for extension in extensions for word in ("-addext", extension))],
            check=True, capture_output=True)
        return certificate, key

    def server(self, *hosts):
        """What a Site needs as `tls`, to answer for these names and addresses."""
        names = ",".join(("IP:" if _is_address(host) else "DNS:") + host for host in hosts)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self._make(
            "server", f"subjectAltName={names}", "basicConstraints=critical,CA:FALSE",
            signer=("-CA", self.certificate, "-CAkey", self._key)))
        return context


def _is_address(host):
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(host))


class Server(socketserver.ThreadingTCPServer):
    """Calls `serve` with each connection's socket. `at` is its HOST:PORT."""
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, serve, address="127.0.0.1", tls=None, port=0):
        super().__init__((address, port), None)
        self.port = self.server_address[1]
        self.at = f"{address}:{self.port}"
        self.connections = 0
        self._serve, self._tls = serve, tls
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            with self._tls.wrap_socket(request, server_side=True) if self._tls else request as peer:
                self._serve(peer)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    """What a page that is a function gets. `body` is the request's."""
    protocol_version = "HTTP/1.1"

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        while self.rfile.readline().strip():
            pass
        return body

    def answer(self, body=b"", status=200, headers=()):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for header in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer_in_chunks(self, chunks, headers=()):
        self.send_response(200)
        for header in {"Transfer-Encoding": "chunked", **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def do_GET(self):
        self.body = self._read_body()
        self.server.requests.append(Request(self.command, self.path, self.headers, self.body))
        path, pages = urllib.parse.urlsplit(self.path).path, self.server.pages
        page = pages.get(path, pages.get("*"))
        if callable(page):
            page(self)
        elif page is None:
            self.answer("no such page", 404)
        else:
            self.answer(page, headers={"Content-Type": "text/html"} if path.endswith("/") else {})

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class Site(Server):
    """An HTTP server. A page is bytes, text, or a function of a Handler; "*" is any other path."""

    def __init__(self, pages=None, address="127.0.0.1", tls=None, port=0):
        self.pages = {"*": "42"} if pages is None else pages
        self.requests = []
        super().__init__(lambda peer: Handler(peer, (address, 0), self), address, tls, port)
        self.url = f"http{'s' if tls else ''}://{self.at}"

    def url_as(self, host):
        return self.url.replace(self.server_address[0], host)

    def heard(self, header="Authorization"):
        return [request.headers[header] for request in self.requests]


def accept_websocket(handler):
    key = handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    handler.close_connection = True
    handler.wfile.write(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(hashlib.sha1(key.encode()).digest()))


def websocket_echo(handler):
    """A page that sends each WebSocket frame back, up to a closing one."""
    accept_websocket(handler)
    while head := handler.rfile.read(2):
        size = head[1] & 127
        longer = handler.rfile.read({126: 2, 127: 8}.get(size, 0))
        key = handler.rfile.read(4)
        data = handler.rfile.read(int.from_bytes(longer, "big") if longer else size)
        plain = bytes(byte ^ key[i % 4] for i, byte in enumerate(data))
        handler.wfile.write(bytes([head[0], size]) + longer + plain)
        if head[0] & 15 == 8:
            break


def git_pages(folder, credentials=None):
    """Serves the repositories in a folder, perhaps only to "USER:PASSWORD"."""
    def page(handler):
        if credentials and handler.headers["Authorization"] != basic(credentials):
            return handler.answer(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = handler.path.partition("?")
        output = subprocess.run(
            ["git", "http-backend"], input=handler.body, capture_output=True,
            env={"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(folder), "PATH_INFO": path,
                 "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "test", "QUERY_STRING": query,
                 "REQUEST_METHOD": handler.command,
                 "CONTENT_TYPE": handler.headers.get("Content-Type", ""),
                 "HTTP_CONTENT_ENCODING": handler.headers.get("Content-Encoding", "")}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        handler.answer(body, int(headers.pop("Status", "200")[:3]), headers)

    return {"*": page}


def index_pages(name, source):
    """A package index at /simple/, with one wheel of one module."""
    wheel, info, data = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info", io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{name}.py", source)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL",
                         "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return {f"/simple/{name}/": f'<a href="/{wheel}">{wheel}</a>', f"/{wheel}": data.getvalue()}


def basic(credentials):
    return "Basic " + base64.b64encode(credentials.encode()).decode()


def _pass_on(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class UpstreamProxy(Server):
    """A user's own proxy, for HTTP and SOCKS 5, which takes every host for `behind`.

    `asked` has what it was asked for: "CONNECT a:443", "GET http://a/" or "SOCKS a:443".
    """

    def __init__(self, credentials=None, behind="127.0.0.1"):
        self.asked = []
        self._credentials, self._behind = credentials, behind
        super().__init__(self._serve_one)
        user = urllib.parse.quote(credentials, safe=":") + "@" if credentials else ""
        self.url = f"http://{user}{self.at}"

    def _serve_one(self, client):
        with client.makefile("rb", 0) as lines:
            is_socks = client.recv(1, socket.MSG_PEEK) == b"\5"
            route = self._read_socks(client) if is_socks else self._read_http(client, lines)
        if route:
            port, to_client, to_server = route
            with socket.create_connection((self._behind, port)) as server:
                client.sendall(to_client)
                server.sendall(to_server)
                threading.Thread(target=_pass_on, args=(client, server), daemon=True).start()
                _pass_on(server, client)

    def _read_socks(self, client):
        def read(size):
            return client.recv(size, socket.MSG_WAITALL)

        read(read(2)[1])
        client.sendall(b"\5\0")
        kind = read(4)[3]
        host = read(read(1)[0]).decode() if kind == 3 else socket.inet_ntoa(read(4))
        port, = struct.unpack("!H", read(2))
        self.asked.append(f"SOCKS {host}:{port}")
        return port, b"\5\0\0\1" + bytes(6), b""

    def _read_http(self, client, lines):
        first = lines.readline().decode()
        if not first:
            return None
        method, target, version = first.split()
        headers = http.client.parse_headers(lines)
        self.asked.append(f"{method} {target}")
        if self._credentials and headers["Proxy-Authorization"] != basic(self._credentials):
            return client.sendall(b"HTTP/1.1 407 Who is it\r\nContent-Length: 0\r\n\r\n")
        if method == "CONNECT":
            return int(target.rpartition(":")[2]), b"HTTP/1.1 200 OK\r\n\r\n", b""
        url = urllib.parse.urlsplit(target)
        kept = "".join(f"{name}: {value}\r\n" for name, value in headers.items()
                       if not name.lower().startswith(("proxy-", "connection")))
        path = url._replace(scheme="", netloc="").geturl()
        request = f"{method} {path} {version}\r\n{kept}Connection: close\r\n\r\n"
        return url.port or 80, b"", request.encode()
