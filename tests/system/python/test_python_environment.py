"""Where a Python cell runs: its namespace, imports, folder, variables and interpreter."""
import sys

import pytest

from harness import fails, ok


def test_main_is_the_sessions_own_and_starts_empty(session, client):
    assert session.value("[name for name in dir() if name[0] != '_']") == "[]"
    ok(session.run("import sys\nx = 1\ndef read(): return x"))
    assert session.value("x = 2\nread(), sys.modules[__name__].x, __name__, sys.argv") == (
        "(2, 2, '__main__', [''])")
    fails(client.open().run("x"), "exception", "'x' is not defined")


def test_future_imports_last(session):
    ok(session.run("from __future__ import annotations"))
    assert session.value("def f(x: Unknown): pass\nf.__annotations__") == "{'x': 'Unknown'}"


def test_the_workspace_can_be_imported_from_any_folder(session, lab):
    for name in "first.py", "package/second.py", "folder/third.py":
        lab.write(name, f"NAME = {name!r}")
    assert session.value("import first\nfirst.NAME") == "'first.py'"
    ok(session.run("import os\nos.chdir('folder')"))
    assert session.value("from package import second\nimport third\nsecond.NAME, third.NAME") == (
        "('package/second.py', 'folder/third.py')")


def test_shadowed_standard_modules_reach_cells_but_not_the_kernel(lab):
    for name in "json", "traceback", "ast", "inspect", "asyncio", "token", "random", "keyword":
        lab.write(f"{name}.py", "MINE = True")
    session = lab.serve().open(workspace=str(lab.workspace))
    assert session.value("import json, traceback\njson.MINE and traceback.MINE") == "True"
    assert "    1 / 0\n" in session.run("1 / 0")["error"]["traceback"]
    assert session.value("async def f(x): return x\nawait f(f)") == "<function __main__.f(x)>"
    assert ok(session.ask("complete", code="json.M", cursor=6))["matches"] == ["MINE"]
    assert session.value("import json\njson.MINE") == "True"


def test_the_kernel_survives_clobbered_builtins(session):
    ok(session.run("""
import builtins
for name in 'len', 'repr', 'str', 'compile', 'exec', 'eval', 'isinstance', 'print', 'list':
    globals()[name] = None
    setattr(builtins, name, None)"""))
    assert session.value("[1, {2}]") == "[1, {2}]"
    assert "    1 / 0\n" in fails(session.run("1 / 0"), "exception")["error"]["traceback"]
    assert session.value("builtins.len is None") == "True"


def test_the_namespace_can_be_cleared(session):
    ok(session.run("globals().clear()"))
    assert session.value("class A: pass\nA, len('ab')") == "(__main__.A, 2)"


def test_cwd_is_for_one_cell_and_chdir_for_good(session, lab):
    lab.write("folder/file", "")
    here = "import os\nos.path.basename(os.getcwd())"
    assert ok(session.run(here, cwd="folder"))["result"] == "'folder'"
    fails(session.run("1 / 0", cwd=str(lab.workspace / "folder")), "exception")
    assert session.value(here) == "'work'"
    response = session.run("print('ran')", cwd="missing")
    assert "missing" in response["error"]["message"] and not response.get("stdout")
    ok(session.run("os.chdir('folder')"))
    assert session.value(here) == "'folder'"


def test_env_reaches_one_session_and_its_children(client):
    session = client.open(env={"GREETING": "hé=llo", "TZ": "XYZ-3", "PYTHONOPTIMIZE": "1"})
    assert session.stdout("import os\nos.system('echo $GREETING')") == "hé=llo\n"
    assert session.value("import time\ntime.timezone, __debug__") == "(-10800, False)"
    assert client.open().value("import os\nos.getenv('GREETING'), __debug__") == "(None, True)"


def test_preloads_are_loaded_but_share_no_random_state(lab):
    pytest.importorskip("numpy")
    client = lab.serve("--preload", "numpy.random,random,multiprocessing").connect()
    first, second = client.open(), client.open()
    assert first.value("import sys\n'numpy' in sys.modules, 'numpy' in dir()") == "(True, False)"
    for code in ("import numpy\nnumpy.random.rand()", "import random\nrandom.random()",
                 "import multiprocessing\nbytes(multiprocessing.current_process().authkey)"):
        assert first.value(code) != second.value(code)


def test_a_venv_brings_its_packages_and_its_python(lab):
    venv = lab.root / "venv"
    lab.run(sys.executable, "-m", "venv", "--without-pip", venv, check=True)
    (next(venv.glob("lib/*/site-packages")) / "only_here.py").write_text("VALUE = 7")
    session = lab.serve(python=venv / "bin/python").open()
    assert session.value("import only_here, sys\nonly_here.VALUE, sys.prefix") == repr(
        (7, str(venv)))
    assert session.stdout(
        "import os\nos.system('python -c \"import only_here; print(only_here.VALUE)\"')") == "7\n"
