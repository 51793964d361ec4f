"""File tools in a session's own /tmp, /dev/shm and home, and how grants name those."""
import os
import pathlib
import signal
import tempfile

import pytest

import common
import harness
import probes
from harness import Session, fails, ok, wait_until
from tool_calls import grant, records, serve_with_grants, settling, start_tool, tool, web_server

FOLDERS = ["/tmp", "/dev/shm", "/home/cellar"]


@pytest.fixture
def in_tmp():
    """A folder in the host's /tmp, whatever TMPDIR says."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield pathlib.Path(folder)


def read(session, path, **fields):
    response = session.ask("tool", tool="read_file", arguments={"path": str(path)}, **fields)
    return ok(response)["result"]["content"]


def write_in_cell(session, path, text):
    ok(session.run(f"import pathlib\npathlib.Path({str(path)!r}).write_text({text!r})"))


def check_same_files(session, folder):
    write_in_cell(session, f"{folder}/by-cell", "one")
    ok(tool(session, "edit_file", path=f"{folder}/by-cell", old="n", new="中"))
    ok(tool(session, "make_dir", path=f"{folder}/d"))
    ok(tool(session, "write_file", path=f"{folder}/d/e/by-tool", content="two"))
    assert session.value(f"open('{folder}/by-cell').read(), open('{folder}/d/e/by-tool').read()"
                         ) == "('o中e', 'two')"
    assert session.value(f"host.tool('read_file', path='{folder}/d/../by-cell')['content']"
                         ) == "'o中e'"
    entries = ok(tool(session, "list_dir", path=folder))["result"]["entries"]
    assert {"by-cell", "d"} <= {entry["name"] for entry in entries}


@pytest.mark.parametrize("kind", ["managed", "host", "durable", "fork", "sharer"])
def test_tools_and_cells_see_the_same_files(lab, client, kind):
    session = client.open(session="s", durable=kind == "durable",
                          workspace=str(lab.workspace) if kind == "host" else None)
    if kind == "fork":
        session = Session(client, ok(session.ask("fork")))
    elif kind == "sharer":
        session = client.open(share="s")
    for folder in FOLDERS:
        check_same_files(session, folder)
    fails(tool(client.open(), "read_file", path="/tmp/by-cell"), "tool_failed", "session's /tmp")


def test_an_ordinary_user_reaches_them_in_a_fork_that_cannot_be_traced(lab, monkeypatch):
    options = common.ordinary_user(lab, monkeypatch)
    lab.serve(**options)
    cellar = [harness.SUPERVISOR.with_name("cellar"), "--home", lab.home]
    undumpable = ("import ctypes\nassert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0\n"
                  "open('/tmp/a', 'w').write('one')")
    for words in (["exec", "-s", "s", "1"], ["fork", "s", "f"], ["exec", "-s", "f", undumpable]):
        lab.run(*cellar, *words, cwd="/", check=True, **options)
    lab.run(*cellar, "put", "f", "-", "/tmp/b", input="two", check=True, **options)
    assert lab.run(*cellar, "get", "f", "/tmp/a", "-", **options).stdout == "one"
    assert lab.run(*cellar, "exec", "-s", "f", "open('/tmp/b').read()", cwd="/",
                   **options).stdout == "'two'\n"


@probes.needs_landlock
def test_under_landlock_they_are_where_the_variables_say(lab):
    with probes.Scene(lab, "landlock") as scene:
        session = scene.session
        for name in "TMPDIR", "HOME":
            folder = session.stdout(f"import os\nprint(end=os.environ['{name}'])")
            check_same_files(session, folder)
            ok(session.run(f"os.symlink({str(lab.home / 'lock')!r}, '{folder}/link')"))
            for path in f"{folder}/link", f"{folder}/../../lock":
                fails(tool(session, "read_file", path=path), "forbidden")
        fails(tool(session, "list_dir", path="/tmp"), "no_grant")


def test_without_a_sandbox_there_are_none(client, in_tmp):
    fails(tool(client.open(trusted=True), "list_dir", path=str(in_tmp)), "no_grant")


def test_a_background_run_reaches_them(session):
    write_in_cell(session, "/tmp/a", "one")
    run = ok(session.ask("execute", code="host.tool('read_file', path='/tmp/a')['content']",
                         background=True))["run"]
    assert ok(session.ask("attach", run=run))["result"] == "'one'"


def test_a_download_lands_there(supervisor, session):
    with web_server() as web:
        call = start_tool(session, "web_download", url=web.url, path="/tmp/page")
        ok(session.client.response(call, settling(supervisor, "approve")))
    assert session.value("open('/tmp/page').read()") == "'page'"


@pytest.mark.parametrize("immediate", [False, True])
def test_a_kernel_that_is_down_is_started_for_tmp_alone(client, session, immediate):
    write_in_cell(session, "/home/cellar/a", "kept")
    os.kill(common.pid_of(session), signal.SIGKILL)
    wait_until(lambda: client.sessions()[session.name]["generation"] == 2, "it is down")
    assert read(session, "/home/cellar/a", immediate=immediate) == "kept"
    assert client.sessions()[session.name]["rss_kb"] == 0
    ok(session.ask("tool", tool="write_file", arguments={"path": "/tmp/a", "content": "new"},
                   immediate=immediate))
    assert session.value("open('/tmp/a').read()") == "'new'"


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_link_leads_out(lab, session, in_tmp, folder):
    (mine := in_tmp / "mine").write_text("mine")
    targets = [mine, "/etc/passwd", "../" * 9 + str(mine), lab.write("a", "mine"), "/",
               f"/proc/{os.getpid()}/root{mine}"]
    for number, target in enumerate(targets):
        link = f"{folder}/link{number}"
        ok(session.run(f"import os\nos.symlink({str(target)!r}, {link!r})"))
        path = f"{link}{mine}" if target == "/" else link
        for name, more in ("read_file", {}), ("write_file", {"content": "x"}):
            # To a cell in /tmp, the host's file there is just missing.
            assert tool(session, name, path=path, **more)["error"]["code"] in (
                ("forbidden", "tool_failed") if folder == "/tmp" else ("forbidden",))
    fails(tool(session, "read_file", path=f"{folder}/link3"), "forbidden", f"to {lab.workspace}/a")
    assert mine.read_text() == (lab.workspace / "a").read_text() == "mine"


@pytest.mark.parametrize("folder", FOLDERS)
def test_links_within_work_and_secrets_stay_refused(session, folder):
    write_in_cell(session, f"{folder}/a", "one")
    write_in_cell(session, f"{folder}/.env", "key")
    links = {"whole": f"{folder}/a", "near": "a", "sly": ".env", "loop": "loop"}
    ok(session.run(f"import os\nfor name, to in {links}.items():\n"
                   f"    os.symlink(to, '{folder}/' + name)"))
    assert read(session, f"{folder}/whole") == read(session, f"/{folder}/./near") == "one"
    for name in ".env", "sly", ".ssh/config":
        fails(tool(session, "read_file", path=f"{folder}/{name}"), "secret_path")
    assert tool(session, "read_file", path=f"{folder}/loop")["error"]["errno"] == "ELOOP"


def test_what_is_mounted_in_tmp_is_the_hosts(client, in_tmp):
    for name in "work", "shown", "open":
        (in_tmp / name).mkdir()
        (in_tmp / name / "a").write_text(name)
    session = client.open(workspace=str(in_tmp / "work"), read=[str(in_tmp / "shown")],
                          write=[str(in_tmp / "open")])
    ok(session.run(f"import os\nos.symlink('{in_tmp}', '/tmp/link')"))
    assert read(session, in_tmp / "work/a") == "work"
    for name in "shown", "open":
        fails(tool(session, "read_file", path=f"{in_tmp}/{name}/a"), "no_grant")
        fails(tool(session, "read_file", path=f"/tmp/link/{name}/a"), "forbidden")
    fails(tool(session, "read_file", path=f"{in_tmp}/work/../../link"), "forbidden")
    error = tool(session, "write_file", path=f"{in_tmp}/beside", content="")["error"]
    assert error["errno"] == "EROFS"


def test_a_folder_of_the_hosts_tmp_is_not_made_anew_by_a_write(session, in_tmp):
    response = tool(session, "write_file", path=f"{in_tmp}/a", content="")
    assert fails(response, "tool_failed", "make_dir")["error"]["errno"] == "ENOENT"


def test_records_name_the_target_and_no_file_of_the_host(lab, session):
    ok(tool(session, "write_file", path="/home/cellar/./a", content=""))
    assert [(r["event"], r["target"], r["session_file"], r.get("file")) for r in records(lab)] == [
        (event, "/home/cellar/./a", "~/a", None) for event in ("decision", "result")]


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("paths", [["/tmp"], ["/"], []])
def test_grants_without_session_paths_mean_the_hosts_files(lab, in_tmp, durable, paths):
    (in_tmp / "a").write_text("the host's")
    grant(lab, "read", "read_file", paths=paths)
    assert read(serve_with_grants(lab).open(session="s", durable=durable),
                in_tmp / "a") == "the host's"


@pytest.mark.parametrize("durable", [False, True])
def test_session_paths_grant_and_deny_beside_a_host_path(lab, in_tmp, durable):
    (in_tmp / "a").write_text("the host's")
    grant(lab, "read", "read_file", paths=[in_tmp, "/"], session_paths=["/tmp", "~/notes"])
    grant(lab, "deny", "read_file", "deny", paths=(), session_paths=["/tmp/no"])
    grant(lab, "write", "write_file", paths=["/", "."])
    grant(lab, "open", "open_workspace", paths=["/tmp"])
    session = serve_with_grants(lab).open(session="s", durable=durable)
    for path in "/tmp/a", "/tmp/no", "/home/cellar/notes", "/home/cellar/b", "/dev/shm/a", "a":
        write_in_cell(session, path, "its own")
    ok(session.run("import os\nos.symlink('no', '/tmp/link')"))
    assert read(session, in_tmp / "a") == "the host's"
    assert read(session, "/tmp/a") == read(session, "/home/cellar/notes") == "its own"
    for path, code in (("/tmp/no", "denied"), ("/tmp/link", "denied"),
                       ("/home/cellar/b", "no_grant"), ("/dev/shm/a", "no_grant")):
        fails(tool(session, "read_file", path=path), code)
    fails(tool(session, "write_file", path="/tmp/a", content=""), "no_grant")
    assert read(session, "/tmp/a") == "its own"


@pytest.mark.parametrize("name, paths, saying", [
    ("read_file", ["/srv"], "own folders"), ("read_file", ["/tmp/../etc"], "own folders"),
    ("read_file", ["~/.."], "own folders"), ("read_file", ["/tmp/*"], "stands for"),
    ("open_workspace", ["/tmp"], "does not apply")])
def test_bad_session_paths_stop_the_start(lab, name, paths, saying):
    grant(lab, "bad", name, paths=(), session_paths=paths)
    config = lab.write("c.conf", f"[paths]\ngrants = {lab.root}/grants\n")
    assert saying in common.refused(lab, "--config", config)
