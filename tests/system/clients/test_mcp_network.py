"""A model's work with a network of named hosts, by the tools of `cellar mcp` alone."""
import re
import socket
import sys
import urllib.request

import pytest

import mcp_hosts
from harness import PATIENCE, wait_until
from mcp_hosts import Started, with_both_clients
from sites import Site, index_pages

connect = mcp_hosts.connect
pytestmark = pytest.mark.time_limit(300)

SERVE = f"{sys.executable} -um http.server --bind 127.0.0.1 8000"
APP = """import doubler
total = 0
for n in 1, 2:
    total += doubler.twice(n)
print(total, file=open("total.txt", "w"))
"""


def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE) as response:
        return response.read().decode()


def descriptions(host):
    return {tool["name"]: tool["description"]
            for tool in host.result(host.send("listTools"))["tools"]}


def advice(site):
    return f"the user must add --allow-host {site.at} to this MCP server's arguments"


@with_both_clients
def test_a_model_installs_debugs_serves_and_is_refused(connect):
    with Site(index_pages("doubler", "def twice(n): return 2 * n"), "127.0.0.2") as index, \
            Site(address="127.0.0.3") as other:
        host = connect("--allow-host", index.at, "--publish", "8000")
        instructions = host.result(host.send("getInstructions"))
        assert f"only these hosts can be reached: {index.at}." in instructions
        [url] = set(re.findall(r"port 8000 is at (http://127\.0\.0\.1:\d+/)",
                               instructions + descriptions(host)["start"]))

        pip = Started(host, f"{sys.executable} -m pip install --disable-pip-version-check "
                            f"--target . --index-url {index.url}/simple/ doubler")
        assert "Successfully installed doubler-1.0" in pip.first and not pip.is_error

        host.ok("write_file", path="app.py", content=APP)
        pdb = Started(host, f"{sys.executable} -m pdb app.py", "(Pdb) ", pty=True)
        assert pdb.first.endswith("-> import doubler\n(Pdb)\n")
        pdb.send("break 4\n", "(Pdb) ")
        assert pdb.send("continue\n", "(Pdb) ").endswith("total += doubler.twice(n)\n(Pdb)\n")
        assert "twice()" in pdb.send("step\n", "(Pdb) ")
        assert pdb.send("p n * 42\n", "(Pdb) ") == "(Pdb) p n * 42\n42\n(Pdb)\n"
        pdb.send("disable 1\n", "(Pdb) ")
        assert "The program finished" in pdb.send("continue\n", "(Pdb) ")
        assert "total.txt" in pdb.send("quit\n") and pdb.has_ended

        server = Started(host, SERVE, "Serving HTTP", session="bash")
        get = "import urllib.request as u; u.urlopen({!r}).read()".format
        assert host.ok("execute", code=get("http://localhost:8000/total.txt")) == "b'6\\n'\n"
        assert fetch(url + "total.txt") == "6\n"
        assert "GET /total.txt" in server.wait("GET /total.txt")
        host.ok("cancel", run=server.run)

        assert host.fails("execute", code=get(other.url)).count(advice(other)) == 1
        assert Started(host, f"curl -fsS {other.url}").first.count(advice(other)) == 1
        closed = f"a.localhost:{other.port}"
        assert host.fails("execute", code=get(f"http://{closed}/")).count("--allow-host") == 1
        assert other.connections == 0


def test_a_refusal_is_told_once_while_the_process_runs(connect):
    with Site(address="127.0.0.2") as allowed, Site(address="127.0.0.3") as other, \
            Site(address="127.0.0.4") as third:
        host = connect("--allow-host", allowed.at)
        command = "echo up; while read url; do curl -fs $url; echo tried; done"
        process = Started(host, command, "up\n")
        beside = Started(host, command, "up\n", session="bash")
        assert process.send(other.url + "\n", "tried\n").count(advice(other)) == 1
        assert not process.has_ended
        assert process.send(allowed.url + "\n", "tried\n") == "42tried\n"
        assert "--allow-host" not in process.send(other.url + "\n", "tried\n")
        assert "--allow-host" not in process.send(keys=["Ctrl-D"])

        cell = host.fails("execute", code=f"curl -fs {third.url}", language="bash")
        assert cell.count(advice(third)) == 1
        assert "--allow-host" not in beside.send(keys=["Ctrl-D"]) + host.ok("execute", code="1")


def test_a_refusal_between_calls_comes_with_the_next_cell(lab, connect):
    with Site(address="127.0.0.2") as allowed, Site(address="127.0.0.3") as other:
        host = connect("--allow-host", allowed.at)
        server = Started(host, "echo up; until [ -e go ]; do sleep 0.01; done; "
                               f"curl -fs {other.url}; touch tried; read", "up\n")
        lab.write("go", "")
        wait_until((lab.workspace / "tried").exists, "it has been refused")
        assert host.ok("execute", code="1").count(advice(other)) == 1
        assert "--allow-host" not in server.send("\n")


def test_a_secret_is_named_and_works_in_every_session_but_is_never_shown(lab, connect):
    lab.env["TOKEN"] = "for-the-api"
    with Site(address="127.0.0.2") as api:
        host = connect("--secret", f"TOKEN@{api.at}")
        told = descriptions(host)
        for text in told["execute"], told["start"], host.result(host.send("getInstructions")):
            assert f"$TOKEN stands for a secret, and works in HTTP headers sent to {api.at}" in text
            assert "for-the-api" not in text
        command = f'curl -sH "Authorization: $TOKEN" {api.url}; env'
        assert "for-the-api" not in (
            Started(host, command).first + host.ok("execute", code=command, language="bash"))
        assert api.heard() == ["for-the-api"] * 2


def test_a_port_that_is_taken_is_named_and_the_server_goes_on(connect):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        mapping = f"{taken.getsockname()[1]}:8000"
        host = connect("--publish", mapping)
        assert f"--publish {mapping} is left out" in descriptions(host)["start"]
        assert f"--publish {mapping} is left out" in Started(host, "true").first
