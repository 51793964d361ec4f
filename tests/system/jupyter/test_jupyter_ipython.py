"""The interpreter's own IPython, behind the Jupyter kernel."""
import os
import re
import sys

import pytest

import pythons
from copying import SEGFAULT
from harness import PATIENCE
from projects import Venv


def plain(lines):
    return re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(lines))


def kinds(outcome):
    return [kind for kind, _ in outcome.published[1:]]


def test_magics_extensions_and_out_are_ipythons(lab, either):
    module = lab.write("fox.py", "def n(): return 1\n")
    either.run("%load_ext autoreload\n%autoreload 2")
    assert either.run("import fox; fox.n()").value == "1"
    module.write_text("def n(): return 42\n")
    os.utime(module, (module.stat().st_mtime + 5,) * 2)
    assert either.run("fox.n(), Out[2], _2, In[2]").value == "(42, 1, 1, 'import fox; fox.n()')"
    assert either.run("x = 5\n%store x\ndel x\n%store -r\nx").value == "5"


def test_numbers_match_the_screen_after_an_undo_and_a_crash(either):
    for code in "x = 1", "x = 2", "%undo", SEGFAULT:
        either.run(code)
    either.run("def f(): return 1 / 0")
    [error] = either.run("f()").all("error")
    assert re.findall(r"Cell In ?\[(\d+)\]", plain(error["traceback"])) == ["6", "5"]
    assert "cellar_worker" not in plain(error["traceback"])
    assert either.run("x, len(In), In[5]").value == "(1, 8, 'def f(): return 1 / 0')"


def test_the_built_in_shells_numbers_match_too(start):
    kernel = start("--no-ipython")
    for code in "x = 1", "%undo":
        kernel.run(code)
    assert '"<cell 3>"' in plain(kernel.run("1 / 0").reply["traceback"])
    assert "--ipython" in kernel.run("In").reply["evalue"] + plain(
        kernel.run("In").reply["traceback"])


def test_results_tracebacks_and_figures_come_in_ipykernels_order(either):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1])\n"
    assert kinds(either.run(plot))[-2:] == ["execute_result", "display_data"]
    assert kinds(either.run(plot + "1 / 0")) == ["error", "display_data"]
    either.run("%config InteractiveShell.ast_node_interactivity = 'all'")
    assert kinds(either.run("1\nprint(2)\n3")) == ["execute_result", "stream", "execute_result"]


def test_a_user_expression_leaves_no_trace(either):
    reply = either.run("7;", user_expressions={"a": "6 * 7"}).reply
    assert reply["user_expressions"]["a"]["data"] == {"text/plain": "42"}
    assert either.run("Out, len(In)").value == "({}, 3)"


def test_help_and_load_are_payloads(lab, either):
    [page] = either.run("len?").reply["payload"]
    assert page["source"] == "page" and "Return the number" in page["data"]["text/plain"]
    lab.write("a.py", "x = 1\n")
    [loaded] = either.run("%load a.py").reply["payload"]
    assert loaded["source"] == "set_next_input" and loaded["text"].endswith("x = 1\n")
    either.run("def f(): return 'inside'")
    found = [either.ask("inspect_request", code="f", cursor_pos=1, detail_level=level)["data"]
             for level in (0, 1)]
    assert ["inside" in data["text/plain"] for data in found] == [False, True]


def test_completion_has_columns_and_types(either):
    either.run("import pandas; df = pandas.DataFrame({'units': [1]})")
    assert "units" in either.ask("complete_request", code='df["un', cursor_pos=6)["matches"]
    reply = either.ask("complete_request", code="pandas.read_cs", cursor_pos=14)
    [kind] = reply["metadata"]["_jupyter_types_experimental"]
    assert (kind["text"], kind["type"], kind["start"]) == ("read_csv", "function", 7)


def test_debug_asks_the_front_end(either):
    either.run("def f(secret): 1 / 0\nf(6 * 7)")
    request = either.client.execute("%debug")
    for line in "p secret", "q":
        assert "ipdb" in either.receive("stdin", request)["content"]["prompt"]
        either.client.input(line)
    assert "42\n" in either.finish(request).text()


def test_a_debugger_is_ipythons_and_fails_with_nobody_to_ask(either):
    request = either.client.execute("def f():\n    breakpoint()\n    return 1\nf()")
    assert "ipdb" in either.receive("stdin", request)["content"]["prompt"]
    either.client.input("c")
    assert either.finish(request).value == "1"
    either.run("1 / 0")
    assert either.run("%debug", allow_stdin=False).reply["ename"] == "StdinNotImplementedError"


def test_an_exit_stops_the_notebook(either):
    outcome = either.run("import sys; sys.exit()")
    assert [error["ename"] for error in outcome.all("error")] == ["SystemExit"]
    assert outcome.reply["status"] == "error"


def test_each_traceback_is_shown_once_and_in_its_place(lab, either):
    group = either.run("raise ExceptionGroup('several', [ValueError(1)])")
    assert group.reply["ename"] == "ExceptionGroup"
    assert bool(group.all("error")) != ("several" in group.text("stderr"))
    lab.write("a.py", "raise SystemExit(3)")
    assert kinds(either.run("%run a.py\nprint('after')")) == ["error", "stream"]
    request = either.start("import time\ntry: print(); time.sleep(100)\n"
                           "except KeyboardInterrupt: raise ValueError")
    either.manager.interrupt_kernel()
    assert [error["ename"] for error in either.finish(request).all("error")] == ["ValueError"]


def test_event_handlers_get_the_cells_id(either):
    either.run("get_ipython().events.register('pre_run_cell', lambda info: print(info.cell_id))")
    request = either.send("execute_request", {"code": "pass"}, metadata={"cellId": "c1"})
    assert either.finish(request).text() == "c1\n"


def test_an_interrupted_await_shows_its_line(either):
    request = either.start("import asyncio\nprint('running')\nawait asyncio.sleep(100)")
    either.manager.interrupt_kernel()
    [error] = either.finish(request).all("error")
    assert error["ename"] == "KeyboardInterrupt" and "Cell In" in plain(error["traceback"])


def test_code_for_either_kind_of_loop_runs(either):
    either.run("import asyncio\ndef later(): return asyncio.get_running_loop().create_future()")
    assert either.run("asyncio.run(asyncio.sleep(0, 1))").value == "1"
    either.run("future = later(); asyncio.get_event_loop().call_soon(future.set_result, 2)")
    assert either.run("await future").value == "2"
    assert either.run("try: asyncio.get_running_loop()\n"
                      "except RuntimeError: print('none')").text() == "none\n"


def test_a_result_without_a_text_fails_its_cell(either):
    outcome = either.run("class Odd:\n    def __repr__(self): return 1 / 0\nOdd()")
    assert outcome.reply["ename"] == "ZeroDivisionError" and len(outcome.all("error")) == 1


@pytest.mark.parametrize("how", ["{}", "%%time\n{}", "%run script.py"])
def test_spawned_processes_find_what_cells_define(lab, either, how):
    code = "import multiprocessing\ndef twice(n): return 2 * n"
    (lab.workspace / "script.py").write_text(code)
    either.run(how.format(code))
    assert either.run("with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
                      "    found = pool.map(twice, [21])\nfound").value == "[42]"


def test_a_projects_module_does_not_displace_what_ipython_imports(lab, current):
    lab.write("cmd.py", "raise RuntimeError('mine')")
    assert current.run("import pdb; 1 / 0").reply["ename"] == "ZeroDivisionError"


def test_libraries_see_a_notebook(current):
    def types(code):
        return [sorted(content["data"]) for _, content in current.run(code).published
                if "data" in content and "comm_id" not in content]

    assert types("import plotly.graph_objects as go; go.Figure().show()") == [
        ["application/vnd.plotly.v1+json"]]
    assert types("import rich; rich.print('[bold]hi')") == [["text/html", "text/plain"]]
    assert "text/latex" in types("import sympy; sympy.init_printing(); [sympy.sqrt(2)]")[0]
    assert "application/vnd.jupyter.widget-view+json" in types(
        "from tqdm.auto import tqdm\nfor _ in tqdm(range(3)): pass")[0]
    assert current.run("import sys; 'ipykernel' in sys.modules, 'zmq' in sys.modules").value == (
        "(True, False)")
    assert "function" in current.run("import ipykernel; ipykernel.get_connection_file").value


def test_what_needs_a_missing_package_falls_back(kernel):
    outcome = kernel.run("%matplotlib widget\nimport matplotlib.pyplot as plt; plt.plot([1]);")
    assert "ipympl" in outcome.text("stderr") and outcome.all("display_data")
    assert "3/3" in kernel.run("from tqdm.notebook import tqdm; list(tqdm('abc'))").text("stderr")


@pytest.mark.parametrize("python", [lambda: sys.executable, pythons.lab], ids=["8", "9"])
@pytest.mark.parametrize("suffix", ["py", "ipy"])
def test_the_users_profile_is_used_and_its_history_is_hidden(lab, start, python, suffix):
    profile = lab.root / "user/.ipython/profile_default"
    (profile / "startup").mkdir(parents=True)
    (profile / "history.sqlite").write_text("secret")
    (profile / "startup/00-first.py").write_text("import os\nbegan_in = os.getcwd()")
    (profile / f"startup/10-bad.{suffix}").write_text("raise ValueError('in start-up')")
    (profile / "ipython_config.py").write_text("c.InteractiveShellApp.extensions = ['autoreload']")
    (profile / "ipython_kernel_config.py").write_text("c.IPKernelApp.exec_lines = ['y = 7']")
    kernel = start("--python", python())
    first = kernel.run(f"%autoreload 2\nbegan_in, y, os.path.exists('{profile}/history.sqlite')")
    assert first.value == repr((str(lab.workspace), 7, False))
    assert first.all("error")[0]["evalue"] == "in start-up"
    assert [kind for kind, _ in first.published if kind in ("error", "execute_result")] == [
        "error", "execute_result"]


def test_a_python_without_ipython_gets_the_built_in_shell(lab, start):
    python = Venv(lab, lab.root / "bare").python
    kernel = start("--python", python)
    outcome = kernel.run("%time x = 1\nx")
    assert (outcome.value, outcome.text("stderr")) == ("1", "")
    done = lab.cellar("exec", "--ipython", "--python", python, "1")
    assert done.returncode == 1 and "has no IPython" in done.stderr and "pip install" in done.stderr


def test_a_broken_ipython_is_named(lab, start):
    venv = Venv(lab, lab.root / "broken")
    (venv.packages / "IPython.py").write_text("import absent_dependency")
    outcome = start("--python", venv.python).run("1")
    assert outcome.value == "1" and "absent_dependency" in outcome.text("stderr")


@pytest.mark.parametrize("name, code", [("cellar-bash", "echo {}"), ("cellar-python", "{}")])
def test_history_is_kept_in_any_language(start, name, code):
    kernel = start(name=name)
    for number in 1, 2, 1:
        kernel.run(code.format(number))

    def history(**content):
        return [row[1:] for row in kernel.ask("history_request", raw=True, **content)["history"]]

    assert history(hist_access_type="tail", n=2) == [[2, code.format(2)], [3, code.format(1)]]
    assert history(hist_access_type="range", start=1, stop=2) == [[1, code.format(1)]]
    assert history(hist_access_type="search", pattern="*1", unique=True) == [[3, code.format(1)]]


ENCRYPTED = """
import json, sys, zmq
from jupyter_client import KernelManager
manager = KernelManager(kernel_name="cellar-python", transport_encryption="required",
                        transport="ipc", ip=sys.argv[1])
manager.start_kernel()
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(float(sys.argv[2]))
    print(client.execute("1", reply=True)["content"]["status"])
    eavesdropper = zmq.Context().socket(zmq.SUB)
    events = eavesdropper.get_monitor_socket(
        zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
    eavesdropper.connect(f"ipc://{sys.argv[1]}-{manager.iopub_port}")
    print(zmq.utils.monitor.recv_monitor_message(events)["event"] == zmq.EVENT_DISCONNECTED)
    eavesdropper.close(0)
    events.close(0)
finally:
    manager.shutdown_kernel()
"""


def test_curve_encryption_shuts_out_a_client_with_no_key(lab):
    assert lab.cellar("jupyter", "install").returncode == 0
    done = lab.run(pythons.lab(), "-c", "import zmq.utils.monitor" + ENCRYPTED, lab.root / "s",
                   PATIENCE)
    assert done.stdout == "ok\nTrue\n", done.stderr
