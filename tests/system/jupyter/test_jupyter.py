"""The Jupyter kernel, as Jupyter's own programs meet it."""
import base64
import json
import os
import platform
import shutil
import signal
import sys

import jupyter_kernel_test
import nbformat
import pytest
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session

import processes
from copying import CONNECTED, SEGFAULT, SEVERED
from harness import CELLAR, PATIENCE, Lab, wait_until
from jupyter_frontend import Frontend, install
from terminal import PROMPT, Terminal

SPIN = "import time\nprint('running')\ntime.sleep(100)"


def specification(folder, name):
    return json.loads((folder / name / "kernel.json").read_text())


def test_install_registers_three_kernels_with_its_flags(lab):
    lab.env["JUPYTER_DATA_DIR"] = str(lab.root / "chosen")
    install(lab, "--network", "host", "--workspace", ".", "--python", "python3")
    folder = lab.root / "chosen/kernels"
    assert sorted(os.listdir(folder)) == ["cellar-bash", "cellar-python", "cellar-r"]
    python, r = specification(folder, "cellar-python"), specification(folder, "cellar-r")
    assert python["argv"][:3] == [str(CELLAR), "jupyter", "kernel"]
    flags = dict(zip(python["argv"][3::2], python["argv"][4::2]))
    assert flags["--python"] == shutil.which("python3", path=lab.env["PATH"])
    assert os.path.isabs(flags["--workspace"]) and lab.workspace.samefile(flags["--workspace"])
    assert (r["language"], r["display_name"]) == ("R", "R (Cellar)")
    assert "host" in r["argv"] and flags["--python"] in r["argv"]


def test_install_takes_a_configured_kernel(lab, start):
    lab.write("own/cellar.conf", "[kernel.Ops]\nlanguage = bash\n")
    kernel = start("--home", "own", "-k", "Ops", name="cellar-ops", cwd=lab.root)
    assert kernel.ask("kernel_info_request")["language_info"]["name"] == "bash"
    assert os.listdir(lab.root / "data/jupyter/kernels") == ["cellar-ops"]
    assert kernel.manager.kernel_spec.language == "bash"


@pytest.mark.parametrize("words, status, cause", [
    ("", 2, "needs install|kernel"), ("remove", 2, 'not "remove"'),
    ("install x", 2, "one word too many"), ("install -s x", 2, "does not take --session"),
    ("kernel", 2, "needs the connection file"), ("kernel absent.json", 1, "No such file"),
    ("install --python absent", 1, "no such program"), ("install -k absent", 1, "absent"),
    ("install --workspace absent", 1, "No such file"),
])
def test_a_bad_command_names_its_cause_and_installs_nothing(lab, words, status, cause):
    done = lab.cellar("jupyter", *words.split())
    assert done.returncode == status and cause in done.stderr
    assert not (lab.root / "data").exists()


@pytest.mark.parametrize("change, cause", [
    ({"key": None}, '"key"'), ({"signature_scheme": "hmac-md5"}, "hmac-sha256"),
    ({"hb_port": 0}, "hb_port"), ({"transport": "udp"}, "tcp or ipc"),
    ({"ip": "absent/socket"}, "cannot listen on"), ({"curve_publickey": "0" * 40}, "40 characters"),
    ({"curve_secretkey": "~" * 40}, "cannot encrypt"),
])
def test_a_bad_connection_file_is_refused(lab, change, cause):
    _, good = write_connection_file(str(lab.root / "good"), transport="ipc", ip="socket", key=b"k")
    done = lab.cellar("jupyter", "kernel", lab.write("bad.json", json.dumps(good | change)))
    assert done.returncode == 1 and cause in done.stderr


def test_the_command_itself_does_not_load_libzmq(lab):
    libraries = lab.run("ldd", CELLAR).stdout
    assert "libc." in libraries and "libzmq" not in libraries


def test_cells_are_counted_and_silent_ones_are_not(kernel):
    first = kernel.run("x = 6\nprint('é\\0')\nx * 7")
    assert (first.value, first.text(), first.reply["execution_count"]) == ("42", "é\0\n", 1)
    silent = kernel.run("x += 1; x", silent=True, user_expressions={"a": "x", "b": "1 / 0"})
    assert silent.published == [] and silent.reply["execution_count"] == 1
    assert silent.reply["user_expressions"]["a"]["data"] == {"text/plain": "7"}
    assert silent.reply["user_expressions"]["b"]["ename"] == "ZeroDivisionError"
    assert kernel.run("x", store_history=False).reply["execution_count"] == 1
    assert kernel.run("x").all("execute_input") == [{"code": "x", "execution_count": 2}]
    assert kernel.ask("kernel_info_request")["language_info"]["version"] == (
        platform.python_version())


def test_displays_keep_their_place_among_text(kernel):
    outcome = kernel.run("for i in range(200): print(i); shown = display(i, display_id=True)\n"
                         "shown.update('last')")
    *outputs, (last_kind, update) = outcome.published[1:]
    assert "".join(content.get("text") or content["data"]["text/plain"] + ";"
                   for _, content in outputs) == "".join(f"{i}\n{i};" for i in range(200))
    assert last_kind == "update_display_data" and update["transient"] == outputs[-1][1]["transient"]


def test_a_printing_loop_arrives_whole_in_few_messages(kernel):
    outcome = kernel.run("import sys, time\nbegan = time.monotonic()\n"
                         "for i in range(50000): print(i); print(i, file=sys.stderr)\n"
                         "time.monotonic() - began")
    assert outcome.text() == outcome.text("stderr") == "".join(f"{i}\n" for i in range(50000))
    assert len(outcome.all("stream")) < 2100 + 300 * float(outcome.value)


def test_a_crash_is_a_failed_cell_and_undo_goes_back(kernel):
    kernel.run("x = 1")
    crash = kernel.run("x = 2\nimport ctypes\nctypes.string_at(0)")
    assert crash.reply["ename"] == "kernel_died"
    assert "SIGSEGV" in "".join(crash.all("error")[0]["traceback"])
    assert "only that cell is lost" in crash.text("stderr")
    assert kernel.run("x").value == "1"
    kernel.run("x = 3")
    assert kernel.run("%undo\n").text() == "undid the last cell, in memory only: x = 3\n"
    assert kernel.run("x").value == "1"


def test_what_an_undo_or_a_recovery_loses_is_shown(kernel):
    kernel.run(CONNECTED)
    kernel.run("1")
    assert SEVERED.search(kernel.run("%undo").text("stderr"))
    kernel.run(CONNECTED)
    said = kernel.run(SEGFAULT).text("stderr")
    assert SEVERED.search(said) and "only that cell" not in said


@pytest.mark.parametrize("flags, cause", [
    (["--no-protect"], "only if it was protected"), (["--undo-steps", "1"], "undo_steps is 1")])
def test_the_installed_flags_set_protection(start, flags, cause):
    kernel = start(*flags)
    kernel.run("1")
    kernel.run("2")
    assert cause in kernel.run("%undo 2").reply["evalue"]


def test_a_user_expression_is_no_step_of_undo(start):
    kernel = start("--undo-steps", "1")
    kernel.run("x = 1", user_expressions={"a": "x"})
    assert "x = 1" in kernel.run("%undo").text("stdout")


@pytest.mark.parametrize("stop, status, value", [(True, "aborted", "1"), (False, "ok", "2")])
def test_a_failure_skips_the_cells_queued_behind_it(lab, kernel, stop, status, value):
    failing = kernel.client.execute(
        "import os\nx = 1\nwhile not os.path.exists('go'): pass\n1 / 0", stop_on_error=stop)
    queued, query = kernel.client.execute("x = 2"), kernel.client.is_complete("x")
    lab.write("go", "")
    assert kernel.finish(failing).reply["ename"] == "ZeroDivisionError"
    after = kernel.client.execute("x")
    reply = kernel.finish(queued).reply
    assert reply["status"] == status and ("execution_count" in reply) != stop
    assert kernel.finish(query).reply["status"] == "complete"
    assert kernel.finish(after).value == value


def test_input_is_asked_of_the_front_end(kernel):
    request = kernel.client.execute("import getpass\ninput('name? '), getpass.getpass('key? ')")
    for prompt, password, answer in [("name? ", False, "Zoë"), ("key? ", True, "")]:
        assert kernel.receive("stdin", request)["content"] == dict(prompt=prompt, password=password)
        kernel.client.input(answer)
    assert kernel.finish(request).value == "('Zoë', '')"

    request = kernel.client.execute("input()")
    kernel.receive("stdin", request)
    kernel.client.input("\x04")
    assert kernel.finish(request).reply["ename"] == "EOFError"
    assert kernel.run("input()", allow_stdin=False).reply["ename"] == "StdinNotImplementedError"
    assert kernel.run("try: input()\nexcept EOFError: print('end')", allow_stdin=False).text() == (
        "end\n")


def test_a_question_waits_for_a_stdin_socket_that_connects_late(kernel):
    shell = kernel.manager.connect_shell(identity=b"late")
    session = kernel.client.session
    request = session.send(shell, "execute_request", {"code": "print(1); input('now? ')",
                                                      "allow_stdin": True})["msg_id"]
    next(kind for kind, _ in kernel.published(request) if kind == "stream")
    with shell, kernel.manager.connect_stdin(identity=b"late") as stdin:
        assert stdin.poll(PATIENCE * 1000)
        assert session.recv(stdin)[1]["content"]["prompt"] == "now? "


@pytest.mark.parametrize("how", ["message", "signal"])
def test_an_interrupt_keeps_the_variables(kernel, how):
    request = kernel.start("x = 1\n" + SPIN)
    if how == "message":
        kernel.manager.interrupt_kernel()
    else:
        kernel.manager.signal_kernel(signal.SIGINT)
    assert kernel.finish(request).reply["ename"] == "KeyboardInterrupt"
    assert kernel.run("x").value == "1"


def test_a_launcher_that_ignores_interrupts_can_still_send_them(start):
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        kernel = start()
    finally:
        signal.signal(signal.SIGINT, usual)
    request = kernel.start(SPIN)
    kernel.manager.signal_kernel(signal.SIGINT)
    assert kernel.finish(request).reply["ename"] == "KeyboardInterrupt"


def test_a_timeout_says_so(start):
    outcome = start("--timeout", "0.2").run(SPIN)
    assert outcome.reply["evalue"] in outcome.all("error")[0]["traceback"]
    assert "0.2" in outcome.reply["evalue"]


def test_control_and_heartbeat_are_answered_while_a_cell_runs(kernel):
    kernel.start(SPIN)
    assert kernel.ask("kernel_info_request", "control")["implementation"] == "cellar"
    assert kernel.ask("execute_request", "control", code="1")["ename"] == "unsupported"
    with kernel.manager.connect_hb() as heart:
        heart.send(b"ping")
        assert heart.poll(PATIENCE * 1000) and heart.recv() == b"ping"


def test_completion_counts_code_points(kernel):
    kernel.run("alphabet = 1")
    for cursor in (10, 11):  # The second is what counting UTF-16 gives.
        reply = kernel.ask("complete_request", code="'😀'; alpha", cursor_pos=cursor)
        assert (reply["matches"], reply["cursor_start"], reply["cursor_end"]) == (
            ["alphabet"], 5, 10)
    assert kernel.ask("complete_request", code="alpha + 1", cursor_pos=5)["cursor_end"] == 5
    assert kernel.ask("inspect_request", code="absent", cursor_pos=6)["found"] is False


def test_a_restart_runs_exit_handlers_and_forgets_variables(lab, kernel):
    kernel.run("import atexit\nx = atexit.register(open, 'left', 'w')")
    kernel.manager.restart_kernel()
    kernel.await_restart()
    assert (lab.workspace / "left").exists()
    reply = kernel.run("x").reply
    assert (reply["ename"], reply["execution_count"]) == ("NameError", 1)


def test_a_shutdown_ends_a_running_cell_and_all_it_started(kernel):
    sleeper = processes.Sleeper()
    request = kernel.start(f"import subprocess\nsubprocess.Popen({sleeper.argv})\n" + SPIN)
    assert kernel.ask("shutdown_request", "control", restart=True) == dict(
        status="ok", restart=True)
    assert sleeper.is_gone()
    assert kernel.receive("shell", request)["content"]["ename"] == "shutting_down"
    assert kernel.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_kernel_that_is_killed(kernel, number):
    kernel.start(SPIN)
    started = processes.descendants(kernel.process.pid)
    kernel.process.send_signal(number)
    assert started and kernel.process.wait(PATIENCE) == -number
    wait_until(lambda: not any(map(processes.is_alive, started)), "the session has gone")


def test_a_kernel_does_not_outlive_jupyter(lab):
    path, _ = write_connection_file(str(lab.root / "kernel.json"), transport="ipc", ip="socket")
    jupyter = lab.spawn("sleep", "100")
    kernel = lab.spawn(CELLAR, "jupyter", "kernel", path,
                       env=lab.env | {"JPY_PARENT_PID": str(jupyter.pid)})
    wait_until(lambda: processes.descendants(kernel.pid), "it has a supervisor")
    jupyter.kill()
    assert kernel.wait(PATIENCE) == 0


def test_a_session_that_cannot_start_fails_each_cell_until_it_can(lab, start):
    config = lab.write("own/cellar.conf", "[limits]\nnonsense = 1\n")
    kernel = start("--home", "own")
    assert "cellar.conf:2" in kernel.run("1").reply["evalue"]
    config.unlink()
    assert kernel.run("1").value == "1"


def test_a_session_that_is_lost_is_replaced_and_that_is_said(lab, supervisor, start):
    kernel = start("--home", lab.home)
    request = kernel.start("x = 1\n" + SPIN)
    assert lab.cellar("--home", lab.home, "shutdown").returncode == 0
    assert kernel.finish(request).reply["status"] == "error"
    after = kernel.run("'x' in globals()")
    assert after.value == "False" and "this is a new one" in after.text("stderr")


def test_a_notebook_in_the_home_folder_is_told_that_it_cannot_see_it(lab, start):
    kernel = start(cwd=lab.env["HOME"])
    assert "too broad for a workspace" in kernel.run("1").text("stderr")
    assert kernel.run("1").text("stderr") == ""


def test_forged_replayed_and_broken_messages_do_nothing(kernel):
    def signed(session, code):
        return session.serialize(session.msg("execute_request", {"code": code}))

    session = kernel.client.session
    kernel.run("x = 0")
    good = signed(session, "x += 1")
    for parts in (signed(Session(key=b"wrong"), "x += 10"), signed(Session(key=b""), "x += 100"),
                  good[:-1] + [b'{"code": "x += 1000"}'], good[:-1], [b""], [b"x"] * 100,
                  good + [b"buffer"] * 100, good):
        kernel.client.shell_channel.socket.send_multipart(parts)
    assert kernel.run("x").value == "1"
    log = kernel.log.read_text()
    assert log.count("dropped a message") == 7, log


def test_a_request_that_cannot_be_served_is_answered(kernel):
    assert kernel.ask("execute_request", code=1)["evalue"] == 'execute_request needs "code"'
    assert kernel.ask("connect_request")["ename"] == "unknown_type"
    message = kernel.client.session.msg("execute_request")
    kernel.client.shell_channel.send(message | {"content": b"{"})
    assert "not a JSON object" in kernel.finish(message["msg_id"]).reply["evalue"]
    opening = kernel.send("comm_open", {"comm_id": "c", "target_name": "jupyter.widget"})
    assert list(kernel.published(opening)) == [("comm_close", {"comm_id": "c", "data": {}})]
    assert kernel.ask("comm_info_request")["comms"] == {}
    assert kernel.run("#" * 21_000_000).reply["ename"] == "frame_too_large"
    assert kernel.run("1").value == "1"


def test_an_empty_key_turns_signing_off(start):
    kernel = start(session=Session(key=b""))
    assert [kernel.run("1").value for _ in range(2)] == ["1", "1"]


def test_nbclient_runs_a_notebook_with_a_plot(lab):
    install(lab)
    cells = ["import matplotlib.pyplot as plt\nplt.plot([1, 2]);", "print('hi')\n6 * 7"]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    done = lab.run(sys.executable, "-c", "import sys, nbclient, nbformat\n"
                   "book = nbformat.read(sys.stdin, 4)\n"
                   "nbclient.execute(book, kernel_name='cellar-python')\n"
                   "nbformat.write(book, sys.stdout)", input=nbformat.writes(book))
    assert done.returncode == 0, done.stderr
    book = nbformat.reads(done.stdout, 4)
    nbformat.validate(book)
    [figure], [text, result] = (cell.outputs for cell in book.cells)
    assert base64.b64decode(figure.data["image/png"]).startswith(b"\x89PNG")
    assert (text.text, result.data["text/plain"]) == ("hi\n", "42")


def test_jupyter_console(lab):
    install(lab)
    terminal = Terminal(lab)
    try:
        terminal.command(sys.executable, "-m", "jupyter_console", "--kernel", "cellar-python")
        terminal.expect("In [1]:")
        terminal.enter("input('name? ') * 2")
        terminal.expect("name?")
        terminal.enter("ab")
        terminal.expect("Out[1]: 'abab'", "", "In [2]:")
        terminal.enter("exit")
        terminal.expect(PROMPT)
    finally:
        terminal.close()


class Conformance:
    """Has jupyter_kernel_test start its kernel in a lab. It skips what it has no sample for."""

    @classmethod
    def setUpClass(cls):
        lab = Lab()
        cls.addClassCleanup(lab.clean_up)
        frontend = Frontend(lab, cls.kernel_name)
        cls.addClassCleanup(frontend.close)
        frontend.ask("kernel_info_request")
        cls.km, cls.kc = frontend.manager, frontend.client

    @classmethod
    def tearDownClass(cls):
        pass

    test_pager = test_history = None  # Only Python has samples for them.


class TestPython(Conformance, jupyter_kernel_test.KernelTests):
    kernel_name, language_name, file_extension = "cellar-python", "python", ".py"
    code_hello_world = "print('hello, world')"
    code_stderr = "import sys; print('oops', file=sys.stderr)"
    code_generate_error = "raise ValueError"
    code_execute_result = [{"code": "6 * 7", "result": "42"}]
    code_display_data = [{"code": "display({'text/html': 'x'}, raw=True)", "mime": "text/html"}]
    code_clear_output = "from IPython.display import clear_output; clear_output()"
    code_inspect_sample = "zip"
    code_page_something = "zip?"
    code_history_pattern = "6 ? 7"
    supported_history_operations = "tail", "range", "search"
    test_pager = jupyter_kernel_test.KernelTests.test_pager
    test_history = jupyter_kernel_test.KernelTests.test_history
    completion_samples = [{"text": "zi", "matches": {"zip"}}]
    complete_code_samples = ["1", "def f():\n    pass\n\n"]
    incomplete_code_samples = ["def f():", "'''open"]
    invalid_code_samples = ["1 = = 2"]


class TestBash(Conformance, jupyter_kernel_test.KernelTests):
    kernel_name, language_name, file_extension = "cellar-bash", "bash", ".sh"
    code_hello_world = "echo 'hello, world'"
    code_stderr = "echo oops >&2"
    code_generate_error = "false"
    code_inspect_sample = "cd"
    completion_samples = [{"text": "unali", "matches": {"unalias"}}]
    complete_code_samples = ["echo 1"]
    incomplete_code_samples = ["if true; then"]
    invalid_code_samples = ["fi"]
    test_execute_result = test_display_data = test_clear_output = None  # A shell has only text.


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
class TestR(Conformance, jupyter_kernel_test.KernelTests):
    kernel_name, language_name, file_extension = "cellar-r", "R", ".r"
    code_hello_world = "cat('hello, world')"
    code_stderr = "message('oops')"
    code_generate_error = "stop('oops')"
    code_execute_result = [{"code": "6 * 7", "result": "[1] 42"}]
    code_display_data = [{"code": "plot(1:3)", "mime": "image/png"}]
    code_inspect_sample = "mean"
    completion_samples = [{"text": "Sys.setloc", "matches": {"Sys.setlocale"}}]
    complete_code_samples = ["1"]
    incomplete_code_samples = ["f <- function() {"]
    invalid_code_samples = ["1 1"]
    test_clear_output = None  # R has no call for it.
