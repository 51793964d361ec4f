"""`cellar mcp` on bare pipes, for what the official clients never send, or do not check."""
import json
import re
import subprocess

import pytest

import processes
from harness import CELLAR, PATIENCE, ROOT, decode, encode, wait_until
from mcp_hosts import ANNOUNCE_AND_SLEEP, answers, call, request

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META = {VERSION: "2026-07-28", CAPABILITIES: {}}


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
                           for version in ("2024-11-05", "1999-01-01", "2026-07-28")))
    assert [answer["result"]["protocolVersion"] for answer in found] == [
        "2024-11-05", "2025-11-25", "2025-11-25"]


def test_each_request_is_answered_in_its_own_revision(lab):
    cell = {"name": "execute", "arguments": {"code": "1"}}
    found = {answer["id"]: answer["result"] for answer in answers(
        lab, request("discover", "server/discover", _meta=META),
        request("old start", "initialize", protocolVersion="2025-06-18"),
        request("list", "tools/list", _meta=META), request("old list", "tools/list"),
        request("call", "tools/call", _meta=META, **cell),
        request("old call", "tools/call", **cell),
        request("bad call", "tools/call", _meta=META, name="execute"), request("old ping", "ping"))}
    start = found["old start"]
    complete = {"resultType": "complete",
                "_meta": {"io.modelcontextprotocol/serverInfo": start["serverInfo"]}}
    cacheable = complete | {"ttlMs": 0, "cacheScope": "private"}
    assert found["discover"] == cacheable | {
        "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
        "instructions": start["instructions"]}
    assert found["list"] == cacheable | found["old list"]
    assert found["call"] == complete | found["old call"]
    assert found["bad call"].items() > complete.items()
    assert [set(found[f"old {name}"]) for name in ("list", "call", "ping")] == [
        {"tools"}, {"content", "isError"}, set()]


def test_a_stateless_request_needs_a_version_and_capabilities(lab):
    cell = {"name": "write_file", "arguments": {"path": "a", "content": ""}}
    cases = [
        (request(1, "tools/call", _meta=META | {VERSION: "2099-01-01"}, **cell), -32022, "2026"),
        (request(1, "tools/call", _meta={VERSION: "2026-07-28"}, **cell), -32602, CAPABILITIES),
        (request(1, "tools/call", _meta={CAPABILITIES: {}}, **cell), -32602, VERSION),
        (request(1, "tools/list", _meta=META | {VERSION: 2026}), -32602, VERSION),
        (request(1, "server/discover"), -32602, VERSION),
        (request(1, "subscriptions/listen", _meta=META), -32602, "notifications"),
        (request(1, "ping", _meta=META), -32601, "ping"),
        (request(None, "tools/list", _meta=META), -32600, "an id"),
    ]
    found = answers(lab, *(case[0] for case in cases))
    for answer, (_, code, saying) in zip(found, cases, strict=True):
        assert answer["error"]["code"] == code and saying in answer["error"]["message"]
    assert found[0]["error"]["data"] == {"supported": ["2026-07-28"], "requested": "2099-01-01"}
    assert "id" not in found[-1] and not (lab.workspace / "a").exists()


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
