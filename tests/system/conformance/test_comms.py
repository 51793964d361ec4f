"""IPython, comms and `listen`, in the protocol."""
import base64

import pytest

import pythons
from harness import fails, ok

ECHO = """
import comm
made = comm.create_comm(target_name="echo", data={"a": 1}, buffers=[b"\\0\\xff"])
@made.on_msg
def answer(message):
    print(f"got {message['content']['data']}")
    made.send({}, buffers=message["buffers"])
"""
LATER = "import signal\nsignal.signal(signal.SIGALRM, lambda *_: {})\nsignal.setitimer(0, 0.2);"


@pytest.fixture
def widgets(client):
    return client.open(ipython=True, interpreter=str(pythons.lab()))


def test_a_cell_under_ipython_has_the_usual_response(client):
    session = client.open(ipython=True, max_output=100)
    assert session.opened["ipython"] is True
    assert session.value("6 * 7") == "42" == session.value("Out[1]")
    assert "characters omitted" in session.value("'x' * 1000")
    assert "Signature: len" in session.stdout("len?")
    assert session.run("import sys; sys.exit(3)")["exit_code"] == 3
    fails(session.run("while True: pass", timeout=0.1), "timeout")
    assert session.value("x = 1\nx") == "1"
    assert [row["name"] for row in ok(session.ask("inspect"))["variables"]] == ["x"]
    assert client.open().opened["ipython"] is False


def test_a_traceback_is_plain_unless_a_notebook_asks(client):
    session = client.open(ipython=True)
    response = session.run("\n\n1 / 0")
    assert response["error_lineno"] == 3 and "\x1b" not in response["error"]["traceback"]
    assert (response["stderr"], client.frames) == ("", [])
    response = session.run("1 / 0", notebook=True, count=9)
    [frame] = client.frames
    assert (frame["type"], response["error"]["shown"]) == ("traceback", True)
    assert "\x1b" in frame["text"] and "[9]" in response["error"]["traceback"]


def test_a_notebooks_result_is_capped(client):
    session = client.open(ipython=True, max_output=100)
    assert ok(session.run("'x' * 1000", notebook=True))["result"] is None
    assert "(902 characters omitted)" in client.frames[0]["text"]


def test_a_fork_and_an_undo_keep_ipython(client):
    session = client.open(ipython=True, protect=True)
    for code in "x = 1", "x = 2", "%undo":
        ok(session.run(code))
    forked = ok(session.ask("fork"))
    assert forked["ipython"] is True
    assert ok(client.ask("execute", session=forked["session"], code="x, In[1]"))["result"] == (
        "(1, 'x = 1')")


def test_ipython_is_checked_like_other_options(client):
    fails(client.ask("open", kernel="bash", ipython=True), "no_kernel", "has no IPython")
    assert client.open(kernel="bash", ipython="auto").opened["ipython"] is False
    fails(client.ask("open", ipython="yes"), "bad_request", "auto")
    session = client.open(session="plain")
    fails(client.ask("open", session="plain", ipython=True), "exists", "ipython")
    fails(session.ask("comm", action="close", comm_id="c"), "unsupported", "ipython")
    fails(session.ask("comm", action="close"), "bad_request", "comm_id")


def test_comms_go_both_ways(client, widgets):
    ok(widgets.run(ECHO))
    [opened] = client.frames
    assert (opened["action"], opened["target_name"], opened["data"], opened["buffers"]) == (
        "open", "echo", {"a": 1}, [base64.b64encode(b"\0\xff").decode()])
    ok(widgets.ask("comm", action="message", comm_id=opened["comm_id"], data={"b": 2},
                   buffers=["AAE="]))
    assert client.streamed() == "got {'b': 2}\n" and client.frames[-1]["buffers"] == ["AAE="]
    ok(widgets.ask("comm", action="message", comm_id="absent"))
    assert [(frame["action"], frame["comm_id"]) for frame in client.frames] == [("close", "absent")]


def test_a_comm_is_answered_while_a_cell_runs(client, widgets):
    ok(widgets.run(ECHO))
    comm_id = client.frames[0]["comm_id"]
    cell = widgets.start_running("import time; time.sleep(100)")
    ok(widgets.ask("comm", action="message", comm_id=comm_id, parent={"n": 1}))
    frame = client.frame(cell)
    assert (frame["text"], frame["parent"]) == ("got {}\n", {"n": 1})
    ok(widgets.ask("interrupt"))
    fails(widgets.finish(cell), "interrupted")


def test_a_flood_of_messages_waits_for_a_slow_reader(supervisor, client, widgets):
    ok(widgets.run(ECHO))
    flood = "n = 0\nwhile True: made.send({'x': 'x' * 100_000}); n += 1"
    cell = widgets.start_running(flood, timeout=2)
    other = supervisor.connect()
    sent = ok(other.ask("execute", session=widgets.name, code="n"))["result"]
    assert 10 < int(sent) < 1000
    fails(widgets.finish(cell), "timeout")


def test_a_listener_gets_what_comes_between_cells(client):
    session = client.open()
    listening = client.send("listen", session=session.name)
    ok(session.run(LATER.format("print('text') or display(1)")))
    assert client.frame(listening)["text"] == "text\n"
    assert client.frame(listening)["data"] == {"text/plain": "1"}
    assert session.stdout("pass") == ""
    ok(session.ask("close"))
    assert client.frame(listening)["type"] == "response"


def test_a_listener_outlasts_the_cap_and_a_restart(client):
    session = client.open(max_output=50)
    listening = client.send("listen", session=session.name)
    ok(session.ask("restart"))
    for _ in range(6):
        ok(session.run(LATER.format("print('x' * 49)")))
        assert client.frame(listening)["text"] == "x" * 49 + "\n"


@pytest.mark.parametrize("how", ["stop", "replace", "leave"])
def test_a_listener_ends(supervisor, client, how):
    session, other = client.open(session="heard"), supervisor.connect()
    listening = other.send("listen", session="heard")
    ok(other.ask("runs", session="heard"))
    if how == "leave":
        other.half_close()
    else:
        client.send("listen", session="heard", stop=how == "stop")
    ok(other.response(listening))
    if how != "replace":
        session.run("from subprocess import *; child = Popen('sleep .1; echo kept', shell=True)")
        assert session.stdout("child.wait();") == "kept\n"


def test_a_task_that_holds_up_a_protected_cell_meets_its_timeout(client):
    session = client.open(protect=True, timeout=0.5)
    listening = client.send("listen", session=session.name)
    ok(session.run("import asyncio\nasync def spin():\n    await asyncio.sleep(0.1)\n"
                   "    print('spinning')\n    while True: pass\n"
                   "task = asyncio.create_task(spin())"))
    assert client.frame(listening)["text"] == "spinning\n"
    assert session.value("type(task.exception())") == "KeyboardInterrupt"


@pytest.mark.parametrize("code", [
    "await task", "asyncio.get_event_loop().run_until_complete(task)"])
def test_a_tasks_host_call_waits_for_a_cell(client, code):
    session = client.open(host_functions=["lookup"])
    listening = client.send("listen", session=session.name)
    ok(session.run("import asyncio\nasync def work():\n    await asyncio.sleep(0.1)\n"
                   "    print('asking')\n    return await lookup()\n"
                   "task = asyncio.create_task(work())"))
    client.frame(listening)
    response = session.run(code, on_frame=lambda frame: client.write(
        {"type": "host_response", "call": frame["call"], "result": 42}))
    assert response["result"] == "42"


@pytest.mark.kinds("local")
def test_a_query_waits_for_a_task_that_blocks(client):
    session = client.open()
    listening = client.send("listen", session=session.name)
    ok(session.run("import asyncio, time\nasync def work():\n    await asyncio.sleep(0.1)\n"
                   "    print('busy')\n    time.sleep(11)\n    return 42\n"
                   "task = asyncio.create_task(work())"))
    client.frame(listening)
    assert ok(session.ask("complete", code="tas"))["matches"] == ["task"]
    assert session.value("task.result()") == "42"


def test_a_takeover_ends_the_listener(supervisor, client):
    session = client.open(session="taken")
    listening = client.send("listen", session="taken")
    ok(session.ask("runs"))
    supervisor.open(session="taken", takeover=True)
    fails(client.response(listening), "stale_epoch")
