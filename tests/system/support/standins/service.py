"""What the stand-ins that speak HTTP share: sandboxes, routes and WebSockets."""
import contextlib
import http.server
import json
import os
import pathlib
import re
import secrets
import signal
import socket
import subprocess
import tempfile
import threading
import urllib.parse

import pytest

BOX = pathlib.Path(__file__).with_name("box")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def require_namespaces():
    trial = subprocess.run([BOX, "start", "/var/tmp", "none"], input="", text=True,
                           capture_output=True)
    if "ready" not in trial.stdout:
        pytest.skip(f"a stand-in's sandbox cannot be made here: {trial.stderr}")


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def kill_group(process):
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


class Box:
    def __init__(self, root, has_network):
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="box-", dir=root))
        self._init = subprocess.Popen(
            [BOX, "start", self.folder, "host" if has_network else "none"], **PIPES)
        assert self._init.stdout.readline() == b"ready\n"

    def start(self, argv, **popen):
        return subprocess.Popen([BOX, "enter", str(self._init.pid), *argv], start_new_session=True,
                                **PIPES | popen)

    def close(self):
        self._init.communicate()


class WebSocket:
    def __init__(self, handler, subprotocol=None):
        import wsproto
        self._events, self._socket = wsproto.events, handler.connection
        self._lock = threading.Lock()
        self._protocol = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in handler.headers.items()]
        self._protocol.initiate_upgrade_connection(headers, handler.path)
        next(self._protocol.events())
        self._send(self._events.AcceptConnection(subprotocol))
        handler.close_connection = True
        handler.server.service.websockets.append(self)

    def _send(self, event):
        from wsproto.utilities import LocalProtocolError
        with self._lock, contextlib.suppress(OSError, LocalProtocolError):
            self._socket.sendall(self._protocol.send(event))

    def send(self, data):
        self._send(self._events.BytesMessage(data))

    def close(self):
        self._send(self._events.CloseConnection(1000))

    def cut(self):
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def messages(self):
        message = b""
        with contextlib.suppress(OSError):
            while data := self._socket.recv(1 << 16):
                self._protocol.receive_data(data)
                for event in self._protocol.events():
                    if isinstance(event, self._events.Ping):
                        self._send(event.response())
                    elif isinstance(event, self._events.BytesMessage):
                        message += event.data
                        if event.message_finished:
                            yield message
                            message = b""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def json(self):
        return json.loads(self.body)

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _serve(self):
        url = urllib.parse.urlsplit(self.path)
        self.query, self.body = urllib.parse.parse_qs(url.query), self._read_body()
        if answer := self.server.service.answer(self, f"{self.command} {url.path}"):
            body = json.dumps(answer[1]).encode()
            with contextlib.suppress(OSError):
                self.send_response(answer[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

    do_GET = do_POST = do_DELETE = _serve


class NotFound(Exception):
    pass


class Table(dict):
    def __missing__(self, key):
        raise NotFound(key)


class Service:
    """`routes` maps "METHOD PATH", with * for a component, to a method's name."""

    routes = {}
    creation = None  # the "METHOD PATH" that makes a sandbox
    needs_token = True

    def __init__(self, root):
        require_namespaces()
        self.root = root
        self.token = "token-" + secrets.token_hex(16)
        self.boxes = Table()
        self.websockets = []
        self.created = []  # The bodies of the requests that made something.
        self.asked = []  # "METHOD PATH" of each request
        self._has_created = False
        self._gate = threading.Event()
        self._gate.set()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        in_thread(self._server.serve_forever, 0.01)

    def refusal(self, code, message):
        return code, {"message": message}

    def delay_creation(self):
        """A request to make a sandbox then takes effect only after allow_creation()."""
        self._gate.clear()

    def allow_creation(self):
        self._gate.set()

    def was_asked_to_create(self):
        return self.creation in self.asked

    def was_asked_to_delete(self):
        return any(line.startswith("DELETE") for line in self.asked)

    def has_created(self):
        return self._has_created

    def answer(self, request, line):
        self.asked.append(line)
        if line == self.creation:
            self._gate.wait()
        answer = self._route(request, line)
        self._has_created |= line == self.creation
        return answer

    def _route(self, request, line):
        given = request.headers["Authorization"]
        if self.needs_token and given != f"Bearer {self.token}":
            return self.refusal(401, f"{given} is not valid")  # so that a leak would show
        for route, name in self.routes.items():
            if match := re.fullmatch(route.replace("*", "([^/]+)"), line):
                try:
                    return getattr(self, name)(request, *match.groups())
                except NotFound as missing:
                    return self.refusal(404, f"{missing} not found")
        return self.refusal(404, f"there is no {line}")

    def sandboxes(self):
        return list(self.boxes)

    def cut_links(self):
        while self.websockets:
            self.websockets.pop().cut()

    def close(self):
        self.allow_creation()
        self.cut_links()
        self._server.shutdown()
        self._server.server_close()
        while self.boxes:
            self.boxes.popitem()[1].close()
