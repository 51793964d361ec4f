"""Grants, taint and approvals."""
import contextlib
import json
import os
import pty
import subprocess
import sys

import pytest

import common
from harness import CELLAR, Session, fails, ok, wait_until
from jupyter_frontend import Frontend
from terminal import PROMPT, Terminal
from tool_calls import (
    audit_held_up, grant, records, serve_with_grants, settling, start_tool, tool, web_server)


def outside(lab, *names):
    for name in names:
        (lab.root / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.root / name).write_text("text")
    return [str(lab.root / name) for name in names]


def test_a_path_is_granted_by_whole_components_and_deny_wins(lab):
    note, other, diary = outside(lab, "notes/a", "notes2/a", "notes/diary/a")
    (lab.root / "notes/out").symlink_to(other)
    (lab.root / "notes/in").symlink_to(diary)
    grant(lab, "notes", "read_file", paths=[lab.root / "notes"])
    grant(lab, "diary", "read_file", "deny", paths=[lab.root / "notes/diary"])
    session = serve_with_grants(lab).open()
    assert ok(tool(session, "read_file", path=note))["result"]["content"] == "text"
    for path, code in ((other, "no_grant"), (f"{lab.root}/notes/out", "no_grant"),
                       (f"{lab.root}/notes/../notes2/a", "no_grant"), ("a", "no_grant"),
                       (diary, "denied"), (f"{lab.root}/notes/in", "denied")):
        fails(tool(session, "read_file", path=path), code)
    fails(tool(session, "write_file", path=note, content="x"), "no_grant")


def test_the_closest_grant_decides(lab):
    grant(lab, "all", "write_file", "ask", paths=())
    grant(lab, "here", "write_file")
    grant(lab, "careful", "write_file", "ask", paths=["./important"])
    session = serve_with_grants(lab, "[approvals]\nttl_ms = 1\n").open()
    ok(tool(session, "write_file", path="a", content=""))
    for path in ("important/a", str(lab.root / "a")):
        fails(tool(session, "write_file", path=path, content=""), "approval_expired")


def test_of_two_spellings_of_a_folder_the_one_that_asks_decides(lab):
    grant(lab, "open", "open_workspace", paths=())
    grant(lab, "here", "list_dir")
    grant(lab, "careful", "list_dir", "ask", paths=[lab.workspace])
    session = serve_with_grants(lab, "[approvals]\nttl_ms = 1\n").open(workspace=str(lab.workspace))
    fails(tool(session, "list_dir", path="a"), "approval_expired")


@pytest.mark.parametrize("durable", [False, True])
def test_taint_passes_to_forks_and_never_falls(lab, durable):
    [plan] = outside(lab, "vault/plan")
    grant(lab, "vault", "read_file", paths=[lab.root / "vault"], result_class="secret")
    grant(lab, "write", "write_file")
    client = serve_with_grants(lab).connect()
    session = client.open(session="s", durable=durable)
    snapshot = ok(session.ask("snapshot"))["snapshot"]
    fails(tool(session, "read_file", path=plan + "s"), "tool_failed")
    ok(tool(session, "write_file", path="a", content=""))
    ok(tool(session, "read_file", path=plan))

    def is_closed(tainted):
        fails(tool(tainted, "write_file", path="a", content=""), "no_grant", "secret")

    is_closed(Session(client, ok(session.ask("fork", snapshot=snapshot))))
    ok(session.ask("restart"))
    is_closed(session)
    ok(session.ask("close", keep=True))
    is_closed(client.open(session="s", taint="public"))
    ok(tool(client.open(), "write_file", path="a", content=""))


def test_after_an_untrusted_result_writes_need_approval(lab):
    [mail] = outside(lab, "mail/a")
    grant(lab, "mail", "read_file", paths=[mail], untrusted=True)
    grant(lab, "write", "write_file")
    session = serve_with_grants(lab, "[approvals]\nttl_ms = 1\n").open()
    ok(tool(session, "write_file", path="a", content=""))
    ok(tool(session, "read_file", path=mail))
    fails(tool(session, "write_file", path="a", content=""), "approval_expired")
    ok(tool(session, "read_file", path=mail))


def test_each_redirect_is_judged_anew(lab):
    grant(lab, "web", "web_download", paths=(), hosts=["127.0.0.1", "localhost"])
    session = serve_with_grants(lab).open()
    with web_server() as web, web_server("127.0.0.2") as other:
        def download(url, path="page"):
            return tool(session, "web_download", url=url, path=path)

        assert ok(download(f"{web.url}/to/{web.url}/end"))["result"] == {"bytes": 4}
        fails(download(f"{web.url}/to/{other.url}/end"), "no_grant", other.url)
        fails(download(f"{web.url}/to/"), "tool_failed", "redirects")
        fails(download(web.url, str(lab.root / "page")), "no_grant")
        assert other.paths == []


@pytest.mark.parametrize("durable", [False, True])
def test_a_redirect_taints_only_once_the_session_sees_something_of_it(lab, durable):
    grant(lab, "web", "web_download", paths=(), hosts=["127.0.0.1"], max_taint="public",
          untrusted=True)
    client = serve_with_grants(lab).connect()
    with web_server() as web, web_server("127.0.0.2") as other:
        for name, end in ("arrives", web), ("refused", other):
            session = client.open(session=name, durable=durable)
            response = tool(session, "web_download", url=f"{web.url}/to/{end.url}/", path="a")
            assert response["ok"] is (end is web)
            opened = client.open(session=name).opened
            assert (opened["taint"], opened["untrusted"]) == ("private", True)


def test_an_address_is_denied_however_the_grant_spells_it(lab):
    grant(lab, "no", "web_download", "deny", paths=(), hosts=["::FFFF:7f00:0001"])
    with web_server() as web:
        fails(tool(serve_with_grants(lab).open(), "web_download", url=web.url, path="a"), "denied")


def test_a_name_for_a_private_address_is_refused(lab):
    grant(lab, "web", "web_download", paths=(), hosts=["localhost"])
    with web_server() as web:
        url = web.url.replace("127.0.0.1", "localhost")
        fails(tool(serve_with_grants(lab).open(), "web_download", url=url, path="a"), "forbidden")
        assert web.paths == []


def test_open_needs_grants_for_what_reaches_outside(lab):
    grant(lab, "work", "open_workspace", paths=[lab.workspace])
    grant(lab, "net", "open_network", "ask", paths=())
    supervisor = serve_with_grants(lab)
    client = supervisor.connect()
    fails(client.ask("open", workspace=str(lab.root / "user")), "no_grant", "open_workspace")
    fails(client.ask("open", env={"PYTHONPATH": "/x"}), "no_grant", "open_interpreter")
    fails(client.ask("open", network="host", on_frame=settling(supervisor, "deny")), "denied")
    assert client.sessions() == {}
    opening = client.send("open", session="s", workspace=str(lab.workspace), network="host")
    cell = client.send("execute", session="s", code="1")
    ok(client.response(opening, settling(supervisor, "approve")))
    assert ok(client.response(cell))["result"] == "1"


def test_an_interpreter_is_granted_by_where_it_lies(lab):
    for name in "named", "within", "other":
        (lab.root / name).mkdir()
        (lab.root / name / "python").symlink_to(sys.executable)
    grant(lab, "python", "open_interpreter", paths=[lab.root / "named/python", lab.root / "within"])
    client = serve_with_grants(lab).connect()
    for name in "named", "within":
        client.open(interpreter=f"{lab.root}/{name}/python")
    for name in "other", "within/../other":
        fails(client.ask("open", interpreter=f"{lab.root}/{name}/python"), "no_grant")


def test_an_open_is_no_longer_asked_about_once_its_client_has_gone(lab):
    grant(lab, "net", "open_network", "ask", paths=())
    supervisor = serve_with_grants(lab)
    client = supervisor.connect()
    assert client.frame(client.send("open", network="host"))["type"] == "pending_approval"
    client.close()
    wait_until(lambda: not common.ask_admin(supervisor, "approvals")["approvals"],
               "it is withdrawn")


DENIAL = "tool = web_download\nmode = deny\n[constraints]\n"


@pytest.mark.parametrize("text, line, saying", [
    ('tool = "read_file"\nmode = "always"\n', 2, "auto"),
    ('tool = "read_fil"\n', 1, "read_file"),
    ('tool = "read_file"\n', 1, "mode"),
    ('tool = read_file\nmode = auto\npaths = /srv\n', 3, "[constraints]"),
    ('tool = read_file\nmode = deny\nmode = auto\n', 3, "twice"),
    ('tool = read_file\nmode = auto\n[constraints]\npaths = []\n', 4, "empty"),
    ('tool = read_file\nmode = auto\n[constraints]\npaths = ../up\n', 4, "cannot leave"),
    ('tool = read_file\nmode = auto\n[constraints]\nhosts = a.org\n', 4, "does not apply"),
    *((f"{DENIAL}hosts = {host}", 4, "not a host")
      for host in ("https://a.org", ".a.org", "127.1", "1:2:3")),
    *((f"{DENIAL}paths = {path}", 4, "not a path")
      for path in ('"/a, /b"', "/a /b", "/a:/b", "$HOME/a", "~ada/a", "/a/*")),
    (f"{DENIAL}paths = “/a”", 4, "quotes"),
])
def test_a_bad_grant_stops_the_start(lab, text, line, saying):
    lab.write("grants/bad.toml", text)
    said = common.refused(lab, "--config", lab.write("c.conf", "[paths]\ngrants = grants\n"))
    assert f"bad.toml:{line}:" in said and saying in said
    assert not lab.home.exists()


def test_a_reload_takes_good_grants_and_keeps_the_old_over_bad_ones(lab):
    supervisor = serve_with_grants(lab)
    session = supervisor.open()
    fails(tool(session, "list_dir", path="."), "no_grant")
    grant(lab, "list", "list_dir")
    ok(common.ask_admin(supervisor, "reload"))
    grant(lab, "list", "list_dir", "never")
    fails(common.ask_admin(supervisor, "reload"), "bad_request", "list.conf:2")
    ok(tool(session, "list_dir", path="."))


def test_cells_cannot_see_the_grants(lab):
    grant(lab, "any", "open_workspace", paths=())
    session = serve_with_grants(lab).open(workspace=str(lab.root))
    fails(session.run("open('grants/mine.conf', 'w')"), "exception")


@pytest.fixture
def asking(lab):
    grant(lab, "list", "list_dir", "ask")
    return serve_with_grants(lab)


@pytest.mark.parametrize("durable", [False, True])
def test_the_clock_stops_for_an_approval_which_covers_one_call(asking, durable):
    session, other = asking.open(session="s", durable=durable), asking.open()
    ok(session.run("import json"))
    cell = session.start("host.tool('list_dir', path='.')\nhost.tool('list_dir', path='.')",
                         timeout=1)
    first = session.client.frame(cell)
    fails(other.run(common.ENDLESS, timeout=1.2), "timeout")
    settling(asking, "approve")(first)
    fails(session.finish(cell, settling(asking, "deny")), "exception", "denied")
    fails(common.ask_admin(asking, "approve", approval=first["approval"]), "not_found")


@pytest.mark.parametrize("durable", [False, True])
def test_the_clock_runs_while_a_decision_is_only_being_recorded(lab, client, durable):
    session = client.open(session="s", durable=durable)
    ok(tool(session, "list_dir", path="."))
    with audit_held_up(lab):
        fails(session.run("host.tool('list_dir', path='.')", timeout=0.5), "timeout")


def test_whoever_approves_sees_where_a_link_leads(asking):
    session = asking.open()
    ok(session.run("import os\nos.symlink('diary', 'notes')"))
    for path, destination in ("notes/a", "diary/a"), ("./diary", None), (".", None):
        call = start_tool(session, "list_dir", path=path)
        session.client.response(call, settling(asking, "deny"))
        assert session.client.frames[0].get("destination") == destination


@pytest.mark.parametrize("ending", ["interrupt", "restart", "close"])
@pytest.mark.parametrize("from_cell", [False, True])
def test_an_approval_goes_with_whoever_waited_for_it(lab, asking, ending, from_cell):
    session = asking.open()
    call = (session.start("host.tool('list_dir', path='.')") if from_cell
            else start_tool(session, "list_dir", path="."))
    session.client.frame(call)
    ok(session.ask(ending))
    fails(session.client.response(call), "interrupted" if ending == "interrupt" else "aborted")
    assert ok(common.ask_admin(asking, "approvals"))["approvals"] == []
    assert [record["error"] for record in wait_until(lambda: records(lab), "it is recorded")] == [
        "aborted"]


def test_the_commands_show_a_target_with_its_controls_escaped(lab, asking):
    session = asking.open()
    call = start_tool(session, "list_dir", path="a\x1b[2J\nb")
    number = session.client.frame(call)["approval"]
    assert "a\\x1b[2J\\nb" in lab.cellar("--home", lab.home, "approvals").stdout
    assert "\x1b" not in asking.log()
    done = lab.cellar("--home", lab.home, "deny", number)
    assert (done.returncode, done.stdout) == (0, "denied list_dir a\\x1b[2J\\nb\n")
    fails(session.client.response(call), "denied")
    assert lab.cellar("--home", lab.home, "approve", number).returncode == 1


def download_cell(web):
    return f"host.tool('web_download', url='{web.url}', path='page')"


def test_with_nobody_to_ask_a_call_is_denied_at_once(lab):
    with web_server() as web:
        done = lab.cellar("exec", download_cell(web))
        assert done.returncode == 1 and "HostError: denied" in done.stderr
        assert web.paths == []


def test_jupyter_with_nobody_to_ask_is_denied_at_once(lab):
    with web_server() as web, contextlib.closing(Frontend(lab, "cellar-python")) as kernel:
        outcome = kernel.run(download_cell(web))
        assert outcome.reply["evalue"].startswith("denied") and web.paths == []
        assert "needs approval" in outcome.text("stderr")


def test_jupyter_shows_what_it_waits_for_as_it_starts_and_in_a_cell(lab):
    grant(lab, "open", "open_workspace", "ask", paths=())
    grant(lab, "list", "list_dir", "ask")
    supervisor = serve_with_grants(lab)
    with contextlib.closing(Frontend(lab, "cellar-python", "--home", lab.home)) as kernel:
        wait_until(lambda: "`cellar approve 1`" in kernel.log.read_text(), "it is announced")
        settling(supervisor, "approve")({"approval": 1})
        request = kernel.client.execute("host.tool('list_dir', path='.')['entries']")
        assert any("`cellar approve 2`" in content.get("text", "")
                   for _, content in kernel.published(request))
        settling(supervisor, "approve")({"approval": 2})
        assert kernel.finish(request).value == "[]"


def test_mcp_leaves_its_input_to_the_protocol_even_if_that_is_a_terminal(lab):
    grant(lab, "open", "open_workspace", "ask", paths=())
    supervisor = serve_with_grants(lab)
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal:
        server = lab.spawn(CELLAR, "--home", lab.home, "mcp", stdin=theirs, stderr=theirs,
                           stdout=subprocess.PIPE)
        os.close(theirs)
        shown = b""
        while b"`cellar approve 1`" not in shown:
            shown += terminal.read(999)
            assert b"[y/N]" not in shown
        terminal.write(b'{"jsonrpc":"2.0","id":7,"method":"ping"}\n')
        settling(supervisor, "approve")({"approval": 1})
        assert json.loads(server.stdout.readline())["id"] == 7
        terminal.write(b"\x04")
        assert server.wait() == 0


def test_the_repl_asks_its_own_user(lab):
    with web_server() as web, contextlib.closing(Terminal(lab)) as terminal:
        terminal.command("cellar")
        terminal.expect(">>>")
        terminal.enter(download_cell(web))
        terminal.expect(f"cellar: allow web_download {web.url}/ -> page? [y/N]")
        terminal.enter("y")
        terminal.expect("{'bytes': 4}", ">>>")
        terminal.enter("exit")
        terminal.expect(PROMPT)


def test_a_durable_background_run_with_nobody_attached_is_denied(lab, client):
    session = client.open(session="s", durable=True, workspace=str(lab.workspace))
    ok(session.ask("execute", background=True, code=common.awaiting("go") + (
        "try: host.tool('list_dir', path='.')\nexcept HostError as e: os.mkdir(e.code)")))
    lab.write("go", "")
    wait_until((lab.workspace / "denied").exists, "the call fails")


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("typed, status", [(b"y\n", 0), (b"\n", 1)])
def test_at_a_terminal_the_user_is_asked_in_place(lab, shared, typed, status):
    ours, theirs = pty.openpty()
    with web_server() as web, open(ours, "r+b", buffering=0) as terminal:
        child = lab.spawn(CELLAR, "exec", *(["-s", "s"] if shared else []), download_cell(web),
                          stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL)
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += terminal.read(999)
        assert web.url.encode() in shown
        terminal.write(typed)
        assert child.wait() == status
    assert (lab.workspace / "page").exists() == (status == 0)
