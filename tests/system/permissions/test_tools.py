"""The dispatcher, under the built-in policy, and the commands that use it."""
import os
import signal
import subprocess

import pytest

import common
from harness import CELLAR, SUPERVISOR, fails, ok, wait_until
from tool_calls import audit_held_up, records, settling, start_tool, tool, web_server

FILE_TOOLS = [("read_file", {}), ("list_dir", {}), ("write_file", {"content": "x"}),
              ("edit_file", {"old": "a", "new": "b"}),
              ("web_download", {"url": "http://127.0.0.1:1/"})]


@pytest.fixture(params=["managed", "host", "durable"])
def anywhere(request, lab, client):
    return client.open(session="s", durable=request.param == "durable",
                       workspace=str(lab.workspace) if request.param == "host" else None)


def test_tools_and_cells_see_the_same_files(anywhere):
    assert ok(tool(anywhere, "write_file", path="d/a", content="one"))["result"] == {"bytes": 3}
    ok(tool(anywhere, "edit_file", path=anywhere.opened["workspace"] + "/d/a", old="n", new="中"))
    assert anywhere.value("open('d/a').read()") == "'o中e'"
    assert anywhere.value("host.tool('read_file', path='d/a')['content']") == "'o中e'"
    [entry] = ok(tool(anywhere, "list_dir", path="d"))["result"]["entries"]
    assert (entry["name"], entry["size"]) == ("a", 5)


def test_no_tool_touches_a_secret_by_name_or_by_link(anywhere):
    ok(anywhere.run("import os\nos.symlink('.env', 'link')\nos.symlink('x/.ssh', 'keys')"))
    for path in (".env", "sub/../.ENV", "a.pem/.", "link", "keys/config"):
        for name, more in FILE_TOOLS:
            fails(tool(anywhere, name, path=path, **more), "secret_path")
            assert anywhere.client.frames == []


def test_what_a_secret_link_points_to_is_secret_by_any_way_into_the_workspace(lab, client):
    (lab.workspace / ".env").symlink_to(lab.write("settings/live", "key"))
    session = client.open(workspace=str(lab.workspace))
    for folder in ".", lab.workspace, f"/{lab.workspace}", f"{lab.root}/user/../work":
        fails(tool(session, "read_file", path=f"{folder}/settings/live"), "secret_path")


def test_nothing_leads_out_of_the_workspace(lab, anywhere):
    (outside := lab.root / "outside").write_text("mine")
    ok(anywhere.run(f"import os\nos.symlink({str(outside)!r}, 'link')"))
    for path, code in (("link", "forbidden"), ("../outside", "forbidden"),
                       ("/etc/passwd", "no_grant"), ("/absent", "no_grant")):
        for name, more in FILE_TOOLS:
            fails(tool(anywhere, name, path=path, **more), code)
    # In /tmp, this path is the session's own.
    for name, more in FILE_TOOLS[:-1]:
        assert not tool(anywhere, name, path=str(outside), **more)["ok"]
    assert outside.read_text() == "mine"


def test_what_the_sandbox_protects_is_forbidden_even_inside_a_workspace(lab):
    kept = lab.write("kept/data", "").parent
    session = lab.serve(config="").open(workspace=str(lab.root), read=[str(kept)])
    for path in ("home/lock", "cellar.conf"):
        fails(tool(session, "read_file", path=path), "forbidden")
    fails(tool(session, "write_file", path="work/kept/new", content="x"), "forbidden")
    ok(tool(session, "read_file", path="work/kept/data"))


@pytest.mark.parametrize("fields, saying", [
    ({"tool": "read_fil"}, 'did you mean "read_file"'),
    ({"tool": "read_file"}, 'needs "path"'),
    ({"tool": "read_file", "arguments": []}, "object"),
    ({"tool": "read_file", "arguments": {"path": "a\0b"}}, "NUL"),
    ({"tool": "read_file", "arguments": {"path": "a", "ofset": 1}}, '"offset"'),
    ({"tool": "read_file", "arguments": {"path": "a", "length": -1}}, "negative"),
])
def test_arguments_are_checked(session, fields, saying):
    fails(session.ask("tool", **fields), "bad_request", saying)


def test_a_cell_gets_the_code_of_a_failure(session):
    code = "try: host.tool('read_file', path='.env')\nexcept HostError as e: print(e.code)"
    assert session.stdout(code) == "secret_path\n"


def test_a_system_error_is_named(supervisor, anywhere):
    ok(tool(anywhere, "write_file", path="d/a", content="text"))
    for name, arguments, errno in (
            ("read_file", {"path": "absent"}, "ENOENT"), ("read_file", {"path": "d"}, "EISDIR"),
            ("list_dir", {"path": "d/a"}, "ENOTDIR"), ("make_dir", {"path": "d/a"}, "ENOTDIR"),
            ("write_file", {"path": "x" * 300, "content": ""}, "ENAMETOOLONG"),
            ("edit_file", {"path": "d/a", "old": "other", "new": ""}, None)):
        error = fails(tool(anywhere, name, **arguments), "tool_failed")["error"]
        assert error.get("errno") == errno
        assert anywhere.stdout(f"try: host.tool({name!r}, **{arguments})\n"
                               "except HostError as e: print(e.errno, e)"
                               ) == f"{errno} tool_failed: {error['message']}\n"
    with web_server() as web:
        url = web.url
    call = start_tool(anywhere, "web_download", url=url, path="page")
    error = anywhere.client.response(call, settling(supervisor, "approve"))["error"]
    assert error["errno"] == "ECONNREFUSED"


def test_a_write_changes_whether_a_file_is_executable_only_if_asked(lab, session):
    (path := lab.write("a", "")).chmod(0o640)
    for executable, mode in (None, 0o640), (True, 0o750), (None, 0o750), (False, 0o640):
        ok(tool(session, "write_file", path="a", content="x", executable=executable))
        [entry] = ok(tool(session, "list_dir", path="."))["result"]["entries"]
        assert (path.stat().st_mode & 0o777, "executable" in entry) == (mode, mode == 0o750)


def test_many_calls_from_threads_all_get_their_turn(lab, session):
    ok(session.run("from concurrent.futures import ThreadPoolExecutor as Pool\n"
                   "write = lambda n: host.tool('write_file', path=str(n), content='')\n"
                   "list(Pool(20).map(write, range(20)))"))
    assert len(list(lab.workspace.iterdir())) == 20


def test_output_is_saved_under_outputs_whatever_the_run_is_called(lab, session):
    for fields in ({}, {"run": "../../out"}):
        run = ok(session.run("print('text')", **fields))["run"]
        saved = lab.workspace / ok(tool(session, "save_output", run=run))["result"]["path"]
        assert (saved.parent.name, saved.read_text()) == ("outputs", "text\n")
    fails(tool(session, "save_output", run="absent"), "unknown_run")


def test_output_is_not_saved_through_a_linked_folder(lab, session):
    (lab.root / "elsewhere").mkdir()
    (lab.workspace / "outputs").symlink_to(lab.root / "elsewhere")
    fails(tool(session, "save_output", run=ok(session.run("1"))["run"]), "forbidden")
    assert list((lab.root / "elsewhere").iterdir()) == []


def test_each_call_is_recorded_before_it_is_answered(lab, anywhere):
    ok(tool(anywhere, "write_file", path="a", content="the contents"))
    fails(tool(anywhere, "read_file", path="absent"), "tool_failed")
    fails(tool(anywhere, "read_file", path=".env"), "secret_path")
    assert [(r["event"], r["session"], r["target"], r.get("error")) for r in records(lab)] == [
        ("decision", "s", "a", None), ("result", "s", "a", None),
        ("decision", "s", "absent", None), ("result", "s", "absent", "tool_failed"),
        ("decision", "s", ".env", "secret_path")]
    assert "the contents" not in str(records(lab))


def test_more_records_than_a_batch_may_wait_for_the_log(lab, client):
    sessions = [client.open() for _ in range(9)]
    ok(tool(sessions[0], "list_dir", path="."))
    with audit_held_up(lab):
        calls = [client.send("tool", session=session.name, tool="read_file", immediate=True,
                             arguments={"path": f"{number}.pem"})
                 for session in sessions for number in range(8)]
        for _ in range(2):
            client.sessions()
    for call in calls:
        fails(client.response(call), "secret_path")
    assert len(records(lab)) == 2 + len(calls)
    assert lab.cellar("--home", lab.home, "audit", "verify").returncode == 0


def test_a_call_that_cannot_be_recorded_does_not_run(lab, session):
    (lab.home / "audit").write_text("in the way")
    fails(tool(session, "write_file", path="a", content="x"), "storage_failed")
    assert list(lab.workspace.iterdir()) == []


def test_credentials_in_a_url_are_neither_shown_nor_logged(lab, supervisor, session):
    with web_server() as web:
        url = web.url.replace("//", "//ada:hunter2@")
        call = start_tool(session, "web_download", url=url, path="page")
        ok(session.client.response(call, settling(supervisor, "approve")))
    assert (lab.workspace / "page").read_text() == "page"
    assert "hunter2" not in f"{session.client.frames}{records(lab)}{supervisor.log()}"


def test_an_interrupted_download_is_recorded_before_it_is_answered(lab, supervisor, anywhere):
    with web_server() as web:
        call = start_tool(anywhere, "web_download", url=web.url + "/stall", path="page")
        settling(supervisor, "approve")(anywhere.client.frame(call))
        wait_until(lambda: web.paths, "it has begun")
        anywhere.client.send("interrupt", session=anywhere.name)
        fails(anywhere.client.response(call), "interrupted")
        assert [(r["event"], r.get("error")) for r in records(lab)] == [
            ("decision", None), ("result", "interrupted")]


@pytest.mark.parametrize("ending", ["interrupt", "restart"])
def test_a_write_that_has_begun_is_answered_with_what_it_did(lab, supervisor, session, ending):
    size = 15_000_000
    call = start_tool(session, "write_file", path="d/a", content="x" * size)
    wait_until((lab.workspace / "d").exists, "it has begun")
    ok(session.ask(ending))
    assert ok(session.client.response(call))["result"] == {"bytes": size}
    assert records(lab)[-1]["bytes"] == (lab.workspace / "d/a").stat().st_size == size


@pytest.mark.parametrize("ending, options", [
    *((ending, {}) for ending in ("restart", "close", "leave", "shutdown")),
    *((ending, {"session": "s", "durable": True}) for ending in ("restart", "close"))])
@pytest.mark.parametrize("from_cell", [False, True])
def test_a_download_ends_with_whoever_waited_for_it(lab, supervisor, ending, options, from_cell):
    session = supervisor.open(workspace=str(lab.workspace), **options)
    with web_server() as web:
        url = web.url + "/stall"
        call = (session.start(f"host.tool('web_download', url={url!r}, path='a')") if from_cell
                else start_tool(session, "web_download", url=url, path="a"))
        settling(supervisor, "approve")(session.client.frame(call))
        wait_until(lambda: web.paths, "it has begun")
        if ending == "leave":
            session.client.close()
        elif ending == "shutdown":
            assert supervisor.stop() == 0
        else:
            ok(session.ask(ending))
        wait_until(lambda: len(records(lab)) == 2, "its result is recorded")
    assert records(lab)[1]["error"] == "aborted" and list(lab.workspace.iterdir()) == []


def test_a_session_may_close_with_calls_at_every_step(lab, anywhere):
    ok(tool(anywhere, "list_dir", path="."))
    code = ("import threading\n"
            "for n in range(12):\n"
            "    threading.Thread(target=host.tool, args=['write_file'],\n"
            "                     kwargs={'path': str(n), 'content': ''}).start()\n"
            "threading.Event().wait()")
    cell = anywhere.start(code)
    wait_until(lambda: [r["event"] for r in records(lab)].count("result") > 1, "one has run")
    ok(anywhere.ask("close"))
    fails(anywhere.finish(cell), "aborted")
    ok(tool(anywhere.client.open(), "list_dir", path="."))


def test_a_broken_chain_stops_the_start_until_it_is_accepted(lab):
    first = lab.serve()
    ok(tool(first.open(), "write_file", path="name", content="x"))
    assert first.stop() == 0
    done = lab.run(SUPERVISOR, "--listen", "--home", lab.home, "--accept-break")
    assert done.returncode == 2 and "nothing to accept" in done.stderr
    [log] = lab.home.glob("audit/*.jsonl")
    log.write_text(log.read_text().replace("name", "fame", 1))
    before = log.read_bytes()
    assert f"{log.name}:" in common.refused(lab)
    assert log.read_bytes() == before and not first.socket_path.exists()
    assert lab.serve("--accept-break").stop() == 0
    ok(tool(lab.serve().open(), "list_dir", path="."))


@pytest.mark.parametrize("size", [0, 10, 2_500_000])
def test_put_and_get_move_any_file_in_pieces(lab, size):
    session = lab.serve("--max-output", 1000).open(session="s")
    data = lab.write("in.bin", os.urandom(size)).read_bytes()
    assert lab.cellar("--home", lab.home, "put", "s", "in.bin", "d/").returncode == 0
    assert session.value("len(open('d/in.bin', 'rb').read())") == str(size)
    assert lab.cellar("--home", lab.home, "get", "s", "d/in.bin", "out.bin").returncode == 0
    assert (lab.workspace / "out.bin").read_bytes() == data


def test_a_put_from_a_silent_pipe_can_be_stopped(lab):
    lab.serve("--max-output", 1000).open(session="s", workspace=str(lab.workspace))
    put = lab.spawn(CELLAR, "--home", lab.home, "put", "s", "-", "a", stdin=subprocess.PIPE,
                    stderr=subprocess.PIPE)
    put.stdin.write(b"x" * 1_500_000)
    put.stdin.flush()
    put.terminate()
    assert put.wait() == -signal.SIGTERM and b"a has only its first" in put.stderr.read()


def test_a_get_keeps_the_mode_of_the_file_that_it_replaces(lab, supervisor):
    ok(tool(supervisor.open(session="s"), "write_file", path="a", content="new"))
    (old := lab.write("a", "old")).chmod(0o664)
    assert lab.cellar("--home", lab.home, "get", "s", "a", umask=0o077).returncode == 0
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o664)


def test_a_get_that_fails_leaves_the_old_file(lab, supervisor):
    supervisor.open(session="s")
    kept = lab.write("absent", "mine")
    done = lab.run(CELLAR, "--home", lab.home, "get", "s", "absent")
    assert done.returncode == 1 and "absent" in done.stderr
    assert (list(lab.workspace.iterdir()), kept.read_text()) == ([kept], "mine")
