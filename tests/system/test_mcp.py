"""`cellar mcp`, under the official MCP client; and on bare pipes, for what that never sends."""
import base64
import collections
import fcntl
import itertools
import json
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

import processes
from harness import CELLAR, PATIENCE, ROOT, decode, encode, wait_until

SDK_VERSION = "1.32.3"
SDK_FOLDER = ROOT / f"build/mcp-sdk-{SDK_VERSION}"
PNG = ("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJ"
       "ggg==")
ANNOUNCE_AND_SLEEP = "import time; print('\\033[1mup'); time.sleep(600)"

pytestmark = pytest.mark.time_limit(300)


@pytest.fixture(scope="session")
def sdk():
    if not shutil.which("npm"):
        pytest.skip("not installed: npm")
    SDK_FOLDER.mkdir(parents=True, exist_ok=True)
    with open(SDK_FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (SDK_FOLDER / "installed").exists():
            done = subprocess.run(
                ["npm", "install", "--prefix", SDK_FOLDER, "--ignore-scripts", "--no-audit",
                 "--fetch-retries=0", "--fetch-timeout=30000",
                 f"@modelcontextprotocol/sdk@{SDK_VERSION}"], capture_output=True, text=True)
            if done.returncode != 0:
                pytest.skip(f"npm cannot install the MCP SDK: {done.stderr:.500}")
            (SDK_FOLDER / "installed").touch()
    return SDK_FOLDER


class Host:
    def __init__(self, lab, sdk, flags):
        script = pathlib.Path(__file__).with_name("mcp_host.mjs")
        self.process = lab.spawn("node", script, sdk, CELLAR, "mcp", *flags, bufsize=0,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids = itertools.count(1)
        self._unclaimed = collections.defaultdict(collections.deque)

    def send(self, method, **params):
        number = next(self._ids)
        self.process.stdin.write(encode({"id": number, "method": method, "params": params}))
        return number

    def start(self, tool, **arguments):
        return self.send("callTool", name=tool, arguments=arguments)

    def abort(self, number):
        self.process.stdin.write(encode({"abort": number}))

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

    def fails(self, tool, **arguments):
        return self.text(self.start(tool, **arguments), is_error=True)


@pytest.fixture
def connect(lab, sdk):
    hosts = []
    yield lambda *flags: hosts.append(Host(lab, sdk, flags)) or hosts[-1]
    for host in hosts:
        host.process.stdin.close()
        assert host.process.wait(PATIENCE) == 0


@pytest.fixture
def host(connect):
    return connect()


def test_the_tools_are_those_of_the_manual(lab, host):
    tools = host.result(host.send("listTools"))["tools"]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", (ROOT / "docs/mcp.md").read_text(), re.M)
    assert {tool["name"]: list(tool["inputSchema"]["properties"]) for tool in tools} == {
        name: re.findall(r"`(\w+)`", arguments) for name, arguments in rows}
    assert str(lab.workspace) in host.result(host.send("getInstructions"))
    assert host.result(host.send("ping")) == {}
    assert 'no tool "nope"' in host.next(host.start("nope"))["error"]


def test_cells_keep_their_variables_through_errors_crashes_and_undo(host):
    assert host.ok("execute", code="x = 1") == "[no output]"
    assert host.ok("execute", code="print('é\\0'); x + 1") == "é\0\n2\n"
    assert host.fails("execute", code="1 / 0").endswith("division by zero\n[exit code: 1]\n")
    assert "[exit code: 124]" in host.fails("execute", code="while True: pass", timeout=0.05)
    assert "EOFError" in host.fails("execute", code="input()")
    crash = host.fails("execute", code="x = 2; import ctypes; ctypes.string_at(0)")
    assert "SIGSEGV" in crash and "as they were before this cell" in crash
    assert host.ok("execute", code="x += 2; x") == "3\n"
    host.ok("undo")
    assert host.ok("execute", code="x") == "1\n"
    host.ok("restart")
    assert host.fails("execute", code="x").endswith("is not defined\n[exit code: 1]\n")


def test_languages_and_sessions_share_only_the_workspace(host):
    host.ok("execute", code="x = 1; print('shared', file=open('a', 'w'), flush=True)")
    assert host.ok("execute", code="y=2; cat a", language="bash") == "shared\n"
    assert host.ok("execute", code="echo $y", session="bash") == "2\n"
    assert "NameError" in host.fails("execute", code="x", session="other")
    assert "runs python" in host.fails("execute", code="1", session="other", language="bash")
    assert "no session" in host.fails("restart", session="typo")


def test_the_model_chooses_neither_workspace_nor_network(lab, connect):
    (lab.root / "given").mkdir()
    lab.cellar("exec", "-s", "mine", "--network", "host", "secret = 1")
    host = connect("--workspace", lab.root / "given", "-k", "python", "--timeout", "0.5")
    for name in ("workspace", "network"):
        assert f'no argument "{name}"' in host.fails("execute", code="1", **{name: "host"})
    cell = "import os; print(os.getcwd(), 'secret' in dir())"
    assert host.ok("execute", code=cell, session="mine") == f"{lab.root}/given False\n"
    assert "only python" in host.fails("execute", code="true", language="bash")
    assert "[exit code: 124]" in host.fails("execute", code="while True: pass")


def test_text_is_capped_and_keeps_both_ends(connect):
    for cap, host in [(30_000, connect()), (1000, connect("--max-output", "1000"))]:
        text = host.fails("execute", code="print('é' * 500_000); display('d' * 50_000); 1 / 0")
        assert text.startswith("éé") and "ZeroDivisionError" in text and "[display]\n'dd" in text
        assert len(re.sub(r"\n\.\.\. \(\d+ characters omitted\) \.\.\.\n", "", text)) == cap


def test_figures_are_images(host):
    cell = "import matplotlib.pyplot as plt; plt.plot([1, 2]); print('drawn')"
    text, image = host.result(host.start("execute", code=cell))["content"]
    assert (text["text"], image["mimeType"]) == ("drawn\n", "image/png")
    assert base64.b64decode(image["data"]).startswith(b"\x89PNG")


def test_displays_are_updated_cleared_checked_and_counted(host):
    text, *images = host.result(host.start("execute", code=f"""
from IPython.display import clear_output
display('gone'); clear_output(wait=True)
display('old', display_id=True).update('new')
display({{'image/png': 'not base64!'}}, raw=True)
for _ in range(20): display({{'image/png': '{PNG[:40]}\\n{PNG[40:]}\\n'}}, raw=True)
"""))["content"]
    assert text["text"] == ("[4 earlier displays are left out]\n[display]\n'new'\n"
                            "[display]\n(an image that is damaged)\n")
    assert [image["data"] for image in images] == [PNG] * 16


def test_a_running_call_has_progress_and_can_be_cancelled(host):
    running = host.start("execute", code="x = 1; " + ANNOUNCE_AND_SLEEP)
    while host.next(running)["progress"].get("message") != "up":
        pass
    queued = host.start("execute", code="x = 2")
    assert host.ok("execute", code="echo free", language="bash") == "free\n"
    host.abort(queued)
    host.abort(running)
    assert host.ok("execute", code="x") == "1\n"


def test_background_runs(lab, host):
    cell = "import os, time; print('up')\nwhile not os.path.exists('go'): time.sleep(0.01)\n42"
    ending, endless = (host.ok("execute", code=code, background=True).split()[-1]
                       for code in (cell, ANNOUNCE_AND_SLEEP))
    wait_until(lambda: host.ok("wait", run=ending, timeout=0.05) == "up\n[still running]\n",
               "it has printed")
    host.ok("write_file", path="go", content="")
    assert host.ok("wait", run=ending) == "up\n42\n"
    host.ok("cancel", run=endless)
    assert "cancelled" in host.fails("wait", run=endless)
    assert "no run" in host.fails("wait", run="/")
    assert "unknown_run" in host.fails("wait", run="python/99")


def test_file_tools(lab, connect):
    host = connect("--max-output", "100")
    assert host.ok("write_file", path="a.txt", content="one\n") == "wrote 4 bytes"
    host.ok("write_file", path="a.txt", content="two\n", append=True)
    host.ok("edit_file", path="a.txt", old="one", new="1")
    assert host.ok("read_file", path="a.txt") == "1\ntwo\n" == (lab.workspace / "a.txt").read_text()

    lab.write("in/long.txt", "€" * 40)
    assert host.ok("list_dir") == "a.txt\t6\nin/\n"
    assert host.ok("read_file", path="in/long.txt") == (
        "€" * 33 + "\n[the file has 120 bytes; go on from offset 99]")
    assert host.ok("read_file", path="in/long.txt", offset=99) == "€" * 7

    lab.write("dot.png", base64.b64decode(PNG))
    assert host.result(host.start("read_file", path="dot.png"))["content"] == [
        {"type": "image", "mimeType": "image/png", "data": PNG}]
    lab.write("binary", b"a\xff")
    assert "not UTF-8 at byte 1" in host.fails("read_file", path="binary")
    assert host.fails("read_file", path=".env").startswith("secret_path")
    host.fails("write_file", path="../outside", content="")
    assert not (lab.root / "outside").exists()


def test_an_approval_is_the_operators_to_give(lab, connect):
    for name, tool, mode in [("a", "open_workspace", "auto"), ("b", "write_file", "ask")]:
        grant = lab.root / f"grants/{name}.conf"
        grant.parent.mkdir(exist_ok=True)
        grant.write_text(f"tool = {tool}\nmode = {mode}\n")
    lab.home.mkdir()
    (lab.home / "cellar.conf").write_text(f"[paths]\ngrants = {lab.root}/grants\n")
    refusal = connect("--home", lab.home).fails("write_file", path="a", content="b")
    assert refusal.startswith("denied") and "needs the user's approval" in refusal

    lab.serve()
    host = connect("--home", lab.home)
    asking = host.start("write_file", path="a", content="b")
    [approval] = re.findall(r"`cellar approve (\d+)`", host.next(asking)["progress"]["message"])
    assert lab.cellar("--home", lab.home, "approve", approval).returncode == 0
    assert host.text(asking) == "wrote 1 bytes"


def test_it_outlives_its_supervisor(lab, supervisor, connect):
    host = connect("--socket", supervisor.socket_path)
    running = host.start("execute", code=ANNOUNCE_AND_SLEEP)
    host.next(running)
    supervisor.stop(signal.SIGKILL)
    assert "supervisor has gone" in host.text(running, is_error=True)
    assert "no supervisor answers" in host.fails("execute", code="1")
    lab.serve()
    assert host.ok("execute", code="1") == "1\n"


def request(number, method, **params):
    return encode({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def call(number, tool, /, **arguments):
    return request(number, "tools/call", name=tool, arguments=arguments)


def answers(lab, *lines):
    done = lab.cellar("mcp", input=b"".join(lines), text=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return [decode(line) for line in done.stdout.splitlines()]


def test_every_bad_line_is_answered_and_none_ends_the_server(lab):
    cases = [
        (b"nonsense\n", None, -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}\n', 1, -32700),
        (b"[" * 100_000 + b"\n", None, -32700),
        (b"[]\n", None, -32600),
        (b'{"id":2,"method":"ping"}\n', 2, -32600),
        (request(None, "ping"), None, -32600),
        (request("é", "resources/list"), "é", -32601),
        (request(2 ** 70, "tools/call"), 2 ** 70, -32602),
        (call(3, "execute", code="#" * 17_000_000), 3, -32600),
    ]
    unanswered = [encode({"jsonrpc": "2.0", **message}) for message in (
        {"method": "notifications/other"}, {"id": 9, "result": {}},
        {"method": "notifications/cancelled", "params": {"requestId": 9}})]
    *faults, last = answers(lab, *(case[0] for case in cases), *unanswered,
                            call(4, "execute", code="6 * 7").rstrip())
    assert [(fault["id"], fault["error"]["code"]) for fault in faults] == [c[1:] for c in cases]
    assert last["result"]["content"] == [{"type": "text", "text": "42\n"}]


def test_bad_arguments_are_explained_to_the_model(lab):
    cases = [("execute", {}, "code"), ("execute", {"code": "\ud800"}, "code"),
             ("execute", {"code": "", "timeout": -1}, "timeout"),
             ("execute", {"code": "", "language": "perl"}, "language"),
             ("undo", {"session": "a\0"}, "session"), ("read_file", {"path": "a\0"}, "path"),
             ("read_file", {"path": "a", "offset": 0.5}, "offset")]
    found = answers(lab, *(call(1, tool, **arguments) for tool, arguments, _ in cases))
    for answer, (_, _, name) in zip(found, cases, strict=True):
        assert answer["result"]["isError"] and f'"{name}"' in answer["result"]["content"][0]["text"]


def test_it_speaks_the_hosts_version_or_else_its_newest(lab):
    found = answers(lab, *(request(1, "initialize", protocolVersion=version)
                           for version in ("2024-11-05", "1999-01-01")))
    assert [answer["result"]["protocolVersion"] for answer in found] == ["2024-11-05", "2025-11-25"]


@pytest.mark.parametrize("ending", ["signal", "closed pipes"])
def test_it_leaves_nothing_running(lab, ending):
    server = lab.spawn(CELLAR, "mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    server.stdin.write(request(1, "tools/call", name="execute", _meta={"progressToken": "p"},
                               arguments={"code": ANNOUNCE_AND_SLEEP}))
    assert decode(server.stdout.readline())["params"]["progressToken"] == "p"
    started = processes.descendants(server.pid)
    if ending == "signal":
        server.terminate()
    else:
        server.stdin.close()
        server.stdout.close()
    server.wait(PATIENCE)
    assert started
    wait_until(lambda: not any(map(processes.is_alive, started)), "they have all ended")


def test_bad_flags_stop_it_at_once(lab):
    assert lab.cellar("mcp", "--max-output", "0").returncode == 2
    done = lab.cellar("mcp", "--workspace", "missing")
    assert (done.returncode, done.stdout) == (1, "") and "missing" in done.stderr


def test_the_manuals_configuration_works(lab):
    [text] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/mcp.md").read_text(), re.S)
    configuration = json.loads(text.replace("/path/to/project", str(lab.workspace)))
    server = configuration["mcpServers"]["cellar"]
    done = lab.run(CELLAR.with_name(server["command"]), *server["args"], cwd="/",
                   input=call(1, "execute", code="import os; print(os.getcwd())").decode())
    assert json.loads(done.stdout)["result"]["content"][0]["text"] == f"{lab.workspace}\n"
