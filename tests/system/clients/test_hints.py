"""When the sandbox is why a cell failed, each front end says so, with a remedy that works."""
import contextlib
import json
import pickle
import re
import shlex
import socket

import pytest

import cellar
import mcp_hosts
import probes
from harness import BUILD
from jupyter_frontend import Frontend
from projects import Venv

connect = mcp_hosts.connect
pytestmark = pytest.mark.time_limit(300)

ADVICE = "; to change that, give "


@pytest.fixture
def data(lab):
    """A folder beside the workspace, with the file `notes`; and a secret, and a variable."""
    lab.write(".env", "A=1\n")
    lab.env["DATA_REGION"] = "north"
    return lab.write("../data/notes", "42\n").parent.resolve()


def hints(done):
    return [line for line in done.stderr.splitlines() if line.startswith("cellar: hint: ")]


def remedy(done):
    """The flags that the only hint suggests."""
    assert len(hints(done)) == 1, done.stderr
    return shlex.split(hints(done)[0].partition(ADVICE)[2].partition(" (or ")[0])


def make_environment(lab):
    (Venv(lab, lab.workspace / ".venv").packages / "fox.py").touch()
    lab.write(".venv/bin/fox", "#!/bin/sh\n").chmod(0o755)


@pytest.mark.parametrize("kernel, code, flags", [
    ("python", "open('{data}/notes')", "--read {data}/notes"),
    ("python", "open('../data/notes')", "--read {data}/notes"),
    ("python", "open('{data}/new', 'w')", "--write {data}"),
    ("python", "open('../data/notes','w')", "--write {data}/notes"),
    ("python", "import sqlite3; sqlite3.connect('../data/new')", "--write {data}"),
    ("python", "import numpy; numpy.loadtxt('../data/notes')", "--read {data}/notes"),
    ("python", "!cat ../data/notes", "--read {data}/notes"),
    ("python", "!cat ../data/notes 2>&1", "--read {data}/notes"),
    ("python", "open('.env')", "--read {work}/.env"),
    ("python", "open('.env', 'a')", "--write {work}/.env"),
    ("python", "import os; os.environ['DATA_REGION']", "--env DATA_REGION"),
    ("bash", "touch a; cp a .env", "--write {work}/.env"),
    ("bash", "cd ../data", "--read {data}"),
    ("bash", "ls {data}", "--read {data}"),
    ("bash", "echo > ../data/new", "--write {data}"),
    ("bash", "ln -sf ../data/notes link; cat link", "--read {data}/notes"),
    ("bash", "touch a; cp a ../data/", "--write {data}"),
    ("bash", "touch a; mv a ../data/a", "--write {data}"),
    ("bash", "set -u; echo $DATA_REGION", "--env DATA_REGION"),
    ("bash", "echo ${{DATA_REGION:?}}", "--env DATA_REGION"),
    ("bash", "[ $DATA_REGION ] || echo 'ERROR: DATA_REGION is not set'", "--env DATA_REGION"),
    ("bash", "node -e 'fs.readFileSync(\"../data/notes\")'", "--read {data}/notes"),
    ("r", "readLines('../data/notes')", "--read {data}/notes"),
])
def test_the_hinted_flag_lets_the_cell_succeed(lab, data, kernel, code, flags):
    code, flags = (text.format(data=data, work=lab.workspace) for text in (code, flags))
    assert remedy(lab.cellar("exec", "-k", kernel, code)) == flags.split()
    done = lab.cellar("exec", "-k", kernel, *flags.split(), code)
    assert (done.returncode, hints(done)) == (0, []), done.stderr


@pytest.mark.parametrize("kernel, code", [
    ("python", "open('typo')"),
    ("python", "open('../typo')"),
    ("python", "open('../data/typo')"),
    ("python", "open('/no/such/file')"),
    ("python", "open('/no/such/file', 'w')"),
    ("python", "open('/usr/typo')"),
    ("python", "open('missing.pem')"),
    ("python", "import os; os.environ['NOBODY_HAS_THIS']"),
    ("python", "{}['DATA_REGION']"),
    ("python", "import no_such_module"),
    ("python", "print('puts(\"Network is unreachable\");')"),
    ("bash", "no-such-command"),
    ("bash", "git status"),
    ("bash", "cat ~/typo /tmp/typo"),
    ("bash", "touch mine; chmod 0 mine; cat mine"),
])
def test_an_ordinary_failure_gets_no_hint(lab, data, kernel, code):
    assert hints(lab.cellar("exec", "-k", kernel, code)) == []


@pytest.mark.parametrize("code", [
    "echo 'import urllib.request as r; r.urlopen(\"https://a.invalid\")' >a.py; python3 a.py",
    "python3 -m pip download -i https://a.invalid a",
    "git clone https://a.invalid/a",
    "curl https://a.invalid 2>&1; true",
    "node -e 'fetch(\"https://a.invalid\")'",
    "npm view --registry https://a.invalid a",
    "Rscript -e 'download.file(\"https://a.invalid\", \"a\")'",
])
def test_real_programs_without_a_network(lab, code):
    [hint] = hints(lab.cellar("exec", "-k", "bash", code))
    assert re.search(rf"{ADVICE}--allow-host (a\.invalid|npm) \(or --network host\)$", hint)


@pytest.mark.parametrize("said, hinted", [
    ("npm error Exit handler never called!", "--allow-host npm "),
    ("ERROR: no version satisfies the requirement a (from versions: none)", "--allow-host pypi "),
    ("unable to access 'https://token@github.com/a': Could not resolve host", "-host github "),
    ("Network is unreachable: http://me:hunter2@a.invalid:81/a", "--allow-host a.invalid:81 "),
    ("Network is unreachable", "--allow-host HOST "),
    ("CondaError: Run 'conda init' before 'conda activate'", "start-up files"),
    ("bash: line 1: nvm: command not found", "start-up files"),
    ("EnvironmentNotWritableError: no.\n  environment location: {data}", "--write {data}"),
    ("sed: couldn't open temporary file ../data/sedA: Read-only file system", "--write {data}"),
    ("EROFS: read-only file system, symlink '../lib/a' -> '{data}/a'", "--write {data}"),
])
def test_what_tools_say_gets_one_hint(lab, data, said, hinted):
    code = f"echo {shlex.quote(said.format(data=data))} >&2; false"
    [hint] = hints(lab.cellar("exec", "-k", "bash", "--read", data, code))
    assert hinted.format(data=data) in hint


def test_a_server_outside_the_sandbox(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        assert remedy(lab.cellar("exec", code)) == ["--allow-host", "localhost:PORT"]
        curl = f"curl -sS 127.0.0.1:{server.getsockname()[1]}"
        flags = remedy(lab.cellar("exec", "-k", "bash", curl))
        assert flags == ["--allow-host", f"localhost:{server.getsockname()[1]}"]
        assert lab.cellar("exec", *flags, code).returncode == 0
    assert hints(lab.cellar("exec", "-k", "bash", curl)) == []
    code = "raise OSError('Connection refused')"
    assert hints(lab.cellar("exec", "--network", "host", code)) == []


def test_the_system_is_not_offered_for_writing(lab, connect):
    said = connect().fails("execute", code="touch /usr/lib/fox; sudo true", language="bash")
    assert "cannot change the system's folders" in said and "must add" not in said


def test_a_gpu_that_the_user_has(lab):
    lab.env["CUDA_VISIBLE_DEVICES"] = "0"
    code = "raise RuntimeError('Found no NVIDIA driver on your system.')"
    assert remedy(lab.cellar("exec", code)) == ["--gpu"]


@pytest.mark.parametrize("kernel, code", [
    ("python", "import fox"), ("bash", "python3 -c 'import fox'"), ("bash", "fox"),
    ("python", "import subprocess; subprocess.run('fox')")])
def test_an_environment_that_is_not_in_use(lab, kernel, code):
    make_environment(lab)
    flags = remedy(lab.cellar("exec", "-k", kernel, code))
    assert flags == ["--python", f"{lab.workspace}/.venv"]
    assert lab.cellar("exec", "-k", kernel, *flags, code).returncode == 0
    for given in flags, []:
        assert hints(lab.cellar("exec", "-k", kernel, *given, code.replace("fox", "owl"))) == []


def test_a_path_that_is_read_only(lab, data):
    code = "open('../data/notes', 'a')"
    flags = remedy(lab.cellar("exec", "--read", data, code))
    assert flags == ["--write", f"{data}/notes"]
    assert lab.cellar("exec", "--read", data, *flags, code).returncode == 0


def test_git_in_a_subfolder_of_its_repository(lab):
    part = lab.write("part/a", "").parent
    lab.run("git", "init", "-q", check=True)
    flags = remedy(lab.cellar("exec", "-k", "bash", "git add .", cwd=part))
    assert flags == ["--workspace", str(lab.workspace)]
    assert lab.cellar("exec", "-k", "bash", *flags, "git add .", cwd=part).returncode == 0
    [hint] = hints(lab.cellar("exec", "-k", "bash", "--workspace", "part", "git add ."))
    assert hint.endswith(f"give --workspace {lab.workspace} in place of --workspace part")


def test_a_file_in_the_users_home(lab):
    notes = lab.write("../user/notes", "").resolve()
    for code, folder in ("cat ~/notes", lab.workspace), ("cat notes", notes.parent):
        done = lab.cellar("exec", "-k", "bash", code, cwd=folder)
        assert remedy(done) == ["--read", str(notes)] and "full path" in hints(done)[0]


@probes.needs_landlock
@pytest.mark.parametrize("code, flag, name", [
    ("open('../data/notes')", "--read", "/notes"), ("open('../data/new', 'w')", "--write", "")])
def test_under_landlock(lab, data, code, flag, name):
    def run(*flags):
        return lab.cellar("exec", *flags, code, preexec_fn=probes.forbid_namespaces)

    (lab.workspace / ".env").unlink()
    assert remedy(run()) == [flag, f"{data}{name}"]
    assert run(flag, f"{data}{name}").returncode == 0


@probes.needs_landlock
def test_a_refusal_has_its_remedy(lab, data):
    done = lab.cellar("exec", "1", preexec_fn=probes.forbid_namespaces)
    assert done.returncode == 1 and f"--write {lab.workspace}/.env" in done.stderr
    done = lab.cellar("exec", "--write", ".env", "1", preexec_fn=probes.forbid_namespaces)
    assert done.stdout == "1\n"


@pytest.mark.parametrize("name", ["a b", "it's $(here)", "bell\a", "é"])
def test_a_shell_reads_the_suggested_path_as_it_is(lab, name):
    path = lab.write(f"../data/{name}", "").resolve()
    lab.workspace.joinpath("link").symlink_to(path)
    [hint] = hints(lab.cellar("exec", "open('link')"))
    assert "\a" not in hint
    assert lab.run("bash", "-c", "printf '%s\n' " + hint.partition(ADVICE)[2]).stdout == (
        f"--read\n{path}\n")


def test_every_command_that_runs_cells_gives_hints(lab, data):
    code = "open('../data/notes')"
    for words in (["run", lab.write("a.py", code)], ["repl"], ["exec", "--json", code],
                  ["exec", "--text", code]):
        assert remedy(lab.cellar(*words, input=code)) == ["--read", f"{data}/notes"]
    assert hints(lab.cellar("exec", "-s", "a", code))[0].endswith("/notes to a new session")
    assert hints(lab.cellar("exec", "--trusted", "raise OSError('Network is unreachable')")) == []


def test_a_model_is_told_what_to_ask_for_and_learns_nothing_of_the_host(lab, data, connect):
    (lab.workspace / "link").symlink_to(data / "link")
    (data / "link").symlink_to(data / "private-name")
    host = connect()

    def hint(code, name):
        [line] = [line for line in host.fails("execute", code=code.format(name), language="bash")
                  .splitlines() if line.startswith("[hint: ")]
        return line.replace(name, "NAME")

    assert hint("cat ../data/{}", "notes") == (
        f"[hint: if the user has {data}/NAME, cells do not see it; to change that, the user must "
        f"add --read {data}/NAME to this MCP server's arguments, and restart it]")
    for code, real, unreal in [("cat ../data/{}", "notes", "absent"),
                               ("touch ../{}/a", "data", "absent"),
                               ("touch ../{}", "data2", "absent"),
                               ("(set -u; : ${})", "DATA_REGION", "NOBODY_HAS_THIS")]:
        assert hint(code, real) == hint(code, unreal)
    assert "private-name" not in hint("cat {}", "link")
    assert "add --allow-host NAME (or --network host) to" in hint("curl https://{}", "a.invalid")
    assert f"must add --write {data} to" in host.fails("execute", code="open('../data/a', 'w')")


def test_a_models_links_do_not_make_hints_look_at_the_host(lab, data, connect):
    (data / "link").symlink_to(data / "private-name")
    lab.write("../data/python3/site-packages/notes.py", "")
    host = connect()

    def said(code):
        return host.fails("execute", code=code, language="bash")

    # Links with a secret's name are not followed, which must not leave that to Linux.
    host.ok("execute", language="bash", code=f"""
        mkdir .venv; touch .venv/pyvenv.cfg; ln -s {data} a.pem
        ln -s ../a.pem .venv/bin; ln -s ../a.pem .venv/lib""")
    assert "private-name" not in said("cat a.pem/link")
    for code in "notes", "python3 -c 'import notes'":
        assert "--python" not in said(code)
    host.ok("execute", code="rm .venv/bin; mkdir .venv/bin; touch .venv/bin/fox", language="bash")
    assert f"--python {lab.workspace}/.venv" in said("fox")


def test_a_model_gets_no_hint_from_ordinary_work(lab, connect):
    lab.write("README", "API_KEY must be set, or you get 'connection refused'.\n")
    host = connect()
    assert "hint" not in host.ok("execute", code="cat README", language="bash")
    assert "hint" not in host.fails("execute", code="git status", language="bash")
    assert "hint" not in host.fails("execute", code="open('typo')")
    assert "hint" not in host.fails("read_file", path="typo")


def test_a_model_is_sent_from_the_file_tools_to_execute(data, connect):
    host = connect("--read", data)
    for path in "../data/notes", "/srv/notes":
        assert "outside the workspace; execute reaches" in host.fails("read_file", path=path)


def test_every_front_end_tells_of_a_file_that_will_vanish(lab, connect, supervisor):
    code, warning = "open('/tmp/report.csv', 'w').close()", "moved into the workspace"
    assert warning in lab.cellar("exec", code).stderr
    assert warning in lab.cellar("run", lab.write("a.py", code)).stderr
    assert warning in connect().ok("execute", code=code)
    with contextlib.closing(Frontend(lab, "cellar-python")) as kernel:
        assert warning in kernel.run(code).text("stderr")
    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        with pytest.warns(cellar.GuardWarning, match=warning):
            cellar.Session(supervisor=place, workspace=lab.workspace).run(code)


def test_the_remedy_of_a_guard_is_worded_for_each_front_end(lab, connect, supervisor, monkeypatch):
    lab.env["https_proxy"] = "http://me:hunter2@proxy.invalid"
    monkeypatch.setenv("https_proxy", lab.env["https_proxy"])
    flags = "--network", "host"
    assert f"{ADVICE}--env https_proxy" in lab.cellar("exec", *flags, "1").stderr
    assert "must add --env https_proxy to this MCP" in connect(*flags).ok("execute", code="1")
    with contextlib.closing(Frontend(lab, "cellar-python", *flags)) as kernel:
        assert "install --kernel python --network host --env https_proxy" in kernel.run(
            "1").text("stderr")
    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        with pytest.warns(cellar.GuardWarning, match="with env={'https_proxy': os.environ"):
            cellar.Session(supervisor=place, network="host")


def test_a_notebook_gets_the_whole_command_that_installs_its_kernel(lab, data):
    flags = "--env", "MODE=a b", "--env", "API_TOKEN=hunter2", "--network", "none"
    with contextlib.closing(Frontend(lab, "cellar-python", *flags)) as kernel:
        said = kernel.run("open('../data/notes')").text("stderr")
        offline = kernel.run("!curl https://a.invalid").text("stderr")
    assert shlex.split(said.partition("run: ")[2]) == [
        "cellar", "jupyter", "install", "--kernel", "python", "--env", "MODE=a b", "--env",
        "API_TOKEN=...", "--network", "none", "--read", f"{data}/notes"]
    assert offline.endswith("API_TOKEN=... --network none --allow-host a.invalid\n")


def test_the_package_names_its_keywords(lab, data, supervisor, monkeypatch):
    monkeypatch.setenv("DATA_REGION", "north")
    monkeypatch.setenv("CELLAR_BIN", str(BUILD / "bin"))
    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        session = cellar.Session(supervisor=place, workspace=lab.workspace)
        result = session.run("open('../data/notes')")
        [hint] = result.hints
        assert hint.endswith(f"open the session with read=['{data}/notes']")
        assert hint in str(result.error) and hint in str(pickle.loads(pickle.dumps(result.error)))
        assert session.run("import os; os.environ['DATA_REGION']").hints[0].endswith(
            "env={'DATA_REGION': os.environ['DATA_REGION']}")
        assert session.run("!curl https://a.invalid").hints[0].endswith(
            "allow_hosts=['a.invalid']")
        assert session.run("open('typo')").hints == []

        lab.run("git", "init", "-q", check=True)
        part = cellar.Session(supervisor=place, workspace=lab.write("part/a", "").parent)
        [hint] = part.run("!git status").hints
        assert hint.endswith("open the session with repository=True")

        monkeypatch.setattr("subprocess.run", None)
        assert session.run("1").hints == [] and not session.run("1 / 0").ok


def test_explain_serves_any_client(lab, data, session):
    question = {"opened": session.opened, "response": session.run("open('../data/notes')")}
    done = lab.cellar("explain", input=json.dumps(question))
    assert json.loads(done.stdout)["remedy"] == {"read": [f"{data}/notes"]}
    for text in ("", "[]", '{"opened": {}}'):
        done = lab.cellar("explain", input=text)
        assert done.returncode == 1 and "standard input" in done.stderr


@pytest.mark.parametrize("code", [
    "open('../data/notes')", "!cat ../data/notes", "%run ../data/a.ipy"])
def test_ipythons_failures_get_hints_too(lab, data, code):
    lab.write("../data/a.ipy", "1")
    assert remedy(lab.cellar("exec", "--ipython", code))[0] == "--read"
