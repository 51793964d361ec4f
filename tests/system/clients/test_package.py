"""The Python package, against real supervisors."""
import asyncio
import concurrent.futures
import json
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import threading

import pytest

import cellar
import common
import processes
import pythons
from cellar._render import render
from copying import CONNECTED, SEGFAULT, SEVERED, kill_between_cells
from harness import BUILD, PATIENCE, ROOT, wait_until

VECTORS = json.loads((ROOT / "tests/vectors/render.json").read_text())["vectors"]
ANNOUNCE_AND_SLEEP = "import time; print('up'); time.sleep(600)"


@pytest.fixture
def place(supervisor):
    with cellar.Supervisor.connect(supervisor.socket_path) as connected:
        yield connected


@pytest.fixture
def opened(place):
    with cellar.Session(supervisor=place) as made:
        yield made


@pytest.fixture
def user(lab):
    """A lab whose programs can import the package."""
    lab.env |= {"PYTHONPATH": str(ROOT / "client/python"), "CELLAR_BIN": str(BUILD / "bin")}
    return lab


def output_of(lab, program, python=sys.executable):
    done = lab.run(python, "-X", "dev", "-c", "import cellar\n" + program)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def refused(code):
    return pytest.raises(cellar.Error, match=f"^{code}: ")


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_the_renderer_gives_the_shared_texts(vector):
    assert render(vector["response"]) == vector["text"]


def test_it_needs_no_daemon_and_leaves_none(user):
    pid = output_of(user, """
import sys, threading
with cellar.Session() as s, cellar.Session() as other:
    assert s.run("1+2").result == "3"
    assert s.opened["interpreter"] == sys.executable
    assert len(s.supervisor.request("sessions")["sessions"]) == 2
assert s.supervisor.request("sessions")["sessions"] == []
assert threading.active_count() == 1 and "asyncio" not in sys.modules
print(s.supervisor.request("hello")["pid"])
""")
    assert not processes.is_alive(int(pid))


def test_a_private_supervisor_ends_with_a_killed_program(user):
    child = user.spawn(sys.executable, "-uc", f"""
import cellar
s = cellar.Session()
pid = s.supervisor.request("hello")["pid"]
s.run({ANNOUNCE_AND_SLEEP!r}, on_event=lambda event: print(pid))
""", stdout=subprocess.PIPE)
    pid = int(child.stdout.readline())
    child.kill()
    wait_until(lambda: not processes.is_alive(pid), "the supervisor ends")


def test_ctrl_c_interrupts_the_cell_and_keeps_the_session(user):
    child = user.spawn(sys.executable, "-uc", f"""
import cellar, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
s = cellar.Session()
try:
    s.run("x = 7; " + {ANNOUNCE_AND_SLEEP!r}, on_event=lambda event: print(event.text, end=""))
except KeyboardInterrupt:
    print(s.run("x").result)
""", stdout=subprocess.PIPE, text=True, start_new_session=True)
    assert child.stdout.readline() == "up\n"
    os.killpg(child.pid, signal.SIGINT)
    assert child.stdout.read() == "7\n"


def test_a_named_session_outlasts_its_program_and_is_the_commands_too(user):
    output_of(user, "with cellar.Session('kept') as s: s.run('x = 5').check()")
    assert user.cellar("exec", "-s", "kept", "x += 1").returncode == 0
    program = "s = cellar.Session('kept'); print(s.run('x').result); s.close()"
    assert output_of(user, program) == "6\n"
    assert "kept" not in user.cellar("ls").stdout


def test_a_forked_process_leaves_its_parents_sessions_alone(user):
    assert output_of(user, """
import os
with cellar.Session() as s:
    s.run("x = 1")
    if os.fork() == 0:
        try:
            s.run("x = 2")
        except cellar.Disconnected:
            print(cellar.Session().run("'child'").result)
        raise SystemExit
    os.wait()
    print(s.run("x").result)
""") == "'child'\n1\n"


def test_a_supervisor_that_does_not_start_says_why(user):
    user.write("bad.conf", "[nonsense]\nx = 1\n")
    assert "bad.conf:" in output_of(user, """
try:
    cellar.Supervisor.start(config="bad.conf")
except cellar.Disconnected as error:
    print(error)
""")


def test_pip_installs_it_offline_and_it_finds_only_our_supervisor(lab):
    venv, python = lab.root / "venv", lab.root / "venv/bin/python"
    assert lab.run(sys.executable, "-m", "venv", "--without-pip", venv).returncode == 0
    done = lab.run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", ROOT)
    assert done.returncode == 0, done.stderr
    assert list(venv.glob("lib/*/site-packages/cellar/py.typed"))

    lab.write("stranger/supervisor", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (lab.root / "links").mkdir()
    (lab.root / "links/cellar").symlink_to(BUILD / "bin/cellar")
    lab.env["PATH"] = f"{lab.workspace}/stranger:{lab.root}/links:/usr/bin:/bin"
    cell = "print(cellar.Session().run('import sys; print(sys.prefix)').stdout, end='')"
    assert output_of(lab, cell, python) == f"{venv}\n"

    lab.env["CELLAR_BIN"] = str(lab.workspace / "stranger")
    assert "CELLAR_BIN is" in lab.run(python, "-c", "import cellar; cellar.Session()").stderr


def test_the_manuals_examples_run(user):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)
    assert len(examples) > 3
    output_of(user, "\n".join(examples))


def test_a_failed_cell_is_a_result_and_a_refusal_raises(opened, place):
    result = opened.run("print('é\\0😀'); 1 / 0")
    assert (result.ok, result.stdout, result.exit_code) == (False, "é\0😀\n", 1)
    assert result.error.name == "ZeroDivisionError"
    assert result.text.endswith("division by zero\n[exit code: 1]\n")
    with refused("exception"):
        result.check()
    assert opened.run("while True: pass", timeout=0.05).error.code == "timeout"
    with refused("bad_request"):
        opened.run("1", timeout=-1)
    with refused("bad_request"):
        opened.run("'\ud800'")
    with refused("no_session"):
        cellar.Session("nobody", supervisor=place, create=False)
    opened.close()
    with refused("no_session"):
        opened.run("1")


def test_large_frames_pass_both_ways(opened):
    text = "é" * 900_000
    assert opened.run(f"print('{text}', end='')").stdout == text
    with refused("frame_too_large"):
        opened.run("#" * 21_000_000)
    assert opened.run("1").result == "1"


def test_events_come_as_they_happen_and_input_is_asked_for(opened):
    seen = []

    def answer(prompt, is_password):
        assert "".join(event.text for event in seen) == "before\n"
        return f"{prompt}{is_password}"

    result = opened.run("print('before'); input('who')", on_event=seen.append, on_input=answer)
    assert result.result == "'whoFalse'"
    assert opened.run("input()", on_input=lambda *_: None).error.name == "EOFError"


def test_a_result_has_the_displays_that_a_notebook_would_show(opened):
    result = opened.run("""
from IPython.display import clear_output
display('gone'); clear_output(wait=True)
handle = display('old', display_id=True); display('second'); handle.update('new')
clear_output(wait=True)
""").check()
    assert [shown.data["text/plain"] for shown in result.displays] == ["'new'", "'second'"]


def test_a_callback_that_raises_cancels_its_cell(opened):
    with pytest.raises(ZeroDivisionError):
        opened.run(ANNOUNCE_AND_SLEEP, on_event=lambda event: 1 / 0)
    assert opened.run("1").result == "1"


def test_snapshots_forks_and_undo(opened):
    opened.run("x = 1")
    snapshot = opened.snapshot()
    opened.run("x = 2")
    with opened.fork() as fork, opened.fork(snapshot=snapshot) as older:
        assert [one.run("x").result for one in (fork, older)] == ["2", "1"]
    opened.restore(snapshot)
    opened.drop(snapshot)
    opened.run("x = 3", protect=True)
    opened.undo()
    assert opened.request("inspect")["variables"][0]["preview"] == "1"

    opened.run("open('kept', 'w').close()")
    checkpoint = opened.checkpoint()
    opened.run("import os; os.remove('kept')").check()
    opened.restore(checkpoint=checkpoint)
    assert opened.run("import os; os.listdir()").result == "['kept']"


def test_a_background_run_is_followed_and_cancelled(opened):
    run_id, seen = opened.start(ANNOUNCE_AND_SLEEP), []
    wait_until(lambda: opened.attach(run_id, wait=0.05).stdout == "up\n", "it has printed")
    assert opened.attach(run_id, wait=0).exit_code is None
    opened.cancel(run_id)
    assert opened.attach(run_id, on_event=seen.append).error.code == "aborted"
    assert "".join(event.text for event in seen) == "up\n"


def test_a_forgotten_session_is_closed(place):
    cellar.Session(supervisor=place).run("1")
    wait_until(lambda: not place.request("sessions")["sessions"], "it has gone")


def test_threads_share_a_connection_and_a_session(opened, place):
    def work(number):
        with cellar.Session(supervisor=place) as own:
            return all(one.run(f"{number} + {step}").result == str(number + step)
                       for step in range(50) for one in (own, opened))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(0, 8000, 1000)))
        running = threading.Event()
        sleeper = pool.submit(opened.run, ANNOUNCE_AND_SLEEP, on_event=lambda _: running.set())
        assert running.wait(PATIENCE)
        opened.interrupt()
        assert sleeper.result().error.code == "interrupted"


def test_a_durable_session_is_reached_again_and_no_cell_runs_twice(lab, supervisor, place):
    durable = cellar.Session("lasting", supervisor=place, durable=True, workspace=lab.workspace)
    unnamed = cellar.Session(supervisor=place)
    durable.run("import os, time; count = 0")
    cell = "count += 1; print('up')\nwhile not os.path.exists('go'): time.sleep(0.01)\ncount"
    with pytest.raises(cellar.Disconnected):
        durable.run(cell, run_id="once", on_event=lambda _: supervisor.stop(signal.SIGKILL))
    with pytest.raises(cellar.Disconnected, match="no supervisor answers"):
        durable.run("1")
    lab.serve()
    lab.write("go", "")
    assert durable.run(cell, run_id="once").result == "1"
    with unnamed, pytest.raises(cellar.Disconnected):
        unnamed.run("1")

    successor = cellar.Session("lasting", supervisor=place, takeover=True)
    with refused("stale_epoch"):
        durable.run("1")
    successor.close()


def test_asyncio_sessions_run_side_by_side_and_are_cancelled(lab, place):
    async def main():
        async with cellar.AsyncSession(supervisor=place, workspace=lab.workspace) as first:
            await first.run("import os, time; x = 1")
            second = await first.fork(files=False)
            results = await asyncio.gather(
                first.run("while not os.path.exists('go'): time.sleep(0.01)\nx"),
                second.run("open('go', 'w').close(); x + 1"))
            assert [result.result for result in results] == ["1", "2"]

            seen = asyncio.Queue()
            running = asyncio.create_task(first.run(ANNOUNCE_AND_SLEEP, on_event=seen.put))
            queued = asyncio.create_task(first.run("x = 'never'"))
            await seen.get()
            for task in (queued, running):
                task.cancel()
                await asyncio.wait([task])
            assert (await first.run("x")).result == "1"
            assert (await first.run("input()", on_input=lambda *_: "a")).result == "'a'"
            with pytest.raises(TypeError, match="on_input must give"):
                await first.run("input()", on_input=lambda *_: 1)
            await second.close()
        assert place.request("sessions")["sessions"] == []

    asyncio.run(main())


def test_host_functions_are_plain_callables(place):
    async def later(value):
        return value

    functions = {"add": lambda a, b=0: a + b, "later": later, "opaque": object,
                 "nan": lambda: float("nan"), "huge": lambda: "x" * 21_000_000}
    with cellar.Session(supervisor=place, host_functions=functions) as hosted:
        assert hosted.run("await add(1, b=2), host.later(['é'])").result == "(3, ['é'])"
        assert hosted.fork().run("host.add(4)").result == "4"
        for call, cause in [("add(1, 'a')", "TypeError"), ("opaque()", "not JSON serializable"),
                            ("nan()", "not JSON compliant"), ("huge()", "frame cap")]:
            error = hosted.run(f"host.{call}").error
            assert error.name == "HostError" and cause in error.message


def test_a_host_function_may_use_another_session(opened, place):
    def ask(code):
        return opened.run(code).result

    with cellar.Session(supervisor=place, host_functions=[ask]) as hosted:
        assert hosted.run("host.ask('6 * 7')").result == "'42'"


def test_asyncio_answers_host_calls_side_by_side(place):
    async def main():
        barrier, arrived = threading.Barrier(2, timeout=PATIENCE), asyncio.Event()

        async def first():
            return await arrived.wait()

        async def second():
            arrived.set()

        functions = {"meet": barrier.wait, "first": first, "second": second}
        async with cellar.AsyncSession(supervisor=place, host_functions=functions) as hosted:
            return await hosted.run("import asyncio\n"
                                    "a = await asyncio.gather(first(), second(), meet(), meet())\n"
                                    "a[:2], sorted(a[2:])")

    assert asyncio.run(main()).check().result == "([True, None], [0, 1])"


def test_files_of_any_size_pass_whatever_the_frame_cap(lab):
    content = os.urandom(3 * 1024 * 1024 + 1)
    with cellar.Supervisor.connect(lab.serve("--max-output", "1").socket_path) as small:
        files = cellar.Session(supervisor=small, workspace=lab.workspace)
        files.write_file("big", content)
        assert (lab.workspace / "big").read_bytes() == content == files.read_file("big")
        files.write_file("big", "")
        assert files.read_file("big") == b""
        assert [(entry["name"], entry["size"]) for entry in files.list_dir()] == [("big", 0)]
        with refused("secret_path"):
            files.read_file(".env")


def test_file_methods_pass_a_running_cell_and_name_errno(lab, supervisor):
    busy = supervisor.open(session="s")
    with cellar.Supervisor.connect(supervisor.socket_path) as connected:
        files = cellar.Session("s", supervisor=connected)
        cell = busy.start_running(common.awaiting("/tmp/d/go"))
        with pytest.raises(cellar.Error) as raised:
            files.read_file("/tmp/d/go", immediate=True)
        assert pickle.loads(pickle.dumps(raised.value)).errno == "ENOENT"
        files.make_dir("/tmp/d", immediate=True)
        assert files.list_dir("/tmp/d", immediate=True) == []
        files.write_file("/tmp/d/go", "text", executable=True, immediate=True)
        assert busy.finish(cell)["ok"] and files.list_dir("/tmp/d")[0]["executable"]
        files.get("/tmp/d/go", lab.root / "go")
        files.put(lab.root / "go", "again")
        assert files.read_file("again") == b"text"
        os.mkfifo(lab.root / "fifo")
        with pytest.raises(FileExistsError):
            files.get("again", lab.root / "fifo")


def test_the_owner_of_a_private_supervisor_decides_approvals(user):
    user.write("grants/open.conf", 'tool = "write_file"\nmode = "ask"\n')
    user.write("cellar.conf", f"[paths]\ngrants = {user.workspace}/grants\n")
    assert output_of(user, """
with cellar.Supervisor.start(config="cellar.conf") as owned:
    s = cellar.Session(supervisor=owned)
    print(s.tool("write_file", {"path": "a", "content": "abc"},
                 on_event=lambda asked: owned.request("approve", approval=asked.approval)))
""") == "{'bytes': 3}\n"


def test_host_functions_can_serve_documents(place):
    functions = {"documents.list": lambda: [{"id": "a", "title": "A", "uri": "a:"}],
                 "documents.read": lambda id, name: f"{name} of {id}"}
    with cellar.Session(supervisor=place, documents={"source": "host"},
                        host_functions=functions) as session:
        read = "import os; open(os.environ['CELLAR_DOCUMENTS'] + '/a/content.txt').read()"
        assert session.run(read).check().result == "'content.txt of a'"


def test_an_interpreter_is_a_path_or_a_name(user):
    name = os.path.basename(sys.executable)
    shown = output_of(user, f"print(cellar.Session(interpreter={name!r}).opened['interpreter'])")
    assert shown == sys.executable + "\n"


def test_an_approval_names_the_file_of_a_download(user):
    assert output_of(user, """
s = cellar.Session()
def refuse(asked):
    print(asked.target, asked.destination.endswith("a.bin"))
    s.supervisor.request("deny", approval=asked.approval)
try:
    s.tool("web_download", {"url": "https://example.invalid/a", "path": "a.bin"}, on_event=refuse)
except cellar.Error as error:
    print(error.code)
""") == "https://example.invalid/a True\ndenied\n"


def test_undo_names_its_cells(place):
    with cellar.Session(supervisor=place, undo_steps=2) as session:
        for n in range(3):
            session.run(f"x = {n}")
        with refused("not_found"):
            session.undo(3)
        assert session.undo(2) == ["x = 2", "x = 1"]


@pytest.mark.parametrize("copy", [
    lambda session: session.undo(), lambda session: session.run("%undo"),
    lambda session: session.run(SEGFAULT, protect=True), lambda session: session.fork(),
    lambda session: session.restore(session.snapshot()), lambda session: session.start("1")])
def test_what_a_copy_lacks_is_a_warning(opened, copy):
    opened.run(CONNECTED).check()
    assert opened.run("1", protect=True).guards == []
    with pytest.warns(cellar.GuardWarning) as caught:
        copy(opened)
    assert any(SEVERED.search(str(warning.message)) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("copy", [cellar.Session.fork, cellar.Session.snapshot])
def test_a_copy_after_the_kernels_death_is_a_warning(supervisor, opened, copy):
    opened.run("1").check()
    kill_between_cells(supervisor, opened.name)
    with pytest.warns(cellar.GuardWarning, match="variables are lost"):
        copy(opened)


def test_ipython_comms_and_listening(place):
    events = queue.Queue()
    with cellar.Session(supervisor=place, ipython=True, interpreter=pythons.lab()) as session:
        session.run("import comm, threading\nmade = comm.create_comm()\nmade.on_msg(lambda m:\n"
                    "    threading.Timer(0.2, made.send, [{}, {}, m['buffers']]).start())",
                    on_event=events.put).check()
        listener = threading.Thread(target=session.listen, args=[events.put])
        listener.start()
        session.comm("message", events.get().comm_id, buffers=[b"\0\xff"])
        assert events.get(timeout=PATIENCE).buffers == [b"\0\xff"]
    listener.join()
