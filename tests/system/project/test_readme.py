"""The README's examples, as they are written."""
import json
import re
import subprocess
import sys

import pytest

from harness import BUILD, ROOT


def examples(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "README.md").read_text(), re.S | re.M)
    assert found
    return found


@pytest.fixture
def user(lab):
    lab.env["PATH"] = f"{BUILD}/bin:{lab.env['PATH']}"
    lab.env["PYTHONPATH"] = str(ROOT / "client/python")
    return lab


def test_the_crash(user):
    lines = examples("pycon")[0].splitlines(keepends=True)
    typed = "".join(line[4:] for line in lines if line.startswith(">>> "))
    done = user.run("cellar", input=typed)
    assert done.stderr + done.stdout == "".join(line for line in lines if line[:4] != ">>> ")


def test_the_commands(user):
    for step in re.split(r"^\$ ", "".join(examples("console")), flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        done = user.run("sh", "-c", command)
        assert done.returncode == 0, done.stderr
        assert not shown or done.stdout == shown, command
    assert (user.root / "data/jupyter/kernels/cellar-python/kernel.json").exists()


def test_the_python_package(user):
    done = user.run(sys.executable, "-c", examples("python")[0])
    assert (done.returncode, done.stderr) == (0, "")


def test_the_mcp_configuration(user):
    text = examples("json")[0].replace("/path/to/project", str(user.workspace))
    server = json.loads(text)["mcpServers"]["cellar"]
    user.write("data.txt", "from the project")
    messages = [
        {"id": 1, "method": "initialize", "params": {
            "protocolVersion": "2025-06-18", "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"}}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {
            "name": "execute", "arguments": {"code": "open('data.txt').read()"}}}]
    process = user.spawn(server["command"], *server["args"], cwd="/", text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for message in messages:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
    answer = next(frame for frame in map(json.loads, process.stdout) if frame.get("id") == 2)
    assert "from the project" in answer["result"]["content"][0]["text"]
    process.stdin.close()
    assert process.wait() == 0
