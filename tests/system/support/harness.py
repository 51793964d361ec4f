"""Real supervisors in a scratch folder, and a client that holds them to the protocol.

Tests get these through the fixtures in conftest.py. A cell may be sandboxed, so a test shares
nothing with it but a host workspace, and finds its processes with the help of processes.py.
"""
import collections
import contextlib
import itertools
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time

import processes
import sanitizer_reports

ROOT = pathlib.Path(__file__).resolve().parents[3]
BUILD = pathlib.Path(os.environ.get("CELLAR_BUILD", ROOT / "build")).resolve()
SUPERVISOR = BUILD / "bin/supervisor"
CELLAR = BUILD / "bin/cellar"

# Generous, because it is only ever used up by a test that fails.
PATIENCE = 30

CELL_FIELDS = {
    "stdout", "stderr", "omitted", "result", "result_data", "error", "error_lineno", "exit_code",
    "interrupted", "usage", "guards", "run", "generation",
}
CELL_ERRORS = {
    "exception", "exit_status", "timeout", "interrupted", "kernel_died", "out_of_memory",
    "aborted", "blocked_command",
}


def is_sanitized():
    return b"__asan_init" in SUPERVISOR.read_bytes()


def ok(response):
    assert response["ok"] is True, f"failed: {response['error']!r:.2000}"
    return response


def fails(response, code, saying=""):
    """Requires an error with this code, whose message contains `saying`."""
    assert response["ok"] is False, f"succeeded, but should be {code}: {response!r:.500}"
    error = response["error"]
    assert error["code"] == code, f"should be {code}: {error!r:.2000}"
    assert saying in error["message"]
    return response


def wait_until(condition, what):
    """Polls for a state that nothing announces, and returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)
    return value


def encode(frame):
    return json.dumps(frame).encode() + b"\n"


def decode(line):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(line.decode(), parse_constant=refuse)


class Client:
    """One connection. Every frame read is checked: an id gets one response, and nothing after."""

    def __init__(self, path, open_defaults=dict):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.frames = []  # Those that came before the response that was last returned.
        self.last_line = b""
        self._input = self.socket.makefile("rb")
        self._open_defaults = open_defaults
        self._ids = itertools.count(1)
        self._unclaimed = collections.defaultdict(collections.deque)
        self._answered = set()
        self._deferred = b""

    def close(self):
        self._input.close()
        self.socket.close()

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def write(self, frame):
        """Sends bytes as they are, or a dictionary as one line."""
        deferred, self._deferred = self._deferred, b""
        self.socket.sendall(deferred + (frame if isinstance(frame, bytes) else encode(frame)))

    def request(self, kind, /, **fields):
        """Makes a request with a fresh id, without sending it."""
        defaults = self._open_defaults() if kind == "open" else {}
        return {"type": kind, "id": next(self._ids), **defaults, **fields}

    def send(self, kind, /, **fields):
        request = self.request(kind, **fields)
        self.write(request)
        return request["id"]

    def defer(self, kind, /, **fields):
        """Like send(), but in one write with the next request, so that no time passes between."""
        request = self.request(kind, **fields)
        self._deferred += encode(request)
        return request["id"]

    def read(self):
        """The next frame on the socket, or None at its end."""
        self.last_line = self._input.readline()
        if not self.last_line:
            return None
        assert self.last_line.endswith(b"\n"), "the connection ended inside a frame"
        frame = decode(self.last_line)
        assert frame["id"] not in self._answered, f"a frame after its response: {frame!r:.500}"
        if frame["type"] == "response":
            self._check_response(frame)
        return frame

    def _check_response(self, response):
        if response["id"] is not None:
            self._answered.add(response["id"])
        assert response["ok"] is (response["error"] is None)
        if response["error"]:
            assert 0 < len(response["error"]["message"]) <= 10_000
        # A worker's standard error belongs to its cell, so its reports arrive here.
        assert not sanitizer_reports.REPORT.search(response.get("stderr", "")), response["stderr"]

    def frame(self, request_id):
        """The next frame with this id. Others are kept for later."""
        while not self._unclaimed[request_id]:
            frame = self.read()
            assert frame, "the supervisor closed the connection"
            self._unclaimed[frame["id"]].append(frame)
        return self._unclaimed[request_id].popleft()

    def response(self, request_id, on_frame=None):
        frames = []
        while (frame := self.frame(request_id))["type"] != "response":
            frames.append(frame)
            if on_frame:
                on_frame(frame)
        self.frames = frames
        return frame

    def ask(self, kind, /, on_frame=None, **fields):
        return self.response(self.send(kind, **fields), on_frame)

    def sync(self):
        """Returns once the supervisor has read all that was sent.

        Call this between a request and whatever must follow it by another way, such as a signal or
        a second connection.
        """
        ok(self.ask("hello"))

    def streamed(self, name="stdout"):
        """The text streamed before the response that was last returned."""
        streams = (frame for frame in self.frames if frame["type"] == "stream")
        return "".join(frame["text"] for frame in streams if frame["name"] == name)

    def open(self, **fields):
        return Session(self, ok(self.ask("open", **fields)))

    def sessions(self, stopped=False):
        """The live sessions, or else those that are only stored."""
        return {row["session"]: row for row in ok(self.ask("sessions"))["sessions"]
                if (row["state"] == "stopped") == stopped}


class Session:
    def __init__(self, client, opened):
        self.client = client
        self.opened = opened
        self.name = opened["session"]

    def ask(self, kind, /, **fields):
        return self.client.ask(kind, session=self.name, **fields)

    def start(self, code, **fields):
        """Sends a cell, and returns its id for finish()."""
        return self.client.send("execute", session=self.name, code=code, **fields)

    def start_running(self, code, **fields):
        """Like start(), but returns once the cell runs. Its stderr gains a first, empty line."""
        announce = "__import__('os').write(2, b'\\n')\n"
        request_id = self.start(announce + code, stream=True, **fields)
        assert self.client.frame(request_id)["type"] == "stream"
        return request_id

    def finish(self, request_id, on_frame=None):
        response = self.client.response(request_id, on_frame)
        if response["ok"] or response["error"]["code"] in CELL_ERRORS:
            assert not CELL_FIELDS - set(response)
        return response

    def run(self, code, on_frame=None, **fields):
        return self.finish(self.start(code, **fields), on_frame)

    def answer_input(self, frame, text):
        """Ignores a frame that is not an input_request."""
        if frame["type"] == "input_request":
            self.client.write({"type": "input_response", "call": frame["call"], "text": text})

    def value(self, code):
        return ok(self.run(code))["result"]

    def stdout(self, code):
        return ok(self.run(code))["stdout"]


class Supervisor:
    """A `supervisor --listen` process."""

    def __init__(self, argv, home, log_path, **popen):
        self.home = home
        self.socket_path = home / "run/client/supervisor.sock"
        self.open_defaults = dict  # Gives the fields that its clients add to each `open`.
        self._log_path = log_path
        self._clients = []
        self._stopped = False
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **popen)
        self.pid = self.process.pid

    def log(self):
        return self._log_path.read_text(errors="replace")

    def is_serving(self):
        assert self.process.poll() is None, f"the supervisor exited:\n{self.log()}"
        return "serving" in self.log()

    def connect(self):
        self._clients.append(Client(self.socket_path, self.open_defaults))
        return self._clients[-1]

    def open(self, **fields):
        """A session on a connection of its own."""
        return self.connect().open(**fields)

    def descendants(self):
        return processes.descendants(self.pid)

    def peak_mib(self):
        return processes.status_kib(self.pid, "VmHWM") / 1024

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status, which is then the caller's to judge."""
        self._stopped = True
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def clean_up(self):
        self.close_clients()
        status = 0 if self._stopped else self.stop()
        assert status == 0, f"the supervisor ended with status {status}:\n{self.log()}"
        assert not sanitizer_reports.REPORT.search(self.log()), self.log()


def stop_durable_supervisors(folder, how=signal.SIGTERM):
    """Ends the durable supervisors whose sockets are in the test's folder, and counts them."""
    count = 0
    for path in folder.glob("*.sock"):
        # Its peer credentials are those of the supervisor that made the socket, so it is asked.
        # One that does not say is leaving already.
        with contextlib.suppress(OSError, AssertionError), contextlib.closing(Client(path)) as peer:
            peer.socket.settimeout(PATIENCE)
            processes.stop(ok(peer.ask("hello"))["pid"], PATIENCE, how)
            count += 1
    return count


class Lab:
    """A test's private folders and environment, and everything that it starts in them."""

    def __init__(self):
        # Not pytest's tmp_path, which can be too long for a socket's address.
        self.root = pathlib.Path(tempfile.mkdtemp(prefix="cellar-")).resolve()
        self.home = self.root / "home"
        self.workspace = self._folder("work")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "CELLAR"))}
        self.env["HOME"] = str(self._folder("user"))
        self.env["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
        self.env["XDG_RUNTIME_DIR"] = str(self._folder("run"))
        for kind in ("STATE", "CONFIG", "DATA", "CACHE"):
            self.env[f"XDG_{kind}_HOME"] = str(self.root / kind.lower())
        self._reports = self._folder("sanitizer")
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            self.env[name] = f"log_path={self._reports}/report:print_stacktrace=1"
        self._supervisors = []
        self._children = []

    def _folder(self, name):
        (self.root / name).mkdir(mode=0o700)
        return self.root / name

    def write(self, name, content):
        """Makes a file in the workspace."""
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def serve(self, *flags, config=None, python=sys.executable, home=None, through=(), **popen):
        home = home or self.home
        argv = [*through, SUPERVISOR, "--listen", "--home", home, "--python", python, *flags]
        if config is not None:
            (self.root / "cellar.conf").write_text(config)
            argv += ["--config", self.root / "cellar.conf"]
        log_path = self.root / f"supervisor-{len(self._supervisors)}.log"
        supervisor = Supervisor(list(map(str, argv)), home, log_path, **self._options(popen))
        self._supervisors.append(supervisor)
        wait_until(supervisor.is_serving, "the supervisor serves")
        return supervisor

    def _options(self, given):
        return {"env": self.env, "cwd": self.workspace, **given}

    def spawn(self, *argv, **popen):
        """Starts a program in the workspace. It is killed if it outlasts the test."""
        self._children.append(subprocess.Popen(list(map(str, argv)), **self._options(popen)))
        return self._children[-1]

    def run(self, *argv, **options):
        """Runs a program in the workspace, as subprocess.run() does, capturing its text."""
        defaults = {"text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run(list(map(str, argv)), **self._options(defaults | options))

    def cellar(self, *words, **options):
        return self.run(CELLAR, *words, **options)

    def clean_up(self):
        failures = []
        for child in self._children:
            with child:
                child.kill()
        for supervisor in self._supervisors:
            try:
                supervisor.clean_up()
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                failures.append(str(failure))
        # `cellar` leaves a per-user supervisor running on purpose.
        for folder, _, files in os.walk(self.root):
            if "supervisor.sock" in files:
                processes.stop_listener(f"{folder}/supervisor.sock", PATIENCE)
        # A durable supervisor outlives the one that started it.
        for folder, _, _ in os.walk(self.root):
            if folder.endswith("/held"):
                stop_durable_supervisors(pathlib.Path(folder))
        failures += sanitizer_reports.read(self._reports)
        shutil.rmtree(self.root, ignore_errors=True)
        assert not failures, "\n".join(failures)
