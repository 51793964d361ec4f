"""--allow-host, --secret, --publish and `cellar forward`. Every server is the test's own."""
import contextlib
import re
import socket
import subprocess
import urllib.request

import pytest

import harness
from frame_proxy import without_features
from jupyter_frontend import Frontend, install
from sites import Site, UpstreamProxy
from terminal import PROMPT, Terminal
from tool_calls import grant, serve_with_grants

VALUE = "hunter2-for-the-api"
SERVE = ("import http.server as h; server = h.HTTPServer(('127.0.0.1', 8000), "
         "h.SimpleHTTPRequestHandler); print('serving'); server.serve_forever()")


@pytest.fixture
def sites(lab):
    lab.env["TOKEN"] = VALUE
    with Site(address="127.0.0.2") as good, Site(address="127.0.0.3") as other:
        yield good, other


@pytest.fixture
def cellar(lab, sites, supervisor):
    return lambda *words, **options: lab.cellar("--home", lab.home, *words, **options)


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


@pytest.mark.parametrize("words, cause", [
    ("exec 1 --allow-host a.invalid --network host", "--allow-host contradicts --network host"),
    ("mcp --secret A@a.invalid --trusted", "--secret contradicts --trusted"),
    ("exec 1 --secret A@a.invalid --env A=hunter2", "--env A contradicts --secret"),
    ("exec 1 --secret A=hunter2@a.invalid", "NAME@HOST"),
    ("exec 1 --secret hunter2", "NAME@HOST"),
    ("exec 1 --secret A@", "NAME@HOST"),
    ("exec 1 --publish 0", "[HOST_PORT:]PORT"),
    ("exec 1 --publish 65536:80", "[HOST_PORT:]PORT"),
    ("exec 1 --publish 0.0.0.0:80:80", "[HOST_PORT:]PORT"),
    ("forward a", "needs NAME [HOST_PORT:]PORT"),
    ("forward a 80:", "[HOST_PORT:]PORT"),
])
def test_bad_usage(lab, words, cause):
    done = lab.cellar(*words.split())
    assert done.returncode == 2 and cause in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize("name, cause", [
    ("ABSENT", "ABSENT: that variable is not set"), ("EMPTY", "EMPTY: that variable is empty"),
    ("hunter2", "name, not its value")])
def test_a_secret_needs_a_value(lab, name, cause):
    lab.env.update(EMPTY="", TOKEN="hunter2")
    done = lab.cellar("exec", "--secret", f"{name}@a.invalid", "1")
    assert done.returncode == 1 and cause in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize("way", ["exec", "repl", "run", "shell"])
def test_each_command_reaches_one_host_and_names_the_other_once(lab, cellar, sites, way):
    good, other = sites
    code = f"curl -sf {good.at}; curl -fsS {other.at} || echo Network is unreachable >&2\n"
    words = {"exec": [code], "repl": [], "run": [lab.write("a.sh", code)],
             "shell": ["a", "--", "sh", "-c", code + "false"]}[way]
    done = cellar(way, "-k", "bash", "--allow-host", good.at, *words, input=code)
    [said] = [line for line in done.stderr.splitlines() if line.startswith("cellar: ")]
    assert said.count("--allow-host") == 1 and f"give --allow-host {other.at}" in said
    assert (done.stdout, other.heard()) == ("42", [])


def test_a_refusal_is_shown_in_a_terminal_as_it_happens(lab, cellar, sites):
    good, other = sites
    with contextlib.closing(Terminal(lab)) as terminal:
        terminal.command("cellar", "--home", lab.home, "shell", "a", "--allow-host", good.at)
        terminal.await_text("\n(a) /")
        terminal.enter(f"curl -sf {other.at}")
        terminal.await_text(f"give --allow-host {other.at} to a new session")
        terminal.enter("exit")
        terminal.expect("exit", PROMPT)


def test_a_new_host_is_approved_in_the_terminal(lab, sites):
    good, other = sites
    grant(lab, "work", "open_workspace", paths=[lab.workspace])
    grant(lab, "net", "open_network", "ask", paths=())
    serve_with_grants(lab)
    with contextlib.closing(Terminal(lab)) as terminal:
        terminal.command("cellar", "--home", lab.home, "shell", "a", "--allow-host", good.at)
        terminal.await_text(f"{good.at}? [y/N]")
        terminal.enter("y")
        terminal.await_text("\n(a) /")
        terminal.enter(f"echo got $(curl -sf {other.at})")
        terminal.await_text(f"{other.at}? [y/N]")
        terminal.enter("y")
        terminal.await_text("\ngot 42\n")
        assert "-isig" in terminal.settings()


def test_a_program_that_ignores_the_proxy_is_told(cellar, sites):
    good, _ = sites
    flags = "exec", "-k", "bash", "--allow-host", good.at
    said = cellar(*flags, "echo 'connect: Network is unreachable' >&2; false").stderr
    assert f"give --network host in place of --allow-host {good.at}" in said
    assert "hint" not in cellar(*flags, "echo '(from versions: none)' >&2; false").stderr


def test_a_server_is_told_that_a_listed_host_has_its_port(cellar, sites):
    good, _ = sites

    def run(code):
        return cellar("exec", "--allow-host", good.at, "import socket\n" + code)

    said = run(f"socket.create_server(('', {good.port}))").stderr
    assert f"host {good.at} takes the port" in said and "or bind it to 127.0.0.1" in said
    assert run(f"socket.create_server(('127.0.0.1', {good.port}))").returncode == 0
    assert "hint" not in run("exit('listen EADDRINUSE: address already in use :::3000')").stderr


def test_the_callers_proxy_is_used_whoever_started_the_supervisor(lab, cellar, sites):
    with Site() as site, UpstreamProxy("me:hunter2") as upstream:
        lab.env["http_proxy"] = upstream.url
        name = f"a.localhost:{site.port}"
        done = cellar("exec", "-k", "bash", "--allow-host", name, "--allow-host", site.at,
                      f"curl -s --noproxy '' {name}; env")
    assert done.stdout.startswith("42") and "hunter2" not in done.stdout + done.stderr
    assert upstream.asked == [f"GET http://{name}/"]


def test_a_secret_reaches_each_of_its_hosts_and_never_the_cell(lab, cellar, sites):
    lab.env.update(TOKEN_TOO=f"Bearer {VALUE}", TOKEN_KIND="plain")
    flags = [word for site in sites for word in ("--secret", f"TOKEN@{site.at}")]
    code = f'curl -sH "Authorization: $TOKEN" {sites[0].at} {sites[1].at}; env'
    done = cellar("exec", "-k", "bash", *flags, "--env", "TOKEN*", code)
    assert [site.heard() for site in sites] == [[VALUE], [VALUE]]
    assert "TOKEN_KIND=plain" in done.stdout and VALUE not in done.stdout + done.stderr
    assert done.stderr == (
        "cellar: TOKEN_TOO holds the value of --secret TOKEN, so cells do not get it\n")


def test_an_existing_session_ignores_no_flag(lab, cellar, sites):
    good, other = sites
    flags = "--allow-host", good.at, "--secret", f"TOKEN@{good.at}"
    for _ in "new", "live":
        assert cellar("exec", "-s", "a", *flags, "1").stdout == "1\n"
    lab.env["TOKEN"] = "another"
    for words in ("--allow-host", other.at), ("--secret", f"TOKEN@{good.at}"):
        for command in ("exec", "-s", "a", "1"), ("shell", "a"):
            done = cellar(*command, *words)
            assert (done.returncode, done.stdout) == (1, "") and "exists" in done.stderr


def test_an_older_supervisor_ignores_no_flag(lab, sites, supervisor, client):
    older = without_features(lab, supervisor, "allow_hosts", "secrets", "forward")
    for words in ("exec -s a 1 --allow-host a.invalid", "exec 1 --secret TOKEN@a.invalid",
                  "exec -s a 1 --publish 80", "forward a 80"):
        done = lab.cellar("--socket", older, *words.split())
        assert done.returncode == 1 and "needs a newer supervisor" in done.stderr
    assert not client.sessions()


def test_a_port_is_published_by_flag_and_while_the_cell_runs(lab, cellar):
    lab.write("n", "42")
    child = lab.spawn(harness.CELLAR, "--home", lab.home, "exec", "-s", "a", "--publish", "8000",
                      SERVE, text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                      stderr=subprocess.PIPE)
    url = re.fullmatch("cellar: the session's port 8000 is at (.*)\n", child.stderr.readline())[1]
    assert child.stdout.readline() == "serving\n" and fetch(url + "n") == "42"
    for mapping in "8000", url.removeprefix("http://").removesuffix("/") + ":8000":
        assert cellar("forward", "a", mapping).stdout == url + "\n"
    assert url in cellar("shell", "a", "--publish", "8000", "--", "true").stderr


def test_a_port_that_is_taken_stops_a_command_but_not_a_notebook(lab, cellar):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = "--publish", f"{taken.getsockname()[1]}:8000"
        more = "--publish", "8081"
        done = cellar("exec", *flags, "1")
        assert (done.returncode, done.stdout) == (1, "")
        assert "cannot publish port 8000" in done.stderr
        with contextlib.closing(Frontend(lab, "cellar-bash", *flags, *more)) as kernel:
            said = kernel.run("true").text("stderr")
    assert f"{flags[1]} is left out" in said and "port 8081 is at http://127.0.0.1:" in said


def test_a_notebook_has_the_secret_from_jupyter_and_is_told_how_to_allow_a_host(lab, sites):
    good, other = sites
    flags = "--secret", f"TOKEN@{good.at}"
    with contextlib.closing(Frontend(lab, "cellar-bash", *flags)) as kernel:
        outcome = kernel.run(f'curl -sfH "Authorization: $TOKEN" {good.at} {other.at}')
    assert good.heard() == [VALUE]
    assert f"--kernel bash {' '.join(flags)} --allow-host {other.at}\n" in outcome.text("stderr")
    assert VALUE not in (install(lab, *flags) / "cellar-bash/kernel.json").read_text()
    del lab.env["TOKEN"]
    install(lab, "-k", "bash", *flags)
