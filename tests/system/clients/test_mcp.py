"""The tools of `cellar mcp`, under the official clients."""
import base64
import re
import signal

import pytest

import mcp_hosts
from common import awaiting
from copying import CONNECTED, SEGFAULT, SEVERED
from harness import ROOT, wait_until
from mcp_hosts import ANNOUNCE_AND_SLEEP, PNG, with_both_clients

connect, host = mcp_hosts.connect, mcp_hosts.host
pytestmark = pytest.mark.time_limit(300)


@with_both_clients
def test_each_client_speaks_its_newest_revision(host):
    assert host.result(host.send("getNegotiatedProtocolVersion")) == host.revision
    assert host.result(host.send("getServerVersion"))["name"] == "cellar"


def test_a_subscription_is_to_nothing(host):
    assert host.result(host.send("listen", toolsListChanged=True))["honoredFilter"] == {}


@with_both_clients
def test_the_tools_are_those_of_the_manual(lab, host):
    tools = host.result(host.send("listTools"))["tools"]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", (ROOT / "docs/mcp.md").read_text(), re.M)
    assert {tool["name"]: list(tool["inputSchema"]["properties"]) for tool in tools} == {
        name: re.findall(r"`(\w+)`", arguments) for name, arguments in rows}
    assert str(lab.workspace) in host.result(host.send("getInstructions"))
    assert 'no tool "nope"' in host.next(host.start("nope"))["error"]


@with_both_clients
def test_cells_keep_their_variables_through_errors_crashes_and_undo(host):
    assert host.ok("execute", code="x = 1") == "[no output]"
    assert host.ok("execute", code="print('é\\0'); x + 1") == "é\0\n2\n"
    assert host.fails("execute", code="1 / 0").endswith("division by zero\n[exit code: 1]\n")
    assert "[exit code: 124]" in host.fails("execute", code="while True: pass", timeout=0.05)
    assert "EOFError" in host.fails("execute", code="input()")
    crash = host.fails("execute", code="x = 2; import ctypes; ctypes.string_at(0)")
    assert "SIGSEGV" in crash and crash.count("as they were before this cell") == 1
    assert host.ok("execute", code="x += 2; x") == "3\n"
    host.ok("undo")
    assert host.ok("execute", code="x") == "1\n"
    host.ok("restart")
    assert host.fails("execute", code="x").endswith("is not defined\n[exit code: 1]\n")


def test_undo_names_its_cells_and_copies_say_what_they_lack(host):
    for code in (CONNECTED, "x = 1", "x = 2"):
        host.ok("execute", code=code)
    assert SEVERED.search(host.ok("execute", code="1", background=True))
    undone = host.ok("undo", steps=2)
    assert "x = 2\n  x = 1" in undone and SEVERED.search(undone)
    host.ok("execute", code=CONNECTED)
    crash = host.fails("execute", code=SEGFAULT)
    assert SEVERED.search(crash) and "must be opened again" in crash


def test_the_schema_has_the_range_of_steps(host):
    [undo] = [tool for tool in host.result(host.send("listTools"))["tools"]
              if tool["name"] == "undo"]
    steps = undo["inputSchema"]["properties"]["steps"]
    assert (steps["minimum"], steps["maximum"]) == (1, 64)
    assert "from 1 to 64" in host.fails("undo", steps=0)


def test_lost_variables_are_told_once(connect):
    assert connect("--no-protect").fails("execute", code=SEGFAULT).count("variables are lost") == 1


@pytest.mark.parametrize("flags, cause", [
    (["--no-protect"], "only if it was protected"), (["--undo-steps", "0"], "undo_steps is 0")])
def test_the_flags_set_protection(connect, flags, cause):
    host = connect(*flags)
    host.ok("execute", code="1")
    assert cause in host.fails("undo")


def test_a_failed_pip_install_is_an_error(host):
    assert "./missing" in host.fails("execute", code="%pip install --no-index ./missing")


def test_languages_and_sessions_share_only_the_workspace(host):
    host.ok("execute", code="x = 1; print('shared', file=open('a', 'w'), flush=True)")
    assert host.ok("execute", code="y=2; cat a", language="bash") == "shared\n"
    assert host.ok("execute", code="echo $y", session="bash") == "2\n"
    assert "NameError" in host.fails("execute", code="x", session="other")
    assert "runs python" in host.fails("execute", code="1", session="other", language="bash")
    assert "no session" in host.fails("restart", session="typo")


def test_the_model_chooses_neither_workspace_nor_network(lab, connect):
    (lab.root / "given").mkdir()
    lab.cellar("exec", "-s", "mine", "--network", "host", "secret = 1")
    host = connect("--workspace", lab.root / "given", "-k", "python", "--timeout", "0.5")
    for name in ("workspace", "network"):
        assert f'no argument "{name}"' in host.fails("execute", code="1", **{name: "host"})
    cell = "import os; print(os.getcwd(), 'secret' in dir())"
    assert host.ok("execute", code=cell, session="mine") == f"{lab.root}/given False\n"
    assert "only python" in host.fails("execute", code="true", language="bash")
    assert "[exit code: 124]" in host.fails("execute", code="while True: pass")


def test_text_is_capped_and_keeps_both_ends(connect):
    for cap, host in [(30_000, connect()), (1000, connect("--max-output", "1000"))]:
        text = host.fails("execute", code="print('é' * 500_000); display('d' * 50_000); 1 / 0")
        assert text.startswith("éé") and "ZeroDivisionError" in text and "[display]\n'dd" in text
        output, notes = text.split("[displays had already lost ")
        assert len(re.sub(r"\n\.\.\. \(\d+ characters omitted\) \.\.\.\n", "", output)) == cap
        assert notes == (f"{50_002 - cap} characters]\n[a result holds {cap} characters; "
                         "print less, or write to a file and use read_file]\n")


def test_figures_are_images(host):
    cell = "import matplotlib.pyplot as plt; plt.plot([1, 2]); print('drawn')"
    text, image = host.result(host.start("execute", code=cell))["content"]
    assert (text["text"], image["mimeType"]) == ("drawn\n", "image/png")
    assert base64.b64decode(image["data"]).startswith(b"\x89PNG")


@with_both_clients
def test_displays_are_updated_cleared_checked_and_counted(host):
    text, *images = host.result(host.start("execute", code=f"""
from IPython.display import clear_output
display('gone'); clear_output(wait=True)
display('old', display_id=True).update('new')
display({{'image/png': 'not base64!'}}, raw=True)
for _ in range(20): display({{'image/png': '{PNG[:40]}\\n{PNG[40:]}\\n'}}, raw=True)
"""))["content"]
    assert text["text"].startswith(
        "[4 earlier displays are left out]\n[display]\n'new'\n"
        "[display]\n(an image that is damaged)\n[a result holds 256 displays, 16 images")
    assert [image["data"] for image in images] == [PNG] * 16


def test_what_only_a_browser_shows_is_named(host):
    chart = "class Chart:\n def _repr_html_(self): return '<script>draw()</script>'\n"
    note = ("(a display of text/html cannot be shown as text; save it to a file, or run the cell "
            "in a notebook)\n")
    assert host.ok("execute", code=chart + "Chart()").endswith(f">\n[display]\n{note}")
    assert host.ok("execute", code="display(Chart())").endswith(f">\n{note}")
    assert host.ok("execute", code="display({'text/html': 'a'}, raw=True)") == f"[display]\n{note}"
    assert host.ok("execute", code="Chart.__repr__ = lambda _: 'a fit'\nChart()") == "a fit\n"
    assert host.ok("execute", code="%%html\n<b>a</b>") == "[display]\n<b>a</b>\n"


@with_both_clients
def test_a_running_call_has_progress_and_can_be_cancelled(host):
    running = host.start("execute", code="x = 1; " + ANNOUNCE_AND_SLEEP)
    while host.next(running)["progress"].get("message") != "up":
        pass
    queued = host.start("execute", code="x = 2")
    assert host.ok("execute", code="echo free", language="bash") == "free\n"
    host.abort(queued)
    host.abort(running)
    assert host.ok("execute", code="x") == "1\n"


def test_background_runs(lab, host):
    cell = "import os, time; print('up')\nwhile not os.path.exists('go'): time.sleep(0.01)\n42"
    ending, endless = (host.ok("execute", code=code, background=True).split()[-1]
                       for code in (cell, ANNOUNCE_AND_SLEEP))
    wait_until(lambda: host.ok("wait", run=ending, timeout=0.05) == "up\n[still running]\n",
               "it has printed")
    host.ok("write_file", path="go", content="")
    assert host.ok("wait", run=ending) == "up\n42\n[files: added go]\n"
    host.ok("cancel", run=endless)
    assert "cancelled" in host.fails("wait", run=endless)
    assert "no run" in host.fails("wait", run="/")
    assert "unknown_run" in host.fails("wait", run="python/99")


@with_both_clients
def test_file_tools(lab, connect):
    host = connect("--max-output", "100")
    assert host.ok("write_file", path="a.txt", content="one\n").startswith("wrote 4 bytes\n")
    host.ok("write_file", path="a.txt", content="two\n", append=True)
    host.ok("edit_file", path="a.txt", old="one", new="1")
    assert host.ok("read_file", path="a.txt") == "1\ntwo\n" == (lab.workspace / "a.txt").read_text()

    lab.write("in/long.txt", "€" * 40)
    assert host.ok("list_dir") == "a.txt\t6\nin/\n"
    assert host.ok("read_file", path="in/long.txt") == (
        "€" * 33 + "\n[the file has 120 bytes; go on from offset 99]")
    assert host.ok("read_file", path="in/long.txt", offset=99) == "€" * 7

    lab.write("dot.png", base64.b64decode(PNG))
    assert host.result(host.start("read_file", path="dot.png"))["content"] == [
        {"type": "image", "mimeType": "image/png", "data": PNG}]
    lab.write("binary", b"a\xff")
    assert "not UTF-8 at byte 1" in host.fails("read_file", path="binary")
    assert host.fails("read_file", path=".env").startswith("secret_path")
    host.fails("write_file", path="../outside", content="")
    assert not (lab.root / "outside").exists()


def test_a_read_passes_only_the_cells_of_an_earlier_turn(lab, host):
    cell = host.start("execute", code="import time\ntime.sleep(0.3)\nopen('a', 'w').write('1')")
    assert host.ok("read_file", path="a") == "1"
    host.text(cell)

    cell = host.start("execute", code="open('/tmp/log', 'w').write('so far')\ntime.sleep(1.1)\n"
                                      "print('a turn has passed')\n" + awaiting("go"))
    assert host.next(cell)["progress"]["message"] == "a turn has passed"
    assert host.ok("read_file", path="/tmp/log") == "so far"
    write = host.start("write_file", path="a", content="2")
    read = host.start("read_file", path="a")
    assert host.ok("execute", session="other", code="open('a').read()") == "'1'\n"
    lab.write("go", "")
    assert host.text(read) == "2"
    host.text(write)


def test_an_approval_is_the_operators_to_give(lab, connect):
    for name, tool, mode in [("a", "open_workspace", "auto"), ("b", "write_file", "ask")]:
        grant = lab.root / f"grants/{name}.conf"
        grant.parent.mkdir(exist_ok=True)
        grant.write_text(f"tool = {tool}\nmode = {mode}\n")
    lab.home.mkdir()
    (lab.home / "cellar.conf").write_text(f"[paths]\ngrants = {lab.root}/grants\n")
    refusal = connect("--home", lab.home).fails("write_file", path="a", content="b")
    assert refusal.startswith("denied") and "needs the user's approval" in refusal

    lab.serve()
    host = connect("--home", lab.home)
    asking = host.start("write_file", path="a", content="b")
    [approval] = re.findall(r"`cellar approve (\d+)`", host.next(asking)["progress"]["message"])
    assert lab.cellar("--home", lab.home, "approve", approval).returncode == 0
    assert host.text(asking) == "wrote 1 bytes\n[files: added a]\n"


def test_it_outlives_its_supervisor(lab, supervisor, connect):
    host = connect("--socket", supervisor.socket_path)
    running = host.start("execute", code=ANNOUNCE_AND_SLEEP)
    host.next(running)
    supervisor.stop(signal.SIGKILL)
    assert "supervisor has gone" in host.text(running, is_error=True)
    assert "no supervisor answers" in host.fails("execute", code="1")
    lab.serve()
    assert host.ok("execute", code="1") == "1\n"
