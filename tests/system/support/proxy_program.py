"""lib/cellar/proxy, driven as the supervisor drives it, with listeners on loopback."""
import contextlib
import http.client
import json
import queue
import socket
import subprocess
import sys
import threading

import harness

PROGRAM = harness.BUILD / "lib/cellar/proxy"

# Moves the listeners to the numbers that the program expects.
LAUNCHER = """
import fcntl, os, sys
copies = [fcntl.fcntl(int(fd), fcntl.F_DUPFD_CLOEXEC, 99) for fd in sys.argv[2:]]
for number, fd in enumerate(copies, 3):
    os.dup2(fd, number)
os.execv(sys.argv[1], sys.argv[1:2])
"""


def placeholder(name):
    return f"cellar-placeholder-{name}"


def make_authority(lab, hosts, variables=()):
    request = json.dumps({"op": "make", "hosts": hosts, "variables": list(variables)})
    return harness.ok(json.loads(lab.run(PROGRAM, "authority", input=request, check=True).stdout))


def read_all(peer):
    """What arrives up to an end or a reset."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := peer.recv(65536):
            data += more
    return data


def read_until(peer, end=b"\r\n\r\n"):
    data = b""
    while not data.endswith(end):
        data += (byte := peer.recv(1))
        assert byte, f"ended after {data!r}"
    return data


class Proxy:
    """`secrets` maps a name to a value and its hosts. `direct` has addresses to listen on.

    Each `ask` gets the fields in `answer`, or if that is None waits in `asks`.
    """

    def __init__(self, lab, hosts, secrets=None, variables=(), direct=(), answer=(),
                 sees_resets=False, **start):
        self.lab = lab
        self.answer = None if answer is None else {"allow": True, **dict(answer)}
        self.asked, self.asks, self.reports = [], queue.Queue(), queue.Queue()
        self.dropped = 0
        self._confirmed = queue.Queue()
        self._stack = contextlib.ExitStack()
        self._values = [value for value, _ in (secrets or {}).values()]
        self._heard = b""
        if secrets:
            start["secrets"] = [
                {"name": name, "value": value, "placeholder": placeholder(name), "hosts": rules}
                for name, (value, rules) in secrets.items()]
            theirs = [rule for _, rules in secrets.values() for rule in rules]
            hosts = [*hosts, *theirs]
            start["authority"] = make_authority(lab, theirs, variables)
            self.bundle = lab.root / "bundle.pem"
            self.bundle.write_text(start["authority"].pop("bundle"))
        names = socket.socket(type=socket.SOCK_DGRAM)
        names.bind(("127.0.0.1", 0))
        listeners = [socket.create_server(at, backlog=socket.SOMAXCONN)
                     for at in [("127.0.0.1", 0), *direct]]
        self.address, self.name_server = listeners[0].getsockname(), names.getsockname()
        self.url = "http://%s:%d" % self.address
        kinds = ["dns", "http", *["direct"] * len(direct)]
        if sees_resets:
            listeners.append(socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_TCP))
            kinds.append("resets")
        self._launch([names, *listeners])
        self.send("start", hosts=hosts, variables=list(variables), listeners=kinds, **start)

    def _launch(self, listeners):
        self.control, theirs = socket.socketpair()
        fds = [each.fileno() for each in listeners]
        self.process = self.lab.spawn(sys.executable, "-ISc", LAUNCHER, PROGRAM, *fds, stdin=theirs,
                                      pass_fds=fds, stderr=subprocess.PIPE)
        for each in theirs, *listeners:
            each.close()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.control.makefile("rb") as lines, contextlib.suppress(OSError):
            for line in lines:
                self._heard += line
                event = json.loads(line)
                if event["event"] == "dropped":
                    self.dropped += event["count"]
                    continue
                if event["event"] != "ask":
                    (self.reports if "reason" in event else self._confirmed).put(event)
                    continue
                self.asked.append(f"{event['host']}:{event['port']}")
                if self.answer is None:
                    self.asks.put(event["id"])
                else:
                    self.send("decide", id=event["id"], **self.answer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.control.shutdown(socket.SHUT_WR)
        said = self.process.communicate(timeout=harness.PATIENCE)[1]
        self._reader.join()
        self.control.close()
        self.close_clients()
        assert (self.process.returncode, said) == (0, b"")
        assert not any(value.encode() in self._heard for value in self._values)

    def close_clients(self):
        self._stack.close()

    def send(self, op, **fields):
        self.control.sendall(harness.encode({"op": op, **fields}))

    def confirm(self, op, event):
        self.send(op)
        assert self._confirmed.get(timeout=harness.PATIENCE) == {"event": event}

    def expect(self, reason, saying=""):
        """Requires this to be the next refusal or notice."""
        event = self.reports.get(timeout=harness.PATIENCE)
        assert event["reason"] == reason and saying in event["message"], event
        return event

    def connect(self, address=None):
        peer = socket.create_connection(address or self.address, harness.PATIENCE)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._stack.enter_context(peer)

    def exchange(self, request, address=None):
        """Sends the text as it is, and gives all that comes back."""
        peer = self.connect(address)
        peer.sendall(request.encode())
        return read_all(peer).decode()

    def tunnel(self, at):
        peer = self.connect()
        peer.sendall(f"CONNECT {at} HTTP/1.1\r\n\r\n".encode())
        assert read_until(peer).startswith(b"HTTP/1.1 200 ")
        return peer

    def client(self):
        made = http.client.HTTPConnection(*self.address, timeout=harness.PATIENCE)
        return self._stack.enter_context(contextlib.closing(made))

    def run(self, *argv, **variables):
        """Runs a real client, with the variables that a sandbox has."""
        env = {name: value for name, value in self.lab.env.items()
               if name in ("PATH", "HOME") or name.startswith("XDG_")}
        env.update(http_proxy=self.url, https_proxy=self.url)
        if self._values:
            env.update(dict.fromkeys(
                ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
                 "NODE_EXTRA_CA_CERTS"], str(self.bundle)))
        return self.lab.run(*argv, env=env | variables)

    def curl(self, *words):
        done = self.run("curl", "-sS", *words)
        return done.stdout + done.stderr
