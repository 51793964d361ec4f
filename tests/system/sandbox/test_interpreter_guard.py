"""A template starts outside the sandbox, so no session may change its client's interpreters."""
import contextlib
import sys

import pytest

import mcp_hosts
from common import without_field
from harness import BUILD, ROOT, encode, fails, ok
from jupyter_frontend import Frontend, install
from tool_calls import tool

connect = mcp_hosts.connect

PLACES = [".venv/lib/python%d.%d/site-packages/planted.pth" % sys.version_info[:2],
          ".venv/pyvenv.cfg", "src/sitecustomize.py"]
# Says where it could write. Only "notes" is no part of the interpreter.
PLANT = (f"for f in {' '.join(PLACES)} notes; do (: >>$f) 2>/dev/null && echo $f; done; "
         "mv .venv moved 2>/dev/null && echo moved; true")


@pytest.fixture
def python(lab):
    """A virtual environment in the workspace, with `src` installed as editable."""
    lab.run(sys.executable, "-m", "venv", "--without-pip", ".venv", check=True)
    lab.write("src/project.py", "")
    lab.write(PLACES[0].replace("planted", "project"), f"# editable\r\n{lab.workspace}/src\r\n")
    return lab.workspace / ".venv/bin/python"


@pytest.fixture(params=["private", "per-user"])
def either_supervisor(lab, request):
    if request.param == "per-user":
        lab.cellar("socket", check=True)


@pytest.fixture(params=["flag", "activated"])
def flags(lab, python, request):
    if request.param == "flag":
        return ["--python", ".venv"]
    lab.env.update(VIRTUAL_ENV=str(python.parents[1]), PATH=f"{python.parent}:{lab.env['PATH']}")
    return []


def test_an_environment_that_nobody_names_is_a_folder_like_another(lab, python):
    assert lab.cellar("exec", "-k", "bash", PLANT).stdout.split() == [*PLACES, "notes", "moved"]


def test_the_command(lab, either_supervisor, flags):
    assert lab.cellar("exec", "-k", "bash", *flags, PLANT).stdout == "notes\n"


def test_mcp(connect, either_supervisor, flags):
    host = connect(*flags)
    assert host.ok("execute", language="bash", code=PLANT) == "notes\n"
    assert host.ok("execute", language="r", code=f"system('{PLANT}')") == "notes\n"
    assert "read-only" in host.fails("write_file", path=PLACES[0], content="")


def test_jupyter(lab, flags):
    with contextlib.closing(Frontend(lab, "cellar-bash", *flags)) as kernel:
        assert kernel.run(PLANT).text() == "notes\n"


@pytest.mark.parametrize("name", [None, "named"])
def test_the_package(lab, python, name):
    lab.env.update(PYTHONPATH=str(ROOT / "client/python"), CELLAR_BIN=str(BUILD / "bin"))
    done = lab.run(python, "-Bc", f"import cellar\nsession = cellar.Session({name!r}, "
                   f"kernel='bash', workspace='.')\nprint(session.run({PLANT!r}).stdout, end='')")
    assert done.stdout == "notes\n", done.stderr


@pytest.mark.parametrize("first_is_durable", [False, True])
@pytest.mark.parametrize("durable", [False, True])
def test_an_interpreter_in_use_is_protected_from_later_sessions(
        lab, client, python, first_is_durable, durable):
    client.open(session="first", interpreter=str(python), durable=first_is_durable)
    shell = client.open(session="s", kernel="bash", workspace=str(lab.workspace), durable=durable)
    assert shell.stdout(PLANT) == "notes\n"
    fails(tool(shell, "write_file", path=PLACES[2], content=""), "forbidden")


def test_links_to_the_interpreter_do_not_hide_it(lab, client, python):
    (lab.root / "al[i]as").symlink_to(lab.workspace)
    shell = client.open(kernel="bash", workspace=str(lab.workspace),
                        interpreters=[f"{lab.root}/al[i]as/.venv/bin/python"])
    assert shell.stdout(PLANT) == "notes\n"


def test_a_resumed_session_protects_what_it_did(lab, python):
    supervisor = lab.serve()
    shell = supervisor.open(session="s", kernel="bash", workspace=str(lab.workspace),
                            interpreters=[str(python)])
    ok(shell.ask("close", keep=True))
    assert supervisor.stop() == 0
    assert lab.serve().open(session="s").stdout(PLANT) == "notes\n"


def test_an_interpreter_that_a_live_session_can_change_is_refused(lab, supervisor, client, python):
    shell = supervisor.open(kernel="bash", workspace=str(lab.workspace))
    client.open(kernel="bash", workspace=str(lab.workspace), interpreters=[str(python)])
    fails(client.ask("open", interpreter=str(python)), "forbidden", shell.name)
    ok(shell.ask("close"))
    assert client.open(interpreter=str(python)).value("import project; 1") == "1"


def outside_python(lab, line, *options, base=sys.executable):
    """A virtual environment outside the workspace, with one line in a .pth file."""
    lab.run(base, "-m", "venv", "--without-pip", *options, lab.root / "venv", check=True)
    next(lab.root.glob("venv/lib/*/site-packages")).joinpath("a.pth").write_text(f"{line}\n")
    return str(lab.root / "venv/bin/python")


def test_so_is_one_of_which_it_can_change_only_the_editable_source(lab, client):
    source = lab.write("src/a.py", "").parent
    client.open(kernel="bash", workspace=str(lab.workspace))
    fails(client.ask("open", interpreter=outside_python(lab, f"{source} ")), "forbidden",
          str(source))


def test_a_session_that_does_not_protect_an_interpreter_is_not_joined_with_it(lab, python):
    lab.cellar("exec", "-s", "open", "-k", "bash", "true", check=True)
    done = lab.cellar("exec", "-s", "open", "-k", "bash", "--python", ".venv", PLANT)
    assert (done.returncode, done.stdout) == (1, "") and "close it first" in done.stderr
    for _ in range(2):
        done = lab.cellar("exec", "-s", "safe", "-k", "bash", "--python", ".venv", PLANT)
        assert done.stdout == "notes\n"


@pytest.mark.parametrize("kernel", ["python", "bash"])
def test_a_missing_folder_that_a_cell_could_make_is_refused(lab, kernel):
    python = outside_python(lab, lab.workspace / "src")
    done = lab.cellar("exec", "-k", kernel, "--python", python, "1")
    assert done.returncode == 1 and f"{lab.workspace}/src is on an interpreter's" in done.stderr


def test_protection_ends_with_the_sessions_that_need_it(lab, client, python):
    ok(client.open(interpreter=str(python)).ask("close"))
    assert "moved" in client.open(kernel="bash", workspace=str(lab.workspace)).stdout(PLANT)


def test_the_base_of_an_environment_of_copies_is_protected(lab, client):
    python = outside_python(lab, "", "--copies")
    lab.write("base/lib/python3.99/os.py", "")
    (lab.root / "venv/pyvenv.cfg").write_text(f"home = {lab.workspace}/base/bin\n")
    shell = client.open(kernel="bash", workspace=str(lab.workspace), interpreters=[python])
    assert "Read-only" in shell.run(": >base/lib/python3.99/os.py")["stderr"]


def test_a_folder_on_the_path_is_protected_and_the_project_around_it_is_not(lab):
    lab.write("bin/tool", "").with_name("python3").symlink_to(sys.executable)
    lab.env["PATH"] = f"{lab.workspace}/bin:{lab.env['PATH']}"
    done = lab.cellar("exec", "-k", "bash", ": >bin/Rscript; echo hi >notes; cat notes")
    assert done.stdout == "hi\n" and "bin/Rscript: Read-only" in done.stderr


def test_an_older_supervisor_is_named_and_gets_no_environment_to_protect(lab, supervisor, python):
    words = "--socket", without_field(lab, supervisor, "interpreters"), "exec", "-k", "bash"
    for chosen, outcome in (python, (1, "")), (sys.executable, (0, "hi\n")):
        done = lab.cellar(*words, "--python", chosen, "echo hi")
        assert (done.returncode, done.stdout) == outcome and "`cellar shutdown`" in done.stderr


def test_jupyter_kernels_that_were_registered_apart(lab, python):
    install(lab, "-k", "python", "--python", ".venv")
    with contextlib.closing(Frontend(lab, "cellar-bash", "-k", "bash")) as kernel:
        assert kernel.run(PLANT).text() == "notes\n"


@pytest.mark.parametrize("value", ["/usr/bin/python3", ["python3"], [1], ["/a"] * 257])
def test_interpreters_are_absolute_paths(client, value):
    fails(client.ask("open", interpreters=value), "bad_request", "up to 256 absolute paths")


@pytest.mark.parametrize("interpreter_first", [True, False])
def test_pipelined_opens_are_judged_in_their_order(lab, client, python, interpreter_first):
    for _ in range(5):
        user = client.request("open", session="user", interpreter=str(python))
        owner = client.request("open", session="owner", workspace=str(lab.workspace))
        client.write(b"".join(map(encode, [user, owner] if interpreter_first else [owner, user])))
        ok(client.response(owner["id"]))
        assert client.response(user["id"])["ok"] == interpreter_first
        for name in "user", "owner":
            ok(client.ask("close", session=name))


def test_adoption_remembers_which_session_came_first(lab, supervisor, client, python):
    client.open(session="older", durable=True, workspace=str(lab.workspace))
    client.open(session="newer", durable=True, interpreters=[str(python)])
    for _ in range(5):
        supervisor.stop()
        supervisor = lab.serve()
        fails(supervisor.connect().ask("open", interpreter=str(python)), "forbidden", "older")
