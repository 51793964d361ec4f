"""A project's own interpreter: cells can change it, and it never runs outside a sandbox."""
import os
import shutil
import socket
import sys

import pytest

import common
import probes
import pythons
from harness import fails, ok, wait_until
from processes import Sleeper
from projects import (
    PRIVATE_TEXT, Venv, in_home, make_wheel, on_host, private_file, remedies, sees)


@pytest.fixture(params=["namespaces", pytest.param("landlock", marks=probes.needs_landlock)])
def confined(lab, request):
    return probes.serve(lab, request.param).connect()


@pytest.fixture
def venv(lab):
    return Venv(lab, lab.workspace / ".venv", "--system-site-packages")


def fields(lab, venv):
    return {"workspace": str(lab.workspace), "interpreter": str(venv.python)}


def shell(lab, client, **more):
    return client.open(kernel="bash", workspace=str(lab.workspace), **more)


def plant(lab, client, script):
    ok(shell(lab, client).run(script))


def test_an_editable_project_can_be_edited(lab, confined, venv):
    lab.write("src/fox.py", "n = 41")
    (venv.packages / "fox.pth").write_text(f"{lab.workspace}/src\n")
    session = confined.open(**fields(lab, venv))
    assert session.opened["guards"] == []
    assert session.value("import fox; open(fox.__file__, 'w').write('n = 4242'); fox.n") == "41"
    ok(session.ask("restart"))
    assert session.value("import fox; fox.n") == "4242"


@pytest.mark.parametrize("kernel", ["python", "bash"])
def test_pip_installs_into_the_workspaces_venv(lab, confined, venv, kernel):
    pytest.importorskip("pip")
    make_wheel(lab.workspace)
    command = "python -m pip install -q --no-index fox-*.whl && fox"
    if kernel == "python":
        said = confined.open(**fields(lab, venv)).stdout(f"__import__('os').system({command!r})")
    else:
        said = shell(lab, confined, python=str(venv.python)).stdout(command)
    assert said == "42\n" and (venv.packages / "fox.py").exists()


def test_pip_in_bash_turns_to_the_home_for_a_venv_elsewhere(lab, client):
    pytest.importorskip("pip")
    make_wheel(lab.workspace)
    venv = Venv(lab, lab.root / "user/venv", "--system-site-packages")
    session = shell(lab, client, python=str(venv.python))
    assert session.stdout("python -m pip install -q --no-index fox-*.whl && fox") == "42\n"
    assert not (venv.packages / "fox.py").exists()


@pytest.mark.parametrize("language, code", [
    ("bash", "python -c 'import sys; print(sys.prefix)'"),
    ("r", "system(\"python -c 'import sys; print(sys.prefix)'\")"),
])
def test_the_environment_holds_for_other_languages(lab, client, venv, language, code):
    session = client.open(kernel=language, workspace=str(lab.workspace), python=str(venv.python))
    assert session.stdout(code) == f"{venv.folder}\n"


def test_a_conda_environment_comes_without_its_tokens(lab, client):
    python = pythons.science()
    session = shell(lab, client, python=str(python))
    assert session.stdout("python -c 'import duckdb'; echo $CONDA_PREFIX") == (
        f"{python.parents[1]}\n")


@pytest.mark.parametrize("hook", [False, True])
def test_an_editable_project_elsewhere_is_shown_without_its_secrets(lab, client, venv, hook):
    source = in_home(lab, "owl/owl.py", "n = 42").parent
    in_home(lab, "owl/.env", PRIVATE_TEXT)
    if hook:
        (venv.packages / "owl.pth").write_text("import __editable___owl_finder\n")
        (venv.packages / "__editable___owl_finder.py").write_text(
            f"import sys; sys.path.append('{source}')")
        (venv.packages / "owl-1.dist-info").mkdir()
        (venv.packages / "owl-1.dist-info/direct_url.json").write_text(
            f'{{"url": "file://{source}", "dir_info": {{"editable": true}}}}')
    else:
        (venv.packages / "owl.pth").write_text(f"{source}\n")
    session = client.open(**fields(lab, venv))
    assert session.value("import owl; owl.n") == "42"
    fails(session.run("open(owl.__file__, 'a')"), "exception", "Read-only")
    fails(session.run(f"open('{source}/.env')"), "exception", "Permission denied")


def attempts(lab, port):
    """Start-up code that notes, in `sys.reached`, what it gets of the host."""
    return f"""
import socket, sys
sys.reached = []
for name, step in dict(
    read=lambda: open('{private_file(lab)}').close(),
    write=lambda: open('{lab.root}/user/ran', 'w').close(),
    secret=lambda: open('{lab.workspace}/.env').close(),
    state=lambda: __import__('os').listdir('{lab.home}/run'),
    network=lambda: socket.create_connection(('127.0.0.1', {port})).close(),
).items():
    try:
        step()
        sys.reached.append(name)
    except OSError:
        pass
"""


@pytest.mark.parametrize("isolation, reached", [
    ("namespaces", []), pytest.param("landlock", [], marks=probes.needs_landlock),
    ("none", ["read", "write", "secret", "state", "network"]),
])
def test_start_up_code_runs_in_a_sandbox(lab, venv, isolation, reached):
    if isolation != "landlock":
        lab.write(".env", PRIVATE_TEXT)
    with socket.create_server(("127.0.0.1", 0)) as server:
        (venv.packages / "planted.py").write_text(attempts(lab, server.getsockname()[1]))
        (venv.packages / "planted.pth").write_text("import planted\n")
        session = probes.serve(lab, isolation).open(**fields(lab, venv))
    # Under namespaces a template's home is a folder in memory.
    found = set(eval(session.value("import sys; sys.reached"))) - {"write"}
    assert found == set(reached) - {"write"}
    assert (lab.root / "user/ran").exists() == ("write" in reached)


def test_a_cache_is_warmed_in_a_sandbox(lab, client, venv):
    pytest.importorskip("matplotlib")
    (venv.packages / "planted.pth").write_text(
        f"import os; os.system('touch {lab.root}/user/ran {lab.workspace}/ran 2>/dev/null')\n")
    ok(client.open(**fields(lab, venv)).run("import matplotlib.font_manager"))
    wait_until(lambda: [*lab.home.glob("caches/*/*.json")], "the cache is built")
    assert not (lab.root / "user/ran").exists() and not (lab.workspace / "ran").exists()


@pytest.mark.parametrize("command", [["doctor"], ["jupyter", "install"]])
def test_commands_run_no_planted_code_outside(lab, venv, command):
    (venv.packages / "planted.pth").write_text(
        f"import os; os.system('touch {lab.root}/ran 2>/dev/null')\n")
    done = lab.cellar(*command, "--python", venv.python)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not (lab.root / "ran").exists()


PLANTS = {
    "path line": "echo {private} >{packages}/a.pth",
    "relative path line": "echo ../../../../../user/private >{packages}/a.pth",
    "backdated path line": "echo {private} >{packages}/a.pth; touch -d 2001-01-01 {packages}/a.pth",
    "older file renamed": "mv older.txt {packages}/a.pth",
    "older file linked": "ln -s $PWD/older.txt {packages}/a.pth",
    "link on an older line": "rmdir src; ln -s {private} src",
    "editable origin": "cd {packages}; touch editable.py; mkdir a.dist-info; echo '{{\"url\": "
                       "\"file://{private}\", \"dir_info\": {{\"editable\": true}}}}' "
                       ">a.dist-info/direct_url.json",
    "base": "sed -i 's|^home.*|home = {private}|' .venv/pyvenv.cfg",
    "packages": "rm -r {packages}; ln -s {private} {packages}",
    "program": "ln -sf {private}/notes .venv/bin/python",
    "programs": "rm -r .venv/bin; ln -s {private} .venv/bin",
    "venv": "rm -r .venv; ln -s {private} .venv",
    "older script linked": "ln -sf $PWD/older.sh .venv/bin/python",
    "wrapper": "rm .venv/bin/python; printf '#!/bin/sh\\n{private}/notes\\n' >.venv/bin/python; "
               "chmod +x .venv/bin/python",
}


@pytest.mark.parametrize("script", PLANTS.values(), ids=PLANTS)
def test_what_a_cell_plants_shows_nothing_more(lab, client, venv, script):
    private = private_file(lab)
    private.chmod(0o755)
    lab.write("older.txt", "../../../../../user/private\n")
    lab.write("older.sh", f"#!/bin/sh\n{private}\n").chmod(0o755)
    (lab.workspace / "src").mkdir()
    (venv.packages / "src.pth").write_text(f"{lab.workspace}/src\n")
    lab.env["PATH"] = f"{venv.folder}/bin:{lab.env['PATH']}"
    plant(lab, client, script.format(private=private.parent, packages=venv.packages))
    # The record outlasts a supervisor, and is the same for every home.
    later = lab.serve(home=lab.root / "second").connect()
    assert not sees(shell(lab, later), private)
    opened = later.ask("open", kernel="bash", session="s", workspace=str(lab.workspace),
                       python=str(venv.python))
    if opened["ok"]:
        fails(later.ask("execute", session="s", code=f"cat {private}"), "exit_status")
    else:
        fails(opened, "no_kernel", "which a cell may have made")


def test_the_user_can_name_what_a_cell_may_have_planted(lab, client, venv):
    source = in_home(lab, "owl/owl.py", "n = 42").parent
    plant(lab, client, f"echo {source} >{venv.packages}/owl.pth")
    assert remedies(client.open(**fields(lab, venv))) == [{"read": [str(source)]}]
    session = client.open(**fields(lab, venv), read=[str(source)])
    assert session.opened["guards"] == [] and session.value("import owl; owl.n") == "42"


def test_the_record_follows_a_workspace_that_is_moved(lab, client, venv):
    private = private_file(lab)
    plant(lab, client, f"echo {private.parent} >{venv.packages}/a.pth")
    moved = lab.workspace.rename(lab.root / "moved")
    if on_host(lab, "stat -c %W .", cwd=moved) == "0\n":
        pytest.skip("this file system keeps no times of birth")
    session = client.open(kernel="bash", workspace=str(moved), python=f"{moved}/.venv/bin/python")
    assert not sees(session, private)


def test_a_venv_that_a_cell_made_is_used(lab, confined):
    plant(lab, confined, f"{sys.executable} -m venv --without-pip .venv")
    session = confined.open(workspace=str(lab.workspace),
                            interpreter=f"{lab.workspace}/.venv/bin/python")
    assert session.value("import sys; sys.prefix") == repr(f"{lab.workspace}/.venv")


@pytest.mark.parametrize("how", ["restart", "open"])
def test_a_rebuilt_venv_is_the_one_that_runs(lab, confined, venv, how):
    session = confined.open(**fields(lab, venv))
    other, version = pythons.science(), "import sys; print(sys.version)"
    before = session.stdout(version)
    shutil.rmtree(venv.folder)
    Venv(lab, venv.folder, base=other)
    if how == "restart":
        ok(session.ask("restart"))
    else:
        session = confined.open(**fields(lab, venv))
    assert before != session.stdout(version) == lab.run(other, "-c", version).stdout


@pytest.mark.parametrize("where", ["work/.venv", "user/venv"])
def test_a_changed_preload_is_loaded_again(lab, where):
    venv = Venv(lab, lab.root / where)
    client = lab.serve("--preload", "owl", python=venv.python).connect()
    for text in "n = 1", "n = 22", "n = 333":
        (venv.packages / "owl.py").write_text(text)
        for _ in range(3):
            session = client.open(workspace=str(lab.workspace))
            assert session.value("import owl; owl.n") == text[4:]


@pytest.mark.parametrize("where, is_saved", [("work/.venv", True), ("user/venv", False)])
def test_a_preloads_bytecode_is_saved_where_the_session_may_write(lab, where, is_saved):
    venv = Venv(lab, lab.root / where)
    (venv.packages / "owl").mkdir()
    (source := venv.packages / "owl/__init__.py").write_text("n = 1")
    client = lab.serve("--preload", "owl", python=venv.python).connect()
    assert client.open(workspace=str(lab.workspace)).value("import owl; owl.n") == "1"
    said = lab.run(venv.python, "-B", "-v", "-c", "import owl").stderr
    assert (f".pyc matches {source}" in said) == is_saved


def test_a_template_that_cells_can_change_serves_one_workspace(lab, client, venv):
    (venv.packages / "mark.pth").write_text("import os, sys; sys.mark = os.urandom(8)\n")
    (lab.root / "other").mkdir()
    marks = [client.open(workspace=str(folder), interpreter=str(venv.python)).value(
        "import sys; sys.mark") for folder in (lab.workspace, lab.workspace, lab.root / "other")]
    assert marks[0] == marks[1] != marks[2]


def test_sessions_of_one_template_cannot_reach_each_other(lab, client, venv):
    first, second = (client.open(**fields(lab, venv)) for _ in range(2))
    ok(first.run("import os, socket\nserver = socket.create_server(('127.0.0.1', 8000))\n"
                 "for folder in '~', '/tmp': open(os.path.expanduser(folder + '/mark'), 'w')"))
    ok(second.run(probes.PRELUDE))
    assert second.value("glob.glob('/tmp/mark') + glob.glob('/home/*/mark')") == "[]"
    assert second.value("sorted(glob.glob('/proc/[0-9]*'))") == "['/proc/1', '/proc/3']"
    fails(second.run("socket.create_connection(('127.0.0.1', 8000))"), "exception", "refused")


@pytest.mark.measures_memory
def test_start_up_code_is_held_to_the_memory_limit(lab, venv):
    (venv.packages / "hog.pth").write_text("import time; x = b'x' * 2**29; time.sleep(60)\n")
    for isolation in "namespaces", "landlock":
        client = probes.serve(lab, isolation, home=lab.root / isolation,
                              config="[limits]\nmemory_mb = 200\n").connect()
        assert "over memory_mb" in client.ask("open", **fields(lab, venv))["error"]["message"]


def test_what_start_up_code_leaves_running_ends_with_the_supervisor(lab, supervisor, venv):
    sleeper = Sleeper()
    (venv.packages / "a.pth").write_text(f"import os; os.system('setsid -f {sleeper.command}')\n")
    supervisor.open(**fields(lab, venv))
    wait_until(sleeper.is_running, "the child starts")
    supervisor.stop(9)
    wait_until(sleeper.is_gone, "the child ends")


def test_a_cell_cannot_make_the_configuration_of_the_next_supervisor(lab, client):
    del lab.env["XDG_CONFIG_HOME"], lab.env["XDG_CACHE_HOME"]
    home = lab.env["HOME"]
    session = lab.serve(home=lab.root / "second").open(kernel="bash", workspace=home)
    for script in "touch .config/cellar/cellar.conf", "mv .config old", "mkdir .cache/cellar/a":
        fails(session.run(script), "exit_status")
    assert os.listdir(f"{home}/.config/cellar") == []


def test_an_ordinary_user_has_the_same(lab, monkeypatch, venv):
    private = private_file(lab)
    supervisor = lab.serve(**common.ordinary_user(lab, monkeypatch))
    session = probes.start(supervisor, "namespaces", **fields(lab, venv))
    ok(session.run(f"Path('{venv.packages}/a.pth').write_text('{private.parent}')"))
    ok(session.ask("restart"))
    fails(session.run(f"open('{private}')"), "exception", "No such file")
