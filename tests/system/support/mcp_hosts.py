"""Hosts for `cellar mcp`: both major versions of the official client, and bare pipes."""
import base64
import collections
import itertools
import pathlib
import re
import subprocess

import pytest

import processes
from harness import CELLAR, PATIENCE, decode, encode
from standins import tools

# The revision of the protocol that each client must come to speak.
CLIENTS = {"v1": "2025-11-25", "v2": "2026-07-28"}
PNG = ("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJ"
       "ggg==")
ANNOUNCE_AND_SLEEP = "import time; print('\\033[1mup'); time.sleep(600)"

# For cells: image(n, size) is a MIME bundle whose PNG has `size` bytes, and n in the ninth.
IMAGE = """
import base64
def image(n, size):
    data = b'\\x89PNG\\r\\n\\x1a\\n' + bytes([n]) + bytes(size - 9)
    return {'image/png': base64.b64encode(data).decode()}
"""


def text_of(result):
    return "".join(part.get("text", "") for part in result["content"])


def images_of(result):
    """The numbers that IMAGE gave them."""
    return [base64.b64decode(part["data"])[8] for part in result["content"] if "data" in part]


class Host:
    def __init__(self, lab, major, flags):
        self.revision = CLIENTS[major]
        script = pathlib.Path(__file__).with_name("mcp_host.mjs")
        self.process = lab.spawn("node", script, tools.mcp_client(major), major,
                                 CELLAR, "mcp", *flags,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids = itertools.count(1)
        self._unclaimed = collections.defaultdict(collections.deque)

    def _write(self, message):
        self.process.stdin.write(encode(message))
        self.process.stdin.flush()

    def send(self, method, **params):
        number = next(self._ids)
        self._write({"id": number, "method": method, "params": params})
        return number

    def start(self, tool, **arguments):
        return self.send("callTool", name=tool, arguments=arguments)

    def abort(self, number):
        self._write({"abort": number})

    def next(self, number):
        while not self._unclaimed[number]:
            message = decode(self.process.stdout.readline())
            assert "complaint" not in message
            self._unclaimed[message["id"]].append(message)
        return self._unclaimed[number].popleft()

    def result(self, number):
        while "progress" in (message := self.next(number)):
            pass
        assert "error" not in message
        return message["result"]

    def text(self, number, is_error=False):
        result = self.result(number)
        assert result["isError"] is is_error, result
        [content] = result["content"]
        return content["text"]

    def ok(self, tool, **arguments):
        return self.text(self.start(tool, **arguments))

    def background(self, code):
        return self.ok("execute", code=code, background=True).split()[-1]

    def descendants(self, *names):
        return [pid for pid in processes.descendants(self.process.pid)
                if processes.name(pid) in names]

    def fails(self, tool, **arguments):
        return self.text(self.start(tool, **arguments), is_error=True)


class Started:
    """A process. Each call waits for a text, or for the end, so none depends on timing."""
    END = "a text that no process writes"

    def __init__(self, host, command, until=END, **arguments):
        self.host = host
        self.first = self._call("start", until, command=command, **arguments)

    def _call(self, tool, until, **arguments):
        """The result's text, but for its last line."""
        result = self.host.result(self.host.start(tool, until=until, timeout=PATIENCE, **arguments))
        text, self.run, state = re.fullmatch(
            r"(.*)\[the run (\S+) (has ended|is still running)\]\n", text_of(result), re.S).groups()
        assert "the time ran out" not in text
        self.has_ended, self.is_error = state == "has ended", result["isError"]
        return text

    def send(self, text=None, until=END, keys=None):
        return self._call("send", until, run=self.run, text=text, keys=keys)

    def wait(self, until=END):
        return self._call("wait", until, run=self.run)


# For a test of the conversation itself. The others have the newer client.
with_both_clients = pytest.mark.parametrize("connect", CLIENTS, indirect=True)


@pytest.fixture
def connect(lab, request):
    major = getattr(request, "param", "v2")
    hosts = []
    yield lambda *flags: hosts.append(Host(lab, major, flags)) or hosts[-1]
    for host in hosts:
        host.process.stdin.close()
        assert host.process.wait(PATIENCE) == 0


@pytest.fixture
def host(connect):
    return connect()


def request(number, method, **params):
    return encode({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def call(number, tool, /, **arguments):
    return request(number, "tools/call", name=tool, arguments=arguments)


def answers(lab, *lines):
    done = lab.cellar("mcp", input=b"".join(lines), text=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return [decode(line) for line in done.stdout.splitlines()]
