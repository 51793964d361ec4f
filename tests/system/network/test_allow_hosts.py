"""`allow_hosts`: what a session reaches, what it is told, and how long that lasts."""
import contextlib
import os
import shutil
import signal

import pytest

import common
import harness
import probes
import sites
import tool_calls
from harness import Session, fails, ok, wait_until
from networking import (
    CLIENT, both_kinds, decisions, fetch, helpers, page, refusal, secret, start)
from spawning import Spawned, guard_messages


@pytest.fixture
def good(listed):
    return listed


@pytest.fixture
def bad(other):
    yield other
    assert other.connections == 0


@both_kinds
def test_only_a_listed_host_is_reached_and_both_decisions_are_audited(
        lab, supervisor, good, bad, durable):
    session = start(supervisor, durable, allow_hosts=[good.at])
    assert (session.opened["allow_hosts"], session.opened["network"]) == ([good.at], "none")
    assert helpers(supervisor, "proxy") == []
    assert page(session, good.url) == page(session, good.url, "get_directly") == "42"
    assert fetch(session, bad.url)["guards"] == [{
        "kind": "network", "remedy": {"allow_hosts": [bad.at]},
        "message": f"the connection to {bad.at} was refused: it is not an allowed host; "
                   f"to allow it, give --allow-host {bad.at}"}]
    assert [(row["session"], row["target"], row.get("error")) for row in decisions(lab)] == [
        ("a", good.at, None), ("a", bad.at, "forbidden")]
    assert ok(session.ask("open"))["taint"] == "private"


def test_each_failing_cell_has_its_own_guard_even_for_a_port_with_no_listener(supervisor, good):
    with sites.Site() as other:
        session, name = start(supervisor, allow_hosts=[good.at]), f"db.localhost:{other.port}"
        for _ in range(20):
            assert name in refusal(session, f"http://{name}/", "get_directly")
            assert ok(session.run("1"))["guards"] == []


def test_a_flood_of_refusals_is_bounded_in_the_guards_and_in_the_log(lab, supervisor, good, bad):
    session = start(supervisor, allow_hosts=[good.at])
    response = ok(session.run(f"""
import concurrent.futures, http.client
def ask(host):
    proxy = http.client.HTTPConnection(os.environ["http_proxy"].removeprefix("http://"))
    proxy.request("GET", f"http://{{host}}.localhost:{bad.port}/")
    assert proxy.getresponse().status == 403
list(map(ask, ["same"] * 5))
list(concurrent.futures.ThreadPoolExecutor(40).map(ask, [f"h{{number}}" for number in range(120)]))
"""))
    guards = guard_messages(response, "network")
    assert len(guards) == 13 and "cellar audit show" in guards[-1]
    assert page(session, good.url) == "42"
    assert supervisor.stop() == 0
    refused = [row for row in decisions(lab) if not row["ok"]]
    assert {row["target"]: row["repeats"] for row in refused if "repeats" in row} == {
        f"same.localhost:{bad.port}": 4, "*": 21}
    assert len(refused) == 102
    ok_log = lab.cellar("audit", "verify", "--home", lab.home)
    assert ok_log.returncode == 0, ok_log.stderr


@both_kinds
def test_counts_are_written_when_the_session_closes(lab, supervisor, good, bad, durable):
    session = start(supervisor, durable, allow_hosts=[good.at])
    for _ in range(3):
        fails(session.run(f"get('{bad.url}')"), "exception", "403")
    ok(session.ask("close"))
    wait_until(lambda: any('"repeats":2' in day.read_text()
                           for day in lab.home.glob("audit/*.jsonl")), "the count is written")


@both_kinds
def test_the_proxys_own_refusals_are_all_counted(lab, supervisor, good, durable):
    session = start(supervisor, durable, allow_hosts=[good.at])
    fails(session.run("""
for _ in range(500):
    with socket.create_connection(("127.0.0.1", 880)) as proxy:
        proxy.sendall(b"what is this\\r\\n")
        assert proxy.recv(12) == b"HTTP/1.1 400"
raise EOFError"""), "exception", "EOFError")
    assert supervisor.stop() == 0
    assert sum(row.get("repeats", 1) for row in decisions(lab)) == 500


def test_a_private_address_behind_a_name_is_refused_and_audited(lab, supervisor):
    with sites.Site() as site:
        session = start(supervisor, allow_hosts=[f"api.localhost:{site.port}"])
        assert site.at in refusal(session, site.url_as("api.localhost"))
        wait_until(lambda: "private" in [row.get("reason") for row in decisions(lab)], "a record")
        assert site.connections == 0


def test_cells_reach_their_own_servers_and_the_hosts_only_where_it_is_named(supervisor):
    with sites.Site() as site:
        session = start(supervisor, allow_hosts=[f"localhost:{site.port}"])
        assert page(session, site.url_as("localhost")) == page(session, site.url) == "42"
        ok(session.run(f"""
import http.server, threading
port = 8000 + (8000 == {site.port})
own = http.server.HTTPServer(("", port), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
for host in "localhost", "127.0.0.1", "0.0.0.0", socket.gethostname():
    assert "Directory listing" in get(f"http://{{host}}:{{port}}/")
"""))


@both_kinds
def test_a_process_is_told_at_once_and_otherwise_the_next_cell(lab, supervisor, good, bad, durable):
    session = start(supervisor, durable, allow_hosts=[good.at], workspace=str(lab.workspace))
    curl = Spawned(session, f"curl -s {good.url}; curl -fs {bad.url}; echo over; read", stdin=True)
    assert curl.expect("over") == "42"
    curl.send("\n")
    assert bad.at in guard_messages(curl.wait(), "network")[0]
    frame, = (frame for frame in session.client.frames if frame["type"] == "guard")
    assert frame["remedy"] == {"allow_hosts": [bad.at]}

    assert not guard_messages(session.run(f"""
import subprocess
subprocess.Popen("until [ -e go ]; do sleep 0.01; done; curl -s {bad.url} >/dev/null; touch over",
                 shell=True)"""), "network")
    lab.write("go", "")
    wait_until((lab.workspace / "over").exists, "curl has ended")
    assert bad.at in guard_messages(session.run("1"), "network")[0]


def test_it_survives_undo_restore_restart_and_deaths_and_ends_with_the_sandbox(supervisor, good):
    session = start(supervisor, allow_hosts=[good.at], protect=True)
    snapshot = ok(session.ask("snapshot"))["snapshot"]

    def is_connected():
        ok(session.run(CLIENT))
        return page(session, good.url) == "42"

    assert is_connected() and ok(session.ask("undo")) and is_connected()
    assert ok(session.ask("restart")) and is_connected()
    assert ok(session.ask("restore", snapshot=snapshot)) and is_connected()
    fails(session.run("os.abort()", protect=False), "kernel_died")
    assert is_connected()
    killed = helpers(supervisor, "proxy")
    for pid in killed:
        with contextlib.suppress(ProcessLookupError):  # An earlier sandbox's may just have ended.
            os.kill(pid, signal.SIGKILL)
    common.await_gone(killed)
    assert is_connected()
    ok(session.ask("close"))
    wait_until(lambda: not helpers(supervisor, "proxy"), "no proxy is left")


@both_kinds
def test_a_fork_shares_the_proxy_and_an_isolated_fork_has_its_own(supervisor, good, bad, durable):
    parent = start(supervisor, durable, allow_hosts=[good.at])
    assert page(parent, good.url) == "42"
    forks = []
    for isolate in False, True:
        forks.append(Session(parent.client, ok(parent.ask("fork", isolate=isolate))))
        assert forks[-1].opened["allow_hosts"] == [good.at]
        assert page(forks[-1], good.url) == "42"
        assert len(helpers(supervisor, "proxy")) == 1 + isolate
    assert bad.at in refusal(forks[1], bad.url)
    assert ok(parent.run("1"))["guards"] == []
    ok(parent.ask("close"))
    for fork in forks:
        assert bad.at in refusal(fork, bad.url)


@both_kinds
def test_a_second_open_and_a_sharer_may_name_only_what_the_session_has(supervisor, good, durable):
    first = start(supervisor, durable, allow_hosts=["PyPI", good.at])
    assert first.opened["allow_hosts"] == ["pypi.org", "files.pythonhosted.org", good.at]
    ok(first.ask("open", allow_hosts=["pypi"]))
    fails(first.ask("open", allow_hosts=["npm"]), "exists",
          "to reach registry.npmjs.org; to change that, close it with --keep")
    fails(first.ask("open", network="host"), "exists")
    fails(first.client.ask("open", session="b", share="a", allow_hosts=["npm"]), "exists", "npmjs")
    shell = supervisor.open(session="b", share="a", kernel="bash")
    assert shell.opened["allow_hosts"] == first.opened["allow_hosts"]
    ok(first.ask("close"))
    assert shell.stdout(f"curl -s {good.url}") == "42"


def test_hosts_are_stored_until_another_network_is_named(supervisor, good):
    session = start(supervisor, allow_hosts=[good.at])
    ok(session.ask("close", keep=True))
    assert page(start(supervisor), good.url) == "42"
    ok(session.ask("close", keep=True))
    assert ok(session.ask("open", network="host"))["allow_hosts"] == []
    ok(session.ask("close", keep=True))
    assert ok(session.ask("open", allow_hosts=["npm"]))["network"] == "none"


def test_the_most_hosts_each_with_a_listener(supervisor, good):
    hosts = [f"h{number}.localhost:{good.port}" for number in range(255)] + [good.at]
    assert page(start(supervisor, allow_hosts=hosts), good.url, "get_directly") == "42"
    fails(supervisor.connect().ask("open", allow_hosts=[*hosts, "one.more"]), "bad_request", "256")


def test_bad_fields_are_explained(client):
    for fields, saying in [
        ({"allow_hosts": "pypi"}, "array of strings"),
        ({"allow_hosts": ["https://example.org/a"]}, "as in example.org"),
        ({"allow_hosts": ["a\0b"]}, "a host must be"),
        ({"allow_hosts": ["pypi"], "network": "host"}, "without --network host"),
        ({"secrets": {"TOKEN": "value"}}, "array of objects"),
        ({"secrets": [secret(["npm"]) | {"host": "npm"}]}, "array of objects"),
        ({"secrets": [secret([])]}, 'needs "hosts"'),
        ({"secrets": [secret(["npm"], None)]}, 'needs a "value"'),
        ({"secrets": [secret(["npm"], "")]}, "must have from"),
        ({"secrets": [secret(["npm"], name="PATH")]}, "cannot be a secret"),
        ({"secrets": [secret(["npm"])] * 2}, "given twice"),
        ({"secrets": [secret(["npm"], name=f"S{n}") for n in range(65)]}, "at most 64"),
        ({"secrets": [secret(["npm"])], "env": {"COPY": "the-real-value"}}, "variable COPY"),
    ]:
        response = fails(client.ask("open", **fields), "bad_request", saying)
        assert "the-real-value" not in response["error"]["message"]
    fails(client.ask("open", allow_hosts=["pypi"], trusted=True), "unsupported", "--trusted")
    fails(client.open().ask("decisions"), "forbidden")


@probes.needs_landlock
def test_under_landlock_and_on_a_backend_it_is_unsupported(lab):
    config = ("[kernel.far]\nlanguage = python\nbackend = b\n"
              "[backend.b]\ntype = command\ncommand = /bin/false")
    client = probes.serve(lab, "landlock", config=config).connect()
    for fields in {"allow_hosts": ["pypi"]}, {"secrets": [secret(["npm"])]}:
        fails(client.ask("open", **fields), "unsupported", "Landlock")
        fails(client.ask("open", kernel="far", **fields), "unsupported", "backend")
    fails(client.open().ask("forward", port=8000), "unsupported", "--network host")


def test_tools_retry_only_where_there_is_a_network(client):
    code = "__import__('os').environ.get('PIP_RETRIES')"
    assert client.open().value(code) == "'0'"
    assert client.open(allow_hosts=["pypi"]).value(code) is None


def test_names_resolve_though_the_hosts_resolv_conf_is_a_link_and_is_then_replaced(lab):
    upper, work = lab.root / "upper", lab.root / "overlay"
    upper.mkdir()
    work.mkdir()
    (upper / "resolv.conf").symlink_to("/run/absent/resolv.conf")
    with common.mount_namespace(lab) as host, sites.Site() as site:
        host.run("mount", "-t", "overlay", "-o", f"lowerdir=/etc,upperdir={upper},workdir={work}",
                 "etc", "/etc")
        session = start(lab.serve(through=host.enter),
                        allow_hosts=[f"*.localhost:{site.port}", site.at])
        assert page(session, site.url_as("a.localhost"), "get_directly") == "42"
        host.run("sh", "-c", "echo nameserver 127.0.0.9 >/etc/new && mv /etc/new /etc/resolv.conf")
        assert page(session, site.url_as("b.localhost"), "get_directly") == "42"


def test_the_users_own_proxy_is_used_and_its_password_stays_outside(lab):
    with sites.Site() as site, sites.UpstreamProxy("me:hunter2") as upstream:
        url, name = site.url_as("a.localhost"), f"a.localhost:{site.port}"
        supervisor = lab.serve(config="[sandbox]\npass_env = *_proxy",
                               env=lab.env | {"https_proxy": upstream.url})
        session = start(supervisor, allow_hosts=[name, site.at],
                        inherit={"http_proxy": upstream.url})
        assert session.stdout(f"""
import http.client
proxy = http.client.HTTPConnection(os.environ["http_proxy"].removeprefix("http://"))
proxy.request("GET", {url!r})
print(proxy.getresponse().read().decode())""") == "42\n"
        seen = session.stdout("print(os.environ, open('/proc/self/environ').read())")
        assert "hunter2" not in seen
        assert upstream.asked == [f"GET {url}/"]


def test_an_ordinary_user_has_hosts_and_hears_of_a_missing_program(lab, good, monkeypatch):
    as_user = common.ordinary_user(lab, monkeypatch)
    prefix = lab.root / "prefix"
    if not as_user:
        for folder in "bin", "lib":
            shutil.copytree(harness.BUILD / folder, prefix / folder)
        monkeypatch.setattr(harness, "SUPERVISOR", prefix / "bin/supervisor")
    client = probes.connect(lab.serve(python="/usr/bin/python3", **as_user))
    session = client.open(allow_hosts=[good.at])
    ok(session.run(CLIENT))
    (prefix / "lib/cellar/proxy").rename(prefix / "proxy")
    (prefix / "lib/cellar/forward").unlink()
    assert '"proxy" cannot be started' in refusal(session, good.url)
    fails(client.ask("open", secrets=[secret([good.at])]), "sandbox_failed", '"proxy"')
    fails(session.ask("forward", port=8000), "unsupported", "lib/cellar/forward")
    (prefix / "proxy").rename(prefix / "lib/cellar/proxy")
    wait_until(lambda: fetch(session, good.url)["ok"], "the proxy is tried again")


def test_with_no_audit_log_no_host_is_reached(lab, supervisor, good):
    session = start(supervisor, allow_hosts=[good.at])
    ok(tool_calls.tool(session, "list_dir", path="."))
    day, = lab.home.glob("audit/*.jsonl")
    day.write_text("")
    for _ in range(2):
        assert "the audit log cannot be written" in refusal(session, good.url)
    assert good.connections == 0
